"""Ops that read, write or find elements by index."""

from __future__ import annotations

import math

import numpy as np

from legalize.executor.registry import Array, kernel

_REDUCTIONS = {"add": np.add, "mean": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


@kernel("Gather")
def gather(x: Array, indices: Array, *, axis: int) -> Array:
    return np.asarray(np.take(x, indices, axis), x.dtype)


@kernel("GatherElements")
def gather_elements(x: Array, indices: Array, *, axis: int) -> Array:
    return x[_element_index(indices, axis)]


@kernel("GatherND")
def gather_nd(x: Array, indices: Array, *, batch_dims: int = 0) -> Array:
    batches = np.indices(indices.shape[:-1], sparse=True)[:batch_dims]
    return np.asarray(x[(*batches, *np.moveaxis(indices, -1, 0))], x.dtype)


@kernel("Scatter", "ScatterElements")
def scatter_elements(
    x: Array, indices: Array, updates: Array, *, axis: int, reduction: str = "none"
) -> Array:
    return _scatter(x, _element_index(indices, axis), updates, reduction)


@kernel("ScatterND")
def scatter_nd(x: Array, indices: Array, updates: Array, *, reduction: str = "none") -> Array:
    return _scatter(x, tuple(np.moveaxis(indices, -1, 0)), updates, reduction)


def _element_index(indices: Array, axis: int) -> tuple[Array, ...]:
    index = list[Array](np.indices(indices.shape, sparse=True))
    index[axis] = indices
    return tuple(index)


def _scatter(x: Array, index: tuple[Array, ...], updates: Array, reduction: str) -> Array:
    result = x.copy()
    if reduction == "none":
        result[index] = updates
        return result
    _REDUCTIONS[reduction].at(result, index, updates)
    if reduction == "mean":
        counts = np.ones(x.shape, np.int64)
        np.add.at(counts, index, 1)
        return np.asarray(result // counts if x.dtype.kind in "iu" else result / counts, x.dtype)
    return result


@kernel("TensorScatter")
def tensor_scatter(
    cache: Array, update: Array, starts: Array | None = None, *, axis: int, mode: str
) -> Array:
    batches = np.arange(len(cache))[:, None]
    slots = np.arange(update.shape[axis]) + (0 if starts is None else starts[:, None])
    result = cache.copy()
    np.moveaxis(result, axis, 1)[batches, slots % cache.shape[axis] if mode == "circular" else slots] = (
        np.moveaxis(update, axis, 1)
    )
    return result


@kernel("ReverseSequence")
def reverse_sequence(x: Array, lengths: Array, *, batch_axis: int, time_axis: int) -> Array:
    if lengths.size and not 0 <= lengths.min() <= lengths.max() <= x.shape[time_axis]:
        raise ValueError("a sequence length is out of range")
    steps, ends = np.arange(x.shape[time_axis]), lengths[:, None]
    source = np.where(steps < ends, ends - 1 - steps, steps)
    return x.swapaxes(0, batch_axis)[np.arange(len(lengths))[:, None], source].swapaxes(0, batch_axis)


@kernel("Compress")
def compress(x: Array, condition: Array, *, axis: int | None = None) -> Array:
    return np.compress(condition[: x.size if axis is None else x.shape[axis]], x, axis)


@kernel("NonZero")
def non_zero(x: Array) -> Array:
    return np.argwhere(x).T.astype(np.int64)


@kernel("Unique")
def unique(x: Array, *, sorted: int, axis: int | None = None) -> tuple[Array, ...]:
    if axis is None:
        x, axis = x.ravel(), 0
    rows = np.moveaxis(x, axis, 0).reshape(x.shape[axis], math.prod(np.delete(x.shape, axis)))
    codes = np.unique(rows, return_inverse=True)[1].reshape(rows.shape)  # NumPy cannot sort rows of strings
    _, first, inverse, counts = np.unique(
        codes, return_index=True, return_inverse=True, return_counts=True, axis=0
    )
    order = np.arange(len(first)) if sorted else np.argsort(first)
    found = first[order], np.argsort(order)[inverse.ravel()], counts[order]
    return np.take(x, first[order], axis), *(each.astype(np.int64) for each in found)
