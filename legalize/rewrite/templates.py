"""A whole plan, kept so that it can be stamped out for other nodes without asking a rule or the target.

That is only sound if the plan followed from the node alone. So none is kept that involves a weight, a subgraph, a
size that depends on the data or a user's rule, or for which anybody looked past the node's own operands.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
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


def particulars_of(node: Node) -> Hashable:
    """With its situation, all that can be learned about a node without a look at its neighbours."""
    operands = [*node.inputs, *node.outputs]
    return tuple(
        [
            (
                value.name and operands.index(value),
                value.producer_op or (value.name and value.weight is None and value),
                min(value.uses, _MANY_USES),
                value.output_of,
                contents_of(value),
            )
            for value in operands
        ]
    )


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
        own, steps = node.operands, list(plan.step.walk())
        if plan.pending or any(step.rule.pass_name == EXTRA_RULES for step in steps):
            return None
        if node.graphs or any(each.is_constant and not is_setting(each) for each in own):
            return None
        regions = [region for step in steps for region in (step.built, step.after)]
        nodes = [each for region in regions for each in region.nodes]
        written = [value for each in nodes for value in each.outputs]
        read = [value for each in nodes for value in each.inputs] + [
            v for each in regions for v in each.results
        ]
        constants = [value for value in read if value and value.is_constant]
        made = [value for value in dict.fromkeys([*constants, *written]) if value and value not in own]
        if any(each.source.graphs for each in nodes) or not all(map(_is_plain, (*own, *made))):
            return None
        return cls(plan, made)

    def stamp(self, node: Node, faults: Faults) -> Plan:
        before, old = freeze_node(node), self._step.before
        pairs = zip((*old.inputs, *old.outputs), (*before.inputs, *before.outputs), strict=True)
        copier = _Copier({theirs: ours for theirs, ours in pairs if theirs and ours})
        for value, blank in self._blanks.items():
            copy = copier.values[value] = Value(node.model.fresh_name(blank.stem))
            _, copy.known_dtype, copy.known_shape, copy.weight, copy.sizes = blank
        nodes = [copier.revive(each) for each in self._step.after.nodes]
        step = copier.step(self._step, before, faults)
        step.origin = node.origin
        return Plan(nodes, list(step.after.results), step, {}, self._handicap, self.score)


class _Copier:
    """Only the nodes that remain in the end are made again. The record of the others is enough to verify them."""

    def __init__(self, values: dict[Value, Value]) -> None:
        self.values = values
        self._nodes: dict[Node, Node] = {}

    def revive(self, node: FrozenNode) -> Node:
        inputs, outputs = (
            [each or Value("") for each in self._routed(side)] for side in (node.inputs, node.outputs)
        )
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
        return tuple([value and self.values.get(value, value) for value in values])


def _is_plain(value: Value) -> bool:
    is_typed = value.known_dtype is not None and value.known_shape is not None
    return is_typed and not is_large(value) and not any(map(depends_on_data, value.shape))
