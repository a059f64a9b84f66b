"""What each op makes of the facts of its inputs."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from legalize._schemas import DType, is_float
from legalize.analysis.traits import INTEGRAL, MERGING, PICKING, selected_input
from legalize.ir.decline import require
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import Dim, bounds

_INF = math.inf
_FLATTENING_EXPONENT = 2.0**-40
"""Any positive, finite float32 to a positive power up to this one is 1."""


class Facts(NamedTuple):
    """What holds for every element of a tensor in every run. The default says nothing."""

    low: float = -_INF
    high: float = _INF
    """The bounds hold for all but NaN. One that is infinite does not say that an element can be."""
    is_whole: bool = False
    """Whether no element has a fraction."""
    may_be_infinite: bool = True
    may_be_nan: bool = True

    @property
    def is_finite(self) -> bool:
        return not (self.may_be_infinite or self.may_be_nan)

    @property
    def is_truth(self) -> bool:
        """Whether every number is 0 or 1."""
        return self.is_whole and self.low >= 0 and self.high <= 1

    def __and__(self, other: Facts) -> Facts:
        """All that either says of one tensor."""
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Facts(
            *((low, high) if low <= high else (self.low, self.high)),
            self.is_whole or other.is_whole,
            self.may_be_infinite and other.may_be_infinite,
            self.may_be_nan and other.may_be_nan,
        )


UNKNOWN = Facts()
Lookup = Callable[[Value], Facts]


def between(low: float, high: float, is_whole: bool = True) -> Facts:
    return Facts(low, high, is_whole, False, False)


def exactly(number: float) -> Facts:
    if math.isnan(number):
        return UNKNOWN
    return Facts(number, number, math.isinf(number) or number % 1 == 0, math.isinf(number), False)


def either(choices: Iterable[Facts]) -> Facts:
    lows, highs, wholes, infinities, nans = zip(*(list(choices) or [exactly(0)]), strict=True)
    return Facts(min(lows), max(highs), all(wholes), any(infinities), any(nans))


def sources(node: Node, result: Value) -> Sequence[Value]:
    """The inputs whose facts `derive` may ask for."""
    if node.domain:
        return ()
    if result.known_dtype == np.bool_:
        return node.inputs if node.op in _LOGIC or _tests_for_nan(node) else ()
    if selected_input(node, result) is not None:
        return node.inputs[:1]
    is_known = node.op in _ELEMENTWISE or node.op in MERGING or node.op in _READING_INPUTS
    return node.inputs if is_known else ()


def derive(node: Node, result: Value, facts: Lookup) -> Facts:
    """Before the result's dtype is taken into account. Declines for want of a shape or a constant."""
    if node.domain:
        return UNKNOWN
    if result.dtype.kind == "b":
        return _truth(node, facts)
    if (source := selected_input(node, result)) is not None:
        return (
            either([facts(source), exactly(-_INF), exactly(_INF)])
            if _may_select_nothing(node)
            else facts(source)
        )
    if node.op in _ELEMENTWISE:
        return _ELEMENTWISE[node.op](*map(facts, node.inputs))
    if node.op in MERGING:
        return _merged(node, facts)
    match node.op:
        case "ArgMax" | "ArgMin" | "TopK":
            return between(0, bounds(_searched_size(node))[1] - 1)
        case "Shape" | "Size" | "NonZero":
            return between(0, _INF)
        case "RandomUniform":
            return between(node.attr("low"), node.attr("high"), is_whole=False)
        case "Div":
            return _quotient(facts(node.inputs[0]), facts(node.inputs[1]), is_float(result.dtype))
        case "Pow" if result.dtype == np.float32:
            return _power(*map(facts, node.inputs))
        case "LeakyRelu":
            x = facts(node.inputs[0])
            below = _product(_least(x, exactly(0)), exactly(node.attr("alpha")))
            return either([_greatest(x, exactly(0)), below])
        case "Mod" if not is_float(result.dtype) and not node.attr("fmod"):
            divisor = facts(node.inputs[1])
            return between(0, divisor.high) if divisor.low > 0 else UNKNOWN
        case "ReduceSum" | "CumSum" | "Range":
            terms = either(map(facts, node.inputs[::2] if node.op == "Range" else node.inputs[:1]))
            return Facts(0 if terms.low >= 0 else -_INF, _INF, terms.is_whole)
        case "MatMul" | "ReduceProd":  # weights come last, so that they are seldom read
            factors = sorted(node.inputs[: 1 + (node.op == "MatMul")], key=lambda each: each.is_constant)
            return Facts(is_whole=all(facts(each).is_whole for each in factors))
    return UNKNOWN


