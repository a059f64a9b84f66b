"""Constants, names and the layout of the file."""

import numpy as np
import onnx
import pytest

import legalize
from tests import harness
from tests.support import as_model, assert_legalizes, assert_refused

FAMILIES = ["mxnet", "caffe2"]


@pytest.mark.parametrize("target", FAMILIES)
def test_initializers_are_listed(target):
    assert_legalizes(
        "g (float[N,3] x, float[3] w) => (float[N,3] y) { y = Add(x, w) }", target, rule="list-initializers"
    )


@pytest.mark.parametrize(
    ("case", "target", "rule"),
    [
        ("mxnet/extra_opset_domain", "mxnet@1.9", "write-plainly"),
        ("mxnet/float16_typed_field_initializer", "mxnet", "write-plainly"),
        ("mxnet/node_names_same_outputs", "mxnet", "unname-output-nodes"),
        ("mxnet/node_name_shadows_initializer", "mxnet", "fold-constant"),
        ("mxnet/output_is_initializer", "mxnet", "copy-initializers-to-outputs"),
        ("mxnet/constant_node", "mxnet", "fold-constant"),
        ("caffe2/constant_double_range", "caffe2", "fold-constant"),
        ("caffe2/constant_uint8_widened", "caffe2", "fold-constant"),
    ],
)
def test_cases(case, target, rule):
    assert_legalizes(
        onnx.parser.parse_model((harness.CASES / f"{case}.onnxtxt").read_text()), target, rule=rule
    )


@pytest.mark.parametrize(
    ("target", "rule"), [("caffe2", "fold-constant"), ("opset@11", "constant-to-initializer")]
)
def test_constant_given_as_numbers(target, rule):
    text = "g (float[N,2] x) => (float[N,2] y) { c = Constant<value_floats = [1.0, 2.0]>() y = Add(x, c) }"
    assert_legalizes(text, target, opset=13, rule=rule)


def test_large_constant_is_folded():
    text = """g (float[80,80] x, float[80,1] w_a, float[1,80] w_b) => (float[80,80] y) {
        c = Mul(w_a, w_b) y = Add(x, c) }"""
    assert_legalizes(text, "mxnet", rule="fold-large-constant")


@pytest.mark.parametrize("target", FAMILIES)
def test_omitted_input(target):
    text = """g (float[N,1,3,3] x, float[2,1,1,1] w) => (float[N,2,3,3] y) {
        y = Conv<kernel_shape = [1, 1]>(x, w, "") }"""
    assert_legalizes(text, target, rule="trim-omitted-inputs")


def test_names_that_imply_a_kernel():
    text = """g (float[N,2,3,3] x) => (float[N,2,1,1] y) {
        ["/Pool/Pad"] p = Pad<pads = [0, 0, 1, 1, 0, 0, 1, 1]>(x) ["Conv_1"] y = GlobalMaxPool(p) }"""
    assert_legalizes(text, "caffe2", rule="lowercase-node-names")


def test_output_node_named_like_an_unnamed_one():
    text = 'g (float[2] x) => (float[2] y, float[2] z) { ["relu0"] y = Neg(x) z = Relu(x) }'
    assert_legalizes(text, "mxnet", rule="unname-output-nodes")


@pytest.mark.parametrize("dtype", ["float", "int64", "bool"])
def test_outputs_that_depend_on_no_input(dtype):
    text = f"""g (float[2,3] x) => ({dtype}[2] y, {dtype} z) {{
        y = Constant<value = {dtype}[2] {{1, 0}}>() z = Constant<value = {dtype} {{1}}>() }}"""
    model = assert_legalizes(text, "mxnet").model
    assert any("x" in node.input for node in model.graph.node)


def test_constant_output_ignores_nan_in_the_input():
    text = "g (float[2] x) => (float[2] y) { y = Constant<value = float[2] {1, 2}>() }"
    assert_legalizes(text, "mxnet", samples=[{"x": np.array([np.nan, -np.inf], np.float32)}])


def test_constant_output_that_is_also_a_shape():
    text = "g (float[2,3] x) => (float[3,2] y, int64[2] s) <int64[2] s = {3, 2}> { y = Reshape(x, s) }"
    assert_legalizes(text, "mxnet", rule="copy-initializers-to-outputs")


def test_repeated_output_is_refused():
    text = "g (float[2] x) => (float[2] y, float[2] y) { y = Relu(x) }"
    assert "mxnet@1.9" in str(assert_refused(text, "mxnet", "one tensor twice"))


def test_caveats_are_stated():
    model = as_model("g (int64[3] x) => (int64 y) { y = ReduceSum<keepdims = 0>(x) }")
    caveats = " ".join(legalize.legalize(model, "mxnet").report.caveats)
    assert "shape [1]" in caveats and "as float32" in caveats
