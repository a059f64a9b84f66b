"""The products and activations that ONNX Runtime's optimizer fuses."""

from __future__ import annotations

from legalize.ir.builder import Builder
from legalize.ir.graph import Node, Value
from legalize.passes.elementwise._operands import times
from legalize.rewrite.rules import Pass

PASS = Pass("fused-ops", "Take apart the products and activations that ONNX Runtime fused")


@PASS.rule("com.microsoft::Gelu", "com.microsoft::BiasGelu", "com.microsoft::FastGelu")
def unfuse_gelu(b: Builder, node: Node) -> Value:
    """Add the bias, then take ONNX's Gelu: for FastGelu, its tanh approximation."""
    x = b.Add(*node.inputs) if node.input(1) else node.inputs[0]
    return b.Gelu(x, approximate="tanh" if node.op == "FastGelu" else None)


@PASS.rule("com.microsoft::QuickGelu")
def unfuse_quick_gelu(b: Builder, node: Node) -> Value:
    """x * Sigmoid(alpha * x)."""
    return b.Mul(x := node.inputs[0], b.Sigmoid(times(b, x, node.attr("alpha"))))
