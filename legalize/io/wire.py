"""Just enough of protobuf's wire format to take weights out of a serialized model and put them back.

Parsing or serializing a whole model copies every weight, several times. Cutting at this level copies none.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from legalize.io.weights import SMALL_BYTES, Chunk, Weight

_MODEL_GRAPH, _GRAPH_INITIALIZER, _TENSOR_RAW_DATA = 7, 5, 9
_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5

Piece = Chunk | Weight


class Span(NamedTuple):
    start: int
    end: int


def cut_weights(data: memoryview) -> tuple[bytes, dict[int, Span]]:
    """The model with large raw data emptied, and where that data lies, by initializer index."""
    spans = {}

    def cut(index: int, raw: Span) -> Piece:
        if raw.end - raw.start <= SMALL_BYTES:
            return data[raw.start : raw.end]
        spans[index] = raw
        return b""

    pieces = _replace_raw_data(data, cut)
    return b"".join(piece for piece in pieces if not isinstance(piece, Weight)), spans


def paste_weights(skeleton: bytes, weights: Mapping[int, Weight]) -> Iterator[Chunk]:
    """The whole serialized model, piece by piece."""
    data = memoryview(skeleton)
    for piece in _replace_raw_data(data, lambda index, raw: weights.get(index, data[raw.start : raw.end])):
        yield from piece.chunks() if isinstance(piece, Weight) else [piece]


def _replace_raw_data(data: memoryview, replace: Callable[[int, Span], Piece]) -> list[Piece]:
    index = -1

    def in_tensor(tensor: Span) -> list[Piece]:
        nonlocal index
        index += 1
        return _edit(data, tensor, _TENSOR_RAW_DATA, lambda raw: [replace(index, raw)])

    def in_graph(graph: Span) -> list[Piece]:
        return _edit(data, graph, _GRAPH_INITIALIZER, in_tensor)

    return _edit(data, Span(0, len(data)), _MODEL_GRAPH, in_graph)


def _edit(data: memoryview, message: Span, number: int, edit: Callable[[Span], list[Piece]]) -> list[Piece]:
    """The message, with the payload of each field of that number edited. Raises ValueError if malformed."""
    pieces: list[Piece] = []
    copied = position = message.start
    while position < message.end:
        tag, after_tag = _read_varint(data, position)
        if not tag >> 3 or tag & 7 not in (_VARINT, _FIXED64, _DELIMITED, _FIXED32):
            raise ValueError("not a protobuf message")
        if tag & 7 == _VARINT:
            position = _read_varint(data, after_tag)[1]
        elif tag & 7 in (_FIXED64, _FIXED32):
            position = after_tag + (8 if tag & 7 == _FIXED64 else 4)
        else:
            length, start = _read_varint(data, after_tag)
            position = start + length
            if tag >> 3 == number and position <= message.end:
                payload = edit(Span(start, position))
                size = sum(each.stored_bytes if isinstance(each, Weight) else len(each) for each in payload)
                pieces += [data[copied:after_tag], _varint(size), *payload]
                copied = position
    if position > message.end:
        raise ValueError("it ends in the middle of a field")
    return [*pieces, data[copied : message.end]]


def _read_varint(data: memoryview, position: int) -> tuple[int, int]:
    number = 0
    for count, byte in enumerate(data[position : position + 10]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, position + count + 1
    raise ValueError("it ends in the middle of a field")


def _varint(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])
