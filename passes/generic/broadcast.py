"""Broadcasting, written out."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np

from legalize.analysis.equal_shapes import same_shape
from legalize.analysis.features import Broadcast, operand_kind
from legalize.analysis.shape_rules import BROADCASTING_OPS
from legalize.ir.builder import Builder
from legalize.ir.decline import require
from legalize.ir.faults import (
    ARGUMENT,
    BROADCAST,
    OPSET,
)
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import Shape, broadcast_shapes, is_static, padded
from legalize.passes.elementwise._operands import stretches, uniform
from legalize.passes.generic._layouts import regrouped, ungrouped
from legalize.passes.linalg.matmul import fold_batch_into_matrix
from legalize.rewrite.rules import Pass

PASS = Pass("broadcast", "Reshape or expand operands until they differ no more than the target allows")


@PASS.rule(*BROADCASTING_OPS, fixes=(OPSET, ARGUMENT.of("broadcast"), ARGUMENT.of("axis")))
def align_at_axis(b: Builder, node: Node) -> Value:
    """Turn the `broadcast` and `axis` attributes of opsets 1 to 6 into an Unsqueeze."""
    require(node.attrs.keys() & {"broadcast", "axis"})
    x, other = node.inputs
    if node.attr("broadcast") and "axis" in node.attrs:
        other = b.unsqueeze(other, range(other.rank, x.rank - node.axis()) if other.rank else ())
    return b.multi(node.op, x, other, outputs=1)[0]


@PASS.rule("Pow", "Min", "Max", fixes=BROADCAST)
def spread_constant(b: Builder, node: Node) -> list[Value]:
    """Give a constant the other operand's shape by a Clip of that operand to one number."""
    require(len(node.inputs) == 2 and node.version >= 7 and _level(b) == Broadcast.NONE)
    is_first = node.inputs[0].is_constant
    constant, x = node.inputs if is_first else node.inputs[::-1]
    require(constant.is_constant and constant.dtype == x.dtype == np.float32 and not stretches(constant, x))
    # Clip lets NaN through, which only matters where the result would not be NaN: in 1 ** x and x ** 0.
    require(node.op != "Pow" or (constant.array() != (1 if is_first else 0)).all())
    if (number := uniform(constant)) is not None:
        spread = b.Clip(x, min=number, max=number)
    else:
        spread = b.Add(b.Clip(x, min=0, max=0), constant)
    return b.like(node, *((spread, x) if is_first else (x, spread)))


@PASS.rule(*BROADCASTING_OPS, "PRelu", fixes=BROADCAST)
def broadcast_along_channels(b: Builder, node: Node) -> Value:
    """Merge the axes along which the smaller operands vary into axis 1, so that nothing is copied."""
    require(_level(b) == Broadcast.CHANNEL and _broadcasts_like_numpy(node))
    shape = node.output.shape
    shapes = [padded(value.shape, len(shape)) for value in node.inputs]
    partial = {each for each in shapes if operand_kind(each, shape) > Broadcast.SCALAR}
    require(shape in shapes and len(partial) == 1)
    varying = [axis for axis, dim in enumerate(partial.pop()) if dim != 1]
    others = [axis for axis in range(len(shape)) if axis not in varying]
    after = [axis for axis in others if axis > varying[0]]
    groups = [[axis for axis in others if axis not in after], varying, *[after] * bool(after)]
    operands = [regrouped(b, value, groups, len(shape)) if value.rank else value for value in node.inputs]
    return ungrouped(b, b.like(node, *operands)[0], groups, shape)


@PASS.rule(*BROADCASTING_OPS, "PRelu", fixes=BROADCAST)
def expand_operands(b: Builder, node: Node) -> list[Value]:
    """Expand the operands that the target cannot stretch to the result's shape."""
    require(_broadcasts_like_numpy(node))
    level, expanded = _level(b), equal_shapes(b, node.inputs)
    if level == Broadcast.NONE or node.output.known_shape is None:
        return b.like(node, *expanded)
    shape = node.output.shape
    kinds = [operand_kind(padded(value.shape, len(shape)), shape) for value in node.inputs]
    # One must have the result's shape. A computed one is best, since a constant might be stored in that size.
    whole = min(
        range(len(kinds)),
        key=lambda at: (kinds[at] != Broadcast.NONE, kinds[at] <= level, node.inputs[at].is_constant),
    )
    is_alone = kinds[whole] != Broadcast.NONE and level == Broadcast.CHANNEL  # the rest may yet be reshaped
    stays = [at != whole and (is_alone or Broadcast.NONE < kind <= level) for at, kind in enumerate(kinds)]
    return b.like(
        node, *(old if kept else new for old, new, kept in zip(node.inputs, expanded, stays, strict=True))
    )


