"""Which inputs of a node may be given other values, and which numbers mean something to it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from legalize.analysis.op_facts import Facts
from legalize.analysis.shape_rules import BROADCASTING_OPS
from legalize.analysis.traits import COMPARING
from legalize.executor.program import Program
from legalize.ir.graph import Value
from legalize.ir.programs import FrozenNode
from legalize.rewrite.situations import is_setting
from legalize.verification.filling import Operand
from legalize.verification.input_uses import LABELLED, SCATTERING, index_range
from legalize.verification.premises import Premises
from legalize.verification.samples import Recipe, valid_indices

_MOST_CONSTANTS = 24

_WITH_PARAMETERS = {
    *("Resize", "Upsample", "OneHot", "QuantizeLinear", "DequantizeLinear", "Dropout", "MaxUnpool"),
    *("RoiAlign", "MaxRoiPool", "NonMaxSuppression", "Reshape", "Expand", "Tile", "Slice"),
}
"""Ops whose inputs after the first have a narrow range of valid values."""
_ONLY_PARAMETERS = {
    "Range",
    "ConstantOfShape",
    "HannWindow",
    "HammingWindow",
    "BlackmanWindow",
    "MelWeightMatrix",
}
_OFFSETS = {("Trilu", 1), ("Slice", 1), ("Slice", 2)}
"""Parameters for which every integer is valid."""


def operands_of(
    node: FrozenNode, inputs: Mapping[Value, Any], recipe: Recipe, premises: Premises
) -> list[Operand]:
    found: dict[Value, Operand | None] = {}
    for position, value in enumerate(node.inputs):
        if value is not None and is_variable(value, inputs):
            operand = _operand(node, position, inputs[value], recipe, premises.of(value))
            # A tensor that has two roles must suit the narrower one.
            if value not in found or operand is None or (operand.is_index and found[value] is not None):
                found[value] = operand
    for value in node.reads():
        if value not in found and is_variable(value, inputs) and inputs[value].dtype.kind in "fb":
            found[value] = _within(premises.of(value), value, inputs[value])  # read by a subgraph
    return [each for each in found.values() if each is not None]


def is_variable(value: Value, inputs: Mapping[Value, Any]) -> bool:
    array = inputs.get(value)
    if value.is_constant or value.sizes is not None or not isinstance(array, np.ndarray):
        return False
    return array.size > 0 and array.dtype.kind in "fiub" and array.dtype.type.__module__ == "numpy"


def _operand(node: FrozenNode, position: int, like: Any, recipe: Recipe, facts: Facts) -> Operand | None:
    value, (low, high) = node.inputs[position], facts[:2]
    assert value is not None
    if allowed := index_range(node.source, position):
        first, last = valid_indices([allowed], recipe)
        is_distinct = node.op in SCATTERING and node.attributes.get("reduction", "none") == "none"
        if (
            node.op == "Loop"
            or max(low, first) > min(high, last)
            or (is_distinct and (low > 0 or high < last))
        ):
            return None
        also = [each for each in _valid_beyond(node, first, last) if low <= each <= high]
        return Operand(value, like, max(low, first), min(high, last), True, True, is_distinct, also)
    if (node.op, position) in _OFFSETS:
        return Operand(value, like, max(low, -99), min(high, 99))
    if node.op in _ONLY_PARAMETERS or (position and node.op in _WITH_PARAMETERS):
        return None
    if like.dtype.kind in "iu" and not _is_data(node, position):
        return None
    return _within(facts, value, like)


def _within(facts: Facts, value: Value, like: Any) -> Operand:
    is_whole = facts.is_whole and like.dtype.kind == "f"
    return Operand(value, like, facts.low, facts.high, is_whole, is_finite=facts.is_finite)


def _valid_beyond(node: FrozenNode, first: int, last: int) -> list[int]:
    """Indices out of range to which the op gives a meaning."""
    if node.op == "OneHot" and node.version >= 11:
        return [last + 1, *[first - 1] * (node.source.inputs[0].dtype.kind != "u")]
    return (
        [node.attributes["ignore_index"]] if node.op in LABELLED and "ignore_index" in node.attributes else []
    )


def _is_data(node: FrozenNode, position: int) -> bool:
    if node.source.graphs or node.domain:
        return False
    parameters = node.source.signature
    is_like_the_first = parameters.input(position).type_variable == parameters.input(0).type_variable
    return is_like_the_first or node.op in (*BROADCASTING_OPS, "MatMulInteger", "ConvInteger")


def ties_with_constants(node: FrozenNode, operands: Sequence[Operand]) -> dict[Value, Any]:
    """Contents that equal a constant operand in every place, however many different elements it has."""
    constants = [value for value in node.inputs if value is not None and value.is_constant]
    if node.op not in (*COMPARING, "Min", "Max", "Sub", "Div", "Mod") or not constants:
        return {}
    return {
        each.value: replace(each, like=np.broadcast_to(constants[0].array(), each.like.shape)).bounded()
        for each in operands
        if np.broadcast_shapes(constants[0].static_shape, each.like.shape) == each.like.shape
    }


def constants_of(nodes: Iterable[FrozenNode]) -> list[float]:
    """The numbers among the nodes' small constants and float attributes, defaults included."""
    return list(dict.fromkeys(number for node in nodes for number in _numbers(node)))[:_MOST_CONSTANTS]


def _numbers(node: FrozenNode) -> Iterator[float]:
    for value in node.inputs:
        if value is not None and is_setting(value) and value.dtype.kind in "fiu":
            yield from value.array().ravel().astype(np.float64).tolist()
    defaults = {} if node.domain else node.source.signature.defaults
    for attribute in {**defaults, **node.attributes}.values():
        if isinstance(attribute, float):
            yield attribute
        elif isinstance(attribute, Program):
            yield from constants_of(attribute.instructions)
