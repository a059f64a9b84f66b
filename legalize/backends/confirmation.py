"""The main job with `--confirm`: the result must also be right on the real backend."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from legalize._errors import UnsupportedError, Violation
from legalize._job import Job
from legalize._report import Report
from legalize.backends.bisection import Search
from legalize.backends.cases import cases_for
from legalize.backends.choosing import Choice
from legalize.backends.trials import BACKEND_RTOL, Backend, Symptom, for_model, started
from legalize.executor.interpreter import ExecutionError
from legalize.io.document import Document
from legalize.ir.graph import Model
from legalize.ir.loading import load
from legalize.ir.programs import freeze
from legalize.targets.target import Target
from legalize.verification.comparison import Tolerance
from legalize.verification.noise import Noise, everywhere
from legalize.verification.running import BoundedInterpreter
from legalize.verification.samples import Recipe, Sample


def run_and_confirm(job: Job, choices: Sequence[Choice]) -> tuple[Document, Report]:
    """Raises UnsupportedError if a backend fails on the result, hangs, or gives other numbers."""
    with started(choices) as backends:
        document, report, verifier = job.run()
        result = load(document)
        cases, obstacle = cases_for(result, verifier, job.inputs, job.seed)
        if not cases:
            return document, replace(report, caveats=[*report.caveats, f"it was not confirmed: {obstacle}"])
        tolerance = for_model(backend_tolerance(job, report), result)
        confirmed, doubts, violations, traceback = [], [], [], ""
        for backend in backends:
            outcome = backend.trial(document, cases, tolerance)
            if not isinstance(outcome, Symptom):
                doubt = obstacle or ("" if outcome else outcome.detail)
            elif rounding_explains(outcome, result, job.seed):
                doubt = f"the model amplifies rounding errors: {outcome.detail}"
            else:
                violations.append(_violation(outcome, document, backend, job.target, tolerance))
                traceback = outcome.traceback
                continue
            if not (backend.session.is_built_in and job.target.caveats):  # or else the target has said it
                doubts += backend.remarks
            if doubt:
                doubts.append(f"it runs on {backend.name}, but its results were not confirmed: {doubt}")
            else:
                confirmed.append(backend.name)
    if violations:
        raise UnsupportedError(_summary(job.target, confirmed), violations)._with_driver_traceback(traceback)
    return document, replace(report, confirmed_on=confirmed, caveats=[*report.caveats, *doubts])


def backend_tolerance(job: Job, report: Report) -> Tolerance:
    approximation = sum(step.error_bound for step in report._steps)
    rtol = max(job.tolerance.rtol, BACKEND_RTOL, job.target.tolerance)
    return Tolerance(rtol, job.tolerance.atol + approximation)


def _summary(target: Target, confirmed: Sequence[str]) -> str:
    summary = f"the result for {target.name} is not right on the real backend"
    return f"{summary}. It is on {', '.join(confirmed)}" if confirmed else summary


def _violation(
    symptom: Symptom, document: Document, backend: Backend, target: Target, tolerance: Tolerance
) -> Violation:
    """The result is not written, so the user could not bisect it."""
    if symptom.timed_out:
        advice = "If it is only slow, set LEGALIZE_BACKEND_TIMEOUT to more seconds"
        return Violation(code="backend", reason=f"{backend.name}: {symptom.detail}", advice=advice)
    finding = Search(document, backend, target, tolerance).locate(symptom)
    return Violation(
        code="backend",
        reason=f"{backend.name}: {finding.symptom.detail}",
        node=finding.node,
        op=finding.op,
        advice="The target allows more than this backend can do. Check that their versions agree; "
        "if they do, mend your target file, or report the limit",
    )


def rounding_explains(symptom: Symptom, model: Model, seed: int) -> bool:
    """Whether the executor strays as far from itself when it rounds differently, as after a quantizer."""
    if not np.isfinite(symptom.error):
        return False
    case, graph = symptom.case, model.graph
    feeds = {value: case.feeds[value.name] for value in graph.inputs}
    names, program = [value.name for value in graph.outputs], freeze(graph)
    try:
        sample = Sample(Recipe({}), feeds, BoundedInterpreter(Recipe({})).run(program, feeds), work=1)
    except ExecutionError:
        return False
    noise = Noise(program, sample, np.random.default_rng(seed), everywhere(graph))
    return noise.explains(names.index(symptom.output), case.expected[symptom.output], symptom.result)
