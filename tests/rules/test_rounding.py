import numpy as np
import pytest

from tests.support import assert_legalizes

TARGETS = ["mxnet", "caffe2", "opset@9"]
HALVES = np.array(
    [0, 0.1, 0.25, 0.5, 1.5, 2.5, 2**22 + 0.5, 2**23 - 0.5, 2**23 + 1, 2**24 + 2, 1e30], np.float32
)
NEAR_HALVES = np.concatenate([HALVES, np.nextafter(HALVES, 0), np.nextafter(HALVES, np.inf)])


@pytest.mark.parametrize("target", TARGETS)
def test_round_is_exact(target):
    """The difference from x shows an error of 1 that a relative tolerance would excuse."""
    x = np.concatenate([NEAR_HALVES, -NEAR_HALVES, np.array([np.inf, -np.inf, np.nan], np.float32)])
    text = "g (float[N] x) => (float[N] y, float[N] error) { y = Round(x) error = Sub(y, x) }"
    assert_legalizes(text, target, opset=11, rule="round-by-adding", samples=[{"x": x}])


@pytest.mark.parametrize("target", TARGETS)
def test_round_after_clip(target):
    text = "g (float[N] x) => (float[N] y) <float a = {-128}, float b = {127}> { c = Clip(x, a, b) y = Round(c) }"
    result = assert_legalizes(text, target, opset=11, rule="round-clipped", samples=[{"x": NEAR_HALVES - 2}])
    assert len(result.model.graph.node) == 3


@pytest.mark.parametrize("target", ["mxnet@1.9", "caffe2", "opset@9"])
def test_round_doubles(target):
    samples = [{"x": np.array([-2.5, -1.5, -0.5, -0.25, 0, 0.5, 0.75, 1.5, 2.5, 7])}]
    text = "g (double[N] x) => (double[N] y) { y = Round(x) }"
    assert_legalizes(text, target, opset=11, rule="round-by-adding", samples=samples)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("fmod", [0, 1])
def test_integer_mod(fmod, target):
    samples = [{"a": np.array([[-7], [7], [0], [6], [-6]]), "b": np.array([[3, -3, 8, 1]] * 5)}]
    text = f"g (int64[N,1] a, int64[N,4] b) => (int64[N,4] y) {{ y = Mod<fmod = {fmod}>(a, b) }}"
    rule = "integer-mod-in-floats" if target == "mxnet" else "integer-mod"
    assert_legalizes(text, target, opset=13, rule=rule, samples=samples)


@pytest.mark.parametrize("target", TARGETS)
def test_float_mod_near_multiples(target):
    """1 / 0.1 rounds up to 10, and a million times 6.28 loses the digits that matter."""
    a = np.array([1, -1, 0.3, 6, 1e6, -7.2, 3, np.inf, 1, 0], np.float32)
    b = np.array([0.1, 0.1, -0.1, 3, 6.2831855, 3.4, np.inf, 2, 0, 5], np.float32)
    if (
        target == "opset@9"
    ):  # an infinite quotient is outside the rule's condition, and ONNX Runtime 1.10 misrounds it
        finite = np.isfinite(a) & (b != 0)
        a, b = a[finite], b[finite]
    text = "g (float[N] a, float[N] b) => (float[N] y) { y = Mod<fmod = 1>(a, b) }"
    assert_legalizes(text, target, opset=13, rule="float-mod", samples=[{"a": a, "b": b}])


def test_float_mod_by_a_power_of_two_is_short():
    text = "g (float[N,3] a) => (float[N,3] y) <float b = {0.5}> { y = Mod<fmod = 1>(a, b) }"
    assert len(assert_legalizes(text, "caffe2", opset=13).model.graph.node) <= 7


@pytest.mark.parametrize("target", ["mxnet", "caffe2", "opset@13"])
def test_floored_float_mod(target):
    a, b = np.array([-4.3, 7.2, 5, -6, -3], np.float32), np.array([2.1, -3.4, 8, 3, np.inf], np.float32)
    text = "g (float[N] a, float[N] b) => (float[N] y) { y = Mod(a, b) }"
    samples, expected = [{"a": a, "b": b}], [[np.mod(a, b)]]
    assert_legalizes(text, target, opset=28, rule="mod-as-fmod", samples=samples, expected=expected)
