"""Ops that move elements, or make them, and compute nothing."""

from __future__ import annotations

import math

import numpy as np

from legalize._tensor_protos import from_array
from legalize.probing.forms import EVERY_OP, family
from legalize.probing.probes import Unfit
from legalize.probing.sketch import Sketch

MOVED = {"values": ("everyday values",)}
_WITH_EMPTY = (*EVERY_OP["sizes"], "empty")
_OPEN_END = 2**63 - 1


@family(
    "Reshape",
    "reshape-to-scalar allowzero-with-inferred-size",
    to=(4, 2, 3, 1, 5, 6, 0),
    written=("sizes", "inferred", "copied"),
    allowzero=(None, 1),
    sizes=_WITH_EMPTY,
    **MOVED,
)
def reshape(s: Sketch) -> None:
    shape, rank = s.shape if s["to"] else [1] * s.rank, s["to"]
    sizes = [*shape[:1], *shape[:0:-1], *[1] * rank]
    sizes = [*sizes[: rank - 1], math.prod(sizes[rank - 1 :])] if rank else []
    if sizes and (s["written"] != "sizes" or (s["symbolic"] and s["fed"] != "shape")):
        sizes[0] = 0 if s["written"] == "copied" else -1
    s.node(s.data(shape), shape=sizes)


@family("Flatten", "negative-axis reshaping-by-axes", axis=(1, 0, 2, 3, -1), **MOVED)
@family(
    "Shape", "shape-at-load-time", start=(None, 1, -1), end=(None, 2, -1), rank=(4, 2, 3, 1, 5, 6), **MOVED
)
@family("Size NonZero", rank=(4, 2, 3, 1, 5), **MOVED)
def of_one_input(s: Sketch) -> None:
    s.node(s.data())


_UNIT_AXES = "negative-axis reshaping-by-axes unsorted-axes repeated-axis empty-axes-attribute"


@family(
    "Unsqueeze",
    _UNIT_AXES,
    axes=((0,), (1,), (-1,), (2,), (3,), (1, 2), (2, 0)),
    rank=(3, 2, 4, 1, 0, 5),
    **MOVED,
)
@family("Squeeze", _UNIT_AXES, axes=((0,), (1,), (-1,), (2,), (3,), (2, 3), (2, 0), None), **MOVED)
def unit_axes(s: Sketch) -> None:
    shape = s.shape
    for axis in (s["axes"] or (0, -1)) if s.op == "Squeeze" else ():
        shape[s.axis(axis)] = 1
    s.node(s.data(shape))


@family(
    "Transpose",
    "transpose-pair reversal-pair idle-output",
    perm=("channels last", "last two", "channels first", "middle", "first two", "reversed", "idle"),
    **MOVED,
)
def transpose(s: Sketch) -> None:
    axes = list(range(s.rank))
    orders = {
        "channels last": axes[:1] + axes[2:] + axes[1:2] if s.rank > 2 else axes[::-1],
        "last two": axes[:-2] + axes[-2:][::-1],
        "channels first": axes[:1] + axes[1:][-1:] + axes[1:-1],
        "middle": axes[:1] + axes[1:3][::-1] + axes[3:],
        "first two": axes[:2][::-1] + axes[2:],
        "reversed": axes[::-1],
        "idle": axes,
    }
    s.node(s.data(), perm=orders.get(s["perm"]) or None)


@family(
    "Concat",
    "input-joined-in-place shared-constant negative-axis",
    axis=(1, -1, 0, 2, 3, -2),
    parts=((2, 3), (1,), (1, 4, 2), (1,) * 9, (2, 0)),
    **MOVED,
)
def concat(s: Sketch) -> None:
    shape, axis = s.shape, s.axis(s["axis"] % -s.rank if s.rank == s["axis"] == 1 else s["axis"])
    parts = [s.data([*shape[:axis], size, *shape[axis + 1 :]]) for size in s["parts"]]
    s.node(*parts, axis=0 if s.rank == s["axis"] == 1 else s["axis"])


@family(
    "Split",
    "unequal-split irregular-split split-by-graph-outputs split-to-output negative-axis",
    axis=(1, -1, 0, 2, 3),
    parts=((2, 2), (1, 3), (2, 2, 2), (3, 1, 2), (3, 3, 1), (4,)),
    listed=(True, False),
    **MOVED,
)
def split(s: Sketch) -> None:
    shape, parts = s.shape, s["parts"]
    shape[s.axis(s["axis"] or 0)] = sum(parts)
    implied = {"num_outputs": len(parts)} if s.opset >= 18 else {}
    s.node(s.data(shape), outputs=len(parts), **({"split": parts} if s["listed"] else implied))


