"""Unary math, arithmetic, comparisons and logic."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

import numpy as np

from legalize._schemas import is_float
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
    "Expm1": np.expm1,
    "Log": np.log,
    "Log1p": np.log1p,
    "Sin": np.sin,
    "Cos": np.cos,
    "Tan": np.tan,
    "Asin": np.arcsin,
    "Acos": np.arccos,
    "Atan": np.arctan,
    "Sinh": np.sinh,
    "Cosh": np.cosh,
    "Tanh": np.tanh,
    "Asinh": np.arcsinh,
    "Acosh": np.arccosh,
    "Atanh": np.arctanh,
    "Not": np.logical_not,
    "BitwiseNot": np.invert,
    "IsNaN": np.isnan,
}


def _divide(a: Array, b: Array) -> Array:
    """Integers are truncated toward zero."""
    return np.asarray((a - np.fmod(a, b)) // b if a.dtype.kind in "iu" else a / b)


def _power(base: Array, exponent: Array) -> Array:
    """The result has the base's dtype, whatever the exponent's."""
    if is_float(base.dtype):
        # np.power is many times slower than a product, most of all on negative bases.
        if exponent.size == 1 and exponent.ndim <= base.ndim and exponent.item() in (2, 3):
            square = base * base
            return np.asarray(square if exponent.item() == 2 else square * base)
        return np.asarray(np.power(base, exponent), base.dtype)
    if exponent.dtype.kind in "iu" and not (exponent < 0).any():
        return np.asarray(np.power(base, exponent.astype(np.int64)), base.dtype)
    return np.asarray(np.power(base, exponent, dtype=np.float64)).astype(base.dtype)


_BINARY: dict[str, Callable[[Array, Array], Array]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": _divide,
    "Pow": _power,
    "Equal": np.equal,
    "Less": np.less,
    "Greater": np.greater,
    "LessOrEqual": np.less_equal,
    "GreaterOrEqual": np.greater_equal,
    "And": np.logical_and,
    "Or": np.logical_or,
    "Xor": np.logical_xor,
    "BitwiseAnd": np.bitwise_and,
    "BitwiseOr": np.bitwise_or,
    "BitwiseXor": np.bitwise_xor,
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
        # Before opset 7, the second operand could be aligned with any axis.
        if broadcast and axis is not None and b.size != 1:
            b = b.reshape(b.shape + (1,) * (a.ndim - axis % a.ndim - b.ndim))
        return function(a, b)


for _op, _unary in _UNARY.items():
    _register_unary(_op, _unary)
for _op, _binary in _BINARY.items():
    _register_binary(_op, _binary)


@kernel("Mod")
def mod(a: Array, b: Array, *, fmod: int) -> Array:
    return np.asarray(np.fmod(a, b) if fmod else np.mod(a, b))


@kernel("BitShift")
def bit_shift(x: Array, amount: Array, *, direction: str) -> Array:
    """NumPy, like ONNX, shifts everything out if the amount is negative or too large."""
    if direction not in ("LEFT", "RIGHT"):
        raise ValueError(f"the direction {direction} is unknown")
    return np.asarray(x << amount if direction == "LEFT" else x >> amount)


@kernel("IsInf")
def is_inf(x: Array, *, detect_negative: int, detect_positive: int) -> Array:
    return np.asarray(np.isinf(x) & np.where(np.signbit(x), bool(detect_negative), bool(detect_positive)))


@kernel("Max")
def maximum(*operands: Array, consumed_inputs: object = None) -> Array:
    return reduce(np.maximum, operands)


@kernel("Min")
def minimum(*operands: Array, consumed_inputs: object = None) -> Array:
    return reduce(np.minimum, operands)


@kernel("Sum")
def total(*operands: Array, consumed_inputs: object = None) -> Array:
    return reduce(np.add, operands)


@kernel("Mean")
def mean(*operands: Array, consumed_inputs: object = None) -> Array:
    return np.asarray(total(*operands) / len(operands), operands[0].dtype)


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
    """An omitted bound is the largest finite number. Where the bounds cross, the upper one wins."""
    if x.dtype.kind == "f":
        largest = float(np.finfo(x.dtype).max)
        min, max = -largest if min is None else min, largest if max is None else max
    low, high = (None if bound is None else np.asarray(bound, x.dtype).reshape(()) for bound in (min, max))
    return x if low is None and high is None else np.asarray(np.clip(x, low, high), x.dtype)
