"""From protos to linked nodes: scopes are resolved, functions inlined and nodes put in order."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import onnx
from onnx import AttributeProto

from legalize import _ceilings
from legalize._errors import InvalidModelError
from legalize._schemas import plain_attribute
from legalize.io.document import Document
from legalize.io.opsets import DEFAULT_DOMAINS, all_nodes, imported_opsets, model_opsets
from legalize.io.tensors import densify, read_tensor
from legalize.io.weights import InMemory, Weight
from legalize.ir.dialects import early_mean_variance, read_version, subject
from legalize.ir.graph import Graph, Model, Node, Value
from legalize.ir.ordering import in_running_order

_FunctionKey = tuple[str, str, str]


@dataclass(frozen=True)
class _Scope:
    opsets: Mapping[str, int]
    values: MutableMapping[str, Value] = field(default_factory=dict)
    arguments: Mapping[str, AttributeProto] | None = None
    """The attributes of the call, inside a function."""
    depth: int = 0

    def nested(self) -> _Scope:
        if self.depth >= _ceilings.NESTING:
            raise InvalidModelError(f"subgraphs and functions are nested more than {_ceilings.NESTING} deep")
        return replace(self, values=ChainMap({}, self.values), depth=self.depth + 1)


def import_model(document: Document) -> Model:
    """The model's structure. Types and shapes are not inferred yet."""
    proto, repairs = document.skeleton, list(document.repairs)
    opsets = model_opsets(proto, repairs)
    model = Model(
        proto, proto.ir_version, opsets[""], {k: v for k, v in opsets.items() if k}, repairs=repairs
    )
    importer = _Importer(model, proto.functions)
    importer.check_expansion(proto.graph.node)
    model.graph = importer.graph(proto.graph, _Scope(opsets), document.weights)
    model.unused_initializers = {value for value in model.initializers if not value.uses}
    if proto.functions:
        model.storage.add("functions")
    return model


def import_function(
    model: Model, function: onnx.FunctionProto, call: onnx.NodeProto, opset: int, inputs: Sequence[Value]
) -> Graph:
    """The body of a function as a graph over the given inputs, with an output for each one of the call."""
    outputs = [Value(model.fresh_name(name) if name else "") for name in call.output]
    nodes = _Importer(model, ()).call(function, call, inputs, outputs, _Scope({"": opset}))
    return Graph(inputs, nodes, outputs)


