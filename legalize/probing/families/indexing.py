"""Ops that read or write at indices, or that find them."""

from __future__ import annotations

import numpy as np

from legalize.probing.families.movement import MOVED
from legalize.probing.forms import family
from legalize.probing.probes import Unfit
from legalize.probing.sketch import Sketch

_INDICES = ("int64", "negative", "negative and fed", "int32")
_RANKS = (4, 2, 3, 1, 5)


@family(
    "Gather",
    "negative-index negative-axis gather-from-nothing gather-from-row",
    axis=(0, 1, -1, 2, 3),
    places=((3,), (), (1,), (2, 3), (1, 2, 2)),
    index=("int64", "negative", "int32"),  # ruling out fed indices would rule out every embedding
    table=("fed", "stored"),
    rank=(2, 4, 3, 1, 5),
    **MOVED,
)
def gather(s: Sketch) -> None:
    x = s.data()
    indices = s.indices(s["places"], s.shape[s.axis(s["axis"] or 0)])
    if s["table"] == "stored":
        x.is_stored, indices.is_stored = True, False
    if s["index"] == "negative" and s.opset < 11 and (s["table"] == "stored" or s["fed"] == "indices"):
        raise Unfit  # ONNX only defines them from opset 11 on
    s.node(x, indices)


_ELEMENTS = {"axis": (1, 0, -1, 2), "extent": ("whole", "part"), "rank": _RANKS, **MOVED}


@family("GatherElements", "negative-index", index=_INDICES, **_ELEMENTS)
@family(
    "Scatter ScatterElements",
    "negative-index negative-axis partial-scatter newer-reduction",
    index=_INDICES,
    reduction=(None, "add", "mul", "max", "min"),
    **_ELEMENTS,
)
def at_elements(s: Sketch) -> None:
    axis = s.axis(s["axis"] or 0)
    shape = [size if s["extent"] == "whole" else max(size - 1, 1) for size in s.shape]
    shape[axis] = min(s.shape[axis], 2)
    x, indices = s.data(), s.indices(np.roll(shape, -axis - 1).tolist(), _distinct(s, s.shape[axis]))
    indices.array = np.ascontiguousarray(indices.array.transpose(np.roll(range(s.rank), axis + 1)))
    s.node(x, indices, None if s.op == "GatherElements" else s.data(shape))


@family(
    "GatherND",
    depth=(1, 2),
    batch_dims=(None, 1),
    places=((2,), (), (2, 1)),
    index=_INDICES[:3],
    rank=_RANKS,
    **MOVED,
)
@family(
    "ScatterND",
    "negative-index newer-reduction",
    depth=(1, 2, 4),
    places=((2,), (), (2, 1)),
    index=_INDICES[:3],
    reduction=(None, "add", "mul", "max", "min"),
    rank=_RANKS,
    **MOVED,
)
def at_tuples(s: Sketch) -> None:
    batch = (s["batch_dims"] or 0) if s.opset >= 12 else 0
    places, sizes = [*s.shape[:batch], *s["places"]], s.shape[batch : batch + s["depth"]]
    if len(sizes) < s["depth"] or min(sizes) < 2:
        raise Unfit
    x, indices = s.data(), s.indices([s["depth"], *places], _distinct(s, min(sizes)))
    indices.array = np.ascontiguousarray(np.moveaxis(indices.array, 0, -1))
    s.node(x, indices, s.data([*places, *s.shape[s["depth"] :]]) if s.op == "ScatterND" else None)


def _distinct(s: Sketch, size: int) -> int:
    """How many different indices to use. A reduction only shows where they repeat."""
    if s["reduction"] in (None, "none"):
        return size
    if s.opset < (18 if s["reduction"] in ("max", "min") else 16):
        raise Unfit
    return 1


@family(
    "NonMaxSuppression",
    center_point_box=(None, 1),
    max_output_boxes_per_class=(4, 1, 99),
    iou_threshold=(0.3, 0.0, 0.8),
    score_threshold=(0.2, 0.0, 0.7, None),
    classes=((1, 1), (1, 3), (2, 2)),
    corners=("ordered", "flipped"),
    rank=(3,),
)
def suppression(s: Sketch) -> None:
    (batch, classes), random = s["classes"], np.random.default_rng(0)
    corners, sides = random.uniform(0, 2, (batch, 9, 2)), random.uniform(1, 3, (batch, 9, 2))
    halves = [corners, sides if s["center_point_box"] else corners + sides]
    boxes = np.concatenate(halves[::-1] if s["corners"] == "flipped" else halves, -1)
    limits = {
        name: s[name] if s[name] is None else [s[name]]
        for name in s.rungs
        if name.endswith(("threshold", "per_class"))
    }
    s.node(
        s.given(boxes, "float32", False),
        s.given(random.random((batch, classes, 9)), "float32", False),
        **limits,
    )


@family("Unique", axis=(None, 0, -1), sorted=(None, 0), results=(4, 1), rank=(1, 2, 3), values=("ties",))
def unique(s: Sketch) -> None:
    s.axis(s["axis"] or 0)
    s.node(s.data(), outputs=s["results"])
