"""Reshape and its relatives: ops that change a shape, or read one, and leave the data in its order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce

from legalize.analysis.slices import OPEN_END
from legalize.ir.builder import Builder, reshape_pattern
from legalize.ir.decline import require
from legalize.ir.faults import (
    ARGUMENT,
    CONSTANT,
    OPERATOR,
    OPSET,
    RANK,
    STATIC,
    SUPERFLUOUS,
    UNWRITTEN,
)
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import Dim, Shape, Size, is_static, may_vanish, product, static
from legalize.passes.tensor._indices import needs_more_than_restating, progression, scaled
from legalize.rewrite.rules import Pass

PASS = Pass("reshaping", "Resolve computed shapes and spell reshapes as the target wants them")


@PASS.rule("Reshape", fixes=CONSTANT.of("shape"))
def store_shape(b: Builder, node: Node) -> Value:
    """Store the shape, with 0 for symbolic sizes that stay in place and -1 for one more."""
    x, shape = node.inputs
    if shape.is_constant and not node.attr("allowzero", 0):
        return b.Reshape(x, shape=shape.dims())
    wanted = _wanted_shape(node)
    require(is_static(reshape_pattern(x.known_shape or (), wanted)))
    return b.reshape(x, wanted)


@PASS.rule("Reshape", fixes=CONSTANT.of("shape"))
def reshape_in_steps(b: Builder, node: Node) -> Value:
    """Regroup one run of axes at a time, with axes of size 1 keeping the other symbolic sizes in place."""
    x, wanted, done = node.inputs[0], _wanted_shape(node), 0
    for source, target in _runs(x.shape, wanted):
        if source != target:
            x = _regroup(b, x, done, len(source), target)
        done += len(target)
    return x


def _wanted_shape(node: Node) -> Shape:
    node.inputs[1].dims()  # declines if they depend on the data
    return node.output.shape


def _runs(source: Shape, target: Shape) -> Iterator[tuple[Shape, Shape]]:
    """The two shapes, cut wherever they have provably covered the same number of elements."""
    while source or target:
        ends = ((i, j) for i in range(len(source) + 1) for j in range(len(target) + 1) if i or j)
        i, j = next(
            ((i, j) for i, j in ends if product(source[:i]) == product(target[:j])),
            (len(source), len(target)),
        )
        yield source[:i], target[:j]
        source, target = source[i:], target[j:]


def _regroup(b: Builder, x: Value, first: int, count: int, sizes: Sequence[Dim]) -> Value:
    """Reshape `count` axes, from the first given, to these sizes."""
    if sum(isinstance(size, Size) for size in sizes) > 1:
        return b.Gather(_regroup(b, x, first, count, [product(sizes)]), _numbering(b, sizes), axis=first)
    x = b.unsqueeze(x, range(first + count, first + len(sizes)))
    if not sizes or not count:
        return b.squeeze(x, range(first, first + count))
    pattern = (
        [0] * first + [size if isinstance(size, int) else -1 for size in sizes] + [1] * (count - len(sizes))
    )
    x = b.Reshape(x, shape=pattern + [0] * (x.rank - len(pattern)))
    return b.squeeze(x, range(first + len(sizes), first + count))


def _numbering(b: Builder, shape: Sequence[Dim]) -> Value:
    """A tensor of this shape whose elements count up from 0."""
    numbers = progression(b, 0, shape[0])
    for size in shape[1:]:
        numbers = b.Add(b.Unsqueeze(scaled(b, numbers, size), axes=[-1]), progression(b, 0, size))
    return numbers


@PASS.rule("Reshape", fixes=(OPSET, ARGUMENT.of("allowzero")))
def drop_allowzero(b: Builder, node: Node) -> Value:
    """Leave out `allowzero`, which only matters to a shape with a 0 in it."""
    x, shape = node.inputs[0], node.arg("shape")
    require(node.attr("allowzero", 0) and (b.model.opset < 14 or needs_more_than_restating(b)))
    wanted = node.output.known_shape
    if wanted is not None and 0 in wanted:
        return b.reshape(x, wanted)
    if not shape.is_constant and (
        wanted is None or any(map(may_vanish, reshape_pattern(x.known_shape or (), wanted)))
    ):
        b.assume("no size of a shape that is only known at run time is 0")
    return b.Reshape(x, shape=shape)


@PASS.rule("Flatten", fixes=(OPERATOR, ARGUMENT, STATIC))
def flatten_by_reshape(b: Builder, node: Node) -> Value:
    """Reshape to the product of the sizes before the axis and the product of the rest."""
    return b.reshape(node.inputs[0], node.output.shape)


@PASS.rule("Squeeze", "Unsqueeze", "Transpose", fixes=(OPERATOR, ARGUMENT, RANK, STATIC))
def move_unit_axes_by_reshape(b: Builder, node: Node) -> Value:
    """Reshape, where only axes of size 1 come, go or move."""
    x, shape = node.inputs[0], node.output.shape
    if node.op == "Transpose":
        order = [axis for axis in node.attr("perm") or range(x.rank)[::-1] if x.shape[axis] != 1]
        require(order == sorted(order))
    return b.reshape(x, shape) if shape else b.Reshape(x, shape=b.sizes([]))


@PASS.rule("Reshape", fixes=OPERATOR)
def reshape_by_axes(b: Builder, node: Node) -> Value:
    """Flatten where axes merge into one or two, and Squeeze and Unsqueeze for those of size 1."""
    if node.output.known_shape == ():
        return b.squeeze(node.inputs[0], range(node.inputs[0].rank))
    x, shape = node.inputs[0], _wanted_shape(node)
    require(x.shape != shape or node.output.users or node.output.output_of)  # or else it is a wanted copy
    if _long_sizes(x.shape) != _long_sizes(shape):
        splits = {(product(x.shape[:axis]), product(x.shape[axis:])): axis for axis in range(x.rank + 1)}
        fitting = [sizes for sizes in splits if _long_sizes(sizes) == _long_sizes(shape)]
        require(fitting)
        x = b.Flatten(x, axis=splits[(shape[0], shape[1]) if shape in fitting else fitting[0]])
    if x.shape == shape:
        return x
    x = b.squeeze(x, [axis for axis, size in enumerate(x.shape) if size == 1])
    return b.unsqueeze(x, [axis for axis, size in enumerate(shape) if size == 1])


def _long_sizes(shape: Shape) -> list[Dim]:
    return [size for size in shape if size != 1]


@PASS.rule("Identity", fixes=OPERATOR)
def remove_identity(b: Builder, node: Node) -> Value:
    """Read the input itself."""
    return node.inputs[0]


@PASS.rule("Identity", fixes=OPERATOR)
def copy_by_reshape(b: Builder, node: Node) -> Value:
    """Reshape to the same shape, for an output of the graph, which needs a node of its own."""
    x = node.inputs[0]
    require(x.container is None and not x.is_constant and x.rank)
    return b.Reshape(x, shape=b.sizes(reshape_pattern(x.shape, x.shape)))


@PASS.rule("Identity", fixes=OPERATOR)
def copy_by_mul(b: Builder, node: Node) -> Value:
    """Multiply by 1."""
    x = node.inputs[0]
    require(x.container is None and not x.is_constant and x.dtype.kind in "fiu")
    return b.Mul(x, 1)


@PASS.rule("Squeeze", "Unsqueeze", fixes=(OPSET, UNWRITTEN.of("axes"), SUPERFLUOUS.of("axes")))
def write_squeezed_axes(b: Builder, node: Node) -> Value:
    """Name the axes of size 1 where the node names none."""
    x, axes = node.inputs[0], node.arg("axes")
    is_unnamed = axes == [] or UNWRITTEN.of("axes") in b.faults
    require(axes.known_shape == (0,) if isinstance(axes, Value) else is_unnamed)
    if node.op == "Unsqueeze":
        return x
    return b.squeeze(x, [axis for axis, size in enumerate(x.static_shape) if size == 1])


@PASS.rule("Shape", fixes=(OPSET, ARGUMENT))
def slice_whole_shape(b: Builder, node: Node) -> Value:
    """Take the sizes from `start` to `end` out of the whole shape."""
    x, start, end = node.inputs[0], node.attr("start", 0), node.attr("end")
    require((start or end is not None) and (b.model.opset < 15 or needs_more_than_restating(b)))
    if x.known_shape is None:
        return b.Slice(b.Shape(x), starts=[start], ends=[OPEN_END if end is None else end], axes=[0])
    axes = range(x.rank)[start:end]
    return b.slice(b.Shape(x), 0, axes.start, axes.stop) if axes else b.constant([])


@PASS.rule("Size")
def size_from_shape(b: Builder, node: Node) -> Value:
    """Multiply the sizes."""
    return b.ReduceProd(b.Shape(node.inputs[0]), keepdims=0)


@PASS.rule("Concat", fixes=OPSET)
def write_concat_axis(b: Builder, node: Node) -> Value:
    """Write out the axis that the first version of Concat implies."""
    require("axis" not in node.attrs)
    return b.Concat(*node.inputs, axis=1)


@PASS.rule("Concat", fixes=OPERATOR)
def concat_by_padding(b: Builder, node: Node) -> Value:
    """Pad each part with zeros to the whole length, and add them up."""
    axis, rank = node.axis(), node.output.rank
    require(node.output.dtype.kind in "fiu")
    parts, before = [], 0
    for part in node.inputs:
        pads = [0] * (2 * rank)
        pads[axis], before = before, before + int(part.shape[axis])
        pads[rank + axis] = int(node.output.shape[axis]) - before
        parts.append(b.Pad(part, pads=pads) if any(pads) else part)
    return reduce(b.Add, parts)


@PASS.rule("Reshape", fixes=ARGUMENT.of("shape"))
def write_every_size(b: Builder, node: Node) -> Value:
    """Write each size itself, in place of 0 or -1."""
    require(0 not in (shape := node.output.static_shape))
    return b.Reshape(node.inputs[0], shape=list(shape))


@PASS.rule("Reshape", fixes=(CONSTANT, STATIC))
def write_fixed_sizes(b: Builder, node: Node) -> Value:
    """Store the shape with every fixed size written out."""
    node.inputs[1].dims()  # declines if they depend on the data
    require(0 not in node.output.shape)
    pattern = reshape_pattern(node.inputs[0].shape, node.output.shape)
    return b.Reshape(node.inputs[0], shape=static(pattern))
