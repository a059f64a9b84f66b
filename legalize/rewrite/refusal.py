"""Turning the faults that remain into violations that say what to do."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import onnx

from legalize._errors import Violation
from legalize.io.opsets import all_nodes
from legalize.ir.decline import Decline
from legalize.ir.faults import DTYPE, MAX_RANK, OPERATOR, SYNTACTIC, Fault
from legalize.ir.graph import Model, Node, Value
from legalize.ir.sizes import Dim, Size, leaves


def violation(fault: Fault, *, fixable: bool = False, advice: str = "") -> Violation:
    node = fault.node and (fault.node.origin or fault.node)
    label, op = (node.label, node.op) if node else ("", "")
    return Violation(code=fault.code, reason=fault.reason, node=label, op=op, fixable=fixable, advice=advice)


def in_users_terms(violations: Iterable[Violation], source: onnx.ModelProto) -> list[Violation]:
    """A node that inlining, a repair or a cut made goes unnamed."""
    nodes = all_nodes(source.graph.node)
    own = {(each.op_type, name) for each in nodes for name in (each.name, *each.output)}
    named = (each if (each.op, each.node) in own else replace(each, op="", node="") for each in violations)
    return list(dict.fromkeys(named))


def explain(
    model: Model, faults: Sequence[Fault], declines: Mapping[Node | None, Decline], cure: str = ""
) -> list[Violation]:
    """One violation per fault, leaving out those that are only still there because of another."""
    substantial = {fault.node for fault in faults if not any(map(fault.concerns, SYNTACTIC))}
    adapted = {(each.node.origin, each.feature): each for each in faults if each.node and _is_left_over(each)}
    in_the_dark = _left_in_the_dark(model, {fault.node for fault in faults})
    return [
        violation(fault, advice=advise(model, fault, declines.get(fault.node), cure))
        for fault in faults
        if not _is_left_over(fault) or fault in adapted.values()
        if not any(map(fault.concerns, SYNTACTIC)) or fault.node not in substantial
        if fault.node not in in_the_dark or _has_no_rule(fault, declines.get(fault.node))
    ]


def _has_no_rule(fault: Fault, decline: Decline | None) -> bool:
    return fault.concerns(OPERATOR) and not (decline and decline.reason)


def _is_left_over(fault: Fault) -> bool:
    """Whether it is that of an adapter, of which one node may leave several."""
    node = fault.node
    return node is not None and node.origin not in (None, node) and fault.feature in (MAX_RANK, DTYPE)


def _left_in_the_dark(model: Model, stuck: Collection[Node | None]) -> set[Node]:
    """The nodes that cannot know the shape of an input, because a stuck node before them hides it."""
    hidden, reached = set[Value](), set[Node]()
    for node in model.graph.walk():
        if not hidden.isdisjoint(node.inputs):
            reached.add(node)
        if node in stuck or node in reached:
            hidden.update(filter(_depends_on_data, node.outputs))
    return reached


def _depends_on_data(value: Value) -> bool:
    if value.known_shape is None:
        return True
    dims = (*value.shape, *(() if value.sizes is None else value.dims()))
    return any(atom.kind != "input" for dim in dims for atom in leaves(dim))


def advise(model: Model, fault: Fault, decline: Decline | None, cure: str = "") -> str:
    """`cure` is what has been seen to mend the whole model. Without one, a pin is only a hint."""
    decline = decline or Decline()
    cause = f"{decline.reason[:1].upper()}{decline.reason[1:]}. " * bool(decline.reason)
    if flags := shape_flags(model, decline.sizes or fault.sizes):
        is_cause = decline.sizes or not fault.sizes
        return (cause if is_cause else "") + (cure or f"Try {flags}, with your sizes filled in")
    if not cure and any(atom.kind != "input" for size in decline.sizes for atom in leaves(size)):
        return "A rewrite needs a size that is only known once the model runs, so no pin helps"
    if cure or cause:
        return cause + (cure or "Change this part of the model, or choose another target")
    return "No rule can rewrite it. Export the model without it, or pass a rule of your own"


def shape_flags(model: Model, sizes: Iterable[Dim]) -> str:
    """The flags that pin what these sizes depend on. Other symbolic dimensions keep their names."""
    needed = {atom for size in sizes for atom in leaves(size) if atom.kind == "input"}

    def spell(dim: Dim) -> str:
        if not isinstance(dim, Size):
            return str(dim)
        is_named = "[" not in str(dim)
        if dim.atom in needed:
            return f"<{dim if is_named else 'size'}>"
        return str(dim) if is_named else "?"

    shapes = {
        value.name: "<sizes>" if value.known_shape is None else ",".join(map(spell, value.shape))
        for value in model.graph.inputs
        if value.container is None
        if value.known_shape is None or any(atom in needed for dim in value.shape for atom in leaves(dim))
    }
    return " ".join(f"--input-shape {shlex.quote(name)}:{shape}" for name, shape in shapes.items())
