"""Slice: one axis at a time, with bounds that the target reads as they are meant."""

from __future__ import annotations

import numpy as np

from legalize.analysis.equal_shapes import same_shape
from legalize.analysis.slices import BEYOND_ANY_SIZE, OPEN_END, SliceRange, cuts, written_bounds
from legalize.ir.builder import Builder
from legalize.ir.decline import Decline, require
from legalize.ir.faults import (
    ARGUMENT,
    OPERATOR,
    OPSET,
    Allowed,
)
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import Dim, Size, is_static, product
from legalize.passes.tensor._indices import (
    from_front,
    needs_more_than_restating,
    never_negative,
    progression,
)
from legalize.rewrite.rules import ANY, Pass

PASS = Pass("slicing", "Slice one axis at a time, and gather where steps or bounds rule out a plain slice")

_AXES = ARGUMENT.of("axes")
_IMAGE_RANK = 4
_BOUNDS = (ARGUMENT.of("starts"), ARGUMENT.of("ends"))


@PASS.rule("Slice", fixes=ANY)
def skip_idle_slice(b: Builder, node: Node) -> Value:
    """Do without a slice that takes everything."""
    require(needs_more_than_restating(b) and same_shape(node.inputs[0], node.output))
    require(all(map(_takes_all, cuts(node))))
    return node.inputs[0]


@PASS.rule("Slice", fixes=OPSET)
def lower_slice(b: Builder, node: Node) -> Value:
    """Write axes from the front and leave out steps of 1, as the opsets before 11 want."""
    x, steps = node.inputs[0], node.input("steps")
    require(b.model.opset < min(node.version, 11) and (node.input("axes") or steps))
    unit_steps = steps is None or (steps.is_constant and bool((steps.array() == 1).all()))
    if b.model.opset == 10:
        axes = node.input("axes")
        axes = axes and (axes if never_negative(axes) else from_front(b, axes, x.rank))
        return b.Slice(x, starts=node.inputs[1], ends=node.inputs[2], axes=axes, steps=steps)
    require(unit_steps and node.inputs[1].is_constant and node.inputs[2].is_constant)
    listed, starts, ends, _ = zip(*written_bounds(node), strict=True)
    return b.Slice(x, starts=starts, ends=ends, axes=listed)


@PASS.rule("Slice", fixes=(OPERATOR, OPSET, ARGUMENT))
def slice_axis_by_axis(b: Builder, node: Node) -> Value:
    """Slice one axis after the other."""
    require(_lacks_form(b, node) and len(each_axis := written_bounds(node)) != 1)
    x = node.inputs[0]
    for axis, start, end, step in each_axis:
        if not (start == 0 and step == 1 and isinstance(end, int) and end >= BEYOND_ANY_SIZE):
            steps = None if step == 1 else [step]
            x = b.Slice(x, starts=b.sizes([start]), ends=b.sizes([end]), axes=[axis], steps=steps)
    return x


@PASS.rule("Slice", fixes=(OPSET, *_BOUNDS))
def clamp_slice(b: Builder, node: Node) -> Value:
    """Clamp the bounds to the axis, and count an end inside it from the back."""
    cut = _only_cut(b, node)
    require(cut.step == 1)
    if _takes_all(cut):
        return node.inputs[0]
    start = cut.start if isinstance(cut.start, int) else cut.start - cut.size
    end = cut.end - cut.size or (cut.size if isinstance(cut.size, int) else OPEN_END)
    if isinstance(end, Size):
        end = cut.end
    require(is_static((start, end)))
    return b.Slice(node.inputs[0], starts=[start], ends=[end], axes=[cut.axis])


@PASS.rule("Slice", fixes=_AXES)
def slice_merged_axes(b: Builder, node: Node) -> Value:
    """Merge the axis with those after it, and lay that along one that the target slices."""
    cut, x = _only_cut(b, node), node.inputs[0]
    require(cut.step == 1 and x.is_static and 0 not in node.output.static_shape)
    outer, inner = product(x.shape[: cut.axis]), product(x.shape[cut.axis + 1 :])
    places = [place for place in _allowed_axes(b, max(x.rank, _IMAGE_RANK)) if place or outer == 1]
    require(places)
    sizes = [outer, *[1] * max(x.rank - 1, place := places[0])]
    sizes[place] = cut.size * inner
    return b.reshape(
        b.slice(b.reshape(x, sizes), place, cut.start * inner, cut.end * inner), node.output.shape
    )


@PASS.rule("Slice", fixes=_AXES)
def slice_leading_axis(b: Builder, node: Node) -> Value:
    """Move the axis to the first place that the target slices, slice it there, and move it back."""
    cut, x = _only_cut(b, node), node.inputs[0]
    ((_, start, end, step),) = written_bounds(node)
    places = _allowed_axes(b, x.rank)
    require(places and cut.axis not in places and is_static((start, end)))
    moved, steps = b.move_axis(x, cut.axis, places[0]), None if step == 1 else [step]
    return b.move_axis(
        b.Slice(moved, starts=[start], ends=[end], axes=places[:1], steps=steps), places[0], cut.axis
    )


