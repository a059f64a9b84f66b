"""Running a model on a real backend, and judging what comes back."""

from __future__ import annotations

import math
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx.parser

from legalize._errors import LegalizeError
from legalize._progress import announce
from legalize.backends.choosing import Choice
from legalize.backends.session import Outcome, Session
from legalize.executor.registry import Array
from legalize.io import saving
from legalize.io.document import Document
from legalize.ir.graph import Model, Value
from legalize.verification.comparison import Comparison, Tolerance, Verdict, over_samples, worst

BACKEND_RTOL = 1e-3
"""Another library's kernels sum in another order, so this is wider than the tolerance between rewrites."""

_TIMEOUT_VARIABLE = "LEGALIZE_BACKEND_TIMEOUT"
_BASE_SECONDS = 60
_BYTES_PER_SECOND = 2e8
_VALUES_SHOWN = 6
_PLAIN_MODEL = '<ir_version: 4, opset_import: ["" : 9]> g (float{0} x) => (float{0} y) {{ y = Relu(x) }}'


@dataclass(frozen=True)
class Case:
    """Inputs, and the executor's results, by name. An output that is not among them is not compared."""

    feeds: Mapping[str, Any]
    expected: Mapping[str, Any]


@dataclass(frozen=True)
class Symptom:
    """How a backend went wrong."""

    detail: str
    case: Case
    output: str = ""
    """The one that differs, if the model ran."""
    error: float = math.inf
    expected: str = ""
    actual: str = ""
    timed_out: bool = False
    traceback: str = ""
    """That of the user's driver."""
    result: Any = None
    """What the backend gave for that output."""


class Backend:
    def __init__(self, choice: Choice, session: Session) -> None:
        self.name = choice.name or f"{choice.driver} {session.version}".strip() + f" ({choice.python})"
        self.runs = 0
        self.session = session
        self._returned_ranks: dict[tuple[int, ...], int] = {}
        self.remarks: list[str] = []
        """On the last trial: outputs that came back as another type, and what the user's driver printed."""

    def trial(self, document: Document, cases: Sequence[Case], tolerance: Tolerance) -> Symptom | Comparison:
        """The first thing that went wrong, or else how much the agreement shows."""
        self.runs += 1
        self.remarks = []
        announce(f"running on {self.name}" + (f", run {self.runs}" if self.runs > 1 else ""))
        names = [each.name for each in document.skeleton.graph.output]
        outcome = self.outcome(document, cases)
        is_users = not self.session.is_built_in
        if outcome.failure:
            traceback = outcome.traceback if is_users else ""
            return Symptom(outcome.failure, cases[0], timed_out=outcome.timed_out, traceback=traceback)
        if is_users and outcome.printed:
            self.remarks.append(f"the driver printed something, ending in: {outcome.printed}")
        verdicts: dict[str, list[Comparison]] = {}
        for case, results in zip(cases, outcome.outputs, strict=True):
            if len(results) != len(names):
                return Symptom(f"the driver returns {len(results)} arrays for {len(names)} outputs", case)
            for name, result in zip(names, results, strict=True):
                if (expected := case.expected.get(name)) is None:
                    continue
                actual = self.as_declared(result, expected)
                verdict = tolerance.compare(expected, actual, name)
                if verdict.verdict is Verdict.MISMATCHED:
                    return Symptom(
                        verdict.detail,
                        case,
                        name,
                        verdict.largest_error,
                        *_excerpts(expected, actual),
                        result=actual,
                    )
                if name not in verdicts and actual is not result and actual.dtype != object:
                    self.remarks.append(
                        f"{self.name} returns '{name}' as {_type_of(result)}, not {_type_of(expected)}"
                    )
                verdicts.setdefault(name, []).append(verdict)
        return worst(map(over_samples, verdicts.values()))

    def outcome(self, document: Document, cases: Sequence[Case]) -> Outcome:
        names = [each.name for each in document.skeleton.graph.output]
        with tempfile.TemporaryDirectory(prefix="legalize-") as folder:
            saving.save(document, path := Path(folder, "model.onnx"))
            return self.session.run(path, [case.feeds for case in cases], names, timeout_for(document))

    def as_declared(self, actual: Array, expected: Array) -> Array:
        """Undo what the backend's way of returning tensors does to them, where that loses nothing."""
        if actual.dtype.kind == "U":
            return actual.astype(object)
        if self.session.has_exact_types:
            return actual
        is_padded = expected.ndim < min(2, actual.ndim) and actual.size == expected.size == max(actual.shape)
        if is_padded and (actual.ndim == 1 or actual.ndim == self._returned_rank((3,))):
            actual = actual.reshape(expected.shape)
        is_squeezed = actual.ndim < expected.ndim and actual.squeeze().shape == expected.squeeze().shape
        if is_squeezed and actual.ndim == self._returned_rank(tuple(min(size, 3) for size in expected.shape)):
            actual = actual.reshape(expected.shape)
        if actual.dtype != expected.dtype and expected.dtype != object:
            with np.errstate(all="ignore"):
                converted = actual.astype(expected.dtype)
            if expected.dtype.kind == "f" or np.array_equal(converted, actual):
                return converted
        return actual

    def _returned_rank(self, shape: tuple[int, ...]) -> int:
        """That in which any tensor of this shape comes back. Another axis more or less is an op's mistake."""
        if shape not in self._returned_ranks:
            model = onnx.parser.parse_model(_PLAIN_MODEL.format(list(shape))).SerializeToString()
            outcome = self.session.run(model, [{"x": np.ones(shape, np.float32)}], ["y"])
            ranks = (each.ndim for results in outcome.outputs for each in results)
            self._returned_ranks[shape] = max(ranks, default=len(shape))
        return self._returned_ranks[shape]


