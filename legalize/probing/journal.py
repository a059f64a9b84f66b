"""What the backend has answered so far, kept on disk so that an interrupted run can go on."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from legalize.executor.registry import Array


@dataclass(frozen=True)
class Answer:
    outputs: Sequence[Sequence[Array]] = ()
    """For each sample."""
    failure: str = ""


class Journal:
    """A line of JSON for each group of probes. That of another backend is skipped, as is one that was cut short."""

    def __init__(self, path: Path | None, backend: str) -> None:
        self._path, self._backend = path, backend
        self._answers: dict[str, Any] = {}
        self._unpaid: dict[str, int] = {}
        for line in path.read_bytes().splitlines() if path and path.exists() else ():
            with suppress(ValueError, LookupError, TypeError):
                if (record := json.loads(line))["backend"] == backend:
                    self._answers |= record["answers"]
                    self._unpaid[next(iter(record["answers"]))] = int(record["runs"])

    def __contains__(self, digest: str) -> bool:
        return digest in self._answers

    def __getitem__(self, digest: str) -> Answer:
        outputs, failure = self._answers[digest]
        return Answer([[_decoded(*each) for each in arrays] for arrays in outputs], failure)

    def earlier_runs(self, digest: str) -> int:
        """What the answer cost before the interruption. Each run is told of once."""
        return self._unpaid.pop(digest, 0)

    def add(self, answers: Mapping[str, Answer], runs: int) -> None:
        encoded = {
            digest: ([list(map(_encoded, arrays)) for arrays in answer.outputs], answer.failure)
            for digest, answer in answers.items()
        }
        self._answers |= encoded
        if self._path is not None:
            with self._path.open("a", encoding="ascii") as file:
                file.write("\n" + json.dumps({"backend": self._backend, "runs": runs, "answers": encoded}))


def _encoded(array: Array) -> tuple[str, Sequence[int], str]:
    return array.dtype.str, array.shape, base64.b64encode(array.tobytes()).decode()


def _decoded(dtype: str, shape: Sequence[int], data: str) -> Array:
    return np.frombuffer(base64.b64decode(data), dtype).reshape(shape)
