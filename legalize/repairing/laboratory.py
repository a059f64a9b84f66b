"""Experiments on one backend: each is made once, and their number is bounded."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from legalize._errors import InvalidModelError
from legalize.backends.confirmation import rounding_explains
from legalize.backends.pieces import Piece
from legalize.backends.trials import Backend, Case, Symptom, for_model
from legalize.executor.interpreter import ExecutionError
from legalize.io.document import Document
from legalize.ir.loading import load
from legalize.ir.programs import freeze
from legalize.verification.comparison import Comparison, Tolerance, Verdict
from legalize.verification.running import BoundedInterpreter
from legalize.verification.samples import Recipe

MAX_RUNS = 1500
"""Of each backend, for one model."""
_RUNS_PER_HANG = 150
"""A model that hangs takes the whole timeout, so it counts as many."""
_GIST_LENGTH = 40


class OutOfRuns(Exception):
    """The search has used up its runs of the backend."""


@dataclass(frozen=True)
class Evidence:
    """A model that goes wrong on the backend, and how."""

    piece: Piece
    symptom: Symptom

    def recurs_in(self, other: Symptom | None) -> bool:
        """Whether that looks like the same fault: a wrong result again, or a message that begins alike."""
        return other is not None and _gist(other) == _gist(self.symptom)


def _gist(symptom: Symptom) -> str | None:
    return None if symptom.output else re.sub(r"\d+", "", symptom.detail)[:_GIST_LENGTH]


@dataclass(frozen=True)
class Examination:
    symptom: Symptom | None = None
    excused: Sequence[Symptom] = ()
    """Differences no larger than those that the model makes of its own rounding errors. They show nothing."""
    doubt: str = ""
    """Why no case shows that the model is right, if that is so."""


class Laboratory:
    def __init__(self, backend: Backend, seed: int) -> None:
        self.backend, self._seed = backend, seed
        self.working_ops: set[str] = set()
        """Those that it was seen to compute rightly, in some form."""
        self._spent = self._plans = 0
        self._examinations: dict[Hashable, Examination] = {}

    def symptom_of(self, piece: Piece, tolerance: Tolerance, excusing: bool = True) -> Symptom | None:
        key = digest(piece.document), _digest_of_arrays(piece.case.feeds), tolerance
        if key not in self._examinations:
            self._examinations[key] = self.examine(piece.document, [piece.case], tolerance)
        found = self._examinations[key]
        return found.symptom if excusing or not found.excused else found.excused[0]

    def examine(self, document: Document, cases: Sequence[Case], tolerance: Tolerance) -> Examination:
        model, excused = load(document), list[Symptom]()
        tolerance = for_model(tolerance, model)
        while cases:
            outcome = self._trial(document, cases, tolerance)
            if not isinstance(outcome, Symptom):
                self.working_ops |= {each.op for each in model.graph.walk() if not each.output.is_constant}
                return Examination(None, excused, "" if outcome else outcome.detail)
            if not outcome.output and len(cases) > 1:  # a crash does not tell its case
                singly = (self.examine(document, [case], tolerance) for case in cases)
                return next((each for each in singly if each.symptom), Examination(outcome))
            if not rounding_explains(outcome, model, self._seed):
                return Examination(outcome)
            excused.append(outcome)
            cases = [case for case in cases if case is not outcome.case]
        return Examination(None, excused, "the model amplifies rounding errors on every input")

    def count_plan(self) -> None:
        """Plans that lead to known experiments cost no runs, and must come to an end too."""
        self._plans += 1
        if self._plans > MAX_RUNS:
            raise OutOfRuns

    def _trial(self, document: Document, cases: Sequence[Case], tolerance: Tolerance) -> Symptom | Comparison:
        if self._spent >= MAX_RUNS:
            raise OutOfRuns
        outcome = self.backend.trial(document, cases, tolerance)
        self._spent += _RUNS_PER_HANG if isinstance(outcome, Symptom) and outcome.timed_out else 1
        return outcome


def piece_of(document: Document, feeds: Mapping[str, Any]) -> Piece | None:
    """With the executor's results for these inputs. None if the model is invalid, or does not run on them."""
    try:
        graph = load(document).graph
        with np.errstate(all="ignore"):
            results = BoundedInterpreter(Recipe({})).run(
                freeze(graph), {value: feeds[value.name] for value in graph.inputs}
            )
    except (InvalidModelError, ExecutionError):
        return None
    expected = {value.name: result for value, result in zip(graph.outputs, results, strict=True)}
    return Piece(document, Case(feeds, expected), graph.nodes)


def agree(a: Case, b: Case, tolerance: Tolerance) -> bool:
    verdicts = (tolerance.compare(each, b.expected[name], name).verdict for name, each in a.expected.items())
    return Verdict.MISMATCHED not in verdicts


def digest(document: Document) -> bytes:
    hashed = hashlib.blake2b()
    for chunk in document.chunks():
        hashed.update(chunk)
    return hashed.digest()


def _digest_of_arrays(arrays: Mapping[str, Any]) -> Hashable:
    return tuple(
        (np.shape(each), hashlib.blake2b(np.asarray(each).tobytes()).digest()) for each in arrays.values()
    )
