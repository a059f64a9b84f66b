"""The shape rules by op, and what they share."""

from __future__ import annotations

from collections.abc import Callable

from legalize import _ceilings
from legalize._schemas import DType
from legalize.ir.decline import Decline
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import Shape, unknown

_ShapeRule = Callable[[Node], list[Shape]]
SHAPE_RULES: dict[str, _ShapeRule] = {}
"""By name, or by `domain::name`."""
DTYPE_RULES: dict[str, Callable[[Node], DType]] = {}
"""For the contrib ops whose first output has a dtype that their schema leaves open."""


def shape_rule(*ops: str) -> Callable[[_ShapeRule], _ShapeRule]:
    def register(rule: _ShapeRule) -> _ShapeRule:
        SHAPE_RULES.update(dict.fromkeys(ops, rule))
        return rule

    return register


def checked_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def listed_sizes(value: Value) -> Shape:
    """The contents of a tensor of sizes. Unknown ones are named after it, so that its users agree on them."""
    if value.rank != 1 or value.static_shape[0] > _ceilings.RANK:
        raise Decline("not a list of sizes")
    if value.is_constant or value.sizes is not None:
        return tuple(value.dims())
    return tuple(unknown(f"{value.name}:{index}") for index in range(value.static_shape[0]))
