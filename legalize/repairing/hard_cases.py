"""Inputs that show what random ones do not: ties, zeros, halves, large values, indices from the end, other sizes."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from itertools import groupby, islice
from typing import Any

import numpy as np

from legalize.backends.trials import Case
from legalize.executor.interpreter import ExecutionError
from legalize.ir.graph import Model, Node, Value
from legalize.ir.programs import FrozenGraph, FrozenNode, freeze
from legalize.verification.hard_inputs import hard_inputs
from legalize.verification.running import WatchfulInterpreter
from legalize.verification.samples import Recipe, Sample, Sampler
from legalize.verification.verifier import Verifier

_WORK, _FEWEST_CLASSES = 2**27, 3
_CASES_PER_CLASS = 2


def hard_cases(model: Model, verifier: Verifier, seed: int, largest: float) -> list[Case]:
    """The verifier has samples for a model of the same interface.

    Inputs on which a tensor overflows `largest`, or becomes NaN, lie outside what the model is made for.
    """
    first, program = verifier.samples[0], freeze(model.graph)
    by_name = {value.name: array for value, array in first.feeds.items()}
    feeds = {value: by_name[value.name] for value in model.graph.inputs}
    usual = _Run(first.recipe, largest, 4 * _WORK + 64 * first.work)
    if usual.case(program, feeds) is None:
        return []
    start = Sample(first.recipe, feeds, (), usual.work)
    count = max(_WORK // max(usual.work, 1), _FEWEST_CLASSES)
    drawn = hard_inputs(start, program.instructions, (), Sampler(model, seed), count)
    cases = []
    for _, of_class in groupby(drawn, key=lambda each: each[0]):
        for _, recipe, hard in islice(of_class, _CASES_PER_CLASS):
            run = _Run(recipe, largest, _WORK + 4 * usual.work)
            if (
                (case := run.case(program, hard))
                and run.out_of_range <= usual.out_of_range
                and not run.overflow
            ):
                cases.append(case)
    return cases


class _Run(WatchfulInterpreter):
    def __init__(self, recipe: Recipe, largest: float, max_work: float) -> None:
        super().__init__(recipe, max_work)
        self._largest = largest
        self.out_of_range: set[Node] = set()

    @np.errstate(all="ignore")
    def case(self, program: FrozenGraph, feeds: Mapping[Value, Any]) -> Case | None:
        with suppress(ExecutionError):
            names = [value.name for value in program.source.outputs]
            expected = dict(zip(names, self.run(program, feeds), strict=True))
            return Case({value.name: array for value, array in feeds.items()}, expected)
        return None

    def execute(self, instruction: FrozenNode, values: Mapping[Value, Any]) -> list[Any]:
        results = super().execute(instruction, values)
        floats = (each for each in results if isinstance(each, np.ndarray) and each.dtype.kind == "f")
        if not all((np.abs(each) <= np.float64(self._largest)).all() for each in floats):
            self.out_of_range.add(instruction.source)
        return results
