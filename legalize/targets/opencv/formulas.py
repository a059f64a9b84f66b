"""OpenCV recognizes formulas by their operators alone, and replaces them with one layer.

The patterns are the subclasses of `Subgraph` that its importer runs, such as `SoftMaxSubgraphBase`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from legalize.analysis.shape_rules import reduced_axes
from legalize.ir.graph import Node, Value
from legalize.targets.common._hazards import hazard
from legalize.targets.common._operands import computed, is_number
from legalize.targets.opencv.fusion import constant_of
from legalize.targets.opencv.statistics import SHORTEST_STEADY_ROW

_COMMON_PATTERNS = (
    ("Div", "ReduceSum", "Exp"),
    ("Sub", "Log", "ReduceSum", "Exp"),
    ("Div", "ReduceL2"),
    ("Div", "Expand", "Clip", "ReduceL2"),
    ("Mul", "Reciprocal", "Sqrt", "Max", "ReduceSum"),
    ("Div", "Add", "Sqrt", "ReduceSum", "Pow"),
    ("Mul", "Div", "Sqrt", "Clip", "ReduceSum"),
    ("Mul", "Elu", "Div"),
    ("Add", "Sub", "Mul", "Mul", "Div", "Sqrt", "Reshape"),
    ("Add", "Mul", "Reshape", "Mul", "Div", "Sqrt"),
)
_MISH = ("Mul", "Tanh", "Softplus")
_HARD_SWISH = ("Mul", "HardSigmoid")
_HARD_SWISH_ATTRIBUTES = {"alpha": float(np.float32(1 / 6)), "beta": 0.5}
_TRANSFORMER_PATTERNS = (
    ("Log", "Add", "Exp"),
    ("Mul", "Mul", "Add", "Erf", "Div"),
    ("Mul", "Mul", "Add", "Tanh", "Mul", "Add"),
    ("Add", "Mul", "Div", "Sqrt", "Add", "ReduceMean", "Pow"),
    ("Reshape", "Transpose", "MatMul", "Softmax", "MatMul", "Div", "Transpose"),
)

Formula = str | tuple["Formula", ...]
_GELU: Formula = ("Mul", ("Mul", "x", ("Add", ("Erf", ("Div", "x", "number")), "number")), "number")
_CENTERED: Formula = ("Sub", "x", ("ReduceMean", "x"))
_DEVIATION: Formula = ("Sqrt", ("Add", ("ReduceMean", ("Pow", _CENTERED, "square")), "number"))
_LAYER_NORM: Formula = ("Add", ("Mul", ("Div", _CENTERED, _DEVIATION), "row"), "row")


@hazard("""
    g (float[1,2,3,3] x, float[1,2,3,3] z) => (float[1,2,3,3] y) {
        powers = Exp(x)
        others = Exp(z)
        total = ReduceSum<axes = [1], keepdims = 1>(others)
        y = Div(powers, total)
    }
""")
def mistaken_formula(node: Node, value: Value) -> bool:
    """the target takes these operators for a Softmax, a norm or an activation, without comparing their inputs."""
    if any(_sources(node, value, pattern) for pattern in _COMMON_PATTERNS):
        return True
    is_hard_swish = value.producer is not None and value.producer.attrs == _HARD_SWISH_ATTRIBUTES
    gated = _sources(node, value, _HARD_SWISH if is_hard_swish else _MISH)
    return any(source not in node.inputs or value.uses > 1 for source in gated)


@hazard("""
    g (float[2,3] x) => (float[2,3] y) <float[1] c = {3}> { e = Exp(x) sum = Add(e, c) y = Log(sum) }
""")
def mistaken_layer(node: Node, value: Value) -> bool:
    """the target takes these operators for a Softplus or a part of a transformer, whatever their constants."""
    # Once the Exp of a Softmax is found as the dividend, it is not looked for under the sum.
    if _sources(node, value, ("Div", "ReduceSum")) and _sources(node, node.inputs[0], ("Div", "Exp")):
        return True
    is_taken = any(_sources(node, value, pattern) for pattern in _TRANSFORMER_PATTERNS)
    return is_taken and not _spells(node.output, _GELU, {}) and not _spells(node.output, _LAYER_NORM, {})


@hazard("""
    g (float[2,3] x) => (float[2,3] doubled, double[2,3] y) {
        two = Constant<value = float {2}>()
        doubled = Mul(x, two)
        y = Cast<to = 11>(doubled)
    }
