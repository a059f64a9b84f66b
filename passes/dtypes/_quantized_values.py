"""Quantized tensors as float32 that holds whole numbers.

A rule that reads a quantized tensor computes its levels from the floats that were quantized, where it can. So a
QuantizeLinear that only feeds other quantized ops goes unused, and its narrow dtype is never needed.
"""

from __future__ import annotations

import numpy as np

from legalize._schemas import DType, is_float
from legalize.analysis.traits import REARRANGING
from legalize.executor.kernels.quantization import levels_of
from legalize.ir.builder import Builder
from legalize.ir.decline import require
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import product

EXACT_SUMS = "the sums of products stay below 2^24"

_KEEPING_LEVELS = REARRANGING | {"Slice", "Gather", "MaxPool"}


def levels(b: Builder, x: Value) -> Value:
    """The whole numbers that a quantized tensor holds, as float32."""
    node = x.producer
    if node is None or x.is_constant or is_float(x.dtype):
        return b.cast(x, np.float32)
    if node.op == "QuantizeLinear":
        return quantized(b, node)
    if node.op == "DynamicQuantizeLinear":
        return dynamic_levels(b, node.inputs[0])[node.outputs.index(x)]
    if node.op in _KEEPING_LEVELS and (node.inputs[0].is_constant or _is_made_from_floats(node.inputs[0])):
        data = node.inputs[0]
        return (
            b.cast(x, np.float32)
            if data.is_constant and data.dtype.kind in "iu"
            else b.like(node, levels(b, data))[0]
        )
    return b.cast(x, np.float32)


def _is_made_from_floats(x: Value) -> bool:
    for _ in range(16):
        if x.producer is None or x.producer.op not in _KEEPING_LEVELS:
            break
        x = x.producer.inputs[0]
    return x.producer is not None and x.producer.op in ("QuantizeLinear", "DynamicQuantizeLinear")


def centered(b: Builder, x: Value, zero: Value | None) -> Value:
    """The levels less their zero point, which is float32 and laid out to broadcast."""
    whole = levels(b, x)
    if zero is None or _is_zero(zero):
        return whole
    shift = whole.producer
    if shift is not None and shift.op == "Add" and _are_equal_constants(shift.inputs[1], zero):
        return shift.inputs[0]
    return b.Sub(whole, zero)


def matrix_product(
    b: Builder, left: Value, left_zero: Value | None, right: Value, right_zero: Value | None
) -> Value:
    return b.MatMul(
        centered(b, left, left_zero and per_row(b, left_zero)),
        centered(b, right, right_zero and levels(b, right_zero)),
    )


def per_row(b: Builder, given: Value) -> Value:
    return b.unsqueeze(levels(b, given), [1] if given.rank == 1 and product(given.shape) != 1 else [])


def parameter(b: Builder, node: Node, position: int) -> Value | None:
    """The scale or zero point of a QuantizeLinear or DequantizeLinear as float32, laid out to broadcast."""
    if (given := node.input(position)) is None:
        return None
    x, value = node.inputs[0], levels(b, given)
    if product(given.shape) == 1:
        return b.reshape(value, [])
    axis, block_size = node.axis(1), node.attr("block_size", 0)
    if block_size:
        return b.Gather(value, np.arange(int(x.shape[axis])) // block_size, axis=axis)
    return along_axis(b, value, axis, x.rank)


def along_axis(b: Builder, vector: Value, axis: int, rank: int) -> Value:
    return vector if product(vector.shape) == 1 else b.unsqueeze(vector, range(1, rank - axis))


def quantized(b: Builder, node: Node) -> Value:
    """The levels that a QuantizeLinear gives."""
    require(node.attr("precision", 0) in (0, 1), "it divides in a precision other than float32")
    scaled = b.Div(b.cast(node.inputs[0], np.float32), parameter(b, node, 1))
    return rounded(b, scaled, parameter(b, node, 2), node.output.dtype)


def rounded(b: Builder, scaled: Value, zero: Value | None, dtype: DType) -> Value:
    """saturate(round(scaled) + zero). Clipping comes first, since a bounded Round is cheaper."""
    require(not is_float(dtype), f"no rewrite rounds to {dtype}")
    low, high = map(float, levels_of(dtype))
    if zero is None or _is_zero(zero):
        return b.Round(b.Clip(scaled, min=low, max=high))
    if zero.is_constant and zero.array().min() == zero.array().max():
        shift = float(zero.array().min())
        return b.Add(b.Round(b.Clip(scaled, min=low - shift, max=high - shift)), zero)
    return b.Clip(b.Add(b.Round(b.Clip(scaled, min=low - high, max=high - low)), zero), min=low, max=high)


def dynamic_levels(b: Builder, x: Value) -> tuple[Value, Value, Value]:
    """The levels, the scale and the zero point that a DynamicQuantizeLinear gives."""
    low, high = b.Min(b.ReduceMin(x, keepdims=0), 0), b.Max(b.ReduceMax(x, keepdims=0), 0)
    step = b.Div(b.Sub(high, low), 255)
    scale = b.Add(step, b.Sub(1, b.Ceil(b.Clip(step, min=0.0, max=1.0))))  # 1 if all elements are 0
    zero = rounded(b, b.Div(b.Neg(low), scale), None, np.dtype(np.uint8))
    return rounded(b, b.Div(x, scale), zero, np.dtype(np.uint8)), scale, zero


def _is_zero(x: Value) -> bool:
    return x.is_constant and not x.array().any()


def _are_equal_constants(a: Value, b: Value) -> bool:
    return a.is_constant and b.is_constant and np.array_equal(a.array(), b.array())
