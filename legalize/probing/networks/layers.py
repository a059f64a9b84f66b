"""The layers that networks on images and on tokens share, written as exporters write them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from legalize.probing.networks.growing import GrowingGraph, Tensor
from legalize.probing.probes import Unfit


def scalar(g: GrowingGraph, number: float) -> Tensor:
    return g.constant(number, "float32")


def trained(g: GrowingGraph, shape: Sequence[int], fan_in: int) -> Tensor:
    """Weights that keep the activations near 1."""
    return g.constant(g.values(shape, "float32") / math.sqrt(fan_in), "float32")


def linear(g: GrowingGraph, x: Tensor, width: int) -> Tensor:
    inner = x.fixed(-1)
    if x.rank == 2:
        return g.op("Gemm", x, trained(g, [width, inner], inner), g.weight([width]), transB=1)
    product = g.op("MatMul", x, trained(g, [inner, width], inner))
    if g.random.random() < 0.3:
        return product
    return g.op("Add", *g.random.sample([product, g.weight([width])], 2))


def reshape(g: GrowingGraph, x: Tensor, sizes: Sequence[Any]) -> Tensor:
    """A size given as a tensor and an axis is read at run time, if it is symbolic."""
    known = [size if isinstance(size, int) else size[0].shape[size[1]] for size in sizes]
    symbolic = [place for place, size in enumerate(known) if not isinstance(size, int)]
    if not symbolic or (len(symbolic) == 1 and -1 not in known and g.random.random() < 0.5):
        return g.op("Reshape", x, shape=[size if isinstance(size, int) else -1 for size in known])
    parts = [g.constant([size], "int64") if isinstance(size, int) else None for size in known]
    for place in symbolic:
        source, axis = sizes[place]
        size = g.op("Gather", g.op("Shape", source), g.constant(axis, "int64"), axis=0)
        parts[place] = g.op("Unsqueeze", size, axes=[0])
    return g.op("Reshape", x, g.op("Concat", *parts, axis=0))


def activation(g: GrowingGraph, x: Tensor) -> Tensor:
    return g.attempt(_activation, x) or g.op("Relu", x)


def _activation(g: GrowingGraph, x: Tensor) -> Tensor:
    plain = ("Relu", "Relu", "Relu", "Sigmoid", "Tanh", "Elu", "Softplus", "HardSwish", "Gelu", "Mish")
    return named_activation(
        g, x, g.random.choice([*plain, "leaky", "relu6", "silu", "hard swish", "erf", "tanh gelu", "prelu"])
    )


def named_activation(g: GrowingGraph, x: Tensor, name: str) -> Tensor:
    match name:
        case "leaky":
            return g.op("LeakyRelu", x, alpha=g.random.choice([0.01, 0.1, 0.2]))
        case "relu6":
            return g.op("Clip", x, min=0.0, max=6.0)
        case "silu":
            return g.op("Mul", x, g.op("Sigmoid", x))
        case "hard swish":
            return g.op("Mul", x, g.op("HardSigmoid", x, alpha=1 / 6))
        case "erf":
            gate = g.op("Add", g.op("Erf", g.op("Div", x, scalar(g, math.sqrt(2)))), scalar(g, 1))
            return g.op("Mul", g.op("Mul", x, gate), scalar(g, 0.5))
        case "tanh gelu":
            inner = g.op("Add", x, g.op("Mul", g.op("Pow", x, scalar(g, 3)), scalar(g, 0.044715)))
            gate = g.op("Add", g.op("Tanh", g.op("Mul", inner, scalar(g, 0.7978846))), scalar(g, 1))
            return g.op("Mul", g.op("Mul", x, scalar(g, 0.5)), gate)
        case "prelu":
            if x.rank != 4:
                raise Unfit
            return g.op("PRelu", x, g.weight([x.fixed(1), 1, 1], low=0.05, high=0.4))
        case op:
            return g.op(op, x)
