"""What a graph does with a tensor: the tables that it indexes, and the constants that it is compared with."""

from __future__ import annotations

import math
from collections.abc import Container, Iterator
from contextlib import suppress

import numpy as np

from legalize.analysis.traits import COMPARING, MOVING, ROUNDING, SELECTING
from legalize.ir.decline import Decline
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import Dim
from legalize.verification.contrib_inputs import contrib_index_range

LABELLED = ("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
SCATTERING = ("Scatter", "ScatterElements", "ScatterND")
_INDEXING = ("Gather", "GatherElements", "GatherND", *SCATTERING)
_PASSING = MOVING - {"Gather", "Split"} | {"Cast", "Concat"}
_KEEPING_A_UNIFORM_VALUE = SELECTING | ROUNDING | {"ReduceMean", "GlobalAveragePool", "Abs", "Relu"}
_SEARCHED_VALUES = 200

IndexRange = tuple[Dim, Dim]
"""The least valid index, and the first one that is too large."""


def index_ranges(source: Value) -> list[IndexRange]:
    """What each use of an integer tensor as an index allows it to hold."""
    ranges = []
    for node, value, scale, offset in _uses(source, ()):
        if scale == 1 and (allowed := index_range(node, node.inputs.index(value))):
            low, high = allowed
            # An index `i - 1` is meant to reach -1.
            ranges.append(
                (low if not offset else max(least_plain(low), -int(offset) - 1), high - int(offset))
            )
    return ranges


def least_plain(low: Dim) -> int:
    """The least index that does not count from the end."""
    return max(low, 0) if isinstance(low, int) else 0


def index_range(node: Node, position: int) -> IndexRange | None:
    """None unless the input at that position is an index, a label or a length."""
    with suppress(IndexError, Decline):  # an invalid axis, which running the node will report
        return (contrib_index_range if node.is_foreign else _index_range)(node, position)
    return None


def compared_constants(source: Value) -> list[float]:
    """The numbers to fill a tensor with so that it ties in a comparison."""
    found = []
    for node, value, scale, offset in _uses(source, _KEEPING_A_UNIFORM_VALUE):
        if node.op in COMPARING:
            other = node.inputs[node.inputs[0] is value]
            numbers = other.array().flat[:8] if other.is_constant and other.dtype.kind in "iuf" else ()
            found += [(float(number) - offset) / scale for number in numbers]
        elif node.op in ("IsNaN", "IsInf"):
            found += [math.nan, math.inf, -math.inf]
        elif node.op == "Cast" and node.output.known_dtype == np.bool_:
            found.append(-offset / scale)
    return list(dict.fromkeys(found))


def _uses(source: Value, also_through: Container[str]) -> Iterator[tuple[Node, Value, float, float]]:
    """Each node that reads the source's elements, by way of a value that holds `scale * source + offset`."""
    reached = [(source, 1.0, 0.0)]
    for value, scale, offset in reached:
        for node in value.users[:_SEARCHED_VALUES]:
            yield node, value, scale, offset
            step = (1.0, 0.0) if node.op in also_through and node.inputs[0] is value else _affine(node, value)
            if step is not None and step[0] and len(reached) < _SEARCHED_VALUES:
                reached.append((node.output, scale * step[0], offset * step[0] + step[1]))


def _affine(node: Node, value: Value) -> tuple[float, float] | None:
    """What the node multiplies the value's elements by, and adds, as it passes them on."""
    if node.op in _PASSING:
        return (1, 0) if node.op == "Concat" or node.inputs[0] is value else None
    if node.op not in ("Add", "Sub", "Mul", "Div") or node.domain:
        return None
    is_first = node.inputs[0] is value
    other = node.inputs[is_first]
    if other.weight is None or other.dtype.kind not in "iuf" or other.weight.nbytes != other.dtype.itemsize:
        return None
    if not abs(number := float(other.array().item())) < 2**62:
        return None
    if node.op == "Div":
        return (1 / number, 0) if is_first and number else None
    return {"Add": (1, number), "Sub": (1, -number) if is_first else (-1, number), "Mul": (number, 0)}[
        node.op
    ]


def _index_range(node: Node, position: int) -> IndexRange | None:
    if node.op == "OneHot" and position == 0:
        return _from_either_end(node, node.inputs[1].dims()[0])
    if node.op == "Loop" and position == 0:
        return 1, 4
    shape = node.inputs[0].shape
    if node.op in _INDEXING and position == 1:
        if not node.op.endswith("ND"):
            return _from_either_end(node, shape[node.attr("axis", 0)])
        count = (node.inputs[1].known_shape or (1,))[-1]
        indexed = shape[node.attr("batch_dims", 0) :][: count if isinstance(count, int) else None]
        return _from_either_end(
            node, min(indexed, key=lambda dim: dim if isinstance(dim, int) else 2, default=1)
        )
    if node.op in LABELLED and position == 1:
        return 0, shape[1]
    if node.op in ("LSTM", "GRU", "RNN") and position == 4:
        return 1, shape[node.attr("layout", 0)] + 1
    if node.op == "ReverseSequence" and position == 1:
        return 1, shape[node.attr("time_axis")] + 1
    if (node.op, position) == ("TensorScatter", 2):
        slots, written = (each.shape[node.axis()] for each in node.inputs[:2])
        return 0, 2 * slots if node.attr("mode") == "circular" else slots - written + 1
    if (node.op, position) == ("RotaryEmbedding", 3):
        return 0, node.inputs[1].shape[0]
    return (0, 1) if (node.op, position) == ("RoiAlign", 2) else None


def _from_either_end(node: Node, size: Dim) -> IndexRange:
    return -size if node.version >= 11 else 0, size
