import math
import os
from pathlib import Path

import numpy as np
import onnx
import pytest

import legalize
from legalize.backends.diagnosis import diagnose
from tests import harness
from tests.backends.interpreters import python_of
from tests.command import LEGAL, assert_bad_input, run, write
from tests.support import as_model, need_backend

DIGITS = """<ir_version: 4, opset_import: ["" : 8]>
g (float[1,1,8,8] x, float[2,1,5,5] w_conv, float[2,1,1] w_bias, float[32,10] w_out) => (float[1,10] y)
<int64[2] flat = {1, 32}> {
    [Convolution28] c = Conv<kernel_shape=[5,5], auto_pad="SAME_UPPER">(x, w_conv)
    biased = Add(c, w_bias)
    active = Relu(biased)
    pooled = MaxPool<kernel_shape=[2,2], strides=[2,2]>(active)
    row = Reshape(pooled, flat)
    y = MatMul(row, w_out)
}"""
"""Like the model zoo's MNIST: the Conv comes out too small, and it is the Reshape that raises."""


def listed(source, opset=9):
    """As old exporters wrote models: with the initializers among the inputs."""
    model = as_model(source, opset)
    model.graph.input.extend(
        onnx.helper.make_tensor_value_info(each.name, each.data_type, each.dims)
        for each in model.graph.initializer
    )
    return model


def find(model, backend):
    need_backend(backend)
    return diagnose(model, backend).finding


@pytest.mark.parametrize("backend", ["caffe2@1.10", "mxnet@1.9"])
def test_it_names_the_cause_and_writes_a_model_that_shows_it(tmp_path, backend):
    need_backend(backend)
    folder = tmp_path / "new" / "folder"
    ran = run("bisect", write(tmp_path / "m.onnx", listed(DIGITS)), "-t", backend, "-o", folder)
    assert ran.status == 1
    assert "first at Conv 'Convolution28'" in ran.out
    assert "expected  float32[1, 2, 8, 8]" in ran.out
    assert "actual    float32[1, 2, 4, 4]" in ran.out
    assert "Known limit" in ran.out
    assert "auto_pad" in ran.out
    minimal = onnx.load(folder / "minimal.onnx")
    onnx.checker.check_model(minimal, full_check=True)
    assert [node.op_type for node in minimal.graph.node] == ["Conv"]
    samples, expected = (
        [dict(np.load(folder / "inputs.npz"))],
        [list(np.load(folder / "expected.npz").values())],
    )
    assert not harness.difference(expected, harness.run_in_onnxruntime(minimal, samples))
    assert harness.backend_fault(backend, minimal, samples, expected)


def test_nothing_is_found_once_the_model_is_legalized(tmp_path):
    legalize.legalize(listed(DIGITS), "mxnet@1.9").save(path := tmp_path / "m.onnx")
    ran = run(
        "bisect", path, "-t", "mxnet", "--backend-python", python_of("mxnet@1.9"), "-o", tmp_path / "none"
    )
    assert ran.status == 0
    assert "agrees with the executor" in ran.out
    assert not (tmp_path / "none").exists()


def test_it_takes_a_logarithmic_number_of_runs():
    nodes = [f"v{n + 1} = Neg(v{n})" for n in range(300)]
    nodes[201] = "v202 = Softmax<axis=1>(v201)"
    finding = find(listed(f"g (float[2,3,4] v0) => (float[2,3,4] v300) {{ {' '.join(nodes)} }}"), "mxnet@1.9")
    assert finding.node == "v202"
    assert finding.runs <= math.log2(len(nodes)) + 4


def test_a_fault_that_a_later_node_hides_is_still_the_first():
    text = """g (float[2,3,4] x) => (float[2,3,4] y) {
        first = Softmax<axis=1>(x) a = Neg(first) zero = Relu(a) b = Add(zero, x) c = Neg(b) d = Neg(c)
        y = Softmax<axis=1>(d) }"""
    assert find(listed(text), "mxnet@1.9").node == "first"


def test_a_node_that_the_backend_lacks():
    text = "g (float[2,3] x) => (float[2,3] y) { a = Relu(x) b = Shrink(a) y = Neg(b) }"
    finding = find(listed(text), "mxnet@1.9")
    assert (finding.op, [each.code for each in finding.limits]) == ("Shrink", ["operator"])
    assert finding.symptom.detail == "NotImplementedError: Operator Shrink not implemented."


@pytest.mark.parametrize("backend", harness.CAFFE2)
def test_the_backends_complaint_comes_without_its_warnings_and_stack(backend):
    finding = find(listed("g (float[2,3] x, float w) => (float[2,3] y) { y = Pow(x, w) }"), backend)
    assert finding.symptom.detail.startswith("RuntimeError: [enforce fail at pow_op.h")
    assert "frame" not in finding.symptom.detail


def test_a_flaw_of_the_file_is_named_as_the_cause():
    model = as_model(LEGAL)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = -1
    assert "written as -1" in find(model, "caffe2@1.10").limits[0].reason


def test_a_constant_node_is_blamed_rather_than_its_reader():
    text = """g (float[2] x) => (float[2] y) {
        c = Constant<value = float[2] {1, 2}>() r = Relu(x) y = Add(r, c) }"""
    assert find(listed(text), "mxnet@1.3").op == "Constant"


def test_nodes_that_are_only_wrong_together():
    finding = find(as_model((harness.CASES / "opencv" / "pow_then_scale.onnxtxt").read_text()), "opencv@4.6")
    assert finding.together_with


def test_a_fault_that_takes_a_symbolic_size_to_show():
    finding = find(
        as_model((harness.CASES / "opencv" / "symbolic_flatten.onnxtxt").read_text()), "opencv@4.6"
    )
    assert finding.op == "Reshape"


def test_a_node_that_crashes_the_backend():
    text = """g (float[2] x) => (float[2] y) {
        r = Relu(x) c = Constant<value_float = 2.0>() s = Add(r, c) y = Neg(s) }"""
    finding = find(listed(text, 12), "caffe2@1.10")
    assert (finding.op, finding.symptom.detail) == ("Constant", "crashed with SIGSEGV")


def test_a_header_that_the_backend_rejects_is_no_nodes_fault():
    finding = find(as_model(f'<ir_version: 8, opset_import: ["" : 9]> {LEGAL}'), "caffe2@1.10")
    assert (finding.op, [each.code for each in finding.limits]) == ("", ["ir-version"])


def test_what_the_executor_cannot_predict_is_not_called_right(tmp_path):
    need_backend("onnxruntime@1.10")
    path = write(tmp_path / "m.onnx", "g (float[2] x) => (float[2] y) { y = RandomNormalLike(x) }")
    assert_bad_input(run("bisect", path, "-t", "opset@11"), "nothing to compare with")
    assert_bad_input(run("bisect", path, "-t", "opset@11", "-o", path / "folder"), "is not a folder")


def test_the_model_zoos_mnist():
    if not (folder := os.environ.get("LEGALIZE_MNIST")):
        pytest.skip("set LEGALIZE_MNIST to the folder of the ONNX model zoo's MNIST")
    assert find(Path(folder, "model.onnx"), "caffe2@1.10").node == "Convolution28"
