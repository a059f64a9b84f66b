import numpy as np
import pytest

from tests.support import assert_legalizes


def tied(*shape, dtype=np.float32):
    return [{"x": np.random.default_rng(0).integers(-2, 3, shape).astype(dtype)}]


def top_k(source, result, k, attributes="", dtype="float"):
    return f"""g ({dtype}{source} x) => ({dtype}{result} y, int64{result} i) <int64[1] k = {{{k}}}> {{
        y, i = TopK{attributes}(x, k)
    }}"""


@pytest.mark.parametrize("target", ["mxnet", "caffe2", "opset@11"])
@pytest.mark.parametrize("op", ["ArgMax", "ArgMin"])
def test_last_index(op, target):
    text = f"g (float[N,6,2] x) => (int64[N,2] y) {{ y = {op}<axis = 1, keepdims = 0, select_last_index = 1>(x) }}"
    assert_legalizes(text, target, opset=13, rule="search-from-the-end", samples=tied(3, 6, 2))


@pytest.mark.parametrize("target", ["mxnet", "caffe2", "opset@10"])
def test_smallest_values(target):
    text = top_k("[N,7,2]", "[N,3,2]", 3, "<axis = 1, largest = 0>")
    assert_legalizes(text, target, opset=11, rule="smallest-by-negation", samples=tied(3, 7, 2))


def test_any_order():
    assert_legalizes(top_k("[N,5]", "[N,1]", 1, "<sorted = 0>"), "caffe2", opset=11, rule="sort-anyway")


def test_large_integers_stay_exact():
    samples = [{"x": np.array([2**40, 2**40 + 1, -5])}]
    text = top_k("[3]", "[2]", 2, dtype="int64")
    assert_legalizes(text, "opset@9", opset=11, rule="top-integers-as-doubles", samples=samples)


@pytest.mark.parametrize("target", ["mxnet@1.9", "mxnet@1.3", "caffe2"])
def test_integers(target):
    text = top_k("[2,9]", "[2,4]", 4, dtype="int64")
    assert_legalizes(text, target, opset=11, samples=tied(2, 9, dtype=np.int64))


@pytest.mark.parametrize(
    ("rule", "target", "length", "k"),
    [
        ("top-one", "mxnet", 40, 1),
        ("break-top-k-ties", "mxnet@1.9", 64, 64),
        ("select-before-sorting", "mxnet@1.9", 40000, 300),
        ("rank-by-comparing-pairs", "mxnet", 40, 20),
        ("take-maxima-in-turn", "mxnet", 2000, 3),
    ],
)
def test_ties_go_to_the_lower_index(rule, target, length, k):
    text = top_k(f"[2,{length}]", f"[2,{k}]", k)
    assert_legalizes(text, target, opset=11, rule=rule, samples=tied(2, length))


@pytest.mark.parametrize("target", ["mxnet@1.9", "mxnet@1.4"])
def test_masked_values(target):
    x = np.float32([[-np.inf, 1, -np.inf, -np.inf], [-3.4e38, np.inf, -3.4e38, 0]])
    assert_legalizes(top_k("[2,4]", "[2,3]", 3), target, opset=11, samples=[{"x": x}])


def test_values_alone_need_no_tie_breaking():
    text = "g (float[N,S] x) => (float[N,2] y) <int64[1] k = {2}> { y, i = TopK(x, k) }"
    result = assert_legalizes(text, "mxnet@1.9", opset=11, samples=tied(2, 5))
    assert [node.op_type for node in result.model.graph.node] == ["TopK"]


@pytest.mark.parametrize("target", ["caffe2", "opset@9"])
def test_k_is_capped_by_a_symbolic_length(target):
    text = """g (float[N] x) => (float[?] y, int64[?] i) <int64[1] most = {4}> {
        length = Shape(x)
        k = Min(length, most)
        y, i = TopK(x, k)
    }"""
    samples = [*tied(9), {"x": np.float32([-np.inf, 2])}]
    assert_legalizes(text, target, opset=13, rule="top-k-up-to-a-bound", samples=samples)


def test_k_is_an_input():
    text = "g (float[2,6] x, int64[1] k) => (float[2,?] y, int64[2,?] i) { y, i = TopK(x, k) }"
    samples = [tied(2, 6)[0] | {"k": np.array([k])} for k in (2, 6)]
    assert_legalizes(text, "caffe2", opset=11, rule="top-k-up-to-a-bound", samples=samples)


def test_masked_values_tie_without_cast():
    text = "g (float[1,5] x) => (float[1,4] y, int64[1,4] i) { y, i = TopK<k = 4>(x) }"
    assert_legalizes(text, "mxnet@1.3", samples=[{"x": np.float32([[-np.inf, 1, -np.inf, -3.4e38, 2]])}])


def test_search_in_cast_integers():
    text = (
        "g (int64[N,S] ids) => (int64[N] y) { i = Cast<to = 6>(ids) y = ArgMax<axis = 1, keepdims = 0>(i) }"
    )
    assert_legalizes(text, "mxnet@1.4", opset=13, rule="true-dtype-through-float32")


def test_pairs_are_compared_without_a_square_constant():
    text = "g (float[1,300] x) => (float[1,5] y, int64[1,5] i) { y, i = TopK<k = 5>(x) }"
    assert assert_legalizes(text, "mxnet@1.4", rule="rank-by-comparing-pairs").model.ByteSize() < 10_000
