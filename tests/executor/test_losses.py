import numpy as np
import pytest

from tests.support import assert_executes


@pytest.mark.parametrize("opset", [12, 13])
@pytest.mark.parametrize(("reduction", "shape"), [("none", "[2,3]"), ("sum", ""), ("mean", "")])
@pytest.mark.parametrize("op", ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"])
def test_weights_and_an_ignored_class(op, reduction, shape, opset):
    text = f"""g (float[2,4,3] x, int64[2,3] labels, float[4] posw) => (float{shape} y) {{
        y = {op}<reduction = "{reduction}", ignore_index = 1>(x, labels, posw)
    }}"""
    x = np.random.default_rng(0).standard_normal((2, 4, 3), np.float32)
    assert_executes(text, opset=opset, samples=[{"x": x, "labels": np.array([[0, 1, 3], [2, 2, 1]])}])
