"""Repeating tensors and making constants look computed, with nothing but Concat, Slice and MatMul."""

from __future__ import annotations

import numpy as np

from legalize.graph.builder import Builder
from legalize.graph.decline import Decline
from legalize.graph.ir import Value
from legalize.graph.sizes import Shape, padded, product

_MOST_JOINED = 8


def stretched(b: Builder, x: Value, shape: Shape) -> Value:
    """What broadcasting to this shape makes of a tensor. The sizes that grow must be fixed."""
    x = b.reshape(x, padded(x.shape, len(shape)))
    counts = [1 if own == size else int(size) for own, size in zip(x.shape, shape, strict=True)]
    if x.is_constant:
        return b.Tile(x, counts) if max(counts, default=1) > 1 else x
    for axis, count in reversed(list(enumerate(counts))):
        x = _repeated(b, x, axis, count)
    return x


def _repeated(b: Builder, x: Value, axis: int, count: int) -> Value:
    if count <= _MOST_JOINED:
        return b.concat([x] * count, axis)
    if axis == x.rank - 1 and x.shape[axis] == 1:  # joining would copy one element at a time
        return b.MatMul(x, np.ones((1, count), x.dtype))
    whole, rest = divmod(count, _MOST_JOINED)
    return b.concat([_repeated(b, x, axis, whole)] * _MOST_JOINED + [x] * rest, axis)


def as_computed(b: Builder, x: Value) -> Value:
    """A constant as the result of a node: joined with one element of a computed tensor, and cut off again."""
    if not x.is_constant:
        return x
    sources = (each for each in b.values_at_hand() if not each.is_constant and each.sizes is None)
    if (source := next((each for each in sources if each.known_shape), None)) is None:
        raise Decline("the target cannot return or combine a constant in a model without inputs")
    ones = [1] * source.rank
    element = b.reshape(source, [1, product(source.shape)]) if source.is_static else None
    element = b.slice(element, 1, 0, 1) if element else b.Slice(source, starts=[0] * source.rank, ends=ones)
    count = product(x.shape)
    joined = b.Concat(b.reshape(x, [1, count]), b.cast(b.reshape(element, [1, 1]), x.dtype), axis=1)
    return b.reshape(b.slice(joined, 1, 0, count), x.shape)
