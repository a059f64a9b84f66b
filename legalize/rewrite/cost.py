"""What a replacement costs. The unit is one node; bytes, arithmetic and inexactness are converted to it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from legalize.ir.graph import Node, Value
from legalize.rewrite.rules import Drastic, Rule

_BYTES_PER_NODE = 2**13
_OPERATIONS_PER_NODE = 2**23
_OPERATIONS_PER_ELEMENT = 8
"""Writing an element takes about as long as this many of a matrix product's multiplications."""
_POWER = 2.5
"""A Pow takes a logarithm and an exponential, so a few products are better."""
_SYMBOLIC_SIZE = 16
_GRAIN = 8
"""Less than an eighth of a node counts for nothing, so that a few bytes decide no tie."""

_CONDITIONAL, _APPROXIMATE = 4, 16
_HEAD_START = 5
"""Added to every plan, so that a short exact form is not lost to an inexact one of hardly any nodes."""
_LAST_RESORT_NODES = 24
OTHER_OP = 0.5 / _GRAIN
"""What it costs to do away with the op: just enough to lose a tie."""

_MAY_VANISH = {"Identity", "Cast", "CastLike", "Reshape", "Expand", "Slice", "Pad", "Transpose", "Dropout"}


class Handicap(NamedTuple):
    """What counts against a plan besides its size. The worst of its rules decides."""

    factor: int = 1
    """How many times as much an exact plan may cost and still win."""
    nodes: int = 0

    @classmethod
    def of(cls, rule: Rule, assumptions: Sequence[str] = ()) -> Handicap:
        factor = _APPROXIMATE if rule.error_bound else _CONDITIONAL if rule.condition or assumptions else 1
        is_drastic = any(isinstance(each, Drastic) for each in (rule.condition, *assumptions))
        return cls(factor, _LAST_RESORT_NODES * (rule.fallback or is_drastic) + rule.handicap)

    def worst(self, other: Handicap) -> Handicap:
        return Handicap(max(self.factor, other.factor), max(self.nodes, other.nodes))

    def score(self, cost: float) -> float:
        """Plans are ranked by this."""
        return (cost + _HEAD_START + self.nodes) * self.factor


def is_provisional(node: Node) -> bool:
    """A computation of sizes or constants, or a sequence, may yet turn out to be unneeded."""
    output = node.output
    return output.sizes is not None or output.is_constant or output.container is not None


def least_cost(node: Node) -> int:
    """What a node adds to a plan at least, before it is known whether it is legal."""
    output = node.output
    return not (
        node.op in _MAY_VANISH or output.is_constant or output.container or output.known_dtype == "bool"
    )


def running_cost(nodes: Iterable[Node]) -> float:
    total = 0.0
    for node in nodes:
        arithmetic = _operations(node) * _GRAIN // _OPERATIONS_PER_NODE / _GRAIN
        total += (1 + arithmetic) * (_POWER if node.op == "Pow" else 1)
        for graph in node.graphs:
            total += running_cost(each for each in graph.nodes if each.alive)
    return total


def storage_cost(old: Node, nodes: Sequence[Node], results: Sequence[Value | None]) -> float:
    """For the constants that the replacement adds, less those that only the old node needed."""
    read = {value for node in nodes for value in node.inputs}.union(filter(None, results))
    added = _stored_bytes(read.difference(old.inputs))
    if added * _GRAIN < _BYTES_PER_NODE:
        return 0
    freed = _stored_bytes({each for each in old.inputs if each not in read and each.uses == 1})
    return max(added - freed, 0) * _GRAIN // _BYTES_PER_NODE / _GRAIN


def _stored_bytes(values: Iterable[Value]) -> int:
    return sum(value.weight.nbytes for value in values if value.weight and value.is_initializer)


def _operations(node: Node) -> int:
    written = sum(map(_elements, node.outputs))
    return written * (_OPERATIONS_PER_ELEMENT + _terms_per_element(node))


def _terms_per_element(node: Node) -> int:
    if node.op == "MatMul":
        return _product((node.inputs[0].known_shape or ())[-1:])
    if node.op == "Gemm":
        return _product((node.inputs[0].known_shape or ())[1 - node.attr("transA", 0) :][:1])
    if node.op in ("Conv", "ConvTranspose"):
        return _product((node.inputs[1].known_shape or ())[1:])
    return math.prod(node.attrs.get("kernel_shape", ())) if not node.domain else 1


def _elements(value: Value) -> int:
    return _product(value.known_shape or ())


def _product(dims: Iterable[object]) -> int:
    return math.prod([dim if isinstance(dim, int) else _SYMBOLIC_SIZE for dim in dims])
