"""Reductions, running totals and rankings."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from legalize._schemas import is_float
from legalize.executor.kernels._precision import like, widened
from legalize.executor.registry import Array, kernel

Axes = tuple[int, ...]
_Reduction = Callable[[Array, Axes], Array]


def _reduction(op: str) -> Callable[[_Reduction], _Reduction]:
    """Register a function that reduces over given axes and keeps them."""

    def register(function: _Reduction) -> _Reduction:
        @kernel(op)
        def reduce(
            x: Array,
            axes: Array | Sequence[int] | None = None,
            *,
            keepdims: int,
            noop_with_empty_axes: int = 0,
        ) -> Array:
            listed = () if axes is None else np.ravel(axes)
            chosen = tuple({range(x.ndim)[int(axis)] for axis in listed})
            if not chosen and not noop_with_empty_axes:
                chosen = tuple(range(x.ndim))
            y = like(function(widened(x), chosen), x)
            return y if keepdims else y.squeeze(chosen)

        return function

    return register


@_reduction("ReduceSum")
def total(x: Array, axes: Axes) -> Array:
    return np.asarray(x.sum(axes, keepdims=True))


@_reduction("ReduceMean")
def mean(x: Array, axes: Axes) -> Array:
    return total(x, axes) / max(math.prod(x.shape[axis] for axis in axes), 1)


@_reduction("ReduceProd")
def product(x: Array, axes: Axes) -> Array:
    return np.asarray(x.prod(axes, keepdims=True))


@_reduction("ReduceMax")
def largest(x: Array, axes: Axes) -> Array:
    return np.asarray(x.max(axes, keepdims=True, initial=_extremes(x)[0]))


@_reduction("ReduceMin")
def smallest(x: Array, axes: Axes) -> Array:
    return np.asarray(x.min(axes, keepdims=True, initial=_extremes(x)[1]))


def _extremes(x: Array) -> tuple[float, float]:
    if is_float(x.dtype):
        return -math.inf, math.inf
    return (False, True) if x.dtype == bool else (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)


@_reduction("ReduceL1")
def l1_norm(x: Array, axes: Axes) -> Array:
    return total(np.abs(x), axes)


@_reduction("ReduceSumSquare")
def sum_of_squares(x: Array, axes: Axes) -> Array:
    return total(x * x, axes)


@_reduction("ReduceL2")
def l2_norm(x: Array, axes: Axes) -> Array:
    return np.asarray(np.sqrt(sum_of_squares(x, axes)))


@_reduction("ReduceLogSum")
def log_sum(x: Array, axes: Axes) -> Array:
    return np.asarray(np.log(total(x, axes)))


@_reduction("ReduceLogSumExp")
def log_sum_exp(x: Array, axes: Axes) -> Array:
    x = x if is_float(x.dtype) else x.astype(np.float64)
    peak = np.nan_to_num(largest(x, axes), posinf=0, neginf=0)
    return np.asarray(log_sum(np.exp(x - peak), axes) + peak)


def _position_of(find: Callable[..., Array]) -> Callable[..., Array]:
    def position(x: Array, *, axis: int, keepdims: int, select_last_index: int = 0) -> Array:
        found = find(widened(np.flip(x, axis) if select_last_index else x), axis, keepdims=bool(keepdims))
        return np.asarray(x.shape[axis] - 1 - found if select_last_index else found, np.int64)

    return position


kernel("ArgMax")(_position_of(np.argmax))
kernel("ArgMin")(_position_of(np.argmin))


@kernel("TopK")
def top_k(x: Array, k: Array | int, *, axis: int, largest: int = 1, sorted: int = 1) -> tuple[Array, Array]:
    count, keys = int(np.ravel(k)[0]), widened(x)
    if not 0 <= count <= x.shape[axis]:
        raise ValueError(f"k is {count}, but the axis has {x.shape[axis]} elements")
    if largest:  # reverse the order without overflow; the sort keeps equal elements by rising index
        keys = -keys if is_float(x.dtype) else ~keys
    indices = np.argsort(keys, axis, kind="stable").take(np.arange(count), axis)
    return np.take_along_axis(x, indices, axis), indices.astype(np.int64, copy=False)


def _running(combine: np.ufunc) -> Callable[..., Array]:
    def running(x: Array, axis: Array | int, *, exclusive: int = 0, reverse: int = 0) -> Array:
        along, step = int(np.ravel(axis)[0]), -1 if reverse else 1
        y = combine.accumulate(np.moveaxis(widened(x), along, 0)[::step])
        if exclusive:
            y = np.concatenate([np.full_like(y[:1], combine.identity), y[:-1]])
        return like(np.moveaxis(y[::step], 0, along), x)

    return running


kernel("CumSum")(_running(np.add))
kernel("CumProd")(_running(np.multiply))
kernel("LogCumSumExp")(_running(np.logaddexp))
