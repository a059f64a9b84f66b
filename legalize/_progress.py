"""How a long job says what it is doing. The library prints nothing; the command line listens here."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar

listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


def announce(stage: str) -> None:
    if listen := listener.get():
        listen(stage)
