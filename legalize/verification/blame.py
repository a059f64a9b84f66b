"""The error for a rewrite that changed the results, with the files that reproduce it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from legalize._errors import VerificationError
from legalize.ir.exporting import export_region
from legalize.ir.graph import Value
from legalize.rewrite.steps import Step
from legalize.verification.given_inputs import npz_bytes

CANNOT_RUN = "the replacement cannot run"


class UnmetCondition(VerificationError):
    """A rule went wrong on values that it makes no promise for, and that the model does hold."""


@dataclass(frozen=True)
class Culprit:
    """The rule whose own output is wrong, and the values on which it is."""

    step: Step
    inputs: Mapping[Value, Any]
    detail: str

    def error(self, is_excused: bool = False, values: str = "") -> VerificationError:
        rule, node = self.step.rule, self.step.before
        message = f"rule {rule.name} of pass {rule.pass_name} changed {node.op} '{node.label}': {self.detail}"
        return (UnmetCondition if is_excused else VerificationError)(
            message + f", on {values}" * bool(values),
            pass_name=rule.pass_name,
            rule=rule.name,
            reproducer=_reproducer(self.step, self.inputs),
        )

    @property
    def is_out_of_range(self) -> bool:
        """Whether the rule's condition can be taken to rule these values out."""
        reads = self.step.before.reads()
        arrays = (value.array() if value.is_constant else self.inputs.get(value) for value in reads)
        return self.step.is_conditional and (
            self.detail.startswith(CANNOT_RUN) or not _all_below(arrays, 2**22)
        )

    @property
    def has_non_finite_inputs(self) -> bool:
        reads = (value for value in self.step.before.reads() if not value.is_constant)
        return not _all_below(map(self.inputs.get, reads), math.inf)


def rounds_to_levels(step: Step) -> bool:
    """Whether a whole step of difference may come from the last digits of rules that are all right."""
    return any(node.op in ("Round", "QuantizeLinear") for each in step.walk() for node in each.built.nodes)


def _all_below(arrays: Iterable[Any], magnitude: float) -> bool:
    numbers = (each for each in arrays if isinstance(each, np.ndarray) and each.dtype.kind in "fiu")
    return all((np.abs(each, dtype=float) < magnitude).all() for each in numbers)


def _reproducer(step: Step, inputs: Mapping[Value, Any]) -> dict[str, bytes]:
    pairs = [
        (old, new) for old, new in zip(step.before.outputs, step.built.results, strict=True) if old and new
    ]
    opset = max((node.version for node in step.built.nodes if not node.domain), default=step.before.version)
    before = export_region(
        [step.before], [old for old, _ in pairs], opset if step.before.domain else step.before.version
    )
    after = export_region(step.built.nodes, [new for _, new in pairs], opset)
    names = {each.name for model in (before, after) for each in model.graph.input}
    arrays = {
        value.name: array
        for value, array in inputs.items()
        if value.name in names and isinstance(array, np.ndarray)
    }
    return {
        "before.onnx": before.SerializeToString(),
        "after.onnx": after.SerializeToString(),
        "inputs.npz": npz_bytes(arrays),
    }
