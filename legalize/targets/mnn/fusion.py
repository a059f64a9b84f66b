"""What MNN's converter merges and reorders. It makes a convolution of a product with a stored matrix too."""

from __future__ import annotations

from legalize.analysis.shape_rules import UNARY_OPS
from legalize.ir.faults import ADJACENT
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import product
from legalize.targets.common._copies import DROPPED, source
from legalize.targets.common._operands import is_number
from legalize.targets.limit import limit

_CHANNEL_AXIS = {"Conv": 1, "ConvTranspose": 1, "MatMul": -1, "Gemm": -1}


@limit(
    """
    g (float[1,2,3,3] x, float[3,2,1,1] w, float[3] w_columns) => (float[1,3,3,3] y) {
        features = Conv<kernel_shape = [1, 1]>(x, w)
        y = Add(features, w_columns)
    }
    """,
    ADJACENT,
)
def constant_taken_for_bias(node: Node) -> list[int]:
    """the target takes an added constant for a layer's bias if it has as many elements, whatever its axis."""
    if node.op != "Add":
        return []
    return [at for at in (0, 1) if node.inputs[1 - at].is_constant and _is_mistaken(node, at)]


def _is_mistaken(addition: Node, position: int) -> bool:
    term, constant = addition.inputs[position], addition.inputs[1 - position]
    result = source(term, (*DROPPED, "Reshape"))
    if result.producer_op not in _CHANNEL_AXIS or not result.rank:
        return False
    axis = _CHANNEL_AXIS[result.producer_op] % result.rank
    if product(constant.shape) != result.shape[axis]:
        return False
    return (
        addition.output.shape != result.shape
        or _size_along(constant, axis - result.rank) != result.shape[axis]
    )


def _size_along(value: Value, axis_from_back: int) -> object:
    return value.shape[axis_from_back] if value.rank >= -axis_from_back else 1


@limit(
    """
    g (float[2,6] x) => (float[2,3,2] folded, float[2,3,2] y) <int64[3] shape = {2,3,2}> {
        folded = Reshape(x, shape)
        y = Sigmoid(folded)
    }
    """,
    ADJACENT,
)
def output_before_activation(node: Node) -> list[int]:
    """the target moves this op ahead of a Reshape, which changes an output of the model that lies between them."""
    if node.op in DROPPED or node.op not in (*UNARY_OPS, "Clip"):
        return []
    value = node.inputs[0]
    while value.output_of is None and value.producer_op in (*DROPPED, "Reshape") and value.producer:
        value = value.producer.inputs[0]
    return [0] if value.output_of is not None and value.producer is not None else []


@limit("""
    g (float[2,2,3,3] x, float[3,2,1,1] w) => (float[2,3,3,3] y) <float[1,1,1,1] one = {1}> {
        features = Conv<kernel_shape = [1, 1]>(x, w)
        y = Sub(one, features)
    }
""")
def number_sets_layout(node: Node) -> bool:
    """the target gives the result the layout of a first operand of full rank, even if that is a single number."""
    first = node.inputs[0]
    return len(node.inputs) == 2 and is_number(first) and 1 < first.rank <= node.inputs[1].rank
