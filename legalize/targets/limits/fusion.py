"""Limits of a backend that merges neighbouring nodes: each is right alone, and wrong after a certain other.

Each limit is about one input of the later node, so that a rule can put something in between.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from legalize.graph.ir import Node, Value
from legalize.graph.sizes import padded
from legalize.targets.limit import describe, limit
from legalize.targets.limits.load_time import ACTIVATIONS, ARITHMETIC, COPIES, computed
from legalize.targets.limits.scaling import is_number, varying_axes

Hazard = Callable[[Node, Value], object]
HAZARDS: dict[str, Hazard] = {}
"""By limit, whether the node is merged wrongly with what produces this input."""

CONVOLUTIONS = ("Conv", "ConvTranspose")
_PER_CHANNEL = (*CONVOLUTIONS, "BatchNormalization", "InstanceNormalization")
_EXTREME = 2.0**20

_COMMON_PATTERNS = (
    ("Div", "ReduceSum", "Exp"),
    ("Sub", "Log", "ReduceSum", "Exp"),
    ("Div", "ReduceL2"),
    ("Div", "Expand", "Clip", "ReduceL2"),
    ("Mul", "Reciprocal", "Sqrt", "Max", "ReduceSum"),
    ("Mul", "Elu", "Div"),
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


def hazard(probe: str) -> Callable[[Hazard], Hazard]:
    """Register a limit that holds for a node if the predicate does for one of its computed inputs."""

    def register(predicate: Hazard) -> Hazard:
        def applies(node: Node) -> bool:
            return any(predicate(node, value) for value in computed(node))

        applies.__name__, applies.__doc__ = predicate.__name__, predicate.__doc__
        HAZARDS[describe(predicate)[0]] = predicate
        limit(probe)(applies)
        return predicate

    return register


def _op_before(value: Value) -> str:
    """The producer's op, if nothing else reads the value. Otherwise the two are not merged."""
    return value.producer.op if value.producer is not None and len(value.users) == 1 else ""


def _constant_of(node: Node) -> Value | None:
    constants = [value for value in node.inputs if value.is_constant]
    return constants[0] if node.op in ARITHMETIC and constants else None


def _is_linear_in_one_number(node: Node) -> bool:
    constant = _constant_of(node)
    return node.op == "Neg" or (constant is not None and is_number(constant))


def absorber(value: Value) -> str:
    """The layer with weights per channel that would take in a scale or an offset applied to this value."""
    while (node := value.producer) is not None and len(value.users) <= 1 and computed(node):
        is_linear = node.op in (*COPIES, "Neg", "Pow") or _constant_of(node) is not None
        if node.op in _PER_CHANNEL:
            return (node.op == "BatchNormalization" and absorber(node.inputs[0])) or node.op
        if not is_linear:
            break
        value = computed(node)[0]
    return ""


@hazard("""
    g (float[1,3,4,5] x) => (float[1,3,4,5] y) <float[1] two = {2}, float[1] c = {3}> {
        square = Pow(x, two)
        y = Mul(square, c)
    }
""")
def scaled_power(node: Node, value: Value) -> bool:
    """the target moves a factor or an offset that follows a Pow to before it."""
    negates = node.op == "Sub" and value is node.inputs[1] and value.shape != node.inputs[0].shape
    scales = _is_linear_in_one_number(node) or (node.op == "BatchNormalization" and value.shape[1:2] == (1,))
    is_first_power = node.op == "Pow" and is_number(node.inputs[1]) and node.inputs[1].array().item() == 1
    return _op_before(value) == "Pow" and (scales or negates or is_first_power)


@hazard("""
    g (float[2,3] x) => (float[2,3] y) <float[1] large = {12582912}> {
        rounded = Add(x, large)
        y = Sub(rounded, large)
    }
""")
def merged_extreme_constants(node: Node, value: Value) -> bool:
    """the target combines consecutive factors and offsets, which changes the result when one is extreme."""
    if not _is_linear_in_one_number(node) or not _op_before(value):
        return False
    assert value.producer is not None
    if _is_linear_in_one_number(value.producer):
        return _is_extreme(node) or _is_extreme(value.producer)
    return _is_extreme(node) and bool(absorber(value))


def _is_extreme(node: Node) -> bool:
    if (constant := _constant_of(node)) is None:
        return False
    size = float(np.abs(constant.array()).item())
    return size >= _EXTREME or (node.op in ("Mul", "Div") and size <= 1 / _EXTREME)


