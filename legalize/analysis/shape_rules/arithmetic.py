"""Shapes of elementwise ops, matrix products and reductions."""

from __future__ import annotations

from legalize.analysis.shape_rules.table import checked_axis, shape_rule
from legalize.ir.decline import require
from legalize.ir.graph import Node
from legalize.ir.sizes import Shape, broadcast_shapes, is_static

BROADCASTING_OPS = (
    *("Add", "Sub", "Mul", "Div", "Mod", "Pow", "Min", "Max", "Sum", "Mean", "Where"),
    *("Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual", "And", "Or", "Xor"),
    *("BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "StringConcat"),
)
UNARY_OPS = (
    *("Abs", "Neg", "Sign", "Ceil", "Floor", "Round", "Reciprocal", "Sqrt", "Exp", "Expm1", "Log"),
    *("Log1p", "Erf", "Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Tanh", "Asinh"),
    *("Acosh", "Atanh", "Relu", "LeakyRelu", "ThresholdedRelu", "Elu", "Celu", "Selu", "Gelu"),
    *("Mish", "Swish", "Shrink", "Sigmoid", "HardSigmoid", "HardSwish", "Softplus", "Softsign"),
    *("Not", "BitwiseNot", "IsNaN", "IsInf"),
)
REDUCING_OPS = tuple(
    f"Reduce{kind}"
    for kind in ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "LogSum", "LogSumExp", "SumSquare")
)


@shape_rule(
    *UNARY_OPS, "Identity", "Cast", "CastLike", "Clip", "PRelu", "CumSum", "Trilu", "LRN", "LpNormalization"
)
@shape_rule("InstanceNormalization", "BatchNormalization", "GroupNormalization", "MeanVarianceNormalization")
@shape_rule("RMSNormalization", "RotaryEmbedding", "ScatterND", "ScatterElements", "Scatter", "TensorScatter")
def _unchanged(node: Node) -> list[Shape]:
    return [node.inputs[0].shape]


@shape_rule("Softmax", "LogSoftmax", "Hardmax")
def _along_an_axis(node: Node) -> list[Shape]:
    if node.version >= 11:
        checked_axis(node.attr("axis"), node.inputs[0].rank)
    return [node.inputs[0].shape]


@shape_rule("Dropout")
def _dropout(node: Node) -> list[Shape]:
    return [node.inputs[0].shape] * 2


@shape_rule(*BROADCASTING_OPS)
def _broadcast(node: Node) -> list[Shape]:
    if node.version < 7 and "broadcast" in node.signature.attribute_types:
        return [node.inputs[0].shape]
    return [broadcast_shapes(*(value.shape for value in node.inputs))]


@shape_rule("MatMul")
def _matmul(node: Node) -> list[Shape]:
    return [product_shape(*(value.shape for value in node.inputs))]


def product_shape(a: Shape, b: Shape) -> Shape:
    inner = a[-1], b[-2 if len(b) > 1 else -1]
    if is_static(inner) and inner[0] != inner[1]:
        raise ValueError(f"shapes {list(a)} and {list(b)} cannot be multiplied")
    return (*broadcast_shapes(a[:-2], b[:-2]), *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))


@shape_rule(*REDUCING_OPS)
def _reduce(node: Node) -> list[Shape]:
    shape, axes = node.inputs[0].shape, reduced_axes(node)
    return [
        tuple(
            1 if i in axes else dim for i, dim in enumerate(shape) if node.attr("keepdims") or i not in axes
        )
    ]


def reduced_axes(node: Node) -> list[int]:
    """The axes that a Reduce node of any version reduces, ascending."""
    rank = node.inputs[0].rank
    axes = sorted({checked_axis(axis, rank) for axis in node.ints("axes")})
    return axes if axes or node.attr("noop_with_empty_axes", 0) else list(range(rank))


@shape_rule("TopK")
def _top_k(node: Node) -> list[Shape]:
    dims, count = list(node.inputs[0].shape), node.input("K")
    require(count is not None and count.sizes is not None, "left to ONNX")
    dims[checked_axis(node.attr("axis"), len(dims))] = node.inputs[1].dims()[0]
    return [tuple(dims)] * 2
