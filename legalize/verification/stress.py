"""Trying each rewrite on hard values and other sizes, and judging what a difference there means."""

from __future__ import annotations

import math
from collections.abc import Container, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from legalize.analysis.traits import COMPARING, ELEMENTWISE, MOVING
from legalize.executor.interpreter import ExecutionError, NotRunnableError
from legalize.ir.graph import Value
from legalize.ir.programs import FrozenNode
from legalize.rewrite.planner import Planner
from legalize.rewrite.rules import Rule
from legalize.rewrite.steps import Step
from legalize.verification import hard_values
from legalize.verification.comparison import Comparison, Tolerance, Verdict, least_scale
from legalize.verification.filling import Operand, fillings
from legalize.verification.hard_values import EVERYDAY, INFINITE, MASKS, NAN, Demand, ValueClass
from legalize.verification.operands import constants_of, operands_of, ties_with_constants
from legalize.verification.premises import Premises
from legalize.verification.regions import RegionChecker, Values, computed_dtypes
from legalize.verification.samples import Recipe, Sampler, size_in
from legalize.verification.situations import is_pointwise, is_self_contained, situation, symbols_of
from legalize.verification.size_trials import other_sizes
from legalize.verification.stand_ins import smaller_step

_WORK_PER_CLASS = 2**21
"""Draws of a class end here, even if a small tensor has not held all of it."""
_LARGE = 2**19
"""The work of one run from which a smaller stand-in is tried."""
_WORK_PER_STEP, _FEWEST_CLASSES = 2**26, 3
_DRAWS_FOR_MOVES = 4

_OWN = "the node's own constants and their neighbours"
_TIED = ValueClass("values that equal the node's constants")
_MEETING_MASKS = {
    *("Where", "Max", "Min", "Clip", "Relu", "Softmax", "LogSoftmax", "MaxPool", "ReduceMax", "ReduceMin"),
    *("ArgMax", "Add", "Sub", "Greater", "Less", "Equal", "Expand", "Tile", "Gather", "Slice", "Split"),
    *("Pad", "Trilu"),
}
"""Ops that meet masks in real models, and whose result on them does not hang on rounding."""


@dataclass
class Outcome:
    """What the trials showed of a step that they did not refute."""

    verdicts: list[Comparison] = field(default_factory=list)
    """Those on everyday values. Errors on others say nothing about the size of errors in use."""
    weaknesses: dict[Rule, dict[str, None]] = field(default_factory=dict)
    """The classes of values on which a rule differs without being wrong."""
    scale: float = 0.0
    """The size of an everyday result. A far smaller error is none, however small the result."""


