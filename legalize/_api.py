"""The public functions: they check their arguments and hand over."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from legalize._check import survey
from legalize._errors import InvalidModelError, LegalizeError, UnsupportedError, Violation
from legalize._job import Job
from legalize._result import Result
from legalize.cutting.advice import advising
from legalize.cutting.cuts import Cuts
from legalize.cutting.trials import cut_job
from legalize.executor.interpreter import ExecutionError, Interpreter, NotRunnableError
from legalize.io.reading import ModelSource, read
from legalize.ir.declarations import InputShapes
from legalize.ir.loading import load
from legalize.ir.programs import freeze, load_constant
from legalize.pipeline import select_passes, skip_caveats
from legalize.rewrite.rules import Rule
from legalize.targets.catalog import TargetName, find_target
from legalize.verification.comparison import DEFAULT_RTOL, Comparison, checked_tolerance
from legalize.verification.equivalence import compare_models
from legalize.verification.given_inputs import Inputs, read_inputs

if TYPE_CHECKING:
    from legalize.probing.job import LearnedTarget


def legalize(
    model: ModelSource,
    target: TargetName,
    *,
    input_shapes: InputShapes | None = None,
    inputs: Inputs | None = None,
    verify: Literal["passes", "full", "off"] = "passes",
    rtol: float = DEFAULT_RTOL,
    atol: float = 0.0,
    seed: int = 0,
    skip: Iterable[str] = (),
    extra_rules: Sequence[Rule] = (),
    confirm: bool = False,
    backend_python: str | os.PathLike[str] | None = None,
    strict: bool = False,
    driver: str | os.PathLike[str] | None = None,
    input_values: Mapping[str, Any] | None = None,
    end_at: Iterable[str] = (),
    lift_scalars: bool = False,
    random_as_input: bool = False,
    assume_finite: bool = False,
    split: bool = False,
    repair: bool = False,
) -> Result:
    """Rewrite a model so that it is right on the target. The argument is not changed.

    It is a ModelProto, a path, bytes, a graphsurgeon Graph or an object with a `model_proto`.

    Its interface is kept, unless `input_shapes` or one of the keywords from `input_values` on asks otherwise.
    Raises UnsupportedError if that cannot be done, InvalidModelError for bad input, and VerificationError if a
    rewrite turns out to change the numbers. With `strict`, a result that is not fully verified is refused.
    With `repair`, what the real backend gets wrong is found and worked around, and the result is confirmed or refused.
    """
    if verify not in ("passes", "full", "off"):
        raise LegalizeError(f"verify must be 'passes', 'full' or 'off', not {verify!r}")
    chosen, tolerance = find_target(target), checked_tolerance(rtol, atol, seed)
    skipped = _names(skip)
    passes, caveats = select_passes(skipped, extra_rules), skip_caveats(skipped, extra_rules)
    cuts = Cuts.checked(
        input_shapes,
        input_values,
        end_at,
        lift_scalars=lift_scalars,
        random_as_input=random_as_input,
        assume_finite=assume_finite,
        split=split,
    )
    uncut = Job(
        read(model), chosen, passes, cuts.input_shapes, inputs, verify, tolerance, seed, strict, caveats
    )
    if repair:
        from legalize.backends.choosing import choose_backends
        from legalize.backends.trials import started
        from legalize.repairing.loop import run_and_repair

        with started(choose_backends(chosen, backend_python, driver), dirty_memory=True) as backends:
            return run_and_repair(uncut, cuts, backends)
    with advising(uncut, cuts):
        job = cut_job(uncut, cuts)
        if not confirm and backend_python is None and driver is None:
            return Result(*job.run()[:2], chosen, job.rest)
        from legalize.backends.choosing import choose_backends  # most runs need no subprocess machinery
        from legalize.backends.confirmation import run_and_confirm

        return Result(
            *run_and_confirm(job, choose_backends(chosen, backend_python, driver)), chosen, job.rest
        )


def check(
    model: ModelSource,
    target: TargetName,
    *,
    input_shapes: InputShapes | None = None,
    extra_rules: Sequence[Rule] = (),
    input_values: Mapping[str, Any] | None = None,
    end_at: Iterable[str] = (),
    lift_scalars: bool = False,
    random_as_input: bool = False,
    assume_finite: bool = False,
) -> list[Violation]:
    """All that keeps the model from being right on the target, and which of it can be fixed. Empty when legal."""
    chosen = find_target(target)
    cuts = Cuts.checked(
        input_shapes,
        input_values,
        end_at,
        lift_scalars=lift_scalars,
        random_as_input=random_as_input,
        assume_finite=assume_finite,
    )
    return survey(Job(read(model), chosen, select_passes((), extra_rules), cuts.input_shapes), cuts)


def compare(
    a: ModelSource,
    b: ModelSource,
    *,
    input_shapes: InputShapes | None = None,
    inputs: Inputs | None = None,
    rtol: float = DEFAULT_RTOL,
    atol: float = 0.0,
    seed: int = 0,
) -> Comparison:
    """Whether two models have the same interface and give the same results on sampled inputs."""
    tolerance = checked_tolerance(rtol, atol, seed, symmetric=True)
    first, second = (load(read(source), Cuts.checked(input_shapes).input_shapes) for source in (a, b))
    return compare_models(first, second, tolerance, seed, inputs)


def run(model: ModelSource, inputs: Inputs) -> list[Any]:
    """The model's outputs, computed by the NumPy executor."""
    graph = load(read(model)).graph
    feeds, _ = read_inputs(inputs, graph.inputs)
    try:
        outputs = Interpreter(load_constant).run(freeze(graph), feeds)
    except NotRunnableError as error:
        raise UnsupportedError(f"the executor cannot run {error}") from error
    except ExecutionError as error:
        raise InvalidModelError(f"the model does not run on these inputs: {error}") from error
    # An output can be a view of an input or of a mapped file.
    return [each.copy() if hasattr(each, "copy") else each for each in outputs]


def probe(
    driver: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    backend_python: str | os.PathLike[str] | None = None,
    ops: Iterable[str] = (),
    for_model: ModelSource | None = None,
) -> LearnedTarget:
    """Learn a backend's target file by running small models through its driver.

    With `output`, the file is written there, and a run that was interrupted goes on where it stopped.
    """
    from legalize.probing.job import learn  # most runs need no subprocess machinery

    return learn(driver, backend_python, output, ops, for_model)


def _names(skip: Iterable[str]) -> list[str]:
    names = list(skip) if isinstance(skip, Iterable) and not isinstance(skip, str) else [skip]
    if not all(isinstance(name, str) for name in names):
        raise LegalizeError(f"skip must list the names of rules or passes, not {skip!r}")
    return names
