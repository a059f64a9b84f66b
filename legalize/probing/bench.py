"""Running probes on the backend in as few runs as may be, and judging the answers."""

from __future__ import annotations

import re
import time
from bisect import insort
from collections.abc import Container, Sequence
from copy import deepcopy
from dataclasses import replace

import numpy as np

from legalize.backends.trials import Backend, chosen_timeout, timeout_for
from legalize.executor.registry import Array
from legalize.io.document import Document
from legalize.probing.journal import Answer, Journal
from legalize.probing.probes import Probe, side_by_side
from legalize.verification.comparison import Tolerance, Verdict

MOST_RUNS = 5000
SINGLE_PRECISION = Tolerance(2e-4, 1e-6)
HALF_PRECISION = Tolerance(1e-2, 1e-4)
WRONG_NUMBERS, HANGS = "wrong numbers", "no answer in time"

_GROUP = 16
_SMALL_BYTES = 2**20
_LEAST_SECONDS, _PATIENCE = 2, 20
_MESSAGE_LENGTH = 90
_VOLATILE = re.compile(r"\S*[/\\]\S*|\b0x\w+|\d+(?:[-:.,]\d+)+|\w*\d{4}\w*|\btmp\w+")
"""Paths, addresses, times and process numbers, which differ from run to run."""


class Bench:
    def __init__(self, backend: Backend, journal: Journal) -> None:
        self.backend, self._journal = backend, journal
        self._seconds: list[float] = []
        """What each answer took, in ascending order."""
        self.tolerance = SINGLE_PRECISION
        self.takes_groups = False
        """Whether the backend takes a model of many inputs and outputs."""
        self.runs = 0
        """One for each sample, since a driver may load the model anew for each."""
        self.asked: set[str] = set()
        self.conversions: dict[str, str] = {}
        """How the outputs of right probes came back, where that is not as they were declared."""
        self.traceback = ""
        """That of the driver's last failure."""

    @property
    def spare_runs(self) -> int:
        return MOST_RUNS - self.runs

    def failure(self, probe: Probe, tolerance: Tolerance | None = None) -> str:
        """What goes wrong, in words that are the same on every run. Empty if the backend is right."""
        return self._judge(probe, self.answer(probe), tolerance or self.tolerance)

    def failure_alone(self, probe: Probe) -> str:
        """Asked anew, for a probe that may only have passed thanks to the others in its model."""
        model = deepcopy(probe.model)
        model.graph.name = "alone"
        return self.failure(replace(probe, model=model))

    def answer(self, probe: Probe) -> Answer:
        self._ask([probe])
        return self._journal[probe.digest]

    def failures(self, probes: Sequence[Probe], suspects: Container[Probe] = ()) -> list[str]:
        """Those that are likely to pass share their runs. Only a probe that has run alone counts as failed."""
        kinds: dict[object, list[Probe]] = {}
        for probe in {each.digest: each for each in probes}.values():
            if self.takes_groups and probe not in suspects:
                kinds.setdefault(probe.kind, []).append(probe)
        for alike in kinds.values():
            for start in range(0, len(alike), _GROUP):
                self._ask(alike[start : start + _GROUP])
        return [self.failure(probe) for probe in probes]

    def _ask(self, group: Sequence[Probe]) -> None:
        self.asked.update(probe.digest for probe in group)
        self.runs += sum(self._journal.earlier_runs(probe.digest) for probe in group)
        if new := [probe for probe in group if probe.digest not in self._journal]:
            before = self.runs
            answers = self._answers(new)
            self._journal.add(
                {p.digest: each for p, each in zip(new, answers, strict=True)}, self.runs - before
            )

    def _answers(self, group: Sequence[Probe], must_fail: bool = False) -> list[Answer]:
        if len(group) == 1:
            return [self._run(group[0])]
        if not must_fail and not (joint := self._run(side_by_side(group))).failure:
            answers, start = [], 0
            for probe in group:
                end = start + len(probe.expected[0])
                own, start = Answer([arrays[start:end] for arrays in joint.outputs]), end
                answers.append(self._run(probe) if self._judge(probe, own, self.tolerance) else own)
            return answers
        front = self._answers(group[: len(group) // 2])
        return front + self._answers(group[len(group) // 2 :], not any(each.failure for each in front))

    def _run(self, probe: Probe) -> Answer:
        if self.spare_runs < len(probe.samples):
            return Answer(failure="not tried, since the runs were used up")
        self.runs += len(probe.samples)
        names = [each.name for each in probe.model.graph.output]
        model, started = probe.model.SerializeToString(), time.monotonic()
        outcome = self.backend.session.run(model, probe.samples, names, self._timeout(probe))
        if outcome.failure:
            self.traceback = outcome.traceback
            return Answer(failure=HANGS if outcome.timed_out else outcome.failure)
        insort(self._seconds, time.monotonic() - started)
        if counts := {len(arrays) for arrays in outcome.outputs} - {len(names)}:
            return Answer(failure=f"the driver returns {min(counts)} arrays for {len(names)} outputs")
        return Answer(outcome.outputs)

    def _timeout(self, probe: Probe) -> int:
        """Once it is known how long the backend takes, a small model that hangs is not waited for."""
        is_small = probe.model.ByteSize() < _SMALL_BYTES and len(probe.model.graph.node) <= 2 * _GROUP
        usual = 0
        if self._seconds and is_small:
            long_run = self._seconds[
                len(self._seconds) * 19 // 20
            ]  # the first ones are slower, for cold caches
            usual = _LEAST_SECONDS + int(_PATIENCE * long_run)
        return chosen_timeout() or usual or timeout_for(Document(probe.model))

    def _judge(self, probe: Probe, answer: Answer, tolerance: Tolerance) -> str:
        if answer.failure:
            return steady(answer.failure)
        conversions = {}
        for wanted, returned in zip(probe.expected, answer.outputs, strict=True):
            for expected, result in zip(map(np.asarray, wanted), returned, strict=True):
                actual = self.backend.as_declared(result, expected)
                if actual.shape != expected.shape:
                    return "a wrong shape"
                comparable = _without_overflow(expected, 6e4 if self.tolerance is HALF_PRECISION else 1e30)
                if tolerance.compare(comparable, actual, "").verdict is Verdict.MISMATCHED:
                    return WRONG_NUMBERS
                if result.dtype != expected.dtype:
                    conversions[expected.dtype.name] = result.dtype.name
                if result.ndim != expected.ndim:
                    conversions[f"rank {expected.ndim}"] = f"rank {result.ndim}"
        self.conversions = conversions | self.conversions
        return ""


def steady(message: str) -> str:
    """A backend's message, short and without what changes between runs."""
    text = " ".join(_VOLATILE.sub("_", message).split())
    half = _MESSAGE_LENGTH // 2
    return text if len(text) <= _MESSAGE_LENGTH else f"{text[: half - 15]} ... {text[-half - 15 :]}"


def _without_overflow(expected: Array, ceiling: float) -> Array:
    """NaN is not compared. Backends differ on what lies at the end of the range, and models keep away from it."""
    if expected.dtype.kind != "f":
        return expected
    ceiling = 1e300 if expected.dtype == np.float64 else ceiling
    return np.where(np.abs(expected.astype(np.float64)) < ceiling, expected, np.nan).astype(expected.dtype)
