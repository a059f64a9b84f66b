"""The OpenCV targets as a whole: their cases, what they leave alone, and the commands that run the backend."""

import numpy as np
import pytest

import legalize
from legalize.backends.diagnosis import diagnose
from tests import harness, scoring
from tests.support import as_model, assert_legalizes, assert_refused, need_backend

CLASSIFIER = """<ir_version: 6, opset_import: ["" : 11]>
g (float[N,2,6,6] x, float[4,2,3,3] w, float[4,1,3,3] w_depth, float[3,36] w_out, float[3] w_bias) => (float[N,3] y) {
    features = Conv<kernel_shape = [3, 3], pads = [1, 1, 1, 1], auto_pad = "NOTSET">(x, w)
    active = Relu(features)
    mixed = Conv<kernel_shape = [3, 3], pads = [1, 1, 1, 1], group = 4>(active, w_depth)
    residual = Add(mixed, active)
    pooled = MaxPool<kernel_shape = [2, 2], strides = [2, 2], dilations = [1, 1], ceil_mode = 0>(residual)
    shape = Constant<value = int64[2] {-1, 36}>()
    rows = Reshape(pooled, shape)
    logits = Gemm<transB = 1>(rows, w_out, w_bias)
    y = Softmax<axis = 1>(logits)
}"""
U_NET = """<ir_version: 6, opset_import: ["" : 11]>
g (float[N,2,H,W] x, float[3,2,3,3] w, float[1,5,1,1] w_out) => (float[N,1,H,W] y) {
    features = Conv<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(x, w)
    pooled = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(features)
    joined = Concat<axis = 1>(pooled, x)
    y = Conv<kernel_shape = [1, 1]>(joined, w_out)
}"""
BLOCK = """<ir_version: 8, opset_import: ["" : 13]>
g (float[1,2,16] x, float[16] w, float[16] w_bias) => (float[1,2,16] y)
<float two = {2}, float epsilon = {1e-5}, float root = {1.4142135}, float one = {1}, float half = {0.5}> {
    mean = ReduceMean<axes = [-1]>(x)
    centered = Sub(x, mean)
    squares = Pow(centered, two)
    variance = ReduceMean<axes = [-1]>(squares)
    floored = Add(variance, epsilon)
    deviation = Sqrt(floored)
    standard = Div(centered, deviation)
    scaled = Mul(standard, w)
    normal = Add(scaled, w_bias)
    argument = Div(normal, root)
    erf = Erf(argument)
    gate = Add(erf, one)
    gated = Mul(normal, gate)
    y = Mul(gated, half)
}"""


@pytest.mark.parametrize("path", sorted(harness.CASES.glob("opencv/*.onnxtxt")), ids=lambda path: path.stem)
def test_case_is_right(path):
    assert_legalizes(scoring.load_case(path).model, "opencv")


@pytest.mark.parametrize(
    ("text", "target"),
    [(CLASSIFIER, "opencv"), (U_NET, "opencv"), (BLOCK, "opencv@4.14")],
    ids=["classifier", "symbolic image", "formulas"],
)
def test_what_runs_right_comes_back_unchanged(text, target):
    assert not assert_legalizes(text, target).report.changed


@pytest.mark.parametrize(
    "lookalike", [("Mul(normal, gate)", "Mul(x, gate)"), ("Sub(x, mean)", "Sub(w, mean)")]
)
def test_a_formula_that_only_looks_known_is_kept_apart(lookalike):
    assert_legalizes(BLOCK.replace(*lookalike), "opencv@4.14", rule="separate-from-producer")


def test_sizes_that_would_be_guessed_differently_are_restated():
    text = U_NET.replace("MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(", "Mul(x, ")
    assert_legalizes(
        text.replace("[3,2,3,3]", "[2,2,3,3]").replace("1,5,", "1,4,"), "opencv@4.14", rule="restate-sizes"
    )


def test_several_symbolic_inputs_need_a_later_version():
    text = "g (float[N,3] x, float[N,3] z) => (float[N,3] y) { y = Add(x, z) }"
    assert_refused(text, "opencv", "opencv@4.6, opencv@4.14")


