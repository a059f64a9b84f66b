"""Tightening a draft by probes that it allows and that fail: a change stays if the rewritten probe is then right."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from legalize._errors import LegalizeError
from legalize._job import Job
from legalize.io.reading import read
from legalize.ir.loading import load
from legalize.pipeline import PASSES
from legalize.probing import forbidding, quirks
from legalize.probing.bench import Bench
from legalize.probing.climbing import Evidence, Trial
from legalize.probing.draft import Draft
from legalize.probing.families import FAMILIES
from legalize.probing.planning import rewritten
from legalize.probing.probes import Probe
from legalize.targets.legality import all_faults
from legalize.targets.limit import Limit, all_limits
from legalize.targets.target import Target

_MOST_LACKING = 1
"""A probe with more nodes that must be rewritten is no longer the model that shows its quirk."""


def try_quirks(bench: Bench, draft: Draft, suspects: Iterable[tuple[Probe, Sequence[Limit]]]) -> list[Probe]:
    """Where a probe fails though the draft allows it, adopts the first of its limits that rules that out.

    Returns the failing probes that are left.
    """
    left, target = [], draft.target()
    for probe, limits in suspects:
        is_near = sum(node.op_type not in draft.ops for node in probe.model.graph.node) <= _MOST_LACKING
        if not (is_near and (legal := rewritten(probe, target)) and (failure := bench.failure(legal))):
            continue
        model = load(read(legal.model))
        for limit in (each for each in limits if quirks.hits(each, model)):
            tighter = draft.copy()
            tighter.add_limit(limit.name, quirks.ops_of(limit.name), failure)
            mended = rewritten(probe, tighter.target())
            # A refusal will do against a limit's own probe. Against any other it is too likely a coincidence.
            if not bench.failure(mended) if mended else len(limits) == 1:
                draft.become(tighter)
                target = draft.target()
                break
        else:
            left.append(probe)
    return left


def forbid_failures(draft: Draft, evidence: Evidence) -> list[Trial]:
    """Rules out the failing forms that the op's entry allows. Returns those that no feature sets apart."""
    passes, failures = ([trial.form.node for trial in each] for each in (evidence.passes, evidence.failures))
    left, target = [], draft.target()
    for trial in evidence.failures:
        if all_faults(trial.form.node.model, target):
            continue
        if table := forbidding.separating(trial.form.node, passes, failures):
            draft.exceptions.append(("forbid", table, f"{trial.label}: {trial.failure}"))
            target = draft.target()
        else:
            left.append(trial)
    return left


def give_up_more(bench: Bench, draft: Draft, evidence: Evidence, trial: Trial) -> None:
    """For a failure that looks like a pass. Forms that work must go with it, so only if their rewrite is better."""
    if all_faults(trial.form.node.model, draft.target()):
        return
    for tighter in _wider_bans(draft, evidence, trial):
        if (mended := rewritten(trial.form.probe, tighter.target())) and not bench.failure(mended):
            draft.become(tighter)
            return
    draft.remark(evidence.op, f"NOT RULED OUT, as no rewrite does better: {trial.label}: {trial.failure}")


def _wider_bans(draft: Draft, evidence: Evidence, trial: Trial) -> Iterator[Draft]:
    node, op = trial.form.node, evidence.op
    comment = f"{trial.label}: {trial.failure}"
    in_base = quirks.on(evidence.passes[0].form.node)
    for limit in (each for each in quirks.on(node) if each not in in_base):
        tighter = draft.copy()
        tighter.add_limit(limit.name, [op], comment)
        yield tighter
    tighter, table = draft.copy(), forbidding.unlike(node, evidence.passes[0].form.node)
    if table.keys() == {"op"}:
        del tighter.ops[op]
        tighter.exceptions = [each for each in tighter.exceptions if each[1].get("op") != op]
        tighter.remark(op, comment)
    else:
        tighter.exceptions.append(("forbid", table, comment))
    yield tighter
