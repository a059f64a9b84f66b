"""Any tensor as float32, for a target without Cast.

No other op turns a bool into a number, so a bool is computed again, as zeros and ones, from the numbers that
were compared. An integer can be an index, so it can also be looked up in a table of floats.
"""

from __future__ import annotations

import math

import numpy as np

from legalize._schemas import is_float
from legalize.analysis.dtype_origins import has_true_dtype
from legalize.analysis.facts import is_mask, value_range
from legalize.analysis.traits import INTEGRAL, MERGING, SELECTING
from legalize.ir.builder import Builder
from legalize.ir.decline import Decline, require
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import Dim
from legalize.passes.dtypes._typed_zeros import anchored
from legalize.passes.dtypes.widening import EXACT_IN_FLOAT32, UNROUNDED_HALVES

_SELECTING = SELECTING - {"TopK"} | MERGING
_ARITHMETIC = INTEGRAL | {"ScatterND", "ScatterElements"}
"""The same on floats, unless narrow integers wrap around."""
_LARGEST = float(np.finfo(np.float32).max)
_DEEPEST_TRACE = 100
_DIGIT = 2**12
_LONGEST_TABLE = 2**16


def as_float(b: Builder, x: Value, trusts_masks: bool = False) -> Value:
    return _Tracer(b, trusts_masks).trace(x)


def truncated(b: Builder, x: Value) -> Value:
    """Rounded toward zero."""
    if value_range(x)[0] >= 0:
        return b.Floor(x)
    return b.Add(b.Floor(b.Relu(x)), b.Ceil(b.Clip(x, min=-math.inf, max=0.0)))


