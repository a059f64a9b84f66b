"""The experimental ops of old exporters."""

import pytest

import legalize
from tests import harness
from tests.contrib.checks import BACKENDS, assert_rewritten, model_of
from tests.rules.narrow import target_file
from tests.support import assert_legalizes


def graph(call, result="2,3,4,5"):
    return f"""g (float[2,3,4,5] x) => (float[{result}] y)
        <int64[2] s = {{1,-3}}, int64[2] e = {{9,-1}}, int64[2] a = {{1,3}}> {{ y = {call} }}"""


SCALER = graph("ImageScaler<scale = 0.5, bias = [1.0, 2.0, 3.0]>(x)")


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        (SCALER, "expand-affine"),
        (graph("Affine<alpha = 2.0, beta = -1.0>(x)"), "expand-affine"),
        (graph("Scale<scale = 3.0>(x)"), "expand-affine"),
        (graph("ScaledTanh<alpha = 2.0, beta = 0.5>(x)"), "expand-scaled-activation"),
        (graph("ParametricSoftplus<alpha = 2.0, beta = 0.5>(x)"), "expand-scaled-activation"),
        (graph("Crop<border = [2,1,1,0]>(x)", "2,3,3,2"), "crop-as-slice"),
        (graph("Crop<border = [2,1,0,0], scale = [2,3]>(x)", "2,3,2,3"), "crop-as-slice"),
        (graph("DynamicSlice(x, s, e, a)", "2,2,4,2"), "dynamic-slice-as-slice"),
        (graph("ThresholdedRelu<alpha = 0.5>(x)"), None),
        (graph("MeanVarianceNormalization(x)"), None),
        (graph("MeanVarianceNormalization<across_channels = 1, normalize_variance = 0>(x)"), None),
    ],
)
def test_op(text, rule):
    assert_rewritten(text, rule, BACKENDS, opset=7)


@pytest.mark.parametrize("call", ["ThresholdedRelu(x)", "MeanVarianceNormalization<across_channels = 1>(x)"])
def test_op_that_the_checker_rejects_is_repaired(call):
    result = assert_legalizes(model_of(graph(call), 7), "opset@11")
    assert result.report.caveats[0].startswith("repaired: opset 7 has no")


def test_op_stays_only_in_an_opset_that_tolerates_it(tmp_path):
    old = model_of(SCALER, 9)
    for target in ("opset@11", target_file(tmp_path, "ImageScaler = {}")):
        assert legalize.legalize(old, target).model.graph == old.graph
    samples = harness.sample_inputs(old)
    expected = harness.run_in_onnxruntime(old, samples)
    result = assert_legalizes(
        model_of(SCALER, 11), "opset@11", rule="expand-affine", samples=samples, expected=expected
    )
    assert result.report.caveats == [
        "repaired: opset 11 has no ImageScaler; it was read as ONNX Runtime defines it"
    ]


def test_the_checker_prints_no_warning(capfd):
    assert legalize.check(model_of(SCALER, 7), "caffe2@1.10")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "call", ["Trilu<upper = 0>(x, k)", "GridSample(x, grid)", 'GridSample<padding_mode = "border">(x, grid)']
)
def test_op_that_onnx_adopted(call):
    text = f"""g (float[1,2,4,5] x, float[1,4,5,2] grid) => (float[1,2,4,5] y) <int64 k = {{1}}> {{
        y = com.microsoft.{call} }}"""
    assert_rewritten(text, "adopted-as-standard")
