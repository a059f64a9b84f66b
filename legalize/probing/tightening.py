"""Testing a draft on whole models, and tightening it by the search that `--repair` explains a fault with."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count, islice
from random import Random

from legalize._progress import announce
from legalize.backends.pieces import Piece
from legalize.backends.session import Outcome
from legalize.backends.trials import Backend, Case
from legalize.io.document import Document
from legalize.io.reading import read
from legalize.probing import quirks
from legalize.probing.bench import WRONG_NUMBERS, Bench, steady
from legalize.probing.draft import Draft
from legalize.probing.networks import stacks
from legalize.probing.planning import Effort, planned, rewritten
from legalize.probing.probes import Probe
from legalize.repairing.hypotheses import names_sizes
from legalize.repairing.investigation import Investigation
from legalize.repairing.laboratory import Evidence, Laboratory, OutOfRuns
from legalize.repairing.lessons import Lesson
from legalize.targets.checking import ADDITIVE_TABLES
from legalize.targets.target import Target
from legalize.verification.comparison import Tolerance

RIGHT, REFUSED, WRONG = "right", "refused", "wrong"
_FAULTS_PER_MODEL = 4
_OPS_SHOWN = 4
_RUNS_PER_MODEL, _TRIES_PER_SEARCH = 100, 40_000
_MOST_UNEXPLAINED = 12
"""After so many searches in vain, the backend's faults are taken to be of a kind that no table can say."""


@dataclass(frozen=True)
class _Fault:
    evidence: Evidence
    tolerance: Tolerance


class Tightener:
    def __init__(self, bench: Bench, draft: Draft, bases: Mapping[str, Probe], reserve: int) -> None:
        """No lesson may get an op's base refused. `reserve` runs are left for the last test."""
        self._bench, self._draft, self._bases, self._reserve = bench, draft, bases, reserve
        self._backend = _JournaledBackend(bench)
        self._unexplained = 0
        self._out_of_reach: dict[str, bool] = {}

    def verdict(self, probe: Probe) -> str:
        outcome = self._try(probe, self._draft.target(), Laboratory(self._backend, 0))
        return WRONG if isinstance(outcome, _Fault) else outcome

    def tighten_by_small(self, probes: Iterable[Probe], stage: str) -> None:
        """They share runs, and are held to the probes' tolerance: what passes a network's here adds up in one."""
        target = self._draft.target()
        probes = (
            each
            for each in probes
            if not any(self._is_out_of_reach(n.op_type) for n in each.model.graph.node)
        )
        pairs = [(probe, legal) for probe in probes if (legal := rewritten(probe, target))]
        failures = self._bench.failures([legal for _, legal in pairs])
        wrong = [probe for (probe, _), failure in zip(pairs, failures, strict=True) if failure]
        self.tighten(wrong, stage, self._bench.tolerance.rtol)

    def tighten(self, probes: Iterable[Probe], stage: str, rtol: float = math.inf) -> None:
        for number, probe in enumerate(probes, 1):
            if self._unexplained == _MOST_UNEXPLAINED:
                break
            announce(f"{stage} {number}, {self._bench.runs} runs")
            self._backend.floor = max(self._reserve, self._bench.spare_runs - _RUNS_PER_MODEL)
            try:
                is_mended = self._learn_from(probe, rtol)
            except OutOfRuns:
                is_mended = False
            if not is_mended:
                self._unexplained += 1
                ops = [node.op_type for node in probe.model.graph.node]
                subject = ", ".join(ops) if len(ops) <= _OPS_SHOWN else f"{len(ops)} nodes"
                self._draft.remark(
                    "format", f"NOT RULED OUT, as no rewrite does better: a model of {subject}"
                )
        self._backend.floor = 0

    def _learn_from(self, probe: Probe, rtol: float) -> bool:
        """Lessons only stay if the model is no longer wrong with them."""
        laboratory, effort = Laboratory(self._backend, 0), Effort(_TRIES_PER_SEARCH)
        laboratory.working_ops |= self._draft.ops.keys()
        rounds: list[Sequence[Lesson]] = []
        target = self._draft.target()
        while isinstance(outcome := self._try(probe, target, laboratory, rtol), _Fault):
            if len(rounds) == _FAULTS_PER_MODEL:
                return False
            lessons = Investigation(
                laboratory, effort.passes, outcome.tolerance, quirks=quirks.by_op, is_general=True
            ).explain(outcome.evidence, target)[1]
            if not lessons or any(names_sizes(lesson.addition) for lesson in lessons):
                return False
            rounds.append(lessons)
            target = self._taught(rounds).target()
        with suppress(OutOfRuns):  # an early lesson may only have moved the fault that a later one mended
            for early in rounds[:-1]:
                others = [each for each in rounds if each is not early]
                looser = self._taught(others).target()
                if self._try(probe, looser, laboratory, rtol) in (RIGHT, outcome):
                    rounds, target = others, looser
        ops = {lesson.node.op for lessons in rounds for lesson in lessons if lesson.node}
        if not all(rewritten(self._bases[op], target) for op in sorted(ops & self._bases.keys())):
            return False
        self._draft.become(self._taught(rounds))
        return True

    def _taught(self, rounds: Iterable[Sequence[Lesson]]) -> Draft:
        tighter = self._draft.copy()
        for lesson in chain.from_iterable(rounds):
            _teach(tighter, lesson)
        return tighter

    def _try(
        self, probe: Probe, target: Target, laboratory: Laboratory, rtol: float = math.inf
    ) -> _Fault | str:
        """A model that is refused for its symbolic sizes gets fixed ones, as the refusal would advise."""
        if any(self._is_out_of_reach(node.op_type) for node in probe.model.graph.node):
            return REFUSED
        if (plan := planned(read(probe.model), target)) is None:
            return self._try(probe.pinned(), target, laboratory, rtol) if len(probe.samples) > 1 else REFUSED
        names = [each.name for each in probe.model.graph.output]
        document, tolerance = plan.document, Tolerance(min(plan.tolerance.rtol, rtol), plan.tolerance.atol)
        cases = [
            Case(feeds, dict(zip(names, expected, strict=True)))
            for feeds, expected in zip(probe.samples, probe.expected, strict=True)
        ]
        if symptom := laboratory.examine(document, cases, tolerance).symptom:
            return _Fault(Evidence(Piece(document, symptom.case, ()), symptom), tolerance)
        return RIGHT

    def _is_out_of_reach(self, op: str) -> bool:
        """Whether even its base is refused. That is quicker to find out once than in each network."""
        if op not in self._out_of_reach:
            base = None if op in self._draft.ops else self._bases.get(op)
            is_alone = base is not None and len(base.model.graph.node) == 1
            self._out_of_reach[op] = is_alone and not rewritten(self._bases[op], self._draft.target())
        return self._out_of_reach[op]


