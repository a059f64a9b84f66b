import numpy as np
import pytest

from tests.support import assert_legalizes

SAMPLES = [
    {"x": np.array(values, np.float32)}
    for values in (
        [-0.9999, -0.5, 0, 0.3, 1, 1.001, 3],
        [-1e-6, 2e-6],
        [-np.inf, -1e30, -89, 50, 3e38, np.inf, np.nan],
    )
]


def unary(op, dtype="float"):
    return f"g ({dtype}[N] x) => ({dtype}[N] y) {{ y = {op}(x) }}"


@pytest.mark.parametrize("target", ["mxnet", "caffe2"])
@pytest.mark.parametrize("rule", ["asinh", "acosh", "atanh"])
def test_inverse_hyperbolic(rule, target):
    assert_legalizes(unary(rule.title()), target, rule=rule, samples=SAMPLES)


@pytest.mark.parametrize(("op", "rule"), [("Sinh", "sinh"), ("Cosh", "cosh"), ("Sign", "sign-by-rounding")])
def test_missing_from_mxnet(op, rule):
    samples = [*SAMPLES[:2], {"x": np.array([-np.inf, -1e30, -80, 50, np.inf, np.nan], np.float32)}]
    assert_legalizes(unary(op), "mxnet", rule=rule, samples=samples)


@pytest.mark.parametrize("target", ["mxnet", "caffe2", "opset@15"])
@pytest.mark.parametrize("rule", ["expm1", "log1p"])
def test_tiny_results_survive(rule, target):
    samples = [*SAMPLES, {"x": np.array([1e-10, -1e-20], np.float32)}]
    with np.errstate(all="ignore"):
        expected = [[1 / getattr(np, rule)(feeds["x"])] for feeds in samples]
    text = f"g (float[N] x) => (float[N] y) {{ f = {rule.capitalize()}(x) y = Reciprocal(f) }}"
    assert_legalizes(text, target, opset=29, rule=rule, samples=samples, expected=expected)


@pytest.mark.parametrize(
    ("op", "target", "rule"), [("Abs", "caffe2", "abs-by-sign"), ("Sign", "mxnet", "sign-by-rounding")]
)
def test_integers(op, target, rule):
    assert_legalizes(unary(op, "int64"), target, rule=rule, samples=[{"x": np.array([-7, -1, 0, 1, 90])}])


@pytest.mark.parametrize(
    ("op", "rule"), [("Neg", "neg-as-mul"), ("Reciprocal", "reciprocal-as-div"), ("Tan", "tan-as-quotient")]
)
def test_target_without_a_common_function(op, rule, tmp_path):
    target = tmp_path / "lean.toml"
    target.write_text(f'extends = "opset@13"\nwithout_ops = ["{op}"]')
    assert_legalizes(unary(op), target, opset=13, rule=rule, samples=SAMPLES[:2])
