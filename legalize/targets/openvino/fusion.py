"""What OpenVINO's CPU plugin merges into the layer before."""

from __future__ import annotations

from legalize.analysis.shape_rules.arithmetic import reduced_axes
from legalize.ir.faults import ADJACENT
from legalize.ir.graph import Node
from legalize.targets.common._copies import DROPPED, source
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


@limit(
    """
    <ir_version: 5, opset_import: ["" : 10]>
    g (float[2,10,H,W] x, float[6,10,3,3] w_down, float[6,6,1,1] w) => (float[2,6,?,?] y)
        <float[4] scales = {1, 1, 1, 1}> {
        skip = Conv<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(x, w_down)
        pooled = MaxPool<kernel_shape = [1, 1]>(skip)
        grown = Resize<mode = "nearest">(pooled, scales)
        lateral = Conv<kernel_shape = [1, 1]>(grown, w)
        y = Add(skip, lateral)
    }
    """,
    ADJACENT,
)
def sum_after_resizing(node: Node) -> list[int]:
    """the target has a convolution add to the other operand, which fails on symbolic sizes that were resized."""
    if node.output.is_static or any(value.is_constant for value in node.inputs):
        return []
    layers = (source(value, (*DROPPED, "Reshape", "Neg")).producer for value in node.inputs)
    return [
        at
        for at, layer in enumerate(layers)
        if layer and layer.op == "Conv" and layer.inputs[0].producer_op in ("Resize", "Upsample")
    ]
