"""Models of 16-bit floats, on targets that do not compute in them."""

import numpy as np
import pytest

import legalize
from tests import harness, scoring
from tests.support import as_model, assert_legalizes, fired, installed

BACKENDS = ["mxnet@1.9", "caffe2@1.10", "opencv@4.14"]
CLASSIFIER = """g (float[N,2,4,4] x, float16[3,2,1,1] w, float16[3] w_s, float16[3] w_b, float16[3] posw)
    => (float[N,3,4,4] y) {
    h = Cast<to = 10>(x)
    c = Conv(h, w)
    n = BatchNormalization(c, w_s, w_b, w_b, posw)
    half = Constant<value = float16 {14336}>()
    m = Mul(n, half)
    s = Sigmoid(m)
    y = Cast<to = 1>(s)
}"""


def is_widened(result):
    return any("widened from float16" in each for each in result.report.caveats)


@pytest.mark.parametrize("name", ["half_model", "half_embedding"])
def test_case_is_right_on_its_targets(name):
    path = harness.CASES / f"published/{name}.onnxtxt"
    for target in scoring.targets_of(path):
        assert_legalizes(scoring.load_case(path).model, target)


@pytest.mark.parametrize("target", BACKENDS)
def test_no_cast_is_left_inside(target):
    result = assert_legalizes(CLASSIFIER, target, opset=13)
    assert is_widened(result) and 0 < result.report.noise < 0.01
    assert "Cast" not in {node.op_type for node in result.model.graph.node}
    assert all(each.fixable for each in legalize.check(as_model(CLASSIFIER, 13), target))


def test_a_target_that_computes_in_float16_keeps_it():
    assert not is_widened(assert_legalizes(CLASSIFIER, "opset@11", opset=13))


def test_rules_are_held_to_the_precision_of_float32():
    @legalize.rule("Softsign")
    def slightly_off(b, node):
        return b.Div(node.inputs[0], b.Add(b.Abs(node.inputs[0]), 1.002))

    model = as_model(CLASSIFIER.replace("Sigmoid", "Softsign"), 13)
    with pytest.raises(legalize.VerificationError, match="slightly-off"):
        legalize.legalize(model, "opencv@4.5", extra_rules=[slightly_off])


def test_subgraphs_are_widened_too():
    text = """g (float16[2,3] x, float16[2,3] w) => (float16[2,3] y, float16[2,3] z) <int64 n = {3}, bool go = {1}> {
        y = Loop(n, go, x) <body = b (int64 i, bool c, float16[2,3] s) => (bool d, float16[2,3] t) {
            d = Identity(c) m = Mul(s, w) t = Tanh(m) }>
        z = Add(y, x)
    }"""
    assert is_widened(assert_legalizes(text, "opencv@4.14", opset=13))


def test_a_model_that_relies_on_its_rounding_is_not_said_to_match():
    text = """g (float[64] x) => (float[64] y) {
        h = Cast<to = 10>(x) r = Neg(h) f = Cast<to = 1>(r) y = Add(x, f) }"""
    report = legalize.legalize(as_model(text, 13), "caffe2").report
    assert report.verdict == "inconclusive" and "relies on the rounding" in report.caveats[-1]


def test_every_half_is_looked_up_exactly():
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = (halves[1:] + halves[:-1]) / 2
    sizes = np.concatenate(
        [halves, ties, np.nextafter(halves, 0), np.nextafter(ties, 1e9), [65520, 1e30, np.inf]]
    )
    x = np.concatenate([sizes, -sizes]).astype(np.float32)
    result = assert_legalizes("g (float[N] x) => (float16[N] y) { y = Cast<to = 10>(x) }", "caffe2")
    assert "look-up-halves" in fired(result)
    for backend in installed(*harness.CAFFE2):
        with np.errstate(over="ignore"):
            assert np.array_equal(
                harness.run_on(backend, result.model, [{"x": x}]).outputs[0][0], x.astype(np.float16)
            )


@pytest.mark.parametrize("target", [*BACKENDS, "opset@11"])
def test_a_round_trip_through_bfloat16_keeps_its_rounding(target):
    text = "g (float[3,50] x) => (float[3,50] y) { h = Cast<to = 16>(x) r = Cast<to = 1>(h) y = Sub(x, r) }"
    assert_legalizes(text, target, opset=13, rule="round-to-half-precision")
