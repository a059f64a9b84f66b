"""ONNX Runtime's attention ops over padded batches, and its rotary embedding."""

from __future__ import annotations

from itertools import accumulate, pairwise

import numpy as np

from legalize.analysis.fusions import past_length, projection_widths
from legalize.ir.builder import Builder
from legalize.ir.decline import Decline, require
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import Dim
from legalize.passes.contrib._attention import count, rotated, scaled_scores
from legalize.passes.linalg._attention_masks import at_most
from legalize.passes.linalg._heads import join_heads, split_heads
from legalize.passes.reduction._axes import at_least_float32
from legalize.rewrite.rules import Pass

PASS = Pass("fused-attention", "Write ONNX Runtime's attention ops as matrix products and arithmetic")

_LOWEST = float(np.finfo(np.float32).min)


@PASS.rule("com.microsoft::Attention")
def unfuse_attention(b: Builder, node: Node) -> list[Value | None]:
    """Project the input to queries, keys and values, and attend."""
    x, weights = (at_least_float32(b, each) for each in node.inputs[:2])
    columns = list(pairwise(accumulate(projection_widths(node), initial=0)))
    q, k, v = (_heads(b, node, b.MatMul(x, b.slice(weights, 1, *each)), *each) for each in columns)
    if past := node.input("past"):
        k, v = (
            _appended(b, b.squeeze(b.slice(past, 0, at, at + 1), [0]), new) for at, new in enumerate((k, v))
        )
    mask = node.input("mask_index")
    y = _attend(
        b, node, q, k, v, None if mask and mask.shape[1:] == (1,) else mask
    )  # one column is a placeholder
    if k.shape[3] != v.shape[3]:
        return [y]
    return [y, b.cast(b.concat([b.unsqueeze(k, [0]), b.unsqueeze(v, [0])], 0), y.dtype)]


@PASS.rule("com.microsoft::MultiHeadAttention")
def unfuse_multi_head_attention(b: Builder, node: Node) -> list[Value]:
    """Add the biases, split the heads, and attend."""
    require(node.input("key") and node.input("value"), "packed queries, keys and values are not supported")
    width = node.inputs[0].shape[2]
    q, k, v = (
        _heads(b, node, at_least_float32(b, x), at * width, at * width + x.shape[2])
        for at, x in enumerate(node.inputs[:3])
    )
    is_aligned = not node.attr("unidirectional") or q.shape[2] in (1, k.shape[2])
    require(is_aligned, "it is unidirectional, but may have more or fewer new keys than queries")
    k, v = _appended(b, node.input("past_key"), k), _appended(b, node.input("past_value"), v)
    y = _attend(b, node, q, k, v, node.input("key_padding_mask"))
    return [y, b.cast(k, y.dtype), b.cast(v, y.dtype)]


def _heads(b: Builder, node: Node, x: Value, start: Dim, end: Dim) -> Value:
    """With its part of the bias. What comes in heads already has had that."""
    if x.rank == 3 and (bias := node.input("bias")):
        x = b.Add(x, b.cast(b.slice(bias, 0, start, end), x.dtype))
    return split_heads(b, x, node.attr("num_heads"))


def _appended(b: Builder, past: Value | None, new: Value) -> Value:
    return b.Concat(b.cast(past, new.dtype), new, axis=2) if past else new


def _attend(b: Builder, node: Node, q: Value, k: Value, v: Value, mask: Value | None) -> Value:
    """The masks are finite, so a query that has only padding before it still gets a mix of values."""
    (batch, _, queries, _), keys, added = q.shape, k.shape[2], None
    if mask:
        added = b.Mul(
            b.Sub(1.0, _unpadded(b, b.cast(mask, q.dtype), batch, keys)), node.attr("mask_filter_value")
        )
    if node.attr("unidirectional") and queries != 1:
        places = b.unsqueeze(count(b, past_length(node), queries, q.dtype), [1])
        visible = at_most(b, count(b, 0, keys, q.dtype), places)
        future = b.Mul(b.Sub(1.0, visible), _LOWEST)
        added = b.Add(b.Mul(added, visible), future) if added else future
    if offsets := node.input("attention_bias"):
        added = b.Add(added, b.cast(offsets, q.dtype)) if added else b.cast(offsets, q.dtype)
    scores = scaled_scores(b, node, q, k)
    weights = b.Softmax(b.Add(scores, added) if added else scores, axis=3)
    return b.cast(join_heads(b, b.MatMul(weights, v)), node.output.dtype)


def _unpadded(b: Builder, mask: Value, batch: Dim, keys: Dim) -> Value:
    """1 for the keys that count and 0 for the others, by batch, head, query and key."""
    if mask.rank in (2, 3):
        return b.unsqueeze(b.Clip(mask, min=0.0, max=1.0), range(1, 5 - mask.rank))
    if mask.shape not in ((batch,), (2 * batch,)):
        reason = f"a mask of shape {list(mask.shape)} for a batch of {batch} is not supported"
        raise Decline(reason, [batch, *mask.shape] if mask.rank == 1 else ())
    key, bounds = count(b, 0, keys, mask.dtype), b.unsqueeze(mask, [1, 2, 3])
    before_end = b.Clip(b.Sub(b.slice(bounds, 0, 0, batch), key), min=0.0, max=1.0)
    if mask.shape == (batch,):
        return before_end
    return b.Mul(before_end, at_most(b, b.slice(bounds, 0, batch, 2 * batch), key))


@PASS.rule("com.microsoft::RotaryEmbedding")
def rotary_as_standard(b: Builder, node: Node) -> Value:
    """ONNX's RotaryEmbedding. A single position is that of the first token, and the others count on from it."""
    x, positions, cos, sin = node.inputs
    turned = 2 * int(cos.shape[1])
    heads = x.shape[1] if x.rank == 4 else node.attr("num_heads") or int(x.shape[2]) // turned
    size = x.shape[3] if x.rank == 4 else x.shape[2] // heads
    require((node.attr("rotary_embedding_dim") or size) == turned, "its tables do not fit the rotated part")
    if positions.rank < 2:
        following = b.Add(b.unsqueeze(count(b, 0, x.shape[-2], positions.dtype), [0]), positions)
        positions = b.Expand(following, [x.shape[0], x.shape[-2]])
    return rotated(b, x, positions, cos, sin, node.attr("interleaved"), None if x.rank == 4 else heads)
