"""Ops that only rearrange data. They also run on object arrays, to follow symbolic sizes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, cast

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


@kernel("Size")
def size(x: Array) -> Array:
    return np.array(x.size, np.int64)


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


@kernel("Tile")
def tile_one_axis(x: Array, tiles: Array, axis: Array) -> Array:
    return np.concatenate([x] * int(tiles.item()), int(axis.item()))


@kernel("Tile", since=6)
def tile(x: Array, repeats: Array) -> Array:
    if repeats.size != x.ndim:
        raise ValueError(f"{repeats.size} repeats do not fit rank {x.ndim}")
    return np.tile(x, ints(repeats))


@kernel("Split")
def split(
    x: Array, split: Ints | None = None, *, outputs: int, axis: int = 0, num_outputs: int | None = None
) -> tuple[Array, ...]:
    length = x.shape[axis]
    part = -(-length // outputs) if num_outputs else length // outputs
    sizes = ints(split) or [part] * (outputs - 1) + [length - part * (outputs - 1) if num_outputs else part]
    if sum(sizes) != length or min(sizes) < 0:
        raise ValueError(f"a size of {length} cannot be split into {sizes}")
    return tuple(np.split(x, np.cumsum(sizes[:-1], dtype=np.int64), axis))


@kernel("Slice")
def slice_(x: Array, starts: Ints, ends: Ints, axes: Ints | None = None, steps: Ints | None = None) -> Array:
    index, count = [slice(None)] * x.ndim, len(ints(starts))
    for axis, start, end, step in zip(
        ints(axes) or range(count), ints(starts), ints(ends), ints(steps) or [1] * count, strict=True
    ):
        index[axis] = slice(max(start, -x.shape[axis]), end, step)
    return x[tuple(index)]


@kernel("Pad")
def pad(
    x: Array,
    pads: Ints | None = None,
    constant_value: Array | None = None,
    axes: Ints | None = None,
    *,
    mode: str,
    value: float = 0,
    paddings: Ints | None = None,
) -> Array:
    amounts, widths = ints(pads) or ints(paddings), [(0, 0)] * x.ndim
    listed = range(x.ndim) if axes is None else ints(axes)
    for axis, before, after in zip(listed, amounts[: len(listed)], amounts[len(listed) :], strict=True):
        widths[axis] = before, after
    if mode == "constant":
        fill = "" if x.dtype == object else value
        return _pad_with(x, widths, fill if constant_value is None else constant_value.reshape(()))
    kept = tuple(slice(max(-a, 0), n - max(-b, 0)) for (a, b), n in zip(widths, x.shape, strict=True))
    return np.pad(x[kept], np.maximum(widths, 0), cast(Any, mode)) if x.ndim else x


@kernel("CenterCropPad")
def center_crop_pad(x: Array, shape: Array, *, axes: Ints | None = None) -> Array:
    widths = [(0, 0)] * x.ndim
    for axis, size in zip(ints(axes) or range(x.ndim), ints(shape), strict=True):
        growth = size - x.shape[axis]
        widths[axis] = int(growth / 2), growth - int(growth / 2)
    return _pad_with(x, widths, 0)


def _pad_with(x: Array, widths: Sequence[tuple[int, int]], fill: object) -> Array:
    """A negative width crops."""
    padded = np.full([n + a + b for (a, b), n in zip(widths, x.shape, strict=True)], fill, x.dtype)
    kept = [max(n + min(a, 0) + min(b, 0), 0) for (a, b), n in zip(widths, x.shape, strict=True)]
    source = tuple(slice(max(-a, 0), max(-a, 0) + n) for (a, _), n in zip(widths, kept, strict=True))
    target = tuple(slice(max(a, 0), max(a, 0) + n) for (a, _), n in zip(widths, kept, strict=True))
    padded[target] = x[source]
    return padded
