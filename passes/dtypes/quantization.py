"""Ops that make quantized tensors. They come after their readers, which leave most of them unused."""

from __future__ import annotations

from legalize.ir.builder import Builder
from legalize.ir.graph import Node, Value
from legalize.passes.dtypes._quantized_values import dynamic_levels, quantized
from legalize.rewrite.rules import Pass

PASS = Pass("quantization", "Quantize by dividing, clipping and rounding")


@PASS.rule("QuantizeLinear")
def quantize(b: Builder, node: Node) -> Value:
    """saturate(round(x / scale) + zero point)."""
    return b.cast(quantized(b, node), node.output.dtype)


@PASS.rule("com.microsoft::QuantizeLinear")
def quantize_as_standard(b: Builder, node: Node) -> Value:
    """ONNX's QuantizeLinear."""
    return b.QuantizeLinear(*node.inputs, **node.attrs)


@PASS.rule("DynamicQuantizeLinear")
def dynamic_quantize(b: Builder, node: Node) -> list[Value | None]:
    """Find the scale and the zero point from the extremes, and quantize."""
    results = zip(dynamic_levels(b, node.inputs[0]), node.outputs, strict=True)
    return [b.cast(new, old.dtype) if old.uses else None for new, old in results]
