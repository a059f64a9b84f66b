"""Making nodes off to the side of the graph, in the model's opset, with their facts inferred."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from legalize._schemas import DType, Signature, signatures_from
from legalize.analysis.inference import infer_node
from legalize.io.weights import SMALL_BYTES, InMemory
from legalize.ir.decline import Decline
from legalize.ir.graph import Graph, Model, Node, Value
from legalize.ir.operand_binding import SchemaMismatch, argument_names, spell


class Emitter:
    def __init__(self, model: Model, budget: int | None = None) -> None:
        self.model = model
        self.nodes: list[Node] = []
        self._budget = budget

    def constant(self, contents: Any, dtype: Any = None) -> Value:
        """A new initializer. Python numbers are int64 or float32 unless a dtype is given."""
        array = np.asarray(contents)
        if dtype == np.int64 and array.dtype.kind in "uO" and (abs(array) >= 2**63).any():
            raise Decline("the rewrite needs a size that int64 cannot hold")
        if dtype is None and not isinstance(contents, np.ndarray | np.generic):
            dtype = np.int64 if not array.size else np.float32 if array.dtype.kind == "f" else None
        with np.errstate(all="ignore"):
            array = array if dtype is None else array.astype(dtype, copy=False)
        return Value.constant(self.model.fresh_name("c"), InMemory(array))

    def multi(self, op: str, *inputs: Any, outputs: int, **arguments: Any) -> list[Value]:
        """Emit an op with several outputs.

        The node is written in the model's opset. If that cannot express the call, it gets the nearest
        version that can, and is then legalized like any other node.
        """
        causes = []
        for schema in signatures_from(op, self.model.opset):
            try:
                return self.exactly(schema, inputs, arguments, [True] * outputs)
            except SchemaMismatch as mismatch:
                causes.append(mismatch)
        if not causes:
            raise AttributeError(f"ONNX has no operator {op}")
        if unknown := arguments.keys() - argument_names(op):
            raise TypeError(f"no version of {op} has an argument {min(unknown)}")
        raise Decline(causes[0].reason, causes[0].sizes)

    def exactly(
        self, schema: Signature, inputs: Sequence[Any], arguments: Mapping[str, Any], wanted: Sequence[bool]
    ) -> list[Value]:
        """Emit this very version of an op, or decline. `wanted` says which outputs are present."""
        if len(wanted) > schema.schema.max_output:
            raise SchemaMismatch(f"version {schema.version} of {schema.op} has fewer outputs")
        operands, attributes = spell(schema, inputs, arguments, self._materialize)
        return self._emit(schema.op, schema.version, schema.schema.domain, attributes, operands, wanted)

    def like(self, node: Node, *inputs: Any, outputs: int | None = None, **changes: Any) -> list[Value]:
        """A copy of the node at its own version, so with its own meaning.

        `inputs` replace its leading inputs. `changes` set arguments by name, and None removes one.
        `outputs` keeps or names that many outputs.
        """
        operands: list[Any] = [*inputs, *node.inputs[len(inputs) :]]
        for name, position in node.signature.positions.items():
            if name in changes and position < len(operands):
                operands[position] = None
        wanted = [not value.absent for value in node.outputs] if outputs is None else [True] * outputs
        while len(wanted) > 1 and not wanted[-1]:
            wanted.pop()
        return self.exactly(node.signature, operands, node.attrs | changes, wanted)

    def inline(self, graph: Graph, inputs: Sequence[Value] = ()) -> list[Value]:
        """Emit a copy of a subgraph's nodes over these inputs, and return its outputs."""
        return self._copy_nodes(graph, dict(zip(graph.inputs, inputs, strict=True)))

    def _copy_nodes(self, graph: Graph, routes: dict[Value, Value]) -> list[Value]:
        for node in graph.nodes:
            if node.alive:
                attributes = {
                    name: self._copy_graph(each, routes) if isinstance(each, Graph) else each
                    for name, each in node.attrs.items()
                }
                operands = [routes.get(value, value) for value in node.inputs]
                wanted = [not value.absent for value in node.outputs]
                copies = self._emit(node.op, node.version, node.domain, attributes, operands, wanted, node)
                routes.update(zip(node.outputs, copies, strict=True))
        return [routes.get(value, value) for value in graph.outputs]

    def _copy_graph(self, graph: Graph, routes: Mapping[Value, Value]) -> Graph:
        inner = Emitter(self.model, self._budget)
        inputs = [inner.parameter(value.known_dtype, value.known_shape) for value in graph.inputs]
        for copy, value in zip(inputs, graph.inputs, strict=True):
            copy.container = value.container
        return inner.subgraph(
            inputs, inner._copy_nodes(graph, {**routes, **dict(zip(graph.inputs, inputs, strict=True))})
        )

    def parameter(self, dtype: Any, shape: Sequence[Any] | None) -> Value:
        """An input for a subgraph that is being built."""
        value = Value(self.model.fresh_name("p"))
        value.known_dtype = None if dtype is None else np.dtype(dtype)
        value.known_shape = None if shape is None else tuple(shape)
        return value

    def subgraph(self, inputs: Sequence[Value], outputs: Sequence[Value]) -> Graph:
        """This emitter's nodes as the body of an If, Loop or Scan."""
        own, results = {value for node in self.nodes for value in node.outputs}, []
        for value in outputs:
            results.append(value if value in own else self.copy(value))
            own.discard(value)
        return Graph(inputs, self.nodes, results)

    def copy(self, value: Value, result: Value | None = None) -> Value:
        """An Identity that is never folded away: a graph's output must come from a node of its own."""
        version = signatures_from("Identity", self.model.opset)[0].version
        result = result or Value(self.model.fresh_name("identity"))
        self.nodes.append(Node(self.model, "Identity", version, {}, [value], [result]))
        infer_node(self.nodes[-1])
        return result

    def _stays_unfolded(self, node: Node) -> bool:
        """Whether folding would store a large tensor that was left to be computed just before."""
        return any(is_large(value) and value.producer in self.nodes for value in node.inputs)

    def _materialize(self, literal: Any, dtype: DType | None) -> Value:
        return self.constant(literal, dtype)

    def _emit(
        self,
        op: str,
        version: int,
        domain: str,
        attributes: Mapping[str, Any],
        inputs: Sequence[Value],
        wanted: Sequence[bool],
        source: Node | None = None,
    ) -> list[Value]:
        if self._budget is not None and len(self.nodes) >= self._budget:
            raise Decline("the rewrite would take more nodes than the limit allows")
        outputs = [Value(self.model.fresh_name(op.lower()) if present else "") for present in wanted]
        node = Node(self.model, op, version, attributes, inputs, outputs, domain)
        if source is not None:
            node.proto = source.proto
            for value, original in zip(outputs, source.outputs, strict=True):
                value.declared = original.declared if domain else None
        self.nodes.append(node)
        infer_node(node)
        if not folds_cheaply(node) or self._stays_unfolded(node):
            return outputs
        self.nodes.pop().discard()
        for value in outputs:
            list.clear(value.inputs)
        return outputs


def folds_cheaply(node: Node) -> bool:
    """Whether the node's outputs are constants that take little more room than its inputs."""
    written = 0
    for value in node.outputs:
        if value.name and value.weight is None:
            return False
        written += value.weight.nbytes if value.weight else 0
    read = sum(value.weight.nbytes for value in node.inputs if value.weight)
    return node.op == "Constant" or written <= max(read * (4 if node.op == "Cast" else 1), SMALL_BYTES // 4)


def is_large(value: Value) -> bool:
    return value.weight is not None and value.weight.nbytes > SMALL_BYTES
