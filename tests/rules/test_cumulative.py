import numpy as np
import pytest

import legalize
from tests.support import as_model, assert_legalizes


def in_all_directions(op, tensor, axis):
    outputs = ", ".join(f"{tensor} y{number}" for number in range(4))
    nodes = " ".join(f"y{n} = {op}<exclusive = {n // 2}, reverse = {n % 2}>(x, a)" for n in range(4))
    return f"g ({tensor} x) => ({outputs}) <int64 a = {{{axis}}}> {{ {nodes} }}"


@pytest.mark.parametrize("target", ["mxnet", "caffe2"])
@pytest.mark.parametrize(
    ("op", "tensor"), [("CumSum", "int64[N,5]"), ("CumSum", "float[N,1,3]"), ("CumProd", "float[N,4,2]")]
)
def test_fixed_length(target, op, tensor):
    assert_legalizes(in_all_directions(op, tensor, 1), target, opset=26, rule="accumulate-by-doubling")


@pytest.mark.parametrize("target", ["caffe2", "opset@10"])
@pytest.mark.parametrize(("op", "tensor"), [("CumSum", "int64[N,S]"), ("CumProd", "float[S]")])
def test_symbolic_length(target, op, tensor):
    assert_legalizes(in_all_directions(op, tensor, -1), target, opset=26, rule="accumulate-in-a-scan")


@pytest.mark.parametrize(("tensor", "axis"), [("float[N,S]", 1), ("float[N,H,W]", 1), ("int64[S]", 0)])
def test_symbolic_length_without_loops(tensor, axis):
    text = f"g ({tensor} x) => ({tensor} y) <int64 a = {{{axis}}}> {{ y = CumSum(x, a) }}"
    assert_legalizes(text, "mxnet", opset=14, rule="cumsum-as-convolutions")


def test_convolutions_reach_as_far_as_stated():
    samples = [{"x": np.random.default_rng(0).integers(0, 2, (1, 16384))}]
    assert_legalizes(in_all_directions("CumSum", "int64[N,S]", 1), "mxnet@1.9", opset=14, samples=samples)


@pytest.mark.parametrize("target", ["mxnet", "caffe2"])
def test_an_infinity_only_reaches_forward(target):
    text = "g (float[4] x) => (float[4] y) <int64 a = {0}> { y = CumSum(x, a) }"
    assert_legalizes(text, target, opset=14, samples=[{"x": np.float32([1, 2, -np.inf, 3])}])


@pytest.mark.parametrize(("target", "length"), [("mxnet", 5), ("caffe2", 5), ("opset@13", "S")])
def test_log_cum_sum_exp(target, length):
    model = as_model(
        f"g (float[2,{length}] x) => (float[2,{length}] y) {{ y = LogCumSumExp<axis = 1>(x) }}", 29
    )
    feeds = {"x": np.float32([[-np.inf, -np.inf, -900, 1, 900], [-3.4e38, 0, 1, np.inf, 2]])}
    assert_legalizes(model, target, samples=[feeds], expected=[legalize.run(model, feeds)])


def test_exclusive_sum_backwards_over_one_element():
    text = """g (float[2,1] x) => (float[2,1] y) <int64 axis = {-1}> {
        y = CumSum<exclusive = 1, reverse = 1>(x, axis)
    }"""
    assert_legalizes(text, "opset@11", opset=13)
