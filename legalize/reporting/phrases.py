"""The wording that the terminal and the HTML report share."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from legalize._report import Report


def printable(text: str) -> str:
    """Escape codes, line breaks and other invisible characters spelled out, as Python would."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def error_size(verdict: str, largest_error: float) -> str:
    """An error of 0 means nothing where nothing was compared."""
    return f"{largest_error:.2g}" if verdict == "matched" or largest_error else "-"


def size_sentence(report: Report) -> str:
    return (
        f"Size: {report.nodes_before:,} to {report.nodes_after:,} nodes, "
        f"{byte_size(report.bytes_before)} to {byte_size(report.bytes_after)}."
    )


def byte_size(nbytes: int) -> str:
    for unit, size in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if nbytes >= size:
            return f"{nbytes / size:.1f} {unit}"
    return count(nbytes, "byte")


def verdict_sentence(report: Report) -> str:
    """It claims no more than was shown. The caveats say why a comparison showed nothing."""
    if not report.changed:
        return "The model was legal already, and is unchanged."
    noise = (
        f" Its own rounding noise may move a backend's results by {report.noise:.2g}." if report.noise else ""
    )
    if report.verdict != "matched":
        return f"The comparison with the original was {report.verdict}.{noise}"
    return (
        f"The result matched the original on {count(report.samples, 'set')} of inputs; "
        f"largest error {report.largest_error:.2g}.{noise}"
    )
