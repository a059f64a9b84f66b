"""Shapes of convolutions, pools and resampling."""

from __future__ import annotations

from legalize.analysis.resizing import known_scales, listed_axes, wanted_sizes
from legalize.analysis.shape_rules.table import listed_sizes, shape_rule
from legalize.analysis.windows import output_sizes
from legalize.executor.interpolation import scaled_length
from legalize.ir.decline import require
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import Dim, Shape, is_static, unknown


@shape_rule("Conv", "ConvTranspose", "com.microsoft::FusedConv")
def _convolution(node: Node) -> list[Shape]:
    x, weight, groups = node.inputs[0].shape, node.inputs[1].shape, node.attr("group")
    taken, made = (
        (weight[0], weight[1] * groups) if node.op == "ConvTranspose" else (weight[1] * groups, weight[0])
    )
    if len(x) != len(weight) or len(x) < 3 or (is_static([x[1], taken]) and x[1] != taken):
        raise ValueError(f"a weight of shape {list(weight)} does not fit an input of shape {list(x)}")
    if is_static(weight) and tuple(node.attr("kernel_shape", weight[2:])) != weight[2:]:
        raise ValueError(f"its kernel_shape does not fit a weight of shape {list(weight)}")
    return [(x[0], made, *output_sizes(node))]


@shape_rule("MaxPool", "AveragePool", "LpPool")
def _pool(node: Node) -> list[Shape]:
    return [(*_pooled_input(node)[:2], *output_sizes(node))] * 2


@shape_rule("GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool")
def _global_pool(node: Node) -> list[Shape]:
    shape = _pooled_input(node)
    return [(*shape[:2], *[1] * len(shape[2:]))]


def _pooled_input(node: Node) -> Shape:
    x = node.inputs[0]
    if x.rank < 3:
        producer = f"from {x.producer}" if x.producer else "a model input"
        raise ValueError(f"pooling needs rank 3 or more, but '{x.name}' ({producer}) has rank {x.rank}")
    return x.shape


@shape_rule("Resize", "Upsample")
def _resize(node: Node) -> list[Shape]:
    require(node.attr("keep_aspect_ratio_policy", "stretch") == "stretch", "left to ONNX")
    dims, axes = list(node.inputs[0].shape), listed_axes(node)
    if (sizes := wanted_sizes(node)) is not None:
        for axis, size in zip(axes, listed_sizes(sizes), strict=True):
            dims[axis] = size
        return [tuple(dims)]
    require(node.arg("scales") is not None or "height_scale" in node.attrs, "left to ONNX")
    for axis, scale in zip(axes, known_scales(node), strict=True):
        dims[axis] = unknown(f"{node.output.name}[{axis}]") if scale is None else _scaled(dims[axis], scale)
    return [tuple(dims)]


def _scaled(size: Dim, scale: float) -> Dim:
    if not 0 < scale < 2**31:
        raise ValueError(f"{scale} is not a scale that an axis can have")
    if isinstance(size, int):
        return scaled_length(size, scale)
    numerator, denominator = float(scale).as_integer_ratio()
    return size * numerator // denominator if denominator <= 64 else unknown(f"{size}*{scale}")


@shape_rule("GridSample", "com.microsoft::GridSample")
def _grid_sample(node: Node) -> list[Shape]:
    x, grid = (value.shape for value in node.inputs)
    if len(x) != len(grid) or len(x) < 3:
        raise ValueError(f"a grid of shape {list(grid)} does not fit an input of shape {list(x)}")
    return [(*x[:2], *grid[1:-1])]


@shape_rule("DepthToSpace", "SpaceToDepth")
def _block_shuffle(node: Node) -> list[Shape]:
    (batch, channels, height, width), block = node.inputs[0].shape, node.attrs["blocksize"]
    if node.op == "DepthToSpace":
        return [(batch, channels // block**2, height * block, width * block)]
    return [(batch, channels * block**2, height // block, width // block)]


@shape_rule("STFT")
def _short_time_transform(node: Node) -> list[Shape]:
    """Also of the signal of rank 2 that loading repairs."""
    signal, window, length = node.inputs[0], node.input("window"), node.input("frame_length")
    require(signal.rank in (2, 3), "left to ONNX")
    batch, samples = signal.shape[:2]

    def size(value: Value) -> Dim:
        return value.dims()[0] if value.is_constant or value.sizes is not None else unknown(value.name)

    frame = window.shape[0] if window else size(length) if length else samples
    frames = (samples - frame) // size(node.inputs[1]) + 1
    return [(batch, frames, frame // 2 + 1 if node.attr("onesided") else frame, 2)]
