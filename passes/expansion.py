"""Expand, Tile and ConstantOfShape, for targets that cannot make a tensor from a list of sizes."""

from __future__ import annotations

from functools import reduce

import numpy as np

from legalize.graph.builder import Builder
from legalize.graph.decline import Decline, require
from legalize.graph.ir import Node, Value
from legalize.graph.sizes import Atom, Dim, Size, of_atom, padded, product
from legalize.passes._indices import along, require_room
from legalize.rewrite.rules import Pass

PASS = Pass("expansion", "Repeat tensors by broadcasting, joining or gathering")

_MAX_JOINED_COPIES = 8
_MAX_STORED_ONES = 1024


@PASS.rule("ConstantOfShape", fixes=("operator", "dtype"))
def fill_by_expand(b: Builder, node: Node) -> Value:
    """Expand the value."""
    value = node.attrs.get("value", np.zeros(1, np.float32))
    return b.Expand(b.constant(value.reshape((node.output.known_shape and 1) or ())), node.inputs[0])


@PASS.rule("Expand")
def skip_idle_expand(b: Builder, node: Node) -> Value:
    """Only add axes of size 1, where no size grows."""
    x, shape = node.inputs[0], node.output.shape
    require(padded(x.shape, len(shape)) == shape)
    return b.reshape(x, shape) if x.is_static else b.unsqueeze(x, range(len(shape) - x.rank))


@PASS.rule("Expand", fixes=("expand-to-nothing", "dtype"))
def expand_by_tile(b: Builder, node: Node) -> Value:
    """Repeat the axes of size 1."""
    (x, sizes), shape = node.inputs, node.output.shape
    x = b.unsqueeze(x, range(len(shape) - x.rank))
    is_followed = sizes.is_constant or sizes.sizes is not None
    if is_followed and all(old in (1, new) for old, new in zip(x.shape, shape, strict=True)):
        return b.Tile(x, b.sizes(1 if old == new else new for old, new in zip(x.shape, shape, strict=True)))
    require("expand-to-nothing" in b.faults)  # repeats that are chosen at run time hide the shape
    wanted = b.concat([b.constant([1])] * (x.rank - sizes.static_shape[0]) + [sizes], 0)
    return b.Tile(x, b.Where(b.Equal(b.Shape(x), 1), wanted, 1))


@PASS.rule("Expand")
def fill_like(b: Builder, node: Node) -> Value:
    """Gather a single element once for each element of the tensor whose symbolic shape is asked for."""
    x, sizes = node.inputs[0], node.inputs[1].producer
    require(
        sizes is not None
        and sizes.op == "Shape"
        and not any(sizes.attrs.values())
        and "end" not in sizes.attrs
    )
    assert sizes is not None
    model = sizes.inputs[0]
    require(product(x.shape) == 1 and not model.is_static and x.rank <= model.rank)
    return b.Gather(b.reshape(x, [1]), _zeros_like(b, model))


@PASS.rule("Expand")
def expand_by_ones(b: Builder, node: Node) -> Value:
    """Multiply by ones along the axes that grow."""
    x, shape = node.inputs[0], _expanded_shape(node)
    times, one = b.And if x.dtype == bool else b.Mul, np.ones(1, x.dtype)
    growing = [axis for axis, size in enumerate(padded(x.shape, len(shape))) if size != shape[axis]]
    stored = [[1] * len(shape)]
    for axis in reversed(growing):
        if isinstance(size := shape[axis], int):
            require_room(size, "a vector of ones")
            if 1 < np.prod(stored[-1]) > _MAX_STORED_ONES // size:
                stored.append([1] * len(shape))
            stored[-1][axis] = size
        else:
            x = times(x, along(b, b.Gather(one, _zeros(b, size)), axis, len(shape)))
    for sizes in stored:
        if np.prod(sizes) > 1 or x.rank < len(shape):
            x = times(x, np.ones(sizes, x.dtype))
    return x


@PASS.rule("Expand")
def expand_by_gather(b: Builder, node: Node) -> Value:
    """Gather the only element of each axis that grows, over and over."""
    shape = _expanded_shape(node)
    x = b.unsqueeze(node.inputs[0], range(len(shape) - node.inputs[0].rank))
    for axis, size in enumerate(shape):
        if x.shape[axis] != size:
            require(x.shape[axis] == 1)
            x = b.Gather(x, _zeros(b, size), axis=axis)
    return x


def _expanded_shape(node: Node) -> tuple[Dim, ...]:
    node.inputs[1].dims()  # declines if they depend on the data
    require(0 not in node.output.shape, "the result is empty")
    return node.output.shape


