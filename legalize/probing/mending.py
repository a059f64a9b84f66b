"""Tightening a draft by probes that it allows and that fail: a change stays if the rewritten probe is then right."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from legalize.io.reading import read
from legalize.ir.loading import load
from legalize.probing import forbidding, quirks
from legalize.probing.bench import WRONG_NUMBERS, Bench
from legalize.probing.climbing import Evidence, Trial
from legalize.probing.draft import Draft
from legalize.probing.planning import rewritten
from legalize.probing.probes import Probe
from legalize.repairing.hypotheses import quirks_of
from legalize.targets.legality import all_faults
from legalize.targets.limit import Limit


def try_quirks(bench: Bench, draft: Draft, suspects: Iterable[tuple[Probe, Sequence[Limit]]]) -> list[Probe]:
    """Where a probe fails though the draft allows it, adopts the first of its limits that rules that out.

    Returns the failing probes that are left.
    """
    left, target = [], draft.target()
    for probe, limits in suspects:
        # Once most of its nodes are rewritten, it is no longer the model that shows the quirk.
        nodes = probe.model.graph.node
        is_near = 2 * sum(node.op_type in draft.ops for node in nodes) >= len(nodes)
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


def drop_if_unreliable(bench: Bench, draft: Draft, evidence: Evidence) -> None:
    """An op whose plainest form is silently wrong, for no reason that its entry gives, may only pass by luck."""
    usual = evidence.usual
    if usual and usual.failure == WRONG_NUMBERS and not all_faults(usual.form.node.model, draft.target()):
        tighter = draft.without(evidence.op, f"{usual.label}: {usual.failure}")
        if _mends(bench, tighter, usual):
            draft.become(tighter)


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
        if _mends(bench, tighter, trial):
            draft.become(tighter)
            return
    draft.remark(evidence.op, f"NOT RULED OUT, as no rewrite does better: {trial.label}: {trial.failure}")


def _mends(bench: Bench, draft: Draft, trial: Trial) -> bool:
    mended = rewritten(trial.form.probe, draft.target())
    return mended is not None and not bench.failure(mended)


def _wider_bans(draft: Draft, evidence: Evidence, trial: Trial) -> Iterator[Draft]:
    node, op = trial.form.node, evidence.op
    comment = f"{trial.label}: {trial.failure}"
    in_base = quirks_of(evidence.passes[0].form.node, quirks.by_op())
    for limit in (each for each in quirks_of(node, quirks.by_op()) if each not in in_base):
        tighter = draft.copy()
        tighter.add_limit(limit.name, [op], comment)
        yield tighter
    if (table := forbidding.unlike(node, evidence.passes[0].form.node)).keys() == {"op"}:
        yield draft.without(op, comment)
    else:
        tighter = draft.copy()
        tighter.exceptions.append(("forbid", table, comment))
        yield tighter
