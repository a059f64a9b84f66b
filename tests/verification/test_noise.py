"""A quantized model's own noise is measured and told. It is not held against a rule, and excuses no wrong one."""

import json

import numpy as np
import pytest

import legalize
from legalize.reporting.phrases import verdict_sentence
from tests.support import as_model

QUANTIZED = """g (float[40,50] x) => (float[40,50] y) <float s = {0.01}, int8 z = {0}> {
    e = Erf(x) q = QuantizeLinear(e, s, z) y = DequantizeLinear(q, s, z) }"""


def test_an_exact_rewrite_tells_of_the_step():
    report = legalize.legalize(as_model(QUANTIZED.replace("Erf", "Relu"), 13), "caffe2").report
    assert (report.verdict, report.largest_error) == ("matched", 0)
    assert json.loads(report.to_json())["noise"] == pytest.approx(0.01, rel=1e-3)
    assert "by 0.01" in verdict_sentence(report) and "about 0.01" in report.caveats[-1]


def test_a_model_of_floats_has_none():
    assert (
        legalize.legalize(as_model("g (float[3] x) => (float[3] y) { y = Erf(x) }"), "mxnet").report.noise
        is None
    )


def test_a_flipped_level_is_held_against_no_rule():
    model = as_model(QUANTIZED.replace("40,50", "400,500").replace("0.01", "0.0079"), 13)
    report = legalize.legalize(model, "mxnet@1.9").report
    assert report.verdict == "inconclusive" and report.largest_error == pytest.approx(0.0079, rel=1e-3)
    assert {each.verdict for each in report.passes if each.nodes} == {"matched"}


@pytest.mark.parametrize(
    "wrong", [lambda b, x: b.Floor(x), lambda b, x: b.Floor(b.Add(x, 0.5))], ids=["down", "ties up"]
)
def test_a_rule_that_is_one_level_off_is_caught(wrong):
    @legalize.rule("Round")
    def misround(b, node):
        return wrong(b, node.inputs[0])

    text = """g (float[40,50] x) => (int8[40,50] q) <float s = {0.5}, int8 z = {0}> { q = QuantizeLinear(x, s, z) }"""
    with pytest.raises(legalize.VerificationError, match="misround"):
        legalize.legalize(as_model(text, 13), "caffe2", extra_rules=[misround])


def test_a_bias_of_less_than_a_step_is_no_noise():
    shifted = QUANTIZED.replace("e = Erf(x)", "c = Constant<value_float = 0.004>() f = Erf(x) e = Add(f, c)")
    x = np.random.default_rng(0).standard_normal((40, 50), np.float32)
    outcome = legalize.compare(as_model(QUANTIZED, 13), as_model(shifted, 13), inputs={"x": x})
    assert outcome.verdict == "mismatched"


def test_the_noise_of_a_single_score_covers_a_change_in_the_last_digit():
    text = """g (float[2000,2000] x) => (float y) <float s = {0.01}, int8 z = {0}> {
        q = QuantizeLinear(x, s, z) d = DequantizeLinear(q, s, z) y = ReduceSum<keepdims = 0>(d) }"""
    model, x = as_model(text, 13), np.random.default_rng(0).standard_normal((2000, 2000), np.float32)
    noise = legalize.legalize(model, "opset@11", inputs={"x": x}).report.noise
    (plain,), (nudged,) = (legalize.run(model, {"x": each}) for each in (x, np.nextafter(x, np.float32(9))))
    assert 0 < abs(nudged - plain) < noise
