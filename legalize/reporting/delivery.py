"""The files of one run of the main job. Either all are written, or none."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

from legalize._errors import LegalizeError, UnsupportedError
from legalize._progress import announce
from legalize._report import Report, refusal_json
from legalize._result import Result
from legalize.io import saving
from legalize.io.reading import data_files_of
from legalize.targets.catalog import find_target

_REPORT_SUFFIXES = (".json", ".html", ".htm")


@dataclass(frozen=True)
class Delivery:
    source: Path
    model: Path
    report: Path | None
    external_data: bool
    rest: Path | None = None

    @property
    def models(self) -> list[Path]:
        return [self.model, self.rest] if self.rest else [self.model]

    def check(self, other_inputs: Iterable[Path | None]) -> None:
        """Fail now, not after the work, if a file cannot be written or would take another's place."""
        taken = [path for path in other_inputs if path and os.path.isfile(path)]
        taken += [self.source] * bool(self.rest)  # neither part can stand in for the whole
        for model in self.models:
            saving.check_writable(model)
            if any(_same_file(model, path) for path in taken):
                raise LegalizeError(f"cannot write {model}: it is one of the run's own inputs")
        if self.rest and any(
            _same_file(one, Path(f"{other}{suffix}"))
            for one, other in permutations(self.models)
            for suffix in ("", ".data")
        ):
            raise LegalizeError(f"cannot write {self.rest}: the two parts need a file each")
        if self.report is not None:
            if self.report.suffix.lower() not in _REPORT_SUFFIXES:
                raise LegalizeError(f"cannot write {self.report}: a report's name ends in .json or .html")
            if any(_same_file(self.report, path) for path in (self.source, *self.models, *taken)):
                raise LegalizeError(f"cannot write {self.report}: the run has another use for that file")
            saving.check_writable(self.report)
        if existing := [path for path in (*self.models, self.report) if path and path.exists()]:
            saving.protect(data_files_of(self.source), existing)

    def write(self, result: Result) -> tuple[Report, list[Path]]:
        """The report with what there is to say about the files, and their paths."""
        announce(f"writing {self.model}")
        report, files = result._report_when_saved(self.external_data), list[Path | None]()
        with ExitStack() as pending:
            if self.report is not None:
                content = self._render(report, self.report).encode()
                pending.enter_context(saving.staged(self.report, [content]))
            for path, document in ((self.model, result._document), (self.rest, result._rest)):
                if path and document:
                    files += [
                        path,
                        pending.enter_context(saving.staged_model(document, path, self.external_data)),
                    ]
        return report, [path for path in (*files, self.report) if path]

    def write_refusal(self, refusal: UnsupportedError, target: str) -> None:
        if self.report is None:
            return
        target = find_target(target).name
        if self.report.suffix.lower() == ".json":
            content = refusal_json(target, refusal)
        else:
            from legalize.reporting.page import render_refusal

            content = render_refusal(refusal, f"{self.source.name} for {target}")
        saving.write_file(self.report, [content.encode()])

    def _render(self, report: Report, path: Path) -> str:
        if path.suffix.lower() == ".json":
            return report.to_json()
        from legalize.reporting.page import render_page

        return render_page(report, self.source.name)


def _same_file(a: Path, b: Path) -> bool:
    return os.path.realpath(a) == os.path.realpath(b)
