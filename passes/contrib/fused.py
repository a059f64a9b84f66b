"""The products and activations that ONNX Runtime's optimizer fuses."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from legalize.analysis.fusions import operand_orders
from legalize.ir.builder import Builder
from legalize.ir.decline import require
from legalize.ir.graph import Node, Value
from legalize.passes.contrib.experimental import SCALED_ACTIVATIONS, scaled
from legalize.passes.elementwise._operands import times
from legalize.rewrite.rules import Pass

PASS = Pass("fused-ops", "Take apart the products and activations that ONNX Runtime fused")

_PARAMETERS = {
    **dict.fromkeys(("", "Relu", "Sigmoid", "Tanh", "Softplus", "Softsign", "HardSwish"), ()),
    **dict.fromkeys(("LeakyRelu", "Elu", "ThresholdedRelu"), ("alpha",)),
    **dict.fromkeys(("HardSigmoid", *SCALED_ACTIVATIONS), ("alpha", "beta")),
    "Selu": ("alpha", "gamma"),
    "Clip": ("min", "max"),
}


@PASS.rule("com.microsoft::FusedConv")
def unfuse_conv(b: Builder, node: Node) -> Value:
    """Convolve, add the summand if there is one, and apply the activation."""
    y = b.Conv(*node.inputs[:3], **_own_attributes(node))
    if summand := node.input("Z"):
        y = b.Add(y, summand)
    names = _PARAMETERS.get(node.attr("activation"), ())
    return _activated(b, node, y, dict(zip(names, node.attr("activation_params", ()), strict=False)))


@PASS.rule("com.microsoft::FusedGemm")
def unfuse_gemm(b: Builder, node: Node) -> Value:
    """A Gemm, then the activation."""
    y = b.Gemm(*node.inputs, **_own_attributes(node))
    given = {name: node.attr(f"activation_{name}") for name in ("alpha", "beta", "gamma")}
    return _activated(b, node, y, given)


def _own_attributes(node: Node) -> dict[str, Any]:
    return {name: each for name, each in node.attrs.items() if not name.startswith("activation")}


def _activated(b: Builder, node: Node, x: Value, given: Mapping[str, Any]) -> Value:
    activation = node.attr("activation")
    require(activation in _PARAMETERS, f"its activation {activation} is not supported")
    parameters: dict[str, Any] = {name: given.get(name) for name in _PARAMETERS[activation]}
    require(None not in parameters.values(), f"its activation {activation} lacks a parameter")
    if activation in SCALED_ACTIVATIONS:
        return scaled(b, activation, x, **parameters)
    return b.multi(activation, x, outputs=1, **parameters)[0] if activation else x


@PASS.rule("com.microsoft::FusedMatMul", "com.microsoft::TransposeMatMul")
def unfuse_matmul(b: Builder, node: Node) -> Value:
    """Transpose the operands, multiply them, and scale the product."""
    operands = node.inputs
    # Without a transpose, the ranks need not be known.
    if any(flag for name, flag in node.attrs.items() if name.startswith("trans")):
        operands = [b.transpose(*each) for each in zip(operands, operand_orders(node), strict=True)]
    return times(b, b.MatMul(*operands), node.attr("alpha"))


@PASS.rule("com.microsoft::Gelu", "com.microsoft::BiasGelu", "com.microsoft::FastGelu")
def unfuse_gelu(b: Builder, node: Node) -> Value:
    """Add the bias, then take ONNX's Gelu: for FastGelu, its tanh approximation."""
    x = b.Add(*node.inputs) if node.input(1) else node.inputs[0]
    return b.Gelu(x, approximate="tanh" if node.op == "FastGelu" else None)


@PASS.rule("com.microsoft::QuickGelu")
def unfuse_quick_gelu(b: Builder, node: Node) -> Value:
    """x * Sigmoid(alpha * x)."""
    return b.Mul(x := node.inputs[0], b.Sigmoid(times(b, x, node.attr("alpha"))))
