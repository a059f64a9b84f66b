"""What a run did, for people and for JSON."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from legalize._errors import UnsupportedError
from legalize._interface import Interface
from legalize.ir.graph import Model
from legalize.rewrite.halves import Widening
from legalize.rewrite.manager import PassLog
from legalize.rewrite.rules import EXTRA_RULES
from legalize.rewrite.steps import Step
from legalize.verification.comparison import Comparison, Verdict, worst
from legalize.verification.verifier import Findings

FORMAT_VERSION = 1
_LISTED = 5


@dataclass(frozen=True, kw_only=True)
class PassReport:
    name: str
    rules: Mapping[str, int]
    """How often each rule fired, counting those that made this pass's own output legal."""
    nodes: Sequence[str]
    """The nodes that it rewrote."""
    verdict: Verdict
    largest_error: float


@dataclass(frozen=True, kw_only=True)
class BackendFault:
    backend: str
    op: str
    node: str
    """Where it first showed, which may be in what a rule wrote. Empty when the whole model is meant."""
    symptom: str
    remedy: str

    def __str__(self) -> str:
        place = f"{self.op} '{self.node}'" if self.op else "the model as a whole"
        return f"{place} on {self.backend}: {self.symptom}"


@dataclass(frozen=True, kw_only=True)
class RepairReport:
    faults: Sequence[BackendFault]
    target_lines: Sequence[str]
    """With these in the target file, the model needs no search."""
    runs: int
    """How many models the backends were given."""


@dataclass(frozen=True, kw_only=True)
class Report:
    target: str
    changed: bool
    passes: Sequence[PassReport]
    """Those that changed something, in order."""
    verdict: Verdict
    """On the original and the result, compared whole."""
    largest_error: float
    samples: int
    caveats: Sequence[str]
    """All that is less than exact: approximations, conditions, repairs, and what was not verified."""
    confirmed_on: Sequence[str] = ()
    """The real backends on which the result ran and was right."""
    nodes_before: int = 0
    """Those of subgraphs count, and each call of a function counts as its body."""
    nodes_after: int = 0
    bytes_before: int = 0
    """Of the model with all its weights, wherever they are stored."""
    bytes_after: int = 0
    noise: float | None = None
    """How far a backend's outputs may stray from the original's through the model's own rounding, as measured.
    None unless the model has a quantizer or was widened, and was verified."""
    interface_before: Interface = field(default_factory=dict)
    interface_after: Interface = field(default_factory=dict)
    interface_of_rest: Interface | None = None
    """That of the second part of a split model."""
    repair: RepairReport | None = None
    _steps: Sequence[Step] = field(default=(), repr=False, compare=False)

    def __getstate__(self) -> dict[str, Any]:
        """The steps hold the whole graph and its open files, which cannot be pickled."""
        return vars(self) | {"_steps": ()}

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT_VERSION, **_plain(self)}, indent=2) + "\n"


def refusal_json(target: str, refusal: UnsupportedError) -> str:
    content = {
        "format": FORMAT_VERSION,
        "target": target,
        "refused": True,
        "summary": refusal.summary,
        "flags": refusal.flags,
        "violations": [asdict(each) for each in refusal.violations],
        "repair": _plain(refusal.repair),
    }
    return json.dumps(content, indent=2) + "\n"


def _plain(item: Any) -> Any:
    if isinstance(item, Report | PassReport | RepairReport | BackendFault):
        return {
            each.name: _plain(getattr(item, each.name))
            for each in fields(item)
            if not each.name.startswith("_")
        }
    if isinstance(item, list | tuple):
        return [_plain(each) for each in item]
    return None if isinstance(item, float) and not math.isfinite(item) else item


