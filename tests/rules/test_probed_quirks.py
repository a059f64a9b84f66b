"""The quirks of the backends whose targets began with `legalize probe`, mended on those backends."""

import numpy as np
import pytest

import legalize
from legalize.targets.limit import all_limits
from tests import harness
from tests.scoring import load_case
from tests.support import as_model, assert_legalizes, assert_refused


@pytest.mark.parametrize(
    ("limit", "target", "rule"),
    [
        ("arithmetic-after-inner-reduction", "openvino", "reduce-last-axis"),
        ("attention-to-constants", "rknn", None),
        ("clashing-module-names", "onnx2torch", "name-nodes-apart"),
        ("far-slice-end", "openvino", None),
        ("infinite-number", "ncnn", None),
        ("input-passed-through", "ncnn", "compute-before-returning"),
        ("maximum-over-several-axes", "ncnn", None),
        ("log-of-zero", "ncnn", "log-above-zero"),
        ("mask-of-first-sample", "ncnn", None),
        ("output-before-activation", "mnn", None),
        ("output-fused-away", "rknn", None),
        ("constant-with-batch", "ncnn", "take-batch-from-constant"),
        ("space-in-name", "ncnn", "join-spaced-names"),
        ("sum-after-resizing", "openvino", None),
        ("undeclared-rank", "onnx2torch", "declare-ranks"),
        ("short-table", "ncnn", "repeat-short-table"),
        ("cut-along-batch", "ncnn", "slice-within-one-sample"),
        ("rows-as-batch", "ncnn", "put-rows-in-one-sample"),
        ("number-sets-layout", "mnn", "store-number-as-vector"),
        ("swapped-halves-of-heads", "rknn", "hide-parts"),
        ("reshape-joined-to-itself", "rknn", "hide-parts"),
        ("shared-operand-stretched", "openvino", None),
        ("repeated-activation", "openvino", None),
        ("reflection-beside-single-element", "openvino", None),
    ],
)
def test_probe_is_mended(limit, target, rule):
    model = harness.with_weights(harness.parse(all_limits()[limit].probe))
    samples = harness.sample_inputs(model)
    for feeds in samples:
        feeds.update({name: np.abs(array) % 2 for name, array in feeds.items() if name == "ids"})
    assert assert_legalizes(model, target, rule=rule, samples=samples).report.changed


@pytest.mark.parametrize("limit", ["number-beyond-float16", "returned-mask"])
def test_what_float16_cannot_hold_is_refused(limit):
    assert_refused(all_limits()[limit].probe, "rknn", all_limits()[limit].reason)


@pytest.mark.parametrize(
    ("text", "target", "saying"),
    [
        ("g (float[2] x) => (bool[2] y) { y = IsNaN(x) }", "mnn", "IsNaN"),
        ("g (int32[2] x, int32[2] z) => (int32[2] y) { y = BitwiseAnd(x, z) }", "mnn", "low bits"),
        ("g (int32[2] x) => (int32[2] y) { y = BitwiseNot(x) }", "openvino", "low bits"),
    ],
)
def test_what_the_backend_would_get_wrong_is_refused(text, target, saying):
    assert_refused(text, target, saying, opset=18)


def test_a_long_window_needs_a_fixed_size():
    model = harness.with_weights(harness.parse(all_limits()["window-beyond-trial-size"].probe))
    assert_refused(model, "openvino", "--input-shape")
    legalize.legalize(model, "openvino", input_shapes={"x": [1, 1, 200]}, confirm=True)


def test_states_are_stacked_on_ncnn():
    text = """g (float[1,4] x, float[4,4] w) => (float[2,4] y) {
        hidden = MatMul(x, w) cell = Tanh(hidden) y = Concat<axis = 0>(hidden, cell) }"""
    assert_legalizes(harness.with_weights(as_model(text, 12)), "ncnn", rule="join-within-one-sample")


def test_an_lstm_stays_whole_on_rknn():
    text = """g (float[5,2,3] x, float[2,8,3] w, float[2,8,2] w_state) => (float[2,2,2] y) {
        "", y = LSTM<hidden_size = 2, direction = "bidirectional">(x, w, w_state) }"""
    result = assert_legalizes(harness.with_weights(as_model(text, 14)), "rknn")
    assert [node.op_type for node in result.model.graph.node] == ["LSTM"]


def test_ceil_without_a_constant_that_float16_loses():
    text = "g (float[1,4] x) => (float[1,4] y) { y = Ceil(x) }"
    samples = [{"x": np.array([[-1.5, -0.25, 2, 2.25]], np.float32)}]
    assert_legalizes(text, "rknn", rule="round-the-other-way", samples=samples)


def test_a_mask_of_integers_is_looked_up():
    text = """g (float[2,4] x, int64[2,4] attention_mask) => (float[2,4] y) {
        weights = Cast<to = 1>(attention_mask)
        y = Mul(x, weights)
    }"""
    result = assert_legalizes(text, "ncnn", rule="look-up-masks")
    assert any("only 0 and 1" in each for each in result.report.caveats)


def test_other_integers_are_not_taken_for_a_mask():
    assert_refused("g (int64[2,4] counts) => (float[2,4] y) { y = Cast<to = 1>(counts) }", "ncnn", "Cast")


def test_an_input_that_openvino_drops_is_not_fed():
    assert_legalizes("g (float[2,3] x) => (int64[2] y) { y = Shape(x) }", "openvino")


def test_an_empty_list_of_axes_means_all():
    text = "g (float[3,2] x) => (float[1,1] y) <int64[0] axes = {}> { y = ReduceSum(x, axes) }"
    assert_legalizes(text, "mnn", opset=13)


def test_a_shape_is_spelled_out():
    text = "g (float[2,5,8] x) => (float[2,5,4,2] y) <int64[4] s = {0,0,4,2}> { y = Reshape(x, s) }"
    assert_legalizes(text, "rknn", rule="write-every-size")


def test_a_permutation_that_is_taken_for_a_layout():
    text = "g (float[2,3,4,5] x) => (float[2,4,5,3] y) { y = Transpose<perm = [0,2,3,1]>(x) }"
    assert_legalizes(text, "mnn", rule="transpose-fewer-axes")


def test_an_input_is_constrained_under_its_older_name_too():
    text = """g (float[2,3,4] x, float[3] z, float[3] w, float[3] posw) => (float[2,3,4] y) {
        y = BatchNormalization<epsilon = 1e-5>(x, w, w, z, posw)
    }"""
    assert "constant" in {each.code for each in legalize.check(as_model(text, 9), "mnn")}
    assert_legalizes(text, "mnn")


def test_a_mend_that_the_target_rejects_is_a_refusal(tmp_path):
    target = tmp_path / "without_identity.toml"
    target.write_text('format = 2\nopset = 13\nlimits = ["unused-input"]\n[ops]\nRelu = {}\n')
    assert_refused("g (float[2] x, float[2] z) => (float[2] y) { y = Relu(x) }", target, "no node reads")


@pytest.mark.parametrize("name", ["mxnet/float16_typed_field_initializer", "published/half_model"])
def test_a_cast_to_float16_that_nothing_can_hold_is_a_refusal(name):
    assert_refused(load_case(harness.CASES / f"{name}.onnxtxt").model, "rknn", "float16")
