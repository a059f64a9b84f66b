"""What the contrib ops ask of their integer inputs and of their sizes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

from legalize.analysis.fusions import cache_length, key_count, knows_total_length
from legalize.ir.graph import Node
from legalize.ir.sizes import Dim, minimum

_TABLES = {
    "input_ids": "word_embedding",
    "segment_ids": "segment_embedding",
    "position_ids": "position_embedding",
}
_MASKS = ("mask", "mask_index", "key_padding_mask")
_ATTENTION = ("Attention", "QAttention", "MultiHeadAttention", "GroupQueryAttention")


def contrib_index_range(node: Node, position: int) -> tuple[Dim, Dim] | None:
    """The least valid value of the input, and the first one that is too large."""
    name, value = node.signature.input(position).name, node.inputs[position]
    if (node.qualified_op, position) == ("ai.onnx.ml::ArrayFeatureExtractor", 1):
        return 0, node.inputs[0].shape[-1]
    if not node.signature.is_contrib:
        return None
    if name in _MASKS:
        return (1, key_count(node) + 1) if value.rank == 1 else (0, 2)
    if name in _TABLES and (table := node.input(_TABLES[name]) or node.input("cos_cache")):
        is_offset = value.rank < 2 or node.op == "GroupQueryAttention"
        following = node.inputs[0].shape[-2] - 1 if is_offset else 0
        return 0, table.shape[0] - following
    if name == "seqlens_k":
        return node.inputs[0].shape[1] - 1, minimum(cache_length(node), key_count(node))
    if name == "total_sequence_length":
        return cache_length(node), cache_length(node) + 1
    return None


def contrib_relations(node: Node) -> Iterator[tuple[Callable[[Any, Any], Any], Dim, Dim]]:
    """Masks and caches are often declared with sizes of their own."""
    if node.op not in _ATTENTION or not node.signature.is_contrib:
        return
    keys = key_count(node)
    if node.op == "GroupQueryAttention":
        if knows_total_length(node):
            total = node.inputs[6].dims()[0]
            yield from ((operator.ge, keys, total), (operator.ge, total, node.inputs[0].shape[1]))
        keys = cache_length(node)
    for name in (*_MASKS, "attention_bias"):
        if (mask := node.input(name)) and mask.rank > 1 and mask.shape[-1] != 1:
            yield operator.eq, mask.shape[-1], keys
