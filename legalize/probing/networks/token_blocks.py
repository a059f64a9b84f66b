"""The blocks of perceptrons and transformers. Each takes a tensor whose last axis holds the features."""

from __future__ import annotations

import numpy as np

from legalize.probing.networks.growing import GrowingGraph, Tensor
from legalize.probing.networks.layers import activation, linear, reshape, scalar
from legalize.probing.probes import Unfit


def layer_norm(g: GrowingGraph, x: Tensor) -> Tensor:
    scale, bias = g.weight([x.fixed(-1)], low=0.5, high=1.5), g.weight([x.fixed(-1)])
    if g.opset >= 17:
        return g.op("LayerNormalization", x, scale, bias, axis=-1, epsilon=1e-5)
    centred = g.op("Sub", x, g.op("ReduceMean", x, axes=[_last(g, x)]))
    return g.op("Add", g.op("Mul", _over_root_mean_square(g, centred), scale), bias)


def rms_norm(g: GrowingGraph, x: Tensor) -> Tensor:
    return g.op("Mul", g.weight([x.fixed(-1)], low=0.5, high=1.5), _over_root_mean_square(g, x))


def _over_root_mean_square(g: GrowingGraph, x: Tensor) -> Tensor:
    square = g.op("Pow", x, scalar(g, 2)) if g.random.random() < 0.7 else g.op("Mul", x, x)
    mean = g.op("ReduceMean", square, axes=[_last(g, x)])
    root = g.op("Sqrt", g.op("Add", mean, scalar(g, g.random.choice([1e-5, 1e-6, 1e-12]))))
    return g.op("Div", x, root) if g.random.random() < 0.7 else g.op("Mul", x, g.op("Reciprocal", root))


def _last(g: GrowingGraph, x: Tensor) -> int:
    return -1 if g.opset >= 11 else x.rank - 1


def perceptron(g: GrowingGraph, x: Tensor) -> Tensor:
    y = linear(g, activation(g, linear(g, x, g.random.choice([8, 16, 24]))), x.fixed(-1))
    return g.op("Add", x, y) if g.random.random() < 0.7 else y


def gated_perceptron(g: GrowingGraph, x: Tensor) -> Tensor:
    gated = g.op("Mul", activation(g, linear(g, x, 16)), linear(g, x, 16))
    return g.op("Add", x, linear(g, gated, x.fixed(-1)))


def attention(g: GrowingGraph, x: Tensor) -> Tensor:
    if x.rank != 3:
        raise Unfit
    width, heads = x.fixed(2), g.random.choice([1, 2, 4])
    if g.random.random() < 0.5:
        parts = g.ops("Split", linear(g, x, 3 * width), axis=2, split=[width] * 3, outputs=3)
    else:
        parts = [linear(g, x, width) for _ in range(3)]
    copies_sizes = not isinstance(x.shape[1], int) or g.random.random() < 0.3
    front = [0, 0] if copies_sizes else [(x, 0), (x, 1)]
    query, key, value = (
        g.op("Transpose", reshape(g, part, [*front, heads, width // heads]), perm=order)
        for part, order in zip(parts, ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]), strict=True)
    )
    scores = g.op("Div", g.op("MatMul", query, key), scalar(g, (width // heads) ** 0.5))
    weights = g.op("Softmax", _masked(g, scores, x), axis=_last(g, scores))
    mixed = g.op("Transpose", g.op("MatMul", weights, value), perm=[0, 2, 1, 3])
    return g.op("Add", x, linear(g, reshape(g, mixed, [(x, 0), (x, 1), width]), width))


def _masked(g: GrowingGraph, scores: Tensor, x: Tensor) -> Tensor:
    match g.random.choice(["none", "causal", "padding"]):
        case "causal" if isinstance(length := x.shape[1], int):
            return g.op("Where", g.constant(np.tri(length, dtype=bool)), scores, scalar(g, -900))
        case "padding":
            mask = g.input(x.shape[:2], "int64", 0, 2)
            for array in mask.arrays:
                array[:, 0] = 1
            kept = g.op("Cast", g.op("Unsqueeze", mask, axes=[1, 2]), to=1)
            return g.op("Add", scores, g.op("Mul", g.op("Sub", scalar(g, 1), kept), scalar(g, -900)))
        case _:
            return scores


def classifier(g: GrowingGraph, x: Tensor) -> Tensor:
    if x.rank == 3 and g.random.random() < 0.5:
        x = g.op("Gather", x, g.constant(g.random.choice([0, -1][: 1 + (g.opset >= 11)]), "int64"), axis=1)
    elif x.rank == 3:
        x = g.op("ReduceMean", x, axes=[1], keepdims=0)
    return g.op(g.random.choice(["Softmax", "LogSoftmax", "Tanh"]), linear(g, x, 5))


BLOCKS = (layer_norm, layer_norm, rms_norm, perceptron, perceptron, gated_perceptron, attention, attention)
