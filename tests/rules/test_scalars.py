"""Tensors of rank 0, and tensors without elements."""

import pytest

from tests.support import assert_legalizes, assert_refused

SUM = "s = ReduceSum<keepdims = 0>(x)"


@pytest.mark.parametrize(
    ("output", "constants", "nodes", "rule"),
    [
        ("float[N,3]", "float c = {2}", "y = Mul(x, c)", "lift-scalars"),
        ("float", "float c = {2}", f"{SUM} t = Mul(s, c) y = Sub(c, t)", "lift-scalars"),
        ("float[N,3]", "float c = {2}", "y = Relu(x)", "drop-unused-scalars"),
        ("float[1]", "", f"{SUM} y = Unsqueeze<axes = [0]>(s)", "reshape-scalar"),
        ("float[1,1]", "", f"{SUM} y = Flatten<axis = 0>(s)", None),
        ("float[2]", "", f"{SUM} u = Unsqueeze<axes = [0]>(s) y = Concat<axis = 0>(u, u)", "reshape-scalar"),
        ("float", "", f"{SUM} y = ReduceMax<keepdims = 1>(s)", None),
        ("float[N]", "int64 i = {2}", "y = Gather<axis = 1>(x, i)", None),
        (
            "float[N]",
            "",
            "m = ReduceMax<axes = [0], keepdims = 0>(x) i = ArgMax<keepdims = 0>(m) y = Gather<axis = 1>(x, i)",
            "gather-at-scalar",
        ),
    ],
)
def test_scalars_keep_every_rank(output, constants, nodes, rule):
    constants = f"<{constants}>" if constants else ""
    assert_legalizes(f"g (float[N,3] x) => ({output} y) {constants} {{ {nodes} }}", "mxnet", rule=rule)


def test_scalar_input():
    text = "g (float x) => (float y, float[1,1] z) { y = Neg(x) z = Unsqueeze<axes = [0, 1]>(x) }"
    assert_legalizes(text, "mxnet", rule="reshape-scalar")


def test_empty_part_of_a_concat():
    text = """g (float[N,3] x) => (float[N,3] y) {
        e = Slice<axes = [1], starts = [0], ends = [0]>(x) y = Concat<axis = 1>(e, x) }"""
    assert_legalizes(text, "mxnet", rule="drop-empty-parts")


@pytest.mark.parametrize("target", ["mxnet", "caffe2"])
def test_product_over_an_empty_axis(target):
    text = "g (float[2,0] a, float[0,3] b, float[2,3] c) => (float[2,3] y) { p = MatMul(a, b) y = Add(p, c) }"
    assert_legalizes(text, target, rule="empty-operands")


def test_empty_result():
    assert_legalizes("g (float[2,0] x) => (float[2,0] y) { y = Softmax(x) }", "caffe2", rule="empty-result")


def test_empty_output_is_refused():
    assert_refused("g (float[2,0] x) => (float[2,0] y) { y = Relu(x) }", "mxnet", "size of 0")


def test_prelu_of_a_scalar():
    assert_legalizes(
        "g (float x, float w) => (float y) { y = PRelu(x, w) }", "mxnet@1.4", rule="lift-scalars"
    )
