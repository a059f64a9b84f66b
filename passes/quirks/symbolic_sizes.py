"""Symbolic sizes on targets that guess them while they load a model, or keep what the first input showed."""

from __future__ import annotations

from itertools import product

from legalize.analysis.equal_sizes import equal_sizes
from legalize.analysis.shape_rules import reduced_axes
from legalize.ir.builder import Builder
from legalize.ir.decline import Decline, require
from legalize.ir.emitter import Emitter
from legalize.ir.faults import STATIC
from legalize.ir.graph import Model, Node, Value
from legalize.ir.sizes import Dim, Size
from legalize.rewrite.rules import Pass
from legalize.targets.limit import quirk
from legalize.targets.opencv._layers import defers_sizes, fed_sizes
from legalize.targets.opencv.load_time import reshaping_by_axes
from legalize.targets.opencv.statistics import may_be_one, reduction_beyond_two_axes
from legalize.targets.opencv.symbolic_sizes import misjudged_operands, misjudged_sizes, plain_guess

PASS = Pass("symbolic-sizes", "Keep the target from settling on a size that is symbolic")


@PASS.model_rule(fixes=quirk(misjudged_sizes))
def restate_sizes(model: Model) -> None:
    """Put a Reshape that changes nothing, and spells out the fixed sizes, before a node whose sizes are misjudged."""
    if not defers_sizes(model):
        raise Decline("the inputs' symbolic sizes have no names", fed_sizes(model))
    astray, nodes = dict(misjudged_operands(model)), list[Node]()
    for node in model.graph.nodes:
        if node in astray:
            b = Emitter(model)
            routes = {
                each: b.multi("Reshape", each, shape=list(plain_guess(each)), outputs=1)[0]
                for each in dict.fromkeys(astray[node])
            }
            node.replace_uses(routes)
            nodes += b.nodes
        nodes.append(node)
    model.graph.nodes = nodes


@PASS.rule("Conv", "ConvTranspose", "InstanceNormalization", "MatMul", "Gemm", "Concat", fixes=STATIC)
def state_implied_sizes(b: Builder, node: Node) -> list[Value]:
    """Write a symbolic size as a number, by a Reshape, where the node only runs if it is that number."""
    implied: dict[Dim, Dim] = {
        size: number
        for sizes in equal_sizes(node)
        for size, number in product(sizes, sizes)
        if isinstance(size, Size) and isinstance(number, int) and number
    }
    require(implied)
    return b.like(
        node,
        *(
            x if x.absent else b.reshape(x, [implied.get(size, size) for size in x.shape])
            for x in node.inputs
        ),
    )


@PASS.rule("Squeeze", "Unsqueeze", fixes=quirk(reshaping_by_axes))
def change_rank_axis_by_axis(b: Builder, node: Node) -> Value:
    """Count the axes from the front, and insert one at a time, where no Reshape can name the sizes."""
    x = node.inputs[0]
    require(not x.is_static and node.ints("axes"))
    axes = sorted(axis % max(x.rank, node.output.rank) for axis in node.ints("axes"))
    if node.op == "Squeeze":
        return b.squeeze(x, axes)
    for axis in axes:
        x = b.unsqueeze(x, [axis])
    return x


@PASS.rule(
    "ReduceMax",
    "ReduceMin",
    "ReduceMean",
    "ReduceSum",
    fixes=quirk(reduction_beyond_two_axes),
    reentrant=False,
)
def reduce_doubled_axis(b: Builder, node: Node) -> list[Value]:
    """Join two copies along a symbolic axis, which then never has size 1. A sum takes half of each."""
    x, axes = node.inputs[0], reduced_axes(node)
    symbolic = [axis for axis in axes if isinstance(x.shape[axis], Size)]
    require(symbolic and x.dtype.kind == "f" and all(may_be_one(x.shape[axis]) for axis in axes))
    part = b.Mul(x, 0.5) if node.op == "ReduceSum" else x
    return b.like(node, b.Concat(part, part, axis=symbolic[0]))
