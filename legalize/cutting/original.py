"""The user's model as the reference for a tailored one: the same inputs go to both, across the changed interface."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from legalize._errors import LegalizeError
from legalize.cutting.draws import BY_THRESHOLD
from legalize.cutting.interface import tensors_named
from legalize.cutting.surgery import needed_for
from legalize.cutting.tailoring import Tailored
from legalize.executor.interpreter import ExecutionError, NotRunnableError
from legalize.io.document import Document
from legalize.ir.graph import Model, Value
from legalize.ir.loading import load
from legalize.ir.programs import FrozenGraph, FrozenNode, freeze, freeze_nodes
from legalize.verification.comparison import Comparison, Tolerance, Verdict, over_samples, worst
from legalize.verification.given_inputs import Inputs, read_arrays, read_inputs
from legalize.verification.running import BoundedInterpreter
from legalize.verification.samples import Recipe, Sample, Sampler
from legalize.verification.verifier import Verifier

Arrays = Mapping[str, Any]

_RECIPES_TRIED = 4


class Original:
    def __init__(self, tailored: Tailored, inputs: Inputs | None, seed: int) -> None:
        """`inputs` are those of the original. Raises LegalizeError if they do not fit it."""
        self.tailored, self._seed = tailored, seed
        self._given = self._sampled() if inputs is None else self._read(inputs)

    def inputs_for(self, document: Document) -> Arrays | None:
        """The given inputs, as the tailored model or its front part takes them."""
        if self._given is None:
            return None
        lifts, names = self.tailored.cuts.lift_scalars, {each.name for each in document.skeleton.graph.input}
        given = {name: array for name, array in self._given.items() if name in names}
        given = {name: array for name, array in given.items() if name not in self.tailored.values}
        return {name: _lifted(array) for name, array in given.items()} if lifts else given

    def compare(self, samples: Sequence[Sample], result: FrozenGraph, tolerance: Tolerance) -> Comparison:
        """The samples are those on which the result matched the model that it was made from."""
        parts, whole = self.tailored.parts, self.tailored.document
        if parts is None:
            if verdict := self._over(samples, None, tolerance):
                return verdict
            # The samples may come from the model with its floats widened, which is no matter of the cuts.
            return self._over(samples, [freeze(load(whole).graph)], tolerance)
        verifier = Verifier(load(whole), tolerance, self._seed, self.inputs_for(whole))
        verifier.check_steps([])
        if not verifier.samples:
            detail = verifier.check_whole(verifier.original).detail
            return Comparison(Verdict.NOT_RUN, detail=f"only the front part could be compared: {detail}")
        rest = freeze(load(parts.rest).graph)
        verdict = self._over(verifier.samples, [result, rest], tolerance)
        if verdict.verdict is Verdict.MISMATCHED:
            # A threshold in the rest, as in suppression, can turn the front's rounding into another answer.
            as_cut = self._over(verifier.samples, [freeze(load(parts.front).graph), rest], tolerance)
            if as_cut.verdict is not Verdict.MISMATCHED:
                detail = f"the rest amplifies the front's rounding errors: {verdict.detail}"
                return Comparison(Verdict.INCONCLUSIVE, verdict.largest_error, detail)
        return verdict

    def _over(
        self, samples: Sequence[Sample], chain: Sequence[FrozenGraph] | None, tolerance: Tolerance
    ) -> Comparison:
        by_output = zip(*(self._compare(sample, chain, tolerance) for sample in samples), strict=True)
        return worst(map(over_samples, by_output))

    def _compare(
        self, sample: Sample, chain: Sequence[FrozenGraph] | None, tolerance: Tolerance
    ) -> list[Comparison]:
        """The programs of the chain run in turn, in place of the one that the sample has the outputs of."""
        arrays = {value.name: array for value, array in sample.feeds.items()}
        names, run = [value.name for value in self._program.outputs], self._run(sample.recipe, arrays)
        try:
            expected = run.run(self._program, self._feeds(arrays))
        except ExecutionError as error:
            return [Comparison(Verdict.NOT_RUN, detail=str(error))] * len(names)
        try:
            actual = sample.outputs if chain is None else _run_in_turn(chain, arrays, sample.recipe)
        except NotRunnableError as error:
            return [Comparison(Verdict.NOT_RUN, detail=str(error))] * len(names)
        except ExecutionError as error:
            return [Comparison(Verdict.MISMATCHED, math.inf, f"it cannot run: {error}")] * len(names)
        if run.first_nan:
            return [Comparison(Verdict.INCONCLUSIVE, detail=f"NaN arises in {run.first_nan}")] * len(names)
        if self.tailored.cuts.lift_scalars:
            expected, actual = [*map(_lifted, expected)], [*map(_lifted, actual)]
        return [tolerance.compare(*each) for each in zip(expected, actual, names, strict=True)]

    @cached_property
    def model(self) -> Model:
        return load(self.tailored.original, self.tailored.cuts.input_shapes)

    @cached_property
    def _program(self) -> FrozenGraph:
        graph = self.model.graph
        outputs = tensors_named(self.tailored.cuts.end_at, self.model) or graph.outputs
        nodes, needed = needed_for(outputs, graph.nodes)
        inputs = [value for value in graph.inputs if value in needed]
        return replace(freeze(graph), inputs=inputs, instructions=freeze_nodes(nodes), outputs=outputs)

    def _feeds(self, arrays: Arrays) -> dict[Value, Any]:
        arrays = {**arrays, **self.tailored.values}
        return {
            value: np.reshape(arrays[value.name], ()) if value.known_shape == () else arrays[value.name]
            for value in self._program.inputs
        }

    def _run(self, recipe: Recipe, arrays: Arrays) -> _Run:
        return _Run(recipe, self.tailored, arrays, np.random.default_rng(self._seed))

    def _read(self, inputs: Inputs) -> Arrays:
        """They may hold draws as well, and need not hold an input that has been given a value."""
        taken, drawn = self.model.graph.inputs, [each.input for each in self.tailored.draws]
        arrays = {**read_arrays(inputs, taken), **self.tailored.values}
        feeds, sizes = read_inputs({name: each for name, each in arrays.items() if name not in drawn}, taken)
        arrays |= {value.name: array for value, array in feeds.items()}
        if not drawn and not self.tailored.guards:
            return arrays
        run = self._run(Recipe(sizes), arrays)
        try:
            run.run(self._program, self._feeds(arrays))
        except ExecutionError as error:
            if drawn and not isinstance(error, NotRunnableError):
                raise LegalizeError(f"the model does not run on the given inputs: {error}") from error
        if run.first_nan:
            raise LegalizeError(
                f"--assume-finite does not hold: the given inputs give NaN in {run.first_nan}"
            )
        return run.arrays

    def _sampled(self) -> Arrays | None:
        """Only a run of the original tells the size of a draw that depends on the data."""
        if all(each.has_size_known_ahead for each in self.tailored.draws):
            return None
        sampler = Sampler(self.model, self._seed)
        for recipe in islice(sampler.recipes(0), _RECIPES_TRIED):
            with suppress(ExecutionError):
                run = self._run(recipe, {value.name: each for value, each in sampler.draw(recipe).items()})
                run.run(self._program, self._feeds(run.arrays))
                return run.arrays
        return None


class _Run(BoundedInterpreter):
    """Takes each draw from the arrays, or else makes one and adds it to them. Looks out for NaN if guards went."""

    def __init__(
        self, recipe: Recipe, tailored: Tailored, arrays: Arrays, random: np.random.Generator
    ) -> None:
        super().__init__(recipe)
        self.arrays, self._random, self._watches = dict(arrays), random, bool(tailored.guards)
        self._draws = {each.output: each.input for each in tailored.draws}
        self.first_nan = ""

    def execute(self, instruction: FrozenNode, values: Mapping[Value, Any]) -> list[Any]:
        if (name := self._draws.get(instruction.source.output.name)) is not None:
            return [self._outcome(instruction, values, name)]
        results = super().execute(instruction, values)
        if self._watches and not self.first_nan and instruction.op in ("IsNaN", "Equal"):
            tested = instruction.source.inputs[0]
            if np.any((array := self.read(tested, values)) != array):
                self.first_nan = f"'{tested.name}'"
        return results

    def _outcome(self, instruction: FrozenNode, values: Mapping[Value, Any], name: str) -> Any:
        node = instruction.source
        if node.op not in BY_THRESHOLD:
            (own,) = super().execute(instruction, values)
            return self._draw(name, own)
        x = self.read(node.inputs[0], values)
        shape = x.shape if node.op == "Bernoulli" else (len(x), node.attr("sample_size"))
        uniform = self._draw(name, np.asarray(self._random.random(shape), x.dtype))
        if node.op == "Bernoulli":
            return np.asarray(uniform < x, node.output.dtype)
        totals = np.cumsum(np.exp(x - x.max(1, keepdims=True), dtype=np.float64), 1)
        picks = [np.searchsorted(row[:-1] / row[-1], each) for row, each in zip(totals, uniform, strict=True)]
        return np.array(picks, node.output.dtype)

    def _draw(self, name: str, own: Any) -> Any:
        given = np.asarray(self.arrays.setdefault(name, own), own.dtype)
        if _lifted(given).shape != _lifted(own).shape:
            raise NotRunnableError(f"the draw '{name}' has shape {list(given.shape)}, not {list(own.shape)}")
        return given.reshape(own.shape)


def _run_in_turn(programs: Sequence[FrozenGraph], arrays: Arrays, recipe: Recipe) -> list[Any]:
    outputs: list[Any] = []
    for program in programs:
        outputs = BoundedInterpreter(recipe).run(
            program, {each: arrays[each.name] for each in program.inputs}
        )
        arrays = {**arrays, **dict(zip((each.name for each in program.outputs), outputs, strict=True))}
    return outputs


def _lifted(array: Any) -> Any:
    return np.atleast_1d(array) if isinstance(array, np.ndarray) else array
