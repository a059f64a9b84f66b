"""Limits of a backend that recognizes formulas by their operators alone, and replaces them with one layer."""

from __future__ import annotations

from collections.abc import Sequence

from legalize.graph.ir import Node, Value
from legalize.targets.limits.fusion import constant_of, hazard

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
_GATES = (("Mul", "HardSigmoid"), ("Mul", "Tanh", "Softplus"))
_TRANSFORMER_PATTERNS = (
    ("Log", "Add", "Exp"),
    ("Mul", "Mul", "Add", "Erf", "Div"),
    ("Mul", "Mul", "Add", "Tanh", "Mul", "Add"),
    ("Add", "Mul", "Div", "Sqrt", "Add", "ReduceMean", "Pow"),
    ("Reshape", "Transpose", "MatMul", "Softmax", "MatMul", "Div", "Transpose"),
)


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
    gated = [source for pattern in _GATES for source in _sources(node, value, pattern)]
    return any(source not in node.inputs or value.uses > 1 for source in gated)


@hazard("""
    g (float[2,3] x) => (float[2,3] y) <float[1] c = {3}> { e = Exp(x) sum = Add(e, c) y = Log(sum) }
""")
def mistaken_layer(node: Node, value: Value) -> bool:
    """the target takes these operators for a Softplus or a part of a transformer, whatever their constants."""
    return any(_sources(node, value, pattern) for pattern in _TRANSFORMER_PATTERNS)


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
