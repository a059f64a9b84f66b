"""Forms that survive a converter, which turns the model into a graph of its own and optimizes that."""

from __future__ import annotations

import numpy as np

from legalize.analysis.shape_rules import REDUCING_OPS
from legalize.analysis.shape_rules.arithmetic import reduced_axes
from legalize.analysis.slices import cuts
from legalize.ir.builder import Builder
from legalize.ir.decline import require
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import product
from legalize.passes.tensor._copies import stretched
from legalize.rewrite.rules import Pass
from legalize.targets.limit import quirk
from legalize.targets.mnn.fusion import number_sets_layout
from legalize.targets.ncnn.batches import constant_with_batch, cut_along_batch, rows_as_batch
from legalize.targets.ncnn.conversion import FEWEST_ROWS, input_passed_through, short_table
from legalize.targets.openvino.fusion import arithmetic_after_inner_reduction
from legalize.targets.rknn.fusion import reshape_joined_to_itself, swapped_halves_of_heads

PASS = Pass(
    "converters", "Write tables, batches and reductions so that the target's converter keeps them right"
)


@PASS.rule("Gather", fixes=quirk(short_table))
def repeat_short_table(b: Builder, node: Node) -> list[Value]:
    """Repeat the whole table, so that indices from the front and from the back still find their rows."""
    table = node.inputs[0].array()
    require(len(table))
    return b.like(node, b.constant(np.concatenate([table] * -(-FEWEST_ROWS // len(table)))))


@PASS.rule("Add", "Sub", "Mul", "Div", "Max", "Min", fixes=quirk(constant_with_batch))
def take_batch_from_constant(b: Builder, node: Node) -> Value:
    """Store one sample's constant where all are equal, and otherwise make the batch a part of one sample."""
    constant = next(each for each in node.inputs if each.is_constant)
    if (constant.array() == (first := constant.array()[:1])).all():
        return b.like(node, *(b.constant(first) if each is constant else each for each in node.inputs))[0]
    shape = node.output.shape
    rows = (b.reshape(stretched(b, each, shape), [1, product(shape)]) for each in node.inputs)
    return b.reshape(b.like(node, *rows)[0], shape)


@PASS.rule("Concat", fixes=(quirk(constant_with_batch), quirk(cut_along_batch)))
def join_within_one_sample(b: Builder, node: Node) -> Value:
    """Make the axes before the joined one the rows of a single sample."""
    outer = product(node.output.shape[: node.axis()])
    parts = [b.reshape(each, [1, outer, product(each.shape[node.axis() :])]) for each in node.inputs]
    return b.reshape(b.concat(parts, 2), node.output.shape)


@PASS.rule("Slice", fixes=quirk(cut_along_batch))
def slice_within_one_sample(b: Builder, node: Node) -> Value:
    """Make the first axis the second of a single sample, and cut that."""
    x = node.inputs[0]
    for cut in cuts(node):
        require(cut.step == 1)
        if cut.axis:
            x = b.slice(x, cut.axis, cut.start, cut.end)
        else:
            sample = b.reshape(x, [1, x.shape[0], product(x.shape[1:])])
            x = b.reshape(b.slice(sample, 1, cut.start, cut.end), [node.output.shape[0], *x.shape[1:]])
    return x


@PASS.rule("MatMul", "Gather", fixes=quirk(rows_as_batch))
def put_rows_in_one_sample(b: Builder, node: Node) -> Value:
    """Give the operand that is not stored a batch of 1."""
    require(node.op == "MatMul" or node.axis() == 0)
    operands = (each if each.is_constant else b.reshape(each, [1, *each.shape]) for each in node.inputs)
    return b.reshape(b.like(node, *operands)[0], node.output.shape)


@PASS.rule(fixes=quirk(number_sets_layout))
def store_number_as_vector(b: Builder, node: Node) -> list[Value]:
    """Store the first operand with one axis. The second gives the result its rank."""
    return b.like(node, b.constant(node.inputs[0].array().reshape(1)))


@PASS.rule("Concat", fixes=(quirk(swapped_halves_of_heads), quirk(reshape_joined_to_itself)))
def hide_parts(b: Builder, node: Node) -> list[Value]:
    """Take the maximum of each part with itself, which the target does not look through."""
    hidden = {part: b.Max(part, part) for part in dict.fromkeys(node.inputs)}
    return b.like(node, *(hidden[part] for part in node.inputs))


@PASS.rule(*REDUCING_OPS, fixes=quirk(arithmetic_after_inner_reduction))
def reduce_last_axis(b: Builder, node: Node) -> Value:
    """Reduce the rows of a matrix. Its Reshape keeps the target from moving the Transpose past the reduction."""
    x, axes = node.inputs[0], reduced_axes(node)
    kept = [axis for axis in range(x.rank) if axis not in axes]
    sizes = [product(x.shape[axis] for axis in each) for each in (kept, axes)]
    rows = b.reshape(b.transpose(x, kept + axes), sizes)
    return b.reshape(b.like(node, rows, axes=[1], keepdims=1)[0], node.output.shape)


@PASS.rule(fixes=quirk(input_passed_through))
def compute_before_returning(b: Builder, node: Node) -> list[Value]:
    """Negate the input twice."""
    return b.like(node, b.Neg(b.Neg(node.inputs[0])))
