"""Output shapes for the ops where ONNX's own inference loses track of symbolic sizes.

A rule returns one shape per output, raises Decline to leave the node to ONNX, or ValueError if it is invalid.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from legalize import _ceilings
from legalize.graph.decline import Decline, require
from legalize.graph.ir import Node, Value
from legalize.graph.sizes import Dim, Shape, broadcast_shapes, is_static, maximum, product, unknown
from legalize.graph.slices import cuts, margins
from legalize.graph.windows import output_sizes

_ShapeRule = Callable[[Node], list[Shape]]
SHAPE_RULES: dict[str, _ShapeRule] = {}

BROADCASTING_OPS = (
    *("Add", "Sub", "Mul", "Div", "Mod", "Pow", "Min", "Max", "Sum", "Mean", "Where"),
    *("Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual", "And", "Or", "Xor"),
    *("BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "StringConcat"),
)
UNARY_OPS = (
    *(
        "Abs",
        "Neg",
        "Sign",
        "Ceil",
        "Floor",
        "Round",
        "Reciprocal",
        "Sqrt",
        "Exp",
        "Expm1",
        "Log",
        "Log1p",
        "Erf",
    ),
    *("Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Tanh", "Asinh", "Acosh", "Atanh"),
    *("Relu", "LeakyRelu", "ThresholdedRelu", "Elu", "Celu", "Selu", "Gelu", "Mish", "Swish", "Shrink"),
    *("Sigmoid", "HardSigmoid", "HardSwish", "Softplus", "Softsign", "Not", "BitwiseNot", "IsNaN", "IsInf"),
)
REDUCING_OPS = tuple(
    f"Reduce{kind}"
    for kind in ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "LogSum", "LogSumExp", "SumSquare")
)


def _rule(*ops: str) -> Callable[[_ShapeRule], _ShapeRule]:
    def register(rule: _ShapeRule) -> _ShapeRule:
        SHAPE_RULES.update(dict.fromkeys(ops, rule))
        return rule

    return register


def _axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def _listed_sizes(value: Value) -> Shape:
    """The contents of a tensor of sizes. Unknown ones are named after it, so that its users agree on them."""
    if value.rank != 1 or value.static_shape[0] > _ceilings.RANK:
        raise Decline("not a list of sizes")
    if value.is_constant or value.sizes is not None:
        return tuple(value.dims())
    return tuple(unknown(f"{value.name}:{index}") for index in range(value.static_shape[0]))


@_rule(
    *UNARY_OPS, "Identity", "Cast", "CastLike", "Clip", "PRelu", "CumSum", "Trilu", "LRN", "LpNormalization"
)
@_rule("InstanceNormalization", "BatchNormalization", "GroupNormalization", "MeanVarianceNormalization")
@_rule("RMSNormalization", "RotaryEmbedding", "ScatterND", "ScatterElements", "Scatter", "TensorScatter")
def _unchanged(node: Node) -> list[Shape]:
    return [node.inputs[0].shape]


@_rule("Softmax", "LogSoftmax", "Hardmax")
def _along_an_axis(node: Node) -> list[Shape]:
    if node.version >= 11:
        _axis(node.attr("axis"), node.inputs[0].rank)
    return [node.inputs[0].shape]


@_rule("Dropout")
def _dropout(node: Node) -> list[Shape]:
    return [node.inputs[0].shape] * 2


@_rule(*BROADCASTING_OPS)
def _broadcast(node: Node) -> list[Shape]:
    if node.version < 7 and "broadcast" in node.signature.attribute_types:
        return [node.inputs[0].shape]
    return [broadcast_shapes(*(value.shape for value in node.inputs))]


@_rule("MatMul")
def _matmul(node: Node) -> list[Shape]:
    a, b = (value.shape for value in node.inputs)
    inner = a[-1], b[-2 if len(b) > 1 else -1]
    if is_static(inner) and inner[0] != inner[1]:
        raise ValueError(f"shapes {list(a)} and {list(b)} cannot be multiplied")
    return [(*broadcast_shapes(a[:-2], b[:-2]), *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))]


@_rule("Shape")
def _shape(node: Node) -> list[Shape]:
    return [(len(node.inputs[0].shape[node.attr("start", 0) : node.attr("end")]),)]


@_rule("Constant")
def _constant(node: Node) -> list[Shape]:
    require("value" in node.attrs, "not a plain tensor")
    node.output.dtype = node.attrs["value"].dtype
    return [node.attrs["value"].shape]


@_rule("Reshape")
def _reshape(node: Node) -> list[Shape]:
    x, wanted = node.inputs[0], node.arg("shape")
    if isinstance(wanted, Value) and not wanted.is_constant and wanted.sizes is None:
        return [tuple(unknown(f"{node.output.name}[{axis}]") for axis, _ in enumerate(_listed_sizes(wanted)))]
    dims = list(_listed_sizes(wanted) if isinstance(wanted, Value) else wanted)
    for axis, dim in enumerate(dims):
        if dim == 0 and not node.attr("allowzero", 0):
            dims[axis] = x.shape[axis]
    if -1 in dims:
        dims[dims.index(-1)] = product(x.shape) // product(dim for dim in dims if dim != -1)
    if is_static(dims) and x.is_static and product(dims) != product(x.shape):
        raise ValueError(f"shape {list(x.shape)} cannot be reshaped to {dims}")
    return [tuple(dims)]


@_rule("Flatten")
def _flatten(node: Node) -> list[Shape]:
    shape, axis = node.inputs[0].shape, node.axis()
    _axis(axis, len(shape) + 1)
    return [(product(shape[:axis]), product(shape[axis:]))]


@_rule("Squeeze")
def _squeeze(node: Node) -> list[Shape]:
    x = node.inputs[0]
    if not (axes := [_axis(axis, x.rank) for axis in node.ints("axes")]):
        return [tuple(dim for dim in x.static_shape if dim != 1)]
    if any(isinstance(x.shape[axis], int) and x.shape[axis] != 1 for axis in axes):
        raise ValueError(f"axes {axes} of shape {list(x.shape)} cannot be squeezed")
    return [tuple(dim for axis, dim in enumerate(x.shape) if axis not in axes)]


@_rule("Unsqueeze")
def _unsqueeze(node: Node) -> list[Shape]:
    dims, axes = list(node.inputs[0].shape), node.ints("axes")
    for axis in sorted([_axis(axis, len(dims) + len(axes)) for axis in axes]):
        dims.insert(axis, 1)
    return [tuple(dims)]


@_rule("Transpose")
def _transpose(node: Node) -> list[Shape]:
    shape = node.inputs[0].shape
    order = node.attr("perm", range(len(shape))[::-1])
    if sorted(order) != list(range(len(shape))):
        raise ValueError(f"{order} is no permutation of {len(shape)} axes")
    return [tuple(shape[axis] for axis in order)]


@_rule("Expand")
def _expand(node: Node) -> list[Shape]:
    return [broadcast_shapes(node.inputs[0].shape, _listed_sizes(node.inputs[1]))]


@_rule("ConstantOfShape")
def _constant_of_shape(node: Node) -> list[Shape]:
    return [_listed_sizes(node.inputs[0])]


@_rule("Tile")
def _tile(node: Node) -> list[Shape]:
    require(node.version >= 6, "the first version has other inputs")
    return [tuple(a * b for a, b in zip(node.inputs[0].shape, _listed_sizes(node.inputs[1]), strict=True))]


@_rule("Range")
def _range(node: Node) -> list[Shape]:
    require(
        node.output.dtype.kind == "i" or any(value.sizes is not None for value in node.inputs), "fractions"
    )
    require(all(each.sizes is not None or each.array() % 1 == 0 for each in node.inputs), "fractions")
    start, limit, step = (value.dims()[0] for value in node.inputs)
    distance, step = (limit - start, int(step)) if step > 0 else (start - limit, -int(step))
    if not (distance == limit and _is_read_from_a_shape(node.inputs[1])):
        distance = maximum(distance, 0)
    return [((distance + step - 1) // step,)]


def _is_read_from_a_shape(value: Value) -> bool:
    """A size that a tensor has is not negative, even if its formula, such as `height - 2`, could be."""
    while (node := value.producer) and node.op in (
        "Gather",
        "Slice",
        "Squeeze",
        "Unsqueeze",
        "Reshape",
        "Cast",
    ):
        value = node.inputs[0]
    return node is not None and node.op == "Shape"


@_rule("NonZero")
def _non_zero(node: Node) -> list[Shape]:
    """Opsets without Range count by finding the ones in a tensor of ones."""
    x = node.inputs[0]
    fill = x.producer
    require(fill is not None and fill.op == "ConstantOfShape" and np.all(fill.attrs.get("value", 0)))
    return [(x.rank, product(x.shape))]


@_rule("GatherElements")
def _gather_elements(node: Node) -> list[Shape]:
    return [node.inputs[1].shape]


@_rule("GatherND")
def _gather_nd(node: Node) -> list[Shape]:
    *outer, depth = node.inputs[1].shape
    return [(*outer, *node.inputs[0].shape[node.attr("batch_dims", 0) + int(depth) :])]


@_rule("OneHot")
def _one_hot(node: Node) -> list[Shape]:
    dims = list(node.inputs[0].shape)
    dims.insert(_axis(node.attr("axis"), len(dims) + 1), node.inputs[1].dims()[0])
    return [tuple(dims)]


@_rule("Concat")
def _concat(node: Node) -> list[Shape]:
    shapes = [value.shape for value in node.inputs]
    axis, dims = _axis(node.attr("axis", 1), len(shapes[0])), list[Dim]()
    for position, sizes in enumerate(zip(*shapes, strict=True)):
        fixed = {size for size in sizes if isinstance(size, int)}
        if position != axis and len(fixed) > 1:
            raise ValueError(f"shapes {[list(shape) for shape in shapes]} cannot be joined along axis {axis}")
        dims.append(sum(sizes) if position == axis else fixed.pop() if fixed else min(sizes, key=_complexity))
    return [tuple(dims)]


def _complexity(dim: Dim) -> tuple[bool, int]:
    return "?" in str(dim), len(str(dim))


@_rule("Split")
def _split(node: Node) -> list[Shape]:
    shape, count = node.inputs[0].shape, len(node.outputs)
    axis, given = _axis(node.attr("axis", 0), len(shape)), node.arg("split")
    if given is not None:
        sizes = given.dims() if isinstance(given, Value) else given
    elif node.version < 18:
        sizes = [shape[axis] // count] * count
    else:
        part = (shape[axis] + count - 1) // count
        sizes = [part] * (count - 1) + [shape[axis] - part * (count - 1)]
    if len(sizes) != count or (is_static([*sizes, shape[axis]]) and sum(sizes) != shape[axis]):
        raise ValueError(f"a size of {shape[axis]} cannot be split into {sizes}")
    return [(*shape[:axis], size, *shape[axis + 1 :]) for size in sizes]


@_rule("Slice")
def _slice(node: Node) -> list[Shape]:
    dims = list(node.inputs[0].shape)
    try:
        for cut in cuts(node):
            dims[cut.axis] = cut.length
    except Decline:
        for axis in node.ints("axes", range(len(dims))):
            dims[axis] = unknown(f"{node.output.name}[{axis}]")
    return [tuple(dims)]


@_rule("Gather")
def _gather(node: Node) -> list[Shape]:
    shape = node.inputs[0].shape
    axis = _axis(node.attr("axis"), len(shape))
    return [(*shape[:axis], *node.inputs[1].shape, *shape[axis + 1 :])]


@_rule("Pad")
def _pad(node: Node) -> list[Shape]:
    dims = list(node.inputs[0].shape)
    for axis, before, after in margins(node):
        dims[axis] += before + after
    return [tuple(dims)]


@_rule(*REDUCING_OPS)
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
    axes = sorted({_axis(axis, rank) for axis in node.ints("axes")})
    return axes if axes or node.attr("noop_with_empty_axes", 0) else list(range(rank))


@_rule("Conv", "ConvTranspose")
def _convolution(node: Node) -> list[Shape]:
    x, weight, groups = node.inputs[0].shape, node.inputs[1].shape, node.attr("group")
    taken, made = (weight[1] * groups, weight[0]) if node.op == "Conv" else (weight[0], weight[1] * groups)
    if len(x) != len(weight) or len(x) < 3 or (is_static([x[1], taken]) and x[1] != taken):
        raise ValueError(f"a weight of shape {list(weight)} does not fit an input of shape {list(x)}")
    return [(x[0], made, *output_sizes(node))]


@_rule("MaxPool", "AveragePool", "LpPool")
def _pool(node: Node) -> list[Shape]:
    return [(*_pooled_input(node)[:2], *output_sizes(node))] * 2


@_rule("GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool")
def _global_pool(node: Node) -> list[Shape]:
    shape = _pooled_input(node)
    return [(*shape[:2], *[1] * len(shape[2:]))]


def _pooled_input(node: Node) -> Shape:
    x = node.inputs[0]
    if x.rank < 3:
        producer = f"from {x.producer}" if x.producer else "a model input"
        raise ValueError(f"pooling needs rank 3 or more, but '{x.name}' ({producer}) has rank {x.rank}")
    return x.shape


@_rule("Resize", "Upsample")
def _resize(node: Node) -> list[Shape]:
    require(node.attr("keep_aspect_ratio_policy", "stretch") == "stretch", "left to ONNX")
    dims = list(node.inputs[0].shape)
    axes, sizes, scales = node.ints("axes", range(len(dims))), node.input("sizes"), node.arg("scales")
    if sizes is not None and sizes.shape != (0,):
        for axis, size in zip(axes, _listed_sizes(sizes), strict=True):
            dims[axis] = size
        return [tuple(dims)]
    require(
        scales is not None and node.attr("coordinate_transformation_mode") != "tf_crop_and_resize",
        "left to ONNX",
    )
    for axis, scale in zip(
        axes, scales.array().tolist() if isinstance(scales, Value) else scales, strict=True
    ):
        numerator, denominator = float(scale).as_integer_ratio()
        if isinstance(size := dims[axis], int):
            dims[axis] = math.floor(np.float32(size) * np.float32(scale))
        else:
            dims[axis] = size * numerator // denominator if denominator <= 64 else unknown(f"{size}*{scale}")
    return [tuple(dims)]


@_rule("DepthToSpace", "SpaceToDepth")
def _block_shuffle(node: Node) -> list[Shape]:
    (batch, channels, height, width), block = node.inputs[0].shape, node.attrs["blocksize"]
    if node.op == "DepthToSpace":
        return [(batch, channels // block**2, height * block, width * block)]
    return [(batch, channels * block**2, height // block, width // block)]