def report_pass(
    name: str, log: PassLog, verdicts: Mapping[Step, Comparison], whole: Comparison
) -> PassReport:
    """Edits to the model as a whole have no region of their own, so the whole comparison speaks for them."""
    unverified = Comparison(Verdict.NOT_RUN)
    outcome = worst(
        [
            *(verdicts.get(step, unverified) for step in log.steps),
            *([Comparison(whole.verdict)] if log.model_rules else []),
        ]
    )
    return PassReport(
        name=name,
        rules=dict(log.model_rules + Counter(each.rule.name for step in log.steps for each in step.walk())),
        nodes=[step.before.label for step in log.steps],
        verdict=outcome.verdict,
        largest_error=outcome.largest_error,
    )


def input_caveats(model: Model, steps: Sequence[Step]) -> list[str]:
    caveats = [f"repaired: {each}" for each in model.repairs]
    if steps and model.listed and model.proto.ir_version >= 4:
        example = min(value.name for value in model.listed)
        caveats.append(f"inputs that have an initializer, such as '{example}', were taken for constants")
    return caveats


def accuracy_caveats(steps: Sequence[Step], findings: Findings) -> list[str]:
    counts = Counter[str]()
    for root in steps:
        notes = [
            f"{step.rule.name} is {step.rule.accuracy}"
            for step in root.walk()
            if step.rule.accuracy != "exact"
        ]
        notes += [
            f"{step.rule.name} is conditional ({text})" for step in root.walk() for text in step.assumptions
        ]
        # The tests hold the built-in rules to their conditions. Nothing can read those of the user's.
        explained = {
            step.rule for step in root.walk() if step.is_conditional and step.rule.pass_name != EXTRA_RULES
        }
        weaknesses = findings.outcomes[root].weaknesses if root in findings.outcomes else {}
        notes += [
            f"{rule.name} differs from the original on {_some_of(list(values))}"
            for rule, values in weaknesses.items()
            if rule not in explained
        ]
        counts.update(dict.fromkeys(notes, 1))
    return [f"{note}; it rewrote {_nodes(count)}" for note, count in counts.items()]


def noise_caveats(widening: Widening | None, findings: Findings) -> Iterator[str]:
    if widening:
        names = " and ".join(sorted(each.name for each in widening.dtypes))
        yield (
            f"the model was widened from {names} to float32: its weights take twice the room, and its "
            f"arithmetic no longer rounds or overflows as {names} does"
        )
    if findings.is_quantized:
        amount = (
            f"up to about {findings.noise:.2g}"
            if findings.noise
            else "whole steps, though no sample showed it"
        )
        yield (
            "the model is quantized: where a backend rounds differently, a value lands on the next level, "
            f"so that its results may stray by {amount}"
        )


def tolerance_caveats(tolerance: float) -> Iterator[str]:
    if tolerance:
        yield (
            f"the target is less precise than float32: its results may stray by {100 * tolerance:.2g}%, and in "
            "float16 a number beyond 65,504 overflows. Verification shows neither, but --confirm does"
        )


def verification_caveats(findings: Findings) -> list[str]:
    """Empty if every rewrite and the whole model matched."""
    counts = Counter(f"{each.verdict}: {each.detail}" for each in findings.verdicts.values() if not each)
    counts.update(f"made on a smaller stand-in: {reason}" for reason in findings.on_stand_ins.values())
    caveats = [
        f"the check of {_nodes(count)} was {outcome}" for outcome, count in counts.most_common(_LISTED)
    ]
    if rest := counts.most_common()[_LISTED:]:
        caveats.append(f"{_nodes(sum(count for _, count in rest))} more could not be checked as they are")
    caveats += findings.doubts[:_LISTED]
    if more := findings.doubts[_LISTED:]:
        caveats.append(f"no sample enters {len(more)} more subgraphs")
    whole = findings.whole
    return (
        caveats
        if whole
        else [*caveats, f"the comparison of the whole model was {whole.verdict}: {whole.detail}"]
    )


def _some_of(names: Sequence[str]) -> str:
    *others, last = names[:3]
    return f"{', '.join(others)} and {last}" if others else last


def _nodes(count: int) -> str:
    return f"{count} node{'s' * (count != 1)}"
