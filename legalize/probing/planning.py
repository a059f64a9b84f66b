"""Legalizing the probes, with a bound on the effort: a target of few ops takes long to refuse a model."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

from legalize._errors import LegalizeError, VerificationError
from legalize._job import Job
from legalize.backends.confirmation import backend_tolerance
from legalize.io.document import Document
from legalize.io.reading import read
from legalize.ir.builder import Builder
from legalize.ir.graph import Model, Node
from legalize.pipeline import PASSES
from legalize.probing.probes import Probe
from legalize.rewrite.rules import Pass, Rule
from legalize.targets.target import Target
from legalize.verification.comparison import Tolerance

_TRIES_PER_MODEL, _TRIES_PER_NODE = 1000, 500
"""How often rules may be tried. A count, since a time would make the file differ between runs."""


class Effort:
    """The passes, with rules that give up after so many tries in all, or too many for one model."""

    def __init__(self, tries: float = math.inf) -> None:
        self._tries = tries
        self._by_model = WeakKeyDictionary[Model, int]()
        self.passes: Sequence[Pass] = [
            replace(each, rules=[self._counted(rule) for rule in each.rules]) for each in PASSES
        ]

    def _counted(self, rule: Rule) -> Rule:
        def rewrite(b: Builder, node: Node) -> Any:
            left = self._by_model.get(b.model, _TRIES_PER_MODEL + _TRIES_PER_NODE * len(b.model.graph.nodes))
            self._by_model[b.model], self._tries = left - 1, self._tries - 1
            if min(left, self._tries) <= 0:
                raise VerificationError(
                    "no plan was found in time"
                )  # which ends a plan, as a Decline does not
            return rule.rewrite(b, node)

        return replace(rule, rewrite=rewrite)


_EFFORT = Effort()


@dataclass(frozen=True)
class Planned:
    document: Document
    tolerance: Tolerance
    """That of `--confirm`."""


def planned(document: Document, target: Target) -> Planned | None:
    """None if it is refused, or too hard."""
    job = Job(document, target, _EFFORT.passes, {})
    try:
        result, report, _ = job.run()
    except LegalizeError:
        return None
    return Planned(result, backend_tolerance(job, report))


def rewritten(probe: Probe, target: Target) -> Probe | None:
    plan = planned(read(probe.model), target)
    return replace(probe, model=plan.document.to_proto()) if plan else None
