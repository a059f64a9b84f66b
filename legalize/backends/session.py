"""Our side of the conversation with a backend's worker process."""

from __future__ import annotations

import json
import os
import signal
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from legalize._errors import LegalizeError
from legalize.backends import messages
from legalize.backends.process import Process

_WORKER = Path(__file__).resolve().with_name("worker.py")
BUILT_IN_DRIVERS = {
    path.stem.removeprefix("run_"): path for path in sorted(_WORKER.with_name("drivers").glob("run_*.py"))
}
DEFAULT_TIMEOUT = 120
_GRACE_SECONDS = 2

Driver = str | Path
"""The name of a built-in driver, or the path of the user's file."""


@dataclass(frozen=True)
class Outcome:
    """What a backend made of a model. A crash or a hang is an outcome like any other."""

    outputs: list[list[NDArray[Any]]] = field(default_factory=list)
    """One list of arrays per set of inputs."""
    failure: str = ""
    traceback: str = ""
    """Where the driver was when it failed."""
    printed: str = ""
    """The last line that the driver printed."""
    timed_out: bool = False
    crashed: bool = False
    load_seconds: float = 0.0
    run_seconds: Sequence[float] = ()


class Session:
    """A running worker for one backend. It survives whatever the models do."""

    def __init__(
        self,
        driver: Driver,
        python: str | Path,
        timeout: int = DEFAULT_TIMEOUT,
        isolated: bool = True,
        dirty_memory: bool = False,
    ) -> None:
        """The user's own interpreter is not isolated: a backend built from source is found through PYTHONPATH.

        With `dirty_memory`, glibc fills what it allocates, so that reading it unwritten gives no lucky zeros.
        """
        self.is_built_in = isinstance(driver, str) and driver in BUILT_IN_DRIVERS
        self.driver_file = BUILT_IN_DRIVERS[str(driver)] if self.is_built_in else Path(driver).absolute()
        self._subject = f"the {driver} backend" if self.is_built_in else f"the driver {driver}"
        self._python, self._timeout = str(python), timeout
        withheld = ("PYTHONPATH", "PYTHONHOME") if isolated else ()
        inherited = {name: content for name, content in os.environ.items() if name not in withheld}
        self._environment = (
            inherited | {"OMP_NUM_THREADS": "1"} | ({"MALLOC_PERTURB_": "165"} if dirty_memory else {})
        )
        self._worker: Process | None = None
        self._start()

    def _start(self) -> Process:
        # The user's driver may need the network: there can be a board behind it.
        network = "offline" if self.is_built_in else "online"
        command = [self._python, str(_WORKER), str(self.driver_file), network, str(self._timeout)]
        try:
            self._worker = worker = Process(command, self._environment)
        except (OSError, ValueError) as error:
            raise LegalizeError(
                f"cannot start {self._python}: {getattr(error, 'strerror', error)}"
            ) from error
        try:
            traits = self._await_greeting(worker)
        except BaseException:
            self.close()
            raise
        self.version: str = traits["version"]
        self.has_exact_types: bool = traits["exact"]
        self._forks: bool = traits["forks"]
        self._is_fresh = True
        return worker

    def _await_greeting(self, worker: Process) -> Any:
        deadline = time.monotonic() + self._timeout + _GRACE_SECONDS
        # A wrapper script may print something of its own first.
        while line := worker.receive(deadline):
            if line.startswith("ready {"):
                worker.printed()
                return json.loads(line.removeprefix("ready"))
        status, log = None if line is None else worker.exit_status(_GRACE_SECONDS), worker.printed()
        if line is None or messages.tells_of_timeout(log):
            cause = _no_answer(self._timeout)
        elif f'File "{_WORKER}'.encode() in log and messages.last_line(log).startswith("SyntaxError"):
            cause = "it is older than Python 3.6"
        else:
            cause = _crash(status) or messages.last_line(log) or "it exited"
        error = LegalizeError(f"{self._python} cannot import {self._subject}: {cause}")
        raise error._with_driver_traceback("" if self.is_built_in else messages.traceback_in(log, _WORKER))

    def run(
        self,
        model: bytes | Path,
        samples: Sequence[Mapping[str, NDArray[Any]]],
        outputs: Sequence[str],
        timeout: int = DEFAULT_TIMEOUT,
    ) -> Outcome:
        """Run the model on each sample, in a scratch folder."""
        may_be_corrupt = self._worker is not None and not self._is_fresh
        outcome = self._run(model, samples, outputs, timeout)
        # Without a fork, an earlier model may have done the damage.
        return self._run(model, samples, outputs, timeout) if outcome.crashed and may_be_corrupt else outcome

    def _run(
        self,
        model: bytes | Path,
        samples: Sequence[Mapping[str, NDArray[Any]]],
        outputs: Sequence[str],
        timeout: int,
    ) -> Outcome:
        worker = self._worker or self._start()
        self._is_fresh = self._forks
        with tempfile.TemporaryDirectory(prefix="legalize-", ignore_cleanup_errors=True) as name:
            folder = Path(name)
            (folder / "scratch").mkdir()
            (folder / "exception").touch()
            (folder / "trace").touch()
            if isinstance(model, bytes):
                (folder / "model.onnx").write_bytes(model)
                model = folder / "model.onnx"
            for sample, feeds in enumerate(samples):
                for index, array in enumerate(map(np.asarray, feeds.values())):
                    plain = array.astype(str) if array.dtype.kind == "O" else np.asarray(array, order="C")
                    np.save(folder / f"in-{sample}-{index}.npy", plain, allow_pickle=False)
            request = {
                "folder": name,
                "model": str(model.absolute()),
                "inputs": [list(feeds) for feeds in samples],
                "outputs": list(outputs),
                "timeout": timeout,
            }
            worker.send(json.dumps(request))
            reply = worker.receive(time.monotonic() + timeout + _GRACE_SECONDS)
            status = int(reply) if reply else None if reply is None else worker.exit_status(_GRACE_SECONDS)
            outcome = _outcome(folder, status, worker.printed(), timeout)
            if not reply or outcome.timed_out:
                self.close()
            return outcome

    def close(self) -> None:
        """The next run, if there is one, starts a new worker."""
        if self._worker is not None:
            self._worker.close()
            self._worker = None

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _outcome(folder: Path, status: int | None, log: bytes, timeout: int) -> Outcome:
    """The status is that of the model's process, and None if that has not ended."""
    if status == 0 and (folder / "done.json").exists():
        done = json.loads((folder / "done.json").read_text())
        outputs = [
            [np.load(folder / f"out-{sample}-{index}.npy") for index in range(count)]
            for sample, count in enumerate(done["counts"])
        ]
        loading, *running = done["seconds"]
        return Outcome(outputs, printed=messages.last_line(log), load_seconds=loading, run_seconds=running)
    trace, exception = (folder / "trace").read_bytes(), (folder / "exception").read_bytes()
    traceback = messages.traceback_in(trace, _WORKER)
    if status is None or messages.tells_of_timeout(trace):
        return Outcome(failure=_no_answer(timeout), traceback=traceback, timed_out=True)
    ending = _crash(status) or ("" if exception else f"it exited with status {status}")
    failure = ". ".join(filter(None, (ending, messages.cause_of(exception, log))))
    return Outcome(
        failure=failure, traceback=traceback, printed=messages.last_line(log), crashed=bool(ending)
    )


def _crash(status: int | None) -> str:
    if status is None or status >= 0:
        return ""
    names = {each.value: each.name for each in signal.Signals}
    return f"crashed with {names.get(-status, f'signal {-status}')}"


def _no_answer(timeout: int) -> str:
    return f"no answer within {timeout} s"
