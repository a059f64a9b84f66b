"""Ops that reshape, join, cut and repeat."""

import numpy as np
from onnx import numpy_helper

from legalize.probing.probes import Unfit
from tests.random_graphs.proposals.common import (
    ANY,
    axes_of,
    axis_of,
    maybe,
    partner,
    proposes,
    shuffled,
    size_of,
    sizes_of,
    unlisted,
)


@proposes("Transpose")
def transpose(g, op):
    x = g.pick(ANY, range(2, 7))
    g.op(op, x, perm=maybe(g, *[shuffled(g, *range(x.rank))] * 4))


@proposes("Reshape")
def reshape(g, op):
    x = g.pick(ANY)
    kept = g.random.randint(0, x.rank)
    tail = g.random.choice([[-1], [-1, 1], [1, -1], [2, -1], [-1, 2], [-1, 3]])
    if g.random.random() < 0.6 or not kept:
        g.op(op, x, shape=[0] * kept + tail)
        return
    sizes = [size_of(g, x, axis) for axis in shuffled(g, *range(kept))]
    if kept > 1 and g.random.random() < 0.4:
        with unlisted(g):
            sizes[:2] = [g.op("Mul", *sizes[:2])]
    g.op(op, x, sizes_of(g, *sizes, *tail), allowzero=maybe(g, None, 1))


@proposes("Shape Size")
def shape(g, op):
    g.op(op, g.pick(ANY, range(1, 7)))


@proposes("Range")
def positions(g, op):
    x = g.pick(ANY, range(1, 7))
    with unlisted(g):
        size = g.op("Squeeze", size_of(g, x, axis_of(g, x) % x.rank), axes=[0])
    start, limit, step = g.random.choice([(0, size, 1)] * 3 + [(1, size, 1), (-1, size, 2), (size, 0, -1)])
    g.op(op, *(each if each is size else g.constant(each, "int64") for each in (start, limit, step)))


@proposes("ConstantOfShape")
def fill(g, op):
    x = g.pick("fi")
    g.op("Add", x, g.op(op, g.op("Shape", x), value=numpy_helper.from_array(np.array([2], x.dtype))))
    del g.tensors[-3:-1]


@proposes("Flatten")
def flatten(g, op):
    x = g.pick(ANY)
    g.op(op, x, axis=axis_of(g, x))


@proposes("Squeeze")
def squeeze(g, op):
    x = g.pick(ANY)
    if not (ones := [axis for axis, size in enumerate(x.shape) if size == 1]):
        raise Unfit
    g.op(op, x, axes=maybe(g, ones, ones[:1], [ones[-1] - x.rank]))


@proposes("Unsqueeze")
def unsqueeze(g, op):
    x = g.pick(ANY)
    g.op(op, x, axes=g.random.choice([[0], [-1], [x.rank], g.random.sample(range(x.rank + 2), 2)]))


@proposes("Concat")
def concat(g, op):
    x = g.pick(ANY)
    axis = axis_of(g, x)
    shape = [2 if each == axis % x.rank else size for each, size in enumerate(x.shape)]
    other = x if g.random.random() < 0.3 else g.random.choice([g.input, g.weight])(shape, x.dtype)
    g.op(op, *shuffled(g, x, other), axis=axis)


@proposes("Split")
def split(g, op):
    x, count = g.pick(ANY), g.random.choice([2, 2, 3])
    axis = axis_of(g, x)
    sizes = [*[1] * (count - 1), x.fixed(axis) - count + 1] if g.random.random() < 0.5 else None
    g.op(
        op,
        x,
        outputs=count,
        axis=axis,
        split=sizes,
        num_outputs=count if g.opset >= 18 and not sizes else None,
    )


@proposes("Slice")
def slice_(g, op):
    x = g.pick(ANY, range(1, 7))
    axes = axes_of(g, x)
    if g.opset >= 10 and g.random.random() < 0.25:
        other = g.pick(ANY, range(1, 7))
        with unlisted(g):
            size = size_of(g, other, axis_of(g, other) % other.rank)
            bound = g.op(g.random.choice(["Div", "Sub", "Add"]), size, g.constant([2], "int64"))
        start, end = g.random.choice([([0], bound), (bound, [2**63 - 1]), ([1], size)])
        g.op(op, x, starts=start, ends=end, axes=axes[:1])
        return
    forward = [(0, 1, 1), (1, 2**63 - 1, 1), (0, -1, 1), (-2, 100, 1), (1, 3, 1), (-100, 2, 1)]
    stepped = [(0, 2**63 - 1, 2), (1, 4, 2), (-1, -(2**63) + 1, -1), (-2, 0, -2)] if g.opset >= 10 else []
    starts, ends, steps = map(list, zip(*(g.random.choice(forward + stepped) for _ in axes), strict=True))
    g.op(op, x, starts=starts, ends=ends, axes=axes, steps=steps if set(steps) != {1} else None)


@proposes("Pad")
def pad(g, op):
    x = g.pick("fi", range(1, 6))
    mode = maybe(g, "constant", "reflect", "edge", *["wrap"] * (g.opset >= 19))
    pads = [g.random.choice([0, 0, 0, 0, 1, 1, 2, 2, -1]) for _ in range(2 * x.rank)]
    pads = [min(amount, x.least(position % x.rank) - 1) for position, amount in enumerate(pads)]
    fill = (
        {"constant_value" if g.opset >= 11 else "value": maybe(g, 1.5)} if mode in (None, "constant") else {}
    )
    g.op(op, x, pads=pads, mode=mode, **fill)


@proposes("Expand")
def expand(g, op):
    x = g.pick(ANY, range(5))
    if g.random.random() < 0.5:
        g.op(op, x, shape=[2] * g.random.randint(0, 1) + [3 if size == 1 else 1 for size in x.shape] or [2])
    else:
        g.op(op, partner(g, x), g.op("Shape", x))
        g.tensors.pop(-2)


@proposes("Tile")
def tile(g, op):
    x = g.pick(ANY, range(1, 6))
    repeats = [g.random.choice([1, 1, 2, 3, 9]) for _ in x.shape]
    if g.random.random() < 0.25:
        repeats = sizes_of(g, size_of(g, g.pick(ANY, range(1, 7)), 0), *repeats[1:])
    g.op(op, x, repeats=repeats)


@proposes("CenterCropPad")
def center_crop_pad(g, op):
    x = g.pick("fi", range(1, 6))
    axes = axes_of(g, x)
    g.op(op, x, shape=[g.random.randint(1, 7) for _ in axes], axes=axes)
