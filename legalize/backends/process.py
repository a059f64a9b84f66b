"""A worker process: lines to it and from it, what it printed, and its end."""

from __future__ import annotations

import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO

_LOG_TAIL = 1 << 20


class Process:
    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self._log = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115  (closed in close)
        try:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=environment,
                start_new_session=True,
            )
        except BaseException:
            self._log.close()
            raise
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._listen, args=(self._process.stdout,), daemon=True).start()

    def _listen(self, stream: IO[bytes]) -> None:
        """In a thread, since Windows cannot wait on a pipe with a timeout."""
        with stream:
            for line in stream:
                self._lines.put(line)
        self._lines.put(b"")

    def send(self, line: str) -> None:
        """If the process is gone, `receive` will tell."""
        assert self._process.stdin is not None
        with suppress(OSError):
            self._process.stdin.write(line.encode() + b"\n")
            self._process.stdin.flush()

    def receive(self, deadline: float) -> str | None:
        """Empty once the process has ended, and None once the time is up."""
        try:
            return self._lines.get(timeout=max(0.0, deadline - time.monotonic())).decode(errors="replace")
        except queue.Empty:
            return None

    def printed(self) -> bytes:
        """What it printed since the last call."""
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_TAIL))
        text = self._log.read()
        self._log.truncate(0)
        return text

    def exit_status(self, timeout: float) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout)
        return self._process.returncode

    def close(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                self._process.kill()
            else:  # the worker leads a group, so this reaches whatever the driver started
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        assert self._process.stdin is not None
        with suppress(OSError):
            self._process.stdin.close()
        self._log.close()
