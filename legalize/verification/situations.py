"""What a rewrite's results depend on. A model repeats its layers, and one trial speaks for all that are alike."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterator

from legalize.analysis.constants import is_random
from legalize.analysis.traits import ELEMENTWISE
from legalize.ir.graph import Graph, Value
from legalize.ir.programs import FrozenNode
from legalize.ir.sizes import Dim, leaves
from legalize.rewrite.situations import attributes_of, contents_of
from legalize.rewrite.steps import Step
from legalize.verification.premises import Premises

_ANCESTORS_SEARCHED = 64


def situation(step: Step, premises: Premises) -> Hashable:
    """Equal for steps that differ only in their names and their weights, which real activations check."""
    numbers: dict[Value, int] = {}

    def describe(value: Value | None) -> Hashable:
        if value is None or value in numbers:
            return value and numbers[value]
        numbers[value] = len(numbers)
        facts = None if value.is_constant else premises.of(value)
        return value.known_dtype, value.known_shape, contents_of(value), facts

    def describe_node(node: FrozenNode) -> Hashable:
        attributes = attributes_of(node.attributes)
        return node.op, node.version, node.domain, attributes, *map(describe, (*node.inputs, *node.outputs))

    rules = tuple((each.rule, each.is_conditional) for each in step.walk())
    return rules, *map(describe_node, (step.before, *step.after.nodes)), *map(describe, step.after.results)


def made_of_sizes(graph: Graph) -> set[Value]:
    """The values that depend on the sizes of the inputs, but not on their contents."""
    found: set[Value] = set()
    for node in graph.walk():
        is_known = (value.absent or value.is_constant or value in found for value in node.inputs)
        if node.op in ("Shape", "Size") or (all(is_known) and not node.graphs and not is_random(node)):
            found.update(value for value in node.outputs if not value.is_constant)
    return found


def is_self_contained(step: Step, of_sizes: Container[Value]) -> bool:
    """Whether the replacement is meant for whatever its node is given.

    It is not if it looks past an input, to what that was made from, or knows an input without reading it.
    """
    own = set(step.before.reads())
    unread = own.difference(step.after.results, *[node.reads() for node in step.after.nodes])
    for value in unread:
        if value in of_sizes and value.sizes is None:
            return False
        behind = () if value.is_constant else (own - unread).intersection(_made_from(value))
        if not all(each.is_constant for each in behind):
            return False  # behind one input it found another
    return not step.borrowed and all(value.is_constant or value.sizes is not None for value in step.known)


def _made_from(value: Value) -> list[Value]:
    """Its nearest ancestors."""
    found = [value]
    for each in found:
        if each.producer is not None and len(found) < _ANCESTORS_SEARCHED:
            found += each.producer.inputs
    return found


def is_pointwise(step: Step) -> bool:
    """Whether each element is computed alone, so that no length can matter."""
    return all(node.op in ELEMENTWISE for node in (step.before, *step.after.nodes))


def symbols_of(step: Step) -> list[str] | None:
    """The sizes of the model's inputs that its inputs' sizes follow from. None if some follow from the data."""
    values = [value for value in step.reads() if not value.is_constant]
    if any(value.known_shape is None for value in values):
        return None
    atoms = dict.fromkeys(atom for value in values for dim in _dims(value) for atom in leaves(dim))
    return [atom.name for atom in atoms] if all(atom.kind == "input" for atom in atoms) else None


def _dims(value: Value) -> Iterator[Dim]:
    yield from value.shape
    yield from () if value.sizes is None else value.sizes.flat
