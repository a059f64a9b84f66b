import numpy as np
import pytest

from tests.support import assert_legalizes, assert_refused

TARGETS = ["mxnet", "caffe2", "opset@9"]
ONE = np.float32(1)
VALUES = np.array(
    [np.nan, np.inf, -np.inf, -3.4e38, 0, 1e-30, np.nextafter(ONE, 0), 1, np.nextafter(ONE, 2)], "f4"
)
ALL_THREE = "{ at_least = GreaterOrEqual(a, b) at_most = LessOrEqual(a, b) equal = Equal(b, a) }"
RESULTS = "(bool[N] at_least, bool[N] at_most, bool[N] equal)"


@pytest.mark.parametrize("target", TARGETS)
def test_every_pair(target):
    a, b = (each.ravel() for each in np.meshgrid(VALUES, VALUES))
    text = f"g (float[N] a, float[N] b) => {RESULTS} {ALL_THREE}"
    assert_legalizes(text, target, opset=19, rule="compare-by-negation", samples=[{"a": a, "b": b}])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("constant", "rule"),
    [("1", "compare-with-neighbours"), ("-inf", "compare-with-neighbours"), ("0", "equal-by-order")],
)
def test_with_a_constant(constant, rule, target):
    text = f"g (float[N] a) => {RESULTS} <float b = {{{constant}}}> {ALL_THREE}"
    assert_legalizes(text, target, opset=19, rule=rule, samples=[{"a": VALUES}])


@pytest.mark.parametrize("target", TARGETS)
def test_integers(target):
    assert_legalizes(f"g (int64[N] a, int64[N] b) => {RESULTS} {ALL_THREE}", target, opset=19)


@pytest.mark.parametrize("target", ["mxnet", "caffe2"])
def test_isnan(target):
    text = "g (float[N] x) => (bool[N] y, bool[N] z) { y = IsNaN(x) z = Not(y) }"
    assert_legalizes(text, target, rule="isnan-by-order", samples=[{"x": VALUES}])


@pytest.mark.parametrize("target", TARGETS)
def test_isinf(target):
    text = """g (float[N] x) => (bool[N] both, bool[N] up, bool[N] down, bool[N] none) {
        both = IsInf(x)
        up = IsInf<detect_negative = 0>(x)
        down = IsInf<detect_positive = 0>(x)
        none = IsInf<detect_negative = 0, detect_positive = 0>(x)
    }"""
    assert_legalizes(text, target, opset=20, rule="isinf-by-order", samples=[{"x": VALUES}])


def test_xor(tmp_path):
    target = tmp_path / "no-xor.toml"
    target.write_text('extends = "opset@13"\nwithout_ops = ["Xor"]')
    assert_legalizes(
        "g (bool[N,4] a, bool[4] b) => (bool[N,4] y) { y = Xor(a, b) }", target, rule="xor-as-and-or"
    )


def test_strings_are_refused():
    assert_refused(
        "g (string[2] a, string[2] b) => (bool[2] y) { y = Equal(a, b) }", "opset@18", "trings", opset=19
    )
