"""Values that real activations rarely hold, and on which rewrites go wrong."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from legalize.executor.registry import Array
from legalize.graph.ir import Value
from legalize.rewrite.steps import Step

_AWKWARD = np.array([0, 0, 1, -1, 0.5, -0.5, 1.5, -2.5, 2, 2, -3, 3, 7.25, -9, 0.03125, -0.125], np.float32)
_PATTERN_LENGTH = 1021

_SELECTING = {
    *("Where", "Max", "Min", "Clip", "Relu", "Softmax", "LogSoftmax", "MaxPool", "ReduceMax", "ReduceMin"),
    *("ArgMax", "Add", "Sub", "Greater", "Less", "Equal", "Expand", "Tile", "Gather", "Slice", "Split"),
    *("Pad", "Trilu"),
}
"""Ops that meet masks in real models, and whose result on them does not hang on rounding."""

_STEERING = {
    *("Resize", "Upsample", "Range", "Loop", "Scan", "If", "OneHot"),
    *("QuantizeLinear", "DequantizeLinear"),
}
"""Ops whose further float inputs are parameters, with a narrow range of valid values."""


def hard_samples(
    step: Step, real: Mapping[Value, Any], random: np.random.Generator
) -> Iterator[dict[Value, Any]]:
    """The real inputs of a region, with its float data replaced: by negatives, zeros and ties, then by masks."""
    inputs = step.before.inputs[:1] if step.before.op in _STEERING else step.before.inputs
    data = [value for value in dict.fromkeys(inputs) if value is not None and _is_free(value, real)]
    if not data or step.before.op == "Range" or not all(map(_is_self_contained, step.walk())):
        return
    # A cast of rounded numbers may count on their being whole.
    is_rounded = step.before.op == "Cast" and (np.floor(real[data[0]]) == real[data[0]]).all()
    awkward = np.trunc(_AWKWARD) if is_rounded else _AWKWARD
    yield {**real, **{value: _filled(value, real[value], awkward, random) for value in data}}
    if step.before.op in _SELECTING and not step.is_conditional:
        masks = np.append(_AWKWARD[::3], [np.finfo(np.float32).min] * 4)
        masked = [value for value in data if real[value].dtype == np.float32]
        yield {**real, **{value: _filled(value, real[value], masks, random) for value in masked}}


def _is_free(value: Value, real: Mapping[Value, Any]) -> bool:
    array = real.get(value)
    return (
        isinstance(array, np.ndarray)
        and array.dtype.kind == "f"
        and not value.is_constant
        and value.sizes is None
    )


def _is_self_contained(step: Step) -> bool:
    """A replacement that looks past an input, to what it was made from, must see the two agree."""
    own = set(step.before.reads())
    made = {value for node in step.after.nodes for value in node.outputs}
    read = [value for node in step.after.nodes if node.op != "Shape" for value in node.reads()]
    return all(
        value is None or value in own or value in made or value.is_constant
        for value in (*read, *step.after.results)
    )


def _filled(value: Value, like: Array, choices: Array, random: np.random.Generator) -> Array:
    pattern = random.choice(choices, min(like.size, _PATTERN_LENGTH)).astype(np.float64)
    return np.resize(pattern.clip(*value.proven_range).astype(like.dtype), like.shape)
