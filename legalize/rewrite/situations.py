"""Describing a node apart from its names and its weights, so that nodes which are alike can be told."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from legalize.executor.program import Program
from legalize.executor.registry import Array
from legalize.ir.faults import Faults
from legalize.ir.graph import Graph, Node, Value
from legalize.ir.sizes import Dim, is_static, leaves

_LARGEST_SETTING = 64


class Situation(NamedTuple):
    outline: Hashable
    """The op, its attributes and faults, and the types of its operands."""
    contents: Hashable
    """Its settings, and which operands are the same or in use."""


def situation_of(node: Node, faults: Faults) -> Situation:
    """Meeting it again further down a search means a cycle."""
    unknowns: dict[Dim, str] = {}
    types = [(each.known_dtype, _shape(each, unknowns), each.weight is None) for each in node.operands]
    objections = [(fault.feature, fault.limit) for fault in faults.listed]
    inputs = [(contents_of(each), each.is_initializer) for each in node.inputs]
    return Situation(
        (node.qualified_op, node.version, attributes_of(node.attrs), tuple(objections), *types),
        (len(set(node.inputs)), *inputs, *[each.uses > 0 for each in node.outputs]),
    )


def surroundings_of(node: Node) -> Hashable:
    sources = [(each.producer_op, each.uses > 1) for each in node.inputs]
    return *sources, *[each.output_of is None for each in node.outputs]


def is_setting(value: Value) -> bool:
    """A constant that is too small for a weight."""
    return value.weight is not None and math.prod(value.weight.shape) <= _LARGEST_SETTING


def contents_of(value: Value) -> Hashable:
    """Those of a setting or of a tensor of sizes. None for any other."""
    if value.weight is None:
        return None if value.sizes is None else tuple(value.sizes.flat)
    return _elements(value.weight.load()) if is_setting(value) else None


def attributes_of(attributes: Mapping[str, Any]) -> Hashable:
    return tuple([(name, _plain(each)) for name, each in attributes.items()]) if attributes else ()


def depends_on_data(*dims: Dim) -> bool:
    return not is_static(dims) and any(atom.kind != "input" for dim in dims for atom in leaves(dim))


def _shape(value: Value, unknowns: dict[Dim, str]) -> Hashable:
    """Sizes that depend on the data get a new name in every attempt, so they are numbered."""
    shape = value.known_shape
    if shape is None or is_static(shape):
        return shape
    return tuple(
        [unknowns.setdefault(dim, str(len(unknowns))) if depends_on_data(dim) else dim for dim in shape]
    )


def _plain(attribute: Any) -> Hashable:
    if isinstance(attribute, np.ndarray):
        return attribute.dtype, attribute.shape, attribute.size <= _LARGEST_SETTING and _elements(attribute)
    if isinstance(attribute, Graph):
        return sum(1 for _ in attribute.walk())
    return attribute if isinstance(attribute, Program) else repr(attribute)


def _elements(array: Array) -> Hashable:
    return tuple(array.flat) if array.dtype.kind == "O" else array.tobytes()
