import numpy as np
import pytest

from tests.support import assert_legalizes

WITHOUT_BROADCAST = ["mxnet@1.3", "caffe2"]


@pytest.mark.parametrize("target", WITHOUT_BROADCAST)
@pytest.mark.parametrize(
    ("exponent", "nodes"), [(1, 1), (2, 1), (3, 2), (0.5, 1), (-0.5, 3), (-2, 2), (1.5, 2)]
)
def test_small_exponents(exponent, nodes, target):
    x = "x" if exponent % 1 == 0 else "posx"
    text = f"g (float[N,S,4] {x}) => (float[N,S,4] y) <float e = {{{exponent}}}> {{ y = Pow({x}, e) }}"
    assert len(assert_legalizes(text, target, rule="pow-as-products").model.graph.node) == nodes


@pytest.mark.parametrize("target", WITHOUT_BROADCAST)
@pytest.mark.parametrize(
    "text",
    [
        "g (float[N,S,3] posx) => (float[N,S,3] y) <float[1] e = {0.3}> { y = Pow(posx, e) }",
        "g (float[N,3] x) => (float[N,3] y) <float[3] e = {0, 3, -2}> { y = Pow(x, e) }",
        "g (float[N,3] x) => (float[N,3] y) <float e = {21}> { y = Pow(x, e) }",
        "g (float[3] x) => (float[1,1,3] y) <float[1,1,1] e = {2}> { y = Pow(x, e) }",
        "g (float[N,3] e) => (float[N,3] y) <float base = {10000}> { y = Pow(base, e) }",
        "g (float[N,1,3] posx, float[N,S,1] e) => (float[N,S,3] y) { y = Pow(posx, e) }",
        "g (float[N,3] posx, float e) => (float[N,3] y) { y = Pow(posx, e) }",
    ],
)
def test_any_exponent(text, target):
    assert_legalizes(text, target)


@pytest.mark.parametrize("target", WITHOUT_BROADCAST)
def test_no_full_size_constant(target):
    text = "g (float[1,128,768] posx) => (float[1,128,768] y) <float e = {0.3}> { y = Pow(posx, e) }"
    assert assert_legalizes(text, target, rule="spread-constant").model.ByteSize() < 5000


@pytest.mark.parametrize("target", ["mxnet", "caffe2", "opset@11"])
def test_integer_exponent(target):
    text = "g (float[N,3] x) => (float[N,3] y) <int64[3] e = {1, 2, 3}> { y = Pow(x, e) }"
    assert_legalizes(text, target, opset=15, rule="pow-in-one-dtype")


@pytest.mark.parametrize("target", ["mxnet", "caffe2", "opset@11"])
def test_integer_base(target):
    text = "g (int64[N,3] x) => (int64[N,3] y) <int64 e = {3}> { y = Pow(x, e) }"
    assert_legalizes(text, target, opset=15, rule="integer-pow-as-products")


@pytest.mark.parametrize("target", ["mxnet@1.4", "caffe2", "opset@11"])
def test_integer_base_and_run_time_exponent(target):
    feeds = {"x": np.array([3, -5, 7, 10], np.int32), "e": np.array([13, 3, 0, 6], np.int32)}
    text = "g (int32[4] x, int32[4] e) => (int32[4] y) { y = Pow(x, e) }"
    assert_legalizes(text, target, opset=15, rule="integer-pow-in-floats", samples=[feeds])


def test_positive_base_without_pow(tmp_path):
    target = tmp_path / "no-pow.toml"
    target.write_text('extends = "opset@13"\nwithout_ops = ["Pow"]')
    text = "g (float[N,2] e) => (float[N,2] y) <float[2] base = {2, 0.1}> { y = Pow(base, e) }"
    assert_legalizes(text, target, opset=13, rule="pow-as-exp")


def test_named_node():
    text = 'g (float[N,3] posx, float[N,3] e) => (float[N,3] y) { ["/block/Pow"] y = Pow(posx, e) }'
    assert_legalizes(text, "mxnet", rule="unname-powers")


def test_inverse_root_of_negative_zero():
    text = "g (float[3] x) => (float[3] y) <float e = {-0.5}> { y = Pow(x, e) }"
    assert_legalizes(text, "caffe2", rule="pow-as-products", samples=[{"x": np.float32([-0.0, 0, 4])}])
