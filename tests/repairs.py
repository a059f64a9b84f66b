"""Repairing models on the real backends, and judging the outcomes on inputs that the repair never saw."""

import atexit
import functools
from dataclasses import replace

import legalize
from legalize._job import Job
from legalize.backends.choosing import choose_backends
from legalize.backends.session import Session
from legalize.backends.trials import Backend
from legalize.cutting.cuts import Cuts
from legalize.io.reading import read
from legalize.pipeline import PASSES
from legalize.repairing.loop import run_and_repair
from legalize.targets.catalog import find_target
from legalize.targets.writing import as_toml
from tests import harness, scoring

_OTHER_SEED = 1
_SAMPLES = 3


def without_quirks(name, folder):
    """A file with the target's ops and constraints, and none of its named limits."""
    target = find_target(name)
    ops = {op: tuple(replace(each, limits=()) for each in entries) for op, entries in target.ops.items()}
    path = folder / f"{name}-without-quirks.toml"
    path.write_text(as_toml(replace(target, ops=ops, node_limits=(), model_limits=())))
    return path


@functools.cache
def _worker(backend):
    (choice,) = choose_backends(None, None, backend)
    session = Session(choice.driver, choice.python, dirty_memory=True)
    atexit.register(session.close)
    return choice, session


def repaired(model, target, backend):
    """As `repair=True` does it, but with a worker that is running already. Starting one takes seconds."""
    job = Job(read(model), find_target(target), PASSES, {}, verify="passes")
    return run_and_repair(job, Cuts(), [Backend(*_worker(backend))])


def score(model, target, backend):
    """The outcome, what there is to say about it, and the report of the repair if it made one."""
    samples = harness.sample_inputs(model, _SAMPLES, _OTHER_SEED)
    try:
        expected = harness.run_in_onnxruntime(model, samples)
    except Exception:  # valid ONNX that ONNX Runtime rejects, such as a Clip with crossed bounds
        expected = [legalize.run(model, feeds) for feeds in samples]
    try:
        result = repaired(model, target, backend)
    except legalize.UnsupportedError as error:
        return scoring.REFUSED, " | ".join(map(str, error.violations[:2])), error.repair
    except Exception as error:
        return scoring.ERROR, f"{type(error).__name__}: {error}", None
    outcomes = scoring.judge(scoring.Case("", model, samples, expected), result, [backend])
    return *outcomes[backend], result.report.repair
