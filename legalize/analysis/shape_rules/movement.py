"""Shapes of the ops that rearrange, index or make tensors."""

from __future__ import annotations

import numpy as np

from legalize.analysis.shape_rules.table import checked_axis, listed_sizes, shape_rule
from legalize.analysis.slices import cuts, margins
from legalize.ir.decline import Decline, require
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import Dim, Shape, broadcast_shapes, is_static, maximum, product, unknown


@shape_rule("Shape")
def _shape(node: Node) -> list[Shape]:
    return [(len(node.inputs[0].shape[node.attr("start", 0) : node.attr("end")]),)]


@shape_rule("Constant")
def _constant(node: Node) -> list[Shape]:
    require("value" in node.attrs, "not a plain tensor")
    node.output.dtype = node.attrs["value"].dtype
    return [node.attrs["value"].shape]


@shape_rule("Reshape")
def _reshape(node: Node) -> list[Shape]:
    x, wanted = node.inputs[0], node.arg("shape")
    if isinstance(wanted, Value) and not wanted.is_constant and wanted.sizes is None:
        return [tuple(unknown(f"{node.output.name}[{axis}]") for axis, _ in enumerate(listed_sizes(wanted)))]
    dims = list(listed_sizes(wanted) if isinstance(wanted, Value) else wanted)
    for axis, dim in enumerate(dims):
        if dim == 0 and not node.attr("allowzero", 0):
            dims[axis] = x.shape[axis]
    if -1 in dims:
        dims[dims.index(-1)] = product(x.shape) // product(dim for dim in dims if dim != -1)
    if is_static(dims) and x.is_static and product(dims) != product(x.shape):
        raise ValueError(f"shape {list(x.shape)} cannot be reshaped to {dims}")
    return [tuple(dims)]


@shape_rule("Flatten")
def _flatten(node: Node) -> list[Shape]:
    shape, axis = node.inputs[0].shape, node.axis()
    checked_axis(axis, len(shape) + 1)
    return [(product(shape[:axis]), product(shape[axis:]))]


@shape_rule("Squeeze")
def _squeeze(node: Node) -> list[Shape]:
    x = node.inputs[0]
    if not (axes := [checked_axis(axis, x.rank) for axis in node.ints("axes")]):
        return [tuple(dim for dim in x.static_shape if dim != 1)]
    if any(isinstance(x.shape[axis], int) and x.shape[axis] != 1 for axis in axes):
        raise ValueError(f"axes {axes} of shape {list(x.shape)} cannot be squeezed")
    return [tuple(dim for axis, dim in enumerate(x.shape) if axis not in axes)]


@shape_rule("Unsqueeze")
def _unsqueeze(node: Node) -> list[Shape]:
    dims, axes = list(node.inputs[0].shape), node.ints("axes")
    for axis in sorted([checked_axis(axis, len(dims) + len(axes)) for axis in axes]):
        dims.insert(axis, 1)
    return [tuple(dims)]


@shape_rule("Transpose")
def _transpose(node: Node) -> list[Shape]:
    shape = node.inputs[0].shape
    order = node.attr("perm", range(len(shape))[::-1])
    if sorted(order) != list(range(len(shape))):
        raise ValueError(f"{order} is no permutation of {len(shape)} axes")
    return [tuple(shape[axis] for axis in order)]


@shape_rule("Expand")
def _expand(node: Node) -> list[Shape]:
    return [broadcast_shapes(node.inputs[0].shape, listed_sizes(node.inputs[1]))]


@shape_rule("ConstantOfShape")
def _constant_of_shape(node: Node) -> list[Shape]:
    return [listed_sizes(node.inputs[0])]


@shape_rule("Tile")
def _tile(node: Node) -> list[Shape]:
    require(node.version >= 6, "the first version has other inputs")
    return [tuple(a * b for a, b in zip(node.inputs[0].shape, listed_sizes(node.inputs[1]), strict=True))]


@shape_rule("Range")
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


@shape_rule("NonZero")
def _non_zero(node: Node) -> list[Shape]:
    """Opsets without Range count by finding the ones in a tensor of ones."""
    x = node.inputs[0]
    fill = x.producer
    require(fill is not None and fill.op == "ConstantOfShape" and np.all(fill.attrs.get("value", 0)))
    return [(x.rank, product(x.shape))]


@shape_rule("GatherElements")
def _gather_elements(node: Node) -> list[Shape]:
    return [node.inputs[1].shape]


@shape_rule("GatherND")
def _gather_nd(node: Node) -> list[Shape]:
    *outer, depth = node.inputs[1].shape
    return [(*outer, *node.inputs[0].shape[node.attr("batch_dims", 0) + int(depth) :])]


@shape_rule("OneHot")
def _one_hot(node: Node) -> list[Shape]:
    dims = list(node.inputs[0].shape)
    dims.insert(checked_axis(node.attr("axis"), len(dims) + 1), node.inputs[1].dims()[0])
    return [tuple(dims)]


@shape_rule("Concat")
def _concat(node: Node) -> list[Shape]:
    shapes = [value.shape for value in node.inputs]
    axis, dims = checked_axis(node.attr("axis", 1), len(shapes[0])), list[Dim]()
    for position, sizes in enumerate(zip(*shapes, strict=True)):
        fixed = {size for size in sizes if isinstance(size, int)}
        if position != axis and len(fixed) > 1:
            raise ValueError(f"shapes {[list(shape) for shape in shapes]} cannot be joined along axis {axis}")
        dims.append(sum(sizes) if position == axis else fixed.pop() if fixed else min(sizes, key=_complexity))
    return [tuple(dims)]


def _complexity(dim: Dim) -> tuple[bool, int]:
    return "?" in str(dim), len(str(dim))


@shape_rule("Split")
def _split(node: Node) -> list[Shape]:
    shape, count = node.inputs[0].shape, len(node.outputs)
    axis, given = checked_axis(node.attr("axis", 0), len(shape)), node.arg("split")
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


@shape_rule("Slice", "DynamicSlice")
def _slice(node: Node) -> list[Shape]:
    dims = list(node.inputs[0].shape)
    try:
        for cut in cuts(node):
            dims[cut.axis] = cut.length
    except Decline:
        for axis in node.ints("axes", range(len(dims))):
            dims[axis] = unknown(f"{node.output.name}[{axis}]")
    return [tuple(dims)]


@shape_rule("Gather")
def _gather(node: Node) -> list[Shape]:
    shape = node.inputs[0].shape
    axis = checked_axis(node.attr("axis"), len(shape))
    return [(*shape[:axis], *node.inputs[1].shape, *shape[axis + 1 :])]


@shape_rule("Pad")
def _pad(node: Node) -> list[Shape]:
    dims = list(node.inputs[0].shape)
    for axis, before, after in margins(node):
        dims[axis] += before + after
    return [tuple(dims)]
