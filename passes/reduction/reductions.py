"""The Reduce ops: their corner cases, and the composite ones in terms of ReduceSum and ReduceMax."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from legalize._schemas import is_float
from legalize.analysis.shape_rules import REDUCING_OPS, reduced_axes
from legalize.ir.builder import Builder
from legalize.ir.decline import require
from legalize.ir.faults import (
    ARGUMENT,
    EMPTY,
    SHAPE,
)
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import product
from legalize.passes.reduction._axes import as_float, at_least_float32, finite
from legalize.passes.reduction.substitutes import folded_in_halves
from legalize.rewrite.rules import ANY, Pass

PASS = Pass("reductions", "Spell reductions with the axes, types and operators that the target has")


@PASS.rule(*REDUCING_OPS, fixes=ANY)
def reduce_single_values(b: Builder, node: Node) -> Value:
    """With no axis to reduce, only the steps before and after the reduction are left."""
    x = node.inputs[0]
    require(x.known_shape == () or (node.attr("noop_with_empty_axes", 0) and _axes(node) is None))
    require(x.known_shape == () or b.model.opset < 18 or ARGUMENT.of("noop_with_empty_axes") in b.faults)
    match node.op:
        case "ReduceL1" | "ReduceL2":
            return b.Abs(x)
        case "ReduceSumSquare":
            return b.Mul(x, x)
        case "ReduceLogSum":
            return b.cast(b.Log(as_float(b, x)), x.dtype)
    return x


@PASS.rule(*REDUCING_OPS, fixes=SHAPE.of("axes"))
def drop_empty_axes(b: Builder, node: Node) -> list[Value]:
    """An empty list of axes says the same as none."""
    require(node.inputs[1].is_empty)
    return b.like(node, axes=None)


@PASS.rule(*REDUCING_OPS, fixes=ANY)
def reduce_empty_tensor(b: Builder, node: Node) -> Value:
    """Fill the result with what reducing no values gives."""
    x = node.inputs[0]
    require(0 in (x.known_shape or ()) and (b.model.opset < 18 or EMPTY in b.faults))
    lowest, highest = _extremes(x)
    neutral = {"Max": lowest, "LogSum": lowest, "LogSumExp": lowest, "Min": highest, "Prod": 1}
    filling = b.constant(neutral.get(node.op.removeprefix("Reduce"), 0), x.dtype)
    return b.Expand(filling, b.sizes(node.output.shape))


def _extremes(x: Value) -> tuple[float, float]:
    if is_float(x.dtype):
        return -math.inf, math.inf
    return (False, True) if x.dtype == bool else (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)


@PASS.rule("ReduceMean")
def mean_from_sum(b: Builder, node: Node) -> Value:
    """Divide the sum by the count, which truncates for integers."""
    require(not node.inputs[0].is_empty or node.output.is_empty)  # that would be 0 / 0
    x = at_least_float32(b, node.inputs[0])
    total, axes = reduce_like(b, "ReduceSum", node, x), _axes(node)
    if isinstance(axes, Value) or x.known_shape is None:
        mean = b.Div(total, b.cast(b.Div(b.Size(x), b.Size(total)), x.dtype))
    else:
        mean = b.Div(total, product(x.shape[axis] for axis in reduced_axes(node)))
    return b.cast(mean, node.output.dtype)


@PASS.rule("ReduceL1", "ReduceSumSquare")
def sum_of_magnitudes(b: Builder, node: Node) -> Value:
    """Add up the absolute values, or the squares."""
    x = node.inputs[0]
    return reduce_like(b, "ReduceSum", node, b.Abs(x) if node.op == "ReduceL1" else b.Mul(x, x))


@PASS.rule("ReduceL2")
def root_of_sum_of_squares(b: Builder, node: Node) -> Value:
    """`sqrt(sum(x * x))`."""
    x = as_float(b, node.inputs[0])
    return b.cast(b.Sqrt(reduce_like(b, "ReduceSum", node, b.Mul(x, x))), node.output.dtype)


@PASS.rule("ReduceLogSum")
def log_of_sum(b: Builder, node: Node) -> Value:
    """`log(sum(x))`."""
    return b.cast(b.Log(reduce_like(b, "ReduceSum", node, as_float(b, node.inputs[0]))), node.output.dtype)


@PASS.rule("ReduceLogSumExp")
def shifted_log_sum_exp(b: Builder, node: Node) -> Value:
    """`m + log(sum(exp(x - m)))`, where m is the maximum, so that nothing overflows."""
    x = as_float(b, node.inputs[0])
    peak = reduce_like(b, "ReduceMax", node, x, keepdims=1)
    shifted = b.Min(b.Sub(x, finite(b, peak)), 0)  # +inf is kept out of the sum, and comes back with the peak
    total = reduce_like(b, "ReduceSum", node, b.Exp(shifted))
    offset = peak if node.attr("keepdims") else b.squeeze(peak, reduced_axes(node))
    return b.cast(b.Add(b.Log(total), offset), node.output.dtype)


@PASS.rule("ReduceProd")
def multiply_halves(b: Builder, node: Node) -> Value:
    """Multiply one half of each axis by the other until one element is left."""
    if any(node.inputs[0].shape[axis] == 0 for axis in reduced_axes(node)):
        return b.Expand(b.constant(1, node.output.dtype), b.sizes(node.output.shape))
    return folded_in_halves(b, node)


@PASS.rule(
    "ReduceProd", condition="relative error up to 1e-7 times the sum of the factors' absolute logarithms"
)
def product_from_logarithms(b: Builder, node: Node) -> Value:
    """Add up logarithms and count the negative factors, which needs no fixed length."""
    require(is_float(node.output.dtype))
    x = at_least_float32(b, node.inputs[0])
    magnitude = b.Exp(reduce_like(b, "ReduceSum", node, b.Log(b.Abs(x))))
    pairs = b.Mul(reduce_like(b, "ReduceSum", node, b.cast(b.Less(x, 0), x.dtype)), 0.5)
    sign = b.Sub(1, b.Mul(b.Sub(pairs, b.Floor(pairs)), 4))
    return b.cast(b.Mul(magnitude, sign), node.output.dtype)


def _axes(node: Node) -> list[int] | Value | None:
    """The axes as given: a Value if only a run tells them, and None if there are none."""
    axes = node.arg("axes")
    if isinstance(axes, Value) and not axes.is_constant:
        return None if axes.known_shape == (0,) else axes
    return node.ints("axes") or None


def reduce_like(b: Builder, op: str, node: Node, x: Value, **changes: Any) -> Value:
    """Another reduction, with the node's arguments."""
    arguments = {"axes": _axes(node), "keepdims": node.attr("keepdims")}
    if node.attr("noop_with_empty_axes", 0) and not isinstance(arguments["axes"], list):
        arguments["noop_with_empty_axes"] = 1
    return b.multi(op, x, outputs=1, **(arguments | changes))[0]
