"""The cause of a backend's failure, picked out of all that it printed."""

from __future__ import annotations

import re
from pathlib import Path

_LENGTH = 500
_TRACEBACK_LINES = 12
_TRACEBACK = re.compile(
    r'^(Traceback \(most|Timeout \(|Fatal Python error|  File ").*', re.MULTILINE | re.DOTALL
)
_STACK = re.compile(r"(\[bt\]|frame #\d|Stack trace|<omitting python).*|Traceback \(most recent call last\):")
_ALARM = re.compile(r"FATAL|^\[[EF] |what\(\)|Check failed|Assertion")
"""Marks the lines of a log that are not chatter or warnings."""


def last_line(log: bytes) -> str:
    """Of a Python traceback, this is the exception."""
    return "".join(_lines(log)[-1:])[:_LENGTH]


def cause_of(exception: bytes, log: bytes) -> str:
    """The exception, if the backend lived to raise one. Caffe2 only logs what its exception is about."""
    raised = " ".join(_lines(exception))
    logged = next((line.removeprefix("ONNX FATAL: ") for line in _lines(log) if _ALARM.search(line)), "")
    text = raised if logged in raised else ". ".join(filter(None, (raised, logged)))
    return text if len(text) <= _LENGTH else f"{text[: _LENGTH // 2]} ... {text[-_LENGTH // 2 :]}"


def tells_of_timeout(trace: bytes) -> bool:
    return re.search(rb"^Timeout \(\d+:", trace, re.MULTILINE) is not None


def traceback_in(output: bytes, worker: Path) -> str:
    """Python's account of an exception, a crash or a hang, without the worker's own frames."""
    found = _TRACEBACK.search(output.decode(errors="replace"))
    noise = (str(worker), "Extension modules", "Timeout (", "Fatal Python error")
    lines = [line[:_LENGTH] for line in (found[0] if found else "").splitlines() if line.strip()]
    lines = [line for line in lines if not any(each in line for each in noise)]
    half = _TRACEBACK_LINES // 2
    return "\n".join(lines if len(lines) <= _TRACEBACK_LINES else [*lines[:half], "  ...", *lines[-half:]])


def _lines(output: bytes) -> list[str]:
    lines = _STACK.sub("", output.decode(errors="replace")).splitlines()
    return [" ".join(line.split()) for line in lines if line.strip()]
