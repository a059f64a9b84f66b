"""Comparing one rewrite on one set of inputs: the node that was there against the nodes that took its place."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from legalize._schemas import DType
from legalize.executor.interpreter import ExecutionError, NotRunnableError
from legalize.executor.program import Program
from legalize.executor.registry import Array, find_kernel
from legalize.ir.graph import Value
from legalize.ir.programs import FrozenNode, load_constant
from legalize.rewrite.steps import Region, Step
from legalize.verification.blame import CANNOT_RUN, Culprit
from legalize.verification.comparison import (
    MATCHED,
    Comparison,
    Tolerance,
    Verdict,
    is_identical,
    typical_size,
    worst,
)
from legalize.verification.overflow import may_overflow, undefined_elements
from legalize.verification.running import BoundedInterpreter, jittered
from legalize.verification.samples import Recipe

Values = Mapping[Value, Any]

_ROUNDING_SHARE = 1e-3
"""The most that cancellation in one element may excuse in others, as a share of the inputs' typical size."""
_ROUNDING_TRIALS = 8
_JUMPING = {
    *("Floor", "Ceil", "Round", "Sign", "Mod", "ThresholdedRelu", "Shrink", "Hardmax", "Cast", "CastLike"),
    *("GridSample", "RoiAlign", "MaxRoiPool", "DynamicQuantizeLinear", "Unique", "If", "Loop", "Scan"),
}
"""Ops whose float result jumps. Rounding their input moves it far, at the very places where rules go wrong."""
_NEARLY_INFINITE = 1e35


@dataclass
class RegionChecker:
    tolerance: Tolerance
    recipe: Recipe
    random: np.random.Generator
    max_work: float = math.inf
    forgives_range: bool = False
    """Whether to excuse infinite results, and errors in the last digits of the largest input."""
    work: int = field(default=0, init=False)

    def compare(
        self,
        step: Step,
        region: Region,
        inputs: Values,
        expected: Sequence[Any] | None = None,
        keep: Sequence[Value] = (),
    ) -> tuple[Comparison, list[Any]]:
        """The verdict, and the contents of the `keep` values. `expected` is the old node's result, if at hand."""
        pairs = [(position, new) for position, new in enumerate(region.results) if new is not None]
        try:
            expected = expected or self.run_node(step.before, inputs)
        except ExecutionError as error:
            return Comparison(Verdict.NOT_RUN, detail=str(error)), []
        try:
            actual = self._run(region.nodes, [*(new for _, new in pairs), *keep], inputs)
        except NotRunnableError as error:
            return Comparison(Verdict.NOT_RUN, detail=str(error)), []
        except ExecutionError as error:
            return Comparison(Verdict.MISMATCHED, np.inf, f"{CANNOT_RUN}: {error}"), []
        verdicts = [
            self._compare_output(step, inputs, position, expected[position], result)
            for (position, _), result in zip(pairs, actual, strict=False)
        ]
        return worst(verdicts), actual[len(pairs) :]

    def find_culprit(self, step: Step, inputs: Values) -> Culprit | None:
        """Walks down the nested steps. None if each is right, so that only their rounding errors add up."""
        verdict, _ = self.compare(step, step.built, inputs)
        if verdict.verdict is Verdict.MISMATCHED:
            return Culprit(step, inputs, verdict.detail)
        values = dict(inputs)
        self._extend(values, step.built.nodes)
        for nested in step.nested:
            is_wrong = self.compare(nested, nested.after, values)[0].verdict is Verdict.MISMATCHED
            if is_wrong and (culprit := self.find_culprit(nested, values)):
                return culprit
            self._extend(values, nested.after.nodes)
        return None

    def run_node(self, node: FrozenNode, inputs: Values) -> list[Any]:
        interpreter = BoundedInterpreter(self.recipe, self.max_work)
        results = interpreter.execute(node, inputs)
        self.work += interpreter.work
        return results

    def _run(self, nodes: Sequence[FrozenNode], outputs: Sequence[Value], inputs: Values) -> list[Any]:
        interpreter = BoundedInterpreter(self.recipe, self.max_work)
        results = interpreter.run(Program((), nodes, outputs), inputs)
        self.work += interpreter.work
        return results

    def _extend(self, values: dict[Value, Any], nodes: Sequence[FrozenNode]) -> None:
        for node in nodes:
            try:
                results = self.run_node(node, values)
            except ExecutionError:
                continue
            values.update((key, result) for key, result in zip(node.outputs, results, strict=True) if key)

    def _compare_output(self, step: Step, inputs: Values, position: int, want: Any, got: Any) -> Comparison:
        if is_identical(want, got):
            return MATCHED
        node = step.before
        name = getattr(node.outputs[position], "name", "")
        tolerance = self.tolerance.for_precision_of(computed_dtypes(step))
        verdict = tolerance.compare(want, got, name, step.error_bound)
        is_alike = isinstance(want, np.ndarray) and isinstance(got, np.ndarray) and want.shape == got.shape
        if verdict.verdict is not Verdict.MISMATCHED or not is_alike or want.dtype != got.dtype:
            return verdict
        slack: Array | float = step.error_bound
        if may_overflow(node):
            arrays = [
                value and (inputs[value] if value in inputs else load_constant(value))
                for value in node.inputs
            ]
            if (undefined := undefined_elements(node, arrays, want)).all():
                return Comparison(Verdict.INCONCLUSIVE, detail=f"'{name}' overflows {want.dtype}")
            got = np.where(undefined, want, got)
        elif want.dtype.kind == "f":
            floats = {
                value: inputs[value]
                for value in node.inputs
                if value and not value.is_constant and _is_float(inputs.get(value))
            }
            if self.forgives_range:
                got = np.where(np.abs(want, dtype=float) > _NEARLY_INFINITE, want, got)
                slack += 8 * max(map(_last_digit, floats.values()), default=0)
            if floats and (self.forgives_range or np.isfinite(verdict.largest_error)):
                slack += self._rounding_slack(node, inputs, floats, position, want)
        return tolerance.compare(want, got, name, slack)

    def _rounding_slack(
        self, node: FrozenNode, inputs: Values, floats: Values, position: int, expected: Array
    ) -> Array | float:
        """How far the old node's own result moves when its inputs are rounded differently.

        Where large terms cancel, that is more than the small result's tolerance.
        """
        spread = np.zeros(expected.shape)
        for _ in range(_ROUNDING_TRIALS):
            try:
                moved = {value: jittered(array, self.random) for value, array in floats.items()}
                with np.errstate(all="ignore"):
                    change = np.abs(self.run_node(node, {**inputs, **moved})[position] - expected)
                spread = np.fmax(spread, np.where(np.isfinite(change), change, 0))
            except (ExecutionError, ValueError):
                return 0.0
        share = max(_ROUNDING_SHARE, *(16 * float(np.finfo(array.dtype).eps) for array in floats.values()))
        widest = float(np.max(spread, where=np.abs(expected, dtype=float) < 1e30, initial=0))
        shared = min(2 * widest, share * max(1.0, *map(typical_size, floats.values())))
        return shared if node.op in _JUMPING else np.maximum(2 * spread, shared)


