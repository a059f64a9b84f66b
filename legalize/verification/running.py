"""Running programs for verification: within limits, and watching for overflow."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from legalize import _ceilings
from legalize.analysis.constants import is_random
from legalize.executor.interpreter import Interpreter
from legalize.ir.graph import Graph, Node, Value
from legalize.ir.programs import FrozenGraph, FrozenNode, load_constant
from legalize.verification.allowance import REPEATING, Allowance, CeilingError
from legalize.verification.overflow import may_overflow, undefined_elements
from legalize.verification.samples import Recipe, size_in

_NOISE_ULPS = 4
_NOISE_PERIOD = 65_521
"""A prime. To draw every number of a large tensor would take longer than to compute it."""
_WORK_PER_NODE = 4000
"""Calling a kernel takes about as long as this many elements do."""


class BoundedInterpreter(Interpreter[Value]):
    """Gives up at the ceilings of verification."""

    def __init__(self, recipe: Recipe, max_work: float = math.inf) -> None:
        super().__init__(load_constant, _ceilings.VERIFIED_ITERATIONS)
        self.recipe = recipe
        self._allowance, self._max_work = Allowance(recipe), max_work
        self.work = 0
        """A measure of the time spent, in elements, that is the same in every run."""
        self.entered: set[Graph] = set()

    def run(self, program: FrozenGraph, feeds: Mapping[Value, Any]) -> list[Any]:
        self.entered.add(program.source)
        return super().run(program, feeds)

    def execute(self, instruction: FrozenNode, values: Mapping[Value, Any]) -> list[Any]:
        try:
            self._allowance.admit(instruction, values)
            if instruction.op in REPEATING:
                with self._allowance.repeating(instruction, lambda value: self.read(value, values)):
                    results = super().execute(instruction, values)
            else:
                results = super().execute(instruction, values)
            self._allowance.charge(instruction, results, values)
            self.work += _work(instruction, results, values)
            if self.work > self._max_work:
                raise CeilingError("it takes far longer on these inputs than on others")
        except CeilingError:
            self._iterations_left = 0  # a run that goes on with made-up values must still leave its loops
            raise
        return results


def _work(node: FrozenNode, results: Iterable[Any], values: Mapping[Value, Any]) -> int:
    written = read = 0
    for each in results:
        written += getattr(each, "size", 0)
    for value in filter(None, node.inputs):
        read += (
            getattr(values.get(value), "size", 0) if value.weight is None else math.prod(value.weight.shape)
        )
    return _WORK_PER_NODE + written + read // 4


def foreseen_work(nodes: Iterable[FrozenNode], recipe: Recipe) -> int:
    """About what `work` comes to for these nodes, as far as their shapes are known."""
    values = dict.fromkeys(value for node in nodes for value in (*node.inputs, *node.outputs) if value)
    shapes = Counter(value.known_shape for value in values if value.known_shape and not value.is_constant)
    return sum(count * math.prod(size_in(dim, recipe) for dim in shape) for shape, count in shapes.items())


class WatchfulInterpreter(BoundedInterpreter):
    overflow = ""
    """Where an integer first overflowed, if one did."""

    def execute(self, instruction: FrozenNode, values: Mapping[Value, Any]) -> list[Any]:
        results = super().execute(instruction, values)
        if not self.overflow and may_overflow(instruction):
            inputs = [value and self.read(value, values) for value in instruction.inputs]
            if undefined_elements(instruction, inputs, results[0]).any():
                self.overflow = f"{instruction.op} '{instruction.label}' overflows {results[0].dtype}"
        return results


def jittered(array: Any, random: np.random.Generator, absolute: float = 0.0) -> Any:
    """A float array, moved by a few units in the last place."""
    if not isinstance(array, np.ndarray) or array.dtype.kind != "f":
        return array
    pattern = random.uniform(-1, 1, min(array.size, _NOISE_PERIOD)).astype(np.result_type(array, np.float32))
    with np.errstate(all="ignore"):
        reach = np.abs(array, dtype=pattern.dtype) * (_NOISE_ULPS * np.finfo(array.dtype).eps) + absolute
        moved = np.asarray(array + np.resize(pattern, array.shape) * reach, array.dtype)
    return moved if (is_finite := np.isfinite(moved)).all() else np.where(is_finite, moved, array)


def is_unpredictable(node: Node) -> bool:
    return (
        not node.domain
        and is_random(node)
        and not (node.op == "RandomUniform" and node.attr("low") == node.attr("high"))
    )
