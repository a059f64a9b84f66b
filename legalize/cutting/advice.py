"""What to tell the user whose model is refused: flags that have been tried, or else what no flag mends."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

from legalize._errors import LegalizeError, UnsupportedError
from legalize._job import Job
from legalize._progress import announce
from legalize.cutting.cuts import Cuts
from legalize.cutting.suggestions import Suggestion, suggestions
from legalize.cutting.surgery import downstream
from legalize.cutting.trials import try_out
from legalize.ir.graph import Node
from legalize.ir.ordering import reads
from legalize.rewrite.blocked import Blocked
from legalize.rewrite.refusal import in_users_terms
from legalize.targets.catalog import newer_versions
from legalize.targets.legality import is_legal
from legalize.targets.target import Target

_SMALL_REST_BYTES = 2**20


@dataclass(frozen=True)
class Advice:
    blocked: Blocked
    """The refusal to explain. Without a remedy, it is the one that remains when every flag has been tried."""
    flags: Sequence[str] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    versions: Sequence[str] = ()
    """Other targets that can take the model as it is."""

    @property
    def cure(self) -> str:
        return (
            f"{'Use' if 'target' in self.options else 'Add'} {shlex.join(self.flags)}" if self.flags else ""
        )


@contextmanager
def advising(job: Job, cuts: Cuts) -> Iterator[None]:
    """Turn the refusal of the job, under these cuts, into one that says what to do."""
    try:
        yield
    except Blocked as blocked:
        advice = advise_on(job, cuts, blocked) if blocked.target is job.target else Advice(blocked)
        summary = blocked.summary
        if advice.versions:
            summary += f". It can be for {', '.join(advice.versions)}"
        violations = in_users_terms(advice.blocked.explained(advice.cure), job.document.skeleton)
        raise UnsupportedError(summary, violations, flags=advice.flags, options=advice.options) from None


def advise_on(job: Job, cuts: Cuts, blocked: Blocked) -> Advice:
    return _Search(job, cuts, blocked).advice()


class _Search:
    """Suggestions pile up until the model passes. Then those that it passes without are taken back."""

    def __init__(self, job: Job, cuts: Cuts, blocked: Blocked) -> None:
        self._job, self._cuts, self._first, self._last = job, cuts, blocked, blocked
        self._taken: list[Suggestion] = []
        self._helpful: list[Suggestion] = []
        """Those that freed some nodes."""

    def advice(self) -> Advice:
        target = self._job.target
        return (
            self._by_flags()
            or self._by_version(target.versions)
            or self._by_split()
            or self._by_version(newer_versions(target))
            or Advice(self._last)
        )

    def _by_flags(self) -> Advice | None:
        for suggestion in suggestions(self._job, self._cuts, self._first):
            try:
                self._try([*self._taken, suggestion], self._job.target)
            except Blocked as blocked:
                self._taken.append(suggestion)
                self._helpful += [suggestion] * (not self._last.origins <= blocked.origins)
                self._last = blocked
            except LegalizeError:  # its numbers do not suit the model
                continue
            else:
                fewest = self._fewest(self._taken, [suggestion], self._job.target)
                return replace(self._advice(self._first, fewest), versions=self._obvious_versions())
        return None

    def _obvious_versions(self) -> list[str]:
        """Those of a bare name that do without flags. Only one that accepts the stuck nodes is worth a try."""
        likely = (each for each in self._job.target.versions if is_legal(self._first.model, each))
        return [each.name for each in likely if self._passes([], each)]

    def _by_version(self, versions: Sequence[Target]) -> Advice | None:
        for taken in [[], self._taken] if self._taken else [[]]:
            if able := [each for each in versions if self._passes(taken, each)]:
                name, advice = able[-1].name, self._advice(self._first, self._fewest(taken, [], able[-1]))
                flags, options = ["--target", name, *advice.flags], {"target": name, **advice.options}
                return Advice(self._first, flags, options, [] if taken else [each.name for each in able])
        return None

    def _by_split(self) -> Advice | None:
        if self._cuts.split or not _leaves_little(self._last):
            return None
        taken = [*self._helpful, lambda cuts: replace(cuts, split=True)]
        return self._advice(self._last, taken) if self._passes(taken, self._job.target) else None

    def _fewest(
        self, doubtful: list[Suggestion], needed: list[Suggestion], target: Target
    ) -> list[Suggestion]:
        kept = list(doubtful)
        for suggestion in reversed(doubtful):
            others = [each for each in kept if each is not suggestion]
            if (others or needed) and self._passes([*others, *needed], target):
                kept = others
        return [*kept, *needed]

    def _passes(self, taken: Sequence[Suggestion], target: Target) -> bool:
        try:
            self._try(taken, target)
        except LegalizeError:
            return False
        return True

    def _try(self, taken: Sequence[Suggestion], target: Target) -> None:
        cuts = self._cuts_with(taken)
        announce(f"trying --target {shlex.join([target.name, *cuts.flags_beyond(self._cuts)])}")
        try_out(replace(self._job, target=target), cuts)

    def _cuts_with(self, taken: Sequence[Suggestion]) -> Cuts:
        return reduce(lambda cuts, suggestion: suggestion(cuts), taken, self._cuts)

    def _advice(self, blocked: Blocked, taken: Sequence[Suggestion]) -> Advice:
        cuts = self._cuts_with(taken)
        return Advice(blocked, cuts.flags_beyond(self._cuts), cuts.beyond(self._cuts))


def _leaves_little(blocked: Blocked) -> bool:
    """Whether a split would leave most of the weights in front. Otherwise the target would have little to do."""
    graph = blocked.model.graph

    def weight_of(nodes: Iterable[Node]) -> int:
        return sum(
            each.weight.nbytes for each in {value for node in nodes for value in reads(node)} if each.weight
        )

    rest = downstream({fault.node for fault in blocked.faults}, graph)
    return weight_of(rest) <= max(weight_of(graph.walk()) // 2, _SMALL_REST_BYTES)
