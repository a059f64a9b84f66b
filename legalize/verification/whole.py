"""Comparing two whole models on given samples."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from legalize.executor.interpreter import ExecutionError, NotRunnableError
from legalize.ir.graph import Graph, Value
from legalize.ir.programs import FrozenGraph
from legalize.verification.branches import Branch, ForcingInterpreter, branches_of, twin_conditions
from legalize.verification.comparison import Comparison, Tolerance, Verdict, over_samples, worst
from legalize.verification.noise import Noise, Rounding
from legalize.verification.running import BoundedInterpreter
from legalize.verification.samples import Sample


@dataclass
class WholeComparer:
    original: FrozenGraph
    other: FrozenGraph
    tolerance: Tolerance
    random: np.random.Generator
    entered: set[Graph]
    """The graphs of both models that have run. It grows."""

    def compare(self, samples: Sequence[Sample], noisy: Rounding) -> Comparison:
        """A difference shows nothing if the original strays as far when the `noisy` nodes round differently."""
        by_output = zip(*(self._compare(sample, noisy) for sample in samples), strict=True)
        return worst(map(over_samples, by_output))

    def doubts_about(self, branches: Sequence[Branch], samples: Sequence[Sample]) -> Iterator[str]:
        """Takes the branches by force, in both models. A difference proves nothing: no input may lead there."""
        twins = twin_conditions(*(list(branches_of(each)) for each in (self.original, self.other)))
        for branch in branches:
            names = branch.conditions
            pairs = (pair for pair in twins.items() if not names.keys().isdisjoint(pair))
            conditions = {
                name: names.get(a, names.get(b, False)) for a, b in pairs for name in (a, b)
            } | dict(names)
            verdict = over_samples(self._forced(branch, conditions, sample) for sample in samples[:3])
            if verdict.verdict is Verdict.MISMATCHED:
                yield f"no sample enters {branch.name}, and taken by force it differs: {verdict.detail}"
            elif not verdict:
                yield f"no sample enters {branch.name}"

    def _forced(self, branch: Branch, conditions: Mapping[str, bool], sample: Sample) -> Comparison:
        interpreter = ForcingInterpreter(sample.recipe, conditions)
        try:
            expected = interpreter.run(self.original, sample.feeds)
            actual = interpreter.run(self.other, self._feeds_of_other(sample))
        except ExecutionError:
            return Comparison(Verdict.NOT_RUN)
        verdict = worst(self._compare_outputs(replace(sample, outputs=expected), actual))
        return verdict if branch.graph in interpreter.entered else Comparison(Verdict.NOT_RUN)

    def _compare(self, sample: Sample, noisy: Rounding) -> list[Comparison]:
        interpreter, count = BoundedInterpreter(sample.recipe), len(self.other.outputs)
        try:
            actual = interpreter.run(self.other, self._feeds_of_other(sample))
            verdicts = self._compare_outputs(sample, actual)
        except NotRunnableError as error:
            return [Comparison(Verdict.NOT_RUN, detail=str(error))] * count
        except ExecutionError as error:
            verdicts = [Comparison(Verdict.MISMATCHED, math.inf, f"it cannot run: {error}")] * count
        self.entered |= interpreter.entered
        if all(each.verdict is not Verdict.MISMATCHED for each in verdicts):
            return verdicts
        if sample.overflow:
            return [Comparison(Verdict.INCONCLUSIVE, detail=sample.overflow)] * count
        noise = Noise(self.original, sample, self.random, noisy)
        return [
            _excused(each)
            if noisy and _is_of_degree(each) and noise.explains(at, sample.outputs[at], actual[at])
            else each
            for at, each in enumerate(verdicts)
        ]

    def _feeds_of_other(self, sample: Sample) -> dict[Value, Any]:
        by_name = {value.name: array for value, array in sample.feeds.items()}
        return {value: by_name[value.name] for value in self.other.inputs}

    def _compare_outputs(self, sample: Sample, actual: Sequence[Any]) -> list[Comparison]:
        triples = zip(sample.outputs, actual, self.original.outputs, strict=True)
        return [self.tolerance.compare(want, got, value.name) for want, got, value in triples]


def _is_of_degree(verdict: Comparison) -> bool:
    return verdict.verdict is Verdict.MISMATCHED and verdict.largest_error < math.inf


def _excused(verdict: Comparison) -> Comparison:
    detail = f"the model amplifies rounding errors: {verdict.detail}"
    return replace(verdict, verdict=Verdict.INCONCLUSIVE, detail=detail)
