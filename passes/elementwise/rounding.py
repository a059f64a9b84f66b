"""Round, Ceil and Mod from Floor and the four basic operations."""

from __future__ import annotations

import math

import numpy as np

from legalize._schemas import is_float
from legalize.analysis.dtype_origins import has_true_dtype
from legalize.analysis.facts import value_range
from legalize.ir.builder import Builder
from legalize.ir.decline import Decline, require
from legalize.ir.faults import (
    DTYPE,
    OPERATOR,
    OPSET,
)
from legalize.ir.graph import Node, Value
from legalize.passes.dtypes._as_float import truncated
from legalize.passes.dtypes.widening import EXACT_IN_FLOAT32
from legalize.passes.elementwise._operands import clipped, holds_all_as_float32, uniform
from legalize.rewrite.rules import Pass

PASS = Pass("rounding", "Write Round, Ceil and Mod with basic arithmetic")

_WHOLE = 2.0**23
"""From here on, every float32 is a whole number."""
_LARGEST_DIVISOR = 2.0**100
"""Small enough to be split in halves without overflow."""


@PASS.rule("Round")
def round_clipped(b: Builder, node: Node) -> Value:
    """After a Clip to below 2^22, adding and taking away 1.5 * 2^23 rounds a float32."""
    x, clip = node.inputs[0], node.inputs[0].producer
    if x.dtype != np.float32 or clip is None or clip.op != "Clip":
        raise Decline()
    require(all(each.absent or each.is_constant for each in clip.inputs[1:]))
    require(all(abs(clip.number(bound, math.inf)) < _WHOLE / 2 for bound in ("min", "max")))
    return b.Sub(b.Add(x, 1.5 * _WHOLE), 1.5 * _WHOLE)


@PASS.rule("Round")
def round_by_adding(b: Builder, node: Node) -> Value:
    """Add and take away a number of x's sign that is so large that the sum has no room for a fraction."""
    x = _in_working_precision(b, node.inputs[0])
    whole = 2.0 ** np.finfo(x.dtype).nmant
    small = clipped(b, x, -whole, whole)
    shift = clipped(b, b.Mul(small, 4 * whole), -whole, whole)  # below 1/4, it swallows all of x
    return b.cast(b.Add(x, b.Sub(b.Sub(b.Add(small, shift), shift), small)), node.output.dtype)


@PASS.rule("Floor", "Ceil", fixes=OPERATOR)
def round_the_other_way(b: Builder, node: Node) -> Value:
    """Ceil is the negated Floor of the negated number, and the other way round."""
    return b.Neg((b.Floor if node.op == "Ceil" else b.Ceil)(b.Neg(node.inputs[0])))


@PASS.rule("Mod", condition="the operands of Mod stay below 2^23")
def integer_mod_in_floats(b: Builder, node: Node) -> Value:
    """x - Floor(x / divisor) * divisor, for integers that the target holds as floats anyway."""
    require(node.output.dtype.kind in "iu" and holds_all_as_float32(b) and not has_true_dtype(node.inputs[0]))
    require(all(np.abs(each.array()).max(initial=0) < _WHOLE for each in node.inputs if each.is_constant))
    x, divisor = (b.cast(each, np.float32) for each in node.inputs)
    quotient = b.Div(x, divisor)
    whole = truncated(b, quotient) if node.attr("fmod") else b.Floor(quotient)
    return b.cast(b.Sub(x, b.Mul(whole, divisor)), node.output.dtype)


@PASS.rule("Mod", fixes=(OPERATOR, DTYPE))
def integer_mod(b: Builder, node: Node) -> Value:
    """x - (x / divisor) * divisor, plus the divisor if the result must have that one's sign."""
    x, divisor = node.inputs
    require(x.dtype.kind in "iu")
    rest = b.Sub(x, b.Mul(b.Div(x, divisor), divisor))
    never_negative = x.dtype.kind == "u" or all(value_range(each)[0] >= 0 for each in node.inputs)
    return rest if node.attr("fmod") or never_negative else _with_sign_of(b, divisor, rest)


@PASS.rule("Mod", fixes=(OPERATOR, OPSET))
def mod_as_fmod(b: Builder, node: Node) -> Value:
    """Before opset 28, floats only have the remainder with the dividend's sign. Move it by the divisor."""
    x, divisor = node.inputs
    require(is_float(x.dtype) and not node.attr("fmod") and b.model.opset < 28)
    return _with_sign_of(b, divisor, b.Mod(x, divisor, fmod=1))


@PASS.rule("Mod", condition="the quotient of Mod stays below 2^24")
def float_mod(b: Builder, node: Node) -> Value:
    """|x| - Floor(|x| / |divisor|) * |divisor| with x's sign, the product being taken without rounding."""
    dtype = node.output.dtype
    require(is_float(dtype) and node.attr("fmod"))
    x, divisor = (_in_working_precision(b, each) for each in node.inputs)
    magnitude, step = b.Abs(x), b.Abs(divisor)
    quotient = b.Floor(b.Div(magnitude, step))
    finite_step = b.Min(step, _LARGEST_DIVISOR)
    if divisor.is_constant and (np.frexp(step.array())[0] == 0.5).all():  # powers of two round nothing
        rest = b.Sub(magnitude, b.Mul(quotient, step))
    else:
        rest = _minus_product(b, magnitude, quotient, finite_step)
        # The quotient may have been rounded up to a whole number.
        rest = b.Sub(rest, b.Mul(b.Floor(b.Div(rest, step)), finite_step))
    return b.cast(b.Mul(rest, b.Sign(x)), dtype)


def _in_working_precision(b: Builder, x: Value) -> Value:
    """These forms count on how sums are rounded, so they must know the precision that the target computes in."""
    if x.dtype == np.float64:
        if not holds_all_as_float32(b):
            return x
        b.assume(EXACT_IN_FLOAT32)
    return b.cast(x, np.float32)


def _with_sign_of(b: Builder, divisor: Value, rest: Value) -> Value:
    sign = b.Sign(divisor)
    is_opposite = b.Less(rest if uniform(sign) == 1 else b.Mul(rest, sign), 0)
    return b.Add(rest, b.Where(is_opposite, divisor, 0))


def _minus_product(b: Builder, x: Value, left: Value, right: Value) -> Value:
    """x - left * right, for a product close to x. Halves of the digits multiply exactly (Dekker's product)."""
    product = b.Mul(left, right)
    left_halves, right_halves = _halves(b, left), _halves(b, right)
    excess = product
    for one in left_halves:
        for other in right_halves:
            excess = b.Sub(excess, b.Mul(one, other))
    return b.Add(b.Sub(x, product), excess)


def _halves(b: Builder, x: Value) -> tuple[Value, Value]:
    """The upper and the lower half of x's digits."""
    shifted = b.Mul(x, 2.0 ** (np.finfo(x.dtype).nmant // 2 + 1) + 1)
    upper = b.Sub(shifted, b.Sub(shifted, x))
    return upper, b.Sub(x, upper)
