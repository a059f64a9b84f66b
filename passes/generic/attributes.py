"""Attributes that a backend wants written out, or left out."""

from __future__ import annotations

from typing import Any

import numpy as np

from legalize.analysis.features import argument, canonical_name, given_parameters
from legalize.analysis.idle_parameters import is_idle
from legalize.ir.builder import Builder
from legalize.ir.decline import require
from legalize.ir.faults import (
    ARGUMENT,
    SUPERFLUOUS,
    UNWRITTEN,
)
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import static
from legalize.rewrite.rules import Pass

PASS = Pass(
    "attributes", "Write out or leave out attributes that are at their defaults, idle or out of range"
)

_FLAGS = ("transA", "transB", "count_include_pad")


@PASS.rule(fixes=SUPERFLUOUS)
def drop_default_attributes(b: Builder, node: Node) -> list[Value]:
    """Leave out attributes that the target does not know and that say nothing."""
    return b.like(node, outputs=None, **dict.fromkeys(b.faults.subjects(SUPERFLUOUS)))


@PASS.rule(fixes=ARGUMENT)
def drop_idle_parameters(b: Builder, node: Node) -> list[Value]:
    """Leave out parameters that have no effect on this node, such as `beta` of a Gemm without a bias."""
    objected = b.faults.subjects(ARGUMENT)
    given = (name for name, _ in given_parameters(node) if canonical_name(node.op, name) in objected)
    require(idle := [name for name in given if is_idle(node, name)])
    return b.like(node, **dict.fromkeys(idle))


@PASS.rule(fixes=UNWRITTEN)
def write_default_attributes(b: Builder, node: Node) -> list[Value]:
    """Write out ONNX's default where the target has another one, or none."""
    implied = {name: node.attr(name, _implied(node, name)) for name in b.faults.subjects(UNWRITTEN)}
    defaults = {name: each for name, each in implied.items() if each is not None and np.size(each)}
    require(defaults)
    if "pads" in defaults and node.attr("auto_pad", "NOTSET") != "NOTSET":  # the two exclude each other
        require(not node.attr("ceil_mode", 0))
        defaults["auto_pad"] = "NOTSET" if "auto_pad" in node.attrs else None
    return b.like(node, **defaults)


def _implied(node: Node, name: str) -> Any:
    """The default that follows from the operands, where the schema states none."""
    if node.attr(name) is not None:
        return None
    if (node.op, name) == ("ConstantOfShape", "value"):
        return np.zeros(1, np.float32)
    implied = argument(node, name)
    return list(static(implied)) if isinstance(implied, list) else implied


@PASS.rule(fixes=[ARGUMENT.of(name) for name in (*_FLAGS, "spatial_scale")])
def bring_attributes_into_range(b: Builder, node: Node) -> list[Value]:
    """Write a set flag as 1, and scale boxes beforehand."""
    if node.op == "MaxRoiPool":
        require(node.attr("spatial_scale") != 1)
        x, boxes = node.inputs
        return b.like(node, x, b.Mul(boxes, [1.0, *[node.attr("spatial_scale")] * 4]), spatial_scale=1.0)
    flags = {name: 1 for name in _FLAGS if node.attrs.get(name, 0) not in (0, 1)}
    require(flags)
    return b.like(node, **flags)
