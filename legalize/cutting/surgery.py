"""The two edits that every cut is made of. They leave the counts of uses stale: export the model afterwards."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from legalize.ir.builder import Builder
from legalize.ir.graph import Graph, Node, Value
from legalize.ir.ordering import reads


def needed_for(values: Iterable[Value], nodes: Sequence[Node]) -> tuple[list[Node], set[Value]]:
    """Those of the nodes that the values depend on, in order, and all that they read."""
    needed, kept = set(values), []
    for node in reversed(nodes):
        if node.alive and not needed.isdisjoint(node.outputs):
            kept.append(node)
            needed.update(reads(node))
    return kept[::-1], needed


def downstream(sources: Collection[Node | None], graph: Graph) -> set[Node]:
    """The graph's nodes that are among the sources, hold one in a subgraph, or depend on such a node."""
    reached = set[Node]()
    for node in (each for each in graph.nodes if each.alive):
        holds_one = node in sources or any(each in sources for body in node.graphs for each in body.walk())
        if holds_one or any(value.producer in reached for value in reads(node)):
            reached.add(node)
    return reached


def substitute(graph: Graph, node: Node, b: Builder, result: Value) -> None:
    """Put what the builder wrote in the place of a node with one output."""
    old = node.output
    if old.output_of is not None:
        list.clear(old.inputs)
        b.copy(result, old)
    else:
        for user in old.users:
            user.replace_uses({old: result})
    position = graph.nodes.index(node)
    graph.nodes[position : position + 1] = b.nodes
    node.discard()
