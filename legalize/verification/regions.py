"""Checking one rewrite: the node that was there against the nodes that took its place."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from legalize._errors import VerificationError
from legalize.executor.interpreter import ExecutionError, NotRunnableError
from legalize.executor.program import Program
from legalize.executor.registry import Array, find_kernel
from legalize.graph.exporting import export_region
from legalize.graph.ir import Value
from legalize.graph.programs import FrozenNode
from legalize.rewrite.steps import Region, Step
from legalize.verification.comparison import (
    MATCHED,
    Comparison,
    Tolerance,
    Verdict,
    over_samples,
    typical_size,
    worst,
)
from legalize.verification.given_inputs import npz_bytes
from legalize.verification.hard_values import hard_samples
from legalize.verification.running import BoundedInterpreter, is_unpredictable, jittered
from legalize.verification.samples import Recipe

Values = Mapping[Value, Any]

_ROUNDING_SHARE = 1e-3
"""The most that cancellation may excuse, as a share of the inputs' typical size."""
_ROUNDING_TRIALS = 4
_CANNOT_RUN = "the replacement cannot run"


class UnmetCondition(VerificationError):
    """A conditional rule went wrong on values that it makes no promise for."""


class RegionChecker:
    def __init__(self, tolerance: Tolerance, recipe: Recipe, random: np.random.Generator) -> None:
        self._tolerance, self._recipe, self._random = tolerance, recipe, random

    def check(
        self, step: Step, inputs: Values, expected: Sequence[Any] | None, keep: Sequence[Value], hard: bool
    ) -> tuple[Comparison, list[Any]]:
        """The verdict, and the contents of the `keep` values. Raises VerificationError on a mismatch.

        `expected` is what the old node gave for these inputs, if that is at hand.
        """
        if not keep and is_same_computation(step):
            return MATCHED, []
        if is_unpredictable(step.before.source):
            return Comparison(Verdict.NOT_RUN, detail=f"{step.before.source} gives random numbers"), []
        verdict, kept = self._compare(step, step.after, inputs, expected, keep)
        if verdict.verdict is Verdict.MISMATCHED:
            raise self._blame(step, inputs, verdict)
        verdicts = [verdict]
        for sample in hard_samples(step, inputs, self._random) if hard else ():
            verdicts.append(self._compare(step, step.after, sample)[0])
            if verdicts[-1].verdict is Verdict.MISMATCHED:
                raise self._blame(step, sample, verdicts[-1])
        return over_samples(verdicts), kept

    def _compare(
        self,
        step: Step,
        region: Region,
        inputs: Values,
        expected: Sequence[Any] | None = None,
        keep: Sequence[Value] = (),
    ) -> tuple[Comparison, list[Any]]:
        pairs = [(position, new) for position, new in enumerate(region.results) if new is not None]
        try:
            expected = expected or self._run_node(step.before, inputs)
        except ExecutionError as error:
            return Comparison(Verdict.NOT_RUN, detail=str(error)), []
        try:
            actual = self._run(region.nodes, [*(new for _, new in pairs), *keep], inputs)
        except NotRunnableError as error:
            return Comparison(Verdict.NOT_RUN, detail=str(error)), []
        except ExecutionError as error:
            return Comparison(Verdict.MISMATCHED, np.inf, f"{_CANNOT_RUN}: {error}"), []
        verdicts, tolerance = (
            [],
            self._tolerance.for_precision_of(value.known_dtype for value in step.before.reads()),
        )
        for (position, _), result in zip(pairs, actual, strict=False):
            name, bound = getattr(step.before.outputs[position], "name", ""), step.error_bound
            verdict = tolerance.compare(expected[position], result, name, bound)
            if verdict.verdict is Verdict.MISMATCHED and np.isfinite(verdict.largest_error):
                slack = bound + self._rounding_slack(step.before, inputs, position, expected[position])
                verdict = tolerance.compare(expected[position], result, name, slack)
            verdicts.append(verdict)
        return worst(verdicts), actual[len(pairs) :]

    def _rounding_slack(self, node: FrozenNode, inputs: Values, position: int, expected: Any) -> float:
        """How far the old node's own result moves when its inputs are rounded differently.

        Where large terms cancel, that is more than the small result's tolerance. It is capped, so that a jump
        at a tie excuses nothing.
        """
        floats = {
            value: array
            for value in node.inputs
            if value is not None
            and isinstance(array := inputs.get(value), np.ndarray)
            and array.dtype.kind == "f"
        }
        if not floats or not isinstance(expected, np.ndarray) or expected.dtype.kind != "f":
            return 0.0
        spread = 0.0
        share = max(_ROUNDING_SHARE, *(16 * float(np.finfo(array.dtype).eps) for array in floats.values()))
        for _ in range(_ROUNDING_TRIALS):
            try:
                moved: Array = self._run_node(
                    node, {**inputs, **{k: jittered(v, self._random) for k, v in floats.items()}}
                )[position]
                with np.errstate(all="ignore"):
                    change = np.abs(moved - expected)
            except (ExecutionError, ValueError):
                return 0.0
            spread = max(spread, float(np.max(change, where=np.abs(expected) < 1e30, initial=0)))
        return min(2 * spread, share * max(1.0, *map(typical_size, floats.values())))

    def _blame(self, step: Step, inputs: Values, verdict: Comparison) -> VerificationError:
        """Walk down the nested steps to the first rule whose own output is wrong."""
        culprit, inputs, verdict = self._find_culprit(step, inputs) or (step, inputs, verdict)
        rule, node = culprit.rule, culprit.before
        message = (
            f"rule {rule.name} of pass {rule.pass_name} changed {node.op} '{node.label}': {verdict.detail}"
        )
        is_out_of_range = verdict.detail.startswith(_CANNOT_RUN) or _has_extremes(node, inputs)
        excused = (rule.condition or culprit.assumptions) and is_out_of_range
        kind = UnmetCondition if excused else VerificationError
        return kind(
            message, pass_name=rule.pass_name, rule=rule.name, reproducer=_reproducer(culprit, inputs)
        )

    def _find_culprit(self, step: Step, inputs: Values) -> tuple[Step, Values, Comparison] | None:
        verdict, _ = self._compare(step, step.built, inputs)
        if verdict.verdict is Verdict.MISMATCHED:
            return step, inputs, verdict
        values = dict(inputs)
        self._extend(values, step.built.nodes)
        for nested in step.nested:
            if self._compare(nested, nested.after, values)[0].verdict is Verdict.MISMATCHED:
                return self._find_culprit(nested, values)
            self._extend(values, nested.after.nodes)
        return None

    def _extend(self, values: dict[Value, Any], nodes: Sequence[FrozenNode]) -> None:
        for node in nodes:
            try:
                values.update(
                    (key, result)
                    for key, result in zip(node.outputs, self._run_node(node, values), strict=True)
                    if key
                )
            except ExecutionError:
                continue

    def _run_node(self, node: FrozenNode, inputs: Values) -> list[Any]:
        return BoundedInterpreter(self._recipe).execute(node, inputs)

    def _run(self, nodes: Sequence[FrozenNode], outputs: Sequence[Value], inputs: Values) -> list[Any]:
        return BoundedInterpreter(self._recipe).run(Program((), nodes, outputs), inputs)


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


def _has_extremes(node: FrozenNode, inputs: Values) -> bool:
    arrays = [
        inputs[value] if value in inputs else value.array()
        for value in node.reads()
        if value in inputs or value.is_constant
    ]
    return any(
        isinstance(each, np.ndarray) and each.dtype.kind in "fiu" and not (np.abs(each) < 2**22).all()
        for each in arrays
    )


def _reproducer(step: Step, inputs: Values) -> dict[str, bytes]:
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
