"""What each kind of failure prints, and the exit status that it gives."""

from __future__ import annotations

from pathlib import Path

from legalize._errors import LegalizeError, UnsupportedError, VerificationError
from legalize.cli import summaries
from legalize.cli.terminal import warn

NEGATIVE = 1
"""Not legal, cannot be legalized, or different."""
BAD_INPUT = 2
OUR_BUG = 3
INTERRUPTED = 130


def explain(error: Exception, verbose: bool = False) -> int:
    match error:
        case UnsupportedError():
            warn(
                *refusal_lines(error, verbose), "", f"Nothing{' else' * bool(error.reproducer)} was written."
            )
            return NEGATIVE
        case VerificationError():
            warn(f"error: verification failed: {error}", *_what_next(error))
            return OUR_BUG
        case LegalizeError():
            warn(f"error: {error.args[0]}", *error._traceback.splitlines())
            return BAD_INPUT
        case OSError():
            warn(f"error: {error}")
            return BAD_INPUT
        case MemoryError():
            warn("error: out of memory. Smaller sizes in --input-shape, or --verify off, need less")
            return BAD_INPUT
    warn(
        f"error: internal error in {_place(error)}: {type(error).__name__}: {error}",
        "This is a bug in legalize. Please report it, with the model if you can.",
    )
    return OUR_BUG


def refusal_lines(error: UnsupportedError, verbose: bool) -> list[str]:
    """Its reproducer, if it has one, is saved on the way."""
    lines = list(summaries.refusal(error, verbose))
    if error.repair and error.repair.faults:
        lines += ["", *summaries.repair(error.repair)]
    return [*lines, "", _save_reproducer(error.reproducer)] if error.reproducer else lines


def _save_reproducer(files: dict[str, bytes]) -> str:
    import tempfile

    from legalize.io.saving import write_folder

    try:
        folder = Path(tempfile.mkdtemp(prefix="legalize-reproducer-"))
        write_folder(folder, files)
    except (OSError, LegalizeError) as failure:
        return f"The reproducer could not be saved: {failure}"
    return f"A reproducer is in {folder}"


def _what_next(error: VerificationError) -> list[str]:
    lines = ["This is a bug in legalize, and nothing was written. Please report it."]
    if error.reproducer:
        lines.append(_save_reproducer(error.reproducer))
    if culprit := error.rule or error.pass_name:
        flags = " ".join(f"--skip {name}" for name in culprit.split(", "))
        lines.append(f"To do without it, add {flags}")
    return lines


def _place(error: Exception) -> str:
    """The innermost line of ours that the error passed through."""
    import traceback

    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if {"legalize", "passes"} & set(Path(frame.filename).parts[-4:])]
    return next((f"{Path(frame.filename).name}, line {frame.lineno}" for frame in reversed(ours)), "legalize")
