import numpy as np
import pytest

from tests.support import assert_legalizes, assert_refused

TARGETS = ["caffe2", "opset@15"]


def extremes(dtype):
    held = np.iinfo(dtype)
    return np.array([held.min, held.min + 1, held.max, held.max // 3, 0, 1, 6, 100], dtype)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", ["int32", "int64", "uint8"])
@pytest.mark.parametrize(
    ("op", "rule"), [("And", "bitwise-and"), ("Or", "bitwise-or"), ("Xor", "bitwise-or")]
)
def test_every_bit(op, rule, dtype, target):
    text = f"g ({dtype}[N,1] a, {dtype}[8] b) => ({dtype}[N,8] y) {{ y = Bitwise{op}(a, b) }}"
    samples = [{"a": np.concatenate([extremes(dtype), ~extremes(dtype)])[:, None], "b": extremes(dtype)}]
    assert_legalizes(text, target, opset=18, rule=rule, samples=samples)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", ["int64", "uint8"])
@pytest.mark.parametrize(
    ("call", "rule"), [("BitwiseNot(x)", "bitwise-not"), ("BitwiseAnd(m, x)", "low-bits-as-mod")]
)
def test_shortcuts(call, rule, dtype, target):
    text = f"g ({dtype}[N] x) => ({dtype}[N] y) <{dtype} m = {{15}}> {{ y = {call} }}"
    assert_legalizes(text, target, opset=18, rule=rule, samples=[{"x": extremes(dtype)}])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize(("direction", "shift"), [("LEFT", np.left_shift), ("RIGHT", np.right_shift)])
def test_shifts(direction, shift, dtype, target):
    x, amount = extremes(dtype)[:, None], np.array([-1, 0, 1, 5, 30, 31, 32, 62, 63, 64, 100], dtype)
    text = f"""g ({dtype}[N,1] x, {dtype}[11] n) => ({dtype}[N,11] y) {{
        y = BitShift<direction = "{direction}">(x, n)
    }}"""
    samples, expected = [{"x": x, "n": amount}], [[shift(x, amount)]]
    assert_legalizes(text, target, opset=28, rule="shift-as-product", samples=samples, expected=expected)


def test_masks_as_integers_on_mxnet():
    text = """g (float[N,3] a, float[N,3] b) => (int64[N,3] y) <float zero = {0}> {
        p = Greater(a, zero)
        q = Greater(b, zero)
        m = Cast<to = 7>(p)
        n = Cast<to = 7>(q)
        y = BitwiseXor(m, n)
    }"""
    assert_legalizes(text, "mxnet@1.9", opset=18, rule="bitwise-and")


def test_integers_held_as_floats_are_refused():
    text = "g (int32[3] a, int32[3] b) => (int32[3] y) { y = BitwiseAnd(a, b) }"
    assert_refused(text, "mxnet", "low bits", opset=18)
