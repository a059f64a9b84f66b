import numpy as np
import pytest

from tests.support import assert_legalizes, assert_refused

LOWEST = np.finfo(np.float32).min


@pytest.mark.parametrize("target", ["mxnet", "caffe2"])
@pytest.mark.parametrize("fill", ["-inf", "-3.4028234e38", "0"])
def test_masked_softmax(fill, target):
    text = f"""g (float[N,2,S,S] x, float[N,1,1,S] mask) => (float[N,2,S,S] y)
        <float zero = {{0}}, float fill = {{{fill}}}> {{
        keep = Greater(mask, zero)
        scores = Where(keep, x, fill)
        y = Softmax<axis = 3>(scores)
    }}"""
    assert_legalizes(text, target, rule="where-as-powers" if target == "mxnet" else "expand-operands")


@pytest.mark.parametrize("target", ["mxnet", "caffe2"])
def test_the_other_choice_never_leaks(target):
    values = np.array([np.nan, np.inf, -np.inf, LOWEST, 0, -2.5, 1e-30], np.float32)
    a, b, c = (each.ravel() for each in np.meshgrid(values, values, np.array([-1, 1], np.float32)))
    text = """g (float[N] a, float[N] b, float[N] c) => (float[N] y) <float zero = {0}> {
        keep = Greater(c, zero)
        y = Where(keep, a, b)
    }"""
    assert_legalizes(text, target, samples=[{"a": a, "b": b, "c": c}])


@pytest.mark.parametrize(
    ("dtype", "choices"), [("float", (0, LOWEST)), ("float", (3, 0)), ("float", (1, -2)), ("int64", (7, -1))]
)
def test_finite_choices(dtype, choices):
    text = f"""g (float[N,3] x) => ({dtype}[N,3] y)
        <float zero = {{0}}, {dtype} a = {{{choices[0]}}}, {dtype} b = {{{choices[1]}}}> {{
        keep = Greater(x, zero)
        y = Where(keep, a, b)
    }}"""
    assert_legalizes(text, "mxnet", rule="where-as-blend")


def test_bool_choices():
    text = "g (bool[4,3] c, bool[4,1] a, bool[4,3] b) => (bool[4,3] y) { y = Where(c, a, b) }"
    random = np.random.default_rng(0)
    c, a, b = (random.random(shape) < 0.5 for shape in ((4, 3), (4, 1), (4, 3)))
    samples, expected = [{"c": c, "a": a, "b": b}], [[np.where(c, a, b)]]
    assert_legalizes(text, "mxnet", rule="where-as-logic", samples=samples, expected=expected)


def test_constant_condition():
    text = "g (float[N,2] a, float[N,2] b) => (float[N,2] y) <bool[2] c = {0, 0}> { y = Where(c, a, b) }"
    assert_legalizes(text, "mxnet", rule="where-of-one-choice")


def test_without_pow(tmp_path):
    target = tmp_path / "plain.toml"
    target.write_text('extends = "opset@13"\nwithout_ops = ["Pow", "Where"]')
    text = "g (bool[N,3] c, float[N,3] a, float[3] b) => (float[N,3] y) { y = Where(c, a, b) }"
    assert_legalizes(text, target, opset=13, rule="where-as-finite-blend", skip=["where-by-extremes"])


def test_bool_input_needs_cast():
    text = "g (bool[3] c, float[3] a, float[3] b) => (float[3] y) { y = Where(c, a, b) }"
    assert_legalizes(text, "mxnet@1.4")
    assert_refused(text, "mxnet@1.3", "bool input")


def test_choice_that_is_also_compared():
    text = "g (float[N,3] x, float[3] w, float[3] w_b) => (float[N,3] y) { c = Greater(x, w) y = Where(c, x, w_b) }"
    assert_legalizes(text, "mxnet@1.3", rule="recompute-as-float")
