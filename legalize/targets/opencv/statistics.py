"""What OpenCV's normalization and reduction layers cannot do."""

from __future__ import annotations

from legalize.ir.faults import ARGUMENT, OPERATOR, RANK, Allowed
from legalize.ir.graph import Node
from legalize.ir.sizes import Dim, bounds, product
from legalize.targets.limit import limit

SHORTEST_STEADY_ROW = 8
"""Fewer values than this often lie close together by chance."""


@limit(
    """
    g (float[2,3,4,4] x, float[3] w_scale, float[3] w_bias) => (float[2,3,4,4] y) {
        y = InstanceNormalization<epsilon = 1e-5>(x, w_scale, w_bias)
    }
""",
    OPERATOR,
)
def instance_norm_of_batch(node: Node) -> bool:
    """the target's InstanceNormalization only scales and shifts the first sample."""
    return node.inputs[0].shape[0] != 1


@limit(
    """
    <ir_version: 8, opset_import: ["" : 17]>
    g (float[2,3,4] x, float[4] w) => (float[2,3,4] y) { y = LayerNormalization<axis = 1>(x, w) }
""",
    OPERATOR,
)
def layer_norm_beyond_vectors(node: Node) -> bool:
    """the target's LayerNormalization has one output, and takes a scale and a bias of the normalized shape."""
    normalized = node.inputs[0].shape[node.axis() :]
    return len(node.outputs) > 1 or any(
        value.absent or value.shape != normalized for value in node.inputs[1:]
    )


@limit(
    """
    <ir_version: 8, opset_import: ["" : 17]>
    g (float[8,2] x, float[2] w) => (float[8,2] y) <float c = {300}> { far = Add(x, c) y = LayerNormalization(far, w) }
""",
    OPERATOR,
)
def layer_norm_of_short_rows(node: Node) -> bool:
    """the target's LayerNormalization loses its digits on values that lie close together, as a few often do."""
    return bounds(product(node.inputs[0].shape[node.axis() :]))[0] < SHORTEST_STEADY_ROW


@limit(
    "g (float[2,3,4,5] x) => (float[1,3,1,5] y) { y = ReduceSum<axes = [0, 2], keepdims = 1>(x) }",
    ARGUMENT.of("axes"),
)
def reduction_beyond_pooling(node: Node) -> bool:
    """the target reduces by pooling, so only over the last two axes of a tensor of rank 3 or 4."""
    rank = node.inputs[0].rank
    if node.arg("axes") is None:
        return bool(node.attr("keepdims"))
    last = [axis % rank - rank for axis in node.ints("axes")]
    return rank not in (3, 4) or last not in ([-2], [-1], [-2, -1])


@limit(
    "g (float[3,4,4,4] x) => (float[1,1,1,4] y) { y = ReduceSum<axes = [0, 1, 2], keepdims = 1>(x) }",
    ARGUMENT.of("axes"),
)
def reduction_beyond_two_axes(node: Node) -> bool:
    """the target only reduces one or two axes, each listed once, which are neither all axes nor all of size 1."""
    x, axes = node.inputs[0], node.ints("axes")
    if not axes:
        return node.arg("axes") is not None
    if len({axis % x.rank for axis in axes}) < len(axes):
        return True
    return len(axes) >= min(x.rank, 3) or all(may_be_one(x.shape[axis]) for axis in axes)


@limit(
    "g (float[2,3,4,5] x) => (float[1,3,4,5] y) { y = ReduceSum<axes = [0], keepdims = 1>(x) }",
    RANK,
    allowed=Allowed(low=2, high=3),
)
def reduction_keeping_three_axes(node: Node) -> bool:
    """the target's reductions are wrong unless the kept axes before the last two hold at most two elements."""
    x = node.inputs[0]
    axes = {axis % x.rank for axis in node.ints("axes") or range(x.rank)}
    kept = [size for axis, size in enumerate(x.shape) if axis not in axes]
    return bounds(product(kept[:-2]))[1] > 2


@limit("g (float[1,16,8,8] x) => (float[1,1,8,8] y) { y = ReduceSum<axes = [1], keepdims = 1>(x) }", OPERATOR)
def reduction_in_threads(node: Node) -> bool:
    """the target's reductions along listed axes start at the wrong place in every thread but the first."""
    return bool(node.ints("axes"))


@limit(
    """
    <ir_version: 6, opset_import: ["" : 11]>
    g (float[3,4] x) => (float[3,4] y, int64[3,4] at) <int64[1] k = {4}> { y, at = TopK(x, k) }
""",
    OPERATOR,
)
def top_k_of_whole_axis(node: Node) -> bool:
    """the target's TopK must leave out at least one value."""
    axis = node.axis()
    return bounds(node.inputs[0].shape[axis] - node.output.shape[axis])[0] < 1


def may_be_one(size: Dim) -> bool:
    """A layer that has once seen only such sizes on its axes does nothing from then on."""
    return bounds(size)[0] <= 1 and size % 2 != 0
