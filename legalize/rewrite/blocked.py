"""A refusal that still has its graph, so that a way out can be looked for."""

from __future__ import annotations

from collections.abc import Sequence

from legalize._errors import UnsupportedError, Violation
from legalize.ir.faults import Fault
from legalize.ir.sizes import Dim
from legalize.rewrite.manager import PassManager
from legalize.rewrite.refusal import explain


class Blocked(UnsupportedError):
    def __init__(self, manager: PassManager, faults: Sequence[Fault]) -> None:
        self.model, self.target, self.declines = manager.model, manager.target, manager.declines
        self.faults = faults
        super().__init__(f"the model cannot be legalized for {self.target.name}", self.explained())

    @property
    def origins(self) -> set[str]:
        """The nodes of the loaded model that have no legal form, by the names of their outputs."""
        nodes = (fault.node.origin or fault.node for fault in self.faults if fault.node)
        return {value.name for node in nodes for value in node.outputs if value.name}

    @property
    def sizes(self) -> list[Dim]:
        """The symbolic sizes that stand in the way."""
        declined = (self.declines[fault.node].sizes for fault in self.faults if fault.node in self.declines)
        return [size for sizes in (*(each.sizes for each in self.faults), *declined) for size in sizes]

    def explained(self, cure: str = "") -> list[Violation]:
        return explain(self.model, self.faults, self.declines, cure)
