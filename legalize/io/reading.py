"""From whatever the user hands over to a Document, or to an error that names the cause."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol, TypeAlias

import onnx
from google.protobuf.message import DecodeError, EncodeError

from legalize._errors import InvalidModelError
from legalize.io.document import Document
from legalize.io.encoding import mend_text
from legalize.io.external_data import ExternalData, checked_weight
from legalize.io.file_kinds import foreign_kind
from legalize.io.graphsurgeon import Graph, is_graph, proto_of
from legalize.io.text_formats import is_text, parse_text
from legalize.io.weights import SMALL_BYTES, OpenFile
from legalize.io.wire import cut_weights


class Exported(Protocol):
    """Such as PyTorch's ONNXProgram."""

    @property
    def model_proto(self) -> onnx.ModelProto: ...


ModelSource: TypeAlias = onnx.ModelProto | str | os.PathLike[str] | bytes | Graph | Exported

_HEAD_BYTES = 4096


def read(source: ModelSource) -> Document:
    """The source is never changed, and a proto or buffer is not referred to afterwards."""
    source = proto_of(source) if is_graph(source) else getattr(source, "model_proto", source)
    if isinstance(source, onnx.ModelProto):
        return _with_external_data(_from_proto(source), None)
    if isinstance(source, bytes | bytearray | memoryview):
        return _with_external_data(_parse(bytes(source), "the data", ""), None)
    if not isinstance(source, str | os.PathLike):
        raise InvalidModelError(
            "expected an onnx.ModelProto, a path or bytes, a graphsurgeon Graph "
            f"or an object with a model_proto, not {type(source).__name__}"
        )
    path = Path(source)
    try:
        if path.is_dir():
            raise InvalidModelError(f"{path} is a folder, not an ONNX file{_models_in(path)}")
        if path.is_char_device() or path.is_block_device():
            raise InvalidModelError(f"{path} is a device, not an ONNX file")
        file = (
            OpenFile(path, replaceable=True) if path.is_file() else path.read_bytes()
        )  # a pipe cannot be mapped
        return _with_external_data(_parse(file, str(path), path.name), path)
    except (OSError, ValueError) as error:
        raise InvalidModelError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def data_files_of(path: Path) -> Sequence[OpenFile]:
    """A pipe can be read only once, and has no folder to keep data in."""
    return read(path).data_files if os.path.isfile(path) else ()


def _models_in(folder: Path) -> str:
    found = sorted(folder.glob("*.onnx"))
    return f". Did you mean {found[0]}?" if found else ""


def _from_proto(model: onnx.ModelProto) -> Document:
    if not model.HasField("graph"):
        raise InvalidModelError("the model has no graph")
    try:
        serialized = model.SerializeToString()
    except (EncodeError, ValueError):  # above 2 GB it has no serialized form
        copy, weights = onnx.ModelProto(), {}
        copy.CopyFrom(model)
        for index, tensor in enumerate(copy.graph.initializer):
            if len(raw := tensor.raw_data) > SMALL_BYTES:
                weights[index] = checked_weight(tensor, raw, 0, len(raw))
                tensor.raw_data = b""
        return Document(copy, weights)
    return _parse_binary(serialized, "the model")


def _parse(source: OpenFile | bytes, label: str, name: str) -> Document:
    head = bytes(_contents(source)[:_HEAD_BYTES])
    if not head.strip():
        raise InvalidModelError(f"{label} is empty")
    if kind := foreign_kind(head, name):
        raise InvalidModelError(f"{label} is not an ONNX model: {kind}")
    if is_text(head):
        return Document(parse_text(bytes(_contents(source)), label))
    return _parse_binary(source, label)


def _parse_binary(source: OpenFile | bytes, label: str) -> Document:
    data = _contents(source)
    try:
        skeleton, spans = cut_weights(data)
        model = onnx.ModelProto.FromString(skeleton)
    except (ValueError, DecodeError) as error:
        if "MaxDepth" in str(error):
            raise InvalidModelError(f"{label} has subgraphs nested deeper than protobuf can read") from error
        verdict = "is truncated or damaged" if data[0] == 0x08 else "is not an ONNX model"
        raise InvalidModelError(f"{label} {verdict}: {error}") from error
    if not model.HasField("graph"):
        raise InvalidModelError(f"{label} holds no graph: it is truncated, or not an ONNX model")
    tensors = model.graph.initializer
    weights = {
        index: checked_weight(tensors[index], source, start, end - start)
        for index, (start, end) in spans.items()
    }
    return Document(
        model, weights, source if isinstance(source, OpenFile) else None, (), mend_text(model, skeleton)
    )


def _contents(source: OpenFile | bytes) -> memoryview:
    return source.view(0, source.size) if isinstance(source, OpenFile) else memoryview(source)


def _with_external_data(document: Document, path: Path | None) -> Document:
    external = ExternalData(path)
    weights = document.weights | external.detach(document.skeleton)
    return replace(
        document, weights=weights, data_files=external.files, repairs=[*document.repairs, *external.repairs]
    )
