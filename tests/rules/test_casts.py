"""Casts, above all without the op, and computing in another dtype."""

import numpy as np
import pytest

import legalize
from tests import harness
from tests.support import as_model, assert_legalizes, assert_refused

INTEGERS = np.array([0, 1, -1, 63, 64, -64, 4095, 4096, -4097, 30522, 2**23 - 1, -(2**23)])
FLOATS = np.array([0, 0.5, -0.5, 1, -1.5, 63.9, -64.1, 4096, 1e-30, 250_000.5, -8e6, 8e6], np.float32)


@pytest.mark.parametrize("target", ["mxnet", "mxnet@1.3"])
@pytest.mark.parametrize("dtype", ["int64", "int32"])
def test_integers_to_floats(dtype, target):
    text = f"g ({dtype}[N] x) => (float[N] y) {{ y = Cast<to = 1>(x) }}"
    samples = [{"x": INTEGERS.astype(dtype)}]
    model = assert_legalizes(text, target, rule="recompute-as-float", samples=samples).model
    assert np.array_equal(harness.run_on("mxnet@1.3", model, samples).outputs[0][0], INTEGERS)


@pytest.mark.parametrize(("target", "rule"), [("mxnet", "cast-by-digits"), ("mxnet@1.3", "cast-by-tables")])
def test_floats_to_integers(target, rule):
    text = "g (float[N] x) => (int64[N] y) { y = Cast<to = 7>(x) }"
    assert_legalizes(text, target, rule=rule, samples=[{"x": FLOATS}])


def test_bools_to_integers():
    text = "g (float[N,2] x, float[2] w) => (int64[N,2] y) { b = Less(x, w) y = Cast<to = 7>(b) }"
    assert_legalizes(text, "mxnet", rule="cast-by-search")


@pytest.mark.parametrize(
    "mask",
    [
        "m = GreaterOrEqual(x, w)",
        "m = Equal(x, w)",
        "m = Equal(i, one)",
        "m = Cast<to = 9>(i)",
        "m = Cast<to = 9>(x)",
        "m = IsInf<detect_positive = 0>(x)",
        "m = Equal(x, lowest)",
        "m = Greater(x, lowest)",
        "p = Less(x, w) q = Greater(i, one) n = Not(q) a = And(p, n) o = Or(a, q) m = Xor(o, p)",
        "p = Less(i, one) t = Transpose(p) m = Transpose(t)",
        "p = Less(x, w) c = Cast<to = 7>(p) d = Add(c, i) m = Greater(d, one)",
    ],
)
def test_masks_to_floats(mask):
    text = f"""g (float[N,3] x, int64[N,3] i) => (float[N,3] y)
        <float[3] w = {{1, 0, -2}}, int64 one = {{1}}, float lowest = {{-inf}}> {{ {mask} y = Cast<to = 1>(m) }}"""
    x = np.array([[1, 0, -2], [np.inf, -np.inf, 1e-20], [0.5, -3e38, -2.5]], np.float32)
    samples = [{"x": x, "i": np.array([[0, 1, 2], [1, 0, -1], [5, 1, 0]])}]
    assert_legalizes(text, "mxnet", opset=16, rule="recompute-as-float", samples=samples)


def test_size_to_float():
    text = """g (float[N,M] x) => (float[N,M] y) <int64 one = {1}> {
        s = Shape(x) m = Gather(s, one) f = Cast<to = 1>(m) y = Div(x, f) }"""
    assert_legalizes(text, "mxnet", rule="recompute-as-float")


def test_bool_input_cannot_become_a_number():
    refusal = assert_refused(
        "g (bool[3] x) => (float[3] y) { y = Cast<to = 1>(x) }", "mxnet", "bool input 'x'"
    )
    assert "mxnet@1.4" in str(refusal)


def test_nan_is_true():
    samples = [{"x": np.array([0, np.nan, -np.inf, 1e-30, -2], np.float32)}]
    text = "g (float[5] x) => (bool[5] y) { y = Cast<to = 9>(x) }"
    assert_legalizes(text, "mxnet", rule="compare-with-zero", samples=samples)


def test_idle_cast():
    assert_legalizes("g (int64[3] x) => (int64[3] y) { y = Cast<to = 7>(x) }", "mxnet", rule="drop-idle-cast")


@pytest.mark.parametrize("target", ["mxnet@1.9", "caffe2", "opset@13"])
def test_cast_like(target):
    text = "g (float[N] x, int32[N] i) => (int32[N] y) { y = CastLike(x, i) }"
    assert_legalizes(text, target, opset=19, rule="cast-like")


def test_saturate_is_dropped():
    text = "g (float[N] x) => (int32[N] y) { y = Cast<to = 6, saturate = 0>(x) }"
    samples, expected = [{"x": np.array([2.5, -7], np.float32)}], [[np.array([2, -7], np.int32)]]
    assert_legalizes(
        text, "caffe2", opset=19, rule="drop-float8-attributes", samples=samples, expected=expected
    )


