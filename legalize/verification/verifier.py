"""Checking a legalization: each rewrite on its own, then the original against the result."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

import numpy as np

from legalize._errors import LegalizeError
from legalize._schemas import is_float
from legalize.analysis.facts import swept
from legalize.executor.interpreter import ExecutionError, NotRunnableError
from legalize.ir.graph import Graph, Model, Node, Value
from legalize.ir.programs import FrozenGraph, freeze
from legalize.rewrite.halves import Widening
from legalize.rewrite.planner import Planner
from legalize.rewrite.steps import Step
from legalize.verification.branches import STEERED, Branch, Steering, branches_of
from legalize.verification.comparison import Comparison, Tolerance, Verdict, over_samples, worst
from legalize.verification.given_inputs import Inputs, read_inputs
from legalize.verification.hard_inputs import hard_inputs
from legalize.verification.noise import quantization_noise
from legalize.verification.premises import Premises
from legalize.verification.regions import is_same_computation, stated_dtypes
from legalize.verification.replay import HardReplay, Replay, weave
from legalize.verification.running import is_unpredictable
from legalize.verification.samples import SIZE_LIKE, Recipe, Sample, Sampler, sized_by_data
from legalize.verification.situations import made_of_sizes
from legalize.verification.stress import Outcome, Stress
from legalize.verification.whole import WholeComparer
from legalize.verification.widened import compare_widened

_SMALL_MODEL_ELEMENTS, _SAMPLES_OF_SMALL = 200_000, 3
_WORK_ON_HARD_INPUTS, _FEWEST_CLASSES = 2**24, 4
_OFF = Comparison(Verdict.NOT_RUN, detail="verification is off")


@dataclass
class Findings:
    """What verification showed."""

    verdicts: dict[Step, Comparison] = field(default_factory=dict)
    outcomes: Mapping[Step, Outcome] = field(default_factory=dict)
    on_stand_ins: dict[Step, str] = field(default_factory=dict)
    """The steps that could only be checked on a smaller stand-in, and why."""
    whole: Comparison = _OFF
    doubts: Sequence[str] = ()
    """The parts of the whole model that its verdict does not cover."""
    noise: float | None = None
    """How far the model's own rounding moves its outputs, if it has quantizers or was widened."""
    is_quantized: bool = False


