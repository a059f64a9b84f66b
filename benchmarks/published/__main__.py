"""Published models on the real backends: `python -m benchmarks.published`, and their speed with `--speed`.

`pip install pillow huggingface_hub transformers onnxslim`, and PyTorch for distilgpt2. A refused model is tried once
more, with the flags that its refusal printed.
"""

import argparse
import compileall
import re
import tempfile
from pathlib import Path

import numpy as np
import onnx

import legalize
from benchmarks.measuring import medians
from benchmarks.published.catalog import MODELS, model_path, realistic_inputs
from legalize.targets.catalog import find_target
from tests import harness, scoring, tolerance

TARGETS = ("mxnet@1.9", "caffe2@1.10", "opencv@4.14", "opset@11")
ONLY_FOR_AN_OPSET = ("piper", "kokoro")
"""They draw random numbers, of sizes that depend on the data."""
LARGE_BYTES = 5e6
REPEATS = 1
BACKEND_SECONDS = 300


def legalized(name, target, **options):
    """The result, and the flags that it took."""
    path, inputs = model_path(name), realistic_inputs(name)
    try:
        return legalize.legalize(path, target, inputs=inputs, **options), []
    except legalize.UnsupportedError as refusal:
        if not refusal.flags:
            raise
        return legalize.legalize(path, target, inputs=inputs, **options, **refusal.options), refusal.flags


def score(name, target, expected):
    try:
        result, flags = legalized(name, target)
    except legalize.UnsupportedError as refusal:
        return scoring.REFUSED, str(refusal.violations[0])
    except legalize.LegalizeError as error:
        return scoring.ERROR, str(error)
    model, given = result.model, realistic_inputs(name)
    onnx.checker.check_model(model, full_check=True)
    feeds = {
        each.name: np.atleast_1d(given[each.name]) if each.type.tensor_type.shape.dim else given[each.name]
        for each in harness.live_inputs(model)
    }
    remarks = [*dict.fromkeys(f"`{each}`" for each in flags if each.startswith("--"))]
    remarks += [result.report.verdict] * (result.report.changed and result.report.verdict != "matched")
    if "--split" in flags or name == "kokoro":  # its noise cannot be turned off
        return "not scored", ", ".join(remarks)
    (backend,) = find_target(target).backends
    outcome = harness.run_on(backend, model, [feeds], timeout=BACKEND_SECONDS)
    if outcome.failure:
        return scoring.FALSE_SUCCESS, outcome.failure
    stated = result.report.noise or 0
    for runtime, actual in (
        (backend, outcome.outputs),
        ("ONNX Runtime", harness.run_in_onnxruntime(model, [feeds])),
    ):
        for want, got in zip(expected, actual[0], strict=True):
            if np.squeeze(want).shape != np.squeeze(got).shape:
                return scoring.FALSE_SUCCESS, f"{runtime}: shape {got.shape} in place of {want.shape}"
            errors = np.abs(got.reshape(want.shape).astype(float) - want)
            ceiling = tolerance.half_ceiling if runtime in harness.COMPUTING_IN_HALVES else tolerance.ceiling
            if not (errors <= ceiling(want) + stated).all():
                return (
                    scoring.FALSE_SUCCESS,
                    f"{runtime}: off by {errors.max():.2g}, with {stated:.2g} stated",
                )
            if stated and runtime == backend:
                remarks.append(f"off by {errors.max():.2g} of {stated:.2g}")
    return scoring.RIGHT, ", ".join(remarks)


def correctness(name, targets):
    expected = harness.run_in_onnxruntime(model_path(name), [realistic_inputs(name)])[0]
    for target in targets:
        outcome, remark = score(name, target, expected) if applies(name, target) else ("", "")
        yield outcome + f" ({' '.join(remark.split())[:300]})" * bool(remark)


def speed(name, targets):
    """Whole processes, side by side."""
    with tempfile.TemporaryDirectory() as folder:
        path, output = model_path(name), Path(folder, "out.onnx")
        commands = {"onnxslim": ("-m", "onnxslim", path, output)}
        for target in (each for each in targets if applies(name, each)):
            try:
                flags = legalized(name, target, verify="off")[1]
            except legalize.UnsupportedError:
                continue
            commands[target] = ("-m", "legalize", path, "-o", output, "-t", target, *flags)
        costs = medians(commands, REPEATS, warm_up=False)
    peer = costs["onnxslim"].seconds
    yield f"{peer:.1f} s"
    yield from (f"{costs[each].seconds / peer:.2f}" if each in costs else "" for each in targets)


def applies(name, target):
    return name not in ONLY_FOR_AN_OPSET or target.startswith("opset")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", metavar="REGEX", help="only the models whose name matches")
    parser.add_argument("-t", "--target", action="append", help=f"default: {' '.join(TARGETS)}")
    parser.add_argument("--speed", action="store_true", help="our time over onnxslim's, for those above 5 MB")
    arguments = parser.parse_args()
    targets, names = arguments.target or TARGETS, [name for name in MODELS if re.search(arguments.k, name)]
    if arguments.speed:
        compileall.compile_dir(Path(__file__).parents[2], quiet=1)
        names = [name for name in names if model_path(name).stat().st_size > LARGE_BYTES]
    headings = ["Model", *["onnxslim"] * arguments.speed, *(f"`{each}`" for each in targets)]
    print(f"| {' | '.join(headings)} |\n|{'---|' * len(headings)}")
    has_failed = False
    for name in names:
        cells = list((speed if arguments.speed else correctness)(name, targets))
        print(f"| {' | '.join([name, *cells])} |", flush=True)
        has_failed |= any(each.startswith((scoring.FALSE_SUCCESS, scoring.ERROR)) for each in cells)
    raise SystemExit(has_failed)


if __name__ == "__main__":
    main()
