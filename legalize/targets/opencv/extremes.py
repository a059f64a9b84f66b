"""What Min and Max get wrong in the layer that has served for all arithmetic since OpenCV 4.7."""

from __future__ import annotations

from legalize.ir.faults import ARITY, OPERATOR
from legalize.ir.graph import Node
from legalize.ir.sizes import bounds
from legalize.targets.limit import limit


@limit("g (float[2,3] a, float[2,3] b, float[2,3] c) => (float[2,3] y) { y = Max(a, b, c) }", ARITY)
def extreme_of_three(node: Node) -> bool:
    """the target's Min and Max read the wrong memory for a third operand."""
    return len(node.inputs) > 2


@limit("g (float[3,1] a, float[3,1] b) => (float[3,1] y) { y = Max(a, b) }", OPERATOR)
def extreme_of_columns(node: Node) -> bool:
    """the target's Min and Max fail on a result whose last axis has size 1."""
    return any(bounds(size)[0] < 2 for size in node.output.shape[-1:])
