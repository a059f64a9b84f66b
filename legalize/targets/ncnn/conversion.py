"""What ncnn, and its converter pnnx, get wrong about single ops, constants and names."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from legalize.analysis.facts import value_range
from legalize.ir.faults import ARGUMENT, BROADCAST, OPERATOR
from legalize.ir.graph import Model, Node, Value
from legalize.targets.common._copies import source
from legalize.targets.common._operands import is_number
from legalize.targets.limit import limit, model_limit

FEWEST_ROWS = 16


@limit(
    "g (float[2,3] x) => (float[2,3] y) <float[1] c = {-inf}> { y = Max(x, c) }",
    OPERATOR,
    BROADCAST,
)
def infinite_number(node: Node) -> bool:
    """the target cannot read infinity as a single number, only as an element of a larger tensor.

    pnnx writes such a number into the text of the layer's parameters.
    """
    stored = [each.array().item() for each in node.inputs if is_number(each) and each.dtype == np.float32]
    written = [each for each in node.attrs.values() if isinstance(each, float)]
    return bool(np.isinf([*stored, *written]).any())


@limit("g (float[1,3] x) => (float[1,4] y) <float[1,1] c = {1}> { y = Concat<axis = 1>(x, c) }")
def joined_number(node: Node) -> bool:
    """the target takes a constant of one element for a plain number, which it cannot join to a tensor."""
    return any(map(is_number, node.inputs))


@limit("g (int64[2,4] ids, float[2,4] w) => (float[2,4,4] y) { y = Gather(w, ids) }")
def short_table(node: Node) -> bool:
    """the target's converter tries indices of its own, and crashes where they lie beyond the table."""
    table = node.inputs[0]
    return table.is_constant and node.axis() == 0 and table.static_shape[0] < FEWEST_ROWS


@limit("g (float[2,3] x) => (float[2,3] y) { positive = Relu(x) y = Log(positive) }")
def log_of_zero(node: Node) -> bool:
    """the target's Log of 0 is NaN."""
    return value_range(node.inputs[0])[0] == 0


@limit("g (float[2,3] x) => (float[2,3] y) <int64[2] same = {2, 3}> { y = Reshape(x, same) }")
def input_passed_through(node: Node) -> bool:
    """the target drops an op that moves nothing, and then cannot return the input in its place."""
    idle = ("Reshape", "Slice", "Transpose")
    if node.op not in idle or node.output.output_of is None:
        return False
    origin = source(node.output, idle)
    return origin.producer is None and origin.shape == node.output.shape


@limit("g (float[1,3,5,5] x) => (float[1,3,1,1] y) { y = ReduceMax<axes = [2, 3]>(x) }", ARGUMENT.of("axes"))
def maximum_over_several_axes(node: Node) -> bool:
    """the target finds the maximum along one listed axis at a time."""
    return len(node.ints("axes")) != 1


@model_limit("""
    g (int64[1,2] ids, float[16,4] w) => (float[1,2,4] y) { y = Gather(w, ids) }
""")
def index_from_back(model: Model) -> Iterator[str]:
    """the target reads a negative index as 0, so feed it only indices that count from the front."""
    for node in model.graph.walk():
        if node.op == "Gather" and value_range(node.inputs[1])[0] < 0:
            yield node.inputs[1].name


@model_limit('g (float[2,3] x) => (float[2,3] y) <float[3] "a scale" = {1, 2, 3}> { y = Mul(x, "a scale") }')
def space_in_name(model: Model) -> Iterator[str]:
    """the target's files are split at white space, so the name of a constant cannot hold any."""
    yield from (value.name for value in spaced_constants(model))


def spaced_constants(model: Model) -> list[Value]:
    read = dict.fromkeys(value for node in model.graph.walk() for value in node.inputs if value.is_constant)
    return [value for value in read if any(map(str.isspace, value.name))]
