"""Nodes that change nothing, between two that the target gets wrong together.

There are several kinds, since a backend may drop one before it fuses. The cheapest that the target accepts wins.
"""

from __future__ import annotations

from collections.abc import Callable

from legalize._schemas import is_float
from legalize.ir.builder import Builder
from legalize.ir.decline import require
from legalize.ir.faults import ADJACENT
from legalize.ir.graph import Node, Value
from legalize.rewrite.rules import Pass

PASS = Pass("barriers", "Put nodes that change nothing between two ops that must not be neighbours")


@PASS.rule(fixes=ADJACENT)
def barrier_of_identity(b: Builder, node: Node) -> list[Value]:
    """Read the input through an Identity."""
    return _behind(b, node, b.Identity)


@PASS.rule(fixes=ADJACENT)
def barrier_of_reshape(b: Builder, node: Node) -> list[Value]:
    """Reshape the input to the shape that it has."""

    def reshaped(x: Value) -> Value:
        require(x.rank and not x.is_empty)
        return b.Reshape(x, shape=[size if isinstance(size, int) else 0 for size in x.shape])

    return _behind(b, node, reshaped)


@PASS.rule(fixes=ADJACENT)
def barrier_of_negations(b: Builder, node: Node) -> list[Value]:
    """Negate the input twice."""

    def negated_twice(x: Value) -> Value:
        require(x.dtype.kind in "bi" or is_float(x.dtype))
        return b.Not(b.Not(x)) if x.dtype.kind == "b" else b.Neg(b.Neg(x))

    return _behind(b, node, negated_twice)


@PASS.rule(fixes=ADJACENT)
def barrier_of_copy(b: Builder, node: Node) -> list[Value]:
    """Join the input with itself, and cut the first half off again."""

    def copied(x: Value) -> Value:
        fixed = [axis for axis, size in enumerate(x.shape) if isinstance(size, int) and size]
        require(fixed)
        axis = fixed[min(1, len(fixed) - 1)]  # many backends keep the first axis for the batch
        return b.slice(b.Concat(x, x, axis=axis), axis, 0, x.shape[axis])

    return _behind(b, node, copied)


def _behind(b: Builder, node: Node, barrier: Callable[[Value], Value]) -> list[Value]:
    require(not node.graphs)
    positions = sorted({at for fault in b.faults if fault.concerns(ADJACENT) for at in fault.actual or ()})
    require(positions)
    routes = {x: barrier(x) for x in dict.fromkeys(node.inputs[at] for at in positions)}
    return b.like(node, *(routes.get(x, x) for x in node.inputs))
