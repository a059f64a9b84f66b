"""Packing small unsigned codes into words, least significant bit first."""

from __future__ import annotations

import numpy as np
from onnx import TensorProto

from legalize.executor.registry import Array, kernel


@kernel("Pack")
def pack(
    x: Array, *, axis: int, output_type: int, bits: int = 0, radix: int = 0, group_size: int = 1
) -> Array:
    radix, word = radix or 2**bits, np.dtype(np.uint32 if output_type == TensorProto.UINT32 else np.uint8)
    groups = _numbers(np.moveaxis(x, axis, -1), radix, group_size)
    stream = _digits(groups, 2, (radix**group_size - 1).bit_length())
    return np.moveaxis(_numbers(stream, 2, 8 * word.itemsize), -1, axis).astype(word)


@kernel("Unpack")
def unpack(x: Array, count: Array, *, axis: int, bits: int = 0, radix: int = 0, group_size: int = 1) -> Array:
    radix = radix or 2**bits
    stream = _digits(np.moveaxis(x, axis, -1), 2, 8 * x.dtype.itemsize)
    codes = _digits(_numbers(stream, 2, (radix**group_size - 1).bit_length()), radix, group_size)
    return np.moveaxis(codes[..., : count.item()], -1, axis).astype(np.uint8)


def _numbers(digits: Array, base: int, width: int) -> Array:
    """Each run of `width` digits along the last axis as one number. The last run is filled with zeros."""
    *rows, length = digits.shape
    filled = np.pad(digits.astype(np.int64), [*[(0, 0)] * len(rows), (0, -length % width)])
    return np.asarray(filled.reshape(*rows, -(-length // width), width) @ base ** np.arange(width))


def _digits(numbers: Array, base: int, width: int) -> Array:
    digits: Array = numbers.astype(np.int64)[..., None] // base ** np.arange(width) % base
    return digits.reshape(*numbers.shape[:-1], numbers.shape[-1] * width)