def test_bit_cast():
    text = "g (int8[3] x) => (uint8[3] y) { y = BitCast<to = 2>(x) }"
    x = np.array([-1, 5, -128], np.int8)
    assert_legalizes(
        text, "caffe2", opset=26, rule="bit-cast-integers", samples=[{"x": x}], expected=[[x.view(np.uint8)]]
    )


HALF_INSIDE = """g (float[N,4] x, float16[4,3] w, float16[3] w_b) => (float[N,3] y) {
    h = Cast<to = 10>(x) p = MatMul(h, w) s = Add(p, w_b) r = Tanh(s) y = Cast<to = 1>(r) }"""


@pytest.mark.parametrize("target", ["caffe2", "mxnet"])
def test_halves_leave_no_cast(target):
    model = as_model(HALF_INSIDE)
    exact = as_model(HALF_INSIDE.replace("float16", "float").replace("to = 10", "to = 1"))
    samples = harness.sample_inputs(model)
    result = legalize.legalize(model, target)
    assert [node.op_type for node in result.model.graph.node if node.op_type != "Identity"] == [
        "MatMul",
        "Add",
        "Tanh",
    ]
    assert any("float16" in caveat for caveat in result.report.caveats)
    for (found,), (wanted,) in zip(
        *(harness.run_in_onnxruntime(each, samples) for each in (result.model, exact)), strict=True
    ):
        np.testing.assert_allclose(found, wanted, atol=5e-3)


def test_half_round_trip():
    text = "g (float[4] x) => (float[4] y) { h = Cast<to = 10>(x) y = Cast<to = 1>(h) }"
    assert_legalizes(text, "caffe2", rule="round-to-half-precision")


def test_half_result_is_widened():
    text = "g (float[4] x) => (float[4] y) { h = Cast<to = 10>(x) r = Transpose(h) y = Cast<to = 1>(r) }"
    assert_legalizes(text, "caffe2", rule="skip-half-precision")


def test_bfloat16_inside():
    text = """g (float[4] x) => (float[4] y) {
        h = Cast<to = 16>(x) u = Concat<axis = 0>(h) y = Cast<to = 1>(u) }"""
    samples = [{"x": np.array([1, -2.5, 0, 96], np.float32)}]
    assert_legalizes(text, "caffe2", opset=13, rule="recompute-halves", samples=samples)


def test_half_interface_is_refused():
    assert_refused("g (float16[3] x) => (float16[3] y) { y = Relu(x) }", "caffe2", "float16")


@pytest.mark.parametrize(
    ("dtype", "node", "opset", "target", "rule"),
    [
        ("bool", "Transpose(x)", 9, "caffe2", "narrow-floats-through-float32"),
        ("uint8", "Transpose(x)", 9, "caffe2", "narrow-integers-through-int32"),
        ("int8", "Mul(x, x)", 14, "opset@11", "narrow-integers-through-int32"),
        ("uint8", "Sub(x, x)", 14, "mxnet@1.9", "narrow-integers-through-int32"),
        ("double", "Tanh(x)", 9, "caffe2", "through-float32"),
        ("int64", "MatMul(x, x)", 9, "caffe2", "through-float32"),
    ],
)
def test_other_dtypes(dtype, node, opset, target, rule):
    text = f"g ({dtype}[3,3] x) => ({dtype}[3,3] y) {{ y = {node} }}"
    assert_legalizes(text, target, opset=opset, rule=rule)


def test_unsigned_integers_through_int64(tmp_path):
    target = tmp_path / "signed.toml"
    target.write_text('other_ops = true\n[ops]\nMatMul = { dtypes = ["int64"] }\n')
    text = "g (uint32[3,3] x) => (uint32[3,3] y) { y = MatMul(x, x) }"
    assert_legalizes(text, target, rule="integers-through-int64")


@pytest.mark.parametrize("target", ["opset@9", "opset@15"])
@pytest.mark.parametrize(
    ("dtype", "call"),
    [("uint8", "Add(x, x)"), ("int8", "Min(x, k)"), ("int32", "Clip(x, k)"), ("int64", "ArgMax(x)")],
)
def test_integers_that_old_runtimes_have_no_kernel_for(dtype, call, target):
    text = f"g ({dtype}[N,3] x) => ({dtype}[?,3] y) <{dtype} k = {{2}}> {{ y = {call} }}"
    assert_legalizes(text, target, opset=17)


@pytest.mark.parametrize("producer", ["Hardmax", "Floor", "Ceil", "Sign"])
def test_cast_that_relies_on_how_its_input_was_made(producer):
    text = f"g (float[4,3] x) => (int64[4,3] y) {{ whole = {producer}(x) y = Cast<to = 7>(whole) }}"
    assert_legalizes(text, "mxnet@1.3", opset=17)
