"""GroupQueryAttention: causal attention over a cache that each batch entry has filled to its own length."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from legalize.analysis.fusions import cache_length, key_count, knows_total_length
from legalize.analysis.slices import OPEN_END
from legalize.ir.builder import Builder
from legalize.ir.decline import require
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import is_static
from legalize.passes.contrib._attention import count, rotated, scaled_scores
from legalize.passes.linalg._attention_masks import Masks, at_most, biased, masked_softmax
from legalize.passes.linalg._heads import grouped_matmul, join_heads, split_heads
from legalize.passes.reduction._axes import at_least_float32
from legalize.rewrite.rules import Pass

PASS = Pass("group-query-attention", "Write attention over a cache as matrix products and arithmetic")


@PASS.rule("com.microsoft::GroupQueryAttention")
def unfuse_group_query_attention(b: Builder, node: Node) -> list[Value]:
    """Rotate the queries and keys, write the keys and values into the cache, and attend to it."""
    q, k, v = _heads(b, node)
    batch, _, queries, _ = q.shape
    last_key = b.reshape(b.cast(node.inputs[5], q.dtype), [batch, 1, 1, 1])
    # A prompt may be padded at its end, and then has more queries than keys that count.
    start = b.Relu(b.Sub(last_key, b.size(queries - 1, q.dtype)))
    places = b.Add(start, b.unsqueeze(count(b, 0, queries, q.dtype), [1]))
    if node.attr("do_rotary"):
        require(node.input("cos_cache") and node.input("sin_cache"), "it rotates, but lacks the tables")
        positions = b.cast(_positions(b, node, b.squeeze(places, [1, 3])), np.int64)
        cos, sin = (b.cast(each, q.dtype) for each in node.inputs[7:9])
        q, k = (rotated(b, x, positions, cos, sin, node.attr("rotary_interleaved")) for x in (q, k))
    k, v = _cached(b, node, k, v, start, places)
    weights = _weights(b, node, scaled_scores(b, node, q, k), places, last_key)
    return [b.cast(each, node.output.dtype) for each in (join_heads(b, grouped_matmul(b, weights, v)), k, v)]


def _heads(b: Builder, node: Node) -> list[Value]:
    heads, groups = node.attr("num_heads"), node.attr("kv_num_heads")
    if node.input("key") and node.input("value"):
        lengths = [each.shape[1] for each in node.inputs[:2]]
        require(
            lengths[0] == lengths[1] or not is_static(lengths), "it has more or fewer new keys than queries"
        )
        counts = zip(node.inputs, (heads, groups, groups), strict=False)
        return [split_heads(b, at_least_float32(b, x), each) for x, each in counts]
    packed = split_heads(b, at_least_float32(b, node.inputs[0]), heads + 2 * groups)
    return [b.slice(packed, 1, *each) for each in pairwise([0, heads, heads + groups, heads + 2 * groups])]


def _positions(b: Builder, node: Node, places: Value) -> Value:
    """A first prompt reads only the first of the given positions, and counts on from it."""
    if (given := node.input("position_ids")) is None:
        return places
    given, total = b.cast(given, places.dtype), b.cast(node.inputs[6], places.dtype)
    counted = b.Add(places, b.slice(b.slice(given, 0, 0, 1), 1, 0, 1))
    is_first = at_most(b, total, b.size(places.shape[1], places.dtype))
    return b.Add(given, b.Mul(is_first, b.Sub(counted, given)))


def _cached(b: Builder, node: Node, k: Value, v: Value, start: Value, places: Value) -> list[Value]:
    """The past up to `start`, then the new rows, then zeros. A product with ones and zeros places the rows."""
    length, spare = cache_length(node), key_count(node) - cache_length(node)
    require(not is_static([spare]) or int(spare) >= 0, "its total length exceeds the past and the new keys")
    if not knows_total_length(node):
        b.assume(f"the cache that total_sequence_length asks for has the length {length}")
    if not node.input("past_key") or node.inputs[3].is_empty:
        return [k, v]
    b.assume("the keys and values are finite, also in the unused part of the cache")
    slots = b.unsqueeze(count(b, 0, length, k.dtype), [1])
    is_past = b.Clip(b.Sub(start, slots), min=0.0, max=1.0)
    placement = b.Relu(b.Sub(1.0, b.Abs(b.Sub(slots, b.transpose(places, [0, 1, 3, 2])))))
    caches = []
    for past, new in zip(node.inputs[3:5], (k, v), strict=True):
        kept = b.cast(past, new.dtype)
        if kept.shape[2] != length:  # the new rows only fill it up
            kept = b.slice(b.Concat(kept, new, axis=2), 2, 0, length)
        caches.append(b.Add(b.Mul(kept, is_past), b.MatMul(placement, new)))
    return caches


def _weights(b: Builder, node: Node, scores: Value, places: Value, last_key: Value) -> Value:
    (batch, heads, queries, keys), window = scores.shape, node.attr("local_window_size")
    if (cap := node.attr("softcap")) > 0:
        scores = b.Mul(b.Tanh(b.Div(scores, cap)), cap)
    key = count(b, 0, keys, scores.dtype)
    visible = b.Mul(at_most(b, key, places), at_most(b, key, last_key))
    if window >= 0:
        visible = b.Mul(visible, at_most(b, b.Sub(places, window - 1), key))
    if offsets := node.input("attention_bias"):
        fits = offsets.shape[3] == keys or not is_static([offsets.shape[3], keys])
        require(fits, "its attention_bias is shorter than the cache")
    masks = Masks(visible, offsets and b.cast(offsets, scores.dtype), may_hide_all=window >= 0)
    if not (sinks := node.input("head_sink")) and node.attr("smooth_softmax") != 1:
        return masked_softmax(b, scores, masks)
    sinks = b.unsqueeze(b.cast(sinks, scores.dtype), [1, 2]) if sinks else b.constant([0], scores.dtype)
    scores = b.Concat(b.Expand(sinks, [batch, heads, queries, 1]), biased(b, scores, masks), axis=3)
    return b.Slice(b.Softmax(scores, axis=3), starts=[1], ends=[OPEN_END], axes=[3])
