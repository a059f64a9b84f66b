"""Ops on images."""

from __future__ import annotations

from typing import Any

from legalize.probing.forms import family
from legalize.probing.probes import Unfit
from legalize.probing.sketch import Sketch

_PADS: dict[Any, Any] = {"axes differ": (0, 1), "ends differ": (0, 1), "wide": (3,)}
_WINDOW = {
    "rank": (4, 3, 5),
    "pads": (1, 0, 2, *_PADS),
    "auto_pad": (None, "SAME_UPPER", "SAME_LOWER", "VALID"),
    "sizes": (None, "batch of 1", "wide"),
}
_CONVOLUTION = _WINDOW | {
    "kernel_shape": (3, 1, 2, 4, 5, 7, 11, 16, (1, 3)),
    "strides": (1, 2, 3, 4, 8, (1, 2)),
    "dilations": (1, 2, 4, (1, 2)),
    "group": (1, 2, "depthwise", "two for each channel"),
    "bias": (True, False),
}
_POOL = _WINDOW | {
    "kernel_shape": (3, 2, 1, 5, 7, 13, (2, 3)),
    "strides": (2, 1, 3, 4, 8, (1, 2)),
    "dilations": (None, 1, 2),
    "ceil_mode": (None, 1),
}


def _window(s: Sketch) -> tuple[list[int], list[int], dict[str, Any]]:
    """The input's shape, which leaves room for a few windows, the kernel, and the attributes."""
    count, pads = s.rank - 2, None if s["auto_pad"] not in (None, "NOTSET") else s["pads"]
    arguments = {name: s.per_axis(s[name], count) for name in ("kernel_shape", "strides", "dilations")}
    kernel, dilations = arguments["kernel_shape"] or [3] * count, arguments["dilations"] or [1] * count
    before = s.per_axis(_PADS.get(pads, pads), count)
    arguments["pads"] = before and before + (
        [1 - each for each in before] if pads == "ends differ" else before
    )
    spans = [(size - 1) * dilation + 1 for size, dilation in zip(kernel, dilations, strict=True)]
    if (s["auto_pad"] or "").startswith("SAME") and max(
        *dilations, *[max(arguments["strides"] or [1]) - min(spans) + 1]
    ) > 1:
        raise Unfit  # runtimes and the specification disagree on these
    room = [size + span for size, span in zip(s.shape[2:], spans, strict=True)]
    return [*s.shape[:2], *(s.shape[2:] if s.op == "ConvTranspose" else room)], kernel, arguments


@family("Conv", "uneven-pads depthwise-padding padded-pointwise-kernel", **_CONVOLUTION)
@family(
    "ConvTranspose",
    "uneven-pads padded-pointwise-kernel conv-transpose-odd-pad",
    **_CONVOLUTION
    | {"kernel_shape": (3, 1, 2, 4, 8, (1, 3)), "strides": (2, 1, 3, 4, (1, 2)), "pads": (0, 1, 2, *_PADS)},
    output_padding=(None, 0, 1),
)
def convolution(s: Sketch) -> None:
    shape, kernel, arguments = _window(s)
    channels = shape[1]
    group, maps = {"depthwise": (channels, channels), "two for each channel": (channels, 2 * channels)}.get(
        s["group"], (s["group"], 6)
    )
    sizes = [maps, channels // (group or 1)]
    if s.op == "ConvTranspose":
        sizes = [channels, maps // (group or 1)]
        arguments["output_padding"] = s.per_axis(s["output_padding"], len(kernel))
        if s["output_padding"] and min(arguments["strides"] or [1]) == 1:
            raise Unfit
    x, weight = s.data(shape), s.weight([*sizes, *kernel])
    s.node(x, weight, s.weight([maps]) if s["bias"] else None, group=group, **arguments)


_ROUNDING_UP = "window-in-end-padding window-past-the-end"


@family("MaxPool", f"{_ROUNDING_UP} max-pool-second-output", **_POOL, results=(1, 2))
@family(
    "AveragePool",
    f"{_ROUNDING_UP} average-wide-pads average-past-padding average-padding-by-exporter",
    **_POOL | {"pads": (0, 1, 2, *_PADS)},
    count_include_pad=(None, 1),
)
def pool(s: Sketch) -> None:
    shape, kernel, arguments = _window(s)
    if min(kernel) == 1 and s["pads"] == 1:
        arguments["pads"] = [0] * 2 * len(kernel)
    if max(arguments["pads"] or [0]) >= min(kernel) or (
        s["ceil_mode"] and s["auto_pad"] not in (None, "NOTSET")
    ):
        raise Unfit
    s.node(s.data(shape), outputs=s["results"] or 1, **arguments)


@family("GlobalAveragePool GlobalMaxPool", rank=(4, 3, 5))
def global_pool(s: Sketch) -> None:
    s.node(s.data())


_SCALES = ((1, 1, 2, 2), (1, 1, 3, 4), (1, 1, 1.5, 2.4), (1, 1, 0.6, 0.5), (1, 2, 1, 2), (2, 1, 2, 1))
_RESAMPLING = "interpolated-channels resampling-method"


@family(
    "Upsample",
    f"upsample-other-axes {_RESAMPLING}",
    rank=(4, 3, 5, 2),
    mode=("nearest", "linear"),
    scales=_SCALES[:3] + _SCALES[4:],
)
@family(
    "Resize",
    f"{_RESAMPLING} omitted-parameter",
    rank=(4, 3, 5, 2),
    mode=("nearest", "linear", "cubic"),
    scales=_SCALES,
    coordinate_transformation_mode=("asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners"),
    nearest_mode=("floor", "round_prefer_floor", "round_prefer_ceil", "ceil"),
    by=("scales", "sizes"),
    sizes=(None, "batch of 1", "last of 1"),
    dtype=("float32",),
)
def resize(s: Sketch) -> None:
    scales = [float(each) for each in (*s["scales"], 2)[: s.rank]]
    sizes = [int(size * scale) for size, scale in zip(s.shape, scales, strict=True)]
    if sizes == s.shape or 0 in sizes:
        raise Unfit
    nothing = list[float]() if s.op == "Resize" and s.opset in (11, 12) else None
    by_sizes = s["by"] == "sizes"
    s.node(s.data(), roi=nothing, scales=nothing if by_sizes else scales, sizes=sizes if by_sizes else None)


@family("DepthToSpace", rank=(4,), blocksize=(2, 3), mode=(None, "CRD"))
@family("SpaceToDepth", rank=(4,), blocksize=(2, 3))
def shuffle(s: Sketch) -> None:
    block = s["blocksize"]
    factors = (1, block**2, 1, 1) if s.op == "DepthToSpace" else (1, 1, block, block)
    s.node(s.data([size * factor for size, factor in zip(s.shape, factors, strict=True)]))