def networks(purpose: str, wanted: int) -> Iterator[Probe]:
    """Those for one purpose have nothing to do with those for another."""
    randoms = (Random(f"{purpose} {number}") for number in count())
    grown = (stacks.grow(each, each.choice(("none", "none", "none", "batch", "length"))) for each in randoms)
    return islice((graph.probe(outputs) for graph, outputs in grown), wanted)


def _teach(draft: Draft, lesson: Lesson) -> None:
    symptom = lesson.evidence.symptom
    ops = ", ".join(node.op for node in lesson.evidence.piece.nodes[:_OPS_SHOWN])
    comment = f"{ops or 'A model'}: {WRONG_NUMBERS if symptom.output else steady(symptom.detail)}"
    for key, content in lesson.addition.items():
        if key in ADDITIVE_TABLES:
            draft.exceptions += [(key, table, comment) for table in content]
        elif key == "limits":
            for name in content:
                draft.add_limit(name, (), comment)
        else:
            draft.set(key, content, comment)


class _JournaledBackend(Backend):
    """Its runs go through the bench, which counts them and keeps their answers."""

    def __init__(self, bench: Bench) -> None:
        vars(self).update(vars(bench.backend))
        self._bench = bench
        self.floor = 0
        """The runs to leave unspent."""

    def outcome(self, document: Document, cases: Sequence[Case]) -> Outcome:
        if self._bench.spare_runs - len(cases) < self.floor:
            raise OutOfRuns
        answer = self._bench.answer(Probe(document.to_proto(), [case.feeds for case in cases], ()))
        return Outcome([list(arrays) for arrays in answer.outputs], answer.failure)
