"""Where, for targets that lack it. The trouble is that 0 times an infinite mask, or times NaN, is NaN."""

from __future__ import annotations

from functools import reduce

import numpy as np

from legalize._schemas import is_float
from legalize.analysis.facts import facts_of, is_masked
from legalize.ir.builder import Builder
from legalize.ir.decline import require
from legalize.ir.faults import OPERATOR
from legalize.ir.graph import Node, Value
from legalize.passes.elementwise._operands import stretches, uniform
from legalize.rewrite.rules import Pass

PASS = Pass("where", "Choose between values by arithmetic")


@PASS.rule("Where")
def where_of_one_choice(b: Builder, node: Node) -> Value:
    """A constant condition that is the same everywhere leaves one choice."""
    condition, if_true, if_false = node.inputs
    require(uniform(condition) is not None)
    chosen, other = (if_true, if_false) if uniform(condition) else (if_false, if_true)
    require(not stretches(condition, chosen) and not stretches(other, chosen))
    return chosen


@PASS.rule("Where")
def where_as_logic(b: Builder, node: Node) -> Value:
    """Choose between truth values with And and Or."""
    condition, if_true, if_false = node.inputs
    require(if_true.dtype == np.bool_)
    return b.Or(b.And(condition, if_true), b.And(b.Not(condition), if_false))


@PASS.rule("Where")
def where_as_blend(b: Builder, node: Node) -> Value:
    """m * a + (1 - m) * b, for choices that are known to be finite."""
    require(all(facts_of(each).is_finite for each in node.inputs[1:]))
    return _blend(b, node)


@PASS.rule("Where")
def where_as_powers(b: Builder, node: Node) -> Value:
    """Pow(a, m) * Pow(b, 1 - m): anything to the power of 0 is 1, infinity and NaN too."""
    condition, if_true, if_false = node.inputs
    require(is_float(if_true.dtype))
    mask = b.cast(condition, if_true.dtype)
    inverse = b.Sub(1, mask)
    return b.Mul(_gated(b, if_true, mask, inverse), _gated(b, if_false, inverse, mask))


@PASS.rule("Where", fixes=OPERATOR, condition="what a constant condition leaves out is finite")
def where_by_constant_mask(b: Builder, node: Node) -> Value:
    """Multiply each computed choice by ones and zeros. A constant choice, even an infinite one, is added."""
    condition, *choices = node.inputs
    require(condition.is_constant and node.output.dtype.kind == "f")
    require(not any(is_masked(choice) for choice in choices if not choice.is_constant))
    terms = []
    for choice, chosen in zip(choices, (condition.array(), ~condition.array()), strict=True):
        if not choice.is_constant:
            terms.append(b.Mul(choice, chosen.astype(choice.dtype)))
        elif not _is_just(0, choice, condition):
            terms.append(b.Where(chosen, choice, 0))
    require(terms)
    return reduce(b.Add, terms)


@PASS.rule("Where", fallback=True, condition="the choices of Where are finite")
def where_as_finite_blend(b: Builder, node: Node) -> Value:
    """m * a + (1 - m) * b, for targets without a general Pow."""
    require(is_float(node.output.dtype))
    require(all(facts_of(each).is_finite or not each.is_constant for each in node.inputs[1:]))
    return _blend(b, node)


def _blend(b: Builder, node: Node) -> Value:
    condition, if_true, if_false = node.inputs
    mask = b.cast(condition, if_true.dtype)
    kept, dropped = _scaled(b, mask, if_true), _scaled(b, b.Sub(1, mask), if_false)
    if _is_just(0, if_false, kept):
        return kept
    return dropped if _is_just(0, if_true, dropped) else b.Add(kept, dropped)


def _scaled(b: Builder, mask: Value, x: Value) -> Value:
    return mask if _is_just(1, x, mask) else b.Mul(mask, x)


def _gated(b: Builder, x: Value, mask: Value, inverse: Value) -> Value:
    """x where the mask is 1, and 1 where its inverse is."""
    if _is_just(0, x, mask):
        return inverse
    return b.Add(b.Mul(mask, x), inverse) if facts_of(x).is_finite else b.Pow(x, mask)


def _is_just(number: int, value: Value, beside: Value) -> bool:
    return uniform(value) == number and not stretches(value, beside)
