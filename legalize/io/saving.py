"""Writing files so that a failure at any moment leaves the old ones whole."""

from __future__ import annotations

import filecmp
import hashlib
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import onnx

from legalize._errors import LegalizeError
from legalize.io.document import Document
from legalize.io.tensors import read_tensor
from legalize.io.text_formats import BINARY, format_of, serialized
from legalize.io.weights import SMALL_BYTES, Chunk, InMemory, OpenFile, Weight

_ALIGNMENT = 4096
_DATA_FIELDS = ("raw_data", "float_data", "double_data", "int32_data", "int64_data", "uint64_data")


def check_writable(path: Path) -> None:
    """Fail now, not after the work, if the path cannot be written."""
    with _side_file(path) as side:
        side.touch()


def protect(data_files: Iterable[OpenFile], paths: Iterable[Path]) -> None:
    for file, path in itertools.product(data_files, paths):
        if file.is_at(path):
            raise LegalizeError(f"cannot write {path}: it holds the input's external data")


@contextmanager
def staged(path: Path, chunks: Iterable[Chunk]) -> Iterator[None]:
    """Write a file now, and give it its name if the block succeeds.

    A link at the path is replaced, not followed: it may point to a cache's shared blob.
    """
    with _side_file(path) as side:
        _write(side, chunks, like=path)
        yield
        _replace(side, path)


def write_file(path: Path, chunks: Iterable[Chunk]) -> None:
    with staged(path, chunks):
        pass


def write_folder(folder: Path, files: Mapping[str, bytes]) -> list[Path]:
    """Write all the files or none. The folder is made if need be."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise LegalizeError(f"cannot write {folder}: {error.strerror}") from error
    with ExitStack() as pending:
        for name, content in files.items():
            pending.enter_context(staged(folder / name, [content]))
    return [folder / name for name in files]


def separable_weights(document: Document) -> dict[int, Weight]:
    """What an external data file would hold, by the initializer's index."""
    typed = {
        index: InMemory(read_tensor(tensor))
        for index, tensor in enumerate(document.skeleton.graph.initializer)
        if tensor.data_type != tensor.STRING and not tensor.HasField("raw_data")
    }
    return document.weights | {index: each for index, each in typed.items() if each.nbytes > SMALL_BYTES}


def save(document: Document, path: Path, external_data: bool = False) -> Path | None:
    """Write the model. Returns the external data file, if there is one."""
    with staged_model(document, path, external_data) as data_file:
        return data_file


@contextmanager
def staged_model(document: Document, path: Path, external_data: bool) -> Iterator[Path | None]:
    """As `staged`, for a model and its external data file, which is yielded if there is one."""
    with _explained(path):
        protect(document.data_files, [path])
    if (external_data or not document.fits_one_file) and (weights := separable_weights(document)):
        with _staged_with_external_data(document.copy_skeleton(), weights, path) as data_file:
            yield data_file
    else:
        with _explained(path):
            is_binary = format_of(path) == BINARY
            chunks = document.chunks() if is_binary else [serialized(document.to_proto(), path)]
        with staged(path, chunks):
            yield None


@contextmanager
def _staged_with_external_data(
    model: onnx.ModelProto, weights: Mapping[int, Weight], path: Path
) -> Iterator[Path]:
    """Two files cannot be replaced in one step. So the data never takes a name that is in use: until the
    model is renamed into place, the old model and its old data are both untouched."""
    offsets: dict[int, int] = {}
    digest = hashlib.sha256()
    data_path = path.with_name(f"{path.name}.data")
    name_is_taken = os.path.lexists(data_path)

    def data() -> Iterator[Chunk]:
        written = 0
        for index, weight in sorted(weights.items()):
            yield bytes(-written % _ALIGNMENT)
            offsets[index] = written + -written % _ALIGNMENT
            written = offsets[index] + weight.stored_bytes
            for chunk in weight.chunks():
                if name_is_taken:
                    digest.update(chunk)
                yield chunk

    with _side_file(path) as side_model, _side_file(data_path) as side_data:
        _write(side_data, data(), like=path)
        if name_is_taken and not _same_contents(side_data, data_path):
            data_path = path.with_name(f"{path.name}.{digest.hexdigest()[:12]}.data")
        for index, offset in offsets.items():
            _point_to(model.graph.initializer[index], data_path.name, offset, weights[index].stored_bytes)
        _write(side_model, [serialized(model, path)], like=path)
        yield data_path
        is_new = not os.path.lexists(data_path)
        try:
            if is_new or not _same_contents(side_data, data_path):  # the input may be reading from it
                _replace(side_data, data_path)
            _replace(side_model, path)
        finally:
            if is_new and side_model.exists():
                data_path.unlink(missing_ok=True)


def _replace(side: Path, path: Path) -> None:
    OpenFile.let_go_of(path)
    os.replace(side, path)


def _point_to(tensor: onnx.TensorProto, location: str, offset: int, length: int) -> None:
    for field in _DATA_FIELDS:
        tensor.ClearField(field)
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in (("location", location), ("offset", offset), ("length", length)):
        tensor.external_data.add(key=key, value=str(value))


def _same_contents(a: Path, b: Path) -> bool:
    return b.is_file() and filecmp.cmp(a, b, shallow=False)


@contextmanager
def _side_file(path: Path) -> Iterator[Path]:
    """A fresh name beside the path. Whatever still has that name afterwards is removed."""
    side = path.parent / f".legalize-{os.urandom(6).hex()}.tmp"
    try:
        with _explained(path):
            if obstacle := _obstacle(path):
                raise LegalizeError(f"cannot write {path}: {obstacle}")
            yield side
    finally:
        with suppress(OSError, ValueError):
            side.unlink()


def _obstacle(path: Path) -> str:
    if not path.exists():
        return "" if path.parent.is_dir() else f"the folder {path.parent} does not exist"
    if path.is_dir():
        return "it is a folder"
    # /dev/stdout is a link that leads to a regular file when the shell redirects it.
    if not path.is_file() or path.absolute().parent == Path("/dev"):
        return "it is not a regular file"
    return "" if path.is_symlink() or os.access(path, os.W_OK) else "it is read-only"


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise LegalizeError(f"cannot write {path}: {getattr(error, 'strerror', None) or error}") from error


def _write(side: Path, chunks: Iterable[Chunk], like: Path) -> None:
    """A file that replaces a private one is private too."""
    with side.open("wb") as file:
        if like.is_file() and not like.is_symlink():
            with suppress(OSError):  # some file systems have no modes
                side.chmod(like.stat().st_mode & 0o777)
        file.writelines(chunks)
        file.flush()
        os.fsync(file.fileno())
