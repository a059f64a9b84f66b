"""All that reaches the terminal passes through here, so that a name from a model can only ever be text."""

from __future__ import annotations

import io
import os
import sys
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from legalize import _progress
from legalize.reporting.phrases import printable

_QUIET_SECONDS = 1.0
"""A shorter run shows no progress."""


def prepare_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def say(*lines: str) -> None:
    _write(lines, to_stderr=False)


def warn(*lines: str) -> None:
    _write(lines, to_stderr=True)


def _write(lines: Iterable[str], to_stderr: bool) -> None:
    stream = sys.stderr if to_stderr else sys.stdout
    if stream is None:  # closed by the shell
        return
    try:
        stream.write("".join(f"{printable(line)}\n" for line in lines))
        stream.flush()
    except OSError as error:
        # What is left in the buffer would fail again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        # A reader such as `head` may leave early. The exit status still tells the outcome.
        if not isinstance(error, BrokenPipeError) and not to_stderr:
            raise


def table(rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> list[str]:
    """Aligned columns. Those numbered in `right` are set flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.rjust(width) if column in right else cell.ljust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]


@contextmanager
def progress(enabled: bool = True) -> Iterator[None]:
    """Show the stage that a long job has reached, on a terminal only."""
    if not (enabled and sys.stderr is not None and sys.stderr.isatty()):
        yield
        return
    stages = ["reading"]
    with ExitStack() as display:
        timer = threading.Timer(_QUIET_SECONDS, _show_spinner, (stages, display))
        token = _progress.listener.set(stages.append)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
            _progress.listener.reset(token)


def _show_spinner(stages: Sequence[str], display: ExitStack) -> None:
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    spinner = Spinner("dots")

    def frame() -> Spinner:
        spinner.update(text=Text(printable(stages[-1])))
        return spinner

    display.enter_context(Live(console=Console(stderr=True), get_renderable=frame, transient=True))
