"""Products, normalization and recurrent layers."""

from __future__ import annotations

import numpy as np

from legalize.probing.forms import family
from legalize.probing.probes import Unfit
from legalize.probing.sketch import Sketch

_SPREAD = ("small values", "plain values", "everyday values", "values in the tens and hundreds")
"""Only beside a small variance does a wrong epsilon show."""
_EPSILON = (1e-5, 0.01, 1e-12)


@family(
    "MatMul",
    "matmul-of-vectors matmul-unequal-batches matmul-unequal-ranks constant-factor constant-factor-batch "
    "computed-factor-batch shared-constant",
    rank=(2, 4, 3, 1, 5),
    second=(
        "equal batch",
        "matrix",
        "vector",
        "batch of 1",
        "shorter batch",
        "longer batch",
        "crossed batch",
    ),
    stored=("B", None, "A"),
)
def matmul(s: Sketch) -> None:
    shape = s.shape
    batch, matrix = shape[:-2], [shape[-1], 3]
    other = {
        "equal batch": [*batch, *matrix],
        "matrix": matrix,
        "vector": shape[-1:],
        "batch of 1": [*batch[:-1], 1, *matrix] if batch else matrix,
        "shorter batch": [*batch[1:], *matrix],
        "longer batch": [2, *batch, *matrix],
        "crossed batch": [1, *batch[1:], *matrix],
    }[s["second"]]
    if s["second"] == "crossed batch" and len(batch) > 1:
        shape[1] = 1
    s.node(s.data(shape), s.data(other))


@family(
    "Gemm",
    "gemm-beyond-dense-layer gemm-unused-bias gemm-bias-times-zero",
    rank=(2,),
    transB=(1, 0),
    transA=(None, 1),
    alpha=(1.0, 0.6),
    beta=(1.0, 0.4, 0.0),
    bias=("columns", None, "scalar", "one element", "row", "column", "whole"),
)
def gemm(s: Sketch) -> None:
    rows, inner = s.shape
    shapes = {
        "columns": [3],
        "scalar": [],
        "one element": [1],
        "row": [1, 3],
        "column": [rows, 1],
        "whole": [rows, 3],
    }
    a = s.data([inner, rows] if s["transA"] else [rows, inner])
    b = s.weight([3, inner] if s["transB"] else [inner, 3])
    s.node(a, b, s["bias"] and s.weight(shapes[s["bias"]]))


@family(
    "BatchNormalization",
    "batch-norm-outputs batch-norm-of-vector shared-statistics output-inside-convolution",
    rank=(4, 2, 3, 5),
    epsilon=_EPSILON,
    momentum=(0.9, 0.1),
)
def batch_norm(s: Sketch) -> None:
    channels = s.shape[1:2]
    x, scale, bias, mean, variance = s.data(), *(s.weight(channels) for _ in range(4))
    variance.array = np.abs(variance.array) / 1000
    s.node(x, scale, bias, mean, variance)


@family(
    "InstanceNormalization",
    "instance-norm-of-batch instance-norm-cancellation",
    rank=(4, 3, 5),
    epsilon=_EPSILON,
    values=_SPREAD,
    sizes=(None, "batch of 1", "wide"),
)
def instance_norm(s: Sketch) -> None:
    s.node(s.data(), s.weight(s.shape[1:2]), s.weight(s.shape[1:2]))


@family(
    "LayerNormalization",
    "layer-norm-beyond-vectors layer-norm-of-short-rows",
    rank=(3, 4, 2, 1, 5),
    axis=(-1, 1, 0, 2, -2),
    epsilon=_EPSILON,
    bias=(True, False),
    results=(1, 3),
    values=_SPREAD,
    sizes=(None, "batch of 1", "wide"),
)
def layer_norm(s: Sketch) -> None:
    normalized = s.shape[s.axis(-1 if s["axis"] is None else s["axis"]) :]
    s.node(s.data(), s.weight(normalized), s.weight(normalized) if s["bias"] else None, outputs=s["results"])


@family(
    "LRN",
    "lrn-form lrn-few-channels",
    rank=(4,),
    size=(3, 5, 1),
    alpha=(0.3,),
    beta=(0.75, 0.4),
    bias=(1.0, 2.5),
)
def local_response(s: Sketch) -> None:
    s.node(s.data())


@family(
    "LSTM GRU RNN",
    "recurrent-omitted-operand bidirectional-layout recurrent-shared-weights recurrent-computed-weights peepholes",
    rank=(3,),
    direction=(None, "bidirectional", "reverse"),
    linear_before_reset=(None, 1),
    extra=("state", "bias", None, "lengths", "peepholes"),
    results=("all", "not the first"),
    values=("plain values",),
    sizes=(None, "last of 1"),
)
def recurrence(s: Sketch) -> None:
    (steps, batch, width), hidden, extra = s.shape, 5, s["extra"]
    directions = 2 if s["direction"] == "bidirectional" else 1
    gates = hidden * {"RNN": 1, "GRU": 3, "LSTM": 4}[s.op]
    if extra == "peepholes" and s.op != "LSTM":
        raise Unfit
    x, weights = s.data(), [s.weight([directions, gates, size]) for size in (width, hidden)]
    bias = extra and s.weight([directions, 2 * gates])
    lengths = s.given([1 + row % steps for row in range(batch)], "int32") if extra == "lengths" else None
    states = [
        s.data([directions, batch, hidden])
        for _ in range(1 + (s.op == "LSTM"))
        if extra not in (None, "bias")
    ]
    peepholes = s.weight([directions, 3 * hidden]) if extra == "peepholes" else None
    s.node(x, *weights, bias, lengths, *states, peepholes, outputs=2 + (s.op == "LSTM"), hidden_size=hidden)
