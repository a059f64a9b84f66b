"""From linked nodes back to protos, with the interface and the metadata that they came with."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import onnx
from google.protobuf.message import Message
from onnx import AttributeProto, helper

from legalize._schemas import code_of, ir_version_of, signature
from legalize._tensor_protos import from_array
from legalize.executor.program import Program
from legalize.io.document import Document
from legalize.io.weights import SMALL_BYTES, InMemory, Weight
from legalize.ir.graph import Model, Value
from legalize.ir.programs import FrozenGraph, FrozenNode, freeze
from legalize.ir.sizes import Size

_Proto = TypeVar("_Proto", bound=Message)
_NODE_STRUCTURE = ("input", "output", "name", "op_type", "domain", "overload", "attribute")
_NODE_ANNOTATIONS = [
    each.name for each in onnx.NodeProto.DESCRIPTOR.fields if each.name not in _NODE_STRUCTURE
]


def export_model(model: Model) -> Document:
    proto = _copy_fields(model.proto, onnx.ModelProto(), but=("graph", "opset_import", "functions"))
    proto.ir_version = model.ir_version
    proto.opset_import.add(domain="", version=model.opset)
    for domain in sorted({node.domain for node in model.graph.walk()} - {""}):
        proto.opset_import.add(domain=domain, version=model.other_opsets[domain])

    program = freeze(model.graph)
    used = dict.fromkeys(program.captured)
    kept = [value for value in model.initializers if value in used or value in model.unused_initializers]
    constants = list(dict.fromkeys([*kept, *used]))
    _write_graph(program, proto.graph)
    if model.keeps_value_info:
        inner = (value for node in program.instructions for value in node.outputs if value)
        del proto.graph.value_info[:]
        proto.graph.value_info.extend(declare(each) for each in inner if each.declared and not each.output_of)
    weights = _write_initializers({value: value.weight for value in constants}, proto.graph)
    lists_all = model.lists_all_initializers or model.ir_version < 4
    proto.graph.input.extend(declare(value) for value in constants if lists_all or value in model.listed)
    position = {each.name: index for index, each in enumerate(model.proto.graph.input)}
    proto.graph.input.sort(key=lambda each: position.get(each.name, len(position)))
    return Document(proto, weights)


def export_region(
    nodes: Sequence[FrozenNode],
    outputs: Sequence[Value],
    opset: int,
    frozen: Mapping[Value, Any] | None = None,
) -> onnx.ModelProto:
    """A model of just these nodes. What they read becomes an input, unless it is constant or in `frozen`."""
    read = Program((), nodes, outputs).captured
    constants = {value: value.weight for value in read if value.is_constant}
    constants |= {value: InMemory(array) for value, array in (frozen or {}).items() if value in read}
    proto = onnx.ModelProto(ir_version=max(ir_version_of(opset), 4))
    proto.opset_import.add(domain="", version=opset)
    for domain, version in {node.domain: node.version for node in nodes if node.domain}.items():
        proto.opset_import.add(domain=domain, version=max(version, 1))
    _write_graph(Program([value for value in read if value not in constants], nodes, outputs), proto.graph)
    return Document(proto, _write_initializers(constants, proto.graph)).to_proto()


def export_node(node: FrozenNode, proto: onnx.NodeProto) -> onnx.NodeProto:
    source = node.source.proto if node.source else None
    if source is not None and any(getattr(source, name) for name in _NODE_ANNOTATIONS):
        _copy_fields(source, proto, but=_NODE_STRUCTURE)
    proto.op_type = node.op
    if node.domain or (source is not None and source.HasField("domain")):
        proto.domain = node.domain
    if node.source and node.source.name:
        proto.name = node.source.name
    proto.input.extend([value.name if value else "" for value in node.inputs])
    proto.output.extend([value.name if value else "" for value in node.outputs])
    if node.attributes:
        schema = signature(node.op, node.version, node.domain)
        types = (
            schema.attribute_types
            if schema
            else {each.name: each.type for each in source.attribute}
            if source
            else {}
        )
        for name, content in node.attributes.items():
            _write_attribute(name, content, types.get(name), proto.attribute.add())
    return proto


def declare(value: Value) -> onnx.ValueInfoProto:
    """The value's declaration in the file, or else one made from what is known about it."""
    if value.declared is not None:
        declared = _copy_fields(value.declared, onnx.ValueInfoProto())
        declared.name = value.name
        return declared
    return onnx.ValueInfoProto(name=value.name, type=type_of(value))


def type_of(value: Value) -> onnx.TypeProto:
    if value.container is not None or value.known_dtype is None:
        return value.container or onnx.TypeProto()
    shape = value.known_shape
    dims = None if shape is None else [_dimension(dim) if isinstance(dim, Size) else dim for dim in shape]
    return helper.make_tensor_type_proto(code_of(value.dtype), dims)


def _dimension(size: Size) -> str | None:
    """Only the names that the model came with are written."""
    return size.atom.name if size.atom and size.atom.kind == "input" else None


def _write_graph(program: FrozenGraph, proto: onnx.GraphProto) -> None:
    if program.source is not None and program.source.proto is not None:
        rebuilt = ("node", "initializer", "sparse_initializer", "input", "output", "value_info")
        _copy_fields(program.source.proto, proto, but=rebuilt)
    proto.name = proto.name or "graph"
    proto.input.extend(map(declare, program.inputs))
    proto.output.extend(map(declare, program.outputs))
    for node in program.instructions:
        export_node(node, proto.node.add())
        # Other entries can be inferred, and old backends trip over ones that their own inference disputes.
        if (schema := signature(node.op, node.version, node.domain)) is None or schema.is_contrib:
            described = (value for value in node.outputs if value and value.declared and not value.output_of)
            proto.value_info.extend(map(declare, described))


def _write_initializers(
    constants: Mapping[Value, Weight | None], proto: onnx.GraphProto
) -> dict[int, Weight]:
    large = {}
    for index, (value, weight) in enumerate(constants.items()):
        assert weight is not None, f"nothing defines {value.name}"
        tensor = proto.initializer.add(name=value.name, data_type=code_of(weight.dtype), dims=weight.shape)
        if value.tensor is not None and (value.tensor.doc_string or value.tensor.metadata_props):
            tensor.doc_string = value.tensor.doc_string
            tensor.metadata_props.extend(value.tensor.metadata_props)
        if weight.dtype.kind == "O":
            tensor.string_data.extend(from_array(weight.load()).string_data)
        elif weight.stored_bytes <= SMALL_BYTES:
            tensor.raw_data = b"".join(weight.chunks())
        else:
            tensor.raw_data = b""
            large[index] = weight
    return large


def _write_attribute(name: str, content: Any, kind: Any, proto: AttributeProto) -> None:
    if isinstance(content, Program):
        proto.name, proto.type = name, AttributeProto.GRAPH
        _write_graph(content, proto.g)
        return
    if isinstance(content, np.ndarray):
        content = from_array(content)
    elif isinstance(content, str):
        content = content.encode(errors="surrogateescape")
    elif kind == AttributeProto.STRINGS:
        content = [each.encode(errors="surrogateescape") for each in content]
    proto.CopyFrom(helper.make_attribute(name, content, attr_type=kind))


def _copy_fields(source: Message, target: _Proto, but: Iterable[str] = ()) -> _Proto:
    for descriptor, content in source.ListFields():
        if descriptor.name in but:
            continue
        if isinstance(content, Message):
            getattr(target, descriptor.name).CopyFrom(content)
        elif isinstance(content, str | bytes | int | float):
            setattr(target, descriptor.name, content)
        else:
            getattr(target, descriptor.name).extend(content)
    return target
