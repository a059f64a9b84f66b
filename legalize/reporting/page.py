"""The HTML report: one page that runs no script and loads nothing."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from legalize._errors import UnsupportedError
from legalize._report import PassReport, RepairReport, Report
from legalize.reporting.chart import error_chart
from legalize.reporting.markup import Markup, tag, text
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
from legalize.reporting.pictures import draw
from legalize.rewrite.steps import Step

_HEAD = """<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
"""


def render_page(report: Report, model_name: str) -> str:
    return _page(f"{model_name} for {report.target}", _sections(report))


def render_refusal(refusal: UnsupportedError, title: str) -> str:
    sections = [tag("p", f"Refused: {refusal.summary}.", css="verdict doubtful")]
    if refusal.flags:
        sections.append(tag("p", f"{remedy_heading(refusal.flags)} ", tag("code", shlex.join(refusal.flags))))
    for (code, reason), by_advice in by_reason(refusal.violations).items():
        sections.append(tag("h3", f"{reason} [{code}]"))
        for advice, nodes in by_advice.items():
            sections += [tag("p", advice), tag("ul", *(tag("li", each) for each in nodes))]
    return _page(title, [*sections, *_repair_sections(refusal.repair)])


def _page(title: str, sections: Iterable[Markup]) -> str:
    style = Path(__file__).with_name("report.css").read_text(encoding="utf-8")
    head = tag("head", Markup(_HEAD), tag("title", f"legalize: {title}"), tag("style", Markup(style)))
    body = tag("body", tag("h1", title), Markup("\n".join(sections)))
    return f'<!DOCTYPE html>\n<html lang="en">{head}\n{body}</html>\n'


def _sections(report: Report) -> Iterator[Markup]:
    summary = verdict_sentence(report)
    if report.confirmed_on:
        summary += f" Confirmed on {', '.join(report.confirmed_on)}."
    is_shown = report.verdict == "matched" or not report.changed
    yield tag("p", summary, css="verdict good" if is_shown else "verdict doubtful")
    if report.changed:
        yield tag("p", size_sentence(report))
    if rows := interface_rows(report):
        yield tag("h2", "Interface")
        yield _table(*rows)
    yield tag("h2", "Caveats")
    yield (tag("ul", *(tag("li", each) for each in report.caveats)) if report.caveats else tag("p", "None."))
    yield from _repair_sections(report.repair)
    if report.passes:
        chart = tag(
            "figure", error_chart(report.passes), tag("figcaption", "Largest absolute error per pass")
        )
        yield tag("h2", "Passes")
        yield tag("div", _pass_table(report.passes), chart, css="passes")
        yield tag("h2", "Rules")
        yield tag("div", *_rule_cards(report), css="rules")


def _repair_sections(report: RepairReport | None) -> Iterator[Markup]:
    if report and report.faults:
        yield tag("h2", "Faults of the backend")
        yield tag("p", repair_sentence(report))
        yield tag("ul", *(tag("li", each, tag("p", each.remedy, css="facts")) for each in report.faults))
        yield tag("p", TARGET_LINES_HEADING)
        yield tag("pre", Markup("\n".join(map(text, report.target_lines))))


def _pass_table(passes: Sequence[PassReport]) -> Markup:
    rows = [
        (each.name, len(each.nodes) or "-", each.verdict, error_size(each.verdict, each.largest_error))
        for each in passes
    ]
    return _table(("Pass", "Nodes rewritten", "Verdict", "Largest error"), *rows)


def _table(heading: Sequence[object], *rows: Sequence[object]) -> Markup:
    body = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("table", tag("tr", *(tag("th", each) for each in heading)), *body)


def _rule_cards(report: Report) -> Iterator[Markup]:
    by_rule: dict[str, list[Step]] = defaultdict(list)
    for root in report._steps:
        for step in root.walk():
            by_rule[step.rule.name].append(step)
    yield from map(_rule_card, by_rule.values())
    # These edit the model as a whole, so they have no region to draw.
    for name in dict.fromkeys(name for each in report.passes for name in each.rules if name not in by_rule):
        yield tag("section", tag("h3", name), tag("p", "Applies to the model as a whole", css="facts"))


def _rule_card(steps: Sequence[Step]) -> Markup:
    step = steps[0]
    rule, old = step.rule, step.before
    facts = f"Pass {rule.pass_name}; {rule.accuracy}; applied {count(len(steps), 'time')}"
    before = draw([old], old.outputs, f"Before {rule.name}")
    after = draw(step.built.nodes, step.built.results, f"After {rule.name}")
    return tag(
        "section",
        tag("h3", rule.name),
        tag("p", rule.description),
        tag("p", facts, css="facts"),
        tag(
            "div",
            tag("figure", tag("figcaption", f"Before: {old.op} '{old.label}'"), before, css="before"),
            tag("figure", tag("figcaption", "After"), after, css="after"),
            css="pair",
        ),
    )
