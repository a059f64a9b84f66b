"""Resize and Upsample, one axis at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from legalize.executor.interpolation import Method, Taps, fit, scaled_length
from legalize.executor.registry import Array, kernel
from legalize.executor.sliding import along, widened


@kernel("Upsample")
def upsample_image(x: Array, *, height_scale: float, width_scale: float, mode: str) -> Array:
    return upsample(x, [1, 1, height_scale, width_scale], mode=mode)


@kernel("Upsample", since=7)
@kernel("Resize", since=10)
def upsample(x: Array, scales: Array | Sequence[float], *, mode: str) -> Array:
    return resize(x, None, np.asarray(scales), mode=mode)


@kernel("Resize", since=11)
def resize(
    x: Array,
    roi: Array | None = None,
    scales: Array | None = None,
    sizes: Array | None = None,
    *,
    axes: Sequence[int] = (),
    keep_aspect_ratio_policy: str = "stretch",
    extrapolation_value: float = 0,
    **attributes: Any,
) -> Array:
    method, axes = Method(**attributes), [axis % x.ndim for axis in axes or range(x.ndim)]
    old = [x.shape[axis] for axis in axes]
    if sizes is not None and sizes.size:
        lengths, factors = fit(old, sizes.tolist(), keep_aspect_ratio_policy)
    elif scales is not None and (scales > 0).all():
        factors = scales.tolist()
        lengths = [scaled_length(size, scale) for size, scale in zip(old, factors, strict=True)]
    else:
        raise ValueError("it needs sizes or positive scales")
    regions = roi.reshape(2, -1).T.tolist() if method.crops and roi is not None else [[0, 1]] * len(axes)
    y, outside = x if method.mode == "nearest" else widened(x), np.zeros((), bool)
    steps = zip(axes, lengths, factors, regions, strict=True)
    for axis, length, scale, region in sorted(
        steps, reverse=True
    ):  # the last axis is slowest to gather along
        if scale != 1 or region != [0, 1]:
            taps = method.taps(x.shape[axis], length, scale, region)
            y = _resampled(y, axis, taps)
            if method.crops:
                outside = outside | along(taps.outside, axis, x.ndim)
    if outside.any():
        y = np.where(outside, np.asarray(extrapolation_value).astype(y.dtype), y)
    if x.dtype.kind in "iu" and y.dtype != x.dtype and (method.antialias or method.mode == "cubic"):
        y = np.clip(np.rint(y), np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
    return y.astype(x.dtype, copy=False)


def _resampled(x: Array, axis: int, taps: Taps) -> Array:
    columns = taps.clamped(x.shape[axis]).T
    total: Array = np.take(x, columns[0], axis)
    if len(columns) > 1:
        weights = [along(each, axis, x.ndim) for each in taps.weights.T.astype(x.dtype)]
        total *= weights[0]
        for indices, weight in zip(columns[1:], weights[1:], strict=True):
            part = np.take(x, indices, axis)
            part *= weight
            total += part
    return total
