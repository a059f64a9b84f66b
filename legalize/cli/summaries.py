"""Outcomes as lines of text."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from legalize._errors import UnsupportedError, Violation
from legalize.cli.terminal import table
from legalize.reporting.phrases import (
    TARGET_LINES_HEADING,
    by_reason,
    count,
    error_size,
    interface_rows,
    remedy_heading,
    repair_sentence,
    size_sentence,
    verdict_sentence,
)

if TYPE_CHECKING:
    from legalize._report import RepairReport, Report
    from legalize.backends.diagnosis import Diagnosis
    from legalize.backends.environments import Environment
    from legalize.verification.comparison import Comparison

_CHECK_FORMAT = 1
_NODES_SHOWN = 5
_REASON_LINES, _REASONS_SHOWN, _REASONS_BESIDE_FLAGS = 22, 5, 3
"""So that a refusal stays within 25 lines."""
_VERSION_CODES = ("opset", "ir-version")


def job(report: Report, files: Sequence[Path], verbose: bool) -> Iterator[str]:
    if report.repair and report.repair.faults:
        yield from (*repair(report.repair), "")
    if report.passes:
        yield from _pass_table(report, verbose)
        yield ""
    if rows := interface_rows(report):
        yield from (*table(rows), "")
    if report.caveats:
        yield from ("Caveats:", *(f"  - {each}" for each in report.caveats), "")
    if report.changed:
        yield size_sentence(report)
    yield verdict_sentence(report)
    if report.confirmed_on:
        yield f"Confirmed on {', '.join(report.confirmed_on)}."
    yield f"Wrote {', '.join(map(str, files))} for {report.target}."


def repair(report: RepairReport) -> Iterator[str]:
    yield repair_sentence(report)
    for fault in report.faults:
        yield from (f"  - {fault}", f"    -> {fault.remedy}")
    yield from ("", TARGET_LINES_HEADING, "", *(f"  {line}".rstrip() for line in report.target_lines))


def _pass_table(report: Report, verbose: bool) -> Iterator[str]:
    rows = [
        (each.name, str(len(each.nodes) or "-"), each.verdict, error_size(each.verdict, each.largest_error))
        for each in report.passes
    ]
    heading, *lines = table([("pass", "nodes rewritten", "verdict", "largest error"), *rows], right=(1, 3))
    yield heading
    for line, each in zip(lines, report.passes, strict=True):
        yield line
        if verbose:
            yield from (f"    rule {rule}, {count(times, 'time')}" for rule, times in each.rules.items())
            yield from (f"    node '{node}'" for node in each.nodes)


def refusal(error: UnsupportedError, verbose: bool) -> Iterator[str]:
    """What to do, then why, on one screen."""
    yield f"error: {error.summary}"
    if error.flags:
        yield from ("", remedy_heading(error.flags), f"  {shlex.join(error.flags)}")
    reasons = list(grouped(error.violations, verbose))
    is_short = not error.flags and len(reasons) <= _REASON_LINES
    yield from reasons if verbose or is_short else _main_reasons(error)
    yield from error._traceback.splitlines()


def _main_reasons(error: UnsupportedError) -> Iterator[str]:
    violations = [replace(each, advice="") for each in error.violations] if error.flags else error.violations
    groups = by_reason(violations)
    shown = list(groups.items())[: _REASONS_BESIDE_FLAGS if error.flags else _REASONS_SHOWN]
    for (code, reason), by_advice in shown:
        first, *others = [node for nodes in by_advice.values() for node in nodes] or [""]
        yield from ("", f"  {reason} [{code}]")
        if first:
            yield f"    {first}" + f" and {len(others)} more (-v lists them)" * bool(others)
        if advice := next(iter(by_advice)):
            yield f"    -> {advice}"
    if hidden := len(groups) - len(shown):
        yield from ("", f"  and {count(hidden, 'more reason')} (-v lists them)")


def grouped(violations: Iterable[Violation], verbose: bool) -> Iterator[str]:
    """A paragraph for each reason: the nodes that it holds for, and what to do about them."""
    for (code, reason), by_advice in by_reason(violations).items():
        yield from ("", f"  {reason} [{code}]")
        for advice, nodes in by_advice.items():
            shown = nodes if verbose or len(nodes) <= _NODES_SHOWN + 1 else nodes[:_NODES_SHOWN]
            yield from (f"    {node}" for node in shown)
            if len(shown) < len(nodes):
                yield f"    and {len(nodes) - len(shown)} more (-v lists them)"
            if advice:
                yield f"    -> {advice}"


def _versions_folded(violations: Sequence[Violation]) -> list[Violation]:
    """One violation in place of all that are about the opset or the IR version."""
    dated = [each for each in violations if each.code in _VERSION_CODES]
    reasons = [each.reason for each in dated if not each.op]
    if nodes := len(dated) - len(reasons):
        reasons.append(f"{count(nodes, 'node')} must be restated in the target's opset")
    codes = ", ".join(dict.fromkeys(each.code for each in dated))
    folded = [Violation(code=codes, reason="; ".join(reasons))] * bool(dated)
    return [*folded, *(each for each in violations if each.code not in _VERSION_CODES)]


def check(target: str, violations: Sequence[Violation], verbose: bool) -> Iterator[str]:
    fixable = [each for each in violations if each.fixable]
    fixable = fixable if verbose else _versions_folded(fixable)
    stuck = [each for each in violations if not each.fixable]
    for heading, members in (("Can be fixed:", fixable), ("Cannot be fixed:", stuck)):
        if members:
            yield from (heading, *grouped(members, verbose), "")
    if not violations:
        yield f"The model is legal for {target}."
    else:
        share = f"{len(stuck)} cannot be fixed" if stuck else "all can be fixed"
        yield f"The model is not legal for {target}: {count(len(violations), 'violation')}; {share}."


def check_json(target: str, violations: Sequence[Violation]) -> list[str]:
    import json

    content = {
        "format": _CHECK_FORMAT,
        "target": target,
        "legal": not violations,
        "fixable": all(each.fixable for each in violations),
        "violations": [asdict(each) for each in violations],
    }
    return json.dumps(content, indent=2).splitlines()


def comparison(outcome: Comparison) -> str:
    if outcome:
        return f"The models matched on the sampled inputs; largest error {outcome.largest_error:.2g}."
    if outcome.verdict == "mismatched":
        return f"The models are different: {outcome.detail}"
    return f"The comparison was {outcome.verdict}: {outcome.detail}"


def diagnosis(outcome: Diagnosis) -> Iterator[str]:
    yield from (f"{backend} runs the model and agrees with the executor." for backend in outcome.right_on)
    if (finding := outcome.finding) is None:
        return
    place = f"first at {finding.op} '{finding.node}'" if finding.op else "on the model as a whole"
    yield f"{finding.backend} goes wrong {place} ({count(finding.runs, 'backend run')}):"
    yield from ("", f"  {finding.symptom.detail}")
    if finding.symptom.expected:
        yield from (f"  expected  {finding.symptom.expected}", f"  actual    {finding.symptom.actual}")
    if finding.together_with:
        yield f"  It only shows together with {', '.join(finding.together_with)}."
    yield ""
    yield from (f"Known limit: {each.reason} [{each.code}]" for each in finding.limits)
    if finding.limits:
        yield "Legalizing works around known limits; `legalize check` tells whether it can for this model."
    else:
        yield "No known limit applies. Please report this."
    if outcome.files:
        yield f"Wrote {', '.join(map(str, outcome.files))}."


def backends(environments: Iterable[Environment]) -> list[str]:
    rows = [
        (each.name, *(("installed", str(each.python)) if each.installed else ("not installed", "")))
        for each in environments
    ]
    return table([("backend", "state", "interpreter"), *rows])
