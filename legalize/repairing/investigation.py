"""Explaining one fault. A hypothesis is an addition to the target, and its test is to plan a small piece with it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice

from legalize._errors import VerificationError
from legalize.backends.pieces import Piece
from legalize.backends.trials import Symptom
from legalize.ir.graph import Model, Node
from legalize.ir.loading import load
from legalize.repairing import demands, hypotheses
from legalize.repairing.hypotheses import forbidding
from legalize.repairing.isolation import isolate
from legalize.repairing.laboratory import Evidence, Laboratory, agree, digest, piece_of
from legalize.repairing.lessons import Lesson, taught, unlearned
from legalize.rewrite.attempt import Written, attempt
from legalize.rewrite.manager import PassManager
from legalize.rewrite.rules import Pass
from legalize.targets.entries import Table
from legalize.targets.files import amended
from legalize.targets.target import Target
from legalize.verification.comparison import Tolerance

_MAX_DEPTH = 3
"""A way around a fault can run into another, whose ways around are tried in turn."""
_MOST_FAULTS = 12
"""In the plans for one piece."""
_LARGEST_PIECE = 16
_FEW_TRIES = 8
_DRIFT, _STRICTER = 30, (1 / 4, 1 / 16, 1 / 64)
"""Multiples of the tolerance: the most that errors add up to, and what a single node is then held to."""

_Plan = tuple[Table, Piece]
"""An addition to the target, and what becomes of a piece under it."""


@dataclass(frozen=True)
class Investigation:
    laboratory: Laboratory
    passes: Sequence[Pass]
    tolerance: Tolerance
    too_wide: Sequence[Table] = ()
    """Additions under which the user's model was refused."""
    quirks: Callable[[], hypotheses.Quirks] = hypotheses.built_in_quirks
    is_general: bool = False
    """Whether the lessons are for other models, so that none should name sizes."""

    def explain(self, evidence: Evidence, target: Target) -> tuple[Evidence, list[Lesson]]:
        """The smallest piece that goes wrong, and what to add to the target. Nothing if it is inexplicable."""
        model = load(evidence.piece.document)
        if lesson := next(self._demands(evidence, model, target), None):
            return lesson.evidence, [lesson]
        if not self.laboratory.working_ops and (plain := demands.total_failure(model, self._trial)):
            return plain, []
        smallest = isolate(evidence, self._trial)
        may_drift = len(smallest.piece.nodes) > 1 and target.tolerance < demands.HALF_TOLERANCE
        if may_drift and (source := self._source_of_drift(smallest)):
            stricter, smallest = source
            return smallest, stricter._lessons(smallest, target, depth=0)
        return smallest, self._lessons(smallest, target, depth=0)

    def behind_noise(self, evidence: Evidence) -> Evidence | None:
        """A difference that rounding could explain may yet begin at a node that is wrong on exact inputs."""
        strict = partial(self.laboratory.symptom_of, tolerance=self.tolerance, excusing=False)
        smallest = isolate(evidence, strict, most_tries=_FEW_TRIES)
        return smallest if self._trial(smallest.piece) else None

    def _source_of_drift(self, evidence: Evidence) -> tuple[Investigation, Evidence] | None:
        """Small errors add up until a later node shows them. A stricter look finds a node that makes them."""
        if not evidence.symptom.output or self._scaled(_DRIFT)._trial(evidence.piece):
            return None
        for stricter in map(self._scaled, _STRICTER):
            if len((source := isolate(evidence, stricter._trial, most_tries=0)).piece.nodes) == 1:
                return stricter, source
        return None

    def _scaled(self, factor: float) -> Investigation:
        return replace(self, tolerance=Tolerance(self.tolerance.rtol * factor, self.tolerance.atol * factor))

    def unfit_input(self, evidence: Evidence, target: Target) -> list[Lesson]:
        """A dtype among the piece's inputs that the backend cannot be fed."""
        model = load(evidence.piece.document)
        return list(islice(self._settings(demands.input_dtypes(model, target, self._trial)), 1))

    def _demands(self, evidence: Evidence, model: Model, target: Target) -> Iterator[Lesson]:
        if not evidence.symptom.output:
            for plain, additions in demands.header_faults(model, target, self._trial):
                yield from self._cures(plain, target, additions)
            yield from self._settings(demands.fixed_sizes(evidence.piece, model, self._trial))
        elif target.tolerance < demands.HALF_TOLERANCE:
            yield from self._settings(demands.half_precision(model, self.laboratory))

    def _settings(self, found: Iterable[tuple[Evidence, Table]]) -> Iterator[Lesson]:
        return (Lesson(addition, self.laboratory.backend.name, evidence) for evidence, addition in found)

    def _lessons(self, evidence: Evidence, target: Target, depth: int) -> list[Lesson]:
        """Those under which the piece comes out right. Failing that, the one that rules it out."""
        piece, model = evidence.piece, load(evidence.piece.document)
        if not 0 < len(model.graph.nodes) <= _LARGEST_PIECE:
            return list(islice(self._cures(evidence, target, hypotheses.known_limits(model)), 1))
        form, is_shown = self._suspected_form(evidence, model, target)
        node = model.graph.nodes[-1]
        suspicion, exact = forbidding(node, form), forbidding(node, hypotheses.very_node(node))
        if len(model.graph.nodes) > 1 or suspicion in self.too_wide:
            suspicion = exact
        lesson = Lesson(suspicion, self.laboratory.backend.name, evidence, node)
        plans = self._plans(piece, target, chain([suspicion], hypotheses.guesses(model, self.quirks())))
        for addition, plan in _mildest_first(plans, model, is_shown) if depth < _MAX_DEPTH else ():
            if addition is not suspicion:
                if not self._trial(plan):
                    return [replace(lesson, addition=addition, node=_subject(addition, model))]
            elif (further := self._mend(piece, taught(target, [lesson]), depth + 1)) is not None:
                return [replace(lesson, narrower=None if suspicion == exact else exact), *further]
        return [lesson] if piece.nodes else []  # or else the fault lies in the file, and no node is to blame

    def _suspected_form(self, evidence: Evidence, model: Model, target: Target) -> tuple[Table, bool]:
        """That of the last node, and whether variations have shown that its features matter."""
        *others, node = model.graph.nodes
        can_be_varied = not (others or node.graphs or node.is_foreign)
        if can_be_varied and (necessary := hypotheses.necessary_features(evidence, node, self._trial)):
            return necessary, True
        # Of an op that runs, only the second kind of node to go wrong speaks against the whole.
        runs = bool(evidence.symptom.output) or node.op in self.laboratory.working_ops
        is_second = any(form.op == node.op and "rank" in form.table for form in target.forms)
        return hypotheses.kind_of(node) if runs and not is_second else {}, False

    def _cures(self, evidence: Evidence, target: Target, additions: Iterable[Table]) -> Iterator[Lesson]:
        plans = self._plans(evidence.piece, target, additions)
        return self._settings((evidence, addition) for addition, plan in plans if not self._trial(plan))

    def _mend(self, piece: Piece, target: Target, depth: int) -> list[Lesson] | None:
        """What more it takes for the piece to come out right. None if there is no way."""
        lessons: list[Lesson] = []
        while len(lessons) < _MOST_FAULTS and (plan := self._plan(piece, known := taught(target, lessons))):
            if (symptom := self._trial(plan)) is None:
                return lessons
            new = self._lessons(isolate(Evidence(plan, symptom), self._trial), known, depth)
            if not (new := unlearned(new, lessons)):
                break
            lessons += new
        return None

    def _plans(self, piece: Piece, target: Target, additions: Iterable[Table]) -> Iterator[_Plan]:
        """Of additions that lead to the same plan, the first."""
        seen = {digest(each.document) for each in (piece, self._plan(piece, target)) if each}
        for addition in additions:
            if self.is_general and hypotheses.names_sizes(addition):
                continue
            plan = self._plan(piece, amended(target, addition))
            if plan and (key := digest(plan.document)) not in seen:
                seen.add(key)
                yield addition, plan

    def _plan(self, piece: Piece, target: Target) -> Piece | None:
        """None unless there is one that computes the same, which a conditional rule may not on these inputs."""
        self.laboratory.count_plan()
        manager = PassManager(load(piece.document), target, self.passes)
        try:
            outcome = attempt(manager, checked=True)
        except VerificationError:  # a guess can make rules undo each other
            return None
        if not isinstance(outcome, Written) or outcome.complaint:
            return None
        approximation = sum(step.error_bound for step in manager.steps)
        tolerance = replace(self.tolerance, atol=self.tolerance.atol + approximation)
        plan = piece_of(outcome.document, piece.case.feeds)
        return plan if plan and agree(piece.case, plan.case, tolerance) else None

    def _trial(self, piece: Piece) -> Symptom | None:
        return self.laboratory.symptom_of(piece, self.tolerance)


def _mildest_first(plans: Iterator[_Plan], model: Model, is_shown: bool) -> Iterator[_Plan]:
    """Where no feature was shown to matter, a plan that keeps the op can show that the op is not to blame."""
    nodes, first = model.graph.nodes, list(islice(plans, 1))

    def upheaval(plan: _Plan) -> tuple[bool, int]:
        keeps_ops = {node.op for node in nodes} <= {node.op for node in plan[1].nodes}
        return not (is_shown or keeps_ops), len(plan[1].nodes)

    if first and upheaval(first[0]) <= (False, len(nodes)):  # so the others need not even be made
        yield first.pop()
    yield from sorted([*first, *plans], key=upheaval)


def _subject(addition: Table, model: Model) -> Node | None:
    """The last node that the addition is about."""
    ops = [each["op"] for each in addition.get("forbid", ())]
    ops += [each["before"] for each in addition.get("barrier", ())]
    return next((node for node in reversed(list(model.graph.walk())) if node.qualified_op in ops), None)
