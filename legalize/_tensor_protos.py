"""Tensor protos as arrays and back, the same under every onnx.

Before version 1.19, onnx's own helpers turn bfloat16, the 8-bit floats and the 4-bit types into other dtypes.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, numpy_helper

from legalize._schemas import ML_DTYPES, DType, code_of, dtype_of


def bits_of(dtype: DType) -> int:
    """How many an element takes in raw data."""
    narrow = {"int2": 2, "uint2": 2, "int4": 4, "uint4": 4, "float4": 4, "float6": 6}
    return narrow.get(dtype.name.partition("_")[0], 8 * dtype.itemsize)


def to_array(tensor: TensorProto) -> NDArray[Any]:
    dtype = dtype_of(tensor.data_type)
    if tensor.data_type not in ML_DTYPES:
        return numpy_helper.to_array(tensor)
    word = f"u{dtype.itemsize}"
    words = (
        np.frombuffer(tensor.raw_data, word) if tensor.raw_data else np.array(tensor.int32_data).astype(word)
    )
    if bits_of(dtype) == 4:
        words = np.stack([words & 0xF, words >> 4], -1).ravel()[: math.prod(tensor.dims)]
    return words.view(dtype).reshape(tensor.dims)


def from_array(array: NDArray[Any], name: str | None = None) -> TensorProto:
    if array.dtype not in ML_DTYPES.values():
        return numpy_helper.from_array(array, name)
    data = np.frombuffer(array.tobytes(), np.uint8)
    if bits_of(array.dtype) == 4:
        data = np.pad(data & 0xF, (0, data.size % 2))
        data = (data[0::2] | data[1::2] << 4).astype(np.uint8)
    return TensorProto(name=name, data_type=code_of(array.dtype), dims=array.shape, raw_data=data.tobytes())
