"""What the attributes and operands of ONNX Runtime's fused ops say about their layout."""

from __future__ import annotations

from legalize.ir.graph import Node
from legalize.ir.sizes import Dim, maximum


def operand_orders(node: Node) -> list[list[int]]:
    """How a FusedMatMul transposes each of its operands."""
    orders = []
    for name, value in zip("AB", node.inputs, strict=True):
        order = list(range(value.rank))
        if node.attr(f"transBatch{name}") and value.rank > 2:
            order.insert(-1, order.pop(0))
        if node.attr(f"trans{name}"):
            order[-2:] = order[:-3:-1]
        orders.append(order)
    return orders


def projection_widths(node: Node) -> list[Dim]:
    """How many columns of an Attention node's weights make the queries, the keys and the values."""
    return list(node.attr("qkv_hidden_sizes") or [node.inputs[1].shape[1] // 3] * 3)


def past_length(node: Node) -> Dim:
    past = node.input("past") or node.input("past_key")
    return past.shape[-2] if past else 0


def key_count(node: Node) -> Dim:
    """How many keys an attention node has, old and new."""
    return past_length(node) + (node.input("key") or node.inputs[0]).shape[-2]


def knows_total_length(node: Node) -> bool:
    return node.inputs[6].is_constant or node.inputs[6].sizes is not None


def cache_length(node: Node) -> Dim:
    """That of a GroupQueryAttention node's results.

    Where the total length is only fed at run time, the cache is taken to grow by the new keys, unless the
    model declares otherwise."""
    if knows_total_length(node):
        total = node.inputs[6].dims()[0]
        return total if total == key_count(node) else maximum(total, past_length(node))
    declared = node.outputs[1].known_shape if len(node.outputs) > 1 else None
    if declared and (isinstance(declared[2], int) or declared[2] == past_length(node)):
        return declared[2]
    return key_count(node)
