"""ONNX Runtime's QLinear ops, as plain ops between a DequantizeLinear and a QuantizeLinear."""

from __future__ import annotations

from legalize._schemas import signature, signatures_from
from legalize.analysis.qlinear import QLINEAR_OPS, data_positions, plain_op
from legalize.ir.builder import Builder
from legalize.ir.graph import Node, Value
from legalize.rewrite.rules import Pass

PASS = Pass("qlinear-ops", "Write ONNX Runtime's QLinear ops with those of ONNX")


@PASS.rule(*QLINEAR_OPS)
def between_quantizers(b: Builder, node: Node) -> Value:
    """Dequantize the operands, compute in float32, and quantize the result."""
    op, positions = plain_op(node), data_positions(node)
    operands = [_dequantized(b, node, position) for position in positions]
    attributes = {name: each for name, each in node.attrs.items() if name != "channels_last"}
    y = b.multi(op, _channels_first(b, node, operands[0]), *operands[1:], outputs=1, **attributes)[0]
    last = 0 if op == "Concat" else positions[-1] + 3
    return _quantized(b, node, _as_laid_out(b, node, y), node.inputs[last], node.input(last + 1))


@PASS.rule("com.microsoft::QLinearSoftmax")
def softmax_between_quantizers(b: Builder, node: Node) -> Value:
    """A Softmax in the meaning of the node's `opset`, quantized to a whole number of levels per unit."""
    x, axis = _dequantized(b, node, 0), node.axis()
    y = b.exactly(signatures_from("Softmax", node.attr("opset"))[0], [x], {"axis": axis}, [True])[0]
    return _quantized(b, node, y, b.Div(1.0, b.Floor(b.Div(1.0, node.inputs[3]))), node.input(4))


@PASS.rule("com.microsoft::QLinearConv")
def qlinear_conv_as_standard(b: Builder, node: Node) -> Value:
    """ONNX's QLinearConv, with the channels first."""
    x = _channels_first(b, node, node.inputs[0])
    return _as_laid_out(b, node, b.QLinearConv(x, *node.inputs[1:], **node.attrs | {"channels_last": None}))


@PASS.rule("com.microsoft::DequantizeLinear")
def dequantize_as_standard(b: Builder, node: Node) -> Value:
    """ONNX's DequantizeLinear."""
    return b.DequantizeLinear(*node.inputs, **node.attrs)


@PASS.rule("com.microsoft::QAttention")
def attend_in_floats(b: Builder, node: Node) -> list[Value]:
    """ONNX Runtime's Attention on the dequantized input and weight."""
    x, weight = (
        b.DequantizeLinear(node.input(name), node.input(f"{name}_scale"), node.input(f"{name}_zero_point"))
        for name in ("input", "weight")
    )
    operands = [x, weight, *map(node.input, ("bias", "mask_index", "past"))]
    schema = signature("Attention", node.version, node.domain)
    assert schema is not None
    return b.exactly(schema, operands, node.attrs, [not value.absent for value in node.outputs])


def _dequantized(b: Builder, node: Node, position: int) -> Value:
    x = node.inputs[position]
    if x.dtype.kind == "b":
        return x
    scale, zero = node.inputs[position + 1], node.input(position + 2)
    return b.DequantizeLinear(x, b.reshape(scale, []), zero and b.reshape(zero, []))


def _quantized(b: Builder, node: Node, y: Value, scale: Value, zero: Value | None) -> Value:
    return b.QuantizeLinear(y, b.reshape(scale, []), b.reshape(zero or b.constant(0, node.output.dtype), []))


def _channels_first(b: Builder, node: Node, x: Value) -> Value:
    return b.move_axis(x, -1, 1) if node.attr("channels_last") else x


def _as_laid_out(b: Builder, node: Node, y: Value) -> Value:
    return b.move_axis(y, 1, -1) if node.attr("channels_last") else y
