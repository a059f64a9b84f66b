"""Vectors and scalars as matrices, for targets whose tensors have at least two axes.

Each result gets its rank back by a Reshape, which the next node's own Reshape then skips.
"""

from __future__ import annotations

import numpy as np

from legalize.analysis.shape_rules import reduced_axes
from legalize.analysis.slices import written_bounds
from legalize.ir.builder import Builder
from legalize.ir.decline import require
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import Shape, padded
from legalize.rewrite.rules import Pass
from legalize.targets.limit import quirk
from legalize.targets.opencv._layers import ACTIVATIONS, BROADCASTING
from legalize.targets.opencv.load_time import reshaping_by_axes
from legalize.targets.opencv.low_rank import gather_from_row, input_without_axes, vector_operand

PASS = Pass("low-rank", "Compute on vectors and scalars as matrices")

_VECTOR = quirk(vector_operand)
_REDUCTIONS = ("ReduceMax", "ReduceMin", "ReduceMean", "ReduceSum")


def _row(b: Builder, x: Value) -> Value:
    return _viewed(b, x, padded(x.shape, 2)) if x.rank < 2 else x


def _column(b: Builder, x: Value) -> Value:
    return _viewed(b, x, (*x.shape, 1))


def _viewed(b: Builder, x: Value, shape: Shape) -> Value:
    """Skips the Reshape that only gave the value its rank back."""
    earlier = x.producer
    is_restored = earlier is not None and earlier.op == "Reshape" and x.rank == 1
    return b.reshape(earlier.inputs[0] if earlier and is_restored else x, shape)


def _as_number(b: Builder, x: Value) -> Value:
    """Arithmetic is not defined on truth values, nor on small integers in every opset."""
    return b.cast(x, np.float32) if x.dtype.kind in "biu" and x.dtype.itemsize < 4 else x


def _with_own_ranks(b: Builder, node: Node, results: list[Value]) -> list[Value]:
    return [b.reshape(new, old.shape) for new, old in zip(results, node.outputs, strict=True)]


@PASS.rule("Reshape", "Squeeze", fixes=_VECTOR)
def sum_to_scalar(b: Builder, node: Node) -> Value:
    """Reach rank 0 by adding up a single element."""
    x = node.inputs[0]
    require(node.output.rank == 0)
    if not x.rank:
        return x
    matrix = _as_number(b, b.reshape(x, [1, 1]))
    if matrix.dtype == x.dtype:
        return b.ReduceSum(matrix, keepdims=0)
    return b.cast(b.ReduceMax(matrix, keepdims=0), x.dtype)  # unlike a sum, it is known to fit the dtype


@PASS.rule("Reshape", "Expand", fixes=quirk(input_without_axes))
def broadcast_scalar_to_matrix(b: Builder, node: Node) -> list[Value]:
    """Give a scalar two axes by multiplying it with a matrix that holds a single 1."""
    x = node.inputs[0]
    require(x.rank == 0 and node.output.rank > 0)
    number = _as_number(b, x)
    matrix = b.cast(b.Mul(number, np.ones((1, 1), number.dtype)), x.dtype)
    if node.op == "Reshape":
        return [b.reshape(matrix, node.output.shape)]
    return b.like(node, b.reshape(matrix, [1] * node.output.rank))


@PASS.rule("Squeeze", "Unsqueeze", "Flatten", "Transpose", fixes=(_VECTOR, quirk(reshaping_by_axes)))
def spell_out_shape(b: Builder, node: Node) -> Value:
    """Reshape to the result's shape."""
    require(node.output.rank > 0)
    return b.reshape(node.inputs[0], node.output.shape)


@PASS.rule(*BROADCASTING, "PRelu", fixes=_VECTOR)
def broadcast_as_rows(b: Builder, node: Node) -> list[Value]:
    """Give computed vectors and scalars the leading axes of size 1 that broadcasting implies."""
    require(node.version >= 7)
    rows = []
    for x in node.inputs:
        # PRelu's slope must not outrank its data, even where that is a constant.
        row = x if x.is_constant and not (node.op == "PRelu" and x is node.inputs[0]) else _row(b, x)
        # Where the row is another operand, the two stay apart, as they are in the node.
        rows.append(b.Reshape(x, shape=[1, -1]) if row is not x and row in node.inputs else row)
    return _with_own_ranks(b, node, b.like(node, *rows))