def _truth(node: Node, facts: Lookup) -> Facts:
    if _tests_for_nan(node):
        return UNKNOWN if facts(node.inputs[0]).may_be_nan else exactly(float(node.op == "Equal"))
    return _LOGIC[node.op](*map(facts, node.inputs)) if node.op in _LOGIC else UNKNOWN


def _tests_for_nan(node: Node) -> bool:
    return node.op == "IsNaN" or (node.op == "Equal" and node.inputs[0] is node.inputs[1])


def held_in(dtype: DType, facts: Facts) -> Facts:
    """What remains true once the numbers are rounded to the dtype, and what the dtype adds."""
    if dtype.kind == "b":
        return between(0, 1) & facts
    if dtype.kind in "iu":
        return _as_integers(dtype, facts)
    if facts == UNKNOWN or not is_float(dtype) or dtype.itemsize < 2:
        return UNKNOWN
    with np.errstate(over="ignore"):
        low, high = np.array([facts.low, facts.high]).astype(dtype).astype(float).tolist()
    is_bounded = math.isfinite(low) and math.isfinite(high)
    overflows = dtype.itemsize < 4 or (math.isinf(low), math.isinf(high)) != tuple(map(math.isinf, facts[:2]))
    is_whole = facts.is_whole or (low == high and exactly(low).is_whole)
    return Facts(
        low, high, is_whole, not is_bounded and (facts.may_be_infinite or overflows), facts.may_be_nan
    )


def _as_integers(dtype: DType, facts: Facts) -> Facts:
    """Integers wrap around, so bounds that do not fit say nothing. Wide ones are taken not to grow that far."""
    low, high = (each if math.isinf(each) else float(math.trunc(each)) for each in facts[:2])
    least, most = _INTEGER_BOUNDS[dtype]
    if dtype.itemsize < 4:
        return between(low, high) if least <= low and high <= most else between(least, most)
    if -_INF < low < least or most < high < _INF or low == _INF or high == -_INF or low < 0 == least:
        return between(-_INF if least else 0, _INF)
    return between(low, high)


