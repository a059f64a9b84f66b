"""Shapes of the quantized ops: those of the plain op that each stands for."""

from __future__ import annotations

import numpy as np

from legalize._schemas import DType
from legalize.analysis.qlinear import QLINEAR_OPS, data_positions, plain_op
from legalize.analysis.shape_rules.table import DTYPE_RULES, SHAPE_RULES, shape_rule
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import Shape

_PLAIN_OPSET = 13


def _plain(node: Node, op: str, *shapes: Shape) -> Shape:
    """The shape that the op gives, with the node's attributes, for inputs of these shapes."""
    inputs = [Value(f"operand {number}") for number in range(len(shapes))]
    for value, shape in zip(inputs, shapes, strict=True):
        value.known_shape = shape
    return SHAPE_RULES[op](Node(node.model, op, _PLAIN_OPSET, node.attrs, inputs, [Value(node.output.name)]))[
        0
    ]


@shape_rule(*QLINEAR_OPS, "com.microsoft::QLinearSoftmax", "com.microsoft::QLinearConv", "QLinearConv")
def _qlinear(node: Node) -> list[Shape]:
    first, *others = (node.inputs[position].shape for position in data_positions(node))
    op = plain_op(node)
    if not node.attr("channels_last"):
        return [_plain(node, op, first, *others)]
    batch, channels, *sizes = _plain(node, op, (first[0], first[-1], *first[1:-1]), *others)
    return [(batch, *sizes, channels)]


@shape_rule("com.microsoft::QuantizeLinear", "com.microsoft::DequantizeLinear")
def _unchanged(node: Node) -> list[Shape]:
    return [node.inputs[0].shape]


@shape_rule("com.microsoft::QGemm")
def _qgemm(node: Node) -> list[Shape]:
    a, b = node.inputs[0].shape, node.inputs[3].shape
    return [
        _plain(node, "MatMul", a[:: -1 if node.attr("transA") else 1], b[:: -1 if node.attr("transB") else 1])
    ]


@shape_rule("com.microsoft::MatMulIntegerToFloat", "com.microsoft::DynamicQuantizeMatMul")
def _product(node: Node) -> list[Shape]:
    return [_plain(node, "MatMul", node.inputs[0].shape, node.inputs[1].shape)]


@shape_rule("com.microsoft::MatMulNBits")
def _product_of_packed(node: Node) -> list[Shape]:
    return [_plain(node, "MatMul", node.inputs[0].shape, (node.attr("K"), node.attr("N")))]


@shape_rule("com.microsoft::DynamicQuantizeLSTM")
def _lstm(node: Node) -> list[Shape]:
    (steps, batch, _), (directions, size, _) = node.inputs[0].shape, node.inputs[2].shape
    return [(steps, directions, batch, size), *[(directions, batch, size)] * 2]


def _of_zero_point(node: Node, position: int, default: type) -> DType:
    return zero.dtype if (zero := node.input(position)) else np.dtype(default)


DTYPE_RULES["com.microsoft::QGemm"] = lambda node: _of_zero_point(node, 8, np.float32)
DTYPE_RULES["com.microsoft::QuantizeLinear"] = lambda node: _of_zero_point(node, 2, np.uint8)
