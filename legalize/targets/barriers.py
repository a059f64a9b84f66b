"""Two ops that a target gets wrong where one reads the other."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from legalize.ir.faults import ADJACENT, Fault
from legalize.ir.graph import Node, Value
from legalize.targets.entries import Table
from legalize.targets.forms import names_in


@dataclass(frozen=True)
class Barrier:
    after: str
    before: str
    through: tuple[str, ...] = ()
    """The ops that do not keep them apart, because the backend drops them before it fuses."""
    shared: bool = False
    """Whether it is only needed where the tensor between them has another reader, or is returned."""

    @property
    def table(self) -> Table:
        optional = {"through": list(self.through), "shared": self.shared}
        return {"after": self.after, "before": self.before} | {
            k: each for k, each in optional.items() if each
        }

    def __str__(self) -> str:
        where = ", whose result is used elsewhere too" * self.shared
        return f"{self.before} right after {self.after}{where}"

    def faults(self, node: Node) -> list[Fault]:
        """The node is of the later op. A fault's actual value lists the inputs that must be kept apart."""
        if positions := [at for at, value in enumerate(node.inputs) if self._is_needed_at(value)]:
            return [Fault(ADJACENT.of(self.after), f"the target rules out {self}", node, positions)]
        return []

    def _is_needed_at(self, value: Value) -> bool:
        is_shared = False
        while (producer := value.producer) is not None and not value.is_constant:
            is_shared |= value.uses > 1
            if producer.qualified_op == self.after:
                return is_shared or not self.shared
            if producer.qualified_op not in self.through or not producer.inputs:
                break
            value = producer.inputs[0]
        return False


def barriers_of(table: Table) -> Iterator[Barrier]:
    """One for each pair of the ops that a `[[barrier]]` table names."""
    for after, before in product(names_in(table["after"]), names_in(table["before"])):
        yield Barrier(after, before, tuple(table.get("through", ())), table.get("shared", False))