class Verifier:
    """Make it before the model is rewritten: it keeps the original."""

    def __init__(self, model: Model, tolerance: Tolerance, seed: int, inputs: Inputs | None = None) -> None:
        self.original = freeze(model.graph)
        self.sampler = Sampler(model, seed)
        self._tolerance = tolerance
        activations = (
            value for node in model.graph.walk() for value in node.outputs if not value.is_constant
        )
        self._whole_tolerance = tolerance.for_precision_of(value.known_dtype for value in activations)
        self._facts, self._of_sizes = swept(model.graph.walk()), made_of_sizes(model.graph)
        self._branches = list(branches_of(self.original))
        self._steering = Steering(*[model.graph] * bool(self._branches))
        self._given = None if inputs is None else read_inputs(inputs, model.graph.inputs)
        self._count = _sample_count(model, self.sampler)
        if self._count < _SAMPLES_OF_SMALL and sized_by_data(
            value for node in model.graph.walk() for value in node.outputs if value.name
        ):
            self.sampler.rates = set(filter(_may_be_a_rate, model.graph.inputs))
        self._random_node = next((node for node in model.graph.walk() if is_unpredictable(node)), None)
        self._steps: Sequence[Step] = ()
        self._verdicts: dict[Step, list[Comparison]] = defaultdict(list)
        self._entered: set[Graph] = set()
        self._recipe, self._obstacle = Recipe({}), ""
        self.samples: list[Sample] = []
        self.failure = ""
        """Why the original itself fails on every sample, if it does."""

    @np.errstate(all="ignore")  # hard values overflow on purpose
    def check_steps(self, steps: Sequence[Step], planner: Planner | None = None) -> Findings:
        """Run the original on fresh samples, checking each step on the way. Raises VerificationError.

        The planner makes a step again on a smaller stand-in.
        """
        program, stress = (
            weave(self.original, steps),
            Stress(self._tolerance, self.sampler, Premises(self._facts, steps), self._of_sizes, planner),
        )
        self._steps, self.samples, self._verdicts, self._entered = steps, [], defaultdict(list), set()
        self._run_samples(program, stress)
        self._steer(program, stress)
        self._run_hard_inputs(program, stress)
        alone = Replay(self.sampler, self._recipe, self._tolerance, stress)
        for step in steps:
            if step not in self._verdicts:
                alone.check_alone(step)
        self._note(alone)
        findings = Findings(outcomes=stress.outcomes)
        for step, verdicts in self._verdicts.items():
            verdict = over_samples([*verdicts, *stress.outcomes.get(step, Outcome()).verdicts])
            is_unchecked = verdict.verdict is Verdict.NOT_RUN and not is_unpredictable(step.before.source)
            if is_unchecked and (outcome := stress.check_stand_in(step, self._recipe, {})):
                stress.outcomes[step], findings.on_stand_ins[step] = outcome, verdict.detail
                verdict = over_samples(outcome.verdicts)
            findings.verdicts[step] = verdict
        return findings

    def check_whole(self, result: FrozenGraph) -> Comparison:
        """Compare with a model of the same interface, on the samples of `check_steps`."""
        if self._random_node is not None:
            return Comparison(Verdict.NOT_RUN, detail=f"{self._random_node} gives random numbers")
        return self.check_on_same_draws(result)

    def check_on_same_draws(self, result: FrozenGraph) -> Comparison:
        """For the rewritten original. The executor draws the same numbers for a random node that it kept."""
        for step in self._steps:
            if is_unpredictable(step.before.source) and not is_same_computation(step):
                return Comparison(Verdict.NOT_RUN, detail=f"{step.before.source} gives random numbers")
        if not self.samples:
            return Comparison(Verdict.NOT_RUN, detail=self._obstacle)
        rewritten: dict[Node | None, float] = defaultdict(float)
        for step in self._steps:
            measured = (each.largest_error for each in self._verdicts[step] if each)
            rewritten[step.origin] += max(step.error_bound, *measured, 0)
        return self.comparer(result).compare(self.samples, rewritten)

    def with_own_noise(self, findings: Findings, widening: Widening | None) -> Findings:
        """Adds what quantizers and 16-bit floats do to the outputs, on the samples of `check_steps`."""
        noise = quantization_noise(self.original, self.samples, self.sampler.random)
        findings = replace(findings, noise=noise, is_quantized=noise is not None)
        if widening is None or findings.whole.verdict is Verdict.NOT_RUN:
            return findings
        widened = compare_widened(widening, self.samples, self._tolerance)
        whole = worst([findings.whole, widened])
        return replace(findings, whole=whole, noise=max(noise or 0, widened.largest_error))

    def comparer(self, other: FrozenGraph) -> WholeComparer:
        stated = (each for step in self._steps for each in stated_dtypes(step))
        tolerance = self._whole_tolerance.for_precision_of(stated)
        return WholeComparer(self.original, other, tolerance, self.sampler.random, self._entered)

    def doubts_about_branches(self, result: FrozenGraph) -> list[str]:
        """What the samples, and then force, could not show."""
        if not self.samples:
            return []
        return list(self.comparer(result).doubts_about(self.unentered(), self.samples))

    def unentered(self) -> list[Branch]:
        return [each for each in self._branches if each.graph not in self._entered]

    def _run_samples(self, program: FrozenGraph, stress: Stress) -> None:
        def run(recipe: Recipe, feeds: Mapping[Value, Any]) -> Replay:
            replay = Replay(self.sampler, recipe, self._tolerance, stress)
            self._keep(replay, feeds, replay.outputs(program, feeds))
            return replay

        if self._given is not None:
            try:
                run(Recipe(self._given[1]), self._given[0])
            except ExecutionError as error:
                raise LegalizeError(f"the model does not run on the given inputs: {error}") from error
        for number in range(self._count):
            ran, failure = False, ""
            for recipe in self.sampler.recipes(number):
                self._recipe = self._recipe if self._recipe.sizes else recipe
                try:
                    replay = run(recipe, self.sampler.draw(recipe))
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
                # Where signed values give NaN, as under a Log, or overflow, small positive ones are tried as well.
                if recipe.positive or replay.obstacle or not _is_doubtful(self.samples[-1]):
                    break
            if not ran:
                self.failure = "" if self.samples else failure
                return

    def _steer(self, program: FrozenGraph, stress: Stress) -> None:
        if not self.unentered() or (not self.samples and not self.failure):
            return
        work = max((sample.work for sample in self.samples), default=1)
        for recipe, feeds in self._steering.attempts(self.sampler, self._recipe, work):
            replay = HardReplay(self.sampler, recipe, self._tolerance, stress, STEERED, set(self._steps))
            with suppress(ExecutionError):
                outputs = replay.outputs(program, feeds)
                if not replay.differs and any(each.graph in replay.entered for each in self.unentered()):
                    self._keep(replay, feeds, outputs)
            if not self.unentered():
                return

    def _run_hard_inputs(self, program: FrozenGraph, stress: Stress) -> None:
        """For the steps that cannot be given hard values alone. A large model has enough of its own."""
        judged = set(stress.in_context)
        count = _WORK_ON_HARD_INPUTS // self.samples[-1].work if self.samples else 0
        if not judged or count < _FEWEST_CLASSES:
            return
        old, new = (
            self.original.instructions,
            [node for step in stress.in_context for node in step.after.nodes],
        )
        for values, recipe, feeds in hard_inputs(self.samples[-1], old, new, self.sampler, count):
            with suppress(ExecutionError):
                HardReplay(self.sampler, recipe, self._tolerance, stress, values, judged).outputs(
                    program, feeds
                )

    def _keep(self, replay: Replay, feeds: Mapping[Value, Any], outputs: Sequence[Any]) -> None:
        self._note(replay)
        self._recipe = replay.recipe
        if replay.obstacle:
            self._obstacle = replay.obstacle
        else:
            is_steered = isinstance(replay, HardReplay)
            work = max(replay.work, 1)
            self.samples.append(Sample(replay.recipe, feeds, outputs, work, replay.overflow, is_steered))
            self._entered |= replay.entered
            self.failure = ""

    def _note(self, replay: Replay) -> None:
        for step, verdict in replay.verdicts:
            self._verdicts[step].append(verdict)


def _sample_count(model: Model, sampler: Sampler) -> int:
    """One large sample holds enough values. Small ones do not, and sizes and branches must vary."""
    nodes = list(model.graph.walk())
    sizes = (
        math.prod(value.static_shape) + 100 for node in nodes for value in node.operands if value.is_static
    )
    if all(total < _SMALL_MODEL_ELEMENTS for total in accumulate(sizes)):
        return _SAMPLES_OF_SMALL
    return 2 if sampler.sizes.axes or any(node.graphs for node in nodes) else 1


def _may_be_a_rate(value: Value) -> bool:
    """Such as the speed of speech, or the factor of a Resize."""
    return is_float(value.known_dtype) and value.is_static and math.prod(value.static_shape) <= SIZE_LIKE


def _is_doubtful(sample: Sample) -> bool:
    floats = (each for each in sample.outputs if isinstance(each, np.ndarray) and each.dtype.kind == "f")
    return bool(sample.overflow) or any(np.isnan(each).any() for each in floats)