@PASS.rule("Min", "Max", "Sum", "Mean", fixes=OPSET)
def expand_for_opset_7(b: Builder, node: Node) -> list[Value]:
    """Give the operands equal shapes, since these ops only broadcast from opset 8 on."""
    require(b.model.opset < 8 <= node.version)
    return b.like(node, *equal_shapes(b, node.inputs))


def _level(b: Builder) -> Broadcast:
    return Broadcast(int(b.faults.allowed(BROADCAST).high))


def _broadcasts_like_numpy(node: Node) -> bool:
    return node.version >= 7 or node.op in ("Min", "Max", "Sum", "Mean")


@PASS.rule("MatMul", fixes=BROADCAST)
def expand_batches(b: Builder, node: Node) -> Value:
    """Expand both factors to the result's batch dimensions."""
    left, right = node.inputs
    if left.known_shape is None or right.known_shape is None:
        return _product_of_unknown_ranks(b, left, right)
    rows = b.unsqueeze(left, [0] if left.rank == 1 else [])
    columns = b.unsqueeze(right, [1] if right.rank == 1 else [])
    batch = broadcast_shapes(rows.shape[:-2], columns.shape[:-2])
    rows = _expand_batch(b, rows, batch, columns)
    product = b.MatMul(rows, _expand_batch(b, columns, batch, rows))
    return b.squeeze(product, [len(batch) + side for side, each in enumerate(node.inputs) if each.rank == 1])


@PASS.rule("MatMul", fixes=BROADCAST)
def fold_stretched_batches(b: Builder, node: Node) -> Value | Sequence[Value | None]:
    """Take the batch axes that one factor lacks as rows or columns of the other, which needs no Expand."""
    return fold_batch_into_matrix(b, node)


def equal_shapes(b: Builder, values: Sequence[Value]) -> list[Value]:
    """The values, each expanded to the shape that they broadcast to."""
    if any(value.known_shape is None for value in values):
        whole = reduce(lambda grown, value: _expand_like(b, grown, value), values)
        return [whole, *(_expand_like(b, value, whole) for value in values[1:])]
    shape = broadcast_shapes(*(value.shape for value in values))
    values = [b.unsqueeze(value, range(len(shape) - value.rank)) for value in values]
    for position, value in enumerate(values):
        if is_static(growth := _growth(value.shape, shape)):
            values[position] = _expand_by(b, value, shape if is_static(shape) else growth, shape)
    if full := [value for value in values if value.shape == shape]:
        whole = full[0]
    else:
        whole = values[0] = reduce(lambda grown, value: _expand_like(b, grown, value), values)
    return [_expand_like(b, value, whole) for value in values]


def _growth(own: Shape, shape: Shape) -> Shape:
    """What Expand must be given: 1 for the axes that have their size already."""
    return tuple(1 if dim == wanted else wanted for dim, wanted in zip(own, shape, strict=True))


def _expand_by(b: Builder, value: Value, sizes: Shape, shape: Shape) -> Value:
    return value if value.shape == shape else b.Expand(value, shape=b.sizes(sizes))


def _expand_like(b: Builder, value: Value, model: Value) -> Value:
    if same_shape(value, model) or model.known_shape == ():
        return value
    return b.Expand(value, shape=b.Shape(model))


def _expand_batch(b: Builder, matrices: Value, batch: Shape, other: Value) -> Value:
    matrices = b.unsqueeze(matrices, range(len(batch) + 2 - matrices.rank))
    shape = (*batch, *matrices.shape[-2:])
    if is_static(growth := _growth(matrices.shape, shape)):
        return _expand_by(b, matrices, shape if is_static(shape) else growth, shape)
    return _expand_to_batch_of(b, matrices, other)


def _expand_to_batch_of(b: Builder, matrices: Value, other: Value) -> Value:
    batch = b.Slice(b.Shape(other), starts=[0], ends=[-2])
    return b.Expand(matrices, shape=b.Concat(batch, b.sizes([1, 1]), axis=0))


def _product_of_unknown_ranks(b: Builder, left: Value, right: Value) -> Value:
    b.assume("a factor of unknown rank is not a vector")
    is_row, is_column = (each.known_shape is not None and each.rank == 1 for each in (left, right))
    rows, columns = b.unsqueeze(left, [0] if is_row else []), b.unsqueeze(right, [1] if is_column else [])
    rows = _expand_to_batch_of(b, rows, columns)
    product = b.MatMul(rows, _expand_to_batch_of(b, columns, rows))
    require(
        b.model.opset >= 11 or not (is_row or is_column), "the rank of a vector's other factor is unknown"
    )
    return b.squeeze(product, [-2] if is_row else [-1] if is_column else [])