class _Importer:
    def __init__(self, model: Model, functions: Iterable[onnx.FunctionProto]) -> None:
        self._model = model
        self._functions = {(each.domain, each.name, each.overload): each for each in functions}

    def check_expansion(self, nodes: Iterable[onnx.NodeProto]) -> None:
        sizes: dict[_FunctionKey, int] = {}

        def added(nodes: Iterable[onnx.NodeProto], depth: int) -> int:
            if depth > _ceilings.NESTING:
                raise InvalidModelError(
                    f"functions call each other in a cycle, or more than {depth - 1} deep"
                )
            calls = [key for node in all_nodes(nodes) if (key := _key(node)) in self._functions]
            for key in calls:
                if key not in sizes:
                    body = self._functions[key].node
                    sizes[key] = sum(1 for _ in all_nodes(body)) + added(body, depth + 1)
            return sum(sizes[key] for key in calls)

        if self._functions and (count := added(nodes, 0)) > _ceilings.INLINED_NODES:
            raise InvalidModelError(
                f"its functions expand to {count} nodes; the limit is {_ceilings.INLINED_NODES}"
            )

    def graph(self, proto: onnx.GraphProto, scope: _Scope, weights: Mapping[int, Weight]) -> Graph:
        local: dict[str, Value] = {}
        for index, tensor in enumerate(proto.initializer):
            if not tensor.HasField("raw_data") and tensor.data_type != tensor.STRING:
                self._model.storage.add("typed-fields")
            self._initializer(tensor, weights.get(index) or InMemory(read_tensor(tensor)), scope, local)
        for sparse in proto.sparse_initializer:
            self._model.storage.add("sparse")
            self._initializer(sparse.values, densify(sparse), scope, local)
        inputs = []
        for declared in proto.input:
            value = local.get(declared.name)
            if value is None or not value.is_constant:
                value = self._define(declared.name, scope, local)
                inputs.append(value)
            elif not scope.depth:
                self._model.listed.add(value)
            value.declared = declared
        nodes = self._nodes(proto.node, scope, local, {})
        for declared in proto.value_info:
            if declared.name in local and local[declared.name].producer:
                local[declared.name].declared = declared
        outputs = []
        for declared in proto.output:
            value = _look_up(declared.name, scope, "the graph's output")
            if scope.depth and (declared.name not in local or value.is_constant):
                nodes.append(self._copy(value, Value(self._model.fresh_name(declared.name)), scope))
                value = nodes[-1].output
            if value.producer or value.declared is None:
                value.declared = declared
            outputs.append(value)
        return Graph(inputs, nodes, outputs, proto)

    def call(
        self,
        function: onnx.FunctionProto,
        call: onnx.NodeProto,
        inputs: Sequence[Value],
        outputs: Sequence[Value],
        outer: _Scope,
    ) -> list[Node]:
        if len(inputs) > len(function.input) or len(outputs) > len(function.output):
            raise InvalidModelError(f"a call of function '{function.name}' has too many inputs or outputs")
        arguments = {each.name: each for each in (*function.attribute_proto, *self._attributes(call, outer))}
        omitted = [Value("") for _ in function.input[len(inputs) :]]
        opsets = {**outer.opsets, **imported_opsets(function.opset_import)}
        for domain in opsets.keys() - {""}:
            self._model.other_opsets.setdefault(domain, opsets[domain])
        values = dict(zip(function.input, [*inputs, *omitted], strict=True))
        scope = _Scope(opsets, values, arguments, outer.nested().depth)
        wanted = [
            (name, value) for name, value in zip(function.output, outputs, strict=False) if not value.absent
        ]
        nodes = self._nodes(function.node, scope, {}, dict(wanted))
        for name, value in wanted:
            if (result := _look_up(name, scope, f"the output of function '{function.name}'")) is not value:
                nodes.append(self._copy(result, value, scope))
        return nodes

    def _nodes(
        self,
        protos: Sequence[onnx.NodeProto],
        scope: _Scope,
        local: dict[str, Value],
        given: Mapping[str, Value],
    ) -> list[Node]:
        # A slice of a short repeated field is quicker to walk than the field.
        # Outputs first, because the nodes may be out of order.
        outputs = [
            [
                self._define(name, scope, local, given.get(name)) if name else Value("")
                for name in proto.output[:]
            ]
            for proto in protos
        ]
        nodes = []
        for proto, results in zip(protos, outputs, strict=True):
            inputs = [_look_up(name, scope, proto) if name else Value("") for name in proto.input[:]]
            function = self._functions.get(_key(proto)) if self._functions else None
            if function := function or early_mean_variance(proto, scope.opsets[""], self._model.repairs):
                nodes += self.call(function, proto, inputs, results, scope)
            else:
                nodes.append(self._node(proto, inputs, results, scope))
        ordered = in_running_order(nodes)
        if ordered != nodes:
            self._model.repairs.append("the nodes were out of order")
        return ordered

    def _node(self, proto: onnx.NodeProto, inputs: list[Value], outputs: list[Value], scope: _Scope) -> Node:
        domain = "" if proto.domain in DEFAULT_DOMAINS else proto.domain
        if scope.arguments is not None:
            attributes = self._attributes(proto, scope)
            proto = onnx.NodeProto(
                op_type=proto.op_type, input=proto.input, output=proto.output, attribute=attributes
            )
        version, misfit = read_version(proto, domain, scope.opsets.get(domain, 1), self._model.repairs)
        attrs = {attribute.name: self._attribute(attribute, scope) for attribute in proto.attribute[:]}
        node = Node(self._model, proto.op_type, version, attrs, inputs, outputs, domain)
        node.name, node.proto, node.misfit = proto.name, proto, misfit
        return node

    def _attributes(self, proto: onnx.NodeProto, scope: _Scope) -> list[AttributeProto]:
        """The node's attributes, with references to those of the enclosing call resolved."""
        resolved = []
        for attribute in proto.attribute:
            if not attribute.ref_attr_name:
                resolved.append(attribute)
            elif argument := (scope.arguments or {}).get(attribute.ref_attr_name):
                resolved.append(AttributeProto())
                resolved[-1].CopyFrom(argument)
                resolved[-1].name = attribute.name
        return resolved

    def _attribute(self, attribute: AttributeProto, scope: _Scope) -> Any:
        match attribute.type:
            case AttributeProto.GRAPH:
                return self.graph(attribute.g, scope.nested(), {})
            case AttributeProto.TENSOR:
                if not attribute.t.HasField("raw_data") and attribute.t.data_type != attribute.t.STRING:
                    self._model.storage.add("typed-fields")
                return read_tensor(attribute.t)
            case AttributeProto.SPARSE_TENSOR:
                return attribute.sparse_tensor
            case AttributeProto.GRAPHS | AttributeProto.UNDEFINED:
                raise InvalidModelError(f"attribute '{attribute.name}' has a type that cannot be read")
        if attribute.ref_attr_name:
            raise InvalidModelError(f"attribute '{attribute.name}' is a reference, outside any function")
        return plain_attribute(attribute)

    def _initializer(
        self, tensor: onnx.TensorProto, weight: Weight, scope: _Scope, local: dict[str, Value]
    ) -> None:
        if (first := local.get(tensor.name)) and first.weight and first.weight.equals(weight):
            self._model.repairs.append(
                f"initializer '{tensor.name}' was listed twice, with the same contents"
            )
            return
        # Every constant moves to the main graph, where a subgraph's name for it may be taken.
        hoisted = Value(self._model.fresh_name(tensor.name)) if scope.depth else None
        value = self._define(tensor.name, scope, local, hoisted)
        value.hold(weight)
        value.tensor = tensor
        if scope.depth:
            self._model.storage.add("subgraph-initializers")
        else:
            self._model.initializers.append(value)

    def _define(self, name: str, scope: _Scope, local: dict[str, Value], value: Value | None = None) -> Value:
        if not name or name in local:
            raise InvalidModelError(
                f"'{name}' is defined twice" if name else "an input or initializer has no name"
            )
        if value is None:
            value = Value(name if scope.arguments is None else self._model.fresh_name(name))
        local[name] = scope.values[name] = value
        return value

    def _copy(self, source: Value, result: Value, scope: _Scope) -> Node:
        return self._node(
            onnx.helper.make_node("Identity", [source.name], [result.name]), [source], [result], scope
        )


def _look_up(name: str, scope: _Scope, reader: onnx.NodeProto | str) -> Value:
    if name not in scope.values:
        role = reader if isinstance(reader, str) else f"an input of {subject(reader)}"
        raise InvalidModelError(f"'{name}', {role}, is undefined: no node, input or initializer provides it")
    return scope.values[name]


def _key(node: onnx.NodeProto) -> _FunctionKey:
    return node.domain, node.op_type, node.overload
