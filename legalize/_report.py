"""What a run did, for people and for JSON."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from legalize.graph.ir import Model
from legalize.rewrite.manager import PassLog
from legalize.rewrite.steps import Step
from legalize.verification.comparison import Comparison, Verdict, worst

FORMAT_VERSION = 1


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
    _steps: Sequence[Step] = field(default=(), repr=False, compare=False)

    def __getstate__(self) -> dict[str, Any]:
        """The steps hold the whole graph and its open files, which cannot be pickled."""
        return vars(self) | {"_steps": ()}

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT_VERSION, **_plain(self)}, indent=2) + "\n"


def _plain(item: Any) -> Any:
    if isinstance(item, Report | PassReport):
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


def accuracy_caveats(steps: Sequence[Step]) -> list[str]:
    counts = Counter[tuple[str, str]]()
    for root in steps:
        notes = {
            (step.rule.name, step.rule.accuracy): None
            for step in root.walk()
            if step.rule.accuracy != "exact"
        }
        notes |= {
            (step.rule.name, f"conditional ({text})"): None
            for step in root.walk()
            for text in step.assumptions
        }
        counts.update(notes.keys())
    return [f"{rule} is {accuracy}; it rewrote {_nodes(count)}" for (rule, accuracy), count in counts.items()]


def verification_caveats(verdicts: Mapping[Step, Comparison], whole: Comparison) -> list[str]:
    counts = Counter((each.verdict, each.detail) for each in verdicts.values() if not each)
    caveats = [
        f"the check of {_nodes(count)} was {verdict}: {detail}"
        for (verdict, detail), count in counts.most_common(5)
    ]
    if len(counts) > 5:
        caveats.append(
            f"{_nodes(sum(count for _, count in counts.most_common()[5:]))} more could not be checked"
        )
    return (
        caveats
        if whole
        else [*caveats, f"the comparison of the whole model was {whole.verdict}: {whole.detail}"]
    )


def _nodes(count: int) -> str:
    return f"{count} node{'s' * (count != 1)}"