def _allowed_axes(b: Builder, rank: int) -> list[int]:
    return b.faults.allowed(_AXES, Allowed.only(0)).among(range(rank))


@PASS.rule("Slice", fixes=ARGUMENT.of("ends"))
def slice_by_negative_pad(b: Builder, node: Node) -> Value:
    """Drop the first elements of a symbolic axis by padding with a negative amount."""
    cut, x = _only_cut(b, node), node.inputs[0]
    require(cut.step == 1 and cut.end == cut.size and isinstance(cut.start, int) and x.dtype == np.float32)
    pads = [0] * (2 * x.rank)
    pads[cut.axis] = -int(cut.start)
    return b.Pad(x, pads=pads, mode="constant")


@PASS.rule("Slice", fixes=OPERATOR)
def slice_by_split(b: Builder, node: Node) -> Value:
    """Split off what lies before and after."""
    cut = _only_cut(b, node)
    require(cut.step == 1 and int(cut.length) > 0)
    sizes = [size for size in map(int, (cut.start, cut.length, cut.size - cut.end)) if size]
    return b.multi("Split", node.inputs[0], outputs=len(sizes), axis=cut.axis, split=sizes)[cut.start != 0]


@PASS.rule("Slice", fixes=(OPERATOR, OPSET, ARGUMENT))
def slice_by_gather(b: Builder, node: Node) -> Value:
    """Gather the elements by their indices."""
    cut = _only_cut(b, node)
    return b.Gather(node.inputs[0], progression(b, cut.start, cut.end, cut.step), axis=cut.axis)


@PASS.rule(
    "Slice",
    fixes=(OPERATOR, OPSET, *_BOUNDS),
    condition="a symbolic length does not exceed the fixed axis that is cut to it",
)
def slice_table_to_length(b: Builder, node: Node) -> Value:
    """Gather up to a symbolic bound without clamping it, as position tables and causal masks are cut."""
    cut = _only_cut(b, node)
    ((_, start, end, step),) = written_bounds(node)
    require(node.inputs[0].is_constant and step > 0 and not is_static((start, end)))
    start, end = (_unclamped(bound, cut.size) for bound in (start, end))
    return b.Gather(node.inputs[0], progression(b, start, end, step), axis=cut.axis)


def _unclamped(bound: Dim, size: Dim) -> Dim:
    if isinstance(bound, int):
        return max(bound + int(size), 0) if bound < 0 else min(bound, int(size))
    return bound + size if bound < 0 else bound


@PASS.rule("Slice", fixes=(OPERATOR, OPSET))
def slice_at_run_time(b: Builder, node: Node) -> Value:
    """Clamp bounds that depend on the data at run time, and gather the range between them."""
    require(_lacks_form(b, node) and node.version >= 10)
    try:
        cuts(node)
    except Decline:
        x = node.inputs[0]
        # Some exporters write a single bound as a scalar.
        starts, ends = (b.reshape(bound, bound.shape or [1]) for bound in node.inputs[1:3])
    else:
        raise Decline
    axes = node.ints("axes", range(starts.static_shape[0]))
    for position, (axis, step) in enumerate(zip(axes, node.ints("steps", [1] * len(axes)), strict=True)):
        size = x.shape[axis]
        start, end = (b.cast(b.Gather(bound, position), np.int64) for bound in (starts, ends))
        low, high = (0, size) if step > 0 else (-1, size - 1)
        start, end = (
            _clamp(b, _from_front(b, start, size), 0, high),
            _clamp(b, _from_front(b, end, size), low, high),
        )
        x = b.Gather(x, b.Range(start, end, step), axis=axis)
    return x


def _from_front(b: Builder, bound: Value, size: Dim) -> Value:
    """Unlike an index, a bound may lie far outside the axis."""
    return bound if never_negative(bound) else b.Add(bound, b.Mul(b.cast(b.Less(bound, 0), np.int64), size))


def _clamp(b: Builder, bound: Value, low: Dim, high: Dim) -> Value:
    if bound.is_constant and bound.array() >= BEYOND_ANY_SIZE:
        return b.Add(b.constant(0), high)
    return b.Min(bound if never_negative(bound) else b.Max(bound, low), high)


def _lacks_form(b: Builder, node: Node) -> bool:
    """From opset 10 on, a slice that is merely of another version can be restated."""
    return needs_more_than_restating(b) or b.model.opset < 10 <= node.version


def _only_cut(b: Builder, node: Node) -> SliceRange:
    require(_lacks_form(b, node) and len(found := cuts(node)) == 1)
    return found[0]


def _takes_all(cut: SliceRange) -> bool:
    return cut.start == 0 and cut.end == cut.size and cut.step == 1