@pytest.mark.parametrize("backend", harness.OPENCV)
def test_confirmation_allows_for_the_caveats(backend):
    need_backend(backend)
    text = "g (int64[2,3,4] x) => (int64[2] y) { y = ReduceMax<axes = [1, 2], keepdims = 0>(x) }"
    assert legalize.legalize(as_model(text, 13), backend, confirm=True).report.confirmed_on == [backend]


@pytest.mark.parametrize("backend", harness.OPENCV)
def test_bisection_names_the_wrong_node(backend):
    need_backend(backend)
    text = """g (float[1,2,4,4] x, float[2,2,1,1] w) => (float[1,2,4,4] y) {
        features = Conv<kernel_shape = [1, 1]>(x, w)
        active = Relu(features)
        [culprit] means = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1], count_include_pad = 1>(active)
        y = Tanh(means)
    }"""
    assert diagnose(as_model(text), backend).finding.node == "culprit"
    assert diagnose(as_model(CLASSIFIER), backend).finding is None


def test_symbolic_image_through_a_clip():
    text = """g (float[N,2,H,W] x) => (float[N,2,H,W] y) <float low = {-0.5}, float high = {1}> {
        y = Clip(x, low, high)
    }"""
    assert_legalizes(text, "opencv", opset=11)


def test_a_size_as_a_number_asks_for_the_input_shape():
    assert_refused("g (float[N,2,3] x) => (int64[3] y) { y = Shape(x) }", "opencv", "--input-shape x:1,2,3")


def test_layer_norm_of_values_that_lie_close_together():
    text = "g (float[1,2] x, float[2] w) => (float[1,2] y) { y = LayerNormalization(x, w) }"
    samples = [{"x": np.array([[3, 3.004]], np.float32)}]
    assert_legalizes(text, "opencv@4.14", opset=17, samples=samples)


def test_a_gate_may_come_first():
    text = "g (float[1,3,2,2] x) => (float[1,3,2,2] y) { gate = GlobalAveragePool(x) y = Mul(gate, x) }"
    assert not assert_legalizes(text, "opencv").report.changed


@pytest.mark.parametrize("shape", ["1,3,5", "N,3,5"])
def test_product_whose_first_factor_lacks_only_the_batch(shape):
    text = f"g (float[3,5] x, float[{shape}] z) => (float[{shape}] y) {{ y = Mul(x, z) }}"
    assert_legalizes(text, "opencv@4.6")


def test_reduction_beside_a_symbolic_batch():
    text = """g (float[N,4,3,6] x, float[2,3,4] z) => (float[N,4,3,6] r, float[2,3] y) {
        r = Relu(x) y = ReduceSum<axes = [2], keepdims = 0>(z)
    }"""
    assert_legalizes(text, "opencv@4.6")
    assert_refused(text, "opencv@4.5", "--input-shape x:")


def test_constant_vector_under_computed_slopes():
    assert_legalizes("g (float[1] s, float[7] w) => (float[7] y) { y = PRelu(w, s) }", "opencv")


@pytest.mark.parametrize(
    "inner",
    [
        "float[1,2,1] mean",
        "float[1,2,16] centered",
        "float[1,2,1] deviation",
        "float[1,2,16] scaled",
        "float[1,2,16] argument",
        "float[1,2,16] gated",
    ],
)
def test_output_inside_a_known_formula(inner):
    text = BLOCK.replace("(float[1,2,16] y)", f"(float[1,2,16] y, {inner})")
    assert_legalizes(text, "opencv@4.14", rule="separate-from-producer")


def test_output_between_two_formulas_changes_nothing():
    text = BLOCK.replace("(float[1,2,16] y)", "(float[1,2,16] y, float[1,2,16] normal)")
    assert not assert_legalizes(text, "opencv@4.14").report.changed