@contextmanager
def started(choices: Iterable[Choice], dirty_memory: bool = False) -> Iterator[list[Backend]]:
    """Start the backends first, so that a broken one is found before any work is done."""
    with ExitStack() as running:
        backends = []
        for choice in choices:
            announce(f"starting {choice.name or choice.python}")
            timeout = chosen_timeout() or _BASE_SECONDS
            session = Session(choice.driver, choice.python, timeout, bool(choice.name), dirty_memory)
            backends.append(Backend(choice, running.enter_context(session)))
        yield backends


def for_model(tolerance: Tolerance, model: Model) -> Tolerance:
    """A float32 output is no more precise than the float16 values that it is computed from."""
    activations = (value for node in model.graph.walk() for value in node.outputs if not value.is_constant)
    return tolerance.for_precision_of(value.known_dtype for value in activations)


def is_serializable(value: Value) -> bool:
    """Whether an old NumPy can hold it: a tensor, and not of bfloat16 or a narrower type."""
    dtype = value.known_dtype
    return value.container is None and (dtype is None or dtype.type.__module__ == "numpy")


def timeout_for(document: Document) -> int:
    """MXNet's importer copies every earlier weight again at each node."""
    copied = document.nbytes * len(document.skeleton.graph.node)
    return chosen_timeout() or _BASE_SECONDS + int(copied / _BYTES_PER_SECOND)


def chosen_timeout() -> int:
    text = os.environ.get(_TIMEOUT_VARIABLE) or "0"
    if not text.isdecimal() or len(text) > 6:
        raise LegalizeError(f"{_TIMEOUT_VARIABLE} must be a whole number of seconds, not '{text}'")
    return int(text)


def _type_of(array: Array) -> str:
    return f"{array.dtype}{list(array.shape)}"


def _excerpts(expected: Array, actual: Array) -> tuple[str, str]:
    """The type of each, and the values from where they are furthest apart."""
    start = 0
    if expected.shape == actual.shape and expected.size > _VALUES_SHOWN and expected.dtype.kind != "O":
        with np.errstate(all="ignore"):
            errors = np.where(expected == actual, 0, np.abs(expected.astype(float) - actual.astype(float)))
        start = min(int(np.where(expected == expected, errors, 0).argmax()), expected.size - _VALUES_SHOWN)

    def excerpt(array: Array) -> str:
        shown = array.reshape(-1)[start : start + _VALUES_SHOWN].tolist()
        words = [f"{each:.6g}" if isinstance(each, float) else str(each) for each in shown]
        words = ["..."] * (start > 0) + words + ["..."] * (start + _VALUES_SHOWN < array.size)
        return f"{_type_of(array)}  {' '.join(words)}"

    return excerpt(expected), excerpt(actual)
