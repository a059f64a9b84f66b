"""ONNX's own syntax, protobuf's text format and JSON. Reading goes by the content, and writing by the name."""

from __future__ import annotations

import itertools
import re
from pathlib import Path

import onnx
from google.protobuf import json_format, text_format

from legalize import _ceilings
from legalize._errors import InvalidModelError
from legalize._schemas import INSTALLED_ONNX
from legalize._tensor_protos import from_array, to_array
from legalize.io.external_data import nested_tensors
from legalize.io.opsets import all_nodes

BINARY = "protobuf"


def is_text(head: bytes) -> bool:
    """A binary model starts with a field tag, which is a control character."""
    return head.startswith((b"\xff\xfe", b"\xfe\xff")) or not any(byte < 9 for byte in head)


def parse_text(data: bytes, label: str) -> onnx.ModelProto:
    try:
        text = data.decode("utf-16" if data[0] >= 0xFE else "utf-8-sig").replace("\r\n", "\n").strip()
        start = next((line.strip() for line in text.splitlines() if line.strip()[:1] not in ("", "#")), "")
        if start.startswith("{"):
            model = json_format.Parse(text, onnx.ModelProto())
        elif start.startswith("<") or ("=>" in text and not re.match(r"\w+\s*[:{]", start)):
            _check_nesting(text)
            model = onnx.parser.parse_model(text)
        else:
            model = text_format.Parse(text, onnx.ModelProto())
    except (
        ValueError,
        RuntimeError,
        IndexError,
        onnx.parser.ParseError,
        json_format.Error,
        text_format.Error,
    ) as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        raise InvalidModelError(
            f"{label} is text, but not an ONNX model: {' '.join(cause.split())[:300]}"
        ) from error
    if not model.HasField("graph"):
        raise InvalidModelError(f"{label} holds no graph")
    return model


def format_of(path: Path) -> str:
    """The one that `onnx.load` expects."""
    return onnx.serialization.registry.get_format_from_file_extension(path.suffix.lower()) or BINARY


def serialized(model: onnx.ModelProto, path: Path) -> bytes:
    """Raises ValueError if the path's format would not hold the model."""
    data = bytes(onnx.serialization.registry.get(format_of(path)).serialize_proto(model))
    if format_of(path) == "onnxtxt" and not _reads_back(data, model):
        raise ValueError(
            f"{INSTALLED_ONNX} cannot print this model without loss. Use .onnx, .textproto or .json"
        )
    return data


def _reads_back(text: bytes, model: onnx.ModelProto) -> bool:
    """An old printer keeps six digits of a float, and does not quote names."""
    try:
        return _numbers_in(onnx.parser.parse_model(text.decode())) == _numbers_in(model)
    except (onnx.parser.ParseError, RuntimeError, IndexError):
        return False


def _numbers_in(model: onnx.ModelProto) -> list[object]:
    tensors = (each for each in nested_tensors(model.graph) if each.data_location != each.EXTERNAL)
    attributes = (each for node in all_nodes(model.graph.node) for each in node.attribute)
    return [
        *(from_array(to_array(each)) for each in tensors),
        *(repr([each.f, *each.floats]) for each in attributes),
    ]


def _check_nesting(text: str) -> None:
    """ONNX's parser recurses until the process dies."""
    brackets = re.findall(r"[({<]|[)}]|(?<!=)>", re.sub(r'"[^"\\]*(?:\\.[^"\\]*)*"|#.*', "", text))
    depths = itertools.accumulate(1 if each in "({<" else -1 for each in brackets)
    if max(depths, default=0) > 4 * _ceilings.NESTING:
        raise ValueError(f"it is nested more than {_ceilings.NESTING} deep")
