"""Where the windows of a convolution or a pool lie, given the sizes of real arrays."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

import numpy as np

from legalize.executor.registry import Array


@dataclass(frozen=True)
class Sweep:
    """The windows along one spatial axis."""

    size: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int
    count: int

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def reach(self) -> int:
        """From the start of the first window to the end of the last."""
        return (self.count - 1) * self.stride + self.span

    def tap(self, index: int) -> slice:
        """The padded positions that one element of the kernel meets."""
        start = index * self.dilation
        return slice(start, start + self.count * self.stride, self.stride)

    def taps_between(self, low: int, high: int) -> Array:
        """For each window, how many of its taps meet the unpadded positions from `low` up to `high`."""
        starts = np.arange(self.count) * self.stride - self.before
        first, end = (np.clip(-((starts - each) // self.dilation), 0, self.kernel) for each in (low, high))
        return np.asarray(end - first)

    def useful_offsets(self) -> range:
        """The unpadded positions of the first window's taps, without those that no window brings to the input."""
        skipped = max(self.before - (self.count - 1) * self.stride, 0) // self.dilation
        return range(
            skipped * self.dilation - self.before, min(self.span - self.before, self.size), self.dilation
        )

    def positions(self) -> Array:
        """For each window and tap, its position in the unpadded input."""
        starts = np.arange(self.count) * self.stride - self.before
        return np.add.outer(starts, np.arange(self.kernel) * self.dilation)


def sweeps(
    sizes: Sequence[int],
    kernel_shape: Sequence[int],
    *,
    strides: Sequence[int] = (),
    dilations: Sequence[int] = (),
    pads: Sequence[int] = (),
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
) -> list[Sweep]:
    rank, found = len(sizes), []
    if len(kernel_shape) != rank:
        raise ValueError(f"a kernel of shape {list(kernel_shape)} does not fit the sizes {list(sizes)}")
    for axis, (size, kernel) in enumerate(zip(sizes, kernel_shape, strict=True)):
        stride, dilation = strides[axis] if strides else 1, dilations[axis] if dilations else 1
        span = (kernel - 1) * dilation + 1
        before, after = (pads[axis], pads[rank + axis]) if pads and auto_pad != "VALID" else (0, 0)
        if auto_pad.startswith("SAME"):
            before, after = split_padding(max(span - 1 - (size - 1) % stride, 0), auto_pad)
        count = (size + before + after - span + (stride - 1 if ceil_mode else 0)) // stride + 1
        if ceil_mode and (count - 1) * stride >= before + size:
            count -= 1
        if count < 1:
            raise ValueError(f"a window of {span} does not fit into a size of {size}")
        found.append(Sweep(size, kernel, stride, dilation, before, after, count))
    return found


def split_padding(total: int, auto_pad: str) -> tuple[int, int]:
    before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
    return before, total - before


def padded(x: Array, axes: Sequence[Sweep], fill: Any = 0) -> Array:
    """`x` with as much padding on its last axes as the windows reach."""
    sizes = tuple(max(axis.reach, axis.before + axis.size) for axis in axes)
    if sizes == x.shape[-len(axes) :]:
        return x
    result = np.full(x.shape[: -len(axes)] + sizes, fill, x.dtype)
    result[_unpadded(axes)] = x
    return result


def _unpadded(axes: Sequence[Sweep]) -> tuple[EllipsisType | slice, ...]:
    return ..., *(slice(axis.before, axis.before + axis.size) for axis in axes)


def patches(x: Array, axes: Sequence[Sweep], fill: Any = 0) -> Array:
    """A view of shape `(..., *kernel, *windows)`."""
    x, rank = padded(x, axes, fill), len(axes)
    steps = list(zip(axes, x.strides[-rank:], strict=True))
    return np.lib.stride_tricks.as_strided(
        x,
        (*x.shape[:-rank], *(axis.kernel for axis in axes), *(axis.count for axis in axes)),
        (
            *x.strides[:-rank],
            *(step * axis.dilation for axis, step in steps),
            *(step * axis.stride for axis, step in steps),
        ),
        writeable=False,
    )


def overlap_add(parts: Iterator[Array], leading: Sequence[int], axes: Sequence[Sweep], dtype: Any) -> Array:
    """The transpose of `patches`. `parts` has one array of shape `(*leading, *windows)` for each tap."""
    total = np.zeros((*leading, *(max(axis.reach, axis.before + axis.size) for axis in axes)), dtype)
    places = itertools.product(*(map(axis.tap, range(axis.kernel)) for axis in axes))
    for place, part in zip(places, parts, strict=True):
        total[(slice(None),) * len(leading) + place] += part
    return total[_unpadded(axes)]


def widened(x: Array) -> Array:
    """In a float type that BLAS has and that sums keep their digits in."""
    return x if x.dtype in (np.float32, np.float64) else x.astype(np.float32)


def along(vector: Array, axis: int, rank: int) -> Array:
    """A vector shaped to broadcast along one axis of a tensor."""
    return vector.reshape(-1, *[1] * (rank - 1 - axis))
