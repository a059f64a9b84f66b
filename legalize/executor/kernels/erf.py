"""The error function, which NumPy lacks, and the activations that are made of it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from legalize.executor.registry import Array, kernel

_NUMERATOR = (1.98678375e-06, 0.000284566379, 0.00388335436, 0.053101777, 0.193545271, 1.12837914)
_DENOMINATOR = (3.74202149e-05, 0.00118557415, 0.0152072711, 0.11535009, 0.504857586, 1.0)
"""A minimax fit of `erf(x) / x` in `x * x`, to a relative error of 2.5e-8. It shares nothing with the rule for Erf."""
_FIT_END = 4

_BLOCK = 2**15
"""Elements that stay in the cache over all the steps of a polynomial."""
_TABLE_STEPS = 1024
_TABLE_END = 6


@kernel("Erf")
def erf(x: Array) -> Array:
    result = _erf_by_table(x) if x.dtype == np.float64 else _erf_by_quotient(x)
    return result.astype(x.dtype, copy=False)


@kernel("Gelu")
def gelu(x: Array, *, approximate: str) -> Array:
    if approximate not in ("none", "tanh"):
        raise ValueError(f"the approximation {approximate} is unknown")
    wide: Array = x.astype(np.float64 if x.dtype == np.float64 else np.float32, copy=False)
    if approximate == "tanh":
        result = np.asarray(np.tanh(math.sqrt(2 / math.pi) * wide * (1 + 0.044715 * wide * wide)))
    else:
        result = erf(np.asarray(wide * math.sqrt(0.5)))
    result += 1
    result *= 0.5
    result *= wide
    return result.astype(x.dtype, copy=False)


@kernel("GeGLU")
def geglu(gate: Array, x: Array, *, approximate: str) -> Array:
    return np.asarray(gelu(gate, approximate=approximate) * x)


def _erf_by_quotient(x: Array) -> Array:
    flat = x.astype(np.float32, copy=False).reshape(-1)
    result = np.empty_like(flat)
    for start in range(0, flat.size, _BLOCK):
        block = flat[start : start + _BLOCK].clip(-_FIT_END, _FIT_END)
        square = block * block
        block *= _polynomial(square, _NUMERATOR)
        block /= _polynomial(square, _DENOMINATOR)
        block.clip(-1, 1, out=result[start : start + _BLOCK])
    return result.reshape(x.shape)


def _polynomial(x: Array, coefficients: Sequence[float]) -> Array:
    """Horner's scheme, highest power first."""
    result = x * coefficients[0]
    for coefficient in coefficients[1:-1]:
        result += coefficient
        result *= x
    result += coefficients[-1]
    return result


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
