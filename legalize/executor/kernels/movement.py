"""Ops that only rearrange data. They also run on object arrays, to follow symbolic sizes."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from legalize.executor.registry import Array, kernel

Ints = Array | Sequence[int]


def ints(argument: Ints | None) -> list[int]:
    """An argument that is an attribute in some versions and an input in others."""
    return [] if argument is None else [int(each) for each in np.ravel(argument)]


@kernel("Identity")
def identity(x: Array) -> Array:
    return x


@kernel("Shape")
def shape(x: Array, *, start: int = 0, end: int | None = None) -> Array:
    return np.array(x.shape[start:end], np.int64)


@kernel("Reshape")
def reshape(x: Array, shape: Ints, *, allowzero: int = 0, consumed_inputs: object = None) -> Array:
    return x.reshape(
        [x.shape[axis] if size == 0 and not allowzero else size for axis, size in enumerate(ints(shape))]
    )


@kernel("Flatten")
def flatten(x: Array, *, axis: int) -> Array:
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@kernel("Squeeze")
def squeeze(x: Array, axes: Ints | None = None) -> Array:
    return np.squeeze(x, tuple(ints(axes)) or None)


@kernel("Unsqueeze")
def unsqueeze(x: Array, axes: Ints) -> Array:
    return np.expand_dims(x, ints(axes))


@kernel("Transpose")
def transpose(x: Array, *, perm: Sequence[int] | None = None) -> Array:
    return x.transpose(perm)


@kernel("Concat")
def concat(*parts: Array, axis: int = 1) -> Array:
    return np.concatenate(parts, axis)


@kernel("Expand")
def expand(x: Array, shape: Array) -> Array:
    return np.broadcast_to(x, np.broadcast_shapes(x.shape, ints(shape)))


@kernel("Slice")
def slice_(x: Array, starts: Ints, ends: Ints, axes: Ints | None = None, steps: Ints | None = None) -> Array:
    index, count = [slice(None)] * x.ndim, len(ints(starts))
    for axis, start, end, step in zip(
        ints(axes) or range(count), ints(starts), ints(ends), ints(steps) or [1] * count, strict=True
    ):
        index[axis] = slice(max(start, -x.shape[axis]), end, step)
    return x[tuple(index)]


@kernel("Gather")
def gather(x: Array, indices: Array, *, axis: int) -> Array:
    return np.asarray(np.take(x, indices, axis), x.dtype)
