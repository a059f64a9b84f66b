"""What the rules for all kinds of attention do with heads."""

from __future__ import annotations

import numpy as np

from legalize._schemas import DType
from legalize.ir.builder import Builder
from legalize.ir.decline import require
from legalize.ir.graph import Value


def working_type(x: Value) -> DType:
    """In half precision, a score plus the lowest mask value would overflow."""
    return x.dtype if x.dtype.itemsize >= 4 else np.dtype(np.float32)


def unpack_heads(b: Builder, x: Value, heads: int | None) -> Value:
    require(heads, "its input has rank 3, but no number of heads is given")
    return b.reshape(x, [*x.shape[:2], heads or 1, x.shape[2] // (heads or 1)])


def split_heads(b: Builder, x: Value, heads: int | None) -> Value:
    """To `[batch, heads, sequence, size]`."""
    return x if x.rank == 4 else b.transpose(unpack_heads(b, x, heads), [0, 2, 1, 3])


def join_heads(b: Builder, x: Value) -> Value:
    batch, heads, length, size = x.shape
    return b.reshape(b.transpose(x, [0, 2, 1, 3]), [batch, length, heads * size])


def grouped_matmul(b: Builder, x: Value, shared: Value) -> Value:
    """Heads of `x` that share a head of the other operand are laid end to end, which saves copying it."""
    (batch, heads, rows, columns), groups = x.shape, shared.shape[1]
    if heads == groups:
        return b.MatMul(x, shared)
    y = b.MatMul(b.reshape(x, [batch, groups, int(heads) // int(groups) * rows, columns]), shared)
    return b.reshape(y, [y.shape[0], heads, rows, y.shape[3]])
