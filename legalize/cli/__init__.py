"""Private: the `legalize` command. It parses and prints, and imports onnx only once there is work to do."""

from __future__ import annotations

import gc
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from legalize.cli import failures, terminal
from legalize.cli.commands import app_for

_ALLOCATIONS_PER_COLLECTION = 50_000


def main() -> NoReturn:
    # Importing makes many objects that live to the end, and the default has them scanned over and over.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    # Leaving by an exception removes half-written files and ends the backends' processes.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    terminal.prepare_streams()
    status = run(sys.argv[1:])
    gc.freeze()  # spares the interpreter a last collection
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Carry out one command line, and return its exit status."""
    try:
        app_for(arguments)(list(arguments), prog_name="legalize")
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        return failures.INTERRUPTED
    except Exception as error:
        return failures.explain(error, verbose=not {"-v", "--verbose"}.isdisjoint(arguments))
    return 0
