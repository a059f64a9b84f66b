"""The elementwise kernels against ONNX Runtime, and against the standard library where that is stricter."""

import itertools
import math

import numpy as np
import pytest

import legalize
from legalize._schemas import all_ops
from legalize.executor.registry import find_kernel
from tests import harness
from tests.support import assert_executes

AWKWARD = np.array(
    [-np.inf, -100, -2.5, -1, -0.5, -1e-6, 0, 0.3, 0.5, 1, 1.5, 20, np.inf, np.nan], np.float32
)
OLD = [
    *("Abs", "Neg", "Sign", "Ceil", "Floor", "Reciprocal", "Sqrt", "Exp", "Log", "Erf", "Clip", "Dropout"),
    *("Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Tanh", "Asinh", "Acosh", "Atanh"),
    *("Relu", "LeakyRelu", "LeakyRelu<alpha=3.0>", "Elu<alpha=2.0>", "Selu", "Shrink<bias=0.25>"),
    *("Sigmoid", "HardSigmoid", "Softplus", "Softsign"),
]
NEW = [
    *("Sin", "Cos", "Round", "ThresholdedRelu", "Celu<alpha=2.0>", "HardSwish", "Mish"),
    *("Gelu", 'Gelu<approximate="tanh">', "Swish<alpha=2.0>"),
]


def call(op, *inputs, version=29, **attributes):
    return find_kernel(op, version)(inputs, attributes, 1)[0]


@pytest.mark.parametrize(("op", "opset"), [(op, 9) for op in OLD] + [(op, 24) for op in OLD + NEW])
def test_unary(op, opset):
    assert_executes(
        f"g (float[14] x) => (float[14] y) {{ y = {op}(x) }}", opset=opset, samples=[{"x": AWKWARD}]
    )


@pytest.mark.parametrize("op", [*OLD, *NEW, "Expm1", "Log1p"])
def test_unary_keeps_dtype_and_shape(op):
    if op.partition("<")[0] not in all_ops():
        pytest.skip("the installed onnx lacks it")
    for dtype, shape in itertools.product(["float16", "float32", "float64"], [(), (0, 2), (3,)]):
        result = call(op.partition("<")[0], np.full(shape, 0.5, dtype))
        assert (result.dtype, result.shape) == (dtype, shape)


@pytest.mark.parametrize(
    "op", ["Add", "Sub", "Mul", "Div", "Pow", "Min", "Max", "Sum", "Mean", "Mod<fmod=1>", "PRelu"]
)
def test_float_binary(op):
    assert_executes(f"g (float[N,3,4] a, float[3,1] b) => (float[N,3,4] y) {{ y = {op}(a, b) }}", opset=16)


@pytest.mark.parametrize(
    "op", ["Div", "Min", "Max", "Mod", "Mod<fmod=1>", "BitwiseAnd", "BitwiseOr", "BitwiseXor"]
)
def test_integer_binary(op):
    feeds = {"a": np.array([[-7], [7], [0], [2**20]], np.int32), "b": np.array([2, -3, 7], np.int32)}
    text = f"g (int32[4,1] a, int32[3] b) => (int32[4,3] y) {{ y = {op}(a, b) }}"
    assert_executes(text, opset=18, samples=[feeds])


@pytest.mark.parametrize("op", ["Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"])
def test_comparison(op):
    text = f"g (float[14,1] a, float[14] b) => (bool[14,14] y) {{ y = {op}(a, b) }}"
    assert_executes(text, opset=19, samples=[{"a": AWKWARD[:, None], "b": AWKWARD}])


@pytest.mark.parametrize("op", ["IsNaN", "IsInf", "IsInf<detect_positive=0>", "IsInf<detect_negative=0>"])
def test_classification(op):
    assert_executes(f"g (float[14] x) => (bool[14] y) {{ y = {op}(x) }}", opset=20, samples=[{"x": AWKWARD}])


@pytest.mark.parametrize(("base", "exponent"), [("float", "int64"), ("int32", "float"), ("int64", "int32")])
def test_pow_of_mixed_dtypes(base, exponent):
    dtypes = {"float": np.float32, "int32": np.int32, "int64": np.int64}
    feeds = {"x": np.array([-3, 2, 5, 2], dtypes[base]), "e": np.array([3, 0, 2, -1], dtypes[exponent])}
    text = f"g ({base}[4] x, {exponent}[4] e) => ({base}[4] y) {{ y = Pow(x, e) }}"
    assert_executes(text, opset=15, samples=[feeds])


def test_crossed_clip_bounds_give_the_upper_one():
    text = "g (float[5] x) => (float[5] y) <float lo = {1}, float hi = {-1}> { y = Clip(x, lo, hi) }"
    assert_executes(text, opset=13)


def test_dropout_mask_is_all_true():
    assert_executes("g (float[2,3] x) => (float[2,3] y, bool[2,3] mask) { y, mask = Dropout(x) }", opset=13)


def test_shifts_out_of_range_leave_only_the_sign():
    x, amount = np.array([-8, 8, -8, 8], np.int32), np.array([1, 32, 40, -1], np.int32)
    assert call("BitShift", x, amount, direction="RIGHT").tolist() == [-4, 0, -1, 0]
    assert call("BitShift", x, amount, direction="LEFT").tolist() == [-16, 0, 0, 0]


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float32, 4e-7), (np.float64, 1e-14)])
def test_erf_is_right_to_rounding(dtype, rtol):
    x = np.concatenate([np.linspace(-7, 7, 70_001), np.geomspace(1e-30, 1e30, 601)]).astype(dtype)
    np.testing.assert_allclose(call("Erf", x), [math.erf(each) for each in x.tolist()], rtol=rtol)


def test_old_broadcast_aligns_at_the_axis():
    model = harness.parse(
        "g (float[2,3,3] a, float[3] b) => (float[2,3,3] y) { y = Sub<broadcast=1, axis=1>(a, b) }", 6
    )
    (feeds,) = harness.sample_inputs(model, 1)
    np.testing.assert_array_equal(legalize.run(model, feeds)[0], feeds["a"] - feeds["b"][:, None])


def test_prelu_slopes_go_by_channel_before_opset_7_and_by_last_axis_since():
    x, slope = -np.ones((1, 2, 2), np.float32), np.array([2, 3], np.float32)
    assert call("PRelu", x, slope, version=6).tolist() == [[[-2, -2], [-3, -3]]]
    assert call("PRelu", x, slope, version=7).tolist() == [[[-2, -3], [-2, -3]]]


@pytest.mark.parametrize("slope_shape", [(3,), (2, 3, 4, 4)])
def test_prelu_rejects_a_slope_that_does_not_broadcast(slope_shape):
    with pytest.raises(ValueError, match="broadcast"):
        call("PRelu", np.ones((1, 3, 4, 4), np.float32), np.ones(slope_shape, np.float32))
