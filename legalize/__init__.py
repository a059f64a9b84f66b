"""Rewrite an ONNX model so that an old or limited backend runs it correctly.

The names in `__all__` are the whole public interface. Every submodule is private.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from legalize._errors import InvalidModelError, LegalizeError, UnsupportedError, VerificationError, Violation

if TYPE_CHECKING:
    from legalize._api import check, compare, legalize, probe, run
    from legalize._report import Report
    from legalize._result import Result
    from legalize.ir.builder import Builder
    from legalize.ir.decline import Decline
    from legalize.ir.graph import Node, Value
    from legalize.rewrite.rules import rule
    from legalize.verification.comparison import Comparison

__all__ = [
    "Builder",
    "Comparison",
    "Decline",
    "InvalidModelError",
    "LegalizeError",
    "Node",
    "Report",
    "Result",
    "UnsupportedError",
    "Value",
    "VerificationError",
    "Violation",
    "check",
    "compare",
    "legalize",
    "probe",
    "rule",
    "run",
]

# Imported on first use, so that `legalize --help` does not wait for onnx.
_HOMES = {
    **dict.fromkeys(("check", "compare", "legalize", "probe", "run"), "_api"),
    **dict.fromkeys(("Node", "Value"), "ir.graph"),
    "Builder": "ir.builder",
    "Comparison": "verification.comparison",
    "Decline": "ir.decline",
    "Report": "_report",
    "Result": "_result",
    "rule": "rewrite.rules",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'legalize' has no attribute {name!r}")
    return getattr(importlib.import_module(f"legalize.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
