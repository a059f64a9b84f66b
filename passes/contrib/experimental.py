"""The experimental ops that ONNX dropped with opset 10, and those that exporters borrowed before ONNX had them."""

from __future__ import annotations

import numpy as np

from legalize._schemas import signatures_from
from legalize.analysis.slices import OPEN_END
from legalize.ir.builder import Builder
from legalize.ir.decline import require
from legalize.ir.graph import Node, Value
from legalize.passes.elementwise._operands import times
from legalize.rewrite.rules import Pass

PASS = Pass("experimental-ops", "Write the experimental ops of old exporters in standard ones")

SCALED_ACTIVATIONS = {"ParametricSoftplus": "Softplus", "ScaledTanh": "Tanh"}
_ADOPTED_IN = {"com.microsoft::Trilu": 14, "com.microsoft::GridSample": 16}


@PASS.rule("Affine", "ImageScaler", "Scale")
def expand_affine(b: Builder, node: Node) -> Value:
    """Multiply by the factor, and add the offset: for an image, that of each channel."""
    x = node.inputs[0]
    y = b.Mul(x, node.attr("scale", node.attr("alpha")))
    offset = np.reshape(node.attr("bias"), (1, -1, 1, 1)) if node.attr("bias") else node.attr("beta", 0)
    return b.Add(y, offset) if np.any(offset) else y


@PASS.rule(*SCALED_ACTIVATIONS)
def expand_scaled_activation(b: Builder, node: Node) -> Value:
    """alpha * f(beta * x), where f is Softplus or Tanh."""
    return scaled(b, node.op, node.inputs[0], node.attr("alpha"), node.attr("beta"))


def scaled(b: Builder, op: str, x: Value, alpha: float, beta: float) -> Value:
    return times(b, b.multi(SCALED_ACTIVATIONS[op], times(b, x, beta), outputs=1)[0], alpha)


@PASS.rule("Crop")
def crop_as_slice(b: Builder, node: Node) -> Value:
    """Slice the rows and columns within the border, or as many as `scale` asks for."""
    require(min(node.attr("border")) >= 0, "its border is negative")
    left, top, right, bottom = node.attr("border")
    if sizes := node.attr("scale"):
        ends = [top + sizes[0], left + sizes[1]]
    else:
        ends = [-bottom or OPEN_END, -right or OPEN_END]
    return b.Slice(node.inputs[0], starts=[top, left], ends=ends, axes=[2, 3])


@PASS.rule("DynamicSlice")
def dynamic_slice_as_slice(b: Builder, node: Node) -> Value:
    """Slice has taken its bounds as inputs since opset 10."""
    return b.Slice(node.inputs[0], **{name: node.input(name) for name in ("starts", "ends", "axes")})


@PASS.rule(*_ADOPTED_IN)
def adopted_as_standard(b: Builder, node: Node) -> list[Value]:
    """Take the version of the op that ONNX adopted from ONNX Runtime."""
    schema = signatures_from(node.op, _ADOPTED_IN[node.qualified_op])[0]
    return b.exactly(schema, node.inputs, node.attrs, [True])
