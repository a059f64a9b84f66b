"""Ops that lay out a regular pattern: fills, ranges, diagonals and triangles."""

from __future__ import annotations

import math

import numpy as np

from legalize._schemas import dtype_of
from legalize.executor.kernels.movement import ints
from legalize.executor.registry import Array, kernel


@kernel("ConstantOfShape")
def constant_of_shape(shape: Array, *, value: Array | None = None) -> Array:
    return np.broadcast_to(np.float32(0) if value is None else value.reshape(()), ints(shape))


@kernel("Range")
def range_(start: Array, limit: Array, delta: Array, *, stash_type: int = 1) -> Array:
    first, last, step = start.item(), limit.item(), delta.item()
    if step == 0:
        raise ValueError("the step is 0")
    count = -((first - last) // step) if start.dtype.kind == "i" else math.ceil((last - first) / step)
    return np.asarray(first + np.arange(max(count, 0)) * step, start.dtype)


@kernel("EyeLike")
def eye_like(x: Array, *, k: int, dtype: int | None = None) -> Array:
    rows, columns = x.shape
    return np.eye(rows, columns, k).astype(x.dtype if dtype is None else dtype_of(dtype))


@kernel("Trilu", "com.microsoft::Trilu")
def trilu(x: Array, k: Array | None = None, *, upper: int) -> Array:
    rows, columns = np.arange(x.shape[-2])[:, None], np.arange(x.shape[-1])
    diagonal = 0 if k is None else k.item()
    kept = columns - rows >= diagonal if upper else columns - rows <= diagonal
    return np.where(kept, x, np.zeros((), x.dtype))


@kernel("OneHot")
def one_hot(indices: Array, depth: Array, values: Array, *, axis: int) -> Array:
    count, classes = int(depth.item()), indices.astype(np.int64)
    hot = np.where(classes < 0, classes + count, classes)[..., None] == np.arange(count)
    return np.moveaxis(np.where(hot, values[1:], values[:1]), -1, axis)
