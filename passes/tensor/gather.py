"""Gather, and the ops that come down to it once their indices are worked out."""

from __future__ import annotations

import numpy as np

from legalize.ir.builder import Builder
from legalize.ir.decline import require
from legalize.ir.faults import (
    ARGUMENT,
    CONSTANT,
    OPERATOR,
    OPSET,
)
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import may_vanish, product
from legalize.passes.tensor._indices import (
    NOT_NEGATIVE,
    element_index,
    from_front,
    gather_per_row,
    never_negative,
    progression,
    row_index,
)
from legalize.rewrite.rules import Pass

PASS = Pass("gather", "Count indices from the front, and gather in the ways that the target has")

_AXIS, _INDICES = ARGUMENT.of("axis"), ARGUMENT.of("indices")


@PASS.rule("Gather", fixes=(OPSET, _INDICES))
def count_indices_from_front(b: Builder, node: Node) -> Value:
    """Add the size of the axis to negative indices, which opsets before 11 do not define."""
    (x, indices), axis = node.inputs, node.attr("axis")
    require(_INDICES in b.faults or b.model.opset < 11 <= node.version)
    require(not never_negative(indices))
    return b.Gather(x, from_front(b, indices, x.shape[axis]), axis=axis)


@PASS.rule("Gather", fixes=(OPERATOR, CONSTANT.of("data"), _AXIS, _INDICES))
def gather_by_slice(b: Builder, node: Node) -> Value:
    """Take constant indices that follow one another, or are evenly spaced, as a slice."""
    (x, indices), axis = node.inputs, node.axis()
    require(indices.is_constant and indices.rank < 2)
    require(isinstance(size := x.shape[axis], int) and indices.shape != (0,))
    wanted = indices.array().ravel()
    require(-size <= wanted.min() and wanted.max() < size)
    start, steps = int(wanted[0] % size), set(np.diff(wanted % size).tolist())
    if steps <= {1}:
        return b.squeeze(b.slice(x, axis, start, start + wanted.size), [axis][indices.rank :])
    step = steps.pop()
    require(step and not steps and OPERATOR in b.faults)
    end = int(wanted[-1] % size) + (1 if step > 0 else -1)
    return b.Slice(x, starts=[start], ends=[end if end >= 0 else -size - 1], axes=[axis], steps=[step])


@PASS.rule("Gather", fixes=OPSET, condition=NOT_NEGATIVE)
def gather_as_given(b: Builder, node: Node) -> Value:
    """Keep run-time indices as they are, where the target has no arithmetic to correct negative ones."""
    x, indices = node.inputs
    require(b.model.opset < 11 <= node.version and not (indices.is_constant or never_negative(indices)))
    return b.Gather(x, indices, axis=node.attr("axis"))


@PASS.rule("Gather", fixes=_AXIS)
def gather_merged_rows(b: Builder, node: Node) -> Value:
    """Merge the axes in front of the gathered one, so that it becomes axis 1."""
    x, axis = node.inputs[0], node.axis()
    require(not any(map(may_vanish, node.output.shape)))  # Reshape would read a size of 0 as one to copy
    rows = b.reshape(x, (product(x.shape[:axis]), *x.shape[axis:]))
    return b.reshape(b.like(node, rows, axis=1)[0], node.output.shape)


@PASS.rule("Gather", fixes=_AXIS)
def gather_transposed(b: Builder, node: Node) -> Value:
    """Move the gathered axis to the front, and the axes of the indices back into its place."""
    (x, indices), axis = node.inputs, node.axis()
    picked, count = b.like(node, b.move_axis(x, axis, 0), axis=0)[0], indices.rank
    return b.transpose(
        picked, [*range(count, count + axis), *range(count), *range(count + axis, picked.rank)]
    )


@PASS.rule("GatherElements")
def gather_elements_flat(b: Builder, node: Node) -> Value:
    """Gather from the flattened data, at each index plus the offset of its place."""
    x, indices = node.inputs
    return b.Gather(b.reshape(x, [product(x.shape)]), element_index(b, x.shape, indices, node.axis()))


@PASS.rule("GatherND")
def gather_nd_flat(b: Builder, node: Node) -> Value:
    """Merge the indexed axes into one, and each tuple of indices into one index."""
    (x, indices), batches = node.inputs, node.attr("batch_dims", 0)
    depth = batches + int(indices.shape[-1])
    rows = b.reshape(x, (product(x.shape[:depth]), *x.shape[depth:]))
    return b.Gather(rows, row_index(b, x.shape[:depth], indices, batches))


@PASS.rule("ReverseSequence")
def reverse_sequence_by_gather(b: Builder, node: Node) -> Value:
    """Gather step `length - 1 - t` for each step t within a sequence's length, and t itself beyond it."""
    (x, lengths), batch_axis = node.inputs, node.attr("batch_axis")
    rows = b.move_axis(x, batch_axis, 0)
    steps, ends = progression(b, 0, rows.shape[1]), b.unsqueeze(lengths, [1])
    source = b.Where(b.Less(steps, ends), b.Sub(b.Sub(ends, 1), steps), steps)
    return b.move_axis(gather_per_row(b, rows, source), 0, batch_axis)


@PASS.rule("Compress")
def compress_by_gather(b: Builder, node: Node) -> Value:
    """Gather at the places where the condition holds."""
    (x, condition), axis = node.inputs, node.attr("axis")
    if condition.is_constant:
        places = b.constant(np.flatnonzero(condition.array()), np.int64)
    else:
        places = b.squeeze(b.NonZero(condition), [0])
    return b.Gather(b.Reshape(x, shape=[-1]) if axis is None else x, places, axis=axis or 0)