def _is_float(array: Any) -> bool:
    return isinstance(array, np.ndarray) and array.dtype.kind == "f"


def _last_digit(array: Array) -> float:
    return float(np.max(np.abs(array), where=np.isfinite(array), initial=0)) * float(
        np.finfo(array.dtype).eps
    )


def is_same_computation(step: Step) -> bool:
    """Whether the executor would call the same function with the same arguments on both sides."""
    if len(step.after.nodes) != 1:
        return False
    old, new = step.before, step.after.nodes[0]
    old_kernel, new_kernel = (find_kernel(node.op, node.version, node.domain) for node in (old, new))
    if old_kernel is None or new_kernel is None or old_kernel.function is not new_kernel.function:
        return False
    if old.inputs != new.inputs or list(new.outputs) != list(step.after.results):
        return False
    own = old_kernel.function.__kwdefaults__ or {}
    before, after = (
        {**own, **old_kernel.defaults, **old.attributes},
        {**own, **new_kernel.defaults, **new.attributes},
    )
    return before.keys() == after.keys() and all(
        isinstance(each, int | float | str | list | None) and each == after[name]
        for name, each in before.items()
    )


def computed_dtypes(step: Step) -> list[DType | None]:
    """Those that limit the precision of its results."""
    return [*(value.known_dtype for value in step.before.reads()), *stated_dtypes(step)]


def stated_dtypes(step: Step) -> list[DType | None]:
    """Those that its rules compute in under a stated condition. An exact rule is held to the original's precision."""
    nodes = (node for each in step.walk() if each.rule.condition for node in each.built.nodes)
    return [value.known_dtype for node in nodes for value in node.outputs if value]