@hazard("""
    g (float[1,2,3,3] x, float[3,2,1,1] w, float[3] w_row) => (float[1,3,3,3] y) {
        features = Conv<kernel_shape = [1, 1]>(x, w)
        y = Add(features, w_row)
    }
""")
def scale_merged_into_channels(node: Node, value: Value) -> bool:
    """after a convolution or a normalization, the target takes any constant operand to be one per channel."""
    constant = _constant_of(node)
    if (
        constant is None
        or is_number(constant)
        or (node.op in ("Add", "Sub") and constant.shape == value.shape)
    ):
        return False
    return varying_axes(padded(constant.shape, node.output.rank)) != range(1, 2) and bool(absorber(value))


@hazard("""
    g (float[2,3] x, float[3,4] z) => (float[2,4] y) { product = MatMul(x, z) y = Relu(product) }
""")
def activation_after_matmul(node: Node, value: Value) -> bool:
    """the target drops an activation or a factor that follows the product of two computed tensors."""
    if _op_before(value) != "MatMul" or value.producer is None or len(computed(value.producer)) < 2:
        return False
    inverts = node.op in ("Sub", "Div") and value is node.inputs[1] and value.shape != node.inputs[0].shape
    return inverts or _is_linear_in_one_number(node) or node.op in {*ACTIVATIONS, "Pow", *_WITH_CHANNELS}


_WITH_CHANNELS = ("BatchNormalization", "PRelu")


@hazard("""
    g (float[2,3] x, float[2,3] z, float[3] w) => (float[2,3] y) { sum = Add(x, z) y = PRelu(sum, w) }
""")
def channels_after_merging(node: Node, value: Value) -> bool:
    """the target merges an operator with weights per channel into the one before, which has other channels."""
    if node.op not in _WITH_CHANNELS:
        return False
    if _op_before(value) == "MatMul":
        return value.rank > 2
    return _op_before(value) in (*ARITHMETIC, "Min", "Max") and value.rank < 4


@hazard("""
    g (float[1,3,2,2] x, float[1,1,2,2] w) => (float[1,4,2,2] y) { y = Concat<axis = 1>(w, x) }
""")
def input_joined_in_place(node: Node, value: Value) -> bool:
    """the target expects each part of a Concat to be written into the whole, which nothing does for an input."""
    if node.op != "Concat" or value.producer is not None:
        return False
    return sum(len(each.users) for each in node.model.graph.inputs if not each.is_constant) == 1


@hazard("""
    g (float[1,2,3,3] x, float[3,2,1,1] w) => (float[1,3,3,3] active, float[1,3,3,3] y) <float[1] c = {2}> {
        features = Conv<kernel_shape = [1, 1]>(x, w)
        active = Mul(features, c)
        y = Relu(active)
    }
""")
def output_merged_away(node: Node, value: Value) -> bool:
    """the target merges past an output of the model that another node reads."""
    return value.output_of is not None and node.op != "Reshape" and bool(absorber(value) or _is_merged(value))


def _is_merged(value: Value) -> bool:
    return value.producer is not None and _is_linear_in_one_number(value.producer) and _scales(value.users)


def _scales(users: Sequence[Node]) -> bool:
    return len(users) == 1 and users[0].op not in COPIES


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
    g (float[1,2,3,3] x, float[4,2,1,1] w) => (float[1,4,3,3] y) {
        a = Relu(x)
        b = Tanh(x)
        joined = Concat<axis = 1>(a, b)
        features = Conv<kernel_shape = [1, 1]>(x, w)
        y = Add(features, joined)
    }
""")
def sum_merged_into_convolution(node: Node, value: Value) -> bool:
    """the target has a convolution add to the other operand's memory, which a Concat or a Split shares."""
    if node.op != "Add" or absorber(value) != "Conv" or len(computed(node)) < 2:
        return False
    others = [each.producer for each in node.inputs if each is not value]
    return any(other is None or other.op in ("Concat", "Split") for other in others)


@hazard("""
    g (float[2,3] x, float[3,4] w, float[4] w_bias) => (float[2,4] product, float[2,4] y) {
        product = MatMul(x, w)
        y = Add(product, w_bias)
    }
""")
def bias_merged_into_matmul(node: Node, value: Value) -> bool:
    """the target takes a constant added to a matrix product for its bias, and drops the product itself."""
    constant, product = _constant_of(node), value.producer
    if node.op != "Add" or constant is None or product is None or product.op != "MatMul":
        return False
    is_bias = constant.shape == value.shape[-1:] and constant.uses == 1
    return product.inputs[1].is_constant and (value.output_of is not None or not is_bias)
