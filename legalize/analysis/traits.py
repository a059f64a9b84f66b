"""What kind of thing each op does. Code that looks through ops asks here, and keeps no list of its own."""

from __future__ import annotations

from legalize.analysis.shape_rules.arithmetic import BROADCASTING_OPS, UNARY_OPS
from legalize.ir.graph import Node, Value

RESHAPING = frozenset({"Reshape", "Squeeze", "Unsqueeze", "Flatten"})
"""The first input's elements in their order, in another shape."""
REARRANGING = RESHAPING | {"Identity", "Transpose"}
"""Each element of the first input once."""
MOVING = REARRANGING | {"Slice", "Split", "Expand", "Tile", "Gather"}
"""Elements of the first input, at positions that shapes and parameters fix, or a list along one axis."""
PICKING = MOVING | {"GatherElements", "GatherND", "Compress", "DepthToSpace", "SpaceToDepth"}
"""Elements of the first input, whatever their values."""
SELECTING = PICKING | {"ReduceMax", "ReduceMin", "MaxPool", "GlobalMaxPool", "TopK"}
"""Elements of the first input, also by their order. Further outputs of the last three are positions."""
MERGING = frozenset({"Concat", "Where", "Min", "Max", "Clip", "Pad", "Trilu"})
"""Elements of several inputs, or a fill value, none of them changed."""

ARITHMETIC = frozenset({"Add", "Sub", "Mul", "Div"})
COMPARING = frozenset({"Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"})
ROUNDING = frozenset({"Floor", "Ceil", "Round"})
INTEGRAL = frozenset(
    {"Add", "Sub", "Mul", "Neg", "Abs", "Sign", "CumSum", "Range", "MatMul", "ReduceSum", "ReduceProd"}
)
"""Arithmetic that makes whole numbers from whole numbers, the same in every dtype that holds them."""
ELEMENTWISE = frozenset({*UNARY_OPS, *BROADCASTING_OPS, "Cast", "CastLike", "Clip", "Identity", "PRelu"})
"""Each element of the result depends on the operands' elements at its position alone."""


def is_quantizer(op: str) -> bool:
    """Whether it rounds to levels, so that an error in the last digit can become a whole step."""
    return op.startswith(("QuantizeLinear", "DynamicQuantize", "QLinear", "QGemm"))


def selected_input(node: Node, result: Value) -> Value | None:
    """The input that every element of this result comes from unchanged, if there is one."""
    is_selection = node.op in SELECTING and not node.domain and (result is node.output or node.op == "Split")
    return node.inputs[0] if is_selection else None
