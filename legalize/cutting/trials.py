"""Finding out, without verification, what keeps a model from being legalized under some cuts."""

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
from legalize.rewrite.blocked import Blocked


def cut_job(job: Job, cuts: Cuts) -> Job:
    """The job on the model that the cuts leave. Raises Blocked if no front part can be split off."""
    if (tailored := _tailored(job, cuts)) is None:
        return replace(job, input_shapes=cuts.input_shapes)
    original = Original(tailored, job.inputs, job.seed)
    return replace(
        _on(job, tailored.front),
        inputs=original.inputs_for(tailored.front),
        caveats=[*job.caveats, *tailored.caveats()],
        original=original,
    )


def try_out(job: Job, cuts: Cuts) -> None:
    """Raises Blocked if the job would be refused with these cuts."""
    tailored = _tailored(job, cuts)
    if tailored is None:
        replace(job, input_shapes=cuts.input_shapes).rehearse()
    elif tailored.parts is None:
        _on(job, tailored.front).rehearse()


def _tailored(job: Job, cuts: Cuts) -> Tailored | None:
    tailored = tailor(job.document, cuts, job.target)
    if tailored is None or not cuts.split:
        return tailored
    refusals: list[Blocked] = []

    def obstacles(front: Document) -> set[str] | None:
        announce("looking for the place to split")
        try:
            _on(job, front).rehearse(exhaustive=True)
        except Blocked as blocked:
            refusals.append(blocked)
            return blocked.origins
        return None

    if (parts := split(tailored.document, obstacles)) is None:
        raise refusals[0]
    if complaint := parts.rest.checker_complaint():
        raise InvalidModelError(f"the model is not valid: {complaint}")
    return replace(tailored, parts=parts)


def _on(job: Job, document: Document) -> Job:
    return replace(job, document=document, input_shapes={})
