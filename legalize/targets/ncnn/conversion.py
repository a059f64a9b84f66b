"""What ncnn, and its converter pnnx, get wrong about constants, names, tables and logarithms."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from legalize.analysis.facts import value_range
from legalize.ir.faults import BROADCAST, OPERATOR
from legalize.ir.graph import Model, Node, Value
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
    return node.op != "Concat" and bool(np.isinf([*stored, *written]).any())


@limit("g (int64[2,4] ids, float[2,4] w) => (float[2,4,4] y) { y = Gather(w, ids) }")
def short_table(node: Node) -> bool:
    """the target's converter tries indices of its own, and crashes where they lie beyond the table."""
    table = node.inputs[0]
    return table.is_constant and node.axis() == 0 and table.static_shape[0] < FEWEST_ROWS


@limit("g (float[2,3] x) => (float[2,3] y) { positive = Relu(x) y = Log(positive) }")
def log_of_zero(node: Node) -> bool:
    """the target's Log of 0 is NaN."""
    return value_range(node.inputs[0])[0] == 0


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
