"""Min, Max and Clip in terms of each other, and Sum and Mean."""

from __future__ import annotations

import math
from functools import reduce

import numpy as np

from legalize._schemas import is_float
from legalize.ir.builder import Builder
from legalize.ir.decline import Decline, require
from legalize.ir.faults import (
    ARITY,
    BROADCAST,
    CONSTANT,
    DTYPE,
    OPERATOR,
    OPSET,
)
from legalize.ir.graph import Node, Value
from legalize.passes.elementwise._operands import holds_all_as_float32, is_unavailable, stretches, uniform
from legalize.passes.generic.broadcast import equal_shapes
from legalize.rewrite.rules import Pass

PASS = Pass("extremes", "Rewrite Min, Max and Clip in terms of each other, and Sum and Mean as Add")


@PASS.rule("Min", "Max", fixes=(OPERATOR, BROADCAST))
def extreme_as_clip(b: Builder, node: Node) -> Value:
    """Min or Max with one number is a Clip whose other bound is infinite."""
    require(len(node.inputs) == 2 and node.output.dtype in (np.float16, np.float32))
    for x, bound in (node.inputs, node.inputs[::-1]):
        if (number := uniform(bound)) is not None and not stretches(bound, x):
            low, high = (number, math.inf) if node.op == "Max" else (-math.inf, number)
            return b.Clip(x, min=low, max=high)
    raise Decline()


@PASS.rule("Min", "Max", fixes=(OPERATOR, DTYPE, OPSET))
def extreme_by_choice(b: Builder, node: Node) -> Value:
    """Choose by a comparison, for the dtypes that Min and Max do not take."""
    require(is_unavailable(b, node) and not holds_all_as_float32(b))  # there, masks cost many conversions
    beats = b.Greater if node.op == "Max" else b.Less
    return reduce(lambda best, x: b.Where(beats(x, best), x, best), node.inputs)


@PASS.rule("Min", "Max", fixes=(OPERATOR, DTYPE, OPSET), reentrant=False)
def extreme_by_reduction(b: Builder, node: Node) -> Value:
    """Stack the operands and reduce them."""
    require(is_unavailable(b, node))
    stack = b.concat([b.Unsqueeze(x, axes=[0]) for x in equal_shapes(b, node.inputs)], 0)
    return (b.ReduceMax if node.op == "Max" else b.ReduceMin)(stack, axes=[0], keepdims=0)


@PASS.rule("Min", "Max", fixes=ARITY)
def extreme_in_pairs(b: Builder, node: Node) -> Value:
    """Take the operands two at a time."""
    require(len(node.inputs) > 2)
    return reduce(b.Max if node.op == "Max" else b.Min, node.inputs)


@PASS.rule("Clip", fixes=OPSET)
def clip_bounds_as_attributes(b: Builder, node: Node) -> Value:
    """Write constant bounds as attributes. Those must not cross, so where they do, the upper one wins."""
    x = node.inputs[0]
    require(b.model.opset < 11 <= node.version and x.dtype in (np.float16, np.float32))
    require(all(each.absent or each.is_constant for each in node.inputs[1:]))
    low, high = node.number("min"), node.number("max")
    return b.Clip(x, min=low if low is None or high is None else min(low, high), max=high)


@PASS.rule("Clip", fixes=(OPERATOR, DTYPE, OPSET, CONSTANT))
def clip_as_extremes(b: Builder, node: Node) -> Value:
    """Min(Max(x, min), max), for bounds known only at run time and for other dtypes."""
    x = node.inputs[0]
    require(is_unavailable(b, node) or b.model.opset < 11 <= node.version)
    largest = float(np.finfo(x.dtype).max) if x.dtype in (np.float16, np.float32) else math.inf
    low, high = node.arg("min", -largest), node.arg("max", largest)
    if isinstance(low, Value) or low > -math.inf:
        x = b.Max(x, _scalar(b, low, x))
    return b.Min(x, _scalar(b, high, x)) if isinstance(high, Value) or high < math.inf else x


@PASS.rule("Sum", "Mean", fixes=(OPERATOR, BROADCAST, DTYPE))
def sum_as_adds(b: Builder, node: Node) -> Value:
    """Add the operands one by one, and divide for Mean."""
    require(is_float(node.output.dtype))
    total = reduce(b.Add, node.inputs)
    return b.Div(total, len(node.inputs)) if node.op == "Mean" and len(node.inputs) > 1 else total


def _scalar(b: Builder, bound: Value | float, x: Value) -> Value | float:
    """Exporters write bounds of shape (1,), which must not raise the rank of a scalar."""
    return (
        b.reshape(bound, ())
        if isinstance(bound, Value) and stretches(bound, x) and bound.known_shape == (1,)
        else bound
    )
