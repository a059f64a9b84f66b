import numpy as np
import pytest

from tests.support import assert_legalizes, assert_refused


@pytest.mark.parametrize("target", ["mxnet", "caffe2", "opset@10"])
@pytest.mark.parametrize("size", [1, 2, 4])
def test_det(target, size):
    text = f"g (float[N,{size},{size}] x) => (float[N] y) {{ y = Det(x) }}"
    assert_legalizes(text, target, opset=11, rule="eliminate-columns")


def test_zero_pivots():
    x = np.float32([[[0, 1, 0], [0, 0, 2], [3, 0, 0]], [[0, 1, 2], [0, 3, 4], [0, 5, 7]]])
    assert_legalizes(
        "g (float[2,3,3] x) => (float[2] y) { y = Det(x) }", "caffe2", opset=11, samples=[{"x": x}]
    )


def test_symbolic_size_is_refused():
    assert_refused("g (float[N,N] x) => (float y) { y = Det(x) }", "caffe2", "--input-shape", opset=11)
