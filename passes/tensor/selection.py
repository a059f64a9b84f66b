"""Slices in their plainest form, and gathers for a target without Gather."""

from __future__ import annotations

import numpy as np

from legalize import _ceilings
from legalize.analysis.facts import value_range
from legalize.analysis.slices import cuts
from legalize.ir.builder import Builder
from legalize.ir.decline import require
from legalize.ir.faults import ARGUMENT, CONSTANT, OPERATOR
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import bounds, product
from legalize.passes.dtypes.widening import EXACT_IN_FLOAT32
from legalize.passes.spatial._images import FINITE
from legalize.passes.tensor._indices import require_room
from legalize.rewrite.rules import Pass

PASS = Pass("selection", "Select elements by plain slices or by a matrix product")

_FEW_SLICES = 16
_WITHOUT_GATHER = (OPERATOR, CONSTANT, ARGUMENT.of("indices"))


@PASS.rule("Slice", fixes=map(ARGUMENT.of, ("starts", "ends", "axes", "steps")))
def slice_plainly(b: Builder, node: Node) -> Value:
    """Slice one axis at a time between bounds counted from the front, and gather where the step is negative."""
    x = node.inputs[0]
    for cut in cuts(node):
        if cut.step < 0:
            require_room(int(cut.length), "a list of indices")
            x = b.Gather(x, np.arange(int(cut.start), int(cut.end), cut.step), axis=cut.axis)
        elif cut.length == 1 and cut.step > 1:
            x = b.slice(x, cut.axis, cut.start, cut.start + 1)
        elif cut.length != cut.size:
            steps = None if cut.step == 1 else [cut.step]
            x = b.Slice(x, starts=[int(cut.start)], ends=[int(cut.end)], axes=[cut.axis], steps=steps)
    return x


def _runs(node: Node) -> list[range]:
    """A Gather's constant indices as stretches of consecutive ones."""
    indices = node.inputs[1].array().ravel() % int(node.inputs[0].shape[node.axis()])
    pieces = np.split(indices, np.flatnonzero(np.diff(indices) != 1) + 1)
    return [range(int(piece[0]), int(piece[-1]) + 1) for piece in pieces]


def _joined_slices(b: Builder, node: Node, most: int) -> Value:
    x, axis = node.inputs[0], node.axis()
    require(node.inputs[1].is_constant and 0 not in node.output.shape and len(runs := _runs(node)) <= most)
    slices = {run: b.slice(x, axis, run.start, run.stop) for run in dict.fromkeys(runs)}
    return b.reshape(b.concat([slices[run] for run in runs], axis), node.output.shape)


@PASS.rule("Gather", fixes=_WITHOUT_GATHER)
def gather_few_slices(b: Builder, node: Node) -> Value:
    """Join the slices that constant indices stand for, where they are few."""
    return _joined_slices(b, node, _FEW_SLICES)


@PASS.rule("Gather", fixes=_WITHOUT_GATHER, condition=FINITE)
def gather_by_matmul(b: Builder, node: Node) -> Value:
    """Multiply by a matrix that has a single 1 for each index."""
    (x, indices), axis = node.inputs, node.axis()
    if x.dtype != np.float32:
        require(x.dtype.kind != "O")
        b.assume(EXACT_IN_FLOAT32)
        return b.cast(b.like(node, b.cast(x, np.float32))[0], x.dtype)
    size, count = int(x.shape[axis]), product(indices.shape)
    require_room(size, "a list of positions")
    require(
        bounds(size * count)[0] <= _ceilings.ONE_HOT_ELEMENTS,
        f"a one-hot matrix would have {size * count} elements",
    )
    require(not indices.is_constant or 4 * size * count <= _ceilings.FOLDED_BYTES // 64)
    choices = _one_hot(
        b, b.reshape(b.cast(indices, np.float32), [count, 1]), size, value_range(indices)[0] >= 0
    )
    before, after = product(x.shape[:axis]), product(x.shape[axis + 1 :])
    if before == 1 and not indices.is_constant:
        return b.reshape(b.MatMul(choices, b.reshape(x, [size, after])), node.output.shape)
    rows = b.reshape(b.move_axis(x, axis, -1), [before * after, size])
    picked = b.reshape(b.MatMul(rows, b.transpose(choices, [1, 0])), [before, after, count])
    return b.reshape(b.transpose(picked, [0, 2, 1]) if after != 1 else picked, node.output.shape)


def _one_hot(b: Builder, column: Value, size: int, from_front: bool) -> Value:
    """Counted from either end, the two indices of a position lie half the size from their middle."""
    positions = np.arange(size, dtype=np.float32)
    if column.is_constant:
        return b.constant(column.array() % size == positions, np.float32)
    if from_front:
        return b.Relu(b.Sub(1, b.Abs(b.Sub(column, positions))))
    return b.Relu(b.Sub(1, b.Abs(b.Sub(b.Abs(b.Sub(column, positions - size / 2)), size / 2))))


@PASS.rule("Gather", fixes=_WITHOUT_GATHER)
def gather_many_slices(b: Builder, node: Node) -> Value:
    """Join the slices that constant indices stand for, where a matrix would be too large."""
    return _joined_slices(b, node, _ceilings.UNROLLED_STEPS)
