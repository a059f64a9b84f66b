"""Ops that read quantized tensors, computed in float32."""

from __future__ import annotations

import numpy as np

from legalize.ir.builder import Builder
from legalize.ir.decline import Decline
from legalize.ir.faults import OPERATOR
from legalize.ir.graph import Node, Value
from legalize.passes.dtypes._quantized_values import (
    EXACT_SUMS,
    along_axis,
    centered,
    levels,
    matrix_product,
    parameter,
    per_row,
    rounded,
)
from legalize.rewrite.rules import Pass

PASS = Pass("dequantization", "Compute on quantized tensors in float32")


@PASS.rule("DequantizeLinear")
def dequantize(b: Builder, node: Node) -> Value:
    """(x - zero point) * scale."""
    scaled = b.Mul(centered(b, node.inputs[0], parameter(b, node, 2)), parameter(b, node, 1))
    return b.cast(scaled, node.output.dtype)


@PASS.rule("MatMulInteger", "ConvInteger", condition=EXACT_SUMS)
def integer_product(b: Builder, node: Node) -> Value:
    """Multiply or convolve the levels, less their zero points, as floats."""
    return b.cast(_sums(b, node), np.int32)


@PASS.rule("Cast", fixes=OPERATOR, condition=EXACT_SUMS)
def integer_product_as_floats(b: Builder, node: Node) -> Value:
    """Compute an integer product that is cast to float32 as floats all along."""
    source = node.inputs[0].producer
    if source is None or source.op not in ("MatMulInteger", "ConvInteger") or node.output.dtype != np.float32:
        raise Decline()
    return _sums(b, source)


@PASS.rule("QLinearMatMul", condition=EXACT_SUMS)
def qlinear_matmul(b: Builder, node: Node) -> Value:
    """Multiply the levels as floats, and quantize the sums."""
    left, left_scale, left_zero, right, right_scale, right_zero, scale, _ = node.inputs
    factor = b.Div(b.Mul(per_row(b, left_scale), levels(b, right_scale)), levels(b, scale))
    return _requantized(b, node, b.Mul(matrix_product(b, left, left_zero, right, right_zero), factor))


@PASS.rule("QLinearConv", condition=EXACT_SUMS)
def qlinear_conv(b: Builder, node: Node) -> Value:
    """Convolve the levels as floats, and quantize the sums."""
    x, x_scale, x_zero, w, w_scale, w_zero, scale = node.inputs[:7]
    sums = _convolution(b, node, x_zero, w, w_zero, node.input(8))
    return _requantized(b, node, b.Mul(sums, along_axis(b, b.Div(b.Mul(x_scale, w_scale), scale), 1, x.rank)))


def _sums(b: Builder, node: Node) -> Value:
    if node.op == "ConvInteger":
        return _convolution(b, node, node.input(2), node.inputs[1], node.input(3), None)
    return matrix_product(b, node.inputs[0], node.input(2), node.inputs[1], node.input(3))


def _convolution(
    b: Builder, node: Node, x_zero: Value | None, w: Value, w_zero: Value | None, bias: Value | None
) -> Value:
    x = centered(b, node.inputs[0], x_zero and levels(b, x_zero))
    filters = centered(b, w, w_zero and along_axis(b, levels(b, w_zero), 0, w.rank))
    return b.Conv(x, filters, bias and levels(b, bias), **node.attrs)


def _requantized(b: Builder, node: Node, scaled: Value) -> Value:
    return b.cast(rounded(b, scaled, levels(b, node.inputs[7]), node.output.dtype), node.output.dtype)
