"""Arithmetic, comparisons and logic."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

import numpy as np

from legalize.executor.registry import Array, kernel

_UNARY: dict[str, Callable[[Array], Array]] = {
    "Abs": np.abs,
    "Neg": np.negative,
    "Sign": np.sign,
    "Ceil": np.ceil,
    "Floor": np.floor,
    "Round": np.rint,
    "Reciprocal": np.reciprocal,
    "Sqrt": np.sqrt,
    "Exp": np.exp,
    "Log": np.log,
    "Sin": np.sin,
    "Cos": np.cos,
    "Tanh": np.tanh,
    "Not": np.logical_not,
    "IsNaN": np.isnan,
    "Relu": lambda x: np.maximum(x, x.dtype.type(0)),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}


def _divide(a: Array, b: Array) -> Array:
    """Integers are truncated toward zero."""
    return np.asarray((a - np.fmod(a, b)) // b if a.dtype.kind in "iu" else a / b)


_BINARY: dict[str, Callable[[Array, Array], Array]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": _divide,
    "Pow": lambda a, b: np.power(a, b).astype(a.dtype, copy=False),
    "Equal": np.equal,
    "Less": np.less,
    "Greater": np.greater,
    "LessOrEqual": np.less_equal,
    "GreaterOrEqual": np.greater_equal,
    "And": np.logical_and,
    "Or": np.logical_or,
    "Xor": np.logical_xor,
}


def _register_unary(op: str, function: Callable[[Array], Array]) -> None:
    @kernel(op)
    def unary(x: Array, *, consumed_inputs: object = None) -> Array:
        return function(x)


def _register_binary(op: str, function: Callable[[Array, Array], Array]) -> None:
    @kernel(op)
    def binary(
        a: Array, b: Array, *, broadcast: int = 0, axis: int | None = None, consumed_inputs: object = None
    ) -> Array:
        if (
            broadcast and axis is not None
        ):  # before opset 7, the second operand could be aligned with any axis
            b = b.reshape(b.shape + (1,) * (a.ndim - axis % a.ndim - b.ndim))
        return function(a, b)


for _op, _unary in _UNARY.items():
    _register_unary(_op, _unary)
for _op, _binary in _BINARY.items():
    _register_binary(_op, _binary)


@kernel("Max")
def maximum(*operands: Array, consumed_inputs: object = None) -> Array:
    return reduce(np.maximum, operands)


@kernel("Min")
def minimum(*operands: Array, consumed_inputs: object = None) -> Array:
    return reduce(np.minimum, operands)


@kernel("Where")
def where(condition: Array, a: Array, b: Array) -> Array:
    return np.where(condition, a, b)


@kernel("Clip")
def clip(
    x: Array,
    min: Array | float | None = None,
    max: Array | float | None = None,
    *,
    consumed_inputs: object = None,
) -> Array:
    if min is not None:
        x = np.maximum(x, np.asarray(min, x.dtype))
    return x if max is None else np.minimum(x, np.asarray(max, x.dtype))
