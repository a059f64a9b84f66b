"""Casts to bool and to floats, where the target lacks them. Those to integers come later, if still needed."""

from __future__ import annotations

import math

import numpy as np

from legalize._schemas import is_float
from legalize.analysis.facts import is_mask
from legalize.ir.builder import Builder
from legalize.ir.decline import Decline, require
from legalize.ir.faults import (
    ARGUMENT,
    DTYPE,
    OPERATOR,
    OPSET,
)
from legalize.ir.graph import Node, Value
from legalize.passes.dtypes._as_float import as_float
from legalize.passes.dtypes.widening import UNROUNDED_HALVES, widened
from legalize.rewrite.rules import ANY, Drastic, Pass

PASS = Pass("casts", "Convert to bools and floats in ways that the target has")

_INFINITE_HALF = 0x7C00
"""The bits of float16's infinity."""


@PASS.rule("Constant", fixes=ANY)
def constant_to_initializer(b: Builder, node: Node) -> Value:
    """Store a Constant as an initializer."""
    require(node.output.weight is not None and (not b.faults.are_only(OPSET) or "value" not in node.attrs))
    return b.constant(node.output.array())


@PASS.rule("CastLike")
def cast_like(b: Builder, node: Node) -> Value:
    """Name the dtype of the second input."""
    return b.Cast(node.inputs[0], to=node.output.dtype, **node.attrs)


@PASS.rule("Cast", fixes=(OPERATOR, ARGUMENT.of("to"), DTYPE))
def drop_idle_cast(b: Builder, node: Node) -> Value:
    """Leave out a Cast to the dtype that its input has."""
    require(node.inputs[0].dtype == node.output.dtype)
    return node.inputs[0]


@PASS.rule("Cast", fixes=ANY)
def drop_float8_attributes(b: Builder, node: Node) -> Value:
    """Leave out the attributes that only concern 8-bit floats."""
    require(node.attrs.keys() & {"saturate", "round_mode"} and "float8" not in node.output.dtype.name)
    return b.Cast(node.inputs[0], to=node.output.dtype)


@PASS.rule("Cast", fixes=(OPERATOR, ARGUMENT.of("to")))
def compare_with_zero(b: Builder, node: Node) -> Value:
    """A number is true where it is not zero."""
    x = node.inputs[0]
    require(node.output.dtype.kind == "b" and x.dtype.kind != "O")
    if not is_float(x.dtype):
        return (
            b.Not(b.Equal(x, 0)) if x.dtype in (np.int32, np.int64) else b.Or(b.Greater(x, 0), b.Less(x, 0))
        )
    size = b.Abs(x)
    return b.Or(b.Greater(size, 0), b.Not(b.Less(size, 1)))  # the second term is for NaN


@PASS.rule("Cast", fixes=(OPERATOR, DTYPE, OPSET))
def round_to_half_precision(b: Builder, node: Node) -> Value:
    """Where the model casts to a 16-bit float and straight back, round to its digits by float32 arithmetic."""
    half, narrowing = node.inputs[0], node.inputs[0].producer
    if narrowing is None or not all(each.origin and each.origin.op == "Cast" for each in (node, narrowing)):
        raise Decline()
    require(
        narrowing.op == "Cast" and half.dtype.name in _ROUNDINGS and narrowing.inputs[0].dtype == np.float32
    )
    return b.cast(_ROUNDINGS[half.dtype.name](b, narrowing.inputs[0]), node.output.dtype)


def _leading_bits(b: Builder, x: Value, count: int) -> Value:
    """Veltkamp's splitting."""
    spread = b.Mul(x, 2.0 ** (24 - count) + 1)
    return b.Sub(spread, b.Sub(spread, x))


def _as_float16(b: Builder, x: Value) -> Value:
    x = b.Clip(x, min=-(2.0**17), max=2.0**17)
    subnormal = b.Sub(b.Add(x, 0.75), 0.75)  # float32 has steps of 2^-24 there
    is_normal = b.Floor(b.Clip(b.Mul(b.Abs(x), 2.0**14), min=0.0, max=1.0))
    rounded = b.Add(b.Mul(_leading_bits(b, x, 11), is_normal), b.Mul(subnormal, b.Sub(1.0, is_normal)))
    overflowing = b.Mul(rounded, 2.0**112)  # infinite from 2^16 on
    return b.Mul(overflowing, 2.0**-112)


