"""The small models that fail on a backend: each is right once legalized."""

import functools

import numpy as np
import pytest

import legalize
from tests import harness, scoring, zoo
from tests.support import assert_legalizes, installed, outcomes_of

load_case = functools.cache(scoring.load_case)

REPORTED = {
    "reported/prelu_slope_1c11": "mxnet@1.4",
    "reported/scalar_initializers": "mxnet@1.3",
    "reported/pow_scalar_exponent": "caffe2@1.10",
    "caffe2/conv_auto_pad_same": "caffe2@1.10",
    "reported/pooling_after_softmax": "mxnet@1.9",
}
"""One model for each kind of failure that users reported, and a backend that it fails on."""


@pytest.mark.parametrize(("name", "backend"), REPORTED.items())
def test_reported_failure_is_real_and_is_mended_on_all_five(name, backend):
    case = load_case(harness.CASES / f"{name}.onnxtxt")
    if installed(backend):
        assert harness.backend_fault(backend, case.model, case.samples, case.expected)
    for target in ("mxnet", "caffe2", *harness.FIVE):
        assert_legalizes(case.model, target)


@pytest.mark.parametrize(
    "path", sorted(harness.CASES.glob("[mc]*/*.onnxtxt")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_case_is_right_on_its_family(path):
    target = path.parent.name
    assert {outcome for outcome, _ in outcomes_of(load_case(path), target).values()} == {scoring.RIGHT}


@pytest.mark.parametrize(
    "path", sorted(harness.CASES.glob("false-successes/*.onnxtxt")), ids=lambda path: path.stem
)
def test_case_is_right_on_its_targets(path):
    case = load_case(path)
    for target in scoring.targets_of(path):
        assert_legalizes(case.model, target, samples=case.samples, expected=case.expected)


@pytest.mark.parametrize("target", harness.PROBED)
@pytest.mark.parametrize("name", REPORTED)
def test_reported_model_is_right_on_a_probed_target(name, target):
    case, shapes = zoo.pinned(load_case(harness.CASES / f"{name}.onnxtxt"))
    assert_legalizes(case.model, target, samples=case.samples, input_shapes=shapes)


@pytest.mark.parametrize("target", ["mxnet@1.9", "caffe2@1.10", "opencv@4.14", "opset@23", "no-broadcast"])
@pytest.mark.parametrize("path", sorted(harness.CASES.glob("disputed/*.onnxtxt")), ids=lambda path: path.stem)
def test_dispute_is_a_caveat(path, target):
    caveats = legalize.legalize(load_case(path).model, target).report.caveats
    assert any("ONNX Runtime and the specification disagree" in each for each in caveats)


def test_mask_of_one_column_shows_only_the_first_key():
    case = load_case(harness.CASES / "disputed/attention_one_column_mask.onnxtxt")
    expected = [[np.broadcast_to(feeds["v"][:, :, :1], feeds["v"].shape)] for feeds in case.samples]
    assert_legalizes(case.model, "opset@23", samples=case.samples, expected=expected)
