"""How much a node computes, for the ops whose time does not follow from the size of their result."""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

import numpy as np

from legalize.ir.graph import Value
from legalize.ir.programs import FrozenNode

_RECURRENCES = ("RNN", "GRU", "LSTM")
_COSTLY = {
    *("Conv", "ConvInteger", "QLinearConv", "ConvTranspose", "DeformConv"),
    *("MatMul", "MatMulInteger", "QLinearMatMul", "Gemm", "Einsum"),
    *("MaxPool", "AveragePool", "LpPool", *_RECURRENCES),
}
_POOLING_PENALTY = 16
"""A window's element takes about as long as this many multiplications of a matrix product."""


def multiplications(node: FrozenNode, live: Mapping[Value, Any]) -> int:
    """About how many multiplications the node takes on these inputs."""
    if node.op not in _COSTLY or node.domain:
        return 0
    shapes = [
        value.weight.shape if value.weight else np.shape(live.get(value, ()))
        for value in node.inputs
        if value
    ]
    first, attributes = shapes[0], node.attributes
    if node.op.endswith("Pool"):
        return math.prod(first) * math.prod(attributes["kernel_shape"]) * _POOLING_PENALTY // _stride(node)
    if node.op == "Einsum":
        terms = str(attributes["equation"]).replace(" ", "").partition("->")[0].split(",")
        if len(terms) != 2 or any("." in each for each in terms):  # these are contracted in pairs
            return 0
        return math.prod(dict(zip("".join(terms), (*first, *shapes[1]), strict=False)).values())
    second = shapes[3 if node.op.startswith("QLinear") else 1]
    if node.op in _RECURRENCES:
        return math.prod(first[:2]) * (math.prod(second) + math.prod(shapes[2]))
    if "Conv" in node.op:
        places = math.prod((*first[:1], *first[2:])) // (1 if node.op == "ConvTranspose" else _stride(node))
        return places * math.prod(second)
    if node.op == "Gemm":
        return math.prod(first) * math.prod(second[:1] if attributes.get("transB") else second[1:])
    batches = map(max, zip_longest(first[-3::-1], second[-3::-1], fillvalue=1))
    return math.prod((*batches, *first[-2:], *second[1:][-1:]))


def _stride(node: FrozenNode) -> int:
    return max(math.prod(node.attributes.get("strides") or ()), 1)