""")
def output_inside_formula(node: Node, value: Value) -> bool:
    """the target replaces these operators with one layer, and loses an output of the model that lies among them.

    OpenCV's `simplifySubgraphs` keeps only what other nodes read. These are the formulas that it gets right
    otherwise: the other limits keep it from finding the rest.
    """
    if node.op == "Cast":
        return value.output_of is not None and _absorbs_casts(value)
    return any(
        each.output_of is not None and each is not node.output
        for formula in (_GELU, _LAYER_NORM)
        if _spells(node.output, formula, {})
        for each in _results(node.output, formula)
    )


def fused_source(node: Node) -> Value | None:
    """If the node may end a formula that becomes one layer, the value whose shape that layer hands on."""
    for formula in (_GELU, _LAYER_NORM):
        if _spells(node.output, formula, bound := dict[str, Value]()):
            return bound["x"]
    for value in computed(node):
        if sources := _sources(node, value, _HARD_SWISH) or _sources(node, value, _MISH):
            return sources[0]
        if _sources(node, value, ("Add", "MatMul")) and constant_of(node) is not None:
            return value
    return None


def _absorbs_casts(value: Value) -> bool:
    """A Mul or a Gather with a Constant node takes in the Casts that follow, one after the other."""
    while (node := value.producer) is not None and node.op == "Cast":
        value = node.inputs[0]
    if node is None or node.op not in ("Mul", "Gather"):
        return False
    return any(each.producer is not None and each.producer.op == "Constant" for each in node.inputs)


def _spells(value: Value, formula: Formula, bound: dict[str, Value]) -> bool:
    """Whether the value is computed just so. Equal names in the formula stand for one tensor."""
    if formula == "number":
        return is_number(value) and value.rank < 2
    if formula == "square":
        return is_number(value) and value.rank < 2 and value.array().item() == 2
    if formula == "row":
        # Arithmetic that reads it too makes a layer of it, which the fused node then gets twice.
        is_row = value.is_constant and value.uses == 1 and value.shape == bound["x"].shape[-1:]
        return is_row and value.static_shape[0] >= SHORTEST_STEADY_ROW
    if isinstance(formula, str):
        return bound.setdefault(formula, value) is value
    (op, *operands), node = formula, value.producer
    if node is None or node.op != op or len(node.inputs) != len(operands):
        return False
    if "row" in operands and op == "Mul" and len(value.users) > 1:  # it would stay, and share its row
        return False
    if op == "ReduceMean" and (reduced_axes(node) != [node.inputs[0].rank - 1] or not node.attr("keepdims")):
        return False
    return all(_spells(*each, bound) for each in zip(node.inputs, operands, strict=True))


def _results(value: Value, formula: Formula) -> Iterator[Value]:
    """What each operator computes, in a formula that the value spells."""
    if not isinstance(formula, str) and value.producer is not None:
        yield value
        for each in zip(value.producer.inputs, formula[1:], strict=True):
            yield from _results(*each)


def _sources(node: Node, value: Value, ops: Sequence[str]) -> list[Value]:
    """What enters a chain of these ops, listed from the node backwards through this input."""
    values = [value] if node.op == ops[0] else []
    for op in ops[1:]:
        producers = [each.producer for each in values if each.producer and each.producer.op == op]
        values = [each for producer in producers for each in producer.inputs]
    return values


@hazard("""
    g (float[2,3] x, float[3,4] w, float[4] w_bias) => (float[2,4] product, float[2,4] y) {
        product = MatMul(x, w)
        y = Add(product, w_bias)
    }
""")
def bias_merged_into_matmul(node: Node, value: Value) -> bool:
    """the target takes a constant added to a matrix product for its bias, and drops the product itself."""
    constant, product = constant_of(node), value.producer
    if node.op != "Add" or constant is None or product is None or product.op != "MatMul":
        return False
    is_bias = constant.shape == value.shape[-1:] and constant.uses == 1
    return product.inputs[1].is_constant and (value.output_of is not None or not is_bias)
