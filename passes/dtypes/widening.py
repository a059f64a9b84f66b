"""Running any op in a dtype that the target has for it, between Casts."""

from __future__ import annotations

from typing import Any

import numpy as np

from legalize._schemas import is_float, signature
from legalize.ir.builder import Builder
from legalize.ir.decline import Decline, require
from legalize.ir.faults import (
    DTYPE,
    OPSET,
)
from legalize.ir.graph import Node, Value
from legalize.rewrite.rules import Drastic, Pass

PASS = Pass("dtypes", "Compute in a dtype that the target has")

EXACT_IN_FLOAT32 = "integers stay below 2^24, and doubles need no more than float32's range and precision"
UNROUNDED_HALVES = Drastic(
    "the model does not rely on float16's rounding or overflow, since it now computes in float32"
)
ROUNDED_TO_HALVES = (
    "an approximation in float16: each result keeps about three digits, and must stay below 65504"
)

_FAULTS = (DTYPE, OPSET)
_ABOUT_DTYPES = {
    *("Cast", "CastLike", "BitCast", "QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear"),
    *("BitShift", "EyeLike", "Bernoulli", "RandomUniformLike", "RandomNormalLike"),
}
"""Ops whose meaning changes with the dtype of an operand."""


@PASS.rule(fixes=_FAULTS)
def narrow_floats_through_float32(b: Builder, node: Node) -> list[Value]:
    """Compute on bools, float16 and other narrow floats as float32."""
    dtype = _missing_dtype(b, node)
    require(dtype.kind == "b" or (is_float(dtype) and dtype.itemsize < 4))
    return compute_in(b, node, np.float32)


@PASS.rule(fixes=_FAULTS)
def narrow_integers_through_int32(b: Builder, node: Node) -> list[Value]:
    """Compute on bools and narrow integers as int32."""
    dtype = _missing_dtype(b, node)
    require(not is_float(dtype) and dtype.itemsize < 4)
    return compute_in(b, node, np.int32)


@PASS.rule(fixes=_FAULTS)
def integers_through_int64(b: Builder, node: Node) -> list[Value]:
    """Compute on unsigned integers as int64."""
    dtype = _missing_dtype(b, node)
    require(dtype in (np.uint32, np.uint64))
    if dtype == np.uint64:
        b.assume("uint64 values stay below 2^63")
    return compute_in(b, node, np.int64)


@PASS.rule(fixes=_FAULTS, fallback=True, condition=EXACT_IN_FLOAT32)
def through_float32(b: Builder, node: Node) -> list[Value]:
    """Compute on integers and doubles as float32."""
    _missing_dtype(b, node)
    require(node.attrs.get("reduction") != "mean" or is_float(node.data_type))  # that of integers rounds down
    return compute_in(b, node, np.float32)


@PASS.rule(fixes=DTYPE, condition=ROUNDED_TO_HALVES)
def through_float16(b: Builder, node: Node) -> list[Value]:
    """Compute on float32 as float16, where the target has the op in no wider float."""
    allowed = b.faults.allowed(DTYPE)
    require(node.data_type == np.float32 and np.dtype(np.float16) in allowed and not node.output.is_constant)
    for value in node.inputs:
        if value.is_constant and value.dtype == np.float32:
            magnitudes = np.abs(value.array())
            fits = (magnitudes <= np.finfo(np.float16).max) | ~np.isfinite(magnitudes)
            require(fits.all(), f"the constant '{value.name}' is too large for float16")
    return compute_in(b, node, np.float16)


@PASS.rule("Cast", fixes=DTYPE)
def cast_past_wider_float(b: Builder, node: Node) -> Value:
    """Cast from where a float was widened, which changed no value."""
    require((source := _before_widening(node.inputs[0])) is not node.inputs[0])
    return b.cast(source, node.output.dtype)


def _before_widening(x: Value) -> Value:
    if (cast := x.producer) is None or cast.op != "Cast" or x.known_dtype not in (np.float32, np.float64):
        return x
    source = cast.inputs[0]
    return source if source.known_dtype in (np.float16, np.float32) and source.dtype < x.dtype else x


def _missing_dtype(b: Builder, node: Node) -> np.dtype[Any]:
    """The dtype that the node computes in, if the target or its opset lacks it for this op."""
    dtype, schema = node.data_type, signature(node.op, b.model.opset)
    if dtype is None or dtype.kind in "Oc" or not node.inputs:
        raise Decline()
    if DTYPE not in b.faults:
        position = [value.known_dtype for value in node.inputs].index(dtype) if _has(node, dtype) else 0
        require(schema is not None and dtype not in schema.input(position).dtypes)
    return dtype


def _has(node: Node, dtype: np.dtype[Any]) -> bool:
    return any(value.known_dtype == dtype for value in node.inputs)


def compute_in(b: Builder, node: Node, dtype: Any) -> list[Value]:
    """The same op on operands of another dtype, with its results cast back."""
    own = node.data_type
    require(own is not None and own != dtype and _has(node, own) and node.op not in _ABOUT_DTYPES)
    require(not node.graphs and all(value.container is None for value in node.operands))
    require(
        not (node.op == "Mod" and is_float(np.dtype(dtype)) and not is_float(own) and not node.attr("fmod"))
    )
    main = node.signature.input({"Where": 1, "OneHot": 2}.get(node.op, 0)).type_variable

    def follows(position: int) -> bool:
        """Some inputs, such as the scales of Resize, have their dtype whatever the op computes in."""
        formal = node.signature.input(position)
        return formal.type_variable == main or (is_float(own) and np.dtype(dtype) in formal.dtypes)

    operands = [
        widened(b, value, dtype) if value.known_dtype == own and follows(at) else value
        for at, value in enumerate(node.inputs)
    ]
    results = b.like(node, *operands)
    return [
        b.cast(new, old.dtype) if old.name else new for new, old in zip(results, node.outputs, strict=False)
    ]


def widened(b: Builder, x: Value, dtype: Any) -> Value:
    """A Cast, unless it would only undo one between float32 and a 16-bit float."""
    if dtype == np.float16:
        return b.cast(_before_widening(x), dtype)
    cast = x.producer
    if (
        cast is not None
        and cast.op == "Cast"
        and x.dtype.name in ("float16", "bfloat16")
        and not x.is_constant
    ):
        b.assume(UNROUNDED_HALVES)
        return b.cast(cast.inputs[0], dtype)
    return b.cast(x, dtype)
