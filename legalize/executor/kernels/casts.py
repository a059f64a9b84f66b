"""Constants and conversions between dtypes."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np
from onnx import TensorProto, numpy_helper

from legalize._schemas import DType, code_of, dtype_of
from legalize._tensor_protos import to_array
from legalize.executor.registry import Array, kernel


@kernel("Constant")
def constant(**attribute: Any) -> Array:
    ((name, content),) = attribute.items()
    if name == "sparse_value":
        return _dense(content)
    dtype = (
        np.float32 if "float" in name else np.int64 if "int" in name else object if "string" in name else None
    )
    return np.asarray(content, dtype)


def _dense(sparse: Any) -> Array:
    values, indices = to_array(sparse.values), to_array(sparse.indices)
    dense = np.zeros(tuple(sparse.dims), values.dtype)
    dense[np.unravel_index(indices, dense.shape) if indices.ndim == 1 else tuple(indices.T)] = values
    return dense


@kernel("Cast")
def cast(x: Array, *, to: int | str, saturate: int = 1, round_mode: str = "up") -> Array:
    dtype = dtype_of(TensorProto.DataType.Value(to) if isinstance(to, str) else to)
    if x.dtype == dtype:
        return x
    if dtype.kind == "O":
        raise NotImplementedError("ONNX does not fix how a number is written as text")
    x = _parsed(x, dtype) if x.dtype.kind in "OUS" else _in_plain_dtype(x)
    if dtype.name == "float8_e8m0fnu":
        return np.asarray(numpy_helper.to_float8e8m0(x, bool(saturate), round_mode))
    if saturate and dtype.name.startswith("float8"):
        largest = float(ml_dtypes.finfo(dtype).max)
        x = np.asarray(np.clip(x.astype(np.float64), -largest, largest))
    if "int" in dtype.name and dtype.itemsize < 4 and x.dtype.kind == "f":
        x = x.astype(np.int64)  # so that what is out of range wraps around, as in most runtimes
    return x.astype(dtype)


def _in_plain_dtype(x: Array) -> Array:
    """NumPy does not convert between any two of the dtypes that it lacks itself."""
    if x.dtype.type.__module__ == "numpy":
        return x
    return x.astype(np.int8 if "int" in x.dtype.name else np.float32)


def _parsed(text: Array, dtype: DType) -> Array:
    def number(word: str | bytes) -> int | float:
        return int(word) if dtype.kind in "iu" and word.strip()[1:].isdigit() else float(word)

    return (
        np.array([number(word) for word in text.flat], object)
        .reshape(text.shape)
        .astype(dtype if dtype.kind in "iu" else np.float64)
    )


@kernel("CastLike")
def cast_like(x: Array, like: Array, *, saturate: int = 1, round_mode: str = "up") -> Array:
    return cast(x, to=code_of(like.dtype), saturate=saturate, round_mode=round_mode)


@kernel("BitCast")
def bit_cast(x: Array, *, to: int) -> Array:
    if dtype_of(to).itemsize != x.dtype.itemsize:
        raise ValueError(f"{x.dtype} and {dtype_of(to)} differ in width")
    return x.view(dtype_of(to))
