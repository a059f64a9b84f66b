"""A whole plan, kept so that it can be stamped out for other nodes without asking a rule or the target.

That is only sound if the plan followed from the node alone. So none is kept that involves a weight, a subgraph, a
size that depends on the data or a user's rule, or for which anybody looked past the node's own operands.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from legalize._schemas import DType
from legalize.executor.program import Instruction
from legalize.executor.registry import Array
from legalize.io.weights import Weight
from legalize.ir.emitter import is_large
from legalize.ir.faults import Faults
from legalize.ir.graph import Node, Value
from legalize.ir.programs import FrozenNode, freeze_node
from legalize.ir.sizes import Shape
from legalize.rewrite.plans import Plan
from legalize.rewrite.rules import EXTRA_RULES
from legalize.rewrite.situations import contents_of, depends_on_data, is_setting
from legalize.rewrite.steps import Region, Step

_MANY_USES = 3


def particulars_of(node: Node) -> Hashable | None:
    """With its situation, all that can be learned about a node without a look at its neighbours.

    None if there is more to it, such as a weight.
    """
    operands, particulars = [*node.inputs, *node.outputs], list[Hashable]()
    for value in operands:
        if not value.name:
            particulars.append(None)
        elif not _is_plain(value) or (value.weight is not None and not is_setting(value)):
            return None
        else:
            source = value.producer_op or (value.weight is None and value)
            uses = min(value.uses, _MANY_USES)
            particulars.append((operands.index(value), source, uses, value.output_of, contents_of(value)))
    return None if node.graphs else tuple(particulars)


def looks_past(node: Node) -> int:
    """It grows whenever somebody asks what computes or what reads one of the node's operands."""
    return sum([value.looks for value in (*node.inputs, *node.outputs)])


class _Blank(NamedTuple):
    """A value that the plan made, as it was then. Splicing and inference change the value itself."""

    stem: str
    dtype: DType | None
    shape: Shape | None
    weight: Weight | None
    sizes: Array | None


class Template:
    def __init__(self, plan: Plan, made: Iterable[Value]) -> None:
        self.rule, self.score = plan.step.rule, plan.score
        self._step, self._handicap = plan.step, plan.handicap
        self._blanks = {
            each: _Blank(
                each.name.rpartition("_")[0], each.known_dtype, each.known_shape, each.weight, each.sizes
            )
            for each in made
        }

    @classmethod
    def of(cls, node: Node, plan: Plan) -> Template | None:
        """None if the plan may be wrong for another node of the same situation and particulars."""
        steps = list(plan.step.walk())
        if plan.pending or any(step.rule.pass_name == EXTRA_RULES for step in steps):
            return None
        regions = [region for step in steps for region in (step.built, step.after)]
        if any(each.source.graphs for region in regions for each in region.nodes):
            return None
        own = node.operands
        made = dict.fromkeys(value for region in regions for value in _defined(region) if value not in own)
        return cls(plan, made) if all(_is_plain(each) and not is_large(each) for each in made) else None

    def stamp(self, node: Node, faults: Faults) -> Plan:
        before, old = freeze_node(node), self._step.before
        copier = _Copier(
            dict(zip((*old.inputs, *old.outputs), (*before.inputs, *before.outputs), strict=True))
        )
        for value, blank in self._blanks.items():
            copy = copier.values[value] = Value(node.model.fresh_name(blank.stem))
            _, copy.known_dtype, copy.known_shape, copy.weight, copy.sizes = blank
        nodes = [copier.revive(each) for each in self._step.after.nodes]
        step = copier.step(self._step, before, faults)
        step.origin = node.origin
        return Plan(nodes, list(step.after.results), step, {}, self._handicap, self.score)


class _Copier:
    """Only the nodes that remain in the end are made again. The record of the others is enough to verify them."""

    def __init__(self, values: dict[Value | None, Value | None]) -> None:
        self.values = values
        self._nodes: dict[Node, Node] = {}

    def revive(self, node: FrozenNode) -> Node:
        inputs = [each or Value("") for each in self._routed(node.inputs)]
        outputs = [each or Value("") for each in self._routed(node.outputs)]
        copy = Node(node.source.model, node.op, node.version, node.attributes, inputs, outputs, node.domain)
        self._nodes[node.source] = copy
        return copy

    def step(self, step: Step, before: FrozenNode, faults: Faults) -> Step:
        built = self._region(step.built)
        after = built if step.after is step.built else self._region(step.after)
        nested = tuple([self.step(each, self._frozen(each.before), each.faults) for each in step.nested])
        return Step(step.rule, before, built, nested, after, step.assumptions, None, faults)

    def _region(self, region: Region) -> Region:
        return Region([self._frozen(each) for each in region.nodes], self._routed(region.results))

    def _frozen(self, node: FrozenNode) -> FrozenNode:
        inputs, outputs = self._routed(node.inputs), self._routed(node.outputs)
        label, source = next(filter(None, outputs)).name, self._nodes.get(node.source, node.source)
        return Instruction(
            node.op, node.version, node.attributes, inputs, outputs, node.domain, label, source
        )

    def _routed(self, values: Sequence[Value | None]) -> tuple[Value | None, ...]:
        """What is neither the node's nor the plan's own is an input of the model, and the same for every node."""
        return tuple(map(self.values.get, values, values))


def _defined(region: Region) -> Iterator[Value]:
    """The constants that it has, and the values that it computes."""
    yield from (value for value in region.results if value and value.is_constant)
    for node in region.nodes:
        yield from (value for value in node.reads() if value.is_constant)
        yield from filter(None, node.outputs)


def _is_plain(value: Value) -> bool:
    shape = value.known_shape
    return value.known_dtype is not None and shape is not None and not depends_on_data(*shape)
