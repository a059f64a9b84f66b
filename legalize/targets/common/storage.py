"""Quirks in how a model is laid out in its file and fed, each of which several backends have."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from legalize.ir.faults import DTYPE, INPUT_DTYPE
from legalize.ir.graph import Model, Node
from legalize.targets.limit import limit, model_limit

_NAMES_ALL_INPUTS = ("LSTM", "GRU", "RNN", "Loop")
"""Ops with limits of their own on omitted inputs."""
_WIDE = ("int64", "uint32", "uint64", "float64")


@model_limit("g (float[2,3] x) => (float[2,3] y) <float[3] w = {1, 2, 3}> { y = Add(x, w) }")
def unlisted_initializer(model: Model) -> Iterator[str]:
    """the target only finds initializers that are listed among the graph's inputs."""
    if not model.lists_all_initializers:
        read = [*(value for node in model.graph.walk() for value in node.inputs), *model.graph.outputs]
        used = (value for value in read if value.is_initializer)
        yield from (
            value.name for value in dict.fromkeys([*model.initializers, *used]) if value not in model.listed
        )


@model_limit("""
    <ir_version: 4, opset_import: ["" : 9, "local" : 1]>
    g (float[2,3] x) => (float[2,3] y) { y = local.twice(x) }
    <domain: "local", opset_import: ["" : 9]>
    twice (a) => (b) { b = Add(a, a) }
""")
def local_function(model: Model) -> Iterator[str]:
    """the target does not read functions."""
    if "functions" in model.storage:
        yield from (function.name for function in model.proto.functions)


def in_typed_fields(model: Model, *dtypes: str) -> Iterator[str]:
    if "typed-fields" in model.storage:
        used = (value for node in model.graph.walk() for value in node.inputs if value.is_constant)
        constants = dict.fromkeys([*model.initializers, *used])
        yield from (value.name for value in constants if value.dtype.name in dtypes)


@model_limit("g (float[2,3] x) => (float[2,3] y, float[3] w) <float[3] w = {1, 2, 3}> { y = Relu(x) }")
def initializer_output(model: Model) -> Iterator[str]:
    """the target cannot return an initializer."""
    yield from (value.name for value in model.graph.outputs if value.is_initializer)


@model_limit("g (float[2,3] x) => (float[2,3] y, float[2,3] y) { y = Relu(x) }")
def repeated_output(model: Model) -> Iterator[str]:
    """the target cannot return one tensor twice."""
    yield from (value.name for value, count in Counter(model.graph.outputs).items() if count > 1)


@limit("""
    g (float[1,1,3,3] x, float[1,1,1,1] w) => (float[1,1,3,3] y) { y = Conv<kernel_shape = [1, 1]>(x, w, "") }
""")
def omitted_input(node: Node) -> bool:
    """the target looks for a tensor with an empty name in place of an omitted input."""
    return bool(node.inputs) and node.inputs[-1].absent and node.op not in _NAMES_ALL_INPUTS


@model_limit("g (int64[2] x) => (int64[2] y) { y = Neg(x) }", INPUT_DTYPE)
def fed_as_float32(model: Model) -> Iterator[str]:
    """the target takes every input as float32, which loses integers above 2^24 and double precision."""
    for value in model.graph.inputs:
        dtype = value.known_dtype
        if dtype is not None and dtype != np.float32 and dtype.itemsize >= 4:
            yield value.name


@model_limit("g (int64[2] x) => (int64[2] y) { y = Neg(x) }", DTYPE)
def held_in_32_bits(model: Model) -> Iterator[str]:
    """the target holds numbers in 32 bits, which loses integers from 2^31 on and double precision."""
    for value in model.graph.inputs:
        dtype = value.known_dtype
        if not value.is_constant and dtype is not None and dtype.name in _WIDE:
            yield value.name