class Stress:
    def __init__(
        self,
        tolerance: Tolerance,
        sampler: Sampler,
        premises: Premises,
        of_sizes: Container[Value],
        planner: Planner | None,
    ) -> None:
        self._tolerance, self._sampler, self.premises, self._planner = tolerance, sampler, premises, planner
        self._of_sizes = of_sizes
        self._by_situation: dict[Hashable, Outcome] = {}
        self.outcomes: dict[Step, Outcome] = {}
        self.in_context: list[Step] = []
        """Steps that only runs of the whole model can give other inputs."""

    def check(self, step: Step, inputs: Values, recipe: Recipe, work: int) -> None:
        """`inputs` are valid ones, on which the step took this much work. Raises VerificationError."""
        if step in self.outcomes:
            return
        if not is_self_contained(step, self._of_sizes):
            checker = RegionChecker(self._tolerance, recipe, self._sampler.random)
            self.outcomes[step] = Outcome(scale=least_scale(_results(checker, step, [inputs])))
            self.in_context.append(step)
            return
        if (outcome := self._by_situation.get(key := situation(step, self.premises))) is None:
            outcome = (work > _LARGE and self.check_stand_in(step, recipe, inputs)) or Outcome()
            if not outcome.verdicts:
                self._try_values(step, inputs, recipe, work, outcome)
            self._try_sizes(step, inputs, recipe, outcome)
            self._by_situation[key] = outcome
            if symbols_of(step) is None:
                self.in_context.append(step)
        self.outcomes[step] = outcome

    def check_stand_in(self, step: Step, recipe: Recipe, inputs: Values) -> Outcome | None:
        """None if there is no smaller stand-in on which the step could be compared."""
        small = (
            self._planner
            and is_self_contained(step, self._of_sizes)
            and smaller_step(step, self._planner, self.premises)
        )
        if not small:
            return None
        by_name = {value.name: array for value, array in inputs.items()}
        real = {value: by_name[value.name] for value in small.reads() if value.name in by_name}
        outcome, checker = Outcome(), RegionChecker(self._tolerance, recipe, self._sampler.random)
        with suppress(NotRunnableError):
            drawn = self._redrawn(small, real, recipe)
            outcome.scale = least_scale(_results(checker, small, [drawn]))
            if verdict := self.judge(small, drawn, EVERYDAY, checker, outcome):
                outcome.verdicts.append(verdict)
                self._try_values(small, drawn, recipe, checker.work, outcome)
        return outcome if outcome.verdicts else None

    def judge(
        self,
        step: Step,
        inputs: Values,
        values: ValueClass,
        checker: RegionChecker,
        outcome: Outcome,
        expected: Sequence[Any] | None = None,
    ) -> Comparison:
        """The verdict on one trial. A difference raises VerificationError, or is noted as a weakness."""
        floor = self._tolerance.for_precision_of(computed_dtypes(step)).rtol
        atol = self._tolerance.atol * values.magnification + floor * outcome.scale
        checker.tolerance = replace(self._tolerance, atol=atol, symmetric=values is NAN)
        verdict, _ = checker.compare(step, step.after, inputs, expected)
        if verdict.verdict is not Verdict.MISMATCHED or not (culprit := checker.find_culprit(step, inputs)):
            return verdict
        wrong, weakness = culprit.step, values.name
        if values in (NAN, INFINITE) and _is_about_non_finite(step.before) and not step.is_conditional:
            raise culprit.error(wrong is not step, values.name)
        if values not in (NAN, INFINITE) and culprit.has_non_finite_inputs:
            weakness = "NaN or infinite input"
        elif values.demand is Demand.EVERY_RULE:
            raise culprit.error(culprit.is_out_of_range)
        elif values.demand is Demand.UNCONDITIONAL and not wrong.is_conditional:
            lenient = replace(checker, forgives_range=values is not MASKS)
            if lenient.compare(wrong, wrong.built, culprit.inputs)[0].verdict is Verdict.MISMATCHED:
                raise culprit.error(values=values.name)
        outcome.weaknesses.setdefault(wrong.rule, {})[weakness] = None
        return verdict

    def _try_values(self, step: Step, inputs: Values, recipe: Recipe, work: int, outcome: Outcome) -> None:
        if not (operands := operands_of(step.before, inputs, recipe, self.premises)):
            checker = RegionChecker(self._tolerance, recipe, self._sampler.random)
            outcome.scale = least_scale(_results(checker, step, [inputs]))
            return
        # Only an elementwise op needs each pair of values; the others combine many in every draw.
        allowance = _WORK_PER_CLASS if step.before.op in ELEMENTWISE else _WORK_PER_CLASS // 4
        random, draws = self._sampler.random, max(allowance // max(work, 1), 1)
        classes = _classes(step, operands)[: max(_WORK_PER_STEP // max(work, 1), _FEWEST_CLASSES)]
        if _only_moves(step) and not any(each.is_index for each in operands):
            classes, draws = classes[:_FEWEST_CLASSES], min(draws, _DRAWS_FOR_MOVES)
        checker = RegionChecker(self._tolerance, recipe, random, max_work=16 * work + _WORK_PER_CLASS)
        inputs = {**inputs, **_loaded_constants(step)}
        is_conditional = any(each.is_conditional for each in step.walk())
        for values in classes:
            trials = [{**inputs, **filled} for filled in fillings(operands, values, draws, random)]
            results = _results(checker, step, trials)
            if values is EVERYDAY:
                outcome.scale = least_scale(results or _results(checker, step, [inputs]))
            for trial, expected in zip(trials, results, strict=True):
                if not expected:
                    continue
                verdict = self.judge(step, trial, values, checker, outcome, expected)
                if verdict.verdict is Verdict.MISMATCHED and (is_conditional or values.demand is Demand.NONE):
                    break  # further draws would find the same weakness again
                if verdict and (values is EVERYDAY or not outcome.verdicts):
                    outcome.verdicts.append(verdict)
        if tied := ties_with_constants(step.before, operands):
            self.judge(step, {**inputs, **tied}, _TIED, checker, outcome)

    def _try_sizes(self, step: Step, inputs: Values, recipe: Recipe, outcome: Outcome) -> None:
        if is_pointwise(step) or not (symbols := symbols_of(step)):
            return
        constants = _loaded_constants(step)
        for values, other in other_sizes(
            [step.before], step.after.nodes, symbols, recipe, self._sampler.sizes
        ):
            with suppress(NotRunnableError):
                checker = RegionChecker(self._tolerance, other, self._sampler.random)
                drawn = {**self._redrawn(step, inputs, other), **constants}
                if expected := _results(checker, step, [drawn])[0]:
                    self.judge(step, drawn, values, checker, outcome, expected)

    def _redrawn(self, step: Step, real: Values, recipe: Recipe) -> Values:
        """Inputs of the recipe's sizes. The real ones stay where they fit, since some may be parameters."""
        inputs = {}
        for value in (each for each in step.reads() if not each.is_constant):
            shape = tuple(size_in(dim, recipe) for dim in value.known_shape or ())
            fits = value.sizes is None and getattr(real.get(value), "shape", None) == shape
            inputs[value] = real[value] if fits else self._sampler.stand_in(value, recipe)
            if value in real and not fits and _is_whole(real[value]):
                inputs[value] = np.trunc(inputs[value])
        return inputs | self.within_bounds(step, inputs, recipe)

    def within_bounds(self, step: Step, inputs: Values, recipe: Recipe) -> dict[Value, Any]:
        """Made-up inputs, moved to where the real ones are known to lie."""
        operands = operands_of(step.before, inputs, recipe, self.premises)
        return {each.value: each.bounded() for each in operands}


def _classes(step: Step, operands: Sequence[Operand]) -> list[ValueClass]:
    """The most telling first."""
    dtypes = {each.like.dtype for each in operands}
    own = constants_of([step.before])
    new = [each for each in constants_of(step.after.nodes) if each not in own and 1e-12 < abs(each) < 1e15]
    if all(each.is_index for each in operands):
        return [
            EVERYDAY,
            *hard_values.INDICES,
            *hard_values.around(_OWN, [*own, *new], dtypes, is_exact=True)[:2],
        ]
    first, *ordinary = hard_values.ORDINARY
    return [
        first,
        *hard_values.around(_OWN, own, dtypes, is_exact=True),
        *ordinary,
        *([MASKS] if step.before.op in _MEETING_MASKS and np.dtype(np.float32) in dtypes else ()),
        *hard_values.around("the replacement's constants and their neighbours", new, dtypes, is_exact=False),
        *hard_values.FAR_OUT,
        INFINITE,
        NAN,
        *hard_values.EXTREME,
    ]


def _only_moves(step: Step) -> bool:
    """Whether neither side looks at a value, so that any which differ show a wrong place as well as hard ones."""
    return all(node.op in MOVING or node.op == "Concat" for node in (step.before, *step.after.nodes))


def _loaded_constants(step: Step) -> dict[Value, Any]:
    """A weight is otherwise read from its file at each use."""
    return {value: value.array() for value in step.reads() if value.is_constant}


def _results(checker: RegionChecker, step: Step, trials: Iterable[Values]) -> list[Sequence[Any]]:
    """What the old node makes of each trial. Nothing, where the trial is not a valid input for it."""
    results: list[Sequence[Any]] = []
    for inputs in trials:
        try:
            found = checker.run_node(step.before, inputs)
        except ExecutionError:
            found = []
        is_as_inferred = all(map(_fits, step.before.outputs, found))
        results.append(found if is_as_inferred else [])
    return results


def _fits(value: Value | None, array: Any) -> bool:
    pairs = zip((value and value.known_shape) or (), getattr(array, "shape", ()), strict=False)
    return all(dim == size for dim, size in pairs if isinstance(dim, int))


def _is_whole(array: Any) -> bool:
    return (
        isinstance(array, np.ndarray) and array.dtype.kind == "f" and bool((np.floor(array) == array).all())
    )


def _is_about_non_finite(node: FrozenNode) -> bool:
    if node.op not in COMPARING:
        return node.op in ("IsNaN", "IsInf")
    return node.inputs[0] is node.inputs[1] or not all(map(math.isfinite, constants_of([node])))
