"""Comparisons and logic from Less, Greater, And, Or and Not. Every form is false for NaN, as the op is."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from legalize._schemas import is_float
from legalize.executor.registry import Array
from legalize.ir.builder import Builder
from legalize.ir.decline import require
from legalize.ir.faults import (
    DTYPE,
    OPERATOR,
    OPSET,
)
from legalize.ir.graph import Node, Value
from legalize.passes.elementwise._operands import is_unavailable, uniform
from legalize.rewrite.rules import Pass

PASS = Pass("comparisons", "Write the newer comparisons with Less and Greater")

_MISSING = (OPERATOR, OPSET, DTYPE)


@PASS.rule("GreaterOrEqual", "LessOrEqual", "Equal", fixes=_MISSING)
def compare_with_neighbours(b: Builder, node: Node) -> Value:
    """To be at least a constant is to be above the float just below it."""
    require(node.inputs[0].dtype == np.float32 and node.version >= 7 and is_unavailable(b, node))
    x, constant = node.inputs
    sides = {"GreaterOrEqual": [-math.inf], "LessOrEqual": [math.inf]}.get(node.op, [-math.inf, math.inf])
    if x.is_constant:
        x, constant, sides = constant, x, [-side for side in sides]
    require(constant.is_constant)
    if node.op == "Equal" and uniform(constant) in sides:
        sides.remove(uniform(constant))  # nothing lies beyond infinity
    tests = [(b.Greater if side < 0 else b.Less)(x, _neighbours(constant, side)) for side in sides]
    return reduce(b.And, tests)


@PASS.rule("GreaterOrEqual", "LessOrEqual", fixes=_MISSING)
def compare_by_negation(b: Builder, node: Node) -> Value:
    """Not(Less) or Not(Greater), unless an operand is NaN."""
    require(is_unavailable(b, node))
    opposite = b.Less if node.op == "GreaterOrEqual" else b.Greater
    return _unless_nan(b, b.Not(opposite(*node.inputs)), node.inputs)


@PASS.rule("Less", "Greater", fixes=OPERATOR)
def mirror_comparison(b: Builder, node: Node) -> Value:
    """Less is Greater with its operands swapped."""
    require(node.version >= 7)
    return (b.Greater if node.op == "Less" else b.Less)(*reversed(node.inputs))


@PASS.rule("Equal", fixes=_MISSING)
def equal_by_order(b: Builder, node: Node) -> Value:
    """Neither less nor greater, unless an operand is NaN."""
    left, right = node.inputs
    require(left.dtype.kind != "O", "strings can only be compared from opset 19 on")
    require(node.version >= 7 and is_unavailable(b, node))
    if left.dtype == np.bool_:
        return b.Not(b.Xor(left, right))
    return _unless_nan(b, b.Not(b.Or(b.Less(left, right), b.Greater(left, right))), node.inputs)


@PASS.rule("IsNaN")
def isnan_by_order(b: Builder, node: Node) -> Value:
    """Only NaN has a magnitude that is not above -1."""
    return b.Not(_is_number(b, node.inputs))


@PASS.rule("IsInf")
def isinf_by_order(b: Builder, node: Node) -> Value:
    """Only infinity lies beyond the largest finite number."""
    x = node.inputs[0]
    x = x if x.dtype == np.float64 else b.cast(x, np.float32)
    largest = float(np.finfo(x.dtype).max)
    positive, negative = node.attr("detect_positive"), node.attr("detect_negative")
    if positive:
        return b.Greater(b.Abs(x) if negative else x, largest)
    return b.Less(x, -largest if negative else -math.inf)


@PASS.rule("Xor")
def xor_as_and_or(b: Builder, node: Node) -> Value:
    """Either, but not both."""
    require(node.version >= 7)
    return b.And(b.Or(*node.inputs), b.Not(b.And(*node.inputs)))


def _neighbours(constant: Value, side: float) -> Array:
    """Declines at zero, since runtimes may flush denormals, and at the infinity that has no neighbour."""
    own = constant.array()
    neighbours = np.asarray(np.nextafter(own, np.float32(side)))
    require(((np.abs(neighbours) >= np.finfo(np.float32).tiny) & (neighbours != own)).all())
    return neighbours


def _is_number(b: Builder, operands: Sequence[Value]) -> Value:
    return b.Greater(reduce(b.Add, map(b.Abs, operands)), -1)


def _unless_nan(b: Builder, result: Value, operands: Sequence[Value]) -> Value:
    doubtful = [x for x in operands if is_float(x.dtype) and (not x.is_constant or np.isnan(x.array()).any())]
    return b.And(result, _is_number(b, doubtful)) if doubtful else result
