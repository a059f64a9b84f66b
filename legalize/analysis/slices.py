"""What a Slice node selects, with its bounds clamped as the spec says, and what a Pad node adds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from legalize.ir.graph import Node, Value
from legalize.ir.sizes import Dim, Size, bounds, maximum, minimum

OPEN_END = 2**31 - 1
"""The bound to write for the end of an axis."""
BEYOND_ANY_SIZE = 10**9
"""Exporters write a bound at least this far out to mean the end of the axis. A symbolic size is taken to be less."""


@dataclass(frozen=True)
class SliceRange:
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


def cuts(node: Node) -> list[SliceRange]:
    found = []
    for axis, start, end, step in written_bounds(node):
        size = node.inputs[0].shape[axis]
        if step == 0:
            raise ValueError("a step is 0")
        step = min(max(step, -OPEN_END), OPEN_END)  # so that computing the length cannot overflow
        low, high = (0, size) if step > 0 else (-1, size - 1)
        first, last = _clamp(start, size, 0, high), _clamp(end, size, low, high)
        if step > 0 and isinstance(size, Size):
            # Clamping these two would change nothing that is selected, and only make the length harder to read.
            first = start if isinstance(start, int) and 0 <= start < BEYOND_ANY_SIZE else first
            last = size + end if isinstance(end, int) and -BEYOND_ANY_SIZE < end < 0 else last
        found.append(SliceRange(axis, size, first, last, step))
    return found


class PadAmounts(NamedTuple):
    """What is added at both ends of an axis. Negative amounts are taken away."""

    axis: int
    before: Dim
    after: Dim


def margins(node: Node) -> list[PadAmounts]:
    """Those of the axes that a Pad node changes."""
    pads, rank = _dims(node.arg("pads", node.attr("paddings"))), node.inputs[0].rank
    axes = [axis + rank if axis < 0 else axis for axis in node.ints("axes", range(rank))]
    found = zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True)
    return [PadAmounts(axis, before, after) for axis, before, after in found if (before, after) != (0, 0)]


def _clamp(bound: Dim, size: Dim, low: Dim, high: Dim) -> Dim:
    if isinstance(bound, int) and abs(bound) >= BEYOND_ANY_SIZE > bounds(size)[0]:
        return high if bound > 0 else low
    return minimum(maximum(bound + size, low), high) if bound < 0 else minimum(bound, high)


def _dims(argument: Value | list[int]) -> list[Dim]:
    return argument.dims() if isinstance(argument, Value) else list(argument)
