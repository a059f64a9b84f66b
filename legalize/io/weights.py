"""Constant data that stays where it is, on disk or as a recipe, until somebody needs it."""

from __future__ import annotations

import hashlib
import math
import mmap
import os
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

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
    """A file held open, so that it can still be read after another has been renamed over it.

    One that is not `held` takes no descriptor between reads, and must stay in its place.
    """

    def __init__(self, path: Path, held: bool = True) -> None:
        self.path = path
        self._descriptor: int | None = None
        with self._opened() as descriptor:
            self._status = os.fstat(descriptor)
            if held:
                self._descriptor = os.dup(descriptor)
                weakref.finalize(self, os.close, self._descriptor)
        self.size = self._status.st_size

    def view(self, offset: int, length: int) -> memoryview:
        """Mapped bytes. They leave memory when the last reference to them goes."""
        with self._opened() as descriptor:
            if _stamp(os.fstat(descriptor)) != _stamp(self._status):
                raise LegalizeError(f"{self.path} was changed while its weights were still in use")
            if not length:
                return memoryview(b"")
            lead = offset % mmap.ALLOCATIONGRANULARITY
            mapped = mmap.mmap(descriptor, lead + length, access=mmap.ACCESS_READ, offset=offset - lead)
        return memoryview(mapped)[lead:]

    def is_at(self, path: Path) -> bool:
        return path.exists() and os.path.samestat(path.stat(), self._status)

    @contextmanager
    def _opened(self) -> Iterator[int]:
        if self._descriptor is not None:
            yield self._descriptor
        else:
            with self.path.open("rb", buffering=0) as file:
                yield file.fileno()


def _stamp(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


class Stored(Weight):
    """Raw data somewhere in a file or a buffer."""

    def __init__(self, tensor: TensorProto, source: OpenFile | bytes, offset: int = 0) -> None:
        self.dtype, self.shape = dtype_of(tensor.data_type), tuple(tensor.dims)
        self._source, self._offset = source, offset

    def load(self) -> Array:
        if _is_packed(self.dtype):
            raw = bytes(self._view(0, self.stored_bytes))
            return to_array(TensorProto(dims=self.shape, data_type=code_of(self.dtype), raw_data=raw))
        if self._offset % self.dtype.itemsize == 0:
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
