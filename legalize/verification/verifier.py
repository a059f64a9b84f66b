"""Checking a legalization: each rewrite on its own, then the original against the result."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from legalize._errors import LegalizeError
from legalize.executor.interpreter import ExecutionError, NotRunnableError
from legalize.graph.ir import Model, Node, Value
from legalize.graph.programs import FrozenGraph, freeze
from legalize.rewrite.steps import Step
from legalize.verification.comparison import Comparison, Tolerance, Verdict, over_samples, worst
from legalize.verification.given_inputs import Inputs, read_inputs
from legalize.verification.replay import Replay, weave
from legalize.verification.running import BoundedInterpreter, NoisyInterpreter, is_unpredictable
from legalize.verification.samples import Recipe, Sampler

_SMALL_MODEL_ELEMENTS = 200_000
_NOISE_TRIALS = 3
_NOISE_MARGIN = 4


@dataclass(frozen=True)
class Sample:
    """Inputs, and what the original makes of them."""

    recipe: Recipe
    feeds: Mapping[Value, Any]
    outputs: Sequence[Any]


class Verifier:
    """Make it before the model is rewritten: it keeps the original."""

    def __init__(self, model: Model, tolerance: Tolerance, seed: int, inputs: Inputs | None = None) -> None:
        self._original = freeze(model.graph)
        self._tolerance = tolerance
        activations = (
            value for node in model.graph.walk() for value in node.outputs if not value.is_constant
        )
        self._whole_tolerance = tolerance.for_precision_of(value.known_dtype for value in activations)
        self._sampler = Sampler(model, seed)
        self._given = None if inputs is None else read_inputs(inputs, model.graph.inputs)
        self._count = _sample_count(model, self._sampler)
        self._random_node = next((node for node in model.graph.walk() if is_unpredictable(node)), None)
        self._steps: Sequence[Step] = ()
        self._obstacle = ""
        self.samples: list[Sample] = []
        self.failure = ""
        """Why the original itself fails on every sample, if it does."""

    def check_steps(self, steps: Sequence[Step]) -> dict[Step, Comparison]:
        """Run the original on fresh samples, checking each step on the way. Raises VerificationError."""
        program, seen = weave(self._original, steps), set[Step]()
        verdicts: dict[Step, list[Comparison]] = defaultdict(list)
        self._steps, self.samples, recipe = steps, [], Recipe({})
        for replay in self._replays(program, seen):
            recipe = replay.recipe
            for step, verdict in replay.verdicts:
                verdicts[step].append(verdict)
        alone = Replay(self._sampler, recipe, self._tolerance, seen)
        for step in steps:
            if step not in verdicts:
                alone.check_alone(step)
        verdicts.update((step, [verdict]) for step, verdict in alone.verdicts)
        return {step: over_samples(each) for step, each in verdicts.items()}

    def check_whole(self, result: FrozenGraph) -> Comparison:
        """Compare with a model of the same interface, on the samples of `check_steps`."""
        if self._random_node is not None:
            return Comparison(Verdict.NOT_RUN, detail=f"{self._random_node} gives random numbers")
        if not self.samples:
            return Comparison(Verdict.NOT_RUN, detail=self._obstacle)
        by_output = zip(*(self._compare(result, sample) for sample in self.samples), strict=True)
        return worst(map(over_samples, by_output))

    def _replays(self, program: FrozenGraph, seen: set[Step]) -> Iterator[Replay]:
        if self._given is not None:
            try:
                yield self._replay(program, Recipe(self._given[1]), self._given[0], seen)
            except ExecutionError as error:
                raise LegalizeError(f"the model does not run on the given inputs: {error}") from error
        for number in range(self._count):
            ran, failure = False, ""
            for recipe in self._sampler.recipes(number):
                try:
                    yield self._replay(program, recipe, self._sampler.draw(recipe), seen)
                except NotRunnableError as error:
                    self._obstacle = self._obstacle or str(error)
                    break
                except ExecutionError as error:
                    failure = failure or str(error)
                    self._obstacle = (
                        self._obstacle or f"the model ran on none of the sampled inputs ({error})"
                    )
                    continue
                ran = True
                # Where signed values give NaN, as under a Log, positive ones are tried as well.
                if recipe.positive or not self.samples or not any(map(_has_nan, self.samples[-1].outputs)):
                    break
            if not ran:
                self.failure = "" if self.samples else failure
                return

    def _replay(
        self, program: FrozenGraph, recipe: Recipe, feeds: Mapping[Value, Any], seen: set[Step]
    ) -> Replay:
        replay = Replay(self._sampler, recipe, self._tolerance, seen)
        outputs = replay.outputs(program, feeds)
        if replay.obstacle:
            self._obstacle = replay.obstacle
        else:
            self.samples.append(Sample(recipe, feeds, outputs))
        return replay

    def _compare(self, result: FrozenGraph, sample: Sample) -> list[Comparison]:
        by_name = {value.name: array for value, array in sample.feeds.items()}
        try:
            actual = BoundedInterpreter(sample.recipe).run(
                result, {value: by_name[value.name] for value in result.inputs}
            )
        except NotRunnableError as error:
            return [Comparison(Verdict.NOT_RUN, detail=str(error))] * len(result.outputs)
        except ExecutionError as error:
            return [Comparison(Verdict.MISMATCHED, math.inf, f"it cannot run: {error}")] * len(result.outputs)
        verdicts = self._compare_outputs(sample, actual)
        if self._steps and any(each.verdict is Verdict.MISMATCHED for each in verdicts):
            return self._allow_for_rounding(sample, verdicts)
        return verdicts

    def _compare_outputs(self, sample: Sample, actual: Sequence[Any]) -> list[Comparison]:
        triples = zip(sample.outputs, actual, self._original.outputs, strict=True)
        return [self._whole_tolerance.compare(want, got, value.name) for want, got, value in triples]

    def _allow_for_rounding(self, sample: Sample, verdicts: Sequence[Comparison]) -> list[Comparison]:
        """Every rewrite matched on its own. If the original strays as far from itself when those nodes round
        differently, as after an ArgMax or a quantizer, the difference shows nothing."""
        bounds: dict[Node | None, float] = defaultdict(float)
        for step in self._steps:
            bounds[step.origin] += step.error_bound
        strayed = [0.0] * len(verdicts)
        for _ in range(_NOISE_TRIALS):
            try:
                noisy = NoisyInterpreter(sample.recipe, self._sampler.random, bounds).run(
                    self._original, sample.feeds
                )
            except ExecutionError:
                continue
            errors = (each.largest_error for each in self._compare_outputs(sample, noisy))
            strayed = [
                max(so_far, error) if error < math.inf else so_far
                for so_far, error in zip(strayed, errors, strict=True)
            ]
        return [
            Comparison(
                Verdict.INCONCLUSIVE,
                each.largest_error,
                f"the model amplifies rounding errors: {each.detail}",
            )
            if each.verdict is Verdict.MISMATCHED and each.largest_error <= _NOISE_MARGIN * allowed
            else each
            for each, allowed in zip(verdicts, strayed, strict=True)
        ]


def _sample_count(model: Model, sampler: Sampler) -> int:
    """One large sample holds enough values. Small ones do not, and sizes and branches must vary."""
    nodes = list(model.graph.walk())
    operands = (value for node in nodes for value in node.operands if value.is_static)
    if sum(math.prod(value.static_shape) + 100 for value in operands) < _SMALL_MODEL_ELEMENTS:
        return 3
    return 2 if sampler.has_symbols or any(node.graphs for node in nodes) else 1


def _has_nan(output: Any) -> bool:
    return isinstance(output, np.ndarray) and output.dtype.kind == "f" and bool(np.isnan(output).any())
