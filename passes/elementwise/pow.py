"""Pow, for targets that do not broadcast it or that take only one dtype."""

from __future__ import annotations

import math
from functools import reduce

import numpy as np

from legalize._schemas import is_float
from legalize.analysis.facts import value_range
from legalize.ir.builder import Builder
from legalize.ir.decline import require
from legalize.ir.faults import (
    BROADCAST,
    DTYPE,
    OPERATOR,
    OPSET,
)
from legalize.ir.graph import Node, Value
from legalize.passes.elementwise._operands import is_unavailable, number_beside
from legalize.rewrite.rules import Pass

PASS = Pass("pow", "Rewrite Pow as products and roots, or in one dtype")

_LARGEST_FLOAT_EXPONENT = 16
"""Beyond it, products take more nodes and round more often than an expanded exponent."""
_LARGEST_INTEGER_EXPONENT = 63
_FRACTION_BITS = 24
_SMALLEST_EXPONENT = 2.0**-8
"""Smaller ones serve as steps from 0 to 1, which must not be rounded."""


@PASS.rule("Pow", fixes=(OPERATOR, BROADCAST, DTYPE))
def pow_as_products(b: Builder, node: Node) -> Value:
    """Write a small whole or half exponent with Mul, Sqrt and Reciprocal."""
    x = node.inputs[0]
    exponent = number_beside(node.inputs[1], x)
    largest = _LARGEST_INTEGER_EXPONENT if OPERATOR in b.faults else _LARGEST_FLOAT_EXPONENT
    require(is_float(x.dtype) and abs(exponent) <= largest and exponent % 0.5 == 0)
    if not exponent:
        require(OPERATOR in b.faults)
        b.assume("what is raised to the power of 0 is finite")
        return b.Add(b.Mul(x, 0), 1)
    whole, half = divmod(int(2 * abs(exponent)), 2)
    if not half:
        power = _by_squaring(b, x, whole)
    else:
        power = b.Mul(_by_squaring(b, x, whole), b.Sqrt(x)) if whole else b.Sqrt(x)
    # The root of -0 is -0, whose reciprocal would have the wrong sign.
    return power if exponent > 0 else b.Reciprocal(b.Abs(power) if half else power)


@PASS.rule("Pow", fixes=(OPERATOR, BROADCAST, DTYPE, OPSET))
def integer_pow_as_products(b: Builder, node: Node) -> Value:
    """Write a constant power of integers with Mul."""
    x = node.inputs[0]
    require(x.dtype.kind in "iu" and is_unavailable(b, node))
    exponent = number_beside(node.inputs[1], x)
    require(0 <= exponent <= _LARGEST_INTEGER_EXPONENT and exponent % 1 == 0)
    return _by_squaring(b, x, int(exponent)) if exponent else b.Add(b.Mul(x, 0), 1)


@PASS.rule("Pow", fixes=(DTYPE, OPSET), condition="powers of integers stay below 2^53")
def integer_pow_in_floats(b: Builder, node: Node) -> Value:
    """Raise integers as doubles."""
    x, exponent = node.inputs
    require(x.dtype.kind in "iu" and is_unavailable(b, node))
    return b.cast(b.Pow(b.cast(x, np.float64), b.cast(exponent, np.float64)), x.dtype)


@PASS.rule("Pow", fixes=(DTYPE, OPSET))
def pow_in_one_dtype(b: Builder, node: Node) -> Value:
    """Cast the exponent to the base's dtype, or both to float32 where that is narrower."""
    x, exponent = node.inputs
    require(is_float(x.dtype) and x.dtype != exponent.dtype)
    require(b.model.opset < 12 or "Y" in b.faults.subjects(DTYPE))
    dtype = x.dtype if x.dtype.itemsize >= 4 else np.dtype(np.float32)
    if not is_float(exponent.dtype) and max(map(abs, value_range(exponent))) > 2**24:
        require(not exponent.is_constant, "as a float, its exponent would no longer be odd or even")
        b.assume("integer exponents stay below 2^24")
    return b.cast(b.Pow(b.cast(x, dtype), b.cast(exponent, dtype)), x.dtype)


@PASS.rule("Pow", fixes=OPERATOR)
def fractional_pow_by_roots(b: Builder, node: Node) -> Value:
    """Multiply the repeated square roots that the binary digits of the exponent's fraction stand for."""
    x = node.inputs[0]
    exponent = number_beside(node.inputs[1], x)
    require(x.dtype == np.float32 and _SMALLEST_EXPONENT <= abs(exponent) <= _LARGEST_FLOAT_EXPONENT)
    whole, digits = divmod(round(abs(exponent) * 2**_FRACTION_BITS), 2**_FRACTION_BITS)
    require(digits % 2 ** (_FRACTION_BITS - 1))
    factors, root = [_by_squaring(b, x, whole)] if whole else [], x
    for place in reversed(range(_FRACTION_BITS)):
        root = b.Sqrt(root)
        factors += [root] * (digits >> place & 1)
    power = reduce(b.Mul, factors)
    return power if exponent > 0 else b.Reciprocal(b.Abs(power))


@PASS.rule("Pow", fixes=OPERATOR)
def pow_by_log(b: Builder, node: Node) -> Value:
    """Exp(exponent * Log(x)). A negative base has no power with a fractional exponent either."""
    x, exponent = node.inputs
    require(node.version >= 7 and x.dtype == exponent.dtype == np.float32 and not x.is_constant)
    if exponent.is_constant:
        require((exponent.array() % 1 != 0).all() and (np.abs(exponent.array()) >= _SMALLEST_EXPONENT).all())
    else:
        require(value_range(x)[0] > 0, "its base may be 0 or negative")
    return b.Exp(b.Mul(b.Log(x), exponent))


@PASS.rule("Pow", fallback=True)
def pow_as_exp(b: Builder, node: Node) -> Value:
    """Exp(exponent * Log(base)) for a constant base that is positive."""
    base, exponent = node.inputs
    require(base.is_constant and is_float(base.dtype) and node.version >= 7)
    require(((base.array() > 0) & (base.array() < math.inf)).all())
    return b.Exp(b.Mul(b.cast(exponent, base.dtype), b.Log(base)))


def _by_squaring(b: Builder, x: Value, exponent: int) -> Value:
    if exponent == 1:
        return x
    root = _by_squaring(b, x, exponent // 2)
    square = b.Mul(root, root)
    return b.Mul(square, x) if exponent % 2 else square
