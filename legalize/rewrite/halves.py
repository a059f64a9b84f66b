"""Widening a model of 16-bit floats as a whole, for a target that does not compute in them.

It comes before all rules, so that they and their checks meet an ordinary model of float32.
"""

from __future__ import annotations

from collections.abc import Iterable
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto

from legalize._schemas import DType, code_of, is_float, signature, signatures_from
from legalize.analysis.inference import infer_graph
from legalize.analysis.traits import PICKING
from legalize.ir.builder import Builder
from legalize.ir.faults import DTYPE, INPUT_DTYPE, OPERATOR
from legalize.ir.graph import Graph, Model, Node, Value
from legalize.ir.programs import FrozenGraph, freeze
from legalize.targets.legality import node_faults
from legalize.targets.target import Target

_CARRYING = PICKING | {"Cast", "Concat", "Constant", "Shape", "Size"}
_NAMING_A_DTYPE = ("to", "dtype", "output_dtype", "output_datatype", "precision", "softmax_precision")
_HALF_CODES = (TensorProto.FLOAT16, TensorProto.BFLOAT16)


class Widening(NamedTuple):
    original: FrozenGraph
    dtypes: set[DType]
    """Those that became float32."""


def widen_halves(model: Model, target: Target) -> Widening | None:
    """Edits the model in place, if the target calls for it. Inputs and outputs keep their dtypes."""
    nodes = [node for node in model.graph.walk() if any(map(_is_half, node.operands))]
    if not (nodes and _is_called_for(nodes, target) and _is_possible(model, nodes, target)):
        return None
    dtypes = {value.dtype for node in nodes for value in node.operands if _is_half(value)}
    original = freeze(model.graph)
    _Widener(model).run()
    infer_graph(model.graph)
    return Widening(original, dtypes)


def _is_half(value: Value) -> bool:
    return is_float(value.known_dtype) and value.dtype.itemsize == 2


def _is_called_for(nodes: list[Node], target: Target) -> bool:
    """Where the target only lacks them for some ops, rules widen just those."""
    faults = [node_faults(node, target) for node in nodes if node.op not in _CARRYING]
    if any(each.feature == INPUT_DTYPE for each in target.caveats):  # it holds them as float32 anyway
        return any(faults)
    return all(faults) and any(DTYPE in each for each in faults)


def _is_possible(model: Model, nodes: list[Node], target: Target) -> bool:
    graphs = [model.graph, *(graph for node in model.graph.walk() for graph in node.graphs)]
    if any(value.container for graph in graphs for value in (*graph.inputs, *graph.outputs)):
        return False
    if any(node.op == "BitCast" or signature(node.op, node.version, node.domain) is None for node in nodes):
        return False
    b = Builder(model)
    for value in filter(_is_half, (*model.graph.inputs, *model.graph.outputs)):
        b.cast(b.parameter(value.dtype, value.known_shape), np.float32)
        faults = node_faults(b.nodes[-1], target)
        if OPERATOR in faults or (faults and value in model.graph.inputs):
            return False  # the interface needs Casts that the target lacks
    return True


class _Widener:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._entry = Builder(model)
        self._routes: dict[Value, Value] = {}

    def run(self) -> None:
        graph = self._model.graph
        exits = [
            self._exit(each) for each in dict.fromkeys(graph.outputs) if _is_half(each) and each.producer
        ]
        self._widen(graph)
        for cast in exits:
            cast.read_from([self._wide(cast.inputs[0])])
        graph.nodes = [*self._entry.nodes, *graph.nodes, *exits]

    def _exit(self, output: Value) -> Node:
        """The Cast that makes this output from now on."""
        model, producer = self._model, output.inputs[0]
        self._routes[output] = wide = Value(model.fresh_name(output.name))
        wide.known_dtype = output.dtype
        producer.outputs[producer.outputs.index(output)] = wide
        version = signatures_from("Cast", model.opset)[0].version
        cast = Node(model, "Cast", version, {"to": code_of(output.dtype)}, [wide], [output])
        cast.origin = producer.origin
        return cast

    def _wide(self, value: Value) -> Value:
        is_source = value.is_initializer or value in self._model.graph.inputs
        if is_source and _is_half(value) and value not in self._routes:
            self._routes[value] = self._entry.cast(value, np.float32)
        while value in self._routes:
            value = self._routes[value]
        return value

    def _widen(self, graph: Graph) -> None:
        nodes = []
        for node in [each for each in graph.nodes if each.alive]:
            for subgraph in node.graphs:
                self._widen(subgraph)
                _redeclare(subgraph.inputs)
            _redeclare(node.outputs)
            is_idle = node.op == "Cast" and _only_changes_width(node)
            node.read_from([self._wide(value) for value in node.inputs])
            node.attrs = {name: _widened(name, each) for name, each in node.attrs.items()}
            nodes += self._bypass(node) if is_idle else [node]
        graph.nodes = nodes

    def _bypass(self, cast: Node) -> list[Node]:
        cast.discard()
        b, (source,), (result,) = Builder(self._model), cast.inputs, cast.outputs
        if result.output_of is None:
            self._routes[result] = source
            return []
        list.clear(result.inputs)
        b.copy(source, result)
        b.nodes[0].name, b.nodes[0].origin = cast.name, cast.origin
        return b.nodes


def _redeclare(values: Iterable[Value]) -> None:
    for value in values:
        if value.declared is not None and value.declared.type.tensor_type.elem_type in _HALF_CODES:
            value.declared = deepcopy(value.declared)
            value.declared.type.tensor_type.elem_type = TensorProto.FLOAT


def _only_changes_width(cast: Node) -> bool:
    ends = (cast.inputs[0], cast.output)
    return any(map(_is_half, ends)) and all(_is_half(each) or each.known_dtype == np.float32 for each in ends)


def _widened(name: str, attribute: Any) -> Any:
    if isinstance(attribute, np.ndarray):
        is_half = is_float(attribute.dtype) and attribute.itemsize == 2
        return attribute.astype(np.float32) if is_half else attribute
    return TensorProto.FLOAT if name in _NAMING_A_DTYPE and attribute in _HALF_CODES else attribute
