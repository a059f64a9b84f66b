"""If."""

from __future__ import annotations

from legalize.analysis.equal_shapes import same_shape
from legalize.ir.builder import Builder
from legalize.ir.decline import Decline, require
from legalize.ir.graph import Node, Value
from legalize.passes.control_flow._subgraphs import needed, require_harmless, sizes_behind
from legalize.rewrite.rules import ANY, Pass

PASS = Pass("branches", "Inline branches, or compute both")

_BRANCHES = ("then_branch", "else_branch")


@PASS.rule("If", fixes=ANY)
def inline_taken_branch(b: Builder, node: Node) -> list[Value | None]:
    """Keep only the branch that a constant condition takes."""
    require(node.inputs[0].is_constant)
    return needed(node, inline_branch(b, node))


@PASS.rule("If")
def select_between_branches(b: Builder, node: Node) -> list[Value | None]:
    """Compute both branches, and choose between their results with Where."""
    if sizes := sizes_behind(node.inputs[0]):
        raise Decline("its condition depends on a symbolic size", sizes)
    for name in _BRANCHES:
        require_harmless(node.attrs[name])
    pairs = list(zip(*(b.inline(node.attrs[name]) for name in _BRANCHES), strict=True))
    require(
        all(same_shape(*pair) for old, pair in zip(node.outputs, pairs, strict=True) if old.uses),
        "its condition is only known at run time, and its branches give different shapes",
    )
    return [
        _chosen(b, node.inputs[0], *pair) if old.uses else None
        for old, pair in zip(node.outputs, pairs, strict=True)
    ]


def _chosen(b: Builder, condition: Value, if_true: Value, if_false: Value) -> Value:
    """The condition has one element and any rank. It keeps that where it can, since rank 0 is hard to reach."""
    rank = len(if_true.known_shape or ())
    return b.Where(b.reshape(condition, [1] * min(len(condition.known_shape or ()), rank)), if_true, if_false)


def inline_branch(b: Builder, node: Node) -> list[Value]:
    return b.inline(node.attrs["then_branch" if node.inputs[0].array().all() else "else_branch"])
