"""Telling early that a model cannot do without a pin, which spares its refusal most of the rewriting."""

from __future__ import annotations

from collections.abc import Container, Sequence
from contextlib import suppress

from legalize.ir.decline import Decline
from legalize.ir.faults import SYNTACTIC, Faults
from legalize.ir.graph import Node
from legalize.ir.sizes import leaves
from legalize.rewrite.planner import Planner
from legalize.rewrite.rules import Rule
from legalize.targets.legality import node_faults
from legalize.targets.target import Target

_FEWEST_NODES = 100
"""A smaller model is soon rewritten to the end, and its refusal can then list every node."""


class Lookahead:
    """Asks all rules at once, whatever their phase, and splices nothing in."""

    def __init__(self, target: Target, rules: Sequence[Rule]) -> None:
        self._target, self._planner = target, Planner(target, rules)
        self._planner.allow_detours()
        self._movable = set[Node]()
        """Seen to have a plan. What follows them waits until they are rewritten, without asking again."""

    def needs_pin(self, node: Node, faults: Faults, decline: Decline, legal: Container[Node | None]) -> bool:
        """Whether the node has no plan for want of an input's size, and no rewrite is left that could change that.

        Only a rewrite of a node before it could give it other faults, and only one of its users could do without it.
        """
        sizes = (*decline.sizes, *(size for fault in faults for size in fault.sizes))
        wants_size = any(atom.kind == "input" for size in sizes for atom in leaves(size))
        # A computation of sizes goes as a whole, once its last user is rewritten.
        computes_data = all(value.sizes is None and not value.is_constant for value in node.outputs)
        is_large = len(node.model.graph.nodes) >= _FEWEST_NODES
        if not (wants_size and computes_data and is_large) or faults.are_only(*SYNTACTIC):
            return False
        doubtful = [each for each in _lineage(node) if each not in legal]
        if not self._movable.isdisjoint(doubtful):
            return False
        self._planner.forget()
        if not all(map(self._stays, reversed(doubtful))):
            return False
        return any(value.output_of or any(map(self._stays, value.users)) for value in node.outputs)

    def _stays(self, node: Node) -> bool:
        """Whether it will be there in the end, at most spelled differently."""
        if node.graphs:
            return False
        if (faults := node_faults(node, self._target)).are_only(*SYNTACTIC):
            return True
        first, last = self._planner.candidates(node, faults)
        if first or last:
            with suppress(Decline):
                self._planner.plan(node, faults, [*first, *last]).discard()
                self._movable.add(node)
                return False
        return True


def _lineage(node: Node) -> list[Node]:
    """The node and all that it depends on, the nearest first."""
    found, seen = [node], {node}
    for each in found:
        for value in each.inputs:
            if (source := value.producer) and source not in seen:
                seen.add(source)
                found.append(source)
    return found
