"""Convolutions, as matrix products."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from legalize.executor.registry import Array, kernel
from legalize.executor.sliding import Sweep, along, overlap_add, patches, split_padding, sweeps, widened

_BLOCK_ELEMENTS = 2**18
"""Patches are copied out this many at a time, so that they are still in the cache when BLAS reads them."""


@kernel("Conv")
def conv(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    group: int = 1,
    kernel_shape: object = None,
    **layout: Any,
) -> Array:
    if x.shape[1] != w.shape[1] * group:
        raise ValueError(f"a weight of shape {list(w.shape)} does not fit an input of shape {list(x.shape)}")
    axes = sweeps(x.shape[2:], w.shape[2:], **layout)
    batch, counts, depth = len(x), [axis.count for axis in axes], math.prod(w.shape[1:])
    windows = patches(widened(x).reshape(batch, group, w.shape[1], *x.shape[2:]), axes)
    filters = widened(w).reshape(group, len(w) // group, depth)
    y = np.empty((batch, group, len(w) // group, math.prod(counts)), filters.dtype)
    row, whole = math.prod(counts[1:]), [slice(None)] * (1 + len(axes))
    for images, groups, rows in _blocks((batch, group, counts[0]), depth * row):
        out = y[images, groups, :, rows.start * row : rows.stop * row]
        # For a 1x1 kernel of stride 1 this reshape is a view.
        columns = windows[(images, groups, *whole, rows)].reshape(*out.shape[:2], depth, out.shape[3])
        np.matmul(filters[groups], columns, out=out)
    return _biased(y.reshape(batch, len(w), *counts), bias).astype(x.dtype, copy=False)


def _blocks(shape: Sequence[int], elements: int) -> Iterator[tuple[slice, ...]]:
    """Tile an array, each of whose items takes `elements`, keeping the last axes whole where they fit."""
    room, tilings = _BLOCK_ELEMENTS // max(elements, 1), list[list[slice]]()
    for size in reversed(shape):
        step = max(room, 1)
        tilings.insert(0, [slice(start, start + step) for start in range(0, size, step)])
        room //= max(size, 1)
    return itertools.product(*tilings)


def _biased(y: Array, bias: Array | None) -> Array:
    if bias is not None:
        y += along(widened(bias), 1, y.ndim)
    return y


@kernel("ConvTranspose")
def conv_transpose(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    group: int = 1,
    kernel_shape: object = None,
    **layout: Any,
) -> Array:
    axes = list(_transposed_sweeps(x.shape[2:], w.shape[2:], **layout))
    batch, taken, made = len(x), len(w) // group, w.shape[1]
    pixels = widened(x).reshape(batch, group, taken, math.prod(x.shape[2:]))
    taps = np.ascontiguousarray(widened(w).reshape(group, taken, made, -1).transpose(3, 0, 2, 1))
    product = np.multiply if taken == 1 else np.matmul
    parts = (product(tap, pixels).reshape(batch, group * made, *x.shape[2:]) for tap in taps)
    y = overlap_add(parts, (batch, group * made), axes, pixels.dtype)
    return _biased(y, bias).astype(x.dtype, copy=False)


def _transposed_sweeps(
    counts: Sequence[int],
    kernel_shape: Sequence[int],
    *,
    strides: Sequence[int] = (),
    dilations: Sequence[int] = (),
    pads: Sequence[int] = (),
    auto_pad: str = "NOTSET",
    output_padding: Sequence[int] = (),
    output_shape: Sequence[int] = (),
) -> Iterator[Sweep]:
    """The sweeps of the convolution that this one is the transpose of."""
    rank = len(counts)
    for axis, (count, length) in enumerate(zip(counts, kernel_shape, strict=True)):
        stride, dilation = strides[axis] if strides else 1, dilations[axis] if dilations else 1
        full = (count - 1) * stride + (length - 1) * dilation + 1
        full += output_padding[axis] if output_padding else 0
        before, after = (pads[axis], pads[rank + axis]) if pads and auto_pad != "VALID" else (0, 0)
        size = full - before - after
        if output_shape or auto_pad.startswith("SAME"):
            size = output_shape[axis - rank] if output_shape else min(count * stride, full)
            before, after = split_padding(max(full - size, 0), auto_pad)
        if size < 0:
            raise ValueError("the pads are larger than the output")
        yield Sweep(size, length, stride, dilation, before, after, count)


@kernel("Col2Im")
def col2im(x: Array, image_shape: Array, block_shape: Array, **layout: Any) -> Array:
    axes = sweeps(image_shape.tolist(), block_shape.tolist(), **layout)
    taps = math.prod(block_shape.tolist())
    leading = len(x), x.shape[1] // taps
    columns = x.reshape(*leading, taps, *(axis.count for axis in axes))
    return overlap_add(iter(np.moveaxis(columns, 2, 0)), leading, axes, x.dtype)


@kernel("CausalConvWithState")
def causal_conv_with_state(
    x: Array,
    w: Array,
    bias: Array | None = None,
    past: Array | None = None,
    *,
    activation: str = "none",
    dilation: int = 1,
) -> tuple[Array, Array]:
    if past is None:
        past = np.zeros((*x.shape[:2], (w.shape[2] - 1) * dilation), x.dtype)
    history, length = np.concatenate([past, x], 2), x.shape[2]
    y = conv(widened(history), w, bias, group=len(w), dilations=[dilation]) if length else x
    if activation != "none":
        y = y / (1 + np.exp(-y))
    return y.astype(x.dtype, copy=False), history[:, :, length:]
