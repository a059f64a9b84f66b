"""Attention in its several forms, and rotary position embeddings."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from legalize._schemas import dtype_of
from legalize.ir.builder import Builder
from legalize.ir.decline import require
from legalize.ir.graph import Node, Value
from legalize.passes.control_flow._steps import recur
from legalize.passes.linalg._attention_masks import biased, masked_softmax, read_masks
from legalize.passes.linalg._heads import grouped_matmul, join_heads, split_heads, unpack_heads, working_type
from legalize.rewrite.rules import Pass

PASS = Pass("attention", "Write attention and rotary embeddings as matrix products and arithmetic")


@PASS.rule("Attention")
def attention_as_matmuls(b: Builder, node: Node) -> list[Value]:
    """Compute `Softmax(Q K^T * scale + bias) V`, with zeros for a query that sees no key."""
    q = split_heads(b, node.inputs[0], node.attr("q_num_heads"))
    k, v = (split_heads(b, each, node.attr("kv_num_heads")) for each in node.inputs[1:3])
    if (past_key := node.input("past_key")) and (past_value := node.input("past_value")):
        k, v = b.Concat(past_key, k, axis=2), b.Concat(past_value, v, axis=2)
    dtype, precision = working_type(q), dtype_of(node.attr("softmax_precision") or 11)
    require(precision.itemsize >= q.dtype.itemsize, f"it asks for a softmax in {precision}")
    scores = raw = _scores(b, node, b.cast(q, dtype), b.cast(k, dtype))
    if (cap := node.attr("softcap")) > 0:
        scores = b.Mul(b.Tanh(b.Div(raw, cap)), cap)
    weights = masked_softmax(b, scores, read_masks(b, node, q.shape[2], k.shape[2], dtype, hides_lowest=True))
    y = b.cast(grouped_matmul(b, weights, b.cast(v, dtype)), q.dtype)
    if (mode := node.attr("qk_matmul_output_mode")) == 2:
        scores = biased(b, scores, read_masks(b, node, q.shape[2], k.shape[2], dtype, hides_lowest=False))
    shown = [raw, scores, scores, weights][mode]
    return [join_heads(b, y) if node.inputs[0].rank == 3 else y, k, v, b.cast(shown, q.dtype)]


@PASS.rule("ai.onnx.preview::FlexAttention")
def flex_attention_as_matmuls(b: Builder, node: Node) -> Value:
    """Compute `Softmax(Q K^T * scale) V`, with the node's own graphs before and after the Softmax."""

    def modified(x: Value, name: str) -> Value:
        return b.inline(node.attrs[name], [x])[0] if name in node.attrs else x

    dtype = working_type(node.inputs[0])
    precision = dtype_of(code) if (code := node.attr("softmax_precision")) else dtype
    q, k, v = (b.cast(each, dtype) for each in node.inputs)
    scores = modified(b.cast(_scores(b, node, q, k), precision), "score_mod")
    weights = modified(b.Softmax(scores, axis=3), "prob_mod")
    return b.cast(grouped_matmul(b, b.cast(weights, dtype), v), node.inputs[0].dtype)


@PASS.rule("LinearAttention")
def linear_attention_by_steps(b: Builder, node: Node) -> list[Value]:
    """Update each head's state matrix token by token, and read it with the queries."""
    query, key, value = node.inputs[:3]
    past, decay, beta = node.input("past_state"), node.input("decay"), node.input("beta")
    key_heads = node.attr("kv_num_heads")
    heads, batch, size = node.attr("v_num_heads", 0) or key_heads, query.shape[0], key.shape[2] // key_heads

    def by_token(x: Value, count: int, rows: int = 1) -> Value:
        """To `[token, head, batch, rows, columns]`, with shared heads repeated."""
        x = b.reshape(b.cast(x, np.float32), [*x.shape[:2], count, rows, x.shape[2] // (count * rows)])
        x = b.transpose(x, [1, 2, 0, 3, 4])
        return x if count in (1, heads) else b.Gather(x, np.arange(heads) // (heads // count), axis=1)

    def step(b: Builder, states: Sequence[Value], token: Sequence[Value]) -> tuple[list[Value], list[Value]]:
        (state,), (q, k, update, *gates) = states, token
        if decay:
            state = b.Mul(state, gates[0])
        if beta:
            update = b.Mul(gates[-1], b.Sub(update, b.MatMul(k, state)))
        state = b.Add(state, b.Mul(b.transpose(k, [0, 1, 3, 2]), update))
        return [state], [b.MatMul(q, state), state]

    tokens = [by_token(query, key_heads, node.attr("q_num_heads") // key_heads)]
    tokens += [by_token(key, key_heads), by_token(value, heads)]
    tokens += [b.Exp(by_token(decay, heads, int(decay.shape[2]) // heads))] if decay else []
    tokens += [by_token(beta, int(beta.shape[2]))] if beta else []
    first = (
        b.transpose(b.cast(past, np.float32), [1, 0, 2, 3])
        if past
        else b.Expand(b.constant([0.0]), [heads, batch, size, value.shape[2] // heads])
    )
    (last,), (y, trajectory) = recur(b, step, [first], tokens)
    y = b.reshape(b.move_axis(y, 2, 0), [*query.shape[:2], y.shape[1] * y.shape[3] * y.shape[4]])
    states = b.transpose(last, [1, 0, 2, 3]), b.move_axis(trajectory, 2, 0)
    y = b.Mul(y, node.attr("scale") or int(size) ** -0.5)
    return [b.cast(y, query.dtype), *(b.cast(each, (past or query).dtype) for each in states)]


@PASS.rule("RotaryEmbedding")
def rotate_pairs(b: Builder, node: Node) -> Value:
    """Turn each pair `(u, v)` of a head's features into `(u cos - v sin, u sin + v cos)`."""
    x, cos, sin = node.inputs[:3]
    if (positions := node.input("position_ids")) is not None:
        cos, sin = b.Gather(cos, positions), b.Gather(sin, positions)
    heads = x if x.rank == 4 else unpack_heads(b, x, node.attr("num_heads"))
    size, interleaved = heads.shape[3], node.attr("interleaved")
    turned = node.attr("rotary_embedding_dim") or size
    new_axes = [1 if x.rank == 4 else 2, *([4] if interleaved else [])]
    cos, sin = b.unsqueeze(cos, new_axes), b.unsqueeze(sin, new_axes)
    if interleaved:
        pairs = b.reshape(b.slice(heads, 3, 0, turned), [*heads.shape[:3], turned // 2, 2])
        u, v = b.slice(pairs, 4, 0, 1), b.slice(pairs, 4, 1, 2)
    else:
        u, v = b.slice(heads, 3, 0, turned // 2), b.slice(heads, 3, turned // 2, turned)
    parts = [b.Sub(b.Mul(u, cos), b.Mul(v, sin)), b.Add(b.Mul(u, sin), b.Mul(v, cos))]
    if interleaved:
        parts = [b.reshape(b.concat(parts, 4), [*heads.shape[:3], turned])]
    rest = [] if turned == size else [b.slice(heads, 3, turned, size)]
    y = b.concat([*parts, *rest], 3)
    return y if x.rank == 4 else b.reshape(y, [*y.shape[:2], x.shape[2]])


def _scores(b: Builder, node: Node, q: Value, k: Value) -> Value:
    scale = node.attr("scale")
    q = b.Div(q, b.Sqrt(b.size(q.shape[3], q.dtype))) if scale is None else b.Mul(q, scale)
    return grouped_matmul(b, q, b.transpose(k, [0, 1, 3, 2]))
