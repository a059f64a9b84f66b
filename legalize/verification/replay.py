"""One run of the original model, with each rewrite checked at the moment when its real inputs exist.

The checks are woven into the program as instructions, so that the interpreter keeps alive exactly what they
need and the model's activations are never all in memory.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from legalize._errors import VerificationError
from legalize.executor.interpreter import ExecutionError, NotRunnableError
from legalize.executor.program import Instruction, Program
from legalize.ir.graph import Node, Value
from legalize.ir.programs import FrozenGraph, FrozenNode
from legalize.rewrite.steps import Step
from legalize.verification.allowance import CeilingError
from legalize.verification.blame import Culprit, rounds_to_levels
from legalize.verification.comparison import MATCHED, Comparison, Tolerance, Verdict
from legalize.verification.hard_values import ValueClass
from legalize.verification.premises import wraps_around
from legalize.verification.regions import RegionChecker, Values, is_same_computation
from legalize.verification.running import WatchfulInterpreter, is_unpredictable
from legalize.verification.samples import Recipe, Sampler
from legalize.verification.stress import Outcome, Stress

_CHECKS_PER_RUN = 3
"""How often a step inside a loop is checked."""


@dataclass(slots=True)
class _Check:
    step: Step
    reads: Sequence[Value]
    follows_original: bool
    """Whether the node that it replaced is the one that has just run."""


def weave(original: FrozenGraph, steps: Sequence[Step]) -> FrozenGraph:
    reads = {step: step.reads() for step in steps}
    wanted = {value for values in reads.values() for value in values}
    by_origin: dict[Node | None, list[Step]] = defaultdict(list)
    for step in steps:
        by_origin[step.origin].append(step)

    def checks(origin: Node | None) -> Iterator[FrozenNode]:
        for step in by_origin.get(origin, ()):
            check = _Check(step, reads[step], step.before.source is origin)
            made = [value for each in step.after.nodes for value in each.outputs if value in wanted]
            inputs = [*check.reads, *(step.before.outputs if check.follows_original else ())]
            yield Instruction("check", 0, {}, inputs, made, source=check)

    def woven(program: FrozenGraph) -> FrozenGraph:
        instructions: list[FrozenNode] = []
        for node in program.instructions:
            if node.source.graphs:
                attributes = {
                    k: woven(v) if isinstance(v, Program) else v for k, v in node.attributes.items()
                }
                node = replace(node, attributes=attributes)
            instructions.append(node)
            instructions += checks(node.source)
        if program is original:
            instructions += checks(None)  # of nodes that an edit to the whole model added
        return Program(program.inputs, instructions, program.outputs, program.source)

    return woven(original)


@dataclass(frozen=True)
class _Unavailable:
    """In place of a value that could be neither computed nor made up."""

    reason: str


class Replay(WatchfulInterpreter):
    """Runs a woven program. Past a node that cannot run, it goes on with made-up values."""

    def __init__(self, sampler: Sampler, recipe: Recipe, tolerance: Tolerance, stress: Stress) -> None:
        super().__init__(recipe)
        self._sampler, self._tolerance, self._stress = sampler, tolerance, stress
        self._counts = Counter[Step]()
        self.verdicts: list[tuple[Step, Comparison]] = []
        self.obstacle = ""
        """Why the outputs are not the model's real ones, if they are not."""
        self._mismatch: VerificationError | None = None
        self._has_wrapped = False
        self._operands: list[Any] = []
        """Those of the node that ran last, held so that its checks need not load its weights again."""
        self._too_large: set[Node] = set()

    def outputs(self, program: FrozenGraph, feeds: Mapping[Value, Any]) -> list[Any]:
        """A mismatch is raised only at the end, since inputs that the original rejects show nothing."""
        outputs = self.run(program, feeds)
        if self._mismatch:
            raise self._mismatch
        return outputs

    def execute(self, instruction: FrozenNode, values: Mapping[Value, Any]) -> list[Any]:
        if isinstance(check := instruction.source, _Check):
            kept, results = [value for value in instruction.outputs if value is not None], []
            if not self._mismatch and (self._counts[check.step] < _CHECKS_PER_RUN or kept):
                try:
                    results = self._check(check, values, kept)
                except VerificationError as error:
                    self._mismatch = error
            return results or [self._made_up(value) for value in kept]
        self._operands = []
        try:
            if self.obstacle and any(
                isinstance(values.get(each), _Unavailable) for each in instruction.reads()
            ):
                raise NotRunnableError(self.obstacle)
            results = super().execute(instruction, values)
        except ExecutionError as error:
            if not isinstance(error, NotRunnableError) and not self.obstacle:
                raise
            self.obstacle = self.obstacle or str(error)
            if isinstance(error, CeilingError):
                self._too_large.add(instruction.source)
            return [value and self._made_up(value) for value in instruction.outputs]
        if instruction.op == "Cast" and (operand := instruction.inputs[0]) and operand in values:
            self._has_wrapped |= wraps_around(values[operand], results[0])
        if not (self.obstacle or self.overflow or self._has_wrapped or self._mismatch):
            self._mismatch = self._stress.premises.broken_by(instruction, results)
        return results

    def read(self, key: Value, values: Mapping[Value, Any]) -> Any:
        self._operands.append(array := super().read(key, values))
        return array

    def check_alone(self, step: Step) -> None:
        """For a step that no run reached, such as one in a branch not taken."""
        self._check(_Check(step, step.reads(), False), {}, ())

    def _check(self, check: _Check, values: Mapping[Value, Any], keep: Sequence[Value]) -> list[Any]:
        step = check.step
        self._counts[step] += 1
        verdict, kept = self._verdict(check, values, keep)
        self.verdicts.append((step, verdict))
        return kept

    def _verdict(self, check: _Check, values: Values, keep: Sequence[Value]) -> tuple[Comparison, list[Any]]:
        step = check.step
        if not keep and is_same_computation(step):
            return MATCHED, []
        if is_unpredictable(step.before.source):
            return Comparison(Verdict.NOT_RUN, detail=f"{step.before.source} gives random numbers"), []
        if step.origin in self._too_large:
            return Comparison(Verdict.NOT_RUN, detail=self.obstacle), []
        made_up = {
            each: self._made_up(each) for each in check.reads if each not in values and not each.is_constant
        }
        inputs = {value: values[value] for value in check.reads if value in values} | made_up
        for each in inputs.values():
            if isinstance(each, _Unavailable):
                return Comparison(Verdict.NOT_RUN, detail=each.reason), []
        is_made_up = bool(self.obstacle or made_up)
        if made_up and not _only_sizes_matter(step, made_up):
            return Comparison(Verdict.NOT_RUN, detail="no sample reached it"), []
        if is_made_up:
            inputs |= self._stress.within_bounds(step, inputs, self.recipe)
        is_at_hand = check.follows_original and not is_made_up
        expected = [value and values[value] for value in step.before.outputs] if is_at_hand else None
        return self._compare(step, inputs, expected, keep)

    def _compare(
        self, step: Step, inputs: Values, expected: Sequence[Any] | None, keep: Sequence[Value]
    ) -> tuple[Comparison, list[Any]]:
        checker = RegionChecker(self._tolerance, self.recipe, self._sampler.random)
        verdict, kept = checker.compare(step, step.after, inputs, expected, keep)
        work = checker.work
        if verdict.verdict is Verdict.MISMATCHED:
            if self.overflow:
                verdict = Comparison(Verdict.INCONCLUSIVE, detail=self.overflow)
            elif (culprit := checker.find_culprit(step, inputs)) or not rounds_to_levels(step):
                culprit = culprit or Culprit(step, inputs, verdict.detail)
                raise culprit.error(culprit.is_out_of_range)
            else:
                verdict = MATCHED  # each of its rules did
        if verdict.verdict is not Verdict.NOT_RUN or work:
            self._stress.check(step, inputs, self.recipe, work)
        return verdict, kept

    def _made_up(self, value: Value) -> Any:
        try:
            return value.array() if value.is_constant else self._sampler.stand_in(value, self.recipe)
        except NotRunnableError as error:
            return _Unavailable(str(error))


