"""Pad, for targets that only pad images, and where no Pad will do."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from legalize import _ceilings
from legalize.analysis.slices import OPEN_END, PadAmounts, margins
from legalize.ir.builder import Builder
from legalize.ir.decline import require
from legalize.ir.faults import (
    ARGUMENT,
    DTYPE,
    OPERATOR,
    OPSET,
    RANK,
)
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import Dim, Size, bounds, product, static
from legalize.passes.tensor._indices import (
    LONG_TABLE,
    needs_more_than_restating,
    never_negative,
    progression,
    require_room,
)
from legalize.rewrite.rules import ANY, Pass

PASS = Pass("pad", "Pad in the layout that the target has, or by joining and gathering")

_PADS, _MODE, _VALUE = map(ARGUMENT.of, ("pads", "mode", "constant_value"))


def _fill(b: Builder, node: Node) -> Value:
    given = node.arg("constant_value", node.attr("value", 0))
    return b.reshape(given, ()) if isinstance(given, Value) else b.constant(given, node.output.dtype)


def _pad_like(b: Builder, node: Node, x: Value, wanted: list[PadAmounts]) -> Value:
    """Pad with the node's mode and value."""
    pads = [0] * (2 * x.rank)
    for axis, *amounts in wanted:
        pads[axis], pads[x.rank + axis] = static(amounts)
    value = node.arg("constant_value", node.attr("value")) if node.attr("mode") == "constant" else None
    return b.Pad(x, pads=pads, mode=node.attr("mode"), value=value) if any(pads) else x


def _lacks_form(b: Builder, node: Node) -> bool:
    """Before opset 11, Pad takes only floats."""
    return needs_more_than_restating(b) or (b.model.opset < 11 and node.output.dtype.kind != "f")


@PASS.rule("Pad", fixes=ANY)
def skip_idle_pad(b: Builder, node: Node) -> Value:
    """Do without a Pad that adds nothing."""
    require(needs_more_than_restating(b) and not margins(node))
    return node.inputs[0]


@PASS.rule("Pad", fixes=OPSET)
def list_all_pads(b: Builder, node: Node) -> Value:
    """List the pads of every axis, where the node names the axes that it pads."""
    require(b.model.opset < 18 and node.input("axes") is not None)
    x, pads = node.inputs[:2]
    axes = [axis % x.rank for axis in node.ints("axes")]
    places = [
        axes.index(axis) + side * len(axes) if axis in axes else 2 * len(axes)
        for side in (0, 1)
        for axis in range(x.rank)
    ]
    listed = b.Gather(b.Concat(pads, [0], axis=0), places)
    return b.Pad(x, pads=listed, mode=node.attr("mode"), value=node.input("constant_value"))


@PASS.rule("Pad", fixes=ARGUMENT.of("axes"))
def pad_every_axis(b: Builder, node: Node) -> list[Value]:
    """List the pads of all axes."""
    pads = np.zeros((2, node.inputs[0].rank), np.int64)
    for axis, before, after in margins(node):
        pads[:, axis] = int(before), int(after)
    return b.like(node, pads=pads.ravel().tolist(), axes=None)


@PASS.rule("Pad", fixes=_PADS)
def crop_then_pad(b: Builder, node: Node) -> Value:
    """Slice off what negative pads take away."""
    x, rest = _cropped(b, node)
    require(x is not node.inputs[0])
    return _pad_like(b, node, x, rest)


def _cropped(b: Builder, node: Node) -> tuple[Value, list[PadAmounts]]:
    """The input less what negative pads take away, and the margins that are still to be added."""
    x, rest = node.inputs[0], []
    for axis, *amounts in margins(node):
        before, after = static(amounts)
        if isinstance(size := x.shape[axis], int):  # what is cropped beyond the data comes off the other pad
            before, after = (
                max(before, -size) + min(after + size, 0),
                max(after, -size) + min(before + size, 0),
            )
        if min(before, after) < 0:
            x = b.Slice(x, starts=[max(-before, 0)], ends=[min(after, 0) or OPEN_END], axes=[axis])
        if max(before, after) > 0:
            rest.append(PadAmounts(axis, max(before, 0), max(after, 0)))
    return x, rest


