"""Ways around activation functions that go wrong on very large or very small numbers."""

from __future__ import annotations

import math

import numpy as np

from legalize.ir.builder import Builder
from legalize.ir.decline import require
from legalize.ir.graph import Node, Value
from legalize.rewrite.rules import Pass
from legalize.targets.common.activations import softplus_overflow
from legalize.targets.limit import quirk
from legalize.targets.mxnet.activations import clip_largest_bound
from legalize.targets.ncnn.conversion import log_of_zero

PASS = Pass("overflow", "Keep extreme numbers away from the ops that get them wrong")


@PASS.rule("Softplus", fixes=quirk(softplus_overflow))
def reflect_softplus(b: Builder, node: Node) -> Value:
    """Relu(x) + Softplus(-|x|), which cannot overflow."""
    x = node.inputs[0]
    return b.Add(b.Relu(x), b.Softplus(b.Neg(b.Abs(x))))


@PASS.rule("Clip", fixes=quirk(clip_largest_bound))
def clip_by_tensors(b: Builder, node: Node) -> Value:
    """Spread the bounds to x's shape for Max and Min, since a tensor is read more exactly than an attribute."""
    require(node.version < 11)
    x = node.inputs[0]
    zeros = b.Clip(x, min=0.0, max=0.0)
    for name, extreme in (("min", b.Max), ("max", b.Min)):
        if math.isfinite(bound := node.attrs.get(name, math.inf)):
            x = extreme(x, b.Add(zeros, bound) if bound else zeros)
    return x


@PASS.rule("Log", fixes=quirk(log_of_zero), condition="Log is not taken of a number between 0 and 1e-30")
def log_above_zero(b: Builder, node: Node) -> Value:
    """Lift 0 to a tiny number, and take away a term that overflows there and is 0 elsewhere."""
    x = node.inputs[0]
    require(x.dtype == np.float32)
    huge = b.Mul(b.Relu(b.Sub(1.0, b.Mul(x, 2.0**100))), 2.0**100)
    return b.Sub(b.Log(b.Max(x, 2.0**-100)), b.Mul(huge, huge))
