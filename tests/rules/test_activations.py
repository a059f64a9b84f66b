import numpy as np
import pytest

from tests import harness
from tests.support import as_model, assert_legalizes, assert_refused

WIDE = np.array([-3.4e38, -1e4, -100, -6, -1.5, -1, -0.4, -1e-5, 0, 0.3, 1, 2.5, 6, 100, 1e30], np.float32)


def unary(op):
    return f"g (float[N] x) => (float[N] y) {{ y = {op}(x) }}"


@pytest.mark.parametrize("target", ["mxnet", "caffe2"])
@pytest.mark.parametrize(
    ("op", "rule"),
    [
        ("Erf", "erf-as-tanh"),
        ("Gelu", "gelu"),
        ('Gelu<approximate = "tanh">', "gelu"),
        ("Swish<alpha = 1.702>", "swish"),
        ("HardSwish", "hard-swish"),
        ("Mish", "mish"),
        ("Selu<alpha = 2.0, gamma = 0.5>", "selu"),
        ("Celu<alpha = 2.0>", "celu-as-elu"),
        ("ThresholdedRelu<alpha = 1.0>", "thresholded-relu"),
        ("Shrink<lambd = 1.0>", "shrink"),
        ("Shrink<lambd = 1.0, bias = 0.5>", "shrink"),
    ],
)
def test_missing_activation(op, rule, target):
    samples = [{"x": WIDE}, {"x": np.linspace(-4, 4, 33, dtype=np.float32)}]
    assert_legalizes(unary(op), target, opset=24, rule=rule, samples=samples)


@pytest.mark.parametrize("target", ["mxnet", "caffe2"])
def test_erf_keeps_tiny_results(target):
    samples = [{"x": np.array([-1e-5, 3e-5], np.float32)}, {"x": np.array([np.inf, -np.inf], np.float32)}]
    assert_legalizes(
        "g (float[N] x) => (float[N] y) { e = Erf(x) y = Reciprocal(e) }", target, samples=samples
    )


@pytest.mark.parametrize("target", ["mxnet", "caffe2", "opset@15"])
@pytest.mark.parametrize(("op", "rule", "gate"), [("SwiGLU", "swiglu", "Swish"), ("GeGLU", "geglu", "Gelu")])
def test_gated_units(op, rule, gate, target):
    header = "g (float[N,4] a, float[N,4] b) => (float[N,4] y)"
    written_out = as_model(f"{header} {{ g = {gate}(a) y = Mul(g, b) }}", 24)
    samples = harness.sample_inputs(written_out)
    expected = harness.run_in_onnxruntime(written_out, samples)
    text = f"{header} {{ y = {op}(a, b) }}"
    assert_legalizes(text, target, opset=29, rule=rule, samples=samples, expected=expected)


@pytest.mark.parametrize(
    ("op", "rule"),
    [
        ("HardSigmoid", "hard-sigmoid"),
        ("Softplus", "softplus"),
        ("Softsign", "softsign"),
        ("Relu", "relu-as-max"),
        ("LeakyRelu", "leaky-relu"),
        ("Elu", "elu-by-parts"),
    ],
)
def test_target_without_a_common_activation(op, rule, tmp_path):
    target = tmp_path / "lean.toml"
    target.write_text(f'extends = "opset@13"\nwithout_ops = ["{op}"]')
    assert_legalizes(unary(op), target, opset=13, rule=rule, samples=[{"x": WIDE}, {"x": WIDE[3:-2]}])


def test_softplus_of_large_inputs():
    assert_legalizes(unary("Softplus"), "caffe2", rule="reflect-softplus", samples=[{"x": WIDE}])


def test_softplus_before_tanh_may_overflow():
    model = as_model("g (float[N] x) => (float[N] y) { s = Softplus(x) y = Tanh(s) }")
    assert not assert_legalizes(model, "caffe2", samples=[{"x": WIDE}]).report.changed


@pytest.mark.parametrize("target", ["mxnet", "caffe2", "opset@13"])
def test_integer_relu(target):
    samples = [{"x": np.array([-3, 0, 5], np.int32)}]
    assert_legalizes("g (int32[N] x) => (int32[N] y) { y = Relu(x) }", target, opset=14, samples=samples)


@pytest.mark.parametrize("target", ["mxnet", "caffe2", "opset@11"])
def test_dropout_with_mask(target):
    text = """g (float[N,3] x, float ratio) => (float[N,3] y, bool[N,3] mask) <bool training = {0}> {
        y, mask = Dropout<seed = 1>(x, ratio, training)
    }"""
    samples = [{"x": np.array([[1, np.nan, np.inf]], np.float32), "ratio": np.array(0.2, np.float32)}]
    assert_legalizes(text, target, opset=13, rule="dropout-for-inference", samples=samples)


def test_dropout_of_doubles():
    assert_legalizes("g (double[N] x) => (double[N] y) { y = Dropout(x) }", "caffe2", rule="remove-dropout")


def test_dropout_before_opset_7():
    samples = [{"x": WIDE}]
    assert_legalizes(unary("Dropout<is_test = 1>"), "mxnet", opset=6, samples=samples, expected=[[WIDE]])


def test_training_dropout_is_refused():
    text = "g (float[3] x) => (float[3] y) <float r = {0.5}, bool t = {1}> { y = Dropout(x, r, t) }"
    assert_refused(text, "caffe2", "random in training", opset=13)


def test_undefined_mask_is_refused():
    assert_refused("g (float[3] x) => (bool[3] m) { y, m = Dropout(x) }", "mxnet", "disagree", opset=10)
