"""Symbolic sizes on OpenCV 4.14. One loaded net sees each size in turn, so that a layer that keeps one shows."""

import pytest

from tests import harness
from tests.support import as_model, assert_legalizes, assert_refused

TARGET = "opencv@4.14"
SIZES = [{"N": 1, "H": 1, "W": 1}, {"N": 2, "H": 6, "W": 4}, {"N": 1, "H": 3, "W": 14}]
CONSTANTS = """int64[3] rows = {0, 4, -1}, int64[3] merged = {0, -1, 1},
    int64[1] one = {1}, int64[1] last = {-1}, int64[1] far = {1000000000}"""


def image_model(body, rank, weights=""):
    result = ",".join("?" * rank)
    return as_model(f"g (float[N,4,H,W] x{weights}) => (float[{result}] y) <{CONSTANTS}> {{ {body} }}", 11)


def legalized(model, sizes=SIZES, **options):
    return assert_legalizes(
        model, TARGET, samples=harness.sample_inputs(model, len(sizes), sizes=sizes), **options
    )


@pytest.mark.parametrize(
    ("body", "rank"),
    [
        ("p = GlobalAveragePool(x) y = Mul(x, p)", 4),
        ("a, b = Split<axis = 1>(x) y = Concat<axis = 1>(b, a)", 4),
        ("y = Slice(x, last, far, last)", 4),
        ("m = ReduceMean<axes = [1]>(x) y = Sub(x, m)", 4),
        ("r = Reshape(x, rows) t = Transpose<perm = [0, 2, 1]>(r) y = MatMul(t, r)", 3),
        ("u = Unsqueeze<axes = [1]>(x) t = Tanh(u) y = Squeeze<axes = [1]>(t)", 4),
        ("y = Flatten(x)", 2),
        ("y = DepthToSpace<blocksize = 2>(x)", 4),
    ],
)
def test_what_follows_its_sizes_is_left_alone(body, rank):
    assert not legalized(image_model(body, rank)).report.changed


@pytest.mark.parametrize(
    ("body", "rank"),
    [
        ("s = Mul(x, x) y = Concat<axis = 1>(s, x)", 4),
        ("p = GlobalMaxPool(x) r = Reshape(p, merged) y = Conv<kernel_shape = [1]>(r, w)", 3),
        ("r = Reshape(x, rows) y = ReduceMax<axes = [1], keepdims = 0>(r)", 2),
    ],
    ids=["0 beside 1", "channels as -1", "-1 as a reduced axis"],
)
def test_misjudged_sizes_are_restated(body, rank):
    model = image_model(body, rank, ", float[2,4,1] w")
    assert harness.run_on(TARGET, model, harness.sample_inputs(model)).failure or rank == 2
    legalized(model, rule="restate-sizes")


@pytest.mark.parametrize("op", ["ReduceSum", "ReduceMean", "ReduceMin"])
@pytest.mark.parametrize("axes", ["3", "0, 2, 3"])
def test_reduction_that_first_sees_size_1(op, axes):
    legalized(image_model(f"y = {op}<axes = [{axes}]>(x)", 4), rule="reduce-doubled-axis")


@pytest.mark.parametrize(
    "body",
    ["y = Unsqueeze<axes = [0, -2]>(x)", "u = Unsqueeze<axes = [0, 1, 2]>(x) y = Squeeze<axes = [-6]>(u)"],
)
def test_several_axes_among_symbolic_ones(body):
    legalized(image_model(body, 6), rule="change-rank-axis-by-axis")


@pytest.mark.parametrize(
    ("inputs", "result", "node"),
    [
        ("float[1,C,3,3] x, float[2,2,1,1] w", "1,2,3,3", "Conv<kernel_shape = [1, 1]>(x, w)"),
        ("float[1,C,3,3] x, float[2,2,1,1] w", "1,2,3,3", "ConvTranspose<kernel_shape = [1, 1]>(x, w)"),
        ("float[N,K] x, float[3,2] w", "N,2", "MatMul(x, w)"),
        ("float[N,K] x, float[2,3] w", "?,3", "Concat<axis = 0>(x, w)"),
    ],
)
def test_symbolic_size_that_a_weight_implies(inputs, result, node):
    text = f"g ({inputs}) => (float[{result}] y) {{ y = {node} }}"
    sizes = [{"N": batch, "C": 2, "K": 3} for batch in (1, 4)]
    legalized(as_model(text, 13), sizes, rule="state-implied-sizes")


def test_slice_that_may_be_empty_is_a_caveat():
    result = legalized(image_model("y = Slice(x, one, far, last)", 4), SIZES[1:])
    assert any("large enough" in each for each in result.report.caveats)


def test_shift_that_is_meant_for_size_1_is_refused():
    body = "a = Slice(x, one, far, last) b = Slice(x, last, far, last) y = Concat<axis = 3>(a, b)"
    assert_refused(image_model(body, 4), TARGET, "--input-shape")


def test_range_whose_rewrite_would_be_empty_at_size_1_is_refused():
    text = """g (float[N,5] x) => (int64[?] y) <int64 first = {0}, int64 start = {-1}, int64 step = {2}> {
        shape = Shape(x) count = Gather(shape, first) y = Range(start, count, step)
    }"""
    assert_refused(text, TARGET, "--input-shape", opset=13)


def test_unnamed_sizes():
    text = """g (float[?,?] x) => (float[?,?] y) <int64[4] pads = {0, 0, 0, 1}> { y = Pad<mode = "MODE">(x, pads) }"""
    assert_legalizes(text.replace("MODE", "edge"), TARGET, opset=11, rule="pad-reshaped")
    assert_legalizes(text.replace("MODE", "constant"), "opencv", opset=11)
    pool = "g (float[1,2,?,?] x) => (float[1,2,?,?] y) { y = MaxPool<kernel_shape = [2, 2]>(x) }"
    assert_refused(pool, TARGET, "--input-shape")


def test_search_of_a_symbolic_vector():
    assert_legalizes("g (float[N] x) => (int64 y) { y = ArgMax<keepdims = 0>(x) }", "opencv@4.6")
