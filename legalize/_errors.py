"""The errors that callers can expect, and the violations that a refusal carries."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from legalize._report import RepairReport

_LINES_SHOWN = 20


@dataclass(frozen=True, kw_only=True)
class Violation:
    """One reason why a target cannot take a model as it is."""

    code: str
    """A limit's name, or `operator`, `opset`, `dtype`, `attribute` or `missing-attribute`."""
    reason: str
    node: str = ""
    """The node's name, or its first output's. Empty when the whole model is meant."""
    op: str = ""
    fixable: bool = False
    advice: str = ""
    """Why no rewrite applies, and what the user can do."""

    def __str__(self) -> str:
        subject = f"{self.op} '{self.node}'" if self.op else "model"
        return f"{subject}: {self.reason}" + (f". {self.advice}" if self.advice else "")


class LegalizeError(Exception):
    """The base of every expected error. Raised itself for bad arguments and failures of the system."""

    _traceback = ""

    def _with_driver_traceback(self, traceback: str) -> LegalizeError:
        """It comes from another process, so it is only text."""
        self._traceback = traceback
        return self

    def __str__(self) -> str:
        return "\n".join(filter(None, (super().__str__(), self._traceback)))


class InvalidModelError(LegalizeError):
    """The input cannot be read, or is not a valid ONNX model."""


class UnsupportedError(LegalizeError):
    """The model cannot be made to run on the target."""

    def __init__(
        self,
        summary: str,
        violations: Iterable[Violation] = (),
        *,
        flags: Iterable[str] = (),
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.summary = summary
        self.violations = list(violations)
        self.flags = list(flags)
        """Words for the command line with which the model was seen to pass. Empty if none were found."""
        self.options = dict(options or {})
        """The same, as keywords of `legalize.legalize` that replace those of the call."""
        self.repair: RepairReport | None = None
        """What `repair` had found by then."""
        self.reproducer: dict[str, bytes] = {}
        """File names and contents: the smallest model that the backend gets wrong, its inputs and its outputs."""
        alike: dict[tuple[str, str, str], list[Violation]] = {}
        for each in self.violations:
            alike.setdefault((each.op, each.reason, each.advice), []).append(each)
        lines = [
            f"{first}" + f" (and {len(rest)} more like it)" * bool(rest) for first, *rest in alike.values()
        ]
        if hidden := lines[_LINES_SHOWN:]:
            lines[_LINES_SHOWN:] = [f"and {len(hidden)} more kinds, which `violations` lists"]
        remedy = [f"It passes with {shlex.join(self.flags)}, or in Python {self.options}"] * bool(self.flags)
        super().__init__("\n  ".join([summary, *remedy, *lines]))


class VerificationError(LegalizeError):
    """A rewrite changed what the model computes: a bug in the named rule."""

    def __init__(
        self, message: str, *, pass_name: str = "", rule: str = "", reproducer: dict[str, bytes] | None = None
    ) -> None:
        super().__init__(message)
        self.pass_name = pass_name
        self.rule = rule
        self.reproducer = reproducer or {}
        """File names and contents: the region before and after the rewrite, and its inputs."""
