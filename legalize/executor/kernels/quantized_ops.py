"""ONNX Runtime's ops on quantized tensors. Most dequantize, compute as an op of ONNX does, and quantize again."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from legalize.executor.kernels._precision import like, widened
from legalize.executor.kernels.fused_attention import projecting_attention
from legalize.executor.kernels.matrices import matmul
from legalize.executor.kernels.quantization import (
    dequantize,
    dynamic_quantize,
    matmul_integer,
    qlinear_conv,
    quantize,
    requantized,
)
from legalize.executor.kernels.recurrent import run_recurrence
from legalize.executor.registry import Array, find_kernel, kernel

kernel("com.microsoft::QuantizeLinear")(quantize)
kernel("com.microsoft::DequantizeLinear")(dequantize)


def _standard(op: str, inputs: Sequence[Array], opset: int = 13, **attributes: Any) -> Any:
    found = find_kernel(op, opset)
    assert found is not None
    return found(inputs, attributes, 1)[0]


def _quantized_like(y: Array, x: Array, scale: Array, zero: Array | None = None) -> Array:
    return quantize(y, scale, np.zeros((), x.dtype) if zero is None else zero)


def _unary(op: str, x: Array, *parameters: Any, channels_last: int = 0, **attributes: Any) -> Array:
    floats = dequantize(np.moveaxis(x, -1, 1) if channels_last else x, *parameters[:2])
    y = _quantized_like(_standard(op, [floats], **attributes), x, *parameters[2:])
    return np.moveaxis(y, 1, -1) if channels_last else y


def _binary(op: str, *inputs: Any) -> Array:
    y = _standard(op, [dequantize(*inputs[:3]), dequantize(*inputs[3:6])])
    return _quantized_like(y, inputs[0], *inputs[6:])


for _op in ("Sigmoid", "LeakyRelu", "AveragePool", "GlobalAveragePool", "ReduceMean"):
    kernel(f"com.microsoft::QLinear{_op}")(partial(_unary, _op))
for _op in ("Add", "Mul"):
    kernel(f"com.microsoft::QLinear{_op}")(partial(_binary, _op))


@kernel("com.microsoft::QLinearSoftmax")
def qlinear_softmax(
    x: Array, x_scale: Array, x_zero: Array | None, scale: Array, zero: Array, **attributes: Any
) -> Array:
    """ONNX Runtime divides the unit into a whole number of levels."""
    return _unary("Softmax", x, x_scale, x_zero, np.asarray(1 / np.floor(1 / scale)), zero, **attributes)


@kernel("com.microsoft::QLinearConcat")
def qlinear_concat(scale: Array, zero: Array, *triples: Array, axis: int) -> Array:
    parts = [dequantize(*triples[at : at + 3]) for at in range(0, len(triples), 3)]
    return quantize(np.concatenate(parts, axis), scale, zero)


@kernel("com.microsoft::QLinearWhere")
def qlinear_where(condition: Array, *inputs: Array) -> Array:
    return quantize(np.where(condition, dequantize(*inputs[:3]), dequantize(*inputs[3:6])), *inputs[6:])


@kernel("com.microsoft::QLinearConv")
def qlinear_conv_in_either_layout(x: Array, *others: Any, channels_last: int, **layout: Any) -> Array:
    y = qlinear_conv(np.moveaxis(x, -1, 1) if channels_last else x, *others, **layout)
    return np.moveaxis(y, 1, -1) if channels_last else y


@kernel("com.microsoft::QGemm")
def qgemm(
    a: Array,
    a_scale: Array,
    a_zero: Array,
    b: Array,
    b_scale: Array,
    b_zero: Array,
    bias: Array | None = None,
    scale: Array | None = None,
    zero: Array | None = None,
    *,
    alpha: float,
    transA: int,
    transB: int,
) -> Array:
    sums = matmul_integer(a.T if transA else a, b.T if transB else b, a_zero, b_zero)
    sums, factor = sums if bias is None else sums + bias, np.float32(alpha) * a_scale * b_scale
    if scale is None or zero is None:
        return np.asarray(sums.astype(np.float32) * factor)
    return requantized(sums, factor / scale, zero)


@kernel("com.microsoft::MatMulIntegerToFloat")
def matmul_integer_to_float(
    a: Array,
    b: Array,
    a_scale: Array,
    b_scale: Array,
    a_zero: Array | None = None,
    b_zero: Array | None = None,
    bias: Array | None = None,
) -> Array:
    y = matmul_integer(a, b, a_zero, b_zero).astype(np.float32) * (widened(a_scale) * widened(b_scale))
    return like(y if bias is None else y + bias, a_scale)


@kernel("com.microsoft::DynamicQuantizeMatMul")
def dynamic_quantize_matmul(
    a: Array, b: Array, b_scale: Array, b_zero: Array | None = None, bias: Array | None = None
) -> Array:
    levels, scale, zero = dynamic_quantize(a)
    return matmul_integer_to_float(levels, b, scale, b_scale, zero, b_zero, bias)


@kernel("com.microsoft::DynamicQuantizeLSTM")
def dynamic_quantize_lstm(*inputs: Any, **options: Any) -> tuple[Array, ...]:
    """The whole input is quantized at once, and the hidden state at each step."""
    x, w, r, bias, lengths = inputs[:5]
    if lengths is not None and (lengths != len(x)).any():
        raise NotImplementedError("sequences that end early are not covered")

    def multiply(rows: Array, position: int, direction: int) -> Array:
        weight, scale, zero = (inputs[at][direction] for at in (position, 6 + 2 * position, 7 + 2 * position))
        return dynamic_quantize_matmul(rows, weight, np.asarray(scale), np.asarray(zero))

    if bias is not None:  # ONNX Runtime adds its two halves first, which can decide a level
        outer, inner = np.split(bias, 2, 1)
        bias = np.concatenate([outer + inner, np.zeros_like(inner)], 1)
    return run_recurrence(
        "LSTM", [x, w.swapaxes(1, 2), r.swapaxes(1, 2), bias, *inputs[4:8]], options, multiply
    )


@kernel("com.microsoft::QAttention")
def quantized_attention(
    x: Array,
    weight: Array,
    bias: Array,
    x_scale: Array,
    weight_scale: Array,
    mask: Array | None = None,
    x_zero: Array | None = None,
    weight_zero: Array | None = None,
    past: Array | None = None,
    **attributes: Any,
) -> tuple[Array, ...]:
    floats = dequantize(x, x_scale, x_zero), dequantize(weight, weight_scale, weight_zero)
    return projecting_attention(*floats, bias, mask, past, **attributes)


@kernel("com.microsoft::MatMulNBits")
def matmul_n_bits(
    a: Array,
    packed: Array,
    scales: Array,
    zeros: Array | None = None,
    groups: Array | None = None,
    bias: Array | None = None,
    *,
    K: int,
    N: int,
    bits: int,
    block_size: int,
    accuracy_level: int,
    weight_prepacked: int,
) -> Array:
    if 8 % bits or weight_prepacked:
        raise NotImplementedError("this packing of the weight is not covered")

    def unpacked(data: Array) -> Array:
        fields = data.reshape(N, -1, 1) >> np.arange(0, 8, bits, dtype=np.uint8)
        return np.asarray(fields & (2**bits - 1), np.float32).reshape(N, -1)

    blocks = np.arange(K) // block_size if groups is None else groups[:K]
    if zeros is not None:
        zeros = (unpacked(zeros) if zeros.dtype == np.uint8 else widened(zeros).reshape(N, -1))[:, blocks]
    levels = unpacked(packed)[:, :K] - (2 ** (bits - 1) if zeros is None else zeros)
    y = matmul(widened(a), (levels * widened(scales).reshape(N, -1)[:, blocks]).T)
    return like(y if bias is None else y + bias, a)
