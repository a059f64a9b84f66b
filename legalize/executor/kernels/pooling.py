"""Pools, which reduce one axis after another, and their relatives."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from legalize.executor.registry import Array, kernel
from legalize.executor.sliding import Sweep, patches, sweeps, widened


def _pooled(combine: np.ufunc, x: Array, axes: Sequence[Sweep], fill: Any) -> Array:
    """Each tap is combined into the windows in which it meets the input, so nothing is padded."""
    for position, axis in enumerate(axes, x.ndim - len(axes)):
        result = np.full((*x.shape[:position], axis.count, *x.shape[position + 1 :]), fill, x.dtype)
        lead = (slice(None),) * position
        for start in axis.useful_offsets():
            first = max(-(start // axis.stride), 0)
            end = min((axis.size - 1 - start) // axis.stride + 1, axis.count)
            if first < end:
                out = result[(*lead, slice(first, end))]
                source = slice(start + first * axis.stride, start + (end - 1) * axis.stride + 1, axis.stride)
                combine(out, x[(*lead, source)], out=out)
        x = result
    return x


@kernel("MaxPool")
def max_pool(x: Array, *, outputs: int, storage_order: int = 0, **layout: Any) -> Array | tuple[Array, Array]:
    axes = sweeps(x.shape[2:], **layout)
    lowest = np.iinfo(x.dtype).min if x.dtype.kind in "iu" else -np.inf
    y = _pooled(np.maximum, x, axes, lowest)
    return y if outputs == 1 else (y, _positions_of_maxima(x, y, axes, storage_order))


def _positions_of_maxima(x: Array, maxima: Array, axes: Sequence[Sweep], column_major: int) -> Array:
    plane = math.prod(x.shape[2:])
    places = patches(np.arange(plane).reshape(x.shape[2:], order="F" if column_major else "C"), axes, -1)
    windows, found = patches(x, axes), np.zeros(maxima.shape, np.int64)
    for tap in reversed(list(np.ndindex(*(axis.kernel for axis in axes)))):  # the first maximum wins
        np.copyto(
            found,
            places[tap],
            where=(windows[(slice(None), slice(None), *tap)] == maxima) & (places[tap] >= 0),
        )
    planes = np.arange(len(x) * x.shape[1]).reshape(*x.shape[:2], *[1] * len(axes))
    return np.asarray(found + planes * plane)


@kernel("AveragePool")
def average_pool(x: Array, *, count_include_pad: int = 0, **layout: Any) -> Array:
    axes = sweeps(x.shape[2:], **layout)
    y = _pooled(np.add, widened(x), axes, 0)
    counts = np.ones((), y.dtype)
    for axis in axes:
        low, high = (-axis.before, axis.size + axis.after) if count_include_pad else (0, axis.size)
        counts = np.multiply.outer(counts, axis.taps_between(low, high).astype(y.dtype))
    y /= np.maximum(counts, 1)
    return y.astype(x.dtype, copy=False)


@kernel("LpPool")
def lp_pool(x: Array, *, p: float, **layout: Any) -> Array:
    sums = _pooled(np.add, np.abs(widened(x)) ** p, sweeps(x.shape[2:], **layout), 0)
    return np.asarray(sums ** (1 / p), x.dtype)


@kernel("GlobalMaxPool")
def global_max_pool(x: Array) -> Array:
    return np.asarray(x.max(tuple(range(2, x.ndim)), keepdims=True))


@kernel("GlobalAveragePool")
def global_average_pool(x: Array) -> Array:
    return np.asarray(widened(x).mean(tuple(range(2, x.ndim)), keepdims=True), x.dtype)


@kernel("GlobalLpPool")
def global_lp_pool(x: Array, *, p: float) -> Array:
    sums = (np.abs(widened(x)) ** p).sum(tuple(range(2, x.ndim)), keepdims=True)
    return np.asarray(sums ** (1 / p), x.dtype)


@kernel("MaxUnpool")
def max_unpool(
    x: Array,
    indices: Array,
    output_shape: Array | None = None,
    *,
    kernel_shape: Sequence[int],
    strides: Sequence[int] = (),
    pads: Sequence[int] = (),
) -> Array:
    if output_shape is None:
        trimmed = np.reshape(pads, (2, -1)).sum(0) if pads else 0
        sizes = (np.array(x.shape[2:]) - 1) * (strides or 1) + kernel_shape - trimmed
        output_shape = np.array([*x.shape[:2], *sizes])
    y = np.zeros(output_shape.tolist(), x.dtype)
    if indices.size and not 0 <= indices.min() <= indices.max() < y.size:
        raise ValueError("an index is outside the output")
    np.put(y, indices, x)
    return y


@kernel("LRN")
def lrn(x: Array, *, size: int, alpha: float, beta: float, bias: float) -> Array:
    planes = widened(x).reshape(*x.shape[:2], math.prod(x.shape[2:]))
    neighbours = sweeps(planes.shape[1:], [size, 1], pads=[(size - 1) // 2, 0, size // 2, 0])
    energy = _pooled(np.add, planes * planes, neighbours, 0)
    return np.asarray(planes * (bias + alpha / size * energy) ** -beta, x.dtype).reshape(x.shape)


@kernel("MaxRoiPool")
def max_roi_pool(x: Array, rois: Array, *, pooled_shape: Sequence[int], spatial_scale: float) -> Array:
    y = np.zeros((len(rois), x.shape[1], *pooled_shape), x.dtype)
    scaled = widened(rois[:, 1:]) * spatial_scale
    corners = np.trunc(scaled + np.copysign(0.5, scaled)).astype(np.int64)
    for out, image, (left, top, right, bottom) in zip(y, rois[:, 0], corners, strict=True):
        rows, columns = _bins(top, bottom, pooled_shape[0]), _bins(left, right, pooled_shape[1])
        for row, column in np.ndindex(*pooled_shape):
            if (cell := x[int(image), :, rows[row], columns[column]]).size:
                out[:, row, column] = cell.max((1, 2))
    return y


def _bins(first: int, last: int, count: int) -> list[slice]:
    edges = np.arange(count + 1, dtype=np.float32) * (np.float32(max(last - first + 1, 1)) / count)
    starts, ends = np.floor(edges[:-1]) + first, np.ceil(edges[1:]) + first
    return [slice(max(int(start), 0), max(int(end), 0)) for start, end in zip(starts, ends, strict=True)]
