"""Operations on bits as integer arithmetic, in two's complement."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np

from legalize.analysis.facts import value_range
from legalize.executor.registry import Array
from legalize.ir.builder import Builder
from legalize.ir.decline import require
from legalize.ir.faults import (
    DTYPE,
    OPERATOR,
    OPSET,
)
from legalize.ir.graph import Node, Value
from legalize.passes.elementwise._operands import holds_all_as_float32, is_unavailable, number_beside
from legalize.rewrite.rules import Pass

PASS = Pass("bitwise", "Write operations on bits as integer arithmetic")

_EXACT_IN_FLOAT32 = 2**24
_BITS_PER_SUM = 32
"""Some runtimes add integers up as doubles."""


@PASS.rule("BitwiseNot")
def bitwise_not(b: Builder, node: Node) -> Value:
    """Subtract from the number whose bits are all set."""
    x = node.inputs[0]
    _require_every_bit(b, x)
    return b.cast(b.Sub(np.invert(np.zeros((), x.dtype)).item(), _at_least_32_bits(b, x)), x.dtype)


@PASS.rule("BitwiseAnd")
def low_bits_as_mod(b: Builder, node: Node) -> Value:
    """A mask of the lowest bits leaves the remainder by a power of two."""
    x, mask = node.inputs[::-1] if node.inputs[0].is_constant else node.inputs
    modulus = number_beside(mask, x) + 1
    require(0 < modulus <= np.iinfo(x.dtype).max and modulus.bit_count() == 1)
    _require_every_bit(b, x)
    return b.Mod(x, modulus, fmod=0)


@PASS.rule("BitwiseAnd")
def bitwise_and(b: Builder, node: Node) -> Value:
    """Lay the bits out along a new axis, multiply them, and add up what each is worth."""
    _require_every_bit(b, *node.inputs)
    dtype, axis = node.output.dtype, node.output.rank
    lows, highs = zip(*map(value_range, node.inputs), strict=True)
    if min(lows) >= 0 and max(highs) <= 1:
        return b.Mul(*node.inputs)
    operands = [b.cast(x, np.int64) if dtype.itemsize < 8 else x for x in node.inputs]
    width = 8 * dtype.itemsize - (dtype.kind == "i")
    if min(lows) >= 0:
        width = int(min(*highs, 2**width - 1)).bit_length() or 1
    worths = np.array([2**place for place in range(width)], operands[0].dtype)
    if min(lows) >= 0 or dtype.kind == "u":
        return b.cast(_common_bits(b, operands, worths, axis), dtype)
    signs, sign_worth = [_sign_bit(b, x) for x in operands], -(2**width)
    rests = [b.Sub(x, b.Mul(sign, sign_worth)) for x, sign in zip(operands, signs, strict=True)]
    return b.cast(b.Add(_common_bits(b, rests, worths, axis), b.Mul(b.Mul(*signs), sign_worth)), dtype)


@PASS.rule("BitwiseOr", "BitwiseXor")
def bitwise_or(b: Builder, node: Node) -> Value:
    """Add the operands, with their common bits counted once for Or and not at all for Xor."""
    left, right, common = (_at_least_32_bits(b, x) for x in (*node.inputs, b.BitwiseAnd(*node.inputs)))
    total = b.Add(b.Sub(left, common), right if node.op == "BitwiseOr" else b.Sub(right, common))
    return b.cast(total, node.output.dtype)


@PASS.rule("BitShift", fixes=(OPERATOR, OPSET))
def shift_as_product(b: Builder, node: Node) -> Value:
    """Multiply by a power of two, or divide by it rounding down."""
    x, amount = node.inputs
    require(is_unavailable(b, node) or not amount.is_constant or amount.array().max() >= 8 * x.dtype.itemsize)
    require(is_unavailable(b, node) or node.version >= 28)
    _require_every_bit(b, x, node.output if node.attr("direction") == "LEFT" else x)
    width = 8 * x.dtype.itemsize
    powers = np.left_shift(np.ones(width, x.dtype), np.arange(width, dtype=x.dtype))
    # The ends of each table stand for amounts below 0 and from the width on, which shift everything out.
    index = b.Add(b.Clip(b.cast(amount, np.int64), min=-1, max=width), 1)
    if node.attr("direction") == "LEFT":
        return b.Mul(x, b.Gather(np.pad(powers, 1), index))
    quotient_by = b.Gather(np.pad(powers, 1, constant_values=powers[-1]), index)
    if x.dtype.kind == "u":
        return b.Mul(b.Div(x, quotient_by), b.Gather(np.pad(np.ones_like(powers), 1), index))
    sign = _sign_bit(b, x)
    return b.Sub(b.Div(b.Add(x, sign), quotient_by), sign)


def _require_every_bit(b: Builder, *values: Value) -> None:
    if holds_all_as_float32(b) or DTYPE in b.caveats:
        small = all(abs(bound) <= _EXACT_IN_FLOAT32 for value in values for bound in value_range(value))
        held = "as float32" if holds_all_as_float32(b) else "in 32 bits, or as floats"
        require(small, f"the target holds integers {held}, which loses the low bits of large ones")


def _at_least_32_bits(b: Builder, x: Value) -> Value:
    """Opset 14 has arithmetic on narrower integers, but runtimes were slow to follow."""
    return b.cast(x, np.int32) if x.dtype.itemsize < 4 else x


def _sign_bit(b: Builder, x: Value) -> Value:
    return b.cast(b.Less(x, 0), x.dtype)


def _common_bits(b: Builder, operands: Sequence[Value], worths: Array, axis: int) -> Value:
    """The And of numbers that are not negative."""
    sums = []
    for start in range(0, len(worths), _BITS_PER_SUM):
        group = worths[start : start + _BITS_PER_SUM]
        shifted = [b.Div(b.Unsqueeze(x, axes=[x.rank]), group) for x in operands]
        bits = [b.Sub(each, b.Mul(b.Div(each, 2), 2)) for each in shifted]
        sums.append(b.ReduceSum(b.Mul(b.Mul(*bits), group), axes=[axis], keepdims=0))
    return reduce(b.Add, sums)
