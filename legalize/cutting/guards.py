"""Guards against NaN, which may go once the user vouches that none arises."""

from __future__ import annotations

from collections.abc import Iterator

from legalize.analysis.equal_shapes import same_shape
from legalize.analysis.facts import facts_of
from legalize.analysis.op_facts import Facts
from legalize.cutting.surgery import substitute
from legalize.ir.builder import Builder
from legalize.ir.faults import SYNTACTIC
from legalize.ir.graph import Graph, Model, Node, Value
from legalize.ir.ordering import discard_unused
from legalize.targets.legality import node_faults
from legalize.targets.target import Target

_NO_NAN = Facts(may_be_nan=False)


def drop_guards(model: Model, target: Target) -> int:
    """Take out the choices, and then the tests, that only a NaN could turn. Returns how many went."""
    dropped = 0
    for graph, node, truth in unwanted_guards(model, target):
        b = Builder(model, node)
        if node.op == "Where":
            result = node.inputs[1 if truth else 2]
        else:
            result = b.Expand(b.constant(truth), shape=b.Shape(node.inputs[0]))
        substitute(graph, node, b, result)
        discard_unused(node.inputs)
        dropped += 1
    return dropped


def unwanted_guards(model: Model, target: Target) -> Iterator[tuple[Graph, Node, bool]]:
    """Those that the target objects to, last first, each with what its test always gives."""

    def objects_to(node: Node | None) -> bool:
        return node is not None and not node_faults(node, target).are_only(*SYNTACTIC)

    def search(graph: Graph) -> Iterator[tuple[Graph, Node, bool]]:
        for node in graph.nodes[::-1]:
            for body in node.graphs:
                yield from search(body)
            if not node.alive or node.domain or node.op not in ("Where", "IsNaN", "Equal"):
                continue
            test = node.inputs[0] if node.op == "Where" else node.output
            if (truth := _decided(test)) is None or not any(map(objects_to, (node, *_logic_of(test)))):
                continue
            if node.op != "Where" or same_shape(node.output, node.inputs[1 if truth else 2]):
                yield graph, node, truth

    return search(model.graph)


def _decided(test: Value) -> bool | None:
    """What a test gives in the absence of NaN, if only that decides it."""
    vouched, plain = facts_of(test, granted=lambda _: _NO_NAN), facts_of(test)
    return bool(vouched.low) if vouched.low == vouched.high and plain.low != plain.high else None


def _logic_of(test: Value) -> list[Node]:
    """The nodes that compute a truth value from numbers."""
    found = [test.producer] if test.producer else []
    for node in found:
        sources = (value.producer for value in node.inputs if value.known_dtype == test.known_dtype)
        found += [each for each in sources if each and each not in found]
    return found
