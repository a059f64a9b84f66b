"""Experiments on one backend: each is made once, and their number is bounded."""

from __future__ import annotations

import hashlib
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


class OutOfRuns(Exception):
    """The search has used up its runs of the backend."""


@dataclass(frozen=True)
class Evidence:
    """A model that goes wrong on the backend, and how."""

    piece: Piece
    symptom: Symptom

    def recurs_in(self, other: Symptom | None) -> bool:
        """A rejection and a wrong result are taken for different faults."""
        return other is not None and bool(other.output) == bool(self.symptom.output)


class Laboratory:
    def __init__(self, backend: Backend, seed: int) -> None:
        self.backend, self._seed = backend, seed
        self.working_ops: set[str] = set()
        """Those that it was seen to compute rightly, in some form."""
        self._spent = 0
        self._symptoms: dict[Hashable, Symptom | None] = {}

    def symptom_of(self, piece: Piece, tolerance: Tolerance) -> Symptom | None:
        key = digest(piece.document), _digest_of_arrays(piece.case.feeds), tolerance
        if key not in self._symptoms:
            outcome = self.examine(piece.document, [piece.case], tolerance)
            self._symptoms[key] = outcome if isinstance(outcome, Symptom) else None
        return self._symptoms[key]

    def examine(
        self, document: Document, cases: Sequence[Case], tolerance: Tolerance
    ) -> Symptom | Comparison:
        """The first symptom. A case on which the model amplifies rounding errors shows nothing either way."""
        model, doubt = load(document), ""
        tolerance = for_model(tolerance, model)
        while cases:
            outcome = self._trial(document, cases, tolerance)
            if not isinstance(outcome, Symptom):
                self.working_ops |= {each.op for each in model.graph.walk() if not each.output.is_constant}
                return outcome
            if not outcome.output and len(cases) > 1:  # a crash does not tell its case
                singly = (self.examine(document, [case], tolerance) for case in cases)
                return next((each for each in singly if isinstance(each, Symptom)), outcome)
            if not rounding_explains(outcome, model, self._seed):
                return outcome
            cases = [case for case in cases if case is not outcome.case]
            doubt = f"the model amplifies rounding errors: {outcome.detail}"
        return Comparison(Verdict.INCONCLUSIVE, detail=doubt)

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


def digest(document: Document) -> bytes:
    hashed = hashlib.blake2b()
    for chunk in document.chunks():
        hashed.update(chunk)
    return hashed.digest()


def _digest_of_arrays(arrays: Mapping[str, Any]) -> Hashable:
    return tuple(
        (np.shape(each), hashlib.blake2b(np.asarray(each).tobytes()).digest()) for each in arrays.values()
    )
