"""What a tensor can hold, from how it is computed: bounds, wholeness, infinity and NaN. A query writes nothing.

Integers of 32 and 64 bits are taken not to overflow, and a float that is cast to one to fit it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from weakref import WeakKeyDictionary

import numpy as np

from legalize._schemas import is_float
from legalize.analysis.op_facts import UNKNOWN, Facts, between, derive, either, held_in, sources
from legalize.analysis.traits import PICKING
from legalize.io.weights import Weight
from legalize.ir.decline import Decline
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import bounds

Range = tuple[float, float]

ROUNDING_OFFSET = 1.5 * 2**23
"""Added to a float32 of less than 2^22, it leaves no room for a fraction."""
STEP_EXPONENT = 2.0**-100
"""Any positive float32 to this power is 1."""

_NEAREST, _NEAR, _FAR = 12, 96, 4096
"""How many computed values a query looks at."""
_HUGE = 1e30
_MASK_DISTANCE = 32
_LARGEST_SCANNED_BYTES = 2**24
_PASSING_INFINITY = PICKING | {
    *("ReduceMax", "ReduceMin", "Max", "Min", "Where", "Concat", "Pad", "Cast"),
    *("Add", "Sub", "Mul", "Sum", "Neg", "Abs", "Pow", "LogSoftmax"),
}
_scanned: WeakKeyDictionary[Weight, Facts] = WeakKeyDictionary()
"""A weight never changes, and may take long to load."""


Granted = Callable[[Value], Facts]
"""Adds what the caller has other grounds for."""


def facts_of(value: Value, granted: Granted | None = None) -> Facts:
    return _within(value, _NEAR, granted)


def is_provable(claim: Callable[[Facts], bool], value: Value, granted: Granted | None = None) -> bool:
    """Follows longer computations than `facts_of`, and scans large constants, but only if it must."""
    return any(claim(_within(value, most, granted)) for most in (_NEAREST, _NEAR, _FAR))


def _within(value: Value, most: int, granted: Granted | None) -> Facts:
    if value.weight is not None:
        return _of_weight(value.weight)
    known: dict[Value, Facts] = {}
    lookup = _lookup(known, math.inf if most == _FAR else _LARGEST_SCANNED_BYTES)
    for each in _ancestors(value, most):
        known[each] = _of_result(each.producer, each, lookup)
        if granted:
            known[each] &= granted(each)
    return lookup(value)


def value_range(value: Value) -> Range:
    """The least and the greatest possible element. Either may be infinite."""
    return facts_of(value)[:2]


def is_whole(value: Value) -> bool:
    """Whether every element is provably a whole number."""
    return value.dtype.kind in "iub" or is_provable(lambda facts: facts.is_whole, value)


def swept(nodes: Iterable[Node], earlier: Mapping[Value, Facts] | None = None) -> dict[Value, Facts]:
    """The facts of all that the nodes compute, in their order, added to those found earlier."""
    known = dict(earlier or {})
    lookup = _lookup(known)
    for node in nodes:
        for value in node.outputs:
            if value.name and not value.is_constant and (found := _of_result(node, value, lookup)) != UNKNOWN:
                known[value] = known[value] & found if value in known else found
    return known


def is_mask(value: Value) -> bool:
    """Whether the name of this input of the model says that it holds only 0 and 1."""
    return "mask" in value.name.lower() and value.dtype.kind != "O"


def is_masked(value: Value, *, thorough: bool = False, or_scaled: bool = False) -> bool:
    """Whether an infinite constant nearby, such as a mask, can reach the value. Inputs are taken to be finite.

    With `or_scaled`, so can a product with a constant that is large enough to make everyday numbers overflow.
    """
    found, seen = [value], {value}
    for each in found:
        if each.known_dtype is None or not is_float(each.dtype):
            continue
        if each.weight is not None:
            if each.weight.nbytes <= _LARGEST_SCANNED_BYTES and _of_weight(each.weight).may_be_infinite:
                return True
        elif (node := each.producer) is not None and len(found) < (_FAR if thorough else _MASK_DISTANCE):
            if _fills_with_infinity(node) or (or_scaled and _scales_to_infinity(node)):
                return True
            passed = _passing_infinity(node)
            found += [source for source in passed if source not in seen]
            seen.update(passed)
    return False


def _scales_to_infinity(node: Node) -> bool:
    factors = (facts_of(each) for each in node.inputs if each.is_constant) if node.op == "Mul" else ()
    return (
        any(max(-each.low, each.high) > _HUGE for each in factors) and facts_of(node.output).may_be_infinite
    )


def _passing_infinity(node: Node) -> list[Value]:
    """The inputs whose infinities can reach the result. Of a Clip written as Min and Max, only the bounds can."""
    inner = node.inputs[0].producer if node.op == "Min" and len(node.inputs) > 1 else None
    if inner is not None and inner.op == "Max" and len(inner.inputs) > 1:
        return [*inner.inputs[1:], *node.inputs[1:]]
    return node.inputs if node.op in _PASSING_INFINITY else []


def _fills_with_infinity(node: Node) -> bool:
    if node.op == "Clip":
        return bool(node.attrs.get("min") == math.inf or node.attrs.get("max") == -math.inf)
    return node.op in ("Pad", "ConstantOfShape") and bool(np.isinf(node.attrs.get("value", 0)).any())


def _ancestors(value: Value, most: int) -> list[Value]:
    """The nearest values whose facts bear on this one's, each after its own sources."""
    near, needs = [value], dict[Value, list[Value]]()
    for each in near:
        if each not in needs and len(needs) < most and not each.is_constant:
            node = each.producer
            needs[each] = [] if node is None or each.sizes is not None else list(sources(node, each))
            near += needs[each]
    order, path = [], [value] if value in needs else []
    entered = set(path)
    while path:
        if not needs[path[-1]]:
            order.append(path.pop())
        elif (source := needs[path[-1]].pop()) in needs and source not in entered:
            entered.add(source)
            path.append(source)
    return order