@family(
    "Slice",
    "slice-of-several-axes slice-before-start slice-past-end irregular-slice negative-axis omitted-parameter "
    "slice-end-by-first-input slice-axis-by-first-input",
    axes=((1,), (0,), (2,), (3,), (-1,), (2, 3), (3, 1), None),
    bounds=((1, 3), (0, 1), (1, _OPEN_END), (0, -1), (-2, 2**31 - 1), (1, 99), (-99, 2), (2, 2)),
    steps=(None, 1, 2, 3, -1, -2),
    **MOVED,
)
def slicing(s: Sketch) -> None:
    count, (start, end) = len({s.axis(axis) for axis in s["axes"] or (0,)}), s["bounds"]
    if (s["steps"] or 1) < 0:
        start, end = (-1, -_OPEN_END) if end > 99 else (end, start)
    s.node(s.data(), starts=[start] * count, ends=[end] * count, steps=s.per_axis(s["steps"], count))


@family(
    "Pad",
    "pad-outside-image mirrored-pad-outside-image repeated-reflection wrapping-pad omitted-parameter",
    mode=("constant", "reflect", "edge", "wrap"),
    pads=("last two axes", "last axis", "channels", "batch", "cropping", "shifting", "nothing"),
    fill=(None, 0.0, 2.0),
    **MOVED,
)
def pad(s: Sketch) -> None:
    pads = np.zeros((2, s.rank), int)
    axes = {
        "last two axes": [-2, -1],
        "cropping": [-2, -1],
        "channels": [1],
        "batch": [0],
        "nothing": [],
    }.get(s["pads"], [-1])
    pads[:, [s.axis(axis) for axis in axes]] = {"cropping": [[-1], [-1]], "shifting": [[-1], [2]]}.get(
        s["pads"], [[1], [2]]
    )
    if (s["mode"] == "wrap" and s.opset < 19) or (s["mode"] == "reflect" and (pads >= s.shape).any()):
        raise Unfit
    if (pads < 0).any() and s["mode"] not in (None, "constant"):
        raise Unfit
    fill = {"value" if s.opset < 11 else "constant_value": s["fill"]}
    s.node(s.data(), pads=pads.ravel().tolist(), **{"value": None} | fill)


@family(
    "Expand",
    "expand-to-nothing expand-to-columns",
    along=("channels", "batch", "last axis", "new axes", "both ways", "nothing"),
    **MOVED,
)
def expand(s: Sketch) -> None:
    shape, wanted = s.shape, s.shape
    if (axis := {"channels": 1, "batch": 0, "last axis": -1, "both ways": -1}.get(s["along"])) is not None:
        shape[s.axis(axis)] = 1
    if s["along"] == "both ways" or (s["symbolic"] and s["fed"] != "shape"):
        wanted = [b if a != b else 1 for a, b in zip(shape, wanted, strict=True)]
    s.node(s.data(shape[s.rank // 2 + 1 :] if s["along"] == "new axes" else shape), shape=wanted)


@family(
    "Tile", "scalar-tile", repeats=((1, 2), (2, 1, 1), (1, 1, 3, 2), (1,)), rank=(4, 2, 3, 1, 5, 6), **MOVED
)
def tile(s: Sketch) -> None:
    s.node(s.data(), repeats=s.per_axis(s["repeats"], s.rank))


@family("Trilu", upper=(None, 0), k=(None, 0, 1, -2, 9), rank=(2, 4, 3), **MOVED)
def triangle(s: Sketch) -> None:
    s.node(s.data())


@family("Constant", "constant-operand", sizes=(None,), symbolic=(None,), **MOVED)
def constant(s: Sketch) -> None:
    x = s.data()
    s.then("And" if s["dtype"] == "bool" else "Add", x, s.node(value=from_array(x.array)))


@family("ConstantOfShape", "scalar-fill", value=(3, 0), fed=("input", None), sizes=(None,), **MOVED)
def fill(s: Sketch) -> None:
    if s["value"] is None and s["dtype"] != "float32":
        raise Unfit
    value = None if s["value"] is None else from_array(np.array([s["value"]], s["dtype"]))
    s.then("And" if s["dtype"] == "bool" else "Add", s.data(), s.node(input=s.shape, value=value))


@family(
    "Range",
    bounds=((0, 5, 1), (2, 11, 4), (7, 0, -2), (0, 1, 1)),
    dtype=("int64", "float32", "int32"),
    fed=("limit", "start", "delta"),
    rank=(0,),
    **MOVED,
)
def counting(s: Sketch) -> None:
    s.node(*(s.given(each, s["dtype"]) for each in s["bounds"]))
