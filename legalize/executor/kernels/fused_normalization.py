"""ONNX Runtime's layer normalizations, with the sums and embeddings that it fuses into them."""

from __future__ import annotations

import numpy as np

from legalize.executor.kernels._precision import like, widened
from legalize.executor.kernels.normalization import layer_normalization
from legalize.executor.registry import Array, kernel

_FLOAT = 1


@kernel("SimplifiedLayerNormalization")
def simplified_layer_normalization(
    x: Array, scale: Array, *, axis: int, epsilon: float, stash_type: int = _FLOAT
) -> tuple[Array, Array]:
    wide = widened(x)
    inverse = 1 / np.sqrt(np.square(wide).mean(tuple(range(x.ndim)[axis:]), keepdims=True) + epsilon)
    return like(wide * inverse * widened(scale), scale), inverse.astype(np.float32)


@kernel("com.microsoft::SkipLayerNormalization")
def skip_layer_normalization(
    x: Array,
    skip: Array,
    gamma: Array,
    beta: Array | None = None,
    bias: Array | None = None,
    *,
    epsilon: float,
) -> tuple[Array, ...]:
    total = _sum(x, skip, bias)
    y, mean, inverse = layer_normalization(total, gamma, beta, axis=-1, epsilon=epsilon, stash_type=_FLOAT)
    return like(y, x), mean, inverse, like(total, x)


@kernel("com.microsoft::SkipSimplifiedLayerNormalization")
def skip_simplified_layer_normalization(
    x: Array, skip: Array, gamma: Array, bias: Array | None = None, *, epsilon: float
) -> tuple[Array, ...]:
    total = _sum(x, skip, bias)
    y, inverse = simplified_layer_normalization(total, gamma, axis=-1, epsilon=epsilon)
    return y, np.zeros_like(inverse), inverse, like(total, x)


@kernel("com.microsoft::EmbedLayerNormalization")
def embed_layer_normalization(
    ids: Array,
    segment_ids: Array | None,
    words: Array,
    positions: Array,
    segments: Array | None,
    gamma: Array,
    beta: Array,
    mask: Array | None = None,
    position_ids: Array | None = None,
    *,
    epsilon: float,
    mask_index_type: int,
) -> tuple[Array, ...]:
    total = _sum(
        _rows(words, ids),
        _rows(positions, np.arange(ids.shape[1]) if position_ids is None else position_ids),
        None if segments is None or segment_ids is None else _rows(segments, segment_ids),
    )
    y = layer_normalization(total, gamma, beta, axis=-1, epsilon=epsilon, stash_type=_FLOAT)[0]
    lengths = np.zeros(len(ids)) if mask is None else (mask == 1).sum(1)
    return like(y, words), lengths.astype(np.int32), like(total, words)


def _rows(table: Array, indices: Array) -> Array:
    if indices.min(initial=0) < 0:
        raise ValueError("an index is negative")
    return np.asarray(table[indices])


def _sum(first: Array, *others: Array | None) -> Array:
    return sum(
        (np.broadcast_to(widened(each), first.shape) for each in others if each is not None), widened(first)
    )
