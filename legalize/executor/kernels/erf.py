"""The error function, which NumPy lacks, and the activations that are made of it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from legalize.executor.registry import Array, kernel

ERF_POLYNOMIAL = (
    1.4185195e-07,
    -5.66847061e-06,
    8.76372952e-05,
    -0.000619784569,
    -0.000191830914,
    0.102769056,
    1.12837927,
)
"""P, highest power first, such that `tanh(x * P(x * x))` is erf(x) to a relative error of 1.1e-7.

It is a minimax fit up to 4. From there on the argument only grows, so no input needs clipping.
"""
GELU_TANH_POLYNOMIAL = (0.044715 * math.sqrt(2 / math.pi), math.sqrt(2 / math.pi))
"""The P of Gelu's tanh approximation, which stands for erf(x / sqrt(2))."""

_BLOCK = 2**15
"""Elements that stay in the cache over all the steps of a polynomial."""
_TABLE_STEPS = 1024
_TABLE_END = 6


@kernel("Erf")
def erf(x: Array) -> Array:
    result = _erf_by_table(x) if x.dtype == np.float64 else _tanh_of_polynomial(x, ERF_POLYNOMIAL)
    return result.astype(x.dtype, copy=False)


@kernel("Gelu")
def gelu(x: Array, *, approximate: str) -> Array:
    if approximate not in ("none", "tanh"):
        raise ValueError(f"the approximation {approximate} is unknown")
    wide = x.astype(np.float64 if x.dtype == np.float64 else np.float32, copy=False)
    if approximate == "tanh":
        result = _tanh_of_polynomial(wide, GELU_TANH_POLYNOMIAL)
    else:
        result = erf(np.asarray(wide * math.sqrt(0.5)))
    result += 1
    result *= 0.5
    result *= wide
    return result.astype(x.dtype, copy=False)


@kernel("GeGLU")
def geglu(gate: Array, x: Array, *, approximate: str) -> Array:
    return np.asarray(gelu(gate, approximate=approximate) * x)


def _tanh_of_polynomial(x: Array, polynomial: Sequence[float]) -> Array:
    """`tanh(x * P(x * x))`, in float32 at least."""
    flat = x.astype(np.float64 if x.dtype == np.float64 else np.float32, copy=False).reshape(-1)
    result = np.empty_like(flat)
    for start in range(0, flat.size, _BLOCK):
        block, out = flat[start : start + _BLOCK], result[start : start + _BLOCK]
        square = block * block
        np.multiply(square, polynomial[0], out=out)
        for coefficient in polynomial[1:-1]:
            out += coefficient
            out *= square
        out += polynomial[-1]
        out *= block
        np.tanh(out, out=out)
    return result.reshape(x.shape)


def _erf_by_table(x: Array) -> Array:
    """Double precision, by a Taylor series around the nearest tabulated point."""
    magnitude = np.minimum(np.abs(x), _TABLE_END)
    index = np.rint(np.nan_to_num(magnitude) * _TABLE_STEPS).astype(np.intp)
    point = index / _TABLE_STEPS
    step, square = magnitude - point, point * point
    series = 1 - step * (point - step * ((2 * square - 1) / 3 - step * point * (2 * square - 3) / 6))
    slope = 2 / math.sqrt(math.pi) * np.exp(-square)
    return np.asarray(np.copysign(_table()[index] + slope * step * series, x))


@cache
def _table() -> Array:
    return np.array([math.erf(index / _TABLE_STEPS) for index in range(_TABLE_END * _TABLE_STEPS + 1)])
