"""`check`: all that a target objects to in a model, each marked by whether a rewrite exists."""

from __future__ import annotations

from dataclasses import replace

from legalize._errors import VerificationError, Violation
from legalize._job import Job
from legalize.cutting.advice import advise_on
from legalize.cutting.cuts import Cuts
from legalize.cutting.trials import cut_job
from legalize.ir.loading import load, repair_what_only_the_checker_sees
from legalize.rewrite.attempt import Stuck, attempt
from legalize.rewrite.blocked import Blocked
from legalize.rewrite.manager import PassManager
from legalize.rewrite.refusal import advise, in_users_terms, violation
from legalize.targets.legality import all_faults, header_faults


def survey(job: Job, cuts: Cuts) -> list[Violation]:
    cut = cut_job(job, cuts)
    document, target = cut.document, cut.target
    model = load(document, cut.input_shapes)
    repair_what_only_the_checker_sees(model, document)
    found = [Violation(code="invalid", reason=each, fixable=True) for each in model.repairs]
    if document.data_files and not target.external_data:
        found.append(
            Violation(code="external-data", reason="the target cannot load external data", fixable=True)
        )
    faults, opset = list(header_faults(model, target)), model.opset
    model.opset = min(max(opset, target.min_opset), target.opset)
    faults += all_faults(model, target)
    model.opset = opset
    if not faults:
        return found
    listed = [violation(fault, fixable=True) for fault in faults]  # before rewriting changes any label
    manager = PassManager(model, target, job.passes)
    try:
        outcome = attempt(manager)
    except VerificationError:
        cut.run()  # raises, and blames the model if it cannot run at all
        raise
    if isinstance(outcome, Stuck):
        advice = advise_on(replace(job, verify="passes"), cuts, Blocked(manager, outcome.faults))
        stuck = {fault.node.origin: fault.node for fault in outcome.faults if fault.node}
        unmet = {fault.feature for fault in outcome.faults if not fault.node}
        # If a pin was tried in vain, this model has no symbolic sizes left to hint at.
        tried = model if advice.flags else advice.blocked.model
        for position, fault in enumerate(faults):
            if fault.node in stuck if fault.node else fault.feature in unmet:
                words = advise(tried, fault, manager.declines.get(stuck.get(fault.node)), advice.cure)
                listed[position] = replace(listed[position], fixable=False, advice=words)
        if all(each.fixable for each in listed):
            listed += in_users_terms(advice.blocked.explained(advice.cure), job.document.skeleton)
    return found + listed
