"""What OpenVINO's CPU plugin merges into the layer before."""

from __future__ import annotations

from legalize.analysis.shape_rules.arithmetic import reduced_axes
from legalize.ir.graph import Node
from legalize.targets.limit import limit


@limit(
    """
    g (float[2,3,4] x) => (float[2,1,4] y) <float[1] c = {0.5}> {
        mean = ReduceMean<axes = [1]>(x)
        y = Add(mean, c)
    }
    """,
)
def arithmetic_after_inner_reduction(node: Node) -> bool:
    """the target merges what follows into a reduction, which is only right over the last axis or an image, kept."""
    axes, rank = reduced_axes(node), node.inputs[0].rank
    is_plain = node.attr("keepdims") and (axes == [rank - 1] or (axes, rank) == ([2, 3], 4))
    return bool(node.output.users and axes) and not is_plain
