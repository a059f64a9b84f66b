"""One run of the original model, with each rewrite checked at the moment when its real inputs exist.

The checks are woven into the program as instructions, so that the interpreter keeps alive exactly what they
need and the model's activations are never all in memory.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from legalize._errors import VerificationError
from legalize.executor.interpreter import ExecutionError, NotRunnableError
from legalize.executor.program import Instruction, Program
from legalize.graph.ir import Node, Value
from legalize.graph.programs import FrozenGraph, FrozenNode
from legalize.rewrite.steps import Step
from legalize.verification.comparison import Comparison, Tolerance, Verdict
from legalize.verification.regions import RegionChecker
from legalize.verification.running import BoundedInterpreter
from legalize.verification.samples import Recipe, Sampler

_CHECKS_PER_RUN = 3
"""How often a step inside a loop is checked."""


@dataclass(slots=True)
class _Check:
    step: Step
    reads: Sequence[Value]
    follows_original: bool
    """Whether the node that it replaced is the one that has just run."""


def step_reads(step: Step) -> list[Value]:
    results = [value for value in step.after.results if value is not None]
    return list(dict.fromkeys([*step.before.reads(), *Program((), step.after.nodes, results).captured]))


def weave(original: FrozenGraph, steps: Sequence[Step]) -> FrozenGraph:
    reads = {step: step_reads(step) for step in steps}
    wanted = {value for values in reads.values() for value in values}
    by_origin: dict[Node | None, list[Step]] = defaultdict(list)
    for step in steps:
        by_origin[step.origin].append(step)

    def woven(program: FrozenGraph) -> FrozenGraph:
        instructions: list[FrozenNode] = []
        for node in program.instructions:
            if node.source.graphs:
                node = replace(
                    node,
                    attributes={
                        k: woven(v) if isinstance(v, Program) else v for k, v in node.attributes.items()
                    },
                )
            instructions.append(node)
            for step in by_origin.get(node.source, ()):
                check = _Check(step, reads[step], step.before.source is node.source)
                made = [value for each in step.after.nodes for value in each.outputs if value in wanted]
                inputs = [*check.reads, *(node.outputs if check.follows_original else ())]
                instructions.append(Instruction("check", 0, {}, inputs, made, source=check))
        return Program(program.inputs, instructions, program.outputs)

    return woven(original)


class _Unavailable:
    """In place of a value that could be neither computed nor made up."""


class Replay(BoundedInterpreter):
    """Runs a woven program. Past a node that cannot run, it goes on with made-up values."""

    def __init__(self, sampler: Sampler, recipe: Recipe, tolerance: Tolerance, seen: set[Step]) -> None:
        """`seen` holds the steps that have had their hard values, and grows."""
        super().__init__(recipe)
        self._sampler, self._seen = sampler, seen
        self._checker = RegionChecker(tolerance, recipe, sampler.random)
        self._counts = Counter[Step]()
        self.verdicts: list[tuple[Step, Comparison]] = []
        self.obstacle = ""
        """Why the outputs are not the model's real ones, if they are not."""
        self._mismatch: VerificationError | None = None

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
        try:
            if self.obstacle and any(values.get(value) is _Unavailable for value in instruction.reads()):
                raise NotRunnableError(self.obstacle)
            return super().execute(instruction, values)
        except ExecutionError as error:
            if not isinstance(error, NotRunnableError) and not self.obstacle:
                raise
            self.obstacle = self.obstacle or str(error)
            return [value and self._made_up(value) for value in instruction.outputs]

    def check_alone(self, step: Step) -> None:
        """For a step that no run reached, such as one in a branch not taken."""
        self._check(_Check(step, step_reads(step), False), {}, ())

    def _check(self, check: _Check, values: Mapping[Value, Any], keep: Sequence[Value]) -> list[Any]:
        step = check.step
        self._counts[step] += 1
        inputs = {value: values[value] for value in check.reads if value in values}
        made_up = {
            value: self._made_up(value)
            for value in check.reads
            if value not in values and not value.is_constant
        }
        if any(each is _Unavailable for each in (*inputs.values(), *made_up.values())):
            self.verdicts.append(
                (step, Comparison(Verdict.NOT_RUN, detail=self.obstacle or "its inputs are unknown"))
            )
            return []
        is_real = check.follows_original and not self.obstacle and not made_up
        expected = [value and values[value] for value in step.before.outputs] if is_real else None
        if made_up and not set(made_up) <= set(step.before.reads()) and not _only_sizes_matter(step, made_up):
            self.verdicts.append((step, Comparison(Verdict.NOT_RUN, detail="no sample reached it")))
            return []
        verdict, kept = self._checker.check(
            step, inputs | made_up, expected, keep, hard=step not in self._seen
        )
        self._seen.add(step)
        self.verdicts.append((step, verdict))
        return kept

    def _made_up(self, value: Value) -> Any:
        try:
            return value.array() if value.is_constant else self._sampler.stand_in(value, self.recipe)
        except NotRunnableError:
            return _Unavailable


def _only_sizes_matter(step: Step, made_up: Mapping[Value, Any]) -> bool:
    """Values made up one by one agree in their sizes, but not in their contents."""
    others = set(made_up) - set(step.before.reads())
    readers = [node for node in step.after.nodes if not others.isdisjoint(node.reads())]
    return others.isdisjoint(step.after.results) and all(node.op == "Shape" for node in readers)
