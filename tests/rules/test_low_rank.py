import pytest

import legalize
from tests.support import as_model, assert_legalizes, assert_refused

CASES = {
    "sum-to-scalar": "g (float[1,1] x) => (float y) { y = Squeeze<axes = [0, 1]>(x) }",
    "spell-out-shape": "g (float[N,2,3] x) => (float[N,1,2,3,1] y) { y = Unsqueeze<axes = [1, 4]>(x) }",
    "broadcast-as-rows": "g (float[3,3] x, float[3] z) => (float[3,3] y) { y = Add(z, x) }",
    "activate-as-row": "g (float[3] x) => (float[3] y) { r = Relu(x) y = Tanh(r) }",
    "normalize-as-row": "g (float[3] x) => (float[3] y) { y = Softmax<axis = 0>(x) }",
    "cut-and-join-as-columns": """g (float[4] x, float[2] z) => (float[4] y) {
        middle = Slice<starts = [1], ends = [3]>(x)
        y = Concat<axis = 0>(z, middle)
    }""",
    "multiply-as-matrices": "g (float[2,3] x, float[3] w) => (float[2] y) { y = MatMul(x, w) }",
    "reduce-keeping-axes": "g (float[2,3] x) => (float[2] y) { y = ReduceMax<axes = [1], keepdims = 0>(x) }",
}


@pytest.mark.parametrize("rule", CASES)
def test_rule(rule):
    assert_legalizes(CASES[rule], "opencv", rule=rule)


def test_gather_from_a_vector():
    text = "g (float[5] x, int64[3] at) => (float[3] y) { y = Gather(x, at) }"
    assert_legalizes(text, "opencv@4.14", rule="gather-as-matrices")


def test_gather_from_a_row_in_reused_memory():
    text = """g (float[8,8] x) => (float[1,2] y) <int64[2] at = {3, 1}> {
        large = Transpose<perm = [1, 0]>(x)
        other = Transpose<perm = [1, 0]>(large)
        row = ReduceSum<axes = [0], keepdims = 1>(other)
        y = Gather<axis = 1>(row, at)
    }"""
    assert_legalizes(text, "opencv@4.14", rule="gather-from-rank-3")


@pytest.mark.parametrize("target", ["opencv@4.6", "opencv@4.14"])
def test_search_that_ends_in_a_vector(target):
    text = "g (float[3,4] x) => (int64[3] y) { y = ArgMax<axis = 1, keepdims = 0>(x) }"
    assert_legalizes(text, target, rule="search-keeping-axis")


def test_scalar_input_in_arithmetic():
    text = "g (float x, float[2,3] z) => (float[2,3] y) { y = Add(z, x) }"
    assert_refused(text, "opencv", "cannot take an input of rank 0")
    assert not assert_legalizes(text, "opencv@4.14").report.changed


@pytest.mark.parametrize(
    ("dtype", "result", "node"),
    [
        ("float", "float", "Tanh(x)"),
        ("bool", "bool", "Not(x)"),
        ("int64", "int64[1]", "Unsqueeze<axes = [0]>(x)"),
        ("float", "float[2,3]", "Expand(x, shape)"),
    ],
)
def test_scalar_input_gets_axes(dtype, result, node):
    text = f"g ({dtype} x) => ({result} y) <int64[2] shape = {{2, 3}}> {{ y = {node} }}"
    assert_legalizes(text, "opencv@4.14", opset=11, rule="broadcast-scalar-to-matrix")


@pytest.mark.parametrize(("target", "reads_pictures"), [("opencv@4.5", True), ("opencv@4.14", False)])
def test_what_no_rewrite_mends_is_said(target, reads_pictures):
    text = "g (float[2,3,4] x) => (float[2] y) { y = ReduceSum<axes = [1, 2], keepdims = 0>(x) }"
    caveats = " ".join(legalize.legalize(as_model(text), target).report.caveats)
    assert "returns a vector with the shape [n,1]" in caveats
    assert ("wrap_channels=False" in caveats) == reads_pictures


def test_vector_beside_the_row_that_it_came_from():
    text = "g (float[1,4] x) => (float[1,4] y) { vector = Squeeze<axes = [0]>(x) y = Sub(vector, x) }"
    assert_legalizes(text, "opencv", rule="broadcast-as-rows")


@pytest.mark.parametrize("dtype", ["float", "int64"])
def test_ranking_a_vector(dtype):
    text = f"g ({dtype}[6] x) => ({dtype}[3] y, int64[3] i) <int64[1] k = {{3}}> {{ y, i = TopK(x, k) }}"
    assert_legalizes(text, "opencv@4.14", opset=11, rule="rank-as-row")
