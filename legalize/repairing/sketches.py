"""One node with the contents of its inputs, in a form that is easy to vary."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper

from legalize._schemas import code_of
from legalize._tensor_protos import from_array
from legalize.backends.pieces import Piece, symbolic_dims
from legalize.executor.registry import Array
from legalize.io.document import Document
from legalize.ir.graph import Node
from legalize.repairing.laboratory import piece_of


@dataclass(frozen=True)
class Operand:
    name: str
    array: Array
    is_stored: bool = False
    dims: Sequence[int | str] | None = None
    """As declared, where some are symbolic."""

    @property
    def declaration(self) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(
            self.name, code_of(self.array.dtype), self.dims or self.array.shape
        )


@dataclass(frozen=True)
class Sketch:
    header: onnx.ModelProto
    """The source of the IR version and the opsets, and of whether initializers are listed as inputs."""
    op: str
    inputs: Sequence[Operand | None]
    attributes: Mapping[str, Any]
    outputs: Sequence[str] = ("y",)

    @classmethod
    def of(cls, piece: Piece, node: Node) -> Sketch:
        """The piece has this one node, which has no subgraphs."""
        inputs = [
            Operand(value.name, value.array(), is_stored=True)
            if value.is_constant
            else Operand(value.name, piece.case.feeds[value.name], dims=symbolic_dims(value.known_shape))
            if value.name
            else None
            for value in node.inputs
        ]
        return cls(piece.document.skeleton, node.op, inputs, node.attrs, [each.name for each in node.outputs])

    def with_attribute(self, name: str, content: Any) -> Sketch:
        """None leaves it out."""
        attributes = {
            key: each for key, each in {**self.attributes, name: content}.items() if each is not None
        }
        return replace(self, attributes=attributes)

    def with_input(self, position: int, **changes: Any) -> Sketch:
        """It gets a name of its own, since another position may read the same tensor."""
        if (old := self.inputs[position] if position < len(self.inputs) else None) is None:
            return self
        new = replace(old, name=f"{old.name}_{position}", **changes)
        return replace(self, inputs=[*self.inputs[:position], new, *self.inputs[position + 1 :]])

    def without_input(self, position: int) -> Sketch:
        inputs = [None if at == position else each for at, each in enumerate(self.inputs)]
        while inputs and inputs[-1] is None:
            inputs.pop()
        return replace(self, inputs=inputs)

    def piece(self) -> Piece | None:
        """None unless it is a valid model that runs."""
        operands = {each.name: each for each in self.inputs if each}
        feeds = {name: each.array for name, each in operands.items() if not each.is_stored}
        undeclared = [onnx.ValueInfoProto(name=name) for name in self.outputs if name]
        if not feeds or (piece := piece_of(self._document(operands, undeclared), feeds)) is None:
            return None
        if not all(isinstance(each, np.ndarray) for each in piece.case.expected.values()):
            return None
        is_symbolic = any(each.dims for each in operands.values())
        outputs = [
            Operand(
                name, array, dims=[f"{name}_{axis}" for axis in range(array.ndim * is_symbolic)]
            ).declaration
            for name, array in piece.case.expected.items()
        ]
        document = self._document(operands, outputs)
        return None if document.checker_complaint() else replace(piece, document=document)

    def _document(self, operands: Mapping[str, Operand], outputs: Sequence[onnx.ValueInfoProto]) -> Document:
        node = helper.make_node(self.op, [each.name if each else "" for each in self.inputs], self.outputs)
        node.attribute.extend(_attribute(name, each) for name, each in self.attributes.items())
        old = self.header.graph
        listed = {each.name for each in old.input} & {each.name for each in old.initializer}
        lists_all = bool(listed) or self.header.ir_version < 4
        graph = helper.make_graph(
            [node],
            "piece",
            [each.declaration for each in operands.values() if lists_all or not each.is_stored],
            outputs,
            [from_array(each.array, name) for name, each in operands.items() if each.is_stored],
        )
        return Document(
            onnx.ModelProto(
                ir_version=self.header.ir_version, opset_import=self.header.opset_import, graph=graph
            )
        )


def _attribute(name: str, content: Any) -> onnx.AttributeProto:
    if isinstance(content, np.ndarray):
        return helper.make_attribute(name, from_array(content))
    is_empty = isinstance(content, list | tuple) and not content
    return helper.make_attribute(name, content, attr_type=onnx.AttributeProto.INTS if is_empty else None)
