"""Pairs of layers that often follow each other, and that backends therefore fuse."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import product
from random import Random

from legalize.probing.networks.growing import GrowingGraph, Tensor
from legalize.probing.networks.image_blocks import channel_shuffle, convolution, squeeze_and_excite
from legalize.probing.networks.layers import named_activation, scalar, trained
from legalize.probing.networks.token_blocks import rms_norm
from legalize.probing.probes import Probe, Unfit

_Layer = Callable[[GrowingGraph, Tensor], Tensor]

_SIZE = 4
"""That of every axis but the batch, so that any layer can follow any other, and a wrong axis is no error."""
_SHAPE = [1, _SIZE, _SIZE, _SIZE]
_WINDOW = {"kernel_shape": [3, 3], "strides": [1, 1], "pads": [1] * 4}


def _convolution(op: str, group: int = 1) -> _Layer:
    shape = [_SIZE, _SIZE // group, 3, 3]
    return lambda g, x: g.op(
        op, x, trained(g, shape, 9), g.weight([_SIZE]), group=group, dilations=[1, 1], **_WINDOW
    )


def _with_constant(op: str, *shape: int) -> _Layer:
    return lambda g, x: g.op(op, x, g.weight(shape, low=0.5, high=2))


def _plain(op: str, **arguments: object) -> _Layer:
    return lambda g, x: g.op(op, x, **arguments)


_FUSING: list[_Layer] = [
    _convolution("Conv"),
    _convolution("Conv", _SIZE),
    _convolution("ConvTranspose"),
    _with_constant("MatMul", _SIZE, _SIZE),
    lambda g, x: g.op(
        "BatchNormalization", x, *(g.weight([_SIZE], low=0.5, high=2) for _ in range(4)), epsilon=1e-3
    ),
    _with_constant("Add", _SIZE, 1, 1),
    _with_constant("Mul"),
    lambda g, x: g.op("Add", x, g.input(x.shape)),
    _plain("Transpose", perm=[0, 2, 3, 1]),
    _plain("Relu"),
    _plain("MaxPool", **_WINDOW),
    lambda g, x: g.op("Pad", x, pads=[0, 0, 1, 1] * 2, mode="constant"),
    lambda g, x: g.op("Pad", x, pads=[0, 0, 1, 0] * 2, mode="reflect"),
]
_FUSED: list[_Layer] = [
    *_FUSING[:11],
    _with_constant("Add", _SIZE),
    _with_constant("Mul", _SIZE),
    _with_constant("Div", _SIZE, 1, 1),
    lambda g, x: g.op("Sub", scalar(g, 1.5), x),
    _plain("Clip", min=-0.5, max=0.75),
    _plain("LeakyRelu", alpha=0.2),
    _plain("AveragePool", **_WINDOW),
    _plain("Reshape", shape=[-1, _SIZE]),
    _plain("ReduceMean", axes=[3], keepdims=1),
    lambda g, x: g.op("Concat", x, g.input(x.shape), axis=1),
]


def _pixel_shuffle(g: GrowingGraph, x: Tensor) -> Tensor:
    return g.op("DepthToSpace", convolution(g, x, 12), blocksize=2, mode="CRD" if g.opset >= 11 else None)


_FORMULAS: list[_Layer] = [
    *(partial(named_activation, name=name) for name in ("silu", "hard swish", "erf", "tanh gelu")),
    rms_norm,
    squeeze_and_excite,
    channel_shuffle,
    _pixel_shuffle,
]
"""Backends replace these with a layer of their own, which may only approximate them."""


def formulas(opset: int) -> Iterator[Probe]:
    for number, layer in enumerate(_FORMULAS):
        graph = GrowingGraph(Random(number), opset)
        if last := graph.attempt(layer, graph.input([1, _SIZE, 5, 6])):
            yield graph.probe([last])


def neighbours(opset: int, ops: Collection[str]) -> Iterator[Probe]:
    """Each pair of these ops twice: the tensor between them stays inside, or is returned too."""
    for number, (first, second, is_shared) in enumerate(product(_FUSING, _FUSED, (False, True))):
        graph = GrowingGraph(Random(number), opset)
        try:
            between = first(graph, graph.input(_SHAPE))
            last = second(graph, between) if graph.nodes[0].op_type in ops else between
        except Unfit:
            continue
        if all(node.op_type in ops for node in graph.nodes):
            yield graph.probe([last, between] if is_shared else [last])
