"""Sorting nodes and finding dead ones, without recursion on the graph's depth."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter

from legalize._errors import InvalidModelError
from legalize.ir.graph import Graph, Node, Value

_USES = attrgetter("uses")


def reads(node: Node) -> Iterator[Value]:
    """The inputs of a node and of the nodes in its subgraphs."""
    yield from node.inputs
    for graph in node.graphs:
        for inner in graph.walk():
            yield from inner.inputs


def in_running_order(nodes: Sequence[Node]) -> list[Node]:
    """Producers before their users. Nodes that are in order stay as they are."""
    if _are_in_order(nodes):
        return list(nodes)
    pending, started, ordered = set(nodes), set[Node](), []
    for root in nodes:
        stack = [root]
        while stack:
            node = stack[-1]
            if node not in pending:
                stack.pop()
                continue
            waiting = [
                value.inputs[0] for value in reads(node) if value.inputs and value.inputs[0] in pending
            ]
            if not waiting:
                pending.remove(node)
                ordered.append(stack.pop())
                continue
            started.add(node)
            if looped := next((each for each in waiting if each in started), None):
                raise InvalidModelError(f"the graph has a cycle: {looped} depends on its own output")
            stack += reversed(waiting)
    return ordered


def _are_in_order(nodes: Sequence[Node]) -> bool:
    needed: set[Value] = set()
    for node in nodes:
        needed.update(reads(node) if node.graphs else node.inputs)
        if not needed.isdisjoint(node.outputs):
            return False
    return True


def is_unused(node: Node) -> bool:
    return not any(map(_USES, node.outputs))


def discard_unused(values: Iterable[Value]) -> None:
    """Remove the producers that these values' loss of a use has left without purpose, and theirs in turn."""
    pending = list(values)
    while pending:
        node = pending.pop().producer
        if node is not None and node.alive and is_unused(node):
            pending += node.discard()


def dead_nodes(graph: Graph) -> list[Node]:
    """The nodes that no output depends on, last first."""
    needed, dead = set(graph.outputs), []
    for node in reversed(graph.nodes):
        if node.alive and needed.isdisjoint(node.outputs):
            dead.append(node)
        elif node.alive:
            needed.update(reads(node))
            dead += [inner for subgraph in node.graphs for inner in dead_nodes(subgraph)]
    return dead
