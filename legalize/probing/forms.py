"""An op's forms: a base, and for each feature a ladder of rungs to climb from it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper

from legalize._errors import InvalidModelError
from legalize._schemas import Signature, code_of, signature
from legalize._tensor_protos import from_array
from legalize.executor.interpreter import ExecutionError
from legalize.executor.registry import Array
from legalize.io.reading import read
from legalize.ir.graph import Node
from legalize.ir.loading import load
from legalize.probing.probes import Header, Probe, Unfit, results
from legalize.probing.sketch import PLAIN, Rungs, Sketch, input_names

Ladders = Mapping[str, Sequence[Any]]
"""The first rung of each is the base's. None leaves a parameter out."""
Draw = Callable[[Sketch], object]

DTYPES = (
    "float32",
    "int64",
    "int32",
    "bool",
    "float64",
    "float16",
    "uint8",
    "int8",
    "int16",
    "uint16",
    "uint32",
    "uint64",
)
EVERY_OP: Ladders = {
    "sizes": (None, "batch of 1", "last of 1", "wide"),
    "values": ("everyday values", PLAIN.name, "values in the tens and hundreds", "small values", "ties"),
    "rank": (4, 2, 3, 1, 0, 5, 6),
    "dtype": DTYPES,
    "symbolic": (None, "batch", "length"),
}


@dataclass(frozen=True)
class Family:
    draw: Draw
    own_ladders: Ladders
    quirks: Sequence[str]
    """The named limits that are written for these ops."""


@dataclass(frozen=True, eq=False)
class Form:
    rungs: Rungs
    probe: Probe
    node: Node


FAMILIES: dict[str, Family] = {}


def family(ops: str, quirks: str = "", /, **ladders: Sequence[Any]) -> Callable[[Draw], Draw]:
    """Register how to draw these ops. Names are separated by spaces."""

    def register(draw: Draw) -> Draw:
        FAMILIES.update(dict.fromkeys(ops.split(), Family(draw, ladders, quirks.split())))
        return draw

    return register


def schema_of(op: str, opset: int) -> Signature | None:
    schema = signature(op, opset)
    return None if schema is None or schema.schema.deprecated else schema


def possible_dtypes(schema: Signature) -> set[str]:
    """The names of those that the op may compute in."""
    main = schema.output(0) if schema.op in ("Constant", "ConstantOfShape", "Where") else schema.input(0)
    return {dtype.name for dtype in main.dtypes}


def ladders_of(op: str, opset: int) -> Ladders:
    """The family's, and those that the schema implies: each default written and left out, each input stored and fed."""
    schema = schema_of(op, opset)
    assert schema is not None
    own = FAMILIES[op].own_ladders
    ladders = {**own, **{name: rungs for name, rungs in EVERY_OP.items() if name not in own}}
    for name in sorted(schema.attribute_types.keys() - schema.required):
        if name in own or name in schema.defaults:
            default = schema.defaults.get(name)
            spelled = tuple(default) if isinstance(default, list) else default
            ladders[name] = tuple(dict.fromkeys([*own.get(name, [None]), spelled, None]))
    ladders["dtype"] = [each for each in ladders["dtype"] if each in possible_dtypes(schema)]
    return dict.fromkeys(("stored", "fed"), (None, *input_names(schema))) | ladders


def base_of(ladders: Ladders) -> dict[str, Any]:
    return {name: rungs[0] for name, rungs in ladders.items()}


def fits(op: str, header: Header, rungs: Rungs) -> bool:
    """Whether the form can be drawn. This costs far less than making it."""
    try:
        _graph(*_sketches(op, header, rungs))
    except Unfit:
        return False
    return True


def form_of(op: str, header: Header, rungs: Rungs) -> Form | None:
    """None if the rungs make no valid model, or one that shows nothing."""
    try:
        sketches = _sketches(op, header, rungs)
        samples = [{each.name: each.array for each in s.operands if not each.is_stored} for s in sketches]
        model = header.model(_graph(*sketches))
        loaded = load(read(model))
        expected = results(loaded, samples)
    except (Unfit, InvalidModelError, ExecutionError):
        return None
    if not samples[0] or any(each.size and np.isnan(each).all() for each in expected[0]):
        return None
    for declared, value, *arrays in zip(model.graph.output, loaded.graph.outputs, *expected, strict=True):
        shape = arrays[0].shape if value.is_static else _shape_of(declared.name, arrays, value.known_shape)
        declared.CopyFrom(helper.make_tensor_value_info(declared.name, code_of(arrays[0].dtype), shape))
    node = next(each for each in loaded.graph.nodes if each.op == op)
    return Form(rungs, Probe(model, samples, expected), node)


def _sketches(op: str, header: Header, rungs: Rungs) -> list[Sketch]:
    """One for each sample."""
    sketches = [Sketch(op, header.opset, rungs, growth) for growth in range(2 if rungs["symbolic"] else 1)]
    for sketch in sketches:
        FAMILIES[op].draw(sketch)
    return sketches


def _graph(*sketches: Sketch) -> onnx.GraphProto:
    """The sizes in which the sketches differ are symbolic. They may differ in nothing else that is stored."""
    first, last = sketches[0], sketches[-1]
    inputs, stored = [], []
    for one, other in zip(first.operands, last.operands, strict=True):
        if not one.is_stored:
            sizes = [
                a if a == b else f"size_{a}" for a, b in zip(one.array.shape, other.array.shape, strict=True)
            ]
            inputs.append(helper.make_tensor_value_info(one.name, code_of(one.array.dtype), sizes))
        elif one.array.tobytes() == other.array.tobytes():
            stored.append(from_array(one.array, one.name))
        else:
            raise Unfit
    if first.nodes != last.nodes:
        raise Unfit
    used = {name for node in first.nodes for name in node.input}
    outputs = [
        onnx.ValueInfoProto(name=name)
        for node in first.nodes
        for name in node.output
        if name not in {"", *used}
    ]
    return helper.make_graph(first.nodes, "probe", inputs, outputs, stored)


def _shape_of(name: str, arrays: Sequence[Array], inferred: Sequence[Any] | None) -> list[int | str]:
    dims = inferred or [None] * arrays[0].ndim
    return [dim if isinstance(dim, int) else f"{name}_{axis}" for axis, dim in enumerate(dims)]
