"""Convolutions, pools and resampling."""

import math

import numpy as np

from tests.random_graphs.proposals.common import (
    maybe,
    proposes,
    size_of,
    sizes_of,
    unlisted,
)


def window(g, x):
    count = x.rank - 2
    kernel = [g.random.randint(1, min(3, x.least(2 + axis))) for axis in range(count)]
    geometry = {"strides": maybe(g, [g.random.choice([1, 1, 2, 2, 3]) for _ in kernel])}
    if g.random.random() < 0.25:
        # ONNX Runtime departs from the spec where a stride exceeds the kernel.
        geometry["strides"] = geometry["strides"] and list(map(min, geometry["strides"], kernel))
        return kernel, geometry | {"auto_pad": g.random.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    dilations = [
        g.random.randint(1, 2 if x.least(2 + axis) >= 2 * size else 1) for axis, size in enumerate(kernel)
    ]
    return kernel, geometry | {
        "pads": maybe(g, [g.random.randrange(size) for size in kernel * 2]),
        "dilations": maybe(g, None, dilations),
    }


@proposes("Conv ConvTranspose")
def convolution(g, op):
    x = g.pick("f", [3, 4, 5])
    channels, (kernel, geometry) = x.fixed(1), window(g, x)
    groups, each = g.random.choice([1, 1, channels, math.gcd(channels, 2)]), g.random.randint(1, 3)
    shape = [groups * each, channels // groups] if op == "Conv" else [channels, each]
    if op == "ConvTranspose" and geometry["strides"] and "auto_pad" not in geometry:
        geometry["output_padding"] = maybe(g, [g.random.randrange(stride) for stride in geometry["strides"]])
    make = g.input if g.random.random() < 0.1 else g.weight
    bias = [make([groups * each])] if g.random.random() < 0.5 else []
    g.op(op, x, make([*shape, *kernel]), *bias, group=groups, kernel_shape=maybe(g, kernel), **geometry)


@proposes("MaxPool AveragePool LpPool")
def pool(g, op):
    x = g.pick("f", [3, 4, 5])
    kernel, geometry = window(g, x)
    if op == "AveragePool":
        geometry["count_include_pad"] = maybe(g, 1)
    elif op == "LpPool":
        geometry["p"] = maybe(g, 1, 3)
    elif len(np.unique(x.arrays[1])) == x.arrays[1].size and g.random.random() < 0.2:
        geometry["outputs"] = 2
    g.op(op, x, kernel_shape=kernel, ceil_mode=None if "auto_pad" in geometry else maybe(g, 1), **geometry)


@proposes("GlobalAveragePool GlobalMaxPool GlobalLpPool")
def global_pool(g, op):
    g.op(op, g.pick("f", [3, 4, 5]))


@proposes("LRN")
def local_response(g, op):
    g.op(op, g.pick("f", [4]), size=g.random.choice([1, 3, 5]), alpha=maybe(g, 0.5), bias=maybe(g, 2.0))


@proposes("Resize Upsample")
def resize(g, op):
    x, mode = g.pick("f", [3, 4, 5]), g.random.choice(["nearest", "linear"] * 2 + ["cubic"] * (g.opset >= 11))
    scales = [1.0, 1.0, *(g.random.choice([2.0, 2.0, 3.0, 1.5, 1.0, 0.5]) for _ in x.shape[2:])]
    if g.opset < 11:
        g.op(op, x, mode=mode, scales=scales)
        return
    how = {
        "mode": mode,
        "coordinate_transformation_mode": maybe(g, "asymmetric", "align_corners", "pytorch_half_pixel"),
        "nearest_mode": maybe(g, "floor", "floor", "ceil", "round_prefer_ceil"),
    }
    empty = g.constant([], "float32")
    if g.random.random() < 0.6:
        g.op(op, x, empty, scales=scales, **how)
        return
    lengths = [g.random.choice([2, 4, 8, 16]) for _ in x.shape[2:]]
    if g.random.random() < 0.3:
        with unlisted(g):
            lengths[-1] = g.op("Mul", size_of(g, x, x.rank - 1), g.constant([2], "int64"))
    g.op(op, x, empty, empty, sizes=sizes_of(g, size_of(g, x, 0), size_of(g, x, 1), *lengths), **how)


@proposes("GridSample")
def grid_sample(g, op):
    x, prefix = g.pick("f", [4]), "bi" * (g.opset < 20)
    with unlisted(g):
        grid = g.input([x.shape[0], 2, 3, 2], low=-1.3, high=1.3)
    how = {"padding_mode": maybe(g, "border", "reflection"), "align_corners": maybe(g, 1)}
    g.op(op, x, grid, mode=maybe(g, "nearest", f"{prefix}linear"), **how)


@proposes("DepthToSpace SpaceToDepth")
def block_shuffle(g, op):
    g.op(op, g.pick("f", [4]), blocksize=2, mode=maybe(g, "CRD"))
