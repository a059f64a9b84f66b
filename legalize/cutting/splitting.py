"""Splitting a model into the largest front part that a target can take, and the rest."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from legalize.cutting.interface import can_be_declared, declare_as_inferred
from legalize.cutting.surgery import downstream, needed_for
from legalize.io.document import Document
from legalize.ir.exporting import export_model
from legalize.ir.graph import Graph, Model, Node, Value
from legalize.ir.loading import load
from legalize.ir.ordering import reads

Obstacles = Callable[[Document], Collection[str] | None]
"""The outputs of the nodes that keep a model from being legalized, by name. None if nothing does."""


@dataclass(frozen=True)
class Parts:
    front: Document
    rest: Document


def split(whole: Document, obstacles: Obstacles) -> Parts | None:
    """None if no node can be in front. The rest has all of the model's outputs, and passes on the front's."""
    model = load(whole)
    graph, nodes = model.graph, list(model.graph.walk())
    stuck, confined = set[Node](), set[Value]()
    front, border = whole, list(graph.outputs)
    while (names := obstacles(front)) is not None:
        blamed = {node for node in nodes if any(value.name in names for value in node.outputs)}
        # A node may only be at fault for being last. Then it stays, for the nodes in front that read it.
        last = {value for value in border if value.producer in blamed} if stuck else set()
        if not last and blamed <= stuck:
            return None
        confined |= last
        stuck |= blamed - {value.producer for value in last}
        if not (border := _border(graph, downstream(stuck, graph), confined)):
            return None
        declare_as_inferred(border, graph)
        front = _part(model, [], border)
    return Parts(front, _part(model, border, graph.outputs))


def _border(graph: Graph, behind: Collection[Node], confined: Collection[Value]) -> list[Value]:
    """The tensors that pass from the front to the rest. What cannot pass, the rest computes for itself."""

    def can_pass(value: Value) -> bool:
        is_data = value.sizes is None and not value.is_constant and value.container is None
        return is_data and can_be_declared(value) and value not in confined

    needed, border = set(graph.outputs), list[Value]()
    for node in reversed(graph.nodes):
        wanted = [value for value in node.outputs if value in needed]
        if wanted and (node in behind or not all(map(can_pass, wanted))):
            needed.update(reads(node))
        else:
            border += reversed(wanted)
    return border[::-1]


def _part(model: Model, given: list[Value], outputs: list[Value]) -> Document:
    """What computes the outputs from the given tensors and from the model's inputs."""
    graph, sources = model.graph, {value.producer for value in given} - {None}
    nodes, needed = needed_for(outputs, [node for node in graph.nodes if node not in sources])
    inputs = [value for value in dict.fromkeys([*given, *graph.inputs]) if value in needed]
    part = replace(model, unused_initializers=set())
    part.graph = Graph([each for each in inputs if not each.is_initializer], nodes, outputs, graph.proto)
    return export_model(part)
