import numpy as np
import pytest

from tests.support import assert_legalizes

MASKED = np.float32([[-np.inf, 1, 2], [-3.4e38, -3.4e38, -3.4e38], [1e4, 0, -3.4e38], [0, 200, 1]])


def unary(node, shape="[N,3,4]"):
    return f"g (float{shape} x) => (float{shape} y) {{ y = {node}(x) }}"


@pytest.mark.parametrize("target", ["mxnet", "caffe2", "opset@11"])
@pytest.mark.parametrize(
    ("rule", "node", "shape"),
    [
        ("softmax-on-last-axis", "Softmax", "[N,S,4]"),
        ("softmax-on-last-axis", "Softmax<axis = 1>", "[N,4,1,1]"),
        ("move-softmax-axis-last", "Softmax<axis = 1>", "[N,3,H,W]"),
        ("move-softmax-axis-last", "Softmax<axis = 0>", "[N,S]"),
    ],
)
def test_lowering_from_opset_13(target, rule, node, shape):
    assert_legalizes(unary(node, shape), target, opset=13, rule=rule)


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax"])
def test_flattening_is_spelled_out(op):
    assert_legalizes(unary(op), "mxnet", opset=11, rule="flatten-softmax")


def test_flattening_of_two_symbolic_sizes():
    assert_legalizes(unary("Softmax", "[N,H,W]"), "mxnet", opset=11, rule="expand-softmax")


@pytest.mark.parametrize("op", ["Softmax", "Hardmax"])
def test_raising_past_opset_13(op, tmp_path):
    (tmp_path / "new.toml").write_text("opset = 17\nmin_opset = 13\nother_ops = true")
    assert_legalizes(unary(op, "[N,H,W]"), tmp_path / "new.toml", opset=11, rule="flatten-softmax")


@pytest.mark.parametrize("target", ["mxnet", "caffe2"])
@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax"])
def test_masks_and_wide_ranges(op, target):
    assert_legalizes(unary(op, "[4,3]"), target, opset=13, samples=[{"x": MASKED}])


@pytest.mark.parametrize("target", ["mxnet", "caffe2"])
@pytest.mark.parametrize("opset", [11, 13])
def test_hardmax_takes_the_first_maximum(opset, target):
    tied = np.arange(24, dtype=np.float32).reshape(2, 3, 4) % 5 // 2
    text = unary("Hardmax<axis = 1>")
    assert_legalizes(text, target, opset=opset, rule="hardmax-from-argmax", samples=[{"x": tied}])


def test_log_softmax_of_one_class():
    text = "g (float[N,1] x) => (float[N,1] y) { y = LogSoftmax(x) }"
    assert_legalizes(text, "mxnet@1.9", rule="expand-softmax")
