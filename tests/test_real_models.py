"""A quick part of the model zoo, on the real backends. `python -m benchmarks.zoo` runs all of it."""

import pytest

from tests import harness
from tests.support import assert_legalizes, need_backend, zoo_case


def assert_right(name, target):
    case = zoo_case(name)
    assert_legalizes(case.model, target, samples=case.samples, expected=case.expected)


@pytest.mark.parametrize(
    ("name", "backend"),
    [("mnist", "caffe2@1.10"), ("mnist", "mxnet@1.9"), ("resnet18", "mxnet@1.3"), ("arcface", "mxnet@1.4")],
)
def test_reported_model_fails_untouched(name, backend):
    case = zoo_case(name)
    need_backend(backend)
    assert harness.backend_fault(backend, case.model, case.samples, case.expected)


@pytest.mark.parametrize("target", ["mxnet", "caffe2"])
@pytest.mark.parametrize("name", ["mnist", "resnet18", "arcface"])
def test_reported_model_is_right_on_every_version(name, target):
    assert_right(name, target)


@pytest.mark.parametrize("target", ["mxnet@1.9", "caffe2@1.10"])
@pytest.mark.parametrize("name", ["bert", "convnext", "yolov8"])
def test_current_export_is_right(name, target):
    assert_right(name, target)


@pytest.mark.parametrize("target", harness.PROBED)
def test_transformer_is_right_on_a_probed_target(target):
    assert_right("bert", target)
