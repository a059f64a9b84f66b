"""Reductions as pooling, which needs no other axis than an image's height, and no fixed batch."""

from __future__ import annotations

import numpy as np

from legalize.analysis.shape_rules import reduced_axes
from legalize.ir.builder import Builder
from legalize.ir.decline import require
from legalize.ir.faults import ARGUMENT, OPERATOR, STATIC
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import bounds, is_static, product
from legalize.passes.tensor._indices import require_room
from legalize.rewrite.rules import Pass

PASS = Pass("pooled-reductions", "Write reductions as pooling")


@PASS.rule("ReduceMax", "ReduceMean", fixes=(OPERATOR, STATIC))
def reduce_by_global_pool(b: Builder, node: Node) -> Value:
    """Pool globally. Reduced axes that are not those of an image are moved to the end, and viewed as one."""
    x, axes = node.inputs[0], reduced_axes(node)
    kept = [axis for axis in range(x.rank) if axis not in axes]
    count = product(x.shape[axis] for axis in axes)
    require(axes and x.dtype.kind == "f" and bounds(count)[1] > 0)
    if kept != [0, 1] or x.rank not in ((4,) if OPERATOR in b.faults else (3, 4)):
        require(OPERATOR in b.faults or not kept)  # a symbolic batch must keep its own axis
        x = b.reshape(b.transpose(x, kept + axes), [1, product(x.shape[axis] for axis in kept), count, 1])
    pool = b.GlobalMaxPool if node.op == "ReduceMax" else b.GlobalAveragePool
    return b.reshape(pool(x), node.output.shape)


@PASS.rule("ReduceMax", "ReduceMean", "ReduceSum", fixes=(ARGUMENT.of("axes"), STATIC))
def reduce_by_pooling(b: Builder, node: Node) -> Value:
    """View the reduced axes as the height of an image, and pool each of its columns."""
    x, axes = node.inputs[0], reduced_axes(node)
    if all(x.shape[axis] == 1 for axis in axes):
        return b.reshape(x, node.output.shape)
    require(x.dtype == np.float32)
    if axes[-1] - axes[0] >= len(axes) or not is_static(x.shape[axes[-1] + 1 :]):
        x = b.transpose(x, [*(axis for axis in range(x.rank) if axis not in axes), *axes])
        axes = list(range(x.rank - len(axes), x.rank))
    before, count, after = (
        product(part) for part in np.split(np.array(x.shape, object), [axes[0], axes[-1] + 1])
    )
    image = b.reshape(x, [before, 1, int(count), after])
    if x.is_static:
        pooled = b.multi(node.op, image, axes=[2], keepdims=1, outputs=1)[0]
    elif node.op == "ReduceSum":
        require_room(int(count), "a kernel of ones")
        pooled = b.Conv(image, np.ones((1, 1, count, 1), np.float32), kernel_shape=[count, 1])
    else:
        pooled = (b.MaxPool if node.op == "ReduceMax" else b.AveragePool)(image, kernel_shape=[count, 1])
    return b.reshape(pooled, node.output.shape)
