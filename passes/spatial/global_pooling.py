"""Global pools as reductions or as plain pools, and the latter as global ones."""

from __future__ import annotations

from legalize.ir.builder import Builder
from legalize.ir.decline import require
from legalize.ir.faults import OPERATOR, RANK, SYNTACTIC
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import product, static
from legalize.passes.spatial._windows import is_global
from legalize.rewrite.rules import Pass

PASS = Pass("global-pooling", "Write global pools, pools and reductions as each other")


@PASS.rule("GlobalMaxPool", "GlobalAveragePool")
def global_pool_as_reduction(b: Builder, node: Node) -> Value:
    """Reduce over the spatial axes."""
    x, reduction = node.inputs[0], b.ReduceMax if node.op == "GlobalMaxPool" else b.ReduceMean
    return reduction(x, axes=range(2, x.rank), keepdims=1)


@PASS.rule("GlobalMaxPool", "GlobalAveragePool", fixes=OPERATOR)
def global_pool_as_window(b: Builder, node: Node) -> Value:
    """Pool with a kernel that is as large as the image."""
    x, pool = node.inputs[0], b.MaxPool if node.op == "GlobalMaxPool" else b.AveragePool
    require(x.rank > 2 and 0 not in x.shape)
    if product(x.shape[2:]) == 1:
        return x
    return pool(x, kernel_shape=static(x.shape[2:]), strides=[1] * (x.rank - 2))


@PASS.rule("GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool", fixes=RANK, fallback=True)
def global_pool_of_one_column(b: Builder, node: Node) -> Value:
    """View the spatial axes as one column of an image."""
    x = node.inputs[0]
    require(x.rank != 4)
    return b.reshape(
        b.like(node, b.reshape(x, [*x.shape[:2], product(x.shape[2:]), 1]))[0], node.output.shape
    )


@PASS.rule("MaxPool", "AveragePool")
def whole_window_as_global_pool(b: Builder, node: Node) -> Value:
    """Pool globally, where the one window is the whole image."""
    require(not b.faults.are_only(*SYNTACTIC))
    require(is_global(node))
    require(node.inputs[0].dtype.kind == "f")
    return (b.GlobalMaxPool if node.op == "MaxPool" else b.GlobalAveragePool)(node.inputs[0])
