"""Where MNN's kernels do not keep NaN."""

from __future__ import annotations

from legalize.analysis.facts import value_range
from legalize.ir.graph import Node
from legalize.targets.limit import limit


@limit("""
    g (float[2,3] x) => (bool[2,3] y) <float[3] holes = {0, nan, 0}, float low = {-1}> {
        holed = Add(x, holes)
        magnitude = Abs(holed)
        y = Greater(magnitude, low)
    }
""")
def magnitude_of_nan(node: Node) -> bool:
    """the target's Abs of NaN is 0, so this comparison cannot find NaN."""
    return node.inputs[0].producer_op == "Abs" and value_range(node.inputs[1])[1] < 0
