import numpy as np
import pytest

from tests import harness
from tests.rules.narrow import narrow_target
from tests.support import assert_legalizes, assert_refused

RELU = "Relu Add Mul"
NPU = "Relu Sigmoid Exp Sqrt Reciprocal Add Mul"
OTHER = "Tanh Clip Sqrt Add Sub Mul Div"
WIDE = np.float32([-3e38, -1e15, -100, -6.5, -1, -0.3, -1e-20, 0, 1e-20, 0.3, 1, 5.9, 6, 6.1, 12.5, 1e15])
CONSTANTS = "float zero = {0}, float one = {1}, float six = {6}, float low = {-2.5}, float mask = {-inf}"


def graph(body, constants=""):
    return f"g (float[2,8] x, float[2,8] z) => (float[2,8] y) <{CONSTANTS}{constants}> {{ {body} }}"


@pytest.mark.parametrize(
    ("call", "ops", "rule"),
    [
        ("Sub(x, z)", RELU, "sub-as-add"),
        ("Add(x, z)", "Sub", "add-as-sub"),
        ("Neg(x)", "Sub", "neg-as-sub"),
        ("Div(x, six)", RELU, "div-as-mul"),
        ("Relu(x)", "LeakyRelu", "relu-as-leaky-relu"),
        ("Relu(x)", "Abs Add Mul", "relu-by-abs"),
        ("Relu(x)", OTHER, "relu-as-max"),
        ("Abs(x)", RELU, None),
        ("Abs(x)", "Max Neg", None),
        ("LeakyRelu<alpha = 0.2>(x)", "PRelu", "leaky-relu-as-prelu"),
        ("LeakyRelu<alpha = 0.2>(x)", RELU, None),
        ("LeakyRelu<alpha = -0.5>(x)", OTHER, None),
        ("Clip(x, zero, six)", RELU, "clip-by-relu"),
        ("Clip(x, low, six)", RELU, "clip-by-relu"),
        ("Clip(x, one, six)", RELU, "clip-by-relu"),
        ("Clip(x, six, one)", RELU, "clip-by-relu"),
        ("Clip(x, low)", RELU, "clip-by-relu"),
        ("Min(x, low)", RELU, None),
        ("Min(x, z)", "Max Neg", "extreme-by-negation"),
        ("Max(x, z)", RELU, "max-by-relu"),
        ("Min(x, z, one)", RELU, "max-by-relu"),
        ("Max(x, z)", OTHER, "max-by-relu"),
    ],
)
def test_each_element_keeps_its_precision(tmp_path, call, ops, rule):
    text = graph(f"y = {call}")
    result = assert_legalizes(text, narrow_target(tmp_path, ops), opset=13, rule=rule)
    samples = [{"x": WIDE.reshape(2, 8), "z": np.roll(WIDE, shift).reshape(2, 8)} for shift in range(1, 16)]
    expected = harness.run_in_onnxruntime(harness.parse(text, 13), samples)
    np.testing.assert_allclose(harness.run_in_onnxruntime(result.model, samples), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("call", "ops", "rule"),
    [
        ("Div(x, z)", NPU, "div-as-mul"),
        ("Floor(x)", RELU, "round-then-step"),
        ("Ceil(x)", OTHER, "round-then-step"),
        ("Pow(x, zero)", RELU, "pow-as-products"),
        ("ThresholdedRelu(x)", RELU, "threshold-by-step"),
        ("Sign(x)", RELU, "sign-by-steps"),
        ("Reciprocal(x)", "Pow", "reciprocal-as-pow"),
        ("Sigmoid(x)", "Exp Add Mul Div", "sigmoid-by-exp"),
        ("Sigmoid(x)", "Tanh Add Mul", "sigmoid-as-tanh"),
        ("Tanh(x)", NPU, "tanh-as-sigmoid"),
        ("Tanh(x)", "Exp Add Mul Div", "tanh-as-sigmoid"),
        ("Exp(x)", "Pow", "exp-as-pow"),
        ("Elu(x)", "Relu Exp Add Mul", "expm1-by-subtraction"),
        ("Gelu(x)", NPU, "gelu-by-sigmoid"),
        ('Gelu<approximate = "tanh">(x)', NPU, "tanh-gelu-by-sigmoid"),
        ("Softplus(x)", NPU, "softplus-by-series"),
        ("Mish(x)", "Sigmoid Add Mul Div", "mish-by-sigmoid"),
        ("HardSigmoid(x)", RELU, "hard-sigmoid-by-relu"),
        *((f"{op}(x)", ops, None) for op in ("Erf", "Gelu", "HardSwish", "Selu") for ops in (NPU, OTHER)),
    ],
)
def test_smooth_functions(tmp_path, call, ops, rule):
    assert_legalizes(graph(f"y = {call}"), narrow_target(tmp_path, ops), opset=20, rule=rule)