def _lookup(
    known: Mapping[Value, Facts], largest_scanned: float = _LARGEST_SCANNED_BYTES
) -> Callable[[Value], Facts]:
    def lookup(value: Value) -> Facts:
        if value.weight is not None and value.weight.nbytes <= largest_scanned:
            return _of_weight(value.weight)
        return known.get(value) or _of_result(None, value, lookup)

    return lookup


def _of_result(node: Node | None, value: Value, lookup: Callable[[Value], Facts]) -> Facts:
    if value.known_dtype is None:
        return UNKNOWN
    if value.sizes is not None:
        return held_in(value.dtype, either(between(*bounds(dim)) for dim in value.dims()))
    try:
        return held_in(value.dtype, UNKNOWN if node is None else derive(node, value, lookup))
    except Decline:
        return held_in(value.dtype, UNKNOWN)


def _of_weight(weight: Weight) -> Facts:
    if (found := _scanned.get(weight)) is None:
        found = _scanned[weight] = _scan(weight)
    return found


def _scan(weight: Weight) -> Facts:
    if weight.dtype.kind in "Oc":
        return held_in(weight.dtype, UNKNOWN)
    if not (array := weight.load()).size:
        return between(0, 0)
    if weight.dtype.kind in "iub":
        return between(float(array.min()), float(array.max()))
    array = array.astype(np.float32) if array.itemsize < 4 else array
    is_nan = np.isnan(array)
    if not (numbers := array[~is_nan] if is_nan.any() else array).size:
        return Facts(may_be_infinite=False)
    low, high = float(numbers.min()), float(numbers.max())
    has_infinity = math.isinf(low) or math.isinf(high)
    return Facts(low, high, bool((np.floor(numbers) == numbers).all()), has_infinity, bool(is_nan.any()))
