"""Accumulating in a wider type than the operands have."""

from __future__ import annotations

import numpy as np

from legalize._schemas import is_float
from legalize.executor.registry import Array


def widened(x: Array) -> Array:
    """Floats narrower than float32 as float32: they have no BLAS, and their sums drift."""
    return x.astype(np.float32) if x.itemsize < 4 and is_float(x.dtype) else x


def like(result: Array, x: Array) -> Array:
    """The result in an operand's dtype."""
    return np.asarray(result).astype(x.dtype, copy=False)
