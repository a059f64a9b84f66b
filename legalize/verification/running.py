"""Running programs for verification: within limits, and with rounding noise on request."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from legalize import _ceilings
from legalize.executor.interpreter import Interpreter
from legalize.graph.constants import is_random
from legalize.graph.ir import Node, Value
from legalize.graph.programs import FrozenNode, load_constant
from legalize.verification.allowance import Allowance, CeilingError
from legalize.verification.samples import Recipe

_NOISE_ULPS = 4


class BoundedInterpreter(Interpreter[Value]):
    """Gives up at the ceilings of verification."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(load_constant, _ceilings.VERIFIED_ITERATIONS)
        self.recipe = recipe
        self._allowance = Allowance(recipe)

    def execute(self, instruction: FrozenNode, values: Mapping[Value, Any]) -> list[Any]:
        try:
            with self._allowance.admitted(instruction, lambda value: self.read(value, values)):
                results = super().execute(instruction, values)
            self._allowance.charge(instruction, results, values)
        except CeilingError:
            self._iterations_left = 0  # a run that goes on with made-up values must still leave its loops
            raise
        return results


class NoisyInterpreter(BoundedInterpreter):
    """Rounds each float result a little differently, to show how far a model amplifies that."""

    def __init__(
        self, recipe: Recipe, random: np.random.Generator, bounds: Mapping[Node | None, float]
    ) -> None:
        """`bounds` gives the absolute error of the approximate rules, by the node that they replaced."""
        super().__init__(recipe)
        self._random, self._bounds = random, bounds

    def execute(self, instruction: FrozenNode, values: Mapping[Value, Any]) -> list[Any]:
        results = super().execute(instruction, values)
        if instruction.source not in self._bounds:
            return results
        return [jittered(each, self._random, self._bounds[instruction.source]) for each in results]


def jittered(array: Any, random: np.random.Generator, absolute: float = 0.0) -> Any:
    """A float array, moved by a few units in the last place."""
    if not isinstance(array, np.ndarray) or array.dtype.kind != "f":
        return array
    noise = random.uniform(-1, 1, array.shape)
    with np.errstate(all="ignore"):
        moved = np.asarray(
            array + noise * (_NOISE_ULPS * np.finfo(array.dtype).eps * np.abs(array) + absolute), array.dtype
        )
    return np.where(np.isfinite(moved), moved, array)


def is_unpredictable(node: Node) -> bool:
    return (
        not node.domain
        and is_random(node)
        and not (node.op == "RandomUniform" and node.attr("low") == node.attr("high"))
    )
