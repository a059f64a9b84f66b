"""Tightening a draft by probes that it allows and that fail: a change stays if the rewritten probe is then right."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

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
from legalize.targets.limit import Limit, all_limits

Suspect = tuple[Probe, Sequence[Limit]]
"""A probe, and the limits that may explain its failure."""


def try_quirks(bench: Bench, draft: Draft, suspects: Iterable[Suspect]) -> list[Probe]:
    """Where a probe fails though the draft allows it, adopts the first of its limits that rules that out.

    Returns the failing probes that are left.
    """
    # A refusal will do against a limit's own probe, but only once no other limit has mended that on the way.
    # Against any other probe it is too likely a coincidence.
    left = _adopt(bench, draft, suspects, may_refuse=False)
    return [probe for probe, _ in _adopt(bench, draft, left, may_refuse=True)]


def _adopt(bench: Bench, draft: Draft, suspects: Iterable[Suspect], may_refuse: bool) -> list[Suspect]:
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
            if not bench.failure(mended) if mended else may_refuse and len(limits) == 1:
                draft.become(tighter)
                target = draft.target()
                break
        else:
            left.append((probe, limits))
    return left


@contextmanager
def offering_computed_zero(bench: Bench, draft: Draft) -> Iterator[None]:
    """Allows a RandomUniform that can only give 0, and keeps it if a limit that is adopted meanwhile needs it."""
    probe, wider = quirks.computed_zero(), draft.copy()
    wider.ops["RandomUniform"] = {"attributes": {"shape": 1, "low": 0.0, "high": 0.0}, "required": ["high"]}
    if probe and _mends(bench, wider, probe):
        draft.become(wider)
    yield
    if {*quirks.UNTYPED_CONSTANTS}.isdisjoint(draft.keys.get("limits", ())):
        draft.ops.pop("RandomUniform", None)


def failing(bench: Bench, draft: Draft, names: Iterable[str]) -> Iterator[str]:
    """The limits whose probes the draft lets through, and that then fail."""
    target = draft.target()
    for name in names:
        probe = quirks.probe_of(all_limits()[name])
        if probe and (legal := rewritten(probe, target)) and bench.failure(legal):
            yield name


def drop_if_unreliable(bench: Bench, draft: Draft, evidence: Evidence) -> None:
    """An op whose plainest form is silently wrong, for no reason that its entry gives, may only pass by luck."""
    usual = evidence.usual
    if usual and usual.failure == WRONG_NUMBERS and not all_faults(usual.form.node.model, draft.target()):
        tighter = draft.without(evidence.op, f"{usual.label}: {usual.failure}")
        if _mends(bench, tighter, usual.form.probe):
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
        if _mends(bench, tighter, trial.form.probe):
            draft.become(tighter)
            return
    draft.remark(evidence.op, f"NOT RULED OUT, as no rewrite does better: {trial.label}: {trial.failure}")


def _mends(bench: Bench, draft: Draft, probe: Probe) -> bool:
    mended = rewritten(probe, draft.target())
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
