import numpy as np
import pytest

from tests.support import assert_executes


@pytest.mark.parametrize("attributes", ["", "<axis = 0>", "<axis = 1>", "<axis = -1>"])
@pytest.mark.parametrize("opset", [11, 13])
@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax", "Hardmax"])
def test_axis_has_the_meaning_of_its_opset(op, opset, attributes):
    assert_executes(f"g (float[N,3,4] x) => (float[N,3,4] y) {{ y = {op}{attributes}(x) }}", opset=opset)


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax"])
def test_masks_and_large_values(op):
    x = np.float32([[-np.inf, 1, 2], [-3e38, -3e38, -3e38], [1e4, 0, -3e38]])
    assert_executes(f"g (float[3,3] x) => (float[3,3] y) {{ y = {op}(x) }}", samples=[{"x": x}])


def test_half_precision():
    assert_executes("g (float16[2,300] x) => (float16[2,300] y) { y = Softmax(x) }", opset=13)
