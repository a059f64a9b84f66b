"""The main job with `--repair`: plan, try the result, learn from what goes wrong, and plan again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from legalize._errors import UnsupportedError, Violation
from legalize._job import Job
from legalize._report import RepairReport, Report
from legalize._result import Result
from legalize.backends.cases import cases_for
from legalize.backends.confirmation import backend_tolerance
from legalize.backends.pieces import Piece
from legalize.backends.trials import Backend, Case, for_model
from legalize.cutting.advice import advising
from legalize.cutting.cuts import Cuts
from legalize.cutting.trials import cut_job
from legalize.io.document import Document
from legalize.ir.graph import Model
from legalize.ir.loading import load
from legalize.repairing.demands import HALF_TOLERANCE
from legalize.repairing.hard_cases import hard_cases
from legalize.repairing.investigation import Investigation
from legalize.repairing.laboratory import (
    MAX_RUNS,
    Evidence,
    Examination,
    Laboratory,
    OutOfRuns,
    agree,
    digest,
    piece_of,
)
from legalize.repairing.lessons import Lesson, target_lines, taught, unlearned, without_repeats
from legalize.targets.entries import Table
from legalize.verification.comparison import Tolerance, least_scale
from legalize.verification.verifier import Verifier

_NEGLIGIBLE = 0.1


def run_and_repair(job: Job, cuts: Cuts, backends: Sequence[Backend]) -> Result:
    """The job is not cut yet, since where it can be split depends on what is learned.

    Raises UnsupportedError unless the result is confirmed on every backend.
    """
    return _Repair(job, cuts, [Laboratory(each, job.seed) for each in backends]).run()


@dataclass(frozen=True)
class _Candidate:
    """A legal result, and the inputs to try it on."""

    job: Job
    document: Document
    report: Report
    verifier: Verifier

    @cached_property
    def model(self) -> Model:
        return load(self.document)

    @cached_property
    def tolerance(self) -> Tolerance:
        return backend_tolerance(self.job, self.report)

    @cached_property
    def cases(self) -> Sequence[Case]:
        cases, obstacle = cases_for(self.model, self.verifier, self.job.inputs, self.job.seed)
        if obstacle:
            raise _unconfirmed(self.job, obstacle)
        return cases

    @cached_property
    def hard_cases(self) -> Sequence[Case]:
        dtype = np.float16 if self.job.target.tolerance >= HALF_TOLERANCE else np.float32
        return hard_cases(self.model, self.verifier, self.job.seed, float(np.finfo(dtype).max))

    @cached_property
    def hard_tolerance(self) -> Tolerance:
        """On hard inputs, an error far below an everyday result is none, however small the result."""
        floor = (
            _NEGLIGIBLE * self.tolerance.rtol * least_scale([*case.expected.values()] for case in self.cases)
        )
        return replace(self.tolerance, atol=self.tolerance.atol + floor)


class _Repair:
    def __init__(self, job: Job, cuts: Cuts, laboratories: Sequence[Laboratory]) -> None:
        self._job, self._cuts, self._laboratories = job, cuts, laboratories
        self._lessons: list[Lesson] = []
        self._too_wide: list[Table] = []
        self._remarks: list[str] = []
        self._last: tuple[Investigation, Evidence] | None = None
        """The latest fault of the user's model, as small as it is known."""

    def run(self) -> Result:
        try:
            return self._search()
        except OutOfRuns:
            raise self._refusal(
                f"no right result was found within {MAX_RUNS} plans and runs of the backend"
            ) from None

    def _search(self) -> Result:
        """Results that follow a lesson are soon dropped, so they are only verified once nothing more is learned.

        That may change them, since verification drops a rule whose condition the model breaks.
        """
        is_draft, right = False, None
        while True:
            candidate, known = self._plan(is_draft), len(self._lessons)
            if (key := digest(candidate.document)) != right:
                right = key if self._try(candidate) else None
            if not is_draft and right:
                return self._result(candidate)
            if not is_draft and len(self._lessons) == known:
                raise self._refusal("nothing that a rewrite can change explains a fault of the backend")
            is_draft = len(self._lessons) > known

    def _plan(self, is_draft: bool) -> _Candidate:
        uncut = replace(self._job, target=taught(self._job.target, self._lessons))
        uncut = replace(uncut, verify="off", strict=False) if is_draft else uncut
        try:
            with advising(uncut, self._cuts):
                job = cut_job(uncut, self._cuts)
                return _Candidate(job, *job.run())
        except UnsupportedError as refusal:
            if self._last is None or all(each.code == "unverified" for each in refusal.violations):
                raise
            if self._narrow({each.op for each in refusal.violations}):
                return self._plan(is_draft)
            investigation, evidence = self._last
            self._lessons += investigation.unfit_input(evidence, uncut.target)
            raise self._refusal("no rewrite gets around a fault of the backend", refusal) from None

    def _narrow(self, stuck_ops: set[str]) -> bool:
        """One node may have ruled out others that the backend gets right, and that no rule can rewrite."""
        wide = [each for each in self._lessons if each.narrower and each.node and each.node.op in stuck_ops]
        for lesson in wide:
            self._too_wide.append(lesson.addition)
            narrower = replace(lesson, addition=lesson.narrower or {}, narrower=None)
            self._lessons[self._lessons.index(lesson)] = narrower
        return bool(wide)

    def _try(self, candidate: _Candidate) -> bool:
        """Whether it is right on every backend. If not, the lessons grow by what explains it."""
        self._remarks = []
        for laboratory in self._laboratories:
            backend = laboratory.backend
            if (usual := self._examine(laboratory, candidate, candidate.cases, candidate.tolerance)) is None:
                return False
            if usual.doubt:
                raise _unconfirmed(candidate.job, usual.doubt)
            is_said = backend.session.is_built_in and self._job.target.caveats  # by the target
            self._remarks += [] if is_said else backend.remarks
            if self._examine(laboratory, candidate, candidate.hard_cases, candidate.hard_tolerance) is None:
                return False
            self._remarks += [
                f"on some inputs the model amplifies the rounding errors of {backend.name}: {each.detail}"
                for each in usual.excused[:1]
            ]
        return True

    def _examine(
        self, laboratory: Laboratory, candidate: _Candidate, cases: Sequence[Case], tolerance: Tolerance
    ) -> Examination | None:
        """None if it shows a fault."""
        found = laboratory.examine(candidate.document, cases, tolerance)
        if (symptom := found.symptom or next(iter(found.excused), None)) is None:
            return found
        investigation = Investigation(laboratory, self._job.passes, tolerance, self._too_wide)
        whole = Evidence(Piece(candidate.document, symptom.case, ()), symptom)
        if (evidence := whole if found.symptom else investigation.behind_noise(whole)) is None:
            return found
        own = piece_of(candidate.document, symptom.case.feeds) if evidence is whole else None
        if own and not agree(symptom.case, own.case, for_model(tolerance, candidate.model)):
            self._last = self._last or (investigation, evidence)
            return None  # a rule is to blame, and verification will say which
        self._last = investigation, evidence  # in case the runs give out
        smallest, lessons = investigation.explain(evidence, candidate.job.target)
        self._last = investigation, smallest
        self._lessons += unlearned(lessons, self._lessons)
        return None

    def _result(self, candidate: _Candidate) -> Result:
        target, names = candidate.job.target, [each.backend.name for each in self._laboratories]
        caveats = [*candidate.report.caveats, *self._remarks]
        if target.tolerance > self._job.target.tolerance:
            caveats.append(
                f"the backend computes in 16 bits, so it was confirmed to a tolerance of {target.tolerance}"
            )
        report = replace(candidate.report, confirmed_on=names, caveats=caveats, repair=self._report())
        return Result(candidate.document, report, target, candidate.job.rest)

    def _report(self) -> RepairReport:
        lessons = without_repeats(self._lessons)
        return RepairReport(
            faults=[each.fault for each in lessons],
            target_lines=target_lines(self._job.target, lessons),
            runs=sum(each.backend.runs for each in self._laboratories),
        )

    def _refusal(self, why: str, cause: UnsupportedError | None = None) -> UnsupportedError:
        summary = f"the model cannot be repaired for {self._job.target.name}: {why}"
        if self._last is None:  # the runs went on cases that show nothing
            return UnsupportedError(summary)
        investigation, evidence = self._last
        symptom, node = evidence.symptom, evidence.piece.nodes[-1] if evidence.piece.nodes else None
        violation = Violation(
            code="backend",
            reason=f"{investigation.laboratory.backend.name}: {symptom.detail}",
            node=node.label if node else "",
            op=node.op if node else "",
            advice="If it is only slow, set LEGALIZE_BACKEND_TIMEOUT to more seconds" * symptom.timed_out,
        )
        cause = cause or UnsupportedError("")
        refusal = UnsupportedError(
            summary, [violation, *cause.violations], flags=cause.flags, options=cause.options
        )
        refusal.repair, refusal.reproducer = self._report(), evidence.piece.files()
        refusal._with_driver_traceback(symptom.traceback)
        return refusal


def _unconfirmed(job: Job, obstacle: str) -> UnsupportedError:
    advice = "Give --inputs if it needs real ones. --confirm accepts a model that only runs, with a caveat"
    violation = Violation(code="unverified", reason=obstacle, advice=advice)
    return UnsupportedError(
        f"the result for {job.target.name} cannot be confirmed, as --repair demands", [violation]
    )
