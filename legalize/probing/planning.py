"""Legalizing the probes, with a bound on the effort: a target of few ops takes long to refuse a model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from legalize._errors import LegalizeError
from legalize._job import Job
from legalize.backends.confirmation import backend_tolerance
from legalize.io.document import Document
from legalize.io.reading import read
from legalize.ir.builder import Builder
from legalize.ir.graph import Node
from legalize.pipeline import PASSES
from legalize.probing.probes import Probe
from legalize.rewrite.rules import Pass, Rule
from legalize.targets.target import Target
from legalize.verification.comparison import Tolerance

_TRIES_PER_MODEL, _TRIES_PER_NODE = 1000, 500
"""How often rules may be tried. A count, since a time would make the file differ between runs."""


class TooHard(BaseException):
    """The planner is stopped. As with an interrupt, it must not take that for a rule's failure."""


class Effort:
    """The passes, with rules that share a number of tries."""

    def __init__(self, tries: int) -> None:
        self._tries = tries
        self.passes: Sequence[Pass] = [
            replace(each, rules=[self._counted(rule) for rule in each.rules]) for each in PASSES
        ]

    def _counted(self, rule: Rule) -> Rule:
        def rewrite(b: Builder, node: Node) -> Any:
            self._tries -= 1
            if self._tries < 0:
                raise TooHard
            return rule.rewrite(b, node)

        return replace(rule, rewrite=rewrite)


@dataclass(frozen=True)
class Planned:
    document: Document
    tolerance: Tolerance
    """That of `--confirm`."""


def planned(document: Document, target: Target) -> Planned | None:
    """None if it is refused, or too hard."""
    effort = Effort(_TRIES_PER_MODEL + _TRIES_PER_NODE * len(document.skeleton.graph.node))
    job = Job(document, target, effort.passes, {})
    try:
        result, report, _ = job.run()
    except (LegalizeError, TooHard):
        return None
    return Planned(result, backend_tolerance(job, report))


def rewritten(probe: Probe, target: Target) -> Probe | None:
    plan = planned(read(probe.model), target)
    return plan and replace(probe, model=plan.document.to_proto())
