"""Private: the `legalize` command. It parses and prints, and imports onnx only once there is work to do."""

from __future__ import annotations

import atexit
import gc
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from legalize.cli import failures, terminal
from legalize.cli.commands import app_for

_ALLOCATIONS_PER_COLLECTION, _YOUNG_COLLECTIONS_PER_OLD = 200_000, 100
"""A graph is many small objects that live to the end. By default, scanning them takes much of the time."""


def main() -> NoReturn:
    # Leaving by an exception removes half-written files and ends the backends' processes.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    terminal.prepare_streams()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION, _YOUNG_COLLECTIONS_PER_OLD)
    atexit.register(gc.freeze)  # or Python takes the graphs apart, object by object, before it leaves
    sys.exit(run(sys.argv[1:]))


def run(arguments: Sequence[str]) -> int:
    """Carry out one command line, and return its exit status."""
    if list(arguments) == ["help"]:
        arguments = ["--help"]
    try:
        app_for(arguments)(list(arguments), prog_name="legalize")
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        return failures.INTERRUPTED
    except Exception as error:
        return failures.explain(error, verbose=not {"-v", "--verbose"}.isdisjoint(arguments))
    return 0
