"""The commands. Each imports what it needs when it runs, so that `--help` answers at once."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

import legalize
from legalize._errors import LegalizeError, UnsupportedError
from legalize.cli import options, summaries
from legalize.cli.failures import NEGATIVE, refusal_lines
from legalize.cli.terminal import progress, say, warn

_STYLE: dict[str, Any] = {
    "add_completion": False,
    "context_settings": {"help_option_names": ["-h", "--help"], "max_content_width": 110},
    "pretty_exceptions_enable": False,
    "rich_markup_mode": None,
}
_EPILOG = """\b
Other commands, each with its own --help:
  legalize check MODEL -t TARGET    list what the target objects to
  legalize compare A B              are two models equivalent?
  legalize bisect MODEL -t TARGET   find the first node that a real backend gets wrong
  legalize probe --driver D -o FILE learn a target file from a real backend
  legalize targets [NAME]           list the targets, or show one
  legalize passes                   list the passes and their rules
  legalize backends install|list    the real backends, for --confirm and bisect

\b
Exit status:
  0  done, legal or equal
  1  not legal, cannot be legalized, different, or not fully verified under --strict
  2  bad usage or unreadable input
  3  a rewrite failed verification, or another bug in legalize
"""

_main_job, _commands, _backends = Typer(**_STYLE), Typer(**_STYLE), Typer(**_STYLE)
_commands.add_typer(
    _backends, name="backends", help="The real backends, for --confirm and bisect.", no_args_is_help=True
)
_NAMES = ("backends", "bisect", "check", "compare", "passes", "probe", "targets")


def app_for(arguments: Sequence[str]) -> Typer:
    """The main job has no name of its own: it takes every line that starts with no other command's."""
    first = arguments[0] if arguments else ""
    if first in _NAMES:
        return _commands
    if first.isalpha() and not Path(first).exists():
        from difflib import get_close_matches

        for name in get_close_matches(first, _NAMES, n=1):
            raise LegalizeError(f"'{first}' is neither a file nor a command. Did you mean '{name}'?")
    return _main_job


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib import metadata

        try:
            say(f"legalize {metadata.version('onnx-legalize')}")
        except metadata.PackageNotFoundError:
            say("legalize (not installed, running from its source)")
        raise Exit


