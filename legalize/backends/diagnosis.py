"""`legalize bisect`: try the model as it is on each backend, and look closer at the first that goes wrong."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from legalize._errors import LegalizeError
from legalize.backends.bisection import Finding, Search
from legalize.backends.cases import cases_for
from legalize.backends.choosing import Interpreter, choose_backends
from legalize.backends.pieces import REPRODUCER_FILES
from legalize.backends.trials import BACKEND_RTOL, Symptom, for_model, started
from legalize.io import saving
from legalize.io.document import Document
from legalize.io.reading import ModelSource, read
from legalize.ir.declarations import InputShapes
from legalize.ir.exporting import export_model
from legalize.ir.loading import load
from legalize.targets.catalog import OPSETS, TargetName, find_target
from legalize.verification.comparison import checked_tolerance
from legalize.verification.given_inputs import Inputs
from legalize.verification.verifier import Verifier


@dataclass(frozen=True)
class Diagnosis:
    right_on: Sequence[str]
    finding: Finding | None = None
    files: Sequence[Path] = ()


def diagnose(
    source: ModelSource,
    target_name: TargetName | None,
    backend_python: Interpreter | None = None,
    folder: Path | None = None,
    *,
    driver: str | None = None,
    input_shapes: InputShapes | None = None,
    inputs: Inputs | None = None,
    rtol: float = BACKEND_RTOL,
    atol: float = 0.0,
    seed: int = 0,
) -> Diagnosis:
    """With a finding, the minimal model, its inputs and its expected outputs are written to the folder."""
    target = find_target(target_name or f"opset@{OPSETS[-1]}")
    tolerance = replace(checked_tolerance(rtol, atol, seed), rtol=max(rtol, target.tolerance))
    choices, document = choose_backends(target, backend_python, driver), read(source)
    if folder is not None:
        _check_folder(folder, document)
    model = load(document, input_shapes)
    tolerance = for_model(tolerance, model)
    # Pieces are cut from the file's own nodes, so calls of functions must be written out first.
    flat = export_model(model) if document.skeleton.functions else document
    cases, obstacle = cases_for(model, Verifier(model, tolerance, seed, inputs), inputs, seed)
    if not cases:
        raise LegalizeError(f"cannot run the model on a backend: {obstacle}. Try --input-shape or --inputs")
    right_on: list[str] = []
    for choice in choices:
        with started([choice]) as (backend,):
            outcome = backend.trial(document, cases, tolerance)
            if isinstance(outcome, Symptom):
                version = next((each for each in target.versions if choice.name in each.backends), target)
                finding = Search(flat, backend, version, tolerance).locate(outcome)
                files = saving.write_folder(folder, finding.piece.files()) if folder else ()
                return Diagnosis(right_on, finding, files)
        if obstacle or not outcome:
            doubt = obstacle or outcome.detail
            raise LegalizeError(
                f"{backend.name} runs the model, but there is nothing to compare with: {doubt}"
            )
        right_on.append(backend.name)
    return Diagnosis(right_on)


def _check_folder(folder: Path, document: Document) -> None:
    existing = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if not existing.is_dir():
        raise LegalizeError(f"cannot write {folder}: {existing} is not a folder")
    for name in REPRODUCER_FILES:
        saving.check_writable(existing / name)
        if document.model_file is not None and document.model_file.is_at(folder / name):
            raise LegalizeError(f"cannot write {folder / name}: it is the input")
