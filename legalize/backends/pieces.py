"""Cutting runs of nodes out of a model. They keep the file's own spelling, which is what backends trip over."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper

from legalize._schemas import code_of
from legalize._tensor_protos import from_array
from legalize.backends.trials import Case, is_serializable
from legalize.io.document import Document
from legalize.io.opsets import all_nodes
from legalize.ir.graph import Model, Node, Value
from legalize.ir.sizes import Shape, is_static
from legalize.verification.given_inputs import npz_bytes

REPRODUCER_FILES = ("minimal.onnx", "inputs.npz", "expected.npz")


@dataclass(frozen=True)
class Piece:
    document: Document
    case: Case
    nodes: Sequence[Node]

    @property
    def can_be_fed(self) -> bool:
        """Not if it was cut at a sequence, say."""
        graph = self.document.skeleton.graph
        return {each.name for each in graph.input} <= {
            *self.case.feeds,
            *(each.name for each in graph.initializer),
        }

    def files(self) -> dict[str, bytes]:
        """All that it takes to see it go wrong."""
        contents = b"".join(self.document.chunks()), npz_bytes(self.case.feeds), npz_bytes(self.case.expected)
        return dict(zip(REPRODUCER_FILES, contents, strict=True))


class Cutter:
    def __init__(self, document: Document, model: Model, arrays: Mapping[str, Any]) -> None:
        """`arrays` holds the inputs, and what the executor made of them, by name."""
        self._document, self._model, self._arrays = document, model, arrays
        self.nodes = [node for node in model.graph.nodes if node.proto is not None]  # repairs add others
        self._values = {value.name: value for node in self.nodes for value in node.outputs}
        self._values |= {value.name: value for value in (*model.graph.inputs, *model.initializers)}
        self._stored = {each.name: index for index, each in enumerate(document.skeleton.graph.initializer)}

    def all_results(self, end: int) -> list[Value]:
        """What the first nodes compute from the inputs. Showing it all keeps a later node from hiding a fault."""
        return [value for node in self.nodes[:end] for value in results_of(node)]

    def open_results(self, end: int) -> list[Value]:
        """Only what the rest of the model reads. A backend is then free to fuse the nodes, as in the whole."""
        wanted = {name for node in self.nodes[end:] for name in _reads(node)}
        return [v for v in self.all_results(end) if v.name in wanted or v.output_of or not v.uses]

    def cut(self, start: int, end: int, outputs: Sequence[Value]) -> Piece:
        return self.select(self.nodes[start:end], outputs)

    def select(self, candidates: Sequence[Node], outputs: Sequence[Value]) -> Piece:
        """Those of the nodes that the outputs need. The executor supplies the rest."""
        needed, nodes = dict.fromkeys(value.name for value in outputs), []
        for node in reversed(candidates):
            if any(value.name in needed for value in node.outputs):
                nodes.append(node)
                needed |= dict.fromkeys(_reads(node))
        made = {value.name for node in nodes for value in node.outputs}
        read = [self._values[name] for name in needed if name and name not in made and name in self._values]
        fed = [value for value in read if not value.is_constant]
        protos = [node.proto for node in reversed(nodes) if node.proto is not None]
        document = self._with_header(protos, map(self._declare, fed), map(self._declare, outputs))
        for value in read:
            if value.is_constant:
                self._store(value, document)
        case = Case(self._contents(fed), self._contents(outputs))
        return Piece(document, case, nodes[::-1])

    def header_alone(self) -> Piece:
        """A node that every backend has, under the model's IR version and opset imports."""
        x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, (1, 2)) for name in "xy")
        document = self._with_header([helper.make_node("Relu", ["x"], ["y"])], [x], [y])
        ones = np.ones((1, 2), np.float32)
        return Piece(document, Case({"x": ones}, {"y": ones}), ())

    def _with_header(
        self,
        nodes: Sequence[onnx.NodeProto],
        inputs: Iterable[onnx.ValueInfoProto],
        outputs: Iterable[onnx.ValueInfoProto],
    ) -> Document:
        source = self._document.skeleton
        graph = onnx.GraphProto(name="piece", node=nodes, input=inputs, output=outputs)
        return Document(
            onnx.ModelProto(ir_version=source.ir_version, opset_import=source.opset_import, graph=graph)
        )

    def _store(self, value: Value, document: Document) -> None:
        graph = document.skeleton.graph
        index = self._stored.get(value.name)
        if index is None:
            graph.initializer.append(from_array(value.array(), value.name))
        else:
            if index in self._document.weights:
                document.weights[len(graph.initializer)] = self._document.weights[index]
            graph.initializer.append(self._document.skeleton.graph.initializer[index])
        if index is None or value in self._model.listed:
            graph.input.append(
                helper.make_tensor_value_info(value.name, code_of(value.dtype), value.static_shape)
            )

    def _declare(self, value: Value) -> onnx.ValueInfoProto:
        """Symbolic sizes stay so, since they may be what the backend trips over."""
        if value.producer and isinstance(array := self._arrays.get(value.name), np.ndarray):
            return helper.make_tensor_value_info(
                value.name, code_of(array.dtype), symbolic_dims(value.known_shape) or array.shape
            )
        if value.declared is not None:
            return value.declared
        code = onnx.TensorProto.FLOAT if value.known_dtype is None else code_of(value.dtype)
        return helper.make_tensor_value_info(value.name, code, None)

    def _contents(self, values: Iterable[Value]) -> dict[str, Any]:
        return {value.name: self._arrays[value.name] for value in values if value.name in self._arrays}


def results_of(node: Node) -> list[Value]:
    """The outputs worth looking at. Backends keep constants and shapes in forms of their own, so those are
    judged by the nodes that read them; and they may skip an unused mask or index output."""
    outputs = [value for value in node.outputs if value.name and is_serializable(value)]
    used = [value for value in outputs if value.uses]
    return [value for value in used if value.output_of or not is_bookkeeping(value)] if used else outputs[:1]


def symbolic_dims(shape: Shape | None) -> list[int | str] | None:
    """The sizes as a file declares them. None if they are all fixed, or the rank is unknown."""
    if shape is None or is_static(shape):
        return None
    return [dim if isinstance(dim, int) else _identifier(str(dim)) for dim in shape]


def _identifier(size: str) -> str:
    return size if size.isidentifier() else f"size_{zlib.crc32(size.encode())}"


def is_bookkeeping(value: Value) -> bool:
    return value.is_constant or value.sizes is not None


def _reads(node: Node) -> list[str]:
    """Names that are local to a subgraph are among them."""
    return [name for each in all_nodes([node.proto] if node.proto else []) for name in each.input]
