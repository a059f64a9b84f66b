"""ONNX Runtime's attention ops and its rotary embedding."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from legalize.executor.kernels._heads import join_heads, repeat_heads, split_heads
from legalize.executor.kernels._precision import like, widened
from legalize.executor.kernels.attention import rotary_embedding
from legalize.executor.kernels.matrices import matmul
from legalize.executor.registry import Array, kernel

_LOWEST = np.finfo(np.float32).min


@kernel("com.microsoft::Attention")
def projecting_attention(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    mask: Array | None = None,
    past: Array | None = None,
    offsets: Array | None = None,
    *_unsupported: None,
    qkv_hidden_sizes: Sequence[int] = (),
    **attributes: Any,
) -> tuple[Array, ...]:
    projected = matmul(widened(x), weights)
    q, k, v = np.split(projected, np.cumsum(qkv_hidden_sizes[:2]) if qkv_hidden_sizes else 3, axis=2)
    mask = None if mask is not None and mask.shape[1:] == (1,) else mask  # a placeholder
    past_key, past_value = (None, None) if past is None else past
    y, k, v = multi_head_attention(q, k, v, bias, mask, offsets, past_key, past_value, **attributes)
    return (like(y, x), like(np.stack([k, v]), x)) if k.shape == v.shape else (like(y, x),)


@kernel("com.microsoft::MultiHeadAttention")
def multi_head_attention(
    query: Array,
    key: Array | None = None,
    value: Array | None = None,
    bias: Array | None = None,
    mask: Array | None = None,
    offsets: Array | None = None,
    past_key: Array | None = None,
    past_value: Array | None = None,
    *_unsupported: None,
    num_heads: int,
    scale: float,
    unidirectional: int,
    mask_filter_value: float,
    **_idle: object,
) -> tuple[Array, ...]:
    if key is None or value is None:
        raise NotImplementedError("packed queries, keys and values are not covered")
    q, k, v = map(widened, (query, key, value))
    if bias is not None:
        biases = np.split(widened(bias), [q.shape[2], 2 * q.shape[2]])
        q, k, v = (x + each if x.ndim == 3 else x for x, each in zip((q, k, v), biases, strict=True))
    q, k, v = (split_heads(each, num_heads) for each in (q, k, v))
    new_keys = k.shape[2]
    if past_key is not None and past_value is not None:
        k, v = np.concatenate([widened(past_key), k], 2), np.concatenate([widened(past_value), v], 2)
    batch, queries, keys = len(q), q.shape[2], k.shape[2]
    added = np.zeros((batch, 1, queries, keys), q.dtype)
    if mask is not None:
        added[~np.broadcast_to(_unpadded(mask, batch, keys), added.shape)] = mask_filter_value
    if unidirectional:  # the last query sees every key, however many there are
        added[:, :, :-1, :][:, :, ~np.tri(queries - 1, keys, keys - new_keys, bool)] = _LOWEST
    scores = _scores(q, k, scale) + (added if offsets is None else added + widened(offsets))
    return like(join_heads(_weights(scores) @ v), query), like(k, query), like(v, query)


def _unpadded(mask: Array, batch: int, keys: int) -> Array:
    """Which keys count, by batch, head, query and key."""
    if mask.ndim == 1 and len(mask) in (batch, 2 * batch):
        ends, starts = mask[:batch], mask[batch:] if len(mask) > batch else np.zeros_like(mask)
        return ((starts[:, None] <= np.arange(keys)) & (np.arange(keys) < ends[:, None]))[:, None, None]
    if mask.ndim in (2, 3):
        return mask.reshape(batch, 1, *mask.shape[1:-1] or [1], keys) > 0
    raise NotImplementedError(f"a mask of shape {list(mask.shape)} is not covered")


@kernel("com.microsoft::GroupQueryAttention")
def group_query_attention(
    query: Array,
    key: Array | None,
    value: Array | None,
    past_key: Array | None,
    past_value: Array | None,
    last_keys: Array,
    total: Array,
    cos: Array | None = None,
    sin: Array | None = None,
    positions: Array | None = None,
    offsets: Array | None = None,
    sinks: Array | None = None,
    *_unsupported: None,
    num_heads: int,
    kv_num_heads: int,
    scale: float,
    softcap: float,
    local_window_size: int,
    smooth_softmax: int,
    do_rotary: int,
    rotary_interleaved: int,
    **_idle: object,
) -> tuple[Array, ...]:
    if key is None or value is None:
        packed = split_heads(query, num_heads + 2 * kv_num_heads)
        q, k, v = np.split(packed, [num_heads, num_heads + kv_num_heads], axis=1)
    else:
        q, k, v = split_heads(query, num_heads), *(split_heads(each, kv_num_heads) for each in (key, value))
    last_keys = last_keys.reshape(len(q), 1)
    places = np.maximum(last_keys + 1 - q.shape[2], 0) + np.arange(q.shape[2])
    if do_rotary and cos is not None and sin is not None:
        turns = places if positions is None else positions
        if positions is not None and total.item() == q.shape[2]:  # a first prompt only reads the first one
            turns = positions.flat[0] + places
        q, k = (_rotated(each, turns, cos, sin, rotary_interleaved) for each in (q, k))
    k, v = (_cached(*each, places[:, 0], total.item()) for each in ((past_key, k), (past_value, v)))

    scores = _scores(widened(q), repeat_heads(k, num_heads), scale)
    scores = softcap * np.tanh(scores / softcap) if softcap > 0 else scores
    if offsets is not None:
        scores[..., : offsets.shape[3]] += widened(offsets)
    keys, places = np.arange(k.shape[2]), places[:, None, :, None]
    visible = (keys <= places) & (keys <= last_keys[:, None, None])
    if local_window_size >= 0:
        visible &= keys > places - local_window_size
    sink = widened(sinks)[:, None, None] if sinks is not None else 0 if smooth_softmax == 1 else -np.inf
    weights = np.where(visible, _weights(np.where(visible, scores, -np.inf), sink), 0)
    return like(join_heads(weights @ repeat_heads(v, num_heads)), query), k, v


def _cached(past: Array | None, new: Array, starts: Array, total: int) -> Array:
    """Each batch entry keeps the past up to its own start. The new rows follow, then zeros."""
    batch, heads, rows, size = new.shape
    past = new[:, :, :0] if past is None else past
    present = np.zeros((batch, heads, max(total, past.shape[2]), size), new.dtype)
    for entry, start in enumerate(starts):
        if start > past.shape[2] or start + rows > present.shape[2]:
            raise ValueError("seqlens_k counts more keys than there are")
        present[entry, :, :start], present[entry, :, start : start + rows] = (
            past[entry, :, :start],
            new[entry],
        )
    return present


def _scores(q: Array, k: Array, scale: float) -> Array:
    return np.asarray((q * (scale or q.shape[3] ** -0.5)) @ k.swapaxes(2, 3))


def _weights(scores: Array, sink: Array | float = -np.inf) -> Array:
    """A softmax in which one more score takes its share, and has no value."""
    peak = np.maximum(scores.max(-1, keepdims=True), sink)
    weights = np.exp(scores - peak)
    return np.asarray(weights / (weights.sum(-1, keepdims=True) + np.exp(sink - peak)))


@kernel("com.microsoft::RotaryEmbedding")
def rotary_embedding_from_offset(
    x: Array,
    positions: Array,
    cos: Array,
    sin: Array,
    *,
    interleaved: int,
    num_heads: int,
    rotary_embedding_dim: int,
    **_idle: object,
) -> Array:
    heads = split_heads(x, num_heads or x.shape[-1] // (2 * cos.shape[1]))
    if (rotary_embedding_dim or heads.shape[3]) != 2 * cos.shape[1]:
        raise NotImplementedError("tables of another width than the rotated part are not covered")
    if positions.ndim < 2:
        positions = positions.item() + np.arange(heads.shape[2])[None]
    y = _rotated(heads, positions, cos, sin, interleaved)
    return join_heads(y) if x.ndim == 3 else y


def _rotated(x: Array, positions: Array, cos: Array, sin: Array, interleaved: int) -> Array:
    return rotary_embedding(
        x, cos, sin, positions, interleaved=interleaved, rotary_embedding_dim=2 * cos.shape[1]
    )
