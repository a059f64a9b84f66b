"""Constant data that stays where it is, on disk or as a recipe, until somebody needs it."""

from __future__ import annotations

import hashlib
import math
import mmap
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, ClassVar

import numpy as np
from onnx import TensorProto

from legalize._errors import LegalizeError
from legalize._schemas import DType, code_of, dtype_of
from legalize._tensor_protos import bits_of, from_array, to_array
from legalize.executor.registry import Array

SMALL_BYTES = 16 * 2**10
"""Up to this size a constant is kept in memory and in the proto."""
_CHUNK_BYTES = 4 * 2**20

Chunk = bytes | memoryview


class Weight:
    dtype: DType
    shape: tuple[int, ...]
    depth = 0
    """How many recipes deep the data lies."""

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def stored_bytes(self) -> int:
        """The length of the raw data, in which narrow types are packed."""
        return -(-math.prod(self.shape) * bits_of(self.dtype) // 8)

    @property
    def fingerprint(self) -> Hashable:
        """Equal only for equal data. Large data is neither computed nor read from disk for it."""
        if self.dtype.kind == "O":
            return self
        if self.nbytes <= SMALL_BYTES:
            return self.dtype, self.shape, self.load().tobytes()
        return self._large_fingerprint()

    def _large_fingerprint(self) -> Hashable:
        return self

    def equals(self, other: Weight) -> bool:
        """Bit for bit. Both are read."""
        return from_array(self.load()) == from_array(other.load())

    def load(self) -> Array:
        """The data, which the caller must not change."""
        raise NotImplementedError

    def chunks(self) -> Iterator[Chunk]:
        """The data as ONNX's `raw_data` spells it."""
        array = self.load()
        if _is_packed(self.dtype):
            yield from_array(array).raw_data
        else:
            yield np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


class InMemory(Weight):
    def __init__(self, array: Array) -> None:
        self.dtype, self.shape, self._array = array.dtype, array.shape, array

    def load(self) -> Array:
        return self._array

    def _large_fingerprint(self) -> Hashable:
        return self.dtype, self.shape, hashlib.sha256(next(self.chunks())).digest()


class Computed(Weight):
    """Made afresh at each use, so that a model's folded weights are never all in memory."""

    def __init__(
        self,
        dtype: DType,
        shape: tuple[int, ...],
        compute: Callable[[], Array],
        depth: int,
        recipe: tuple[Hashable, Sequence[Weight]] | None = None,
    ) -> None:
        """The recipe names the computation, and lists what it reads."""
        self._recipe = recipe
        self.dtype, self.shape, self.depth, self._compute = dtype, shape, depth, compute
        self._kept: Array | None = None

    def load(self) -> Array:
        array = self._compute() if self._kept is None else self._kept
        if self.nbytes <= SMALL_BYTES:
            self._kept = array
        return array

    def _large_fingerprint(self) -> Hashable:
        if self._recipe is None:
            return self
        computation, sources = self._recipe
        return self.dtype, self.shape, computation, *(each.fingerprint for each in sources)


class OpenFile:
    """A file held open, so that it can still be read after it was moved or removed.

    One that is not `held` takes no descriptor between reads, and must stay in its place.
    One that is `replaceable` may be saved over, so no mapping of it may outlast a read.
    """

    _holders: ClassVar[weakref.WeakSet[OpenFile]] = weakref.WeakSet()

    def __init__(self, path: Path, held: bool = True, replaceable: bool = False) -> None:
        self.path, self.replaceable = path, replaceable
        self._file: IO[bytes] | None = None
        self._status = path.stat()
        if held:
            self._hold(path.open("rb", buffering=0))
        self.size = self._status.st_size

    @classmethod
    def let_go_of(cls, path: Path) -> None:
        """Windows cannot replace a file that is open. Whoever still reads this one goes on with a nameless copy."""
        for holder in list(cls._holders):
            if holder.is_at(path) and not path.is_symlink() and _stamp(path.stat()) == _stamp(holder._status):
                holder._move_to_copy(path.parent)

    def view(self, offset: int, length: int) -> memoryview:
        """Mapped bytes. They leave memory when the last reference to them goes."""
        with self._opened() as file:
            if _stamp(os.fstat(file.fileno())) != _stamp(self._status):
                raise LegalizeError(f"{self.path} was changed while its weights were still in use")
            if not length:
                return memoryview(b"")
            lead = offset % mmap.ALLOCATIONGRANULARITY
            mapped = mmap.mmap(file.fileno(), lead + length, access=mmap.ACCESS_READ, offset=offset - lead)
        return memoryview(mapped)[lead:]

    def is_at(self, path: Path) -> bool:
        return path.exists() and os.path.samestat(path.stat(), self._status)

    def _hold(self, file: IO[bytes]) -> None:
        self._file, self._status = file, os.fstat(file.fileno())
        self._close = weakref.finalize(self, file.close)
        self._holders.add(self)

    def _move_to_copy(self, folder: Path) -> None:
        copy = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        with self._opened() as file:
            file.seek(0)
            shutil.copyfileobj(file, copy)
        copy.flush()
        self._close()
        self._hold(copy)

    def _opened(self) -> AbstractContextManager[IO[bytes]]:
        return nullcontext(self._file) if self._file else self.path.open("rb", buffering=0)


def _stamp(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


class Stored(Weight):
    """Raw data somewhere in a file or a buffer."""

    def __init__(self, tensor: TensorProto, source: OpenFile | bytes, offset: int = 0) -> None:
        self.dtype, self.shape = dtype_of(tensor.data_type), tuple(tensor.dims)
        self._source, self._offset = source, offset
        self._loaded: weakref.ref[Array] | None = None

    def load(self) -> Array:
        """The same array as before, as long as somebody holds on to that."""
        if self._loaded is None or (array := self._loaded()) is None:
            self._loaded = weakref.ref(array := self._read())
        return array

    def _read(self) -> Array:
        if _is_packed(self.dtype):
            raw = bytes(self._view(0, self.stored_bytes))
            return to_array(TensorProto(dims=self.shape, data_type=code_of(self.dtype), raw_data=raw))
        may_stay_mapped = not (isinstance(self._source, OpenFile) and self._source.replaceable)
        if may_stay_mapped and self._offset % self.dtype.itemsize == 0:
            return np.frombuffer(self._view(0, self.nbytes), self.dtype).reshape(self.shape)
        # BLAS refuses unaligned data, and a weight inside a proto starts at any byte.
        aligned, filled = np.empty(self.nbytes, np.uint8), 0
        for chunk in self.chunks():
            aligned[filled : filled + len(chunk)] = np.frombuffer(chunk, np.uint8)
            filled += len(chunk)
        return aligned.view(self.dtype).reshape(self.shape)

    def chunks(self) -> Iterator[Chunk]:
        for start in range(0, self.stored_bytes, _CHUNK_BYTES):
            yield self._view(start, min(_CHUNK_BYTES, self.stored_bytes - start))

    def _view(self, start: int, length: int) -> memoryview:
        start += self._offset
        if isinstance(self._source, OpenFile):
            return self._source.view(start, length)
        return memoryview(self._source)[start : start + length]


def _is_packed(dtype: DType) -> bool:
    return dtype.kind not in "fiub" and bits_of(dtype) < 8