@pytest.mark.parametrize("ops", ["Sigmoid Mul Div", OTHER])
def test_exp_without_exp(tmp_path, ops):
    text, x = "g (float[999] x) => (float[999] y) { y = Exp(x) }", np.linspace(-80, 80, 999, dtype=np.float32)
    target, below_zero = narrow_target(tmp_path, ops), [{"x": -np.abs(x / 8)}]
    result = assert_legalizes(text, target, opset=13, rule="exp-by-sigmoid", samples=below_zero)
    np.testing.assert_allclose(
        harness.run_in_onnxruntime(result.model, [{"x": x}])[0][0], np.exp(x), rtol=1e-4
    )


@pytest.mark.parametrize(
    ("call", "ops", "rule"),
    [
        ("Log(posx)", NPU, "log-by-roots"),
        ("Sqrt(posx)", "Exp Log Mul", "root-by-log"),
        ("Pow(posx, power)", "Sqrt Mul Reciprocal Relu Add", "fractional-pow-by-roots"),
        ("Pow(posx, power)", "Exp Log Mul", "pow-by-log"),
    ],
)
def test_functions_of_positive_numbers(tmp_path, call, ops, rule):
    text = f"g (float[8] posx) => (float[8] y) <float power = {{-1.3}}> {{ y = {call} }}"
    samples = [{"posx": np.float32([0, 1e-20, 1e-3, 0.5, 1, 3, 1e4, 1e20])}]
    assert_legalizes(text, narrow_target(tmp_path, ops), opset=13, rule=rule, samples=samples)


@pytest.mark.parametrize(("ops", "rule"), [(RELU, "abs-by-relu"), ("Max Neg", "abs-as-max")])
def test_abs(tmp_path, ops, rule):
    assert_legalizes(graph("y = Abs(x)"), narrow_target(tmp_path, ops), opset=13, rule=rule)


def test_slopes_between_0_and_1(tmp_path):
    text = "g (float[4,2] x) => (float[4,2] y) <float[2] slope = {0.25, 0.5}> { y = PRelu(x, slope) }"
    assert_legalizes(text, narrow_target(tmp_path, RELU), opset=13, rule="prelu-as-blend")


@pytest.mark.parametrize("call", ["LeakyRelu<alpha = 0.3>(x)", "Relu(x)"])
@pytest.mark.parametrize("entry", ["{}", "{ attributes = { alpha = 0.1 } }"])
def test_only_one_slope(tmp_path, call, entry):
    target = narrow_target(tmp_path, "Add Mul", LeakyRelu=entry)
    assert_legalizes(graph(f"y = {call}"), target, opset=13, rule="leaky-relu-of-another-slope")


@pytest.mark.parametrize("call", ["Clip(x, zero, one)", "Clip(x, low, six)", "Clip(x, zero)", "Relu(x)"])
def test_only_relu6(tmp_path, call):
    target = narrow_target(tmp_path, "Add Mul", Clip="{ attributes = { min = 0, max = 6 } }")
    assert_legalizes(graph(f"y = {call}"), target, opset=13, rule="clip-to-allowed-bounds")


MASK = ", float[8] masks = {0, 0, -inf, 0, 0, -inf, 0, 0}"


def test_infinite_mask_is_clipped(tmp_path):
    text = graph("masked = Add(x, masks) y = Clip(masked, low, six)", MASK)
    assert_legalizes(text, narrow_target(tmp_path, RELU), opset=13, rule="clip-mask-by-relu")


def test_infinite_mask_has_no_maximum_by_relu(tmp_path):
    text = graph("masked = Add(x, masks) y = Max(masked, z)", MASK)
    assert_refused(text, narrow_target(tmp_path, RELU), "Max", opset=13)


@pytest.mark.parametrize("choices", ["x, mask", "zero, x", "x, z"])
def test_constant_condition(tmp_path, choices):
    text = graph(f"y = Where(keep, {choices})", ", bool[8] keep = {1, 0, 0, 1, 1, 0, 1, 1}")
    assert_legalizes(text, narrow_target(tmp_path, RELU), opset=13, rule="where-by-constant-mask")


def test_guard_after_softmax(tmp_path):
    text = graph("weights = Softmax(x) dead = IsNaN(weights) y = Where(dead, zero, weights)")
    assert_legalizes(text, narrow_target(tmp_path, f"{NPU} Softmax"), opset=13, rule="drop-softmax-guard")


@pytest.mark.parametrize("ops", [NPU, f"{OTHER} Reshape Transpose Concat Slice"])
def test_choice_by_comparison_without_bools(tmp_path, ops):
    text = graph("above = Greater(x, one) y = Where(above, x, z)")
    assert_legalizes(text, narrow_target(tmp_path, ops), opset=13)


def test_minimum_does_not_circle_through_reductions(tmp_path):
    target = narrow_target(tmp_path, f"{OTHER} Reshape Transpose Concat Slice MatMul")
    result = assert_legalizes(graph("y = Min(x, z)"), target, opset=13, rule="max-by-relu")
    assert "Concat" not in [node.op_type for node in result.model.graph.node]
