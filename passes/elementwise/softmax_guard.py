"""The `Where(IsNaN(p), 0, p)` that PyTorch puts after the Softmax of attention, to zero the rows that are all -inf."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from legalize.analysis.facts import is_provable
from legalize.analysis.op_facts import UNKNOWN, Facts, between
from legalize.ir.builder import Builder
from legalize.ir.decline import Decline, require
from legalize.ir.faults import OPERATOR
from legalize.ir.graph import Node, Value
from legalize.passes.elementwise._operands import number_beside
from legalize.rewrite.rules import ANY, Drastic, Pass

PASS = Pass("softmax-guard", "Drop or rewrite the guard against NaN after the Softmax of attention")

_TEST_NODES = 4
"""What the IsNaN takes once rewritten. It goes with the guard, which a plan's cost does not see."""
_PRODUCTS = ("MatMul", "Gemm", "Einsum")
_LARGEST_PRODUCT = 1e30
"""Added to the lowest float32, so much rounds away."""


@PASS.rule(
    "Where",
    fixes=ANY,
    condition="the products in the scores of a guarded Softmax are finite",
    handicap=-_TEST_NODES,
)
def drop_idle_softmax_guard(b: Builder, node: Node) -> Value:
    """Leave out the guard where the mask provably leaves a score in each row."""
    softmax = _guarded_softmax(node)
    require(_has_finite_score(softmax.inputs[0], _row_axes(softmax)))
    return softmax.output


@PASS.rule("Where", condition="the scores of a guarded Softmax hold no NaN and no +inf")
def guard_softmax_by_scores(b: Builder, node: Node) -> Value:
    """Where(IsNaN(p), 0, p) after Softmax zeroes the rows whose scores are all -inf, so find those."""
    softmax = _guarded_softmax(node)
    weights, scores = softmax.output, softmax.inputs[0]
    # Halving sets the lowest finite score apart from -inf, which some targets reduce to just that.
    lowest = float(np.finfo(np.float32 if scores.dtype.itemsize >= 4 else scores.dtype).min)
    best = b.ReduceMax(b.Mul(scores, 0.5), axes=_row_axes(softmax), keepdims=1)
    live = b.Ceil(b.Clip(b.Sub(best, 0.75 * lowest), min=0, max=1))
    live = b.Add(b.Clip(scores, min=0, max=0), live)  # takes its shape from where there is no NaN
    return b.Mul(b.Pow(weights, live), live)


@PASS.rule(
    "Where",
    fixes=OPERATOR,
    condition=Drastic("no row of a guarded Softmax is masked entirely with -inf"),
)
def drop_softmax_guard(b: Builder, node: Node) -> Value:
    """Leave out the `Where(IsNaN(p), 0, p)` that exporters put after the Softmax of attention."""
    return _guarded_softmax(node).output


def _guarded_softmax(node: Node) -> Node:
    condition, zero, weights = node.inputs
    test, softmax = condition.producer, weights.producer
    require(test and test.op == "IsNaN" and test.inputs[0] is weights and number_beside(zero, weights) == 0)
    if softmax is None or softmax.op != "Softmax":
        raise Decline()
    return softmax


def _row_axes(softmax: Node) -> Sequence[int]:
    axis = softmax.axis()
    return [axis] if softmax.version >= 13 else range(axis, softmax.inputs[0].rank)


def _has_finite_score(scores: Value, axes: Sequence[int]) -> bool:
    """Whether each row has one: all are finite, or a constant mask of -inf leaves one that is."""
    if _is_finite(scores):
        return True
    node = scores.producer
    if node is None or node.op not in ("Add", "Where"):
        return False
    for kept, mask in (node.inputs[-2:], node.inputs[:-3:-1]):
        if not (mask.is_constant and (mask.array() < np.inf).all() and _is_finite(kept)):
            continue
        if node.op == "Add":
            return _is_in_each_row(mask.array() == 0, scores.rank, axes)
        if (condition := node.inputs[0]).is_constant:
            return _is_in_each_row(condition.array() == (kept is node.inputs[1]), scores.rank, axes)
    return False


def _is_in_each_row(chosen: np.typing.NDArray[np.bool_], rank: int, axes: Sequence[int]) -> bool:
    return bool(chosen.reshape((1,) * (rank - chosen.ndim) + chosen.shape).any(tuple(axes)).all())


def _is_finite(scores: Value) -> bool:
    def granted(value: Value) -> Facts:
        is_product = value.producer is not None and value.producer.op in _PRODUCTS
        return between(-_LARGEST_PRODUCT, _LARGEST_PRODUCT, is_whole=False) if is_product else UNKNOWN

    return is_provable(lambda facts: facts.is_finite, scores, granted)