@PASS.rule("Pad", fixes=RANK)
def pad_with_leading_axes(b: Builder, node: Node) -> Value:
    """Put axes of size 1 in front until the data is an image."""
    x, wanted = node.inputs[0], margins(node)
    added = range(4 - x.rank)
    require(added and all(margin.axis + len(added) >= 2 for margin in wanted))
    shifted = [margin._replace(axis=margin.axis + len(added)) for margin in wanted]
    return b.squeeze(_pad_like(b, node, b.unsqueeze(x, added), shifted), added)


@PASS.rule("Pad", fixes=RANK)
def pad_reshaped(b: Builder, node: Node) -> Value:
    """View the data as an image whose rows run along the padded axis, for one axis after the other."""
    x = node.inputs[0]
    for axis, before, after in margins(node):
        outer, (size, *inner) = x.shape[:axis], x.shape[axis:]
        if sum(isinstance(dim, Size) for dim in x.shape) > 1 and x.rank <= 4:
            x = _pad_last_axis(b, node, x, PadAmounts(axis, before, after))
            continue
        image = b.reshape(x, (product(outer), 1, size, product(inner)))
        x = b.reshape(
            _pad_like(b, node, image, [PadAmounts(2, before, after)]), (*outer, size + before + after, *inner)
        )
    return x


def _pad_last_axis(b: Builder, node: Node, x: Value, margin: PadAmounts) -> Value:
    """Several symbolic sizes are easier to move aside than to merge and part again."""
    added = range(1, 5 - x.rank)  # behind the first axis, which a constant shape can then still name
    image = b.unsqueeze(b.move_axis(x, margin.axis, -1), added)
    return b.move_axis(
        b.squeeze(_pad_like(b, node, image, [margin._replace(axis=3)]), added), -1, margin.axis
    )


@PASS.rule("Pad", fixes=(OPERATOR, OPSET, DTYPE, _PADS, _MODE, _VALUE, RANK))
def pad_by_joining(b: Builder, node: Node) -> Value:
    """Join strips of the value to both ends of each axis."""
    require(node.attr("mode") == "constant" and _lacks_form(b, node))
    (x, wanted), fill = _cropped(b, node), _fill(b, node)
    for axis, before, after in wanted:
        strips = {
            width: b.Expand(fill, b.sizes((*x.shape[:axis], width, *x.shape[axis + 1 :])))
            for width in dict.fromkeys((before, after))
            if width
        }
        x = b.concat([part for part in (strips.get(before), x, strips.get(after)) if part is not None], axis)
    return x


@PASS.rule("Pad", fixes=(OPSET, _MODE))
def wrap_by_joining(b: Builder, node: Node) -> Value:
    """Join the end of each long axis to its front, and its front to its end."""
    require(node.attr("mode") == "wrap" and _lacks_form(b, node))
    x, wanted = _cropped(b, node)
    require(any(int(x.shape[margin.axis]) > LONG_TABLE for margin in wanted))
    for axis, before, after in wanted:
        require(max(before, after) <= (size := x.shape[axis]))
        front = [b.slice(x, axis, size - before, size)] if before else []
        x = b.concat([*front, x, b.slice(x, axis, 0, after)] if after else [*front, x], axis)
    return x


@PASS.rule("Pad", fixes=(OPERATOR, OPSET, DTYPE, _PADS, _MODE, RANK))
def pad_by_stored_indices(b: Builder, node: Node) -> Value:
    """Gather along each axis at its indices, padded in the same mode."""
    require(node.attr("mode") != "constant" and _lacks_form(b, node))
    x, wanted = _cropped(b, node)
    for axis, *amounts in wanted:
        require_room(size := int(x.shape[axis]) + sum(static(amounts)), "a table of indices")
        indices = np.pad(
            np.arange(size - sum(static(amounts))), static(amounts), cast(Any, node.attr("mode"))
        )
        x = b.Gather(x, b.constant(indices, np.int64), axis=axis)
    return x


