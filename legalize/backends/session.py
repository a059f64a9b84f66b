"""Our side of the conversation with a backend's worker process."""

from __future__ import annotations

import json
import os
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from legalize._errors import LegalizeError
from legalize.backends.messages import cause_of, last_line

_WORKER = Path(__file__).with_name("worker.py")
DEFAULT_TIMEOUT = 120
_GRACE_SECONDS = 2


@dataclass(frozen=True)
class Outcome:
    """What a backend made of a model. A crash or a hang is an outcome like any other."""

    outputs: list[list[NDArray[Any]]] = field(default_factory=list)
    """One list of arrays per set of inputs."""
    failure: str = ""
    timed_out: bool = False
    load_seconds: float = 0.0
    run_seconds: Sequence[float] = ()


class Session:
    """A running worker for one backend. It survives whatever the models do."""

    def __init__(
        self, driver: str, python: str | Path, timeout: int = DEFAULT_TIMEOUT, isolated: bool = True
    ) -> None:
        """The user's own interpreter is not isolated: a backend built from source is found through PYTHONPATH."""
        if not hasattr(os, "fork"):
            raise LegalizeError("running a real backend needs Linux or macOS")
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  (closed in close)
        withheld = ("PYTHONPATH", "PYTHONHOME") if isolated else ()
        inherited = {name: content for name, content in os.environ.items() if name not in withheld}
        try:
            self._process = subprocess.Popen(
                [str(python), str(_WORKER), driver],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=inherited | {"OMP_NUM_THREADS": "1"},
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            self._log.close()
            raise LegalizeError(f"cannot start {python}: {getattr(error, 'strerror', error)}") from error
        try:
            self.version = self._await_greeting(timeout, f"{python} cannot import the {driver} backend")
        except BaseException:
            self.close()
            raise

    def _await_greeting(self, timeout: int, complaint: str) -> str:
        deadline = time.monotonic() + timeout + _GRACE_SECONDS
        # A wrapper script may print something of its own first.
        while line := self._read_line(deadline):
            if line.split()[:1] == ["ready"]:
                return line.removeprefix("ready").strip()
        self._log.seek(0)
        log = self._log.read()
        cause = _no_answer(timeout) if line is None else last_line(log) or "it exited"
        if cause.startswith("SyntaxError") and log.count(b'File "') == 1:
            cause = "it is older than Python 3.6"
        raise LegalizeError(f"{complaint}: {cause}")

    def run(
        self,
        model: bytes | Path,
        samples: Sequence[Mapping[str, NDArray[Any]]],
        outputs: Sequence[str],
        timeout: int = DEFAULT_TIMEOUT,
    ) -> Outcome:
        """Load the model once and run it on each sample."""
        with tempfile.TemporaryDirectory(prefix="legalize-") as name:
            folder = Path(name)
            if isinstance(model, bytes):
                (folder / "model.onnx").write_bytes(model)
                model = folder / "model.onnx"
            (folder / "log").touch()
            (folder / "exception").touch()
            for sample, feeds in enumerate(samples):
                for index, array in enumerate(map(np.asarray, feeds.values())):
                    plain = array.astype(str) if array.dtype.kind == "O" else array
                    np.save(folder / f"in-{sample}-{index}.npy", plain, allow_pickle=False)
            request = {
                "folder": name,
                "model": str(model.absolute()),
                "inputs": [list(feeds) for feeds in samples],
                "outputs": list(outputs),
                "timeout": timeout,
            }
            return _outcome(folder, self._ask(request, timeout), timeout)

    def _ask(self, request: Mapping[str, Any], timeout: int) -> int | None:
        """The status with which the model's process ended. None if the worker itself is gone."""
        assert self._process.stdin is not None
        unsent = memoryview(json.dumps(request).encode() + b"\n")
        try:
            while unsent:
                unsent = unsent[self._process.stdin.write(unsent) :]
        except BrokenPipeError:
            return None
        reply = self._read_line(time.monotonic() + timeout + _GRACE_SECONDS)
        if reply is None:  # the backend has disarmed the worker's own alarm
            self._kill()
            return -signal.SIGALRM
        return int(reply) if reply else None

    def _read_line(self, deadline: float) -> str | None:
        """Empty at the end of the stream, and None once the time is up."""
        assert self._process.stdout is not None
        line = b""
        with selectors.DefaultSelector() as selector:
            selector.register(self._process.stdout, selectors.EVENT_READ)
            while not line.endswith(b"\n"):
                if time.monotonic() > deadline or not selector.select(deadline - time.monotonic()):
                    return None
                if not (byte := self._process.stdout.read(1)):
                    break
                line += byte
        return line.decode(errors="replace")

    def _kill(self) -> None:
        """The worker leads a process group, so this reaches the model's process too."""
        if self._process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def close(self) -> None:
        self._kill()
        for stream in (self._process.stdin, self._process.stdout, self._log):
            if stream is not None:
                stream.close()

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _outcome(folder: Path, status: int | None, timeout: int) -> Outcome:
    if status is None:
        return Outcome(failure="the backend's worker process ended")
    if status == -signal.SIGALRM:
        return Outcome(failure=_no_answer(timeout), timed_out=True)
    if status != 0 or not (folder / "done.json").exists():
        crash = f"crashed with {signal.Signals(-status).name}. " if status < 0 else ""
        cause = cause_of((folder / "exception").read_bytes(), (folder / "log").read_bytes())
        return Outcome(failure=(crash + cause).strip() or "it exited")
    done = json.loads((folder / "done.json").read_text())
    outputs = [
        [np.load(folder / f"out-{sample}-{index}.npy") for index in range(count)]
        for sample, count in enumerate(done["counts"])
    ]
    return Outcome(outputs, load_seconds=done["seconds"][0], run_seconds=done["seconds"][1:])


def _no_answer(timeout: int) -> str:
    return f"no answer within {timeout} s"