@PASS.rule(*ACTIVATIONS, fixes=_VECTOR)
def activate_as_row(b: Builder, node: Node) -> list[Value]:
    """Apply a function of single elements to a matrix of one row."""
    require(node.inputs[0].rank < 2)
    return _with_own_ranks(b, node, b.like(node, _row(b, node.inputs[0])))


@PASS.rule("Softmax", "LogSoftmax", "LayerNormalization", fixes=_VECTOR)
def normalize_as_row(b: Builder, node: Node) -> list[Value]:
    """Normalize a vector as a matrix of one row."""
    require(node.inputs[0].rank == 1 and len(node.outputs) == 1)
    return _with_own_ranks(b, node, b.like(node, _row(b, node.inputs[0]), axis=1))


@PASS.rule("Concat", "Split", "Slice", fixes=_VECTOR)
def cut_and_join_as_columns(b: Builder, node: Node) -> list[Value]:
    """Cut or join vectors as matrices of one column."""
    x = node.inputs[0]
    require(x.rank == 1)
    if node.op == "Slice":
        ((_, start, end, step),) = written_bounds(node)
        steps = None if step == 1 else [step]
        return _with_own_ranks(
            b, node, [b.Slice(_column(b, x), starts=[start], ends=[end], axes=[0], steps=steps)]
        )
    columns = [_column(b, each) for each in (node.inputs if node.op == "Concat" else [x])]
    return _with_own_ranks(b, node, b.like(node, *columns, axis=0))


@PASS.rule("Gather", fixes=_VECTOR)
def gather_as_matrices(b: Builder, node: Node) -> list[Value]:
    """Gather from a vector as from a column, and at computed indices as at a row of them."""
    data, indices = node.inputs
    indices = (
        b.reshape(indices, padded(indices.shape, 1)) if indices.is_constant and not indices.rank else indices
    )
    data = _column(b, data) if data.rank == 1 else data
    picked = b.like(node, data, indices if indices.is_constant else _row(b, indices), axis=node.axis())
    return _with_own_ranks(b, node, picked)


@PASS.rule("Gather", fixes=quirk(gather_from_row))
def gather_from_rank_3(b: Builder, node: Node) -> list[Value]:
    """Gather from a matrix with one more axis at its end."""
    return _with_own_ranks(b, node, b.like(node, _column(b, node.inputs[0]), axis=node.axis()))


@PASS.rule("MatMul", fixes=_VECTOR)
def multiply_as_matrices(b: Builder, node: Node) -> Value:
    """Treat a vector as a row on the left, and as a column on the right."""
    left, right = node.inputs
    return b.reshape(
        b.MatMul(_row(b, left), _column(b, right) if right.rank == 1 else right), node.output.shape
    )


@PASS.rule(*_REDUCTIONS, fixes=_VECTOR)
def reduce_keeping_axes(b: Builder, node: Node) -> Value:
    """Keep the reduced axes, in a matrix at least, and reshape them away afterwards."""
    x, axes = node.inputs[0], reduced_axes(node)
    require(axes and x.dtype == np.float32)
    reduced = b.multi(node.op, _column(b, x) if x.rank == 1 else x, axes=axes, keepdims=1, outputs=1)[0]
    return b.reshape(reduced, node.output.shape)


@PASS.rule("ArgMax", "ArgMin", fixes=_VECTOR)
def search_keeping_axis(b: Builder, node: Node) -> list[Value]:
    """Keep the searched axis, in a matrix at least, and reshape it away afterwards."""
    x = node.inputs[0]
    return _with_own_ranks(
        b, node, b.like(node, _column(b, x) if x.rank == 1 else x, axis=node.axis(), keepdims=1)
    )


@PASS.rule("TopK", fixes=_VECTOR)
def rank_as_row(b: Builder, node: Node) -> list[Value]:
    """Rank a vector as a matrix of one row."""
    x = node.inputs[0]
    require(x.rank == 1)
    return _with_own_ranks(b, node, b.like(node, b.reshape(x, (1, *x.shape)), axis=1))
