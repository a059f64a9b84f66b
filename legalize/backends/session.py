"""Our side of the conversation with a backend's worker process."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from legalize._errors import LegalizeError

_WORKER = Path(__file__).with_name("worker.py")


@dataclass(frozen=True)
class Outcome:
    """What a backend made of a model. A crash or a hang is an outcome like any other."""

    outputs: list[list[NDArray[Any]]] = field(default_factory=list)
    """One list of arrays per set of inputs."""
    failure: str = ""
    load_seconds: float = 0.0
    run_seconds: Sequence[float] = ()


class Session:
    """A running worker for one backend. It survives whatever the models do."""

    def __init__(self, driver: str, python: str | Path) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  (closed in close)
        # The worker's interpreter is another Python version: ours must not leak into it.
        inherited = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PYTHONHOME")}
        try:
            self._process = subprocess.Popen(
                [str(python), str(_WORKER), driver],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                text=True,
                env=inherited | {"OMP_NUM_THREADS": "1"},
                start_new_session=True,
            )
        except OSError as error:
            self._log.close()
            raise LegalizeError(f"cannot start {python}: {error.strerror}") from error
        if self._reply() != "ready":
            self._log.seek(0)
            cause = _last_words(self._log.read())
            self.close()
            raise LegalizeError(f"{python} cannot import the {driver} backend: {cause}")

    def run(
        self,
        model: bytes | Path,
        samples: Sequence[Mapping[str, NDArray[Any]]],
        outputs: Sequence[str],
        timeout: int = 120,
    ) -> Outcome:
        """Load the model once and run it on each sample."""
        with tempfile.TemporaryDirectory(prefix="legalize-") as name:
            folder = Path(name)
            if isinstance(model, bytes):
                (folder / "model.onnx").write_bytes(model)
                model = folder / "model.onnx"
            for sample, feeds in enumerate(samples):
                for index, array in enumerate(feeds.values()):
                    np.save(folder / f"in-{sample}-{index}.npy", array, allow_pickle=False)
            request = {
                "folder": name,
                "model": str(model.absolute()),
                "inputs": [list(feeds) for feeds in samples],
                "outputs": list(outputs),
                "timeout": timeout,
            }
            print(json.dumps(request), file=self._process.stdin, flush=True)
            return _outcome(folder, self._reply(), timeout)

    def _reply(self) -> str:
        assert self._process.stdout is not None
        return str(self._process.stdout.readline()).strip()

    def close(self) -> None:
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()
        self._log.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _outcome(folder: Path, status: str, timeout: int) -> Outcome:
    if not status:
        return Outcome(failure="the backend's worker process ended")
    if int(status) == -signal.SIGALRM:
        return Outcome(failure=f"no answer within {timeout} s")
    if int(status) != 0 or not (folder / "done.json").exists():
        crash = f"crashed with {signal.Signals(-int(status)).name}. " if int(status) < 0 else ""
        return Outcome(failure=(crash + _last_words((folder / "log").read_bytes())).strip() or "it exited")
    done = json.loads((folder / "done.json").read_text())
    outputs = [
        [np.load(folder / f"out-{sample}-{index}.npy") for index in range(count)]
        for sample, count in enumerate(done["counts"])
    ]
    return Outcome(outputs, load_seconds=done["seconds"][0], run_seconds=done["seconds"][1:])


def _last_words(log: bytes) -> str:
    """The end of a backend's log, without its native stack frames."""
    noise = ("[bt]", "frame #", "Stack trace", "Traceback")
    lines = (line.strip() for line in log.decode(errors="replace").splitlines())
    return " ".join(line for line in lines if line and not line.startswith(noise))[-800:]
