"""Ops that read an image at positions which are data."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from legalize.executor.interpolation import cubic
from legalize.executor.registry import Array, kernel
from legalize.executor.sliding import along, sweeps, widened

_Tap = tuple[Array, Array]
"""Indices along one axis, and their weights."""


def _taps(position: Array, size: int, mode: str, padding: str, align_corners: int = 0) -> Iterator[_Tap]:
    """With zero padding, the index `size` stands for everything outside."""
    first = np.rint(position) if mode == "nearest" else np.floor(position)
    for offset in {"nearest": (0,), "linear": (0, 1), "cubic": (-1, 0, 1, 2)}[mode]:
        index = first + offset
        distance = np.abs(index - position)
        weight = cubic(distance, -0.75) if mode == "cubic" else 1 - distance * (mode == "linear")
        if padding == "reflection":
            mirror = size - (1 if align_corners else 0.5)
            index = mirror - np.abs(index % max(2 * (size - align_corners), 1) - mirror)
        if padding == "zeros":
            yield np.where((index >= 0) & (index < size), index, size).astype(np.intp), weight
        else:
            yield np.clip(np.nan_to_num(index), 0, size - 1).astype(np.intp), weight


def _sampled(x: Array, taps: Sequence[Iterator[_Tap]]) -> Array:
    """`x` is `(batch, channels, *sizes)`, and taps are `(batch, points)`. Gives `(batch, channels, points)`."""
    pixels = np.pad(np.moveaxis(x, 1, -1), [(0, 0), *[(0, 1)] * len(taps), (0, 0)])
    images, total = np.arange(len(x))[:, None], np.zeros((), x.dtype)
    for corner in itertools.product(*taps):
        indices, weights = zip(*corner, strict=True)
        total = total + pixels[(images, *indices)] * np.expand_dims(math.prod(weights), -1)
    return total.transpose(0, 2, 1)


@kernel("GridSample", "com.microsoft::GridSample")
def grid_sample(x: Array, grid: Array, *, mode: str, padding_mode: str, align_corners: int) -> Array:
    points = widened(grid).reshape(len(grid), math.prod(grid.shape[1:-1]), grid.shape[-1])
    taps = []
    for size, unit in zip(x.shape[2:], np.moveaxis(points, 2, 0)[::-1], strict=True):
        position = (unit + 1) / 2 * (size - 1) if align_corners else ((unit + 1) * size - 1) / 2
        taps.append(_taps(position, size, mode.removeprefix("bi"), padding_mode, align_corners))
    return _sampled(widened(x), taps).reshape(*x.shape[:2], *grid.shape[1:-1]).astype(x.dtype, copy=False)


@kernel("AffineGrid")
def affine_grid(theta: Array, size: Array, *, align_corners: int) -> Array:
    ends = [(1 if align_corners else 1 - 1 / length, length) for length in size[2:].tolist()]
    lines = np.meshgrid(*(np.linspace(-end, end, length) for end, length in ends), indexing="ij")
    points = np.stack([*lines[::-1], np.ones_like(lines[0])], -1)
    return np.asarray(np.einsum("...k,njk->n...j", points, widened(theta)), theta.dtype)


@kernel("DeformConv")
def deform_conv(
    x: Array,
    w: Array,
    offset: Array,
    bias: Array | None = None,
    mask: Array | None = None,
    *,
    group: int,
    offset_group: int,
    kernel_shape: object = None,
    **layout: Any,
) -> Array:
    axes = sweeps(x.shape[2:], w.shape[2:], **layout)
    batch, counts, rank = len(x) * offset_group, [axis.count for axis in axes], len(axes)
    shifts = widened(offset).reshape(batch, *w.shape[2:], rank, *counts)
    taps = []
    for number, axis in enumerate(axes):
        others = [each for each in range(2 * rank) if each % rank != number]
        regular = np.expand_dims(axis.positions().T, others).astype(shifts.dtype)
        position = regular + np.take(shifts, number, 1 + rank)
        taps.append(_taps(position.reshape(batch, -1), axis.size, "linear", "zeros"))
    columns = _sampled(widened(x).reshape(batch, -1, *x.shape[2:]), taps)
    if mask is not None:
        columns = columns * widened(mask).reshape(batch, 1, -1)
    filters = widened(w).reshape(group, len(w) // group, -1)
    y = (filters @ columns.reshape(len(x), group, filters.shape[2], -1)).reshape(len(x), len(w), *counts)
    return np.asarray(y if bias is None else y + along(widened(bias), 1, y.ndim), x.dtype)


@kernel("RoiAlign")
def roi_align(
    x: Array,
    rois: Array,
    batch_indices: Array,
    *,
    mode: str,
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
    coordinate_transformation_mode: str = "output_half_pixel",
) -> Array:
    if batch_indices.size and not 0 <= batch_indices.min() <= batch_indices.max() < len(x):
        raise ValueError("a batch index is outside the batch")
    aligned = coordinate_transformation_mode == "half_pixel"
    boxes = widened(rois) * spatial_scale - (0.5 if aligned else 0)
    y = np.zeros((len(rois), x.shape[1], output_height, output_width), x.dtype)
    for out, image, (left, top, right, bottom) in zip(y, batch_indices, boxes, strict=True):
        rows, down = _bin_taps(top, bottom, output_height, x.shape[2], sampling_ratio, aligned)
        columns, across = _bin_taps(left, right, output_width, x.shape[3], sampling_ratio, aligned)
        if rows.size and columns.size:
            terms = x[image][:, rows[:, :, None, None], columns] * np.multiply.outer(down, across)
            samples = rows.shape[1] * columns.shape[1] // 4
            out[...] = terms.max((2, 4)) if mode == "max" else terms.sum((2, 4)) / samples
    return y


def _bin_taps(start: Any, end: Any, bins: int, size: int, sampling_ratio: int, aligned: bool) -> _Tap:
    """Two taps for each sample of each bin, along one side of a box."""
    width = start.dtype.type((end - start if aligned else max(end - start, 1)) / bins)
    samples = sampling_ratio if sampling_ratio > 0 else max(math.ceil(width), 0)
    within = (np.arange(samples, dtype=start.dtype) + 0.5) * width / max(samples, 1)
    position = np.add.outer(start + np.arange(bins, dtype=start.dtype) * width, within)
    inside = (position >= -1) & (position <= size)
    (low, below), (high, above) = _taps(np.clip(position, 0, size - 1), size, "linear", "border")
    return np.hstack([low, high]), np.hstack([below * inside, above * inside])
