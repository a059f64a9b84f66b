"""ONNX Runtime's products of quantized tensors."""

from __future__ import annotations

import numpy as np

from legalize.executor.registry import Array
from legalize.ir.builder import Builder
from legalize.ir.decline import Decline, require
from legalize.ir.graph import Node, Value
from legalize.passes.control_flow.recurrent_cells import by_steps
from legalize.passes.dtypes._quantized_values import (
    EXACT_SUMS,
    centered,
    dynamic_levels,
    levels,
    matrix_product,
    rounded,
)
from legalize.rewrite.rules import Pass

PASS = Pass("quantized-products", "Compute ONNX Runtime's products of quantized tensors in float32")


@PASS.rule("com.microsoft::QGemm", condition=EXACT_SUMS)
def qgemm(b: Builder, node: Node) -> Value:
    """Multiply the levels as floats, add the bias, and scale or quantize the sums."""
    left, right = (
        b.move_axis(node.inputs[at], 0, node.attr(name)) for at, name in ((0, "transA"), (3, "transB"))
    )
    sums = _biased(b, matrix_product(b, left, node.inputs[2], right, node.inputs[5]), node.input("C"))
    factor = b.Mul(b.Mul(node.inputs[1], node.attr("alpha")), node.inputs[4])
    if (zero := node.input("y_zero_point")) is None:
        return b.Mul(sums, factor)
    scaled = b.Mul(sums, b.Div(factor, node.inputs[7]))
    return b.cast(rounded(b, scaled, levels(b, zero), zero.dtype), zero.dtype)


@PASS.rule("com.microsoft::MatMulIntegerToFloat", condition=EXACT_SUMS)
def scaled_integer_product(b: Builder, node: Node) -> Value:
    """Multiply the levels as floats, then scale the sums and add the bias."""
    left, right, left_scale, right_scale = node.inputs[:4]
    sums = matrix_product(b, left, node.input("a_zero_point"), right, node.input("b_zero_point"))
    scaled = b.Mul(sums, b.Mul(b.cast(left_scale, np.float32), b.cast(right_scale, np.float32)))
    return b.cast(_biased(b, scaled, node.input("bias")), node.output.dtype)


@PASS.rule("com.microsoft::DynamicQuantizeMatMul", condition=EXACT_SUMS)
def dynamically_quantized_product(b: Builder, node: Node) -> Value:
    """Quantize by the extremes, multiply the levels as floats, then scale the sums and add the bias."""
    x, weight, scale = node.inputs[:3]
    return _biased(b, _dynamic_product(b, x, weight, scale, node.input("b_zero_point")), node.input("bias"))


@PASS.rule("com.microsoft::DynamicQuantizeLSTM", condition=EXACT_SUMS)
def quantized_lstm_by_steps(b: Builder, node: Node) -> list[Value]:
    """Write the steps out, and quantize the input once and the hidden state in each."""
    x, w, r, bias, lengths = node.inputs[:5]
    is_full = lengths.absent or (
        (lengths.is_constant or lengths.sizes is not None) and {*lengths.dims()} == {x.shape[0]}
    )
    require(is_full, "its sequence_lens may end a sequence early")

    def multiply(b: Builder, rows: Value, position: int, direction: int) -> Value:
        weight, scale, zero = (
            b.squeeze(b.slice(node.inputs[at], 0, direction, direction + 1), [0])
            for at in (position, 6 + 2 * position, 7 + 2 * position)
        )
        return _dynamic_product(b, rows, weight, scale, zero)

    weights = [b.transpose(levels(b, each), [0, 2, 1]) for each in (w, r)]
    if (plain := b.LSTM(x, *weights, bias, None, *node.inputs[5:8], **node.attrs).producer) is None:
        raise Decline("its input is constant")
    return by_steps(b, plain, gate_axis=1, multiply=multiply)


@PASS.rule("com.microsoft::MatMulNBits")
def unpack_weight(b: Builder, node: Node) -> Value:
    """Store the weight as floats, and multiply by it."""
    x, bits, depth, width = node.inputs[0], node.attr("bits"), node.attr("K"), node.attr("N")
    require(bits in (2, 4, 8), f"a weight of {bits} bits is not supported")
    require(not node.attr("weight_prepacked"), "a weight that is prepacked for one device is not supported")
    groups = node.input("g_idx")
    block_of_row = groups.array()[:depth] if groups else np.arange(depth) // node.attr("block_size")

    def by_column(value: Value) -> Array:
        columns = value.array().reshape(width, -1)
        return (_fields(columns, bits) if value.dtype == np.uint8 else columns).T.astype(np.float32)

    weight, zeros = by_column(node.inputs[1])[:depth], node.input("zero_points")
    weight -= by_column(zeros)[block_of_row] if zeros else 1 << (bits - 1)
    weight *= by_column(node.inputs[2])[block_of_row]
    y = b.MatMul(x, b.constant(np.ascontiguousarray(weight), x.dtype))
    return b.Add(y, bias) if (bias := node.input("bias")) else y


def _fields(packed: Array, bits: int) -> Array:
    """The numbers in each row of bytes. The low bits of a byte come first."""
    parts = [packed // 2**shift % 2**bits if bits < 8 else packed for shift in range(0, 8, bits)]
    return np.stack(parts, -1).reshape(len(packed), -1)


def _dynamic_product(b: Builder, x: Value, weight: Value, scale: Value, zero: Value | None) -> Value:
    whole, x_scale, x_zero = dynamic_levels(b, x)
    sums = b.MatMul(b.Sub(whole, x_zero), centered(b, weight, zero and levels(b, zero)))
    return b.Mul(sums, b.Mul(x_scale, scale))


def _biased(b: Builder, y: Value, bias: Value | None) -> Value:
    return b.Add(y, b.cast(bias, np.float32)) if bias else y
