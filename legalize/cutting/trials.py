"""From a job and the cuts that the user allows to the job that is run, in earnest or on trial."""

from __future__ import annotations

from dataclasses import replace

from legalize._errors import InvalidModelError
from legalize._job import Job
from legalize._progress import announce
from legalize.cutting.cuts import Cuts
from legalize.cutting.original import Original
from legalize.cutting.splitting import split
from legalize.cutting.tailoring import Tailored, tailor
from legalize.io.document import Document
from legalize.ir.loading import load
from legalize.rewrite.attempt import Written, attempt
from legalize.rewrite.blocked import Blocked
from legalize.rewrite.manager import PassManager


def cut_job(job: Job, cuts: Cuts) -> Job:
    """The job on the model that the cuts leave. Raises Blocked if no front part can be split off."""
    if (tailored := _tailored(job, cuts)) is None:
        return replace(job, input_shapes=cuts.input_shapes)
    original = Original(tailored, job.inputs, job.seed)
    return replace(
        job,
        document=tailored.front,
        input_shapes={},
        inputs=original.inputs_for(tailored.front),
        caveats=[*job.caveats, *tailored.caveats()],
        original=original,
    )


def try_out(job: Job, cuts: Cuts) -> None:
    """Raises Blocked if the job would be refused with these cuts."""
    verify = "off" if job.verify == "off" else "passes"
    replace(cut_job(job, cuts), verify=verify, strict=False, is_trial=True).run()


def _tailored(job: Job, cuts: Cuts) -> Tailored | None:
    tailored = tailor(job.document, cuts, job.target)
    if tailored is None or not cuts.split:
        return tailored
    refusals: list[Blocked] = []

    def obstacles(front: Document) -> set[str] | None:
        announce("looking for the place to split")
        manager = PassManager(load(front), job.target, job.passes)
        if isinstance(outcome := attempt(manager), Written):
            return None
        refusals.append(Blocked(manager, outcome.faults))
        return refusals[-1].origins

    if (parts := split(tailored.document, obstacles)) is None:
        raise refusals[0]
    if complaint := parts.rest.checker_complaint():
        raise InvalidModelError(f"the model is not valid: {complaint}")
    return replace(tailored, parts=parts)
