"""Writing files so that a failure at any moment leaves the old ones whole."""

from __future__ import annotations

import filecmp
import hashlib
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import onnx

from legalize._errors import LegalizeError
from legalize.graph.document import PROTO_LIMIT, Document
from legalize.graph.weights import Chunk

_ALIGNMENT = 4096
_TEXT_FORMATS = {".onnxtxt": "onnxtxt", ".onnxtext": "onnxtxt", ".textproto": "textproto", ".json": "json"}


def check_writable(path: Path) -> None:
    """Fail now, not after the work, if the path cannot be written."""
    with _side_file(path) as side:
        side.touch()


def write_file(path: Path, chunks: Iterable[Chunk]) -> None:
    """A link at the path is replaced, not followed: it may point to a cache's shared blob."""
    with _side_file(path) as side:
        _write(side, chunks)
        os.replace(side, path)


def save(document: Document, path: Path, external_data: bool = False) -> Path | None:
    """Write the model. Returns the external data file, if there is one."""
    if any(file.is_at(path) for file in document.data_files):
        raise LegalizeError(f"cannot write {path}: it holds the input's external data")
    if external_data or document.nbytes > PROTO_LIMIT:
        return _save_with_external_data(document, path)
    if text_format := _TEXT_FORMATS.get(path.suffix.lower()):
        write_file(path, [onnx.serialization.registry.get(text_format).serialize_proto(document.to_proto())])
    else:
        write_file(path, document.chunks())
    return None


def _save_with_external_data(document: Document, path: Path) -> Path | None:
    """Two files cannot be replaced in one step. So the data never takes a name that is in use: until the
    model is renamed into place, the old model and its old data are both untouched."""
    model = document.copy_skeleton()
    if not document.weights:
        write_file(path, [model.SerializeToString()])
        return None
    offsets: dict[int, int] = {}
    digest = hashlib.sha256()
    data_path = path.with_name(f"{path.name}.data")
    name_is_taken = os.path.lexists(data_path)

    def data() -> Iterator[Chunk]:
        written = 0
        for index, weight in sorted(document.weights.items()):
            yield bytes(-written % _ALIGNMENT)
            offsets[index] = written + -written % _ALIGNMENT
            written = offsets[index] + weight.stored_bytes
            for chunk in weight.chunks():
                if name_is_taken:
                    digest.update(chunk)
                yield chunk

    with _side_file(path) as side_model, _side_file(data_path) as side_data:
        _write(side_data, data())
        if name_is_taken and not _same_contents(side_data, data_path):
            data_path = path.with_name(f"{path.name}.{digest.hexdigest()[:12]}.data")
        for index, offset in offsets.items():
            _point_to(
                model.graph.initializer[index], data_path.name, offset, document.weights[index].stored_bytes
            )
        _write(side_model, [model.SerializeToString()])
        is_new = not os.path.lexists(data_path)
        os.replace(side_data, data_path)
        try:
            os.replace(side_model, path)
        except OSError:
            if is_new:
                data_path.unlink()
            raise
    return data_path


def _point_to(tensor: onnx.TensorProto, location: str, offset: int, length: int) -> None:
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in (("location", location), ("offset", offset), ("length", length)):
        tensor.external_data.add(key=key, value=str(value))


def _same_contents(a: Path, b: Path) -> bool:
    return b.is_file() and filecmp.cmp(a, b, shallow=False)


@contextmanager
def _side_file(path: Path) -> Iterator[Path]:
    """A fresh name beside the path. Whatever still has that name afterwards is removed."""
    side = path.parent / f".legalize-{secrets.token_hex(6)}.tmp"
    try:
        if path.is_dir():
            raise LegalizeError(f"cannot write {path}: it is a folder")
        if path.exists() and not path.is_file():
            raise LegalizeError(f"cannot write {path}: it is not a regular file")
        if not path.parent.is_dir():
            raise LegalizeError(f"cannot write {path}: the folder {path.parent} does not exist")
        if path.exists() and not os.access(path, os.W_OK):
            raise LegalizeError(f"cannot write {path}: it is read-only")
        yield side
    except (OSError, ValueError) as error:
        raise LegalizeError(f"cannot write {path}: {getattr(error, 'strerror', None) or error}") from error
    finally:
        with suppress(OSError, ValueError):
            side.unlink()


def _write(path: Path, chunks: Iterable[Chunk]) -> None:
    with path.open("wb") as file:
        file.writelines(chunks)
        file.flush()
        os.fsync(file.fileno())
