"""Cuts of the interface: inputs that become constants, other outputs, and scalars that get an axis."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np

from legalize._errors import InvalidModelError, LegalizeError
from legalize.analysis.inference import infer_graph
from legalize.cutting.surgery import needed_for
from legalize.executor.registry import Array
from legalize.io.weights import InMemory
from legalize.ir import declarations
from legalize.ir.builder import Builder
from legalize.ir.exporting import declare
from legalize.ir.graph import Graph, Model, Value
from legalize.verification.given_inputs import read_inputs


def read_values(given: Mapping[str, Any], model: Model) -> dict[Value, Array]:
    """The array for each input that the user gave a value. Raises LegalizeError."""
    inputs, arrays = {value.name: value for value in model.graph.inputs}, {}
    for name, content in given.items():
        if name not in inputs:
            raise LegalizeError(f"cannot give '{name}' a value: the inputs are {', '.join(inputs) or 'none'}")
        value = inputs[name]
        if value.container is not None:
            raise LegalizeError(f"cannot give '{name}' a value: it is not a tensor")
        if isinstance(content, os.PathLike) or (isinstance(content, str) and content.endswith(".npy")):
            content = _load_array(content, name)
        elif np.isscalar(content) and value.known_shape == (1,) * len(value.known_shape or ()):
            content = np.full(value.static_shape, content)
        arrays[name] = content
    feeds, _ = read_inputs(arrays, [inputs[name] for name in arrays])
    return {value: array.copy() for value, array in feeds.items()}


def _load_array(path: str | os.PathLike[str], name: str) -> Array:
    try:
        with open(path, "rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except Exception as error:  # NumPy raises a dozen kinds for a damaged file
        cause = getattr(error, "strerror", None) or error
        raise LegalizeError(f"cannot read the value of '{name}' from {path}: {cause}") from error


def fix_inputs(model: Model, arrays: Mapping[Value, Array]) -> None:
    """The sizes of an array are pinned wherever their names appear."""
    graph, shapes = model.graph, {value.name: array.shape for value, array in arrays.items()}
    has_symbols = not all(value.is_static for value in arrays)
    declarations.read_inputs(model, shapes)
    graph.inputs = [value for value in graph.inputs if value not in arrays]
    for value, array in arrays.items():
        value.hold(InMemory(array))
    try:
        infer_graph(graph)
    except InvalidModelError as error:
        raise LegalizeError(f"the model does not take the given values: {error}") from error
    declarations.reconcile(model, graph, fill_in=has_symbols)


def end_at(model: Model, names: Sequence[str]) -> None:
    graph = model.graph
    outputs = tensors_named(names, model)
    for value in outputs:
        if not can_be_declared(value):
            raise LegalizeError(
                f"cannot end at '{value.name}': an output needs a dtype and a rank, which are not known for it"
            )
    declare_as_inferred(outputs, graph)
    nodes, needed = needed_for(outputs, graph.nodes)
    model.graph = Graph([value for value in graph.inputs if value in needed], nodes, outputs, graph.proto)
    model.unused_initializers = set()


def tensors_named(names: Sequence[str], model: Model) -> list[Value]:
    graph = model.graph
    computed = (value for node in graph.nodes for value in node.operands)
    known = {value.name: value for value in (*graph.inputs, *model.initializers, *computed)}
    for name in names:
        if name in known:
            continue
        if node := next((each for each in graph.nodes if each.name and each.name == name), None):
            hint = f"That is a node. Did you mean its output '{node.output.name}'?"
        elif any(value.name == name for each in graph.walk() for value in each.operands):
            hint = "It lies inside a subgraph."
        else:
            hint = "".join(f"Did you mean '{each}'?" for each in get_close_matches(name, known, n=1))
        raise LegalizeError(f"cannot end at '{name}': the main graph has no such tensor. {hint}".rstrip())
    return [known[name] for name in names]


def can_be_declared(value: Value) -> bool:
    """Whether enough is known of it for an input or output of a model."""
    return value.container is not None or (value.known_dtype is not None and value.known_shape is not None)


def declare_as_inferred(values: Sequence[Value], graph: Graph) -> None:
    """What a file says of an inner tensor may lack a shape, or name a size that is pinned by now."""
    for value in values:
        if value.producer and value not in graph.outputs:
            value.declared = None


def scalars(model: Model) -> list[Value]:
    interface = dict.fromkeys([*model.graph.inputs, *model.graph.outputs])
    return [value for value in interface if value.known_shape == ()]


def lift_scalars(model: Model) -> None:
    graph, before, after = model.graph, Builder(model), Builder(model)
    lifted = {}
    for scalar in scalars(model):
        vector = lifted[scalar] = Value(scalar.name)
        vector.known_dtype, vector.known_shape, vector.declared = scalar.dtype, (1,), declare(scalar)
        vector.declared.type.tensor_type.shape.dim.add(dim_value=1)
        scalar.name, scalar.declared = model.fresh_name(scalar.name), None
        model.listed.discard(scalar)
        if scalar not in graph.inputs:
            _name_result(after, after.Unsqueeze(scalar, axes=[0]), vector)
        elif scalar.users:
            _name_result(before, before.Squeeze(vector, axes=[0]), scalar)
    inputs, outputs = ([lifted.get(each, each) for each in side] for side in (graph.inputs, graph.outputs))
    model.graph = Graph(inputs, [*before.nodes, *graph.nodes, *after.nodes], outputs, graph.proto)


def _name_result(b: Builder, result: Value, named: Value) -> None:
    if result.producer is None:
        b.copy(result, named)
    else:
        result.producer.outputs[0] = named