def test_output_among_casts_of_a_gather():
    text = """g (float[2,3] x) => (double[2,2] wide, float[2,2] y) {
        at = Constant<value = int64[2] {2, 0}>()
        picked = Gather<axis = 1>(x, at)
        wide = Cast<to = 11>(picked)
        y = Cast<to = 1>(wide)
    }"""
    assert_legalizes(text, "opencv@4.14", opset=13)


@pytest.mark.parametrize(
    "reader",
    [
        ("y = Mul(gated, half)", "gelu = Mul(gated, half) y = Sub(gelu, scaled)"),
        ("mean = ReduceMean<axes = [-1]>(x)", "early = Mul(x, w) mean = ReduceMean<axes = [-1]>(x)"),
    ],
    ids=["product", "scale"],
)
def test_layer_norm_whose_scale_other_arithmetic_needs(reader):
    assert_legalizes(BLOCK.replace(*reader), "opencv@4.14", rule="separate-from-producer")


@pytest.mark.parametrize(
    ("op", "attributes", "weight", "result"),
    [
        ("Conv", "pads = [0, 0, 2, 0], group = 2", "2,1,1,1", "N,2,5,4"),
        ("Conv", "pads = [0, 0, 0, 1], dilations = [2, 2]", "3,2,1,1", "N,3,3,5"),
        ("ConvTranspose", "pads = [1, 1, 1, 1], group = 2", "2,1,1,1", "N,2,1,2"),
        ("ConvTranspose", "pads = [0, 0, 1, 0]", "2,3,1,1", "N,3,2,4"),
    ],
)
def test_kernel_of_size_1_with_pads(op, attributes, weight, result):
    text = f"""g (float[N,2,3,4] x, float[{weight}] w) => (float[{result}] y) {{
        y = {op}<kernel_shape = [1, 1], {attributes}>(x, w)
    }}"""
    assert_legalizes(text, "opencv", opset=11)


@pytest.mark.parametrize("step", [2**31 - 4, 2**32 + 1, 2**63 - 1])
def test_huge_step_beside_a_small_one(step):
    text = f"""g (float[5,7] x) => (float[3,1] y)
    <int64[2] starts = {{0, 2}}, int64[2] ends = {{5, 7}}, int64[2] axes = {{0, 1}}, int64[2] steps = {{2, {step}}}> {{
        y = Slice(x, starts, ends, axes, steps)
    }}"""
    assert_legalizes(text, "opencv", opset=13, rule="slice-plainly")


@pytest.mark.parametrize("node", ["Slice(x, none, none)", "Expand(x, none)"])
def test_empty_list_of_parameters(node):
    text = f"g (float[2,3] x) => (float[2,3] y) <int64[0] none = {{}}> {{ y = {node} }}"
    assert_legalizes(text, "opencv", opset=13)


@pytest.mark.parametrize("op", ["ReduceMax", "ReduceMin", "ReduceMean"])
def test_reduction_of_all_symbolic_axes(op):
    text = f"g (float[N,T,4] x) => (float y) {{ y = {op}<keepdims = 0>(x) }}"
    assert_legalizes(text, "opencv", rule="reduce-by-global-pool")


@pytest.mark.parametrize(
    ("shape", "node"), [("N,T,4", "Div(x, top)"), ("N,2,H,W", "Sub(top, x)"), ("N,T", "Mul(top, x)")]
)
def test_computed_number_beside_symbolic_sizes(shape, node):
    text = f"g (float[{shape}] x) => (float[{shape}] y) {{ top = ReduceMax(x) y = {node} }}"
    assert_legalizes(text, "opencv", rule="spread-computed-number")


@pytest.mark.parametrize("op", ["ReduceSum", "ReduceMin", "ReduceL2"])
def test_axis_listed_twice(op):
    text = f"g (float[2,3,4] x) => (float[2,1,4] y) {{ y = {op}<axes = [1, -2]>(x) }}"
    assert_legalizes(text, "opencv@4.14", opset=11)


def test_reduction_over_no_axes():
    text = "g (float[2,3] x) => (float[2,3] y) { y = ReduceMax<noop_with_empty_axes = 1>(x) }"
    assert_legalizes(text, "opencv@4.14", opset=18, rule="reduce-single-values")


