"""The assertions that most tests are made of."""

import os
from dataclasses import replace

import onnx
import pytest

import legalize
from legalize import pipeline
from legalize._environments import is_in_between
from legalize.backends.environments import environments
from legalize.rewrite.rules import EXTRA_RULES
from legalize.targets.catalog import find_target
from tests import harness, scoring, zoo
from tests.zoo.catalog import SCRIPTS

missed_backends = []
"""Those that the running test went without."""


def installed(*backends):
    """Those of the backends that can run. The test goes on without the others, and is skipped at its end."""
    absent = [each for each in backends if not environments()[each].installed]
    missed_backends.extend(each for each in absent if not is_in_between(each))  # benchmarks/ runs those
    return [each for each in backends if each not in absent]


def need_backend(backend):
    """Skip at once. Only for a test whose every further assertion needs the backend; otherwise see `installed`."""
    if not environments()[backend].installed:
        message = f"{backend} is not installed: run `legalize backends install {backend}`"
        (pytest.fail if os.environ.get("LEGALIZE_REQUIRE_BACKENDS") else pytest.skip)(message)


def as_model(source, opset=9):
    return harness.with_weights(harness.parse(source, opset)) if isinstance(source, str) else source


def interface(model):
    return [(each.name, each.type) for each in (*harness.live_inputs(model), *model.graph.output)]


def fired(result):
    return {rule for each in result.report.passes for rule in each.rules}


def assert_legalizes(source, target, *, opset=9, rule=None, samples=None, expected=None, **options):
    """The whole promise: valid, same interface, right in ONNX Runtime and on each of the target's real
    backends, and legal from then on. Give `expected` (a list of outputs per sample) only where ONNX Runtime
    cannot run the original.

    Where a better plan beats `rule`, the promise must hold twice: for the planner's own choice, which is
    returned, and with the rule put first, when it must fire."""
    model = as_model(source, opset)
    result = legalize.legalize(model, target, **options)
    _assert_promise(model, result, target, samples, expected, options)
    if rule is not None and rule not in fired(result):
        forced = legalize_by(rule, model, target, **options)
        _assert_promise(model, forced, target, samples, expected, options)
    return result


def legalize_by(rule, model, target, *, extra_rules=(), **options):
    """With a built-in rule ahead of all others, as a user's rule is."""
    named = [each for member in pipeline.PASSES for each in member.rules if each.name == rule]
    first = [replace(each, pass_name=EXTRA_RULES) for each in named]
    result = legalize.legalize(model, target, extra_rules=[*first, *extra_rules], **options)
    assert rule in fired(result), f"{rule} is not among {sorted(fired(result))}"
    return result


def _assert_promise(model, result, target, samples, expected, options):
    assert not result.report.changed or result.report.verdict == "matched", result.report.caveats
    onnx.checker.check_model(result.model, full_check=True)
    assert "input_shapes" in options or interface(result.model) == interface(model)
    assert legalize.check(result.model, target) == []
    samples = samples or harness.sample_inputs(result.model if "input_shapes" in options else model)
    expected = harness.Outputs(expected or harness.run_in_onnxruntime(model, samples), model, samples)
    assert_same(expected, harness.run_in_onnxruntime(result.model, samples), result)
    for backend in installed(*find_target(target).backends):
        fault = harness.backend_fault(backend, result.model, samples, expected, result=result)
        assert not fault, f"{backend}: {fault}\n{onnx.printer.to_text(result.model.graph)[:3000]}"


def assert_refused(source, target, saying, *, opset=9, **options):
    with pytest.raises(legalize.UnsupportedError) as refusal:
        legalize.legalize(as_model(source, opset), target, **options)
    assert saying in str(refusal.value)
    return refusal.value


def assert_executes(source, *, opset=9, samples=None):
    """The executor gives what ONNX Runtime gives."""
    model = as_model(source, opset)
    samples = samples or harness.sample_inputs(model)
    actual = [legalize.run(model, feeds) for feeds in samples]
    assert_same(harness.run_in_onnxruntime(model, samples), actual)


def assert_same(expected, actual, result=None):
    assert not harness.all_nan_outputs(expected), "an output that is all NaN proves nothing"
    fault = harness.difference(expected, actual, result=result)
    assert not fault, fault


def outcomes_of(case, target, **options):
    """As the benchmarks score it, on the backends that are installed. ONNX Runtime always has its say."""
    return scoring.score(case, target, installed(*find_target(target).backends), **options)


def zoo_case(name):
    need_backend("caffe2@1.0")  # whoever has not installed the backends does not want exporters either
    if SCRIPTS.get(name) == "torch_2" and not os.environ.get("LEGALIZE_TORCH_PYTHON"):
        for package in ("torch", "onnxscript", "transformers"):
            pytest.importorskip(package)
    try:
        return zoo.load_case(name)
    except zoo.Unavailable as reason:
        pytest.skip(str(reason))
