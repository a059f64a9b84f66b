"""Strings that are not UTF-8. Protobuf lets them into an ONNX model, and then hands them over as bytes."""

from __future__ import annotations

from functools import cache

import onnx
from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError, Message

from legalize._errors import InvalidModelError

_PROSE = ("doc_string", "producer_name", "producer_version", "value")


def mend_text(model: onnx.ModelProto, serialized: bytes) -> list[str]:
    """Exporters copy paths into doc strings in the system's own encoding. In a name, it can only be damage.

    Returns the repairs.
    """
    try:
        _strict_model().FromString(serialized)
    except DecodeError:
        _mend(model)
        return ["bytes that are not UTF-8 were replaced in doc strings or metadata"]
    return []


@cache
def _strict_model() -> type[Message]:
    """ModelProto as proto3 defines it. That parser checks every string, far faster than a walk in Python."""
    file = descriptor_pb2.FileDescriptorProto.FromString(onnx.ModelProto.DESCRIPTOR.file.serialized_pb)
    file.syntax = "proto3"
    return message_factory.GetMessages([file])[onnx.ModelProto.DESCRIPTOR.full_name]


def _mend(message: Message) -> None:
    for field, content in message.ListFields():
        if field.type not in (FieldDescriptor.TYPE_MESSAGE, FieldDescriptor.TYPE_STRING):
            continue
        for each in [content] if isinstance(content, Message | str | bytes) else content:
            if isinstance(each, Message):
                _mend(each)
            elif isinstance(each, bytes) and field.name in _PROSE:
                setattr(message, field.name, each.decode(errors="replace"))
            elif isinstance(each, bytes):
                raise InvalidModelError(f"the file is damaged: the {field.name} {each[:40]!r} is not UTF-8")