class HardReplay(Replay):
    """On hard inputs, where a difference need not be a fault. Only some of the steps are judged."""

    def __init__(
        self,
        sampler: Sampler,
        recipe: Recipe,
        tolerance: Tolerance,
        stress: Stress,
        values: ValueClass,
        judged: Container[Step],
    ) -> None:
        super().__init__(sampler, recipe, tolerance, stress)
        self._values, self._judged = values, judged
        self.differs = False

    def _compare(
        self, step: Step, inputs: Values, expected: Sequence[Any] | None, keep: Sequence[Value]
    ) -> tuple[Comparison, list[Any]]:
        checker = RegionChecker(self._tolerance, self.recipe, self._sampler.random)
        if not keep and step not in self._judged:
            return Comparison(Verdict.NOT_RUN), []
        verdict, kept = checker.compare(step, step.after, inputs, expected, keep)
        if step in self._judged and not (self.obstacle or self.overflow or self.differs):
            self._stress.check(step, inputs, self.recipe, checker.work)
            if verdict.verdict is Verdict.MISMATCHED:
                outcome = self._stress.outcomes.get(step, Outcome())
                verdict = self._stress.judge(step, inputs, self._values, checker, outcome, expected)
        if verdict.verdict is Verdict.MISMATCHED:
            self.differs = True
            return Comparison(Verdict.INCONCLUSIVE, detail=verdict.detail), kept
        return verdict, kept


def _only_sizes_matter(step: Step, made_up: Mapping[Value, Any]) -> bool:
    """Values made up one by one agree in their sizes, but not in their contents."""
    others = set(made_up) - set(step.before.reads())
    readers = [node for node in step.after.nodes if not others.isdisjoint(node.reads())]
    return others.isdisjoint(step.after.results) and all(node.op == "Shape" for node in readers)