@_main_job.command(epilog=_EPILOG, no_args_is_help=True)
def main_job(
    model: options.Model,
    output: Annotated[str, Option("--output", "-o", metavar="PATH", help="Where to write the result.")],
    targets: options.Targets,
    input_shape: options.InputShapes = None,
    input_value: options.InputValues = None,
    end_at: options.EndAt = None,
    lift_scalars: options.LiftScalars = False,
    random_as_input: options.RandomAsInput = False,
    assume_finite: options.AssumeFinite = False,
    split: Annotated[
        str | None, Option(metavar="REST", help="Legalize the largest front part, and write the rest here.")
    ] = None,
    inputs: options.Inputs = None,
    verify: Annotated[
        options.Verify,
        Option(help="Check each rewrite and the result, the model after each pass too, or nothing."),
    ] = options.Verify.PASSES,
    strict: Annotated[
        bool, Option("--strict", help="Write nothing unless every rewrite and the whole model matched.")
    ] = False,
    rtol: options.Rtol = None,
    atol: options.Atol = 0.0,
    seed: options.Seed = 0,
    skip: Annotated[
        list[str] | None, Option(metavar="RULE", help="Do without a rule or pass. Repeatable.")
    ] = None,
    confirm: Annotated[bool, Option("--confirm", help="Test the result on the real backend.")] = False,
    repair: Annotated[
        bool, Option("--repair", help="Confirm, and work around what the backend gets wrong.")
    ] = False,
    driver: options.Driver = None,
    backend_python: options.BackendPython = None,
    external_data: Annotated[
        bool, Option("--external-data", help="Put the weights in a file of their own.")
    ] = False,
    report: Annotated[Path | None, Option(metavar="PATH", help="Write a report: .json or .html.")] = None,
    verbose: options.Verbose = False,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Print only caveats and errors.")] = False,
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Rewrite an ONNX model so that an old or limited backend runs it correctly.

    \b
      legalize model.onnx -o fixed.onnx --target caffe2
    """
    target, sampling = options.one_target(targets), options.sampling(input_shape, inputs, rtol, atol, seed)
    cuts = options.cuts(input_value, end_at, lift_scalars, random_as_input, assume_finite)
    arrays = [each for each in cuts["input_values"].values() if isinstance(each, Path)]
    rest = None if split is None else options.file_to_write(split)
    try:
        with progress(not quiet):
            from legalize.reporting.delivery import Delivery

            delivery = Delivery(model, options.file_to_write(output), report, external_data, rest)
            delivery.check(other_inputs=[inputs, Path(target), Path(driver) if driver else None, *arrays])
            result = legalize.legalize(
                model,
                target,
                verify=verify.value,
                strict=strict,
                skip=skip or (),
                confirm=confirm,
                repair=repair,
                driver=driver,
                backend_python=backend_python,
                split=rest is not None,
                **cuts,
                **sampling,
            )
            outcome, files = delivery.write(result)
    except UnsupportedError as refusal:
        if report is None:
            raise
        warn(*refusal_lines(refusal, verbose), "")
        delivery.write_refusal(refusal, target)
        warn(f"Wrote {report}, and no model.")
        raise Exit(NEGATIVE) from None
    if quiet:
        warn(*(f"caveat: {each}" for each in outcome.caveats))
    else:
        say(*summaries.job(outcome, files, verbose))


@_commands.command()
def check(
    model: options.Model,
    targets: options.Targets,
    input_shape: options.InputShapes = None,
    input_value: options.InputValues = None,
    end_at: options.EndAt = None,
    lift_scalars: options.LiftScalars = False,
    random_as_input: options.RandomAsInput = False,
    assume_finite: options.AssumeFinite = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    verbose: options.Verbose = False,
) -> None:
    """List what the target objects to, and which of it can be fixed. Nothing is written."""
    target = options.one_target(targets)
    cuts = options.cuts(input_value, end_at, lift_scalars, random_as_input, assume_finite)
    with progress():
        from legalize.targets.catalog import find_target

        violations = legalize.check(model, target, input_shapes=options.shapes(input_shape), **cuts)
    name = find_target(target).name
    say(*(summaries.check_json(name, violations) if as_json else summaries.check(name, violations, verbose)))
    raise Exit(NEGATIVE if violations else 0)


@_commands.command()
def compare(
    a: Annotated[Path, Argument(metavar="A", help="An ONNX file.", readable=False)],
    b: Annotated[Path, Argument(metavar="B", help="Another.", readable=False)],
    input_shape: options.InputShapes = None,
    inputs: options.Inputs = None,
    rtol: options.Rtol = None,
    atol: options.Atol = 0.0,
    seed: options.Seed = 0,
) -> None:
    """Tell whether two models have the same interface and give the same results."""
    with progress():
        comparison = legalize.compare(a, b, **options.sampling(input_shape, inputs, rtol, atol, seed))
    say(summaries.comparison(comparison))
    raise Exit(0 if comparison else NEGATIVE)


@_commands.command()
def bisect(
    model: options.Model,
    targets: options.OptionalTargets = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="DIR", help="Write a minimal model and its inputs here."),
    ] = None,
    driver: options.Driver = None,
    backend_python: options.BackendPython = None,
    input_shape: options.InputShapes = None,
    inputs: options.Inputs = None,
    rtol: options.Rtol = None,
    atol: options.Atol = 0.0,
    seed: options.Seed = 0,
) -> None:
    """Find the first node at which the real backend fails or departs from the executor."""
    if not targets and driver is None:
        raise LegalizeError("name the backend, with --target or --driver")
    target = options.one_target(targets) if targets else None
    sampling = options.sampling(input_shape, inputs, rtol, atol, seed)
    with progress():
        from legalize.backends.diagnosis import diagnose

        diagnosis = diagnose(model, target, backend_python, output, driver=driver, **sampling)
    say(*summaries.diagnosis(diagnosis))
    raise Exit(NEGATIVE if diagnosis.finding else 0)


@_commands.command()
def probe(
    driver: options.Driver,
    output: Annotated[str, Option("--output", "-o", metavar="FILE.toml", help="Where to write the target.")],
    backend_python: options.BackendPython = None,
    ops: Annotated[
        list[str] | None,
        Option(metavar="OP,...", help="Probe only these ops, such as Conv,Relu. Repeatable."),
    ] = None,
    for_model: Annotated[
        Path | None,
        Option("--for", metavar="MODEL", help="Probe only what this model and its rewrites need."),
    ] = None,
) -> None:
    """Learn a target file by running small models on a real backend. An interrupted run resumes."""
    assert driver is not None
    named = [op for each in ops or () for op in each.replace(",", " ").split() or [each]]
    with progress():
        learned = legalize.probe(
            driver,
            options.file_to_write(output),
            backend_python=backend_python,
            ops=named,
            for_model=for_model,
        )
    say(f"Wrote {output}", str(learned))


@_commands.command("targets")
def list_targets(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="A target, or a target file.")] = None,
    toml: Annotated[bool, Option("--toml", help="Print it as a target file to start your own from.")] = False,
) -> None:
    """List the targets, or show what one accepts."""
    from legalize.cli import listings

    if name is not None:
        say(*(listings.target_file(name) if toml else listings.target(name)))
    elif toml:
        raise LegalizeError("--toml needs a target, as in `legalize targets opset@11 --toml`")
    else:
        say(*listings.targets())


@_commands.command("passes")
def list_passes() -> None:
    """List the passes in order, with their rules."""
    from legalize.cli import listings

    say(*listings.passes())


@_backends.command("install")
def install_backends(
    names: Annotated[
        list[str] | None, Argument(metavar="[NAME]...", help="Such as mxnet@1.9, caffe2 or opset@11.")
    ] = None,
    everything: Annotated[bool, Option("--all", help="Install them all.")] = False,
) -> None:
    """Install real backends, each in an environment of its own."""
    from legalize.backends.choosing import environments_named
    from legalize.backends.environments import environments

    if bool(names) == everything:
        raise LegalizeError("name the backends to install, or give --all. See `legalize backends list`")
    for environment in environments_named(names) if names else environments().values():
        with progress():
            environment.install()
        say(f"{environment.name} is installed in {environment.folder}")


@_backends.command("list")
def list_backends() -> None:
    """Show which backends are installed, and where."""
    from legalize.backends.environments import environments

    say(*summaries.backends(environments().values()))
