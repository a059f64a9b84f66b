"""The layouts of attention's heads."""

from __future__ import annotations

import numpy as np

from legalize.executor.kernels._precision import widened
from legalize.executor.registry import Array


def split_heads(x: Array, heads: int | None) -> Array:
    """To `[batch, heads, sequence, size]`."""
    if x.ndim == 4:
        return x
    if not heads:
        raise ValueError("inputs of rank 3 need a number of heads")
    return x.reshape(*x.shape[:2], heads, x.shape[2] // heads).transpose(0, 2, 1, 3)


def join_heads(x: Array) -> Array:
    batch, heads, length, size = x.shape
    return x.transpose(0, 2, 1, 3).reshape(batch, length, heads * size)


def repeat_heads(x: Array, heads: int) -> Array:
    return widened(x if x.shape[1] == heads else np.repeat(x, heads // x.shape[1], axis=1))
