"""Windows, slices and gathers in the forms that OpenCV's layers have."""

import pytest

from tests.rules.narrow import narrow_target, op_types
from tests.support import as_model, assert_legalizes, assert_refused

CASES = {
    "pad-ahead": """g (float[1,2,1,20] x, float[2,1,3,3] w) => (float[1,2,1,20] y) {
        y = Conv<kernel_shape = [3, 3], group = 2, pads = [1, 1, 1, 1]>(x, w)
    }""",
    "crop-afterwards": """g (float[1,2,3,3] x, float[2,2,3,3] w) => (float[1,2,4,4] y) {
        y = ConvTranspose<kernel_shape = [3, 3], pads = [1, 0, 0, 1]>(x, w)
    }""",
    "add-bias-afterwards": """g (float[1,2,3,3] x, float[3,2,1,1] w, float[3] bias) => (float[1,3,3,3] y) {
        y = Conv<kernel_shape = [1, 1]>(x, w, bias)
    }""",
    "convolve-by-matmul": """g (float[1,2,3,3] x, float[3,2,2,2] kernel) => (float[1,3,2,2] y) {
        y = Conv<kernel_shape = [2, 2]>(x, kernel)
    }""",
    "write-fixed-sizes": """g (float[N,2,3] x) => (float[N,6] y) <int64[1] first = {0}, int64[1] rest = {-1}> {
        shape = Shape(x)
        batch = Gather(shape, first)
        flat = Concat<axis = 0>(batch, rest)
        y = Reshape(x, flat)
    }""",
    "write-default-attributes": "g (float[2,3,4] x) => (float[4,3,2] y) { y = Transpose(x) }",
    "slide-in-2d": "g (float[N,2,5] x) => (float[N,2,5] y) { y = MaxPool<kernel_shape = [2], pads = [1, 0]>(x) }",
    "slice-plainly": """g (float[2,3,4] x) => (float[1,3,2] y) {
        y = Slice<starts = [-1, 1], ends = [2, -1], axes = [0, 2]>(x)
    }""",
    "split-by-slices": "g (float[2,3] x) => (float[2,3] y) { all = Split<axis = 1, split = [3]>(x) y = Relu(all) }",
    "gather-few-slices": """g (float[2,4] x) => (float[2,3] y) <int64[3] at = {3, -4, 1}> {
        y = Gather<axis = 1>(x, at)
    }""",
    "gather-by-matmul": "g (int64[2,3] at, float[7,4] w) => (float[2,3,4] y) { y = Gather(w, at) }",
}


@pytest.mark.parametrize("rule", CASES)
def test_rule(rule):
    assert_legalizes(CASES[rule], "opencv", rule=rule)


@pytest.mark.parametrize(
    ("producer", "counts_padding", "rule"), [("", 1, "pad-ahead"), ("pytorch", 0, "average-after-padding")]
)
def test_average_that_the_exporter_would_decide(producer, counts_padding, rule):
    model = as_model(f"""g (float[1,2,4,4] x) => (float[1,2,4,4] y) {{
        y = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1], count_include_pad = {counts_padding}>(x)
    }}""")
    model.producer_name = producer
    assert_legalizes(model, "opencv", rule=rule)


def test_pad_of_listed_axes():
    text = """g (float[2,3] x) => (float[2,6] y) <int64[2] pads = {1, 2}, int64[1] axes = {-1}> {
        y = Pad(x, pads, , axes)
    }"""
    assert_legalizes(text, "opencv@4.14", opset=18, rule="close-gap-in-parameters")


def test_pad_without_axes(tmp_path):
    text = """g (float[2,3] x) => (float[2,6] y) <int64[2] pads = {1, 2}, int64[1] axes = {-1}> {
        y = Pad(x, pads, , axes)
    }"""
    assert_legalizes(text, narrow_target(tmp_path, "Pad", opset=18), opset=18, rule="pad-every-axis")


def test_gather_from_a_long_axis():
    indices = ", ".join(str(3001 * index) for index in range(20))
    text = f"g (float[1,400000] x) => (float[1,20] y) <int64[20] at = {{{indices}}}> {{ y = Gather<axis = 1>(x, at) }}"
    assert_legalizes(text, "opencv@4.6", rule="gather-many-slices")


def test_gather_of_integers():
    assert_legalizes("g (int64[4,2] x, int64[1,3] at) => (int64[1,3,2] y) { y = Gather(x, at) }", "opencv")


def test_scale_whose_inverse_rounds_down():
    text = "g (float[1,1,1,3] x) => (float[1,1,1,147] y) <float[4] s = {1, 1, 1, 49}> { y = Upsample(x, s) }"
    assert_legalizes(text, "opencv")


def test_global_pool_of_a_volume():
    assert_legalizes("g (float[2,3,2,2,2] x) => (float[2,3,1,1,1] y) { y = GlobalAveragePool(x) }", "opencv")


@pytest.mark.parametrize("target", ["opencv@4.6", "opencv@4.14"])
def test_rounding_up_adds_no_window_after_the_data(target):
    text = """g (float[1,1,5,5] x) => (float[1,1,?,?] y) {
        y = MaxPool<kernel_shape = [2, 2], strides = [2, 2], pads = [0, 0, 1, 1], ceil_mode = 1>(x)
    }"""
    assert_legalizes(text, target, opset=11, rule="ceil-mode-as-pads")


def test_a_target_that_only_gathers_at_stored_indices(tmp_path):
    ops = 'Gather = { inputs = { indices = { constant = true } } }\nCast = { attributes = ["to"] }\n'
    ops += "\n".join(f"{op} = {{}}" for op in ("Sub", "Abs", "Relu", "MatMul"))
    text = "g (float[5,4] x, int64[3] at) => (float[3,4] y) { y = Gather(x, at) }"
    assert "MatMul" in op_types(tmp_path, text, ops, "gather-by-matmul")


def test_a_one_hot_matrix_that_no_backend_could_hold_is_refused():
    text = "g (float[600000,1] x, int64[20000] at) => (float[20000,1] y) { y = Gather(x, at) }"
    assert_refused(text, "opencv@4.6", "Gather")
