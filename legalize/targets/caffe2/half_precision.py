"""Caffe2's CPU operators can only move float16 around."""

from __future__ import annotations

import numpy as np

from legalize.ir.faults import DTYPE
from legalize.ir.graph import Node
from legalize.targets.common.half_precision import is_narrowing_to_half
from legalize.targets.limit import limit


@limit("g (float16[2,3] x) => (float[2,3] y) { y = Cast<to = 1>(x) }", DTYPE)
def half_precision(node: Node) -> bool:
    """the target cannot compute in float16 or convert from it."""
    halves = [value for value in node.inputs if value.known_dtype == np.float16]
    if node.op in ("Identity", "Reshape", "Concat", "Gather", "Shape"):
        return any(value.producer_op == "Cast" for value in halves)
    return bool(halves) or (is_narrowing_to_half(node) and node.output.output_of is not None)