_INTEGER_BOUNDS = {
    np.dtype(name): (np.iinfo(name).min, np.iinfo(name).max)
    for name in (f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
}


def _may_select_nothing(node: Node) -> bool:
    """The extreme of no elements is infinite."""
    if node.op in PICKING or node.op == "TopK":
        return False
    if node.op == "MaxPool":
        is_padded = any(node.attr("pads", ())) or node.attr("auto_pad") not in ("NOTSET", "VALID")
        is_wide = max(node.attr("pads", ()), default=0) >= min(node.attr("kernel_shape"))
        return is_wide or (is_padded and max(node.attr("dilations", [1])) > 1) or bool(node.attr("ceil_mode"))
    return any(bounds(dim)[1] < 1 for dim in node.inputs[0].known_shape or ())


def _merged(node: Node, facts: Lookup) -> Facts:
    def given(default: float, *names: str) -> Facts:
        found = next((each for name in names if (each := node.arg(name)) is not None), default)
        return facts(found) if isinstance(found, Value) else exactly(found)

    match node.op:
        case "Min" | "Max":
            return (_least if node.op == "Min" else _greatest)(*map(facts, node.inputs))
        case "Clip":
            x = facts(node.inputs[0])
            x = x if node.arg("min") is None else _greatest(x, given(0, "min"))
            return x if node.arg("max") is None else _least(x, given(0, "max"))
        case "Pad" | "Trilu":
            fill = [given(0, "constant_value", "value")] * (node.attr("mode", "constant") == "constant")
            return either([facts(node.inputs[0]), *fill])
    return either(map(facts, node.inputs[node.op == "Where" :]))


def _least(*operands: Facts) -> Facts:
    return either(operands)._replace(high=min(each.high for each in operands))


def _greatest(*operands: Facts) -> Facts:
    return either(operands)._replace(low=max(each.low for each in operands))


def _calculated(corners: Sequence[float], a: Facts, b: Facts, is_whole: bool) -> Facts:
    """Where a bound is infinite, so may a result be. Infinite operands can make NaN."""
    is_defined = not any(map(math.isnan, corners))
    low, high = (min(corners), max(corners)) if is_defined else (-_INF, _INF)
    return Facts(low, high, is_whole, True, not (a.is_finite and b.is_finite))


def _sum(a: Facts, b: Facts) -> Facts:
    return _calculated([a.low + b.low, a.high + b.high], a, b, a.is_whole and b.is_whole)


def _negated(a: Facts) -> Facts:
    return a._replace(low=-a.high, high=-a.low)


def _product(a: Facts, b: Facts) -> Facts:
    corners = [x * y if x and y else 0 for x in a[:2] for y in b[:2]]
    return _calculated(corners, a, b, a.is_whole and b.is_whole)


def _quotient(a: Facts, b: Facts, of_floats: bool) -> Facts:
    if b.low <= 0 <= b.high:  # a float that is never below 0 may still be -0, which turns the sign
        return Facts(0) if min(a.low, b.low) >= 0 and not of_floats else UNKNOWN
    return _calculated([0 if math.isinf(y) else x / y for x in a[:2] for y in b[:2]], a, b, False)


def _power(base: Facts, exponent: Facts) -> Facts:
    if exponent.low == exponent.high == 0 and not exponent.may_be_nan:
        return exactly(1)
    if 0 < exponent.low <= exponent.high <= _FLATTENING_EXPONENT:
        is_defined = base.low >= 0 and not (base.may_be_nan or exponent.may_be_nan)
        return Facts(0, _INF if base.may_be_infinite else 1, True, True, not is_defined)
    return UNKNOWN


def _rounded(function: Callable[[float], float]) -> Callable[[Facts], Facts]:
    return lambda a: a._replace(low=float(function(a.low)), high=float(function(a.high)), is_whole=True)


def _squashed(low: float, is_whole: bool = False) -> Callable[[Facts], Facts]:
    return lambda a: Facts(low, 1, is_whole, False, a.may_be_nan)


_ELEMENTWISE: dict[str, Callable[..., Facts]] = {
    "Add": _sum,
    "Sub": lambda a, b: _sum(a, _negated(b)),
    "Mul": _product,
    "Neg": _negated,
    "Abs": lambda a: a._replace(low=max(a.low, -a.high, 0), high=max(-a.low, a.high)),
    "Relu": lambda a: _greatest(a, exactly(0)),
    "Floor": _rounded(np.floor),
    "Ceil": _rounded(np.ceil),
    "Round": _rounded(np.round),
    "Cast": lambda a: a,
    "Sigmoid": _squashed(0),
    "Tanh": _squashed(-1),
    "Sign": _squashed(-1, is_whole=True),
    **dict.fromkeys(("HardSigmoid", "Softmax"), lambda a: Facts(0, 1, False, False, not a.is_finite)),
}
"""Ops whose facts follow from those of their inputs alone."""
_LOGIC: dict[str, Callable[..., Facts]] = {
    "Not": lambda a: between(1 - a.high, 1 - a.low),
    "And": lambda a, b: between(min(a.low, b.low), min(a.high, b.high)),
    "Or": lambda a, b: between(max(a.low, b.low), max(a.high, b.high)),
    "Cast": lambda a: a if a.is_truth and not a.may_be_nan else UNKNOWN,
}
"""Likewise for truth values, as 0 and 1."""
_READING_INPUTS = INTEGRAL | {"Div", "Pow", "LeakyRelu", "Mod"}


def _searched_size(node: Node) -> Dim:
    """Declines for an invalid axis, which running the node will report."""
    shape, axis = node.inputs[0].shape, node.axis()
    require(0 <= axis < len(shape))
    return shape[axis]