def test_split_with_an_empty_part():
    text = """g (float[2,4] x) => (float[2,1] y, float[2,3] z) <int64[3] sizes = {1, 0, 3}> {
        y, nothing, z = Split<axis = 1>(x, sizes)
    }"""
    assert_legalizes(text, "opencv@4.14", opset=13, rule="split-by-slices")


def test_reflection_beyond_the_far_edge():
    text = """g (float[1,3] x) => (float[1,8] y) <int64[4] pads = {0, 5, 0, 0}> {
        y = Pad<mode = "reflect">(x, pads)
    }"""
    samples = [{"x": np.array([[1, 2, 3]], np.float32)}]
    expected = [[np.array([[2, 1, 2, 3, 2, 1, 2, 3]], np.float32)]]
    assert_legalizes(text, "opencv@4.14", opset=13, samples=samples, expected=expected)


@pytest.mark.parametrize(
    ("inputs", "result", "node"),
    [
        ("float[N,2,3] x, float[2,2,3] w", "2,4,3", "Concat<axis = 1>(x, w)"),
        ("float[N,2,3] x", "3,4", "Reshape(x, fixed)"),
        ("float[2,C,2,2] x, float[2,2,2,2] w", "2,2,2,2", "MatMul(x, w)"),
    ],
)
def test_symbolic_size_that_a_constant_fixes(inputs, result, node):
    text = f"g ({inputs}) => (float[{result}] y) <int64[2] fixed = {{3, 4}}> {{ y = {node} }}"
    assert_refused(text, "opencv@4.14", "--input-shape", opset=13)


def test_bias_that_fixes_a_symbolic_batch():
    text = "g (float[N,3] x, float[3,2] w, float[4,2] w_bias) => (float[N,2] y) { y = Gemm(x, w, w_bias) }"
    assert_legalizes(text, "opencv@4.14", samples=[{"x": np.arange(12, dtype=np.float32).reshape(4, 3)}])


def test_symbolic_size_is_not_repeated_to_a_fixed_one():
    text = "g (float[N,2,3] x, float[4,2,3] w) => (float[4,2,3] y) { y = Mul(x, w) }"
    assert_refused(text, "opencv@4.6", "--input-shape")


def test_sizes_are_guessed_through_a_resize_of_listed_axes():
    text = """g (float[1,1,H,W] x) => (float[1,1,?,?] y) <float[2] scales = {2, 3}> {
        large = Resize<axes = [3, 2]>(x, , scales)
        y = Mul(large, large)
    }"""
    assert_legalizes(text, "opencv", opset=19)


def test_resize_of_symbolic_sizes_to_fixed_ones_is_refused():
    text = """g (float[1,1,H,W] x) => (float[1,1,4,4] y) <int64[4] sizes = {1, 1, 4, 4}> {
        fixed = Resize(x, , , sizes)
        y = Mul(fixed, fixed)
    }"""
    assert_refused(text, "opencv", "--input-shape", opset=19)


def test_product_of_no_factors():
    text = """g (float[N,2,4] x) => (float[N,2,4] y) <int64[1] zero = {0}, int64[1] axes = {1}> {
        nothing = Slice(x, zero, zero, axes)
        ones = ReduceProd(nothing, axes)
        y = Add(x, ones)
    }"""
    assert_legalizes(text, "opencv@4.14", opset=18)


def test_output_padding_that_only_the_dilation_allows():
    text = """g (float[1,1,1,2] x) => (float[1,1,1,5] y) <float[1,1,1,2] k = {1, 10}> {
        y = ConvTranspose<kernel_shape = [1, 2], dilations = [1, 2], output_padding = [0, 1]>(x, k)
    }"""
    samples = [{"x": np.array([[[[1, 2]]]], np.float32)}]
    expected = [[np.array([[[[1, 2, 10, 20, 0]]]], np.float32)]]
    assert_legalizes(text, "opencv", opset=11, samples=samples, expected=expected)