def _as_bfloat16(b: Builder, x: Value) -> Value:
    b.assume("what is cast to bfloat16 stays below 10^33")
    return _leading_bits(b, x, 8)


_ROUNDINGS = {"float16": _as_float16, "bfloat16": _as_bfloat16}


@PASS.rule("Cast", fixes=DTYPE, condition="what is cast to float16 holds no NaN")
def look_up_halves(b: Builder, node: Node) -> Value:
    """Work out a float16's bits in float32, and gather it from a table of them all."""
    x = node.inputs[0]
    require(x.dtype == np.float32 and node.output.dtype == np.float16)
    # A target that cannot gather halves gets the table in float32, and so this Cast once more.
    table = x.producer.inputs[0] if x.producer and x.producer.op == "Gather" else None
    require(table is None or table.known_shape != (2 * _INFINITE_HALF + 1,))
    size = b.Clip(b.Abs(x), min=0.0, max=2.0**16)
    # Next to a power of two the logarithm may be off by one, and both binades then give the same bits.
    logarithm = b.Mul(b.Log(b.Clip(b.Mul(size, 2.0**14), min=1.0, max=2.0**30)), 1 / math.log(2))
    binade = b.Floor(b.Clip(logarithm, min=0.0, max=30.0))
    steps_per_unit = b.Gather(2 ** np.arange(24, -7, -1, dtype=np.float32), b.cast(binade, np.int64))
    bits = b.Add(b.Round(b.Clip(b.Mul(size, steps_per_unit), min=0.0, max=2048.0)), b.Mul(binade, 1024.0))
    positive = np.arange(_INFINITE_HALF + 1, dtype=np.uint16).view(np.float16)
    position = b.Clip(b.Add(b.Mul(bits, b.Sign(x)), _INFINITE_HALF), min=0.0, max=2.0 * _INFINITE_HALF)
    return b.Gather(np.concatenate([-positive[:0:-1], positive]), b.cast(position, np.int64))


@PASS.rule("Cast", fixes=(OPERATOR, DTYPE))
def skip_half_precision(b: Builder, node: Node) -> Value:
    """Cast what a 16-bit float was made from."""
    x = node.inputs[0]
    require(x.dtype.name in ("float16", "bfloat16") and x.producer is not None and x.producer.op == "Cast")
    return widened(b, x, node.output.dtype)


@PASS.rule("Cast", fixes=OPERATOR)
def recompute_as_float(b: Builder, node: Node) -> Value:
    """Compute bools again as zeros and ones, and look integers up in tables of floats."""
    require(node.output.dtype == np.float32)
    return as_float(b, node.inputs[0])


@PASS.rule("Cast", fixes=OPERATOR, condition=Drastic('inputs with "mask" in their name hold only 0 and 1'))
def look_up_masks(b: Builder, node: Node) -> Value:
    """Look a mask of integers up in a table of two floats, for a target that cannot compute with integers."""
    require(node.output.dtype == np.float32 and any(map(is_mask, b.model.graph.inputs)))
    return as_float(b, node.inputs[0], trusts_masks=True)


@PASS.rule("Cast", fixes=(DTYPE, OPSET), fallback=True, condition=UNROUNDED_HALVES)
def recompute_halves(b: Builder, node: Node) -> Value:
    """Compute in float32 what was computed in a 16-bit float that the target cannot even cast to."""
    require(node.inputs[0].dtype.name in ("float16", "bfloat16") and node.inputs[0].producer)
    return b.cast(as_float(b, node.inputs[0]), node.output.dtype)


@PASS.rule("BitCast")
def bit_cast_integers(b: Builder, node: Node) -> Value:
    """Between integers of one width, a Cast keeps the bits as well."""
    x, dtype = node.inputs[0], node.output.dtype
    require(
        x.dtype == dtype or (x.dtype.kind in "biu" and dtype.kind in "iu"),
        "only BitCast reads a float's bits",
    )
    return b.cast(x, dtype)
