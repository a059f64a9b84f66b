"""Sequences, which are lists, and optionals, which are their element or None."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from legalize.executor.registry import Array, kernel


@kernel("SequenceConstruct", "SequenceEmpty")
def construct(*elements: Array, dtype: int | None = None) -> list[Array]:
    return list(elements)


@kernel("SequenceAt")
def at(sequence: list[Array], position: Array) -> Array:
    return sequence[int(position.item())]


@kernel("SequenceLength")
def length(sequence: list[Array]) -> Array:
    return np.array(len(sequence), np.int64)


@kernel("SequenceInsert")
def insert(sequence: list[Array], element: Array, position: Array | None = None) -> list[Array]:
    index = len(sequence) if position is None else position.item()
    if abs(index) > len(sequence):
        raise ValueError(f"position {index} is out of range")
    return [*sequence[:index], element, *sequence[index:]]


@kernel("SequenceErase")
def erase(sequence: list[Array], position: Array | None = None) -> list[Array]:
    rest = list(sequence)
    del rest[-1 if position is None else position.item()]
    return rest


@kernel("SplitToSequence")
def split(x: Array, sizes: Array | None = None, *, axis: int, keepdims: int) -> list[Array]:
    if sizes is not None and sizes.ndim:
        if sizes.sum() != x.shape[axis] or (sizes < 0).any():
            raise ValueError(f"a size of {x.shape[axis]} cannot be split into {sizes}")
        return np.split(x, np.cumsum(sizes)[:-1], axis)
    size = 1 if sizes is None else sizes.item()
    parts = np.split(x, range(size, x.shape[axis], size), axis) if x.shape[axis] else []
    return [part.squeeze(axis) for part in parts] if sizes is None and not keepdims else parts


@kernel("ConcatFromSequence")
def concatenate(sequence: list[Array], *, axis: int, new_axis: int) -> Array:
    return np.stack(sequence, axis) if new_axis else np.concatenate(sequence, axis)


@kernel("SequenceMap")
def map_(*inputs: Any, body: Callable[..., list[Array]], outputs: int) -> tuple[list[Array], ...]:
    columns = [each if isinstance(each, list) else [each] * len(inputs[0]) for each in inputs]
    rows = [body(*row) for row in zip(*columns, strict=True)]
    return tuple([row[position] for row in rows] for position in range(outputs))


@kernel("Optional")
def optional(element: Any = None, **_type: Any) -> Any:
    return element


@kernel("OptionalHasElement")
def has_element(optional: Any = None) -> Array:
    return np.array(optional is not None)


@kernel("OptionalGetElement")
def get_element(optional: Any) -> Any:
    if optional is None:
        raise ValueError("the optional is empty")
    return optional