class _Tracer:
    def __init__(self, b: Builder, trusts_masks: bool) -> None:
        self._b, self._trusts_masks = b, trusts_masks
        self._traced: dict[Value, Value] = {}
        self._depth = 0

    def trace(self, x: Value) -> Value:
        if x.dtype == np.float32 or x.is_constant:
            return self._b.cast(x, np.float32)
        if x not in self._traced:
            require(
                self._depth < _DEEPEST_TRACE, f"'{x.name}' is too far from the numbers that it is made from"
            )
            self._depth += 1
            try:
                self._traced[x] = self._convert(x)
            finally:
                self._depth -= 1
        return self._traced[x]

    def _convert(self, x: Value) -> Value:
        node = x.producer
        is_index = x.dtype in (np.int32, np.int64)
        if is_index and x.sizes is not None and x.sizes.size == 1 and (count := self._count(x.dims()[0])):
            return self._b.reshape(count, x.shape)
        if node is not None and not node.domain:
            try:
                return self._recompute(node, x)
            except Decline:
                if not is_index:
                    raise
        require(is_index, f"without Cast, nothing turns the {x.dtype} input '{x.name}' into float32")
        return self._look_up(x)

    def _recompute(self, node: Node, x: Value) -> Value:
        b = self._b
        if node.op in ("Cast", "CastLike"):
            return self._cast(node.inputs[0], x)
        if node.op == "Shape":
            return b.concat([self._count(dim) or _decline(x) for dim in x.dims()], 0)
        if node.op == "Div" and x.dtype.kind == "i":
            return truncated(b, b.Div(*map(self.trace, node.inputs)))
        wraps = x.dtype.kind in "iu" and x.dtype.itemsize < 4
        if node.op in _SELECTING or (node.op in _ARITHMETIC and not wraps) or is_float(x.dtype):
            return self._repeat(node, x)
        return self._logic(node) if x.dtype.kind == "b" else _decline(x)

    def _repeat(self, node: Node, x: Value) -> Value:
        if x.dtype.kind != "b":
            self._b.assume(EXACT_IN_FLOAT32)
        require(not node.graphs, _no_form(x))
        position = node.outputs.index(x)
        variable = node.signature.output(position).type_variable
        operands = [
            self.trace(value) if value.name and node.signature.input(at).type_variable == variable else value
            for at, value in enumerate(node.inputs)
        ]
        result = self._b.like(node, *operands)[position]
        return result if result.dtype == np.float32 else _decline(x)

    def _cast(self, source: Value, x: Value) -> Value:
        b, number = self._b, self.trace(source)
        if source.dtype.kind == "b":
            return number
        if x.dtype.kind == "b":
            return self._step(b.Abs(number), is_whole=not is_float(source.dtype))
        if is_float(x.dtype):
            require(x.dtype.itemsize > 1, _no_form(x))
            if x.dtype.itemsize < 4:
                b.assume(UNROUNDED_HALVES)
            return number
        if x.dtype.itemsize < 4:
            low, high = value_range(source)
            require(x.dtype.kind in "iu", _no_form(x))
            held = np.iinfo(x.dtype)
            require(held.min - 1 < low and high < held.max + 1, _no_form(x))
        return truncated(b, number) if is_float(source.dtype) else number

    def _logic(self, node: Node) -> Value:
        b, operands = self._b, [self.trace(value) for value in node.inputs]
        p, q = operands[0], operands[-1]
        is_whole = not is_float(node.inputs[0].dtype)
        match node.op:
            case "Not":
                return b.Sub(1.0, p)
            case "And":
                return b.Mul(p, q)
            case "Or":
                return b.Clip(b.Add(p, q), min=0.0, max=1.0)
            case "Xor":
                return b.Abs(b.Sub(p, q))
            case "Greater" | "Less":
                return self._exceeds(*((p, q) if node.op == "Greater" else (q, p)), is_whole)
            case "LessOrEqual" | "GreaterOrEqual":
                return b.Sub(1.0, self._exceeds(*((p, q) if node.op == "LessOrEqual" else (q, p)), is_whole))
            case "Equal" if is_whole:
                return b.Sub(1.0, self._step(b.Abs(b.Sub(p, q)), is_whole))
            case "Equal":
                return b.Sub(1.0, b.Add(self._exceeds(p, q, is_whole), self._exceeds(q, p, is_whole)))
            case "IsInf":
                above = b.Mul(self._step(b.Sub(p, _LARGEST), False), float(node.attr("detect_positive")))
                return b.Add(
                    above, b.Mul(self._step(b.Sub(-_LARGEST, p), False), float(node.attr("detect_negative")))
                )
        return _decline(node.output)

    def _exceeds(self, p: Value, q: Value, is_whole: bool) -> Value:
        """One where p > q. The difference of equal infinities is NaN, so infinite constants are set apart."""
        b = self._b
        for constant, other, sign in ((q, p, 1.0), (p, q, -1.0)):
            if constant.is_constant and constant.array().size == 1 and np.isinf(constant.array()).all():
                beyond = self._step(
                    b.Sub(
                        b.constant(np.full(constant.static_shape, -_LARGEST, np.float32)), b.Mul(other, sign)
                    ),
                    False,
                )
                return b.Mul(b.Sub(1.0, beyond), float(sign * constant.array().item() < 0))
        if not is_whole and q.is_constant and p.producer and p.producer.op == "Abs":
            require(value_range(q)[1] >= 0, "without Cast, no arithmetic can tell NaN from a number")
        if not is_whole and not any(np.isfinite(value_range(each)).all() for each in (p, q)):
            # Halving leaves room to make infinities finite, and still beyond every other number.
            p, q = (b.Clip(b.Mul(each, 0.5), min=-0.75 * _LARGEST, max=0.75 * _LARGEST) for each in (p, q))
        return self._step(b.Sub(p, q), is_whole)

    def _step(self, x: Value, is_whole: bool) -> Value:
        """One where x > 0."""
        clipped = self._b.Clip(x, min=0.0, max=1.0)
        if is_whole:
            return clipped
        self._b.assume("the compared values are not NaN")
        return self._b.Ceil(clipped)

    def _count(self, dim: Dim) -> Value | None:
        """A size, as the sum of that many ones. ArgMax makes them from any numbers, NaN included."""
        b = self._b
        if isinstance(dim, int):
            return b.constant([dim], np.float32)
        for value in b.values_at_hand():
            if dim in (value.known_shape or ()) and value.dtype in (np.float32, np.int32, np.int64):
                others = [axis for axis in range(value.rank) if axis != value.shape.index(dim)]
                line = b.ReduceMax(value, axes=others, keepdims=0) if others else value
                zeros = b.ArgMax(b.unsqueeze(line, [1]), axis=1, keepdims=0)
                return b.ReduceSum(b.Gather(b.constant([1.0]), zeros), axes=[0], keepdims=1)
        return None

    def _look_up(self, x: Value) -> Value:
        b, (low, high) = self._b, value_range(x)
        if self._trusts_masks and x in b.model.graph.inputs and is_mask(x):
            low, high = 0, 1
        if low == 0 and high >= _LONGEST_TABLE and x.producer and x.producer.op in ("ArgMax", "ArgMin"):
            if math.isinf(high):
                b.assume("the searched axis has at most 65,536 elements")
                high = _LONGEST_TABLE - 1
            return b.Gather(np.arange(int(high) + 1, dtype=np.float32), x)
        if low >= 0 and high < _LONGEST_TABLE:
            return b.Gather(np.arange(int(high) + 1, dtype=np.float32), x)
        # Digits take arithmetic with constants, which a true integer could only do by way of this function.
        if has_true_dtype(x):
            sizes = () if x.sizes is None else x.dims()
            raise Decline(f"without Cast, nothing turns the unbounded '{x.name}' into float32", sizes)
        b.assume("integers stay below 2^23")
        digits, offset = np.arange(_DIGIT), _DIGIT**2 // 2
        shifted = b.Add(x, [offset])
        upper = b.Div(shifted, [_DIGIT])  # only ever an index, so it is truncated even if held as a float
        lower = b.Sub(shifted, b.Gather((digits * _DIGIT).astype(x.dtype), upper))
        total = b.Add(
            anchored(b, b.Gather((digits * _DIGIT - offset).astype(np.float32), upper)),
            b.Gather(digits.astype(np.float32), lower),
        )
        return b.reshape(total, []) if x.known_shape == () else total


def _no_form(x: Value) -> str:
    return f"without Cast, nothing turns the {x.dtype} result of {x.producer} into float32"


def _decline(x: Value) -> Value:
    raise Decline(_no_form(x))
