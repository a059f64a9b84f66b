import numpy as np
import pytest

from tests.support import assert_executes, assert_legalizes, assert_refused


@pytest.mark.parametrize("target", ["mxnet", "caffe2"])
@pytest.mark.parametrize(
    ("call", "given", "result"),
    [
        ("DFT<onesided = 1>(x)", "N,3,6,1", "N,3,4,2"),
        ("DFT<inverse = 1>(x, five, one)", "N,7,3,2", "N,5,3,2"),
        ("DFT(x, five)", "N,3,2", "N,5,2"),
        ("DFT<inverse = 1, onesided = 1>(x)", "N,4,2", "N,6,1"),
        ("DFT<inverse = 1, onesided = 1>(x, five)", "N,3,2", "N,5,1"),
    ],
)
def test_dft(call, given, result, target):
    text = f"g (float[{given}] x) => (float[{result}] y) <int64 five = {{5}}, int64 one = {{1}}> {{ y = {call} }}"
    assert_executes(text, opset=20)
    assert_legalizes(text, target, opset=20, rule="dft-as-matmul")


def test_default_axis_of_dft_changed():
    text = "g (float[2,3,4,1] x) => (float[2,3,4,2] y) { y = DFT(x) }"
    assert_executes(text, opset=17)
    assert_legalizes(text, "opset@17", opset=20, rule="restate-dft-axis")


def test_huge_matrix_is_not_built():
    assert_refused(
        "g (float[1,100000,1] x) => (float[1,100000,2] y) { y = DFT(x) }", "caffe2", "too large", opset=20
    )


@pytest.mark.parametrize("target", ["mxnet", "caffe2", "opset@13"])
def test_stft_of_a_symbolic_length(target):
    text = """
        g (float[N,T,1] x) => (float[N,?,5,2] y) <int64 step = {3}, int64 size = {8}> {
            window = HannWindow(size)
            y = STFT(x, step, window)
        }"""
    random = np.random.default_rng(0)
    samples = [{"x": random.standard_normal(shape, np.float32)} for shape in ((2, 20, 1), (3, 31, 1))]
    assert_executes(text, opset=17, samples=samples)
    assert_legalizes(text, target, opset=17, rule="stft-as-conv", samples=samples)


@pytest.mark.parametrize("call", ["HannWindow", "HammingWindow<periodic = 0>", "BlackmanWindow"])
def test_window_of_a_symbolic_size(call):
    text = f"g (float[T] x) => (float[T] y) {{ size = Size(x) window = {call}(size) y = Mul(x, window) }}"
    samples = [{"x": np.ones(size, np.float32)} for size in (4, 9)]
    assert_executes(text, opset=17, samples=samples)
    assert_legalizes(text, "caffe2", opset=17, rule="window-as-cosines", samples=samples)


def test_mel_filters_are_folded():
    text = """
        g (float[N,33] x) => (float[N,8] y)
            <int64 bands = {8}, int64 size = {64}, int64 rate = {8000}, float low = {50}, float high = {4000}> {
            filters = MelWeightMatrix(bands, size, rate, low, high)
            y = MatMul(x, filters)
        }"""
    assert_legalizes(text, "caffe2", opset=17)
