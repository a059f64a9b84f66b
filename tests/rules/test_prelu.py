import numpy as np
import pytest

from tests import harness
from tests.support import as_model, assert_legalizes


def prelu(shape, slopes):
    return f"g (float{shape} x) => (float{shape} y) <float{slopes}> {{ y = PRelu(x, s) }}"


@pytest.mark.parametrize("target", ["mxnet", "caffe2"])
@pytest.mark.parametrize(
    ("slopes", "rule"),
    [
        ("[1,1,3] s = {0.25, 0.25, 0.25}", "prelu-as-leaky-relu"),
        ("[3] s = {0.25, -2, 1}", "prelu-as-max"),
        ("[3,1] s = {1, 2, 7}", "prelu-as-max"),
        ("[3] s = {-0.5, 0, 3}", "prelu-by-parts"),
    ],
)
def test_constant_slopes(slopes, rule, target):
    assert_legalizes(prelu("[N,3,3,3]", slopes), target, rule=rule)


@pytest.mark.parametrize("target", ["mxnet", "caffe2"])
@pytest.mark.parametrize(
    ("shape", "slope"),
    [("[N,3,H,W]", "[1,3,1,1]"), ("[N,3,4]", "[N,3,4]"), ("[4]", "[4]"), ("[2,3,2,2,4]", "[2,1]")],
)
def test_run_time_slopes(shape, slope, target):
    assert_legalizes(f"g (float{shape} x, float{slope} s) => (float{shape} y) {{ y = PRelu(x, s) }}", target)


@pytest.mark.parametrize("target", ["mxnet@1.3", "caffe2"])
def test_channel_slopes_stay_where_they_work(target):
    result = assert_legalizes(prelu("[N,3,4,4]", "[1,3,1,1] s = {0.1, 2, -1}"), target)
    assert [node.op_type for node in result.model.graph.node] == ["PRelu"]


@pytest.mark.parametrize("target", ["mxnet", "caffe2", "opset@13"])
def test_slopes_before_opset_7_go_by_channel(target):
    model = as_model(prelu("[2,3,3,3]", "[3] s = {0.1, 2, -1}"), 6)
    samples = harness.sample_inputs(model)
    slopes = np.array([0.1, 2, -1], np.float32)[:, None, None]
    expected = [[np.where(feeds["x"] < 0, feeds["x"] * slopes, feeds["x"])] for feeds in samples]
    assert_legalizes(model, target, rule="align-old-slopes", samples=samples, expected=expected)