@PASS.rule("Pad")
def pad_by_slices(b: Builder, node: Node) -> Value:
    """Join slices of the data to both ends of each axis, which needs no table of the whole axis."""
    mode = node.attr("mode")
    require(mode != "constant" and _lacks_form(b, node))
    x, wanted = _cropped(b, node)
    for axis, *amounts in wanted:
        before, after = static(amounts)
        require(before + after <= _ceilings.UNROLLED_STEPS, "it has too many pads to write out")
        require(mode == "edge" or max(before, after) + (mode == "reflect") <= bounds(x.shape[axis])[0])
        front, back = _borrowed(mode, before, after)
        strips = {
            (start, count): b.Slice(x, starts=[start], ends=[start + count or OPEN_END], axes=[axis])
            for start, count in dict.fromkeys(front + back)
        }
        x = b.concat([*(strips[each] for each in front), x, *(strips[each] for each in back)], axis)
    return x


def _borrowed(mode: str, before: int, after: int) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
    """The start and the length of each slice that goes in front, and of each that goes behind."""
    if mode == "edge":
        return [(0, 1)] * before, [(-1, 1)] * after
    if mode == "wrap":
        return [(-before, before)] * (before > 0), [(0, after)] * (after > 0)
    return [(start, 1) for start in range(before, 0, -1)], [(-2 - step, 1) for step in range(after)]


@PASS.rule("Pad")
def pad_by_computed_indices(b: Builder, node: Node) -> Value:
    """Count from minus the first pad to the size plus the second, and gather what each position stands for."""
    x, mode, wanted = node.inputs[0], node.attr("mode"), list(_run_time_margins(b, node))
    amounts = [amount for _, *both in wanted for amount in both]
    if mode in ("reflect", "wrap") and not all(
        map(never_negative, amounts)
    ):  # what is cropped is not repeated
        require(all(never_negative(each) for each in amounts if each.is_constant))
        b.assume("a pad that is only known at run time is not negative")
    for axis, _, _ in wanted if mode == "constant" else ():  # first, while all the sizes are still known
        strip = b.Expand(_fill(b, node), b.sizes((*x.shape[:axis], 1, *x.shape[axis + 1 :])))
        x = b.Concat(strip, x, strip, axis=axis)
    for axis, before, after in wanted:
        size = node.inputs[0].shape[axis]
        positions = b.Range(b.Neg(before), b.Add(after, size), 1)
        if mode == "constant":
            indices = b.Add(b.Min(b.Max(positions, -1), size), 1)
        elif mode == "edge":
            indices = b.Min(b.Max(positions, 0), size - 1)
        elif mode == "reflect":
            b.assume("a pad that is only known at run time is shorter than the axis that it reflects")
            indices = b.Abs(b.Sub(size - 1, b.Abs(b.Sub(size - 1, b.Abs(positions)))))
        else:
            indices = b.Mod(positions, size)
        x = b.Gather(x, indices, axis=axis)
    return x


def _run_time_margins(b: Builder, node: Node) -> Iterator[tuple[int, Value, Value]]:
    rank, pads = node.inputs[0].rank, node.arg("pads", node.attr("paddings"))
    pads = pads if isinstance(pads, Value) else b.constant(pads)
    axes = node.ints("axes", range(rank))
    for position, axis in enumerate(axes):
        before, after = b.Gather(pads, position), b.Gather(pads, position + len(axes))
        if not all(amount.is_constant and not amount.array() for amount in (before, after)):
            yield axis % rank, before, after


@PASS.rule("CenterCropPad")
def center_crop_pad_by_pad(b: Builder, node: Node) -> Value:
    """Pad or crop both ends of each axis by half of the difference."""
    x = node.inputs[0]
    for axis, size in zip(node.ints("axes", range(x.rank)), node.inputs[1].dims(), strict=True):
        axis, growth = axis % x.rank, size - x.shape[axis]
        if isinstance(growth, Size) and isinstance(size, int):  # only a run tells which of the two it is
            first = b.Add(b.Div(b.size(-growth), 2), size)
            x = b.Gather(
                _zero_padded(b, x, axis, size, size), b.Add(progression(b, 0, size), first), axis=axis
            )
        elif growth < 0:
            x = b.slice(x, axis, -growth // 2, -growth // 2 + size)
        elif growth > 0:
            x = _zero_padded(b, x, axis, growth // 2, growth - growth // 2)
    return x


def _zero_padded(b: Builder, x: Value, axis: int, before: Dim, after: Dim) -> Value:
    pads: list[Dim] = [0] * (2 * x.rank)
    pads[axis], pads[x.rank + axis] = before, after
    return b.Pad(x, pads=b.sizes(pads))
