"""The wording that the terminal and the HTML report share."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from legalize._errors import Violation
    from legalize._report import RepairReport, Report

TARGET_LINES_HEADING = "With these lines in the target file, the next model needs no search for them:"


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


def repair_sentence(report: RepairReport) -> str:
    return f"Found {count(len(report.faults), 'fault')} in {count(report.runs, 'backend run')}:"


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


def interface_rows(report: Report) -> list[tuple[str, ...]]:
    """A heading, and each input and output before and after. Empty if the interface is as it was."""
    stages = {"before": report.interface_before, "after": report.interface_after}
    if report.interface_of_rest is not None:
        stages["rest"] = report.interface_of_rest
    elif report.interface_before == report.interface_after:
        return []
    rows = [
        (
            f"{side.removesuffix('s')} '{name}'",
            *(_shortened(each[side].get(name, "-")) for each in stages.values()),
        )
        for side in ("inputs", "outputs")
        for name in dict.fromkeys(name for each in stages.values() for name in each[side])
    ]
    return [("interface", *stages), *rows]


def _shortened(spelled: str) -> str:
    """Exporters name a size by its whole formula."""
    return re.sub(r"([^,\[\]]{24})[^,\[\]]{4,}", r"\1...", spelled)


def remedy_heading(flags: Sequence[str]) -> str:
    place = "in place of your --target" if "--target" in flags else "added"
    return f"It passes with this {place}{', or with sizes of your own' * ('--input-shape' in flags)}:"


def by_reason(violations: Iterable[Violation]) -> dict[tuple[str, str], dict[str, list[str]]]:
    """For each code and reason, and then for each advice, the nodes that it holds for."""
    groups: dict[tuple[str, str], dict[str, list[str]]] = {}
    for each in violations:
        nodes = groups.setdefault((each.code, each.reason), {}).setdefault(each.advice, [])
        nodes += [f"{each.op} '{each.node}'"] * bool(each.op)
    return groups
