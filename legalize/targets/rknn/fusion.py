"""What RKNN's graph optimizer loses as it fuses."""

from __future__ import annotations

from legalize.ir.faults import ADJACENT
from legalize.ir.graph import Node
from legalize.targets.common._copies import DROPPED, source
from legalize.targets.limit import limit

_MERGED_INTO_PRODUCER = ("Add", "Sub", "Mul", "Div", "Reshape", "Transpose")


@limit(
    """
    g (float[2,8] x) => (float[2,8] t, float[2,8] y) <int64[2] same = {2, 8}> {
        t = Tanh(x)
        y = Reshape(t, same)
    }
    """,
    ADJACENT,
)
def output_fused_away(node: Node) -> list[int]:
    """the target merges this op with the one before it, and drops the output of the model between them."""
    if node.op not in _MERGED_INTO_PRODUCER:
        return []
    origins = (source(value, (*DROPPED, "Neg")) for value in node.inputs)
    return [at for at, value in enumerate(origins) if value.output_of and value.producer]