def _zeros(b: Builder, length: Dim) -> Value:
    """An int64 vector of zeros. A symbolic length is taken from tensors that have it, not from a list of sizes."""
    if isinstance(length, int):
        require_room(length, "a vector of zeros")
        return b.constant(np.zeros(length, np.int64))
    having = [value for value in b.values_at_hand() if length in (value.known_shape or ())]
    if having:
        return _zeros_along(b, min(having, key=lambda value: _cost(b, value)), length)
    if _is_sum(flipped := _with_quotients_added(length)) and flipped != length:
        return _zeros(b, flipped)
    if length.atom is not None:
        return _zeros_of_atom(b, length.atom)
    terms = {monomial: factor for monomial, factor in length.terms if monomial}
    constant = sum(factor for monomial, factor in length.terms if not monomial)
    if not _is_sum(length):
        raise _no_template(length)
    parts = [
        reduce(
            lambda a, z: _outer(b, a, z),
            [_zeros(b, each) for each in (*map(of_atom, monomial), factor) if each != 1],
        )
        for monomial, factor in terms.items()
    ]
    whole = b.concat([*parts, _zeros(b, constant)] if constant > 0 else parts, 0)
    return b.Slice(whole, starts=[0], ends=[constant], axes=[0]) if constant < 0 else whole


def _is_sum(length: Dim) -> bool:
    """Whether nothing but a number is subtracted."""
    return isinstance(length, int) or all(factor > 0 for monomial, factor in length.terms if monomial)


def _with_quotients_added(length: Size) -> Dim:
    """The same length with no quotient subtracted: `n - n // 2` is `(n + 1) // 2`."""
    result: Dim = length
    for monomial, factor in length.terms:
        if factor < 0 and len(monomial) == 1 and monomial[0].kind == "floordiv":
            dividend, divisor = monomial[0].operands
            if isinstance(divisor, int):
                result -= factor * (of_atom(monomial[0]) + (divisor - 1 - dividend) // divisor)
    return result


def _zeros_of_atom(b: Builder, atom: Atom) -> Value:
    if atom.kind == "broadcast":
        return reduce(b.Add, [_zeros(b, operand) for operand in atom.operands])
    if atom.kind != "floordiv" or isinstance(divisor := atom.operands[1], Size):
        raise _no_template(of_atom(atom))
    column = b.Reshape(b.Gather(np.zeros(1, np.float32), _zeros(b, atom.operands[0])), shape=[1, 1, -1, 1])
    pooled = b.MaxPool(column, kernel_shape=[divisor, 1], strides=[divisor, 1])
    return b.ArgMax(b.Reshape(pooled, shape=[-1, 1]), axis=1, keepdims=0)


def _no_template(length: Dim) -> Decline:
    return Decline(f"the target cannot make a tensor of the symbolic size {length}", [length])


def _outer(b: Builder, rows: Value, columns: Value) -> Value:
    return b.Reshape(b.Add(b.unsqueeze(rows, [1]), columns), shape=[-1])


def _cost(b: Builder, value: Value) -> tuple[bool, bool, int]:
    """Inputs come first, since reading any other tensor may keep alive what could have been dropped."""
    fixed = product(size for size in value.shape if isinstance(size, int))
    return value.known_dtype == np.bool_, value not in b.model.graph.inputs, int(fixed)


def _zeros_along(b: Builder, x: Value, length: Dim) -> Value:
    x = x if x.dtype in (np.float32, np.int32, np.int64) else b.cast(x, np.float32)
    others = [axis for axis in range(x.rank) if axis != x.shape.index(length)]
    return _zeros_like(b, b.ReduceMax(x, axes=others, keepdims=0) if others else x)


def _zeros_like(b: Builder, x: Value) -> Value:
    if x.dtype == np.int64:
        return b.Sub(x, x)
    # Unlike arithmetic, the position of the largest of one element is 0 for infinities and NaN as well.
    x = x if x.dtype in (np.float32, np.int32) else b.cast(x, np.float32)
    return b.ArgMax(b.unsqueeze(x, [x.rank]), axis=x.rank, keepdims=0)


@PASS.rule("Tile", fixes="opset")
def raise_tile(b: Builder, node: Node) -> Value:
    """List the repeats of every axis, where the first version names one axis."""
    require(node.version < 6)
    x = node.inputs[0]
    repeats = [1] * x.rank
    repeats[int(node.number("axis"))] = int(node.number("tiles"))
    return b.Tile(x, repeats)


@PASS.rule("Tile")
def tile_axis_by_axis(b: Builder, node: Node) -> Value:
    """Join a few copies, or expand a new axis and merge it into the repeated one."""
    require(node.version >= 6)
    x, repeats = node.inputs[0], node.inputs[1].dims()
    require(0 not in repeats, "the result is empty")
    for axis, count in enumerate(repeats):
        before, (size, *after) = x.shape[:axis], x.shape[axis:]
        if isinstance(count, int) and count <= _MAX_JOINED_COPIES:
            x = b.concat([x] * count, axis)
        elif size == 1:
            x = b.Expand(x, b.sizes([count, *[1] * len(after)]))
        else:
            copies = b.Expand(b.unsqueeze(x, [axis]), b.sizes([count, 1, *[1] * len(after)]))
            x = b.reshape(copies, (*before, count * size, *after))
    return x
