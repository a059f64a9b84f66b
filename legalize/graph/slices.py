"""What a Slice node selects, with its bounds clamped as the spec says."""

from __future__ import annotations

from dataclasses import dataclass

from legalize.graph.ir import Node, Value
from legalize.graph.sizes import Dim, bounds, maximum, minimum

OPEN_END = 2**31 - 1
"""Exporters write a bound at least this far out to mean the end of the axis."""


@dataclass(frozen=True)
class Cut:
    """The elements `range(start, end, step)` of an axis. `end` is -1 where a reversal takes the first one."""

    axis: int
    size: Dim
    start: Dim
    end: Dim
    step: int

    @property
    def length(self) -> Dim:
        distance = self.end - self.start if self.step > 0 else self.start - self.end
        return (maximum(distance, 0) + abs(self.step) - 1) // abs(self.step)


def written_bounds(node: Node) -> list[tuple[int, Dim, Dim, int]]:
    """Axis, start, end and step as the node has them, but for negative axes."""
    starts, ends = (_dims(node.arg(name)) for name in ("starts", "ends"))
    axes = [
        axis + node.inputs[0].rank if axis < 0 else axis for axis in node.ints("axes", range(len(starts)))
    ]
    return list(zip(axes, starts, ends, node.ints("steps", [1] * len(starts)), strict=True))


def cuts(node: Node) -> list[Cut]:
    found = []
    for axis, start, end, step in written_bounds(node):
        size = node.inputs[0].shape[axis]
        if step == 0:
            raise ValueError("a step is 0")
        low, high = (0, size) if step > 0 else (-1, size - 1)
        found.append(Cut(axis, size, _clamp(start, size, 0, high), _clamp(end, size, low, high), step))
    return found


def _clamp(bound: Dim, size: Dim, low: Dim, high: Dim) -> Dim:
    if isinstance(bound, int) and abs(bound) >= OPEN_END and bounds(size)[0] < OPEN_END:
        return high if bound > 0 else low
    return minimum(maximum(bound + size, low), high) if bound < 0 else minimum(bound, high)


def _dims(argument: Value | list[int]) -> list[Dim]:
    return argument.dims() if isinstance(argument, Value) else list(argument)
