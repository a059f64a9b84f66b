"""Broadcasts and reductions in steps, for a backend that handles only so many alternating axes."""

from __future__ import annotations

from legalize._schemas import is_float
from legalize.analysis.shape_rules import BROADCASTING_OPS, REDUCING_OPS, reduced_axes
from legalize.ir.builder import Builder
from legalize.ir.decline import Decline, require
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import padded
from legalize.passes.reduction.reductions import reduce_like
from legalize.rewrite.rules import Pass
from legalize.targets.limit import quirk
from legalize.targets.mxnet.many_axes import alternating_broadcast, alternating_reduced_axes
from legalize.targets.opencv.statistics import reduction_beyond_two_axes

PASS = Pass("many-axes", "Broadcast and reduce fewer axes at a time")


@PASS.rule(*BROADCASTING_OPS, fixes=quirk(alternating_broadcast))
def expand_one_axis(b: Builder, node: Node) -> list[Value]:
    """Stretch an operand along one axis beforehand, so that fewer are left to broadcast."""
    shape = node.output.shape
    operands = list(node.inputs)
    choices = [
        (dim, position, axis)
        for position, value in enumerate(operands)
        for axis, (own, dim) in enumerate(zip(padded(value.shape, len(shape)), shape, strict=True))
        if own == 1 and isinstance(dim, int) and dim != 1
    ]
    if not choices:
        raise Decline("the rewrite needs a fixed size on one of the stretched axes", shape)
    dim, position, axis = min(choices)
    operands[position] = b.Expand(operands[position], shape=[dim] + [1] * (len(shape) - axis - 1))
    return b.like(node, *operands)


@PASS.rule(*REDUCING_OPS, fixes=(quirk(alternating_reduced_axes), quirk(reduction_beyond_two_axes)))
def reduce_axis_by_axis(b: Builder, node: Node) -> Value:
    """Reduce the last axis first, and then the others."""
    second_step = {"ReduceL1": "ReduceSum", "ReduceSumSquare": "ReduceSum"}.get(node.op, node.op)
    first_step = "ReduceSum" if node.op == "ReduceLogSum" else node.op
    require(is_float(node.output.dtype) or node.op not in ("ReduceMean", "ReduceL2", "ReduceLogSumExp"))
    require(len(axes := reduced_axes(node)) > 1)
    *others, last = axes
    partial = reduce_like(b, first_step, node, node.inputs[0], axes=[last])
    return reduce_like(b, second_step, node, partial, axes=others)
