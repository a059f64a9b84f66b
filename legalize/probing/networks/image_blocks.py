"""The blocks of convolutional networks. Each takes a tensor of rank 4."""

from __future__ import annotations

from legalize.probing.networks.growing import GrowingGraph, Tensor
from legalize.probing.networks.layers import activation, linear, reshape, trained
from legalize.probing.probes import Unfit


def convolution(
    g: GrowingGraph,
    x: Tensor,
    channels: int | None = None,
    stride: int = 1,
    kernel: int | None = None,
    group: int = 1,
) -> Tensor:
    channels, kernel = channels or g.random.choice([4, 6, 8]), kernel or g.random.choice([1, 3, 3, 5])
    dilation = 2 if kernel == 3 and g.random.random() < 0.15 else 1
    depth = x.fixed(1) // group
    return g.op(
        "Conv",
        x,
        trained(g, [channels, depth, kernel, kernel], depth * kernel**2),
        *[g.weight([channels])][: g.random.randint(0, 1)],
        kernel_shape=[kernel] * 2,
        strides=[stride] * 2,
        pads=[kernel // 2 * dilation] * 4,
        dilations=[dilation] * 2,
        group=group,
    )


def normalization(g: GrowingGraph, x: Tensor) -> Tensor:
    channels = x.fixed(1)
    scale, bias = g.weight([channels], low=0.5, high=1.5), g.weight([channels])
    if g.random.random() < 0.2 and x.least(2) * x.least(3) >= 16:
        return g.op("InstanceNormalization", x, scale, bias, epsilon=1e-5)
    mean, variance = g.weight([channels]), g.weight([channels], low=0.5, high=2)
    return g.op("BatchNormalization", x, scale, bias, mean, variance, epsilon=g.random.choice([1e-5, 1e-3]))


def unit(g: GrowingGraph, x: Tensor, channels: int | None = None) -> Tensor:
    y = convolution(g, x, channels)
    return activation(g, normalization(g, y) if g.random.random() < 0.6 else y)


def residual(g: GrowingGraph, x: Tensor) -> Tensor:
    y = normalization(g, convolution(g, unit(g, x), x.fixed(1)))
    return activation(g, g.op("Add", *g.random.sample([x, y], 2)))


def separable(g: GrowingGraph, x: Tensor) -> Tensor:
    depthwise = convolution(g, x, x.fixed(1), g.random.choice([1, 2]), 3, x.fixed(1))
    return convolution(g, activation(g, depthwise), kernel=1)


def squeeze_and_excite(g: GrowingGraph, x: Tensor) -> Tensor:
    pooled = g.op("GlobalAveragePool", x) if g.random.random() < 0.6 else g.op("ReduceMean", x, axes=[2, 3])
    gate = convolution(g, g.op("Relu", convolution(g, pooled, 2, kernel=1)), x.fixed(1), kernel=1)
    return g.op("Mul", *g.random.sample([x, g.op(g.random.choice(["Sigmoid", "HardSigmoid"]), gate)], 2))


def branches(g: GrowingGraph, x: Tensor) -> Tensor:
    op = g.random.choice(["MaxPool", "AveragePool"])
    pooled = g.op(op, x, kernel_shape=[3, 3], pads=[1] * 4, strides=[1, 1])
    return g.op("Concat", unit(g, x), pooled, *[x][: g.random.randint(0, 1)], axis=1)


def channel_shuffle(g: GrowingGraph, x: Tensor) -> Tensor:
    if x.fixed(1) % 2:
        raise Unfit
    kept, other = g.ops("Split", x, axis=1, split=[x.fixed(1) // 2] * 2, outputs=2)
    joined = g.op("Concat", kept, unit(g, other, other.fixed(1)), axis=1)
    grouped = reshape(g, joined, [(x, 0), 2, x.fixed(1) // 2, (x, 2), (x, 3)])
    return reshape(g, g.op("Transpose", grouped, perm=[0, 2, 1, 3, 4]), [(x, axis) for axis in range(4)])


def padded_convolution(g: GrowingGraph, x: Tensor) -> Tensor:
    padded = g.op("Pad", x, pads=[0, 0, 1, 1] * 2, mode=g.random.choice(["constant", "reflect", "edge"]))
    return g.op("Conv", padded, trained(g, [4, x.fixed(1), 3, 3], 9 * x.fixed(1)), kernel_shape=[3, 3])


def halve(g: GrowingGraph, x: Tensor) -> Tensor:
    if min(x.least(2), x.least(3)) < 2:
        raise Unfit
    match g.random.choice(["Conv", "MaxPool", "AveragePool", "overlapping"]):
        case "Conv":
            return convolution(g, x, stride=2)
        case "overlapping":
            return g.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        case op:
            return g.op(op, x, kernel_shape=[2, 2], strides=[2, 2])


def double(g: GrowingGraph, x: Tensor) -> Tensor:
    match g.random.choice(["nearest", "nearest", "linear", "transposed", "shuffle"]):
        case "transposed":
            weight = trained(g, [x.fixed(1), 4, 2, 2], x.fixed(1))
            return g.op("ConvTranspose", x, weight, kernel_shape=[2, 2], strides=[2, 2])
        case "shuffle":
            mode = "CRD" if g.opset >= 11 else None
            return g.op("DepthToSpace", convolution(g, x, 8), blocksize=2, mode=mode)
        case mode if g.opset < 11:
            return g.op("Upsample" if g.opset < 10 else "Resize", x, scales=[1.0, 1.0, 2.0, 2.0], mode=mode)
        case mode:
            corners = g.random.choice(["half_pixel", "pytorch_half_pixel", "align_corners"])
            return g.op(
                "Resize",
                x,
                roi=g.constant([], "float32") if g.opset < 13 else None,
                scales=[1.0, 1.0, 2.0, 2.0],
                mode=mode,
                nearest_mode="floor",
                coordinate_transformation_mode="asymmetric" if mode == "nearest" else corners,
            )


def hourglass(g: GrowingGraph, x: Tensor, levels: int) -> Tensor:
    """Down and up again with skip connections, so the sizes must be multiples of `2**levels`."""
    y = halve(g, x)
    if g.random.random() < 0.4:
        y = activation(g, y)
    y = double(g, hourglass(g, y, levels - 1) if levels > 1 else unit(g, y))
    if g.random.random() < 0.5:
        return g.op("Concat", y, x, axis=1)
    return g.op("Add", x, y if y.fixed(1) == x.fixed(1) else convolution(g, y, x.fixed(1), kernel=1))


def classifier(g: GrowingGraph, x: Tensor) -> Tensor:
    pooled = g.op("GlobalAveragePool", x)
    flat = g.op("Flatten", pooled, axis=1) if g.random.random() < 0.6 else reshape(g, pooled, [(x, 0), -1])
    return g.op(g.random.choice(["Softmax", "LogSoftmax", "Identity"]), linear(g, flat, 5))


def detector(g: GrowingGraph, x: Tensor) -> Tensor:
    boxes = g.op("Transpose", convolution(g, x, 8), perm=[0, 2, 3, 1])
    return g.op("Sigmoid", reshape(g, boxes, [(x, 0), -1, 4]))


def segmenter(g: GrowingGraph, x: Tensor) -> Tensor:
    return g.op("Softmax", convolution(g, x, 3, kernel=1), axis=1)


BLOCKS = (
    *(unit, unit, residual, residual, separable, squeeze_and_excite),
    *(branches, channel_shuffle, padded_convolution, halve, double),
)
HEADS = (classifier, classifier, detector, segmenter)
