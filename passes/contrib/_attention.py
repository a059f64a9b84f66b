"""What the rules for ONNX Runtime's attention ops share."""

from __future__ import annotations

from legalize._schemas import DType
from legalize.ir.builder import Builder
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import Dim
from legalize.passes.linalg._heads import grouped_matmul


def count(b: Builder, first: Dim, length: Dim, dtype: DType) -> Value:
    """The positions of so many tokens."""
    positions = b.cast(b.Range(0, length, 1), dtype)
    return positions if first == 0 else b.Add(positions, b.size(first, dtype))


def scaled_scores(b: Builder, node: Node, q: Value, k: Value) -> Value:
    q = b.Mul(q, node.attr("scale") or int(q.shape[3]) ** -0.5)
    return grouped_matmul(b, q, b.transpose(k, [0, 1, 3, 2]))


def rotated(
    b: Builder, x: Value, positions: Value, cos: Value, sin: Value, interleaved: int, heads: Dim | None = None
) -> Value:
    """The width of the tables says how many of a head's features turn."""
    turned = 2 * int(cos.shape[1])
    return b.RotaryEmbedding(
        x, cos, sin, positions, interleaved=interleaved, rotary_embedding_dim=turned, num_heads=heads
    )
