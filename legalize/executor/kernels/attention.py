"""Attention in its several forms, and rotary position embeddings."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from legalize._schemas import dtype_of
from legalize.executor.kernels._heads import join_heads, repeat_heads, split_heads
from legalize.executor.registry import Array, kernel


def _widened(x: Array) -> Array:
    return x if x.dtype.itemsize >= 4 else x.astype(np.float32)


def _softmax(scores: Array) -> Array:
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return np.asarray(weights / weights.sum(-1, keepdims=True))


@kernel("Attention")
def attention(
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None = None,
    past_key: Array | None = None,
    past_value: Array | None = None,
    lengths: Array | None = None,
    *,
    is_causal: int,
    softcap: float,
    qk_matmul_output_mode: int,
    scale: float | None = None,
    q_num_heads: int | None = None,
    kv_num_heads: int | None = None,
    softmax_precision: int | None = None,
    left_window_size: int = -1,
    right_window_size: int = -1,
) -> tuple[Array, ...]:
    packed = q.ndim == 3
    q, k, v = split_heads(q, q_num_heads), split_heads(k, kv_num_heads), split_heads(v, kv_num_heads)
    _, heads, queries, size = q.shape
    offset: Any = 0 if lengths is None else lengths.reshape(-1, 1, 1, 1) - queries
    if past_key is not None and past_value is not None:
        offset = past_key.shape[2]
        k, v = np.concatenate([past_key, k], 2), np.concatenate([past_value, v], 2)
    keys = np.arange(k.shape[2])
    ahead = keys - (np.arange(queries)[:, None] + offset)
    visible = np.ones(ahead.shape, bool) if lengths is None else keys < lengths.reshape(-1, 1, 1, 1)
    if is_causal or right_window_size >= 0:
        visible = visible & (ahead <= (0 if is_causal else right_window_size))
    if left_window_size >= 0:
        visible = visible & (ahead >= -left_window_size)

    raw = (_widened(q) * (size**-0.5 if scale is None else scale)) @ repeat_heads(k, heads).swapaxes(2, 3)
    capped = softcap * np.tanh(raw / softcap) if softcap > 0 else raw
    bias = np.where(visible, 0 if mask is None else _as_bias(mask, len(keys)), -np.inf).astype(raw.dtype)
    scores = biased = capped + bias
    if scores.shape != raw.shape:
        raise ValueError(f"a mask of shape {bias.shape} does not fit scores of shape {raw.shape}")
    if softmax_precision and dtype_of(softmax_precision).itemsize < q.dtype.itemsize:
        scores = scores.astype(dtype_of(softmax_precision))
    # As in ONNX Runtime, the lowest finite number hides a key too. ONNX's reference would mix such keys evenly.
    lowest = np.finfo(mask.dtype if mask is not None and mask.dtype.kind == "f" else np.float32).min
    weights = np.where((bias <= lowest).all(-1, keepdims=True), 0, _softmax(scores).astype(raw.dtype))
    y = (weights @ repeat_heads(v, heads)).astype(q.dtype)
    shown = (raw, capped, biased, weights)[qk_matmul_output_mode]
    return join_heads(y) if packed else y, k, v, shown.astype(q.dtype, copy=False)


@kernel("Attention", since=24)
def attention_with_short_mask(
    q: Array, k: Array, v: Array, mask: Array | None = None, *rest: Array | None, **attributes: Any
) -> tuple[Array, ...]:
    """From here on, a mask of one column is padded like any other short one."""
    keys = sum(each.shape[-2] for each in (k, *rest[:1]) if each is not None)
    if mask is not None and mask.shape[-1:] == (1,) and keys > 1:
        hidden = np.full((*mask.shape[:-1], keys - 1), False if mask.dtype == bool else -np.inf)
        mask = np.concatenate(
            [mask, hidden.astype(mask.dtype if mask.dtype.kind in "bf" else np.float32)], -1
        )
    return attention(q, k, v, mask, *rest, **attributes)


def _as_bias(mask: Array, keys: int) -> Array:
    """Keys beyond the end of a short mask are masked. A mask of one column broadcasts."""
    bias = np.where(mask, 0, -np.inf) if mask.dtype == bool else _widened(mask)
    if bias.shape[-1:] in ((), (1,), (keys,)):
        return bias
    return np.concatenate([bias, np.full((*bias.shape[:-1], keys - bias.shape[-1]), -np.inf)], -1)


@kernel("ai.onnx.preview::FlexAttention")
def flex_attention(
    q: Array,
    k: Array,
    v: Array,
    *,
    scale: float | None = None,
    softmax_precision: int | None = None,
    score_mod: Callable[[Array], list[Array]] | None = None,
    prob_mod: Callable[[Array], list[Array]] | None = None,
) -> Array:
    heads, size = q.shape[1], q.shape[3]
    scores = _widened(q) @ repeat_heads(k, heads).swapaxes(2, 3) * (size**-0.5 if scale is None else scale)
    if softmax_precision:
        scores = scores.astype(dtype_of(softmax_precision))
    weights = _softmax(score_mod(scores)[0] if score_mod else scores)
    weights = prob_mod(weights)[0] if prob_mod else weights
    return np.asarray(weights @ repeat_heads(v, heads), q.dtype)


@kernel("LinearAttention")
def linear_attention(
    query: Array,
    key: Array,
    value: Array,
    past: Array | None = None,
    decay: Array | None = None,
    beta: Array | None = None,
    *,
    q_num_heads: int,
    kv_num_heads: int,
    scale: float,
    outputs: int,
    v_num_heads: int = 0,
    **_hints: Any,
) -> tuple[Array, ...]:
    heads = v_num_heads or kv_num_heads
    q = repeat_heads(split_heads(query, q_num_heads), v_num_heads or q_num_heads)
    k, v = repeat_heads(split_heads(key, kv_num_heads), heads), _widened(split_heads(value, heads))
    batch, _, length, size = k.shape
    state = np.zeros((batch, heads, size, v.shape[3]), np.float32) if past is None else _widened(past)
    y = np.empty((*q.shape[:3], v.shape[3]), np.float32)
    trajectory = np.empty((batch, length if outputs > 2 else 0, *state.shape[1:]), np.float32)
    for t in range(length):
        update = v[:, :, t, None]
        if decay is not None:
            state = state * np.exp(_widened(decay[:, t])).reshape(batch, heads, -1, 1)
        if beta is not None:
            update = _widened(beta[:, t, :, None, None]) * (update - k[:, :, t, None] @ state)
        state = state + k[:, :, t, :, None] * update
        y[:, :, t] = (q[:, :, t].reshape(batch, heads, -1, size) @ state).reshape(y[:, :, t].shape)
        if outputs > 2:
            trajectory[:, t] = state
    kept = query.dtype if past is None else past.dtype
    y = join_heads(y * (scale or size**-0.5))
    return y.astype(query.dtype), state.astype(kept), trajectory.astype(kept)


@kernel("RotaryEmbedding")
def rotary_embedding(
    x: Array,
    cos: Array,
    sin: Array,
    positions: Array | None = None,
    *,
    interleaved: int,
    rotary_embedding_dim: int,
    num_heads: int | None = None,
) -> Array:
    source = split_heads(x, num_heads)
    cos, sin = (_widened(each if positions is None else each[positions])[:, None] for each in (cos, sin))
    turned = rotary_embedding_dim or source.shape[3]
    first, second = (
        (np.s_[..., 0:turned:2], np.s_[..., 1:turned:2])
        if interleaved
        else (np.s_[..., : turned // 2], np.s_[..., turned // 2 : turned])
    )
    y = source.copy()
    y[first] = cos * source[first] - sin * source[second]
    y[second] = sin * source[first] + cos * source[second]
    return join_heads(y) if x.ndim == 3 else y
