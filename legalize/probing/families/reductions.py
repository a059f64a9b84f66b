"""Ops that work along an axis."""

from __future__ import annotations

from legalize.probing.forms import EVERY_OP, family
from legalize.probing.probes import Unfit
from legalize.probing.sketch import Sketch

AXES = (1, -1, 0, 2, 3, -2)


@family(
    "ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSumExp",
    "repeated-axis empty-axes-attribute alternating-reduced-axes reduction-over-no-axes negative-axis "
    "reduction-beyond-two-axes reduction-beyond-pooling log-sum-exp-overflow extreme-of-infinities sum-of-infinity "
    "norm-of-infinity reduction-beside-batch",
    axes=((1,), (2, 3), (-1,), (0,), (2,), (3,), (1, 2), (0, 2), (-1, 1), (1, 2, 3), (0, 1, 2, 3), None, ()),
    keepdims=(1, 0),
    noop_with_empty_axes=(None, 1),
    sizes=(*EVERY_OP["sizes"], "empty"),
)
def reduction(s: Sketch) -> None:
    axes = s["axes"] or ()
    if len({s.axis(axis) for axis in axes}) < len(axes) or (s.op, s["sizes"]) == ("ReduceMean", "empty"):
        raise Unfit
    s.node(s.data())


@family(
    "ArgMax ArgMin",
    "search-in-true-integers negative-axis",
    axis=AXES,
    keepdims=(1, 0),
    select_last_index=(None, 1),
    values=("ties", *EVERY_OP["values"][:3]),
)
@family(
    "Softmax LogSoftmax",
    "flattening-softmax log-softmax-underflow log-softmax-of-one-class negative-axis",
    axis=(-1, 1, 0, 2, 3, -2),
    values=(*EVERY_OP["values"], "mask values"),
)
@family(
    "LpNormalization",
    axis=AXES,
    p=(2, 1),
    values=("plain values", "values in the tens and hundreds", "zeros"),
)
def along_an_axis(s: Sketch) -> None:
    s.axis(s["axis"] or 0)
    s.node(s.data())


@family("CumSum", "exclusive-sum-of-one", axis=AXES, exclusive=(None, 1), reverse=(None, 1))
def running_sum(s: Sketch) -> None:
    s.axis(s["axis"])
    s.node(s.data())


@family("TopK", "negative-axis", axis=(-1, 1, 0, 2), count=(2, 1, "all"), largest=(None, 0))
def top(s: Sketch) -> None:
    size = s.shape[s.axis(-1 if s["axis"] is None else s["axis"])]
    count = size if s["count"] == "all" else s["count"]
    s.node(s.data(), outputs=2, **({"k": count} if s.opset < 10 else {"K": [count]}))
