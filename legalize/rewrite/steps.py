"""The record of what was rewritten, frozen so that it can be verified and shown."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from legalize.ir.faults import Faults
from legalize.ir.graph import Node, Value
from legalize.ir.programs import FrozenNode
from legalize.rewrite.rules import Rule


@dataclass(slots=True, eq=False)
class Region:
    """Nodes, and the value among them that stands for each output of the node that they replace."""

    nodes: Sequence[FrozenNode]
    results: Sequence[Value | None]


@dataclass(slots=True, eq=False)
class Step:
    """One application of a rule."""

    rule: Rule
    before: FrozenNode
    built: Region
    """What the rule wrote."""
    nested: Sequence[Step]
    """The steps that made those nodes legal in turn."""
    after: Region
    """What remained in the end."""
    assumptions: Sequence[str]
    origin: Node | None
    faults: Faults
    """What the target objected to."""
    known: Sequence[Value] = field(init=False)
    """The inputs whose contents the rule could see. Later rewrites may hide them again."""
    borrowed: Sequence[Value] = field(init=False)
    """The run-time values whose contents the new nodes read, although the old one did not."""

    def __post_init__(self) -> None:
        own = self.before.reads()
        self.known = tuple([each for each in own if each.weight is not None or each.sizes is not None])
        outer = self._read_from_outside([node for node in self.after.nodes if node.op != "Shape"])
        self.borrowed = tuple([each for each in outer if each.weight is None and each not in own])

    def walk(self) -> Iterator[Step]:
        yield self
        for step in self.nested:
            yield from step.walk()

    @property
    def error_bound(self) -> float:
        return sum(step.rule.error_bound for step in self.walk())

    @property
    def is_conditional(self) -> bool:
        """Whether its own rule promises less than to be right on all values."""
        return bool(self.rule.condition or self.assumptions)

    def reads(self) -> list[Value]:
        """What the old node and the new ones take from outside."""
        return list(dict.fromkeys(self.before.reads() + self._read_from_outside(self.after.nodes)))

    def _read_from_outside(self, readers: Sequence[FrozenNode]) -> list[Value]:
        """What some of the new nodes read, and the results, less what the new nodes compute."""
        made: set[Value | None] = set()
        for node in self.after.nodes:
            made.update(node.outputs)
        read = [value for node in readers for value in node.reads()]
        return [value for value in (*read, *self.after.results) if value and value not in made]
