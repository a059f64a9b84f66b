"""Explaining one fault. A hypothesis is an addition to the target, and its test is to plan a small piece with it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

from legalize._errors import VerificationError
from legalize.backends.pieces import Piece
from legalize.backends.trials import Symptom
from legalize.ir.graph import Model, Node
from legalize.ir.loading import load
from legalize.repairing import demands, hypotheses
from legalize.repairing.hypotheses import forbidding
from legalize.repairing.isolation import isolate
from legalize.repairing.laboratory import Evidence, Laboratory, digest, piece_of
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

_Plan = tuple[Table, Piece]
"""An addition to the target, and what becomes of a piece under it."""


@dataclass(frozen=True)
class Investigation:
    laboratory: Laboratory
    passes: Sequence[Pass]
    tolerance: Tolerance
    too_wide: Sequence[Table] = ()
    """Additions under which the user's model was refused."""

    def explain(self, evidence: Evidence, target: Target) -> tuple[Evidence, list[Lesson]]:
        """The smallest piece that goes wrong, and what to add to the target. Nothing if it is inexplicable."""
        if lesson := next(self._demands(evidence, target), None):
            return lesson.evidence, [lesson]
        smallest = isolate(evidence, self._trial)
        return smallest, self._lessons(smallest, target, depth=0)

    def unfit_input(self, model: Model, target: Target) -> Lesson | None:
        return next(self._settings(demands.input_dtypes(model, target, self._trial)), None)

    def _demands(self, evidence: Evidence, target: Target) -> Iterator[Lesson]:
        model = load(evidence.piece.document)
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
        plans = self._plans(piece, target, chain([suspicion], hypotheses.guesses(model)))
        for addition, plan in _mildest_first(plans, model, is_shown) if depth < _MAX_DEPTH else ():
            if addition is not suspicion:
                if not self._trial(plan):
                    return [replace(lesson, addition=addition, node=_subject(addition, model))]
            elif (further := self._mend(piece, taught(target, [lesson]), depth + 1)) is not None:
                return [replace(lesson, narrower=None if suspicion == exact else exact), *further]
        return [lesson]

    def _suspected_form(self, evidence: Evidence, model: Model, target: Target) -> tuple[Table, bool]:
        """That of the last node, and whether variations have shown that its features matter."""
        *others, node = model.graph.nodes
        can_be_varied = not (others or node.graphs or node.domain)
        if can_be_varied and (necessary := hypotheses.necessary_features(evidence, node, self._trial)):
            return necessary, True
        # The second kind of node that goes wrong for no reason speaks against the whole op.
        is_second = any(form.op == node.op and "rank" in form.table for form in target.forms)
        return hypotheses.kind_of(
            node
        ) if node.op in self.laboratory.working_ops and not is_second else {}, False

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
            if (plan := self._plan(piece, amended(target, addition))) and (
                key := digest(plan.document)
            ) not in seen:
                seen.add(key)
                yield addition, plan

    def _plan(self, piece: Piece, target: Target) -> Piece | None:
        try:
            outcome = attempt(PassManager(load(piece.document), target, self.passes), checked=True)
        except VerificationError:  # a guess can make rules undo each other
            return None
        if not isinstance(outcome, Written) or outcome.complaint:
            return None
        return piece_of(outcome.document, piece.case.feeds)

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
    ops = [each["op"] for each in addition.get("forbid", ())] + [
        each["before"] for each in addition.get("barrier", ())
    ]
    return next((node for node in reversed(list(model.graph.walk())) if node.qualified_op in ops), None)
