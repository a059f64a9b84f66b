"""Linear quantization, and the products of quantized tensors."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from onnx import TensorProto

from legalize._schemas import DType, code_of, dtype_of, is_float
from legalize.executor.kernels.casts import cast
from legalize.executor.kernels.convolution import conv
from legalize.executor.registry import Array, kernel


def levels_of(dtype: DType) -> tuple[int, int]:
    """The least and the greatest value of an integer dtype, those of 2 and 4 bits included."""
    count = 2 ** int(re.sub(r"\D", "", dtype.name))
    return (0, count - 1) if dtype.name.startswith("u") else (-count // 2, count // 2 - 1)


def _spread(parameter: Array, x: Array, axis: int, block_size: int) -> Array:
    """A scale or zero point, laid out to broadcast against the data."""
    if parameter.size == 1:
        return parameter.reshape(())
    if block_size:
        return np.take(parameter, np.arange(x.shape[axis]) // block_size, axis)
    return parameter.reshape(-1, *[1] * (x.ndim - 1 - axis % x.ndim))


def _floats(x: Array) -> Array:
    return cast(x, to=TensorProto.FLOAT)


@kernel("QuantizeLinear")
def quantize(
    x: Array,
    scale: Array,
    zero: Array | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Array:
    dtype = dtype_of(output_dtype or TensorProto.UINT8) if zero is None else zero.dtype
    scaled = _floats(x) / _spread(_floats(scale), x, axis, block_size)
    if precision:
        scaled = _floats(cast(np.asarray(scaled), to=precision))
    offset = 0 if zero is None else _spread(_floats(zero), x, axis, block_size)
    if is_float(dtype):
        return cast(np.asarray(scaled + offset), to=code_of(dtype), saturate=saturate)
    return _saturated(np.rint(scaled) + offset, dtype)


def _saturated(levels: Array, dtype: DType) -> Array:
    return cast(np.asarray(np.clip(levels, *levels_of(dtype))), to=code_of(dtype))


@kernel("DequantizeLinear")
def dequantize(
    x: Array,
    scale: Array,
    zero: Array | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Array:
    levels = _floats(x) if zero is None else _floats(x) - _spread(_floats(zero), x, axis, block_size)
    scaled = levels * _spread(_floats(scale), x, axis, block_size)
    return cast(np.asarray(scaled), to=output_dtype or code_of(scale.dtype))


@kernel("DynamicQuantizeLinear")
def dynamic_quantize(x: Array) -> tuple[Array, Array, Array]:
    low, high = x.min(initial=0), x.max(initial=0)
    scale = np.asarray((high - low) / np.float32(255) if high > low else 1, np.float32)
    zero = _saturated(np.rint(-low / scale), np.dtype(np.uint8))
    return quantize(x, scale, zero), scale, zero


def _centered(x: Array, zero: Array | None) -> Array:
    """As doubles, in which sums of products of bytes are exact."""
    return _floats(x).astype(np.float64) - (0 if zero is None else _floats(zero))


def _per_row(parameter: Array | None) -> Any:
    return parameter[:, None] if parameter is not None and parameter.ndim == 1 < parameter.size else parameter


@kernel("MatMulInteger")
def matmul_integer(a: Array, b: Array, a_zero: Array | None = None, b_zero: Array | None = None) -> Array:
    return np.asarray(_centered(a, _per_row(a_zero)) @ _centered(b, b_zero)).astype(np.int32)


@kernel("ConvInteger")
def conv_integer(
    x: Array, w: Array, x_zero: Array | None = None, w_zero: Array | None = None, **layout: Any
) -> Array:
    per_filter = None if w_zero is None else _spread(w_zero, w, 0, 0)
    return conv(_centered(x, x_zero), _centered(w, per_filter), **layout).astype(np.int32)


def requantized(sums: Array, factor: Array, zero: Array) -> Array:
    if is_float(zero.dtype):
        raise NotImplementedError("products of 8-bit floats")
    return _saturated(np.rint(_floats(sums) * factor) + _floats(zero), zero.dtype)


@kernel("QLinearMatMul")
def qlinear_matmul(
    a: Array,
    a_scale: Array,
    a_zero: Array,
    b: Array,
    b_scale: Array,
    b_zero: Array,
    scale: Array,
    zero: Array,
) -> Array:
    factor = _floats(_per_row(a_scale)) * _floats(b_scale) / _floats(scale)
    return requantized(matmul_integer(a, b, a_zero, b_zero), factor, zero)


@kernel("QLinearConv")
def qlinear_conv(
    x: Array,
    x_scale: Array,
    x_zero: Array,
    w: Array,
    w_scale: Array,
    w_zero: Array,
    scale: Array,
    zero: Array,
    bias: Array | None = None,
    **layout: Any,
) -> Array:
    sums = conv_integer(x, w, x_zero, w_zero, **layout)
    sums = sums if bias is None else sums + _spread(bias, sums, 1, 0)
    return requantized(sums, _spread(x_scale * w_scale / scale, sums, 1, 0), zero)
