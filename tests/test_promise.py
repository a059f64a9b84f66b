"""Each point of the promise."""

import subprocess
import sys

import numpy as np
import onnx
import pytest

import legalize
from tests import harness
from tests.support import as_model, assert_legalizes, assert_refused, fired

BLOCK = """g (float[batch,3,6,6] image, float[4,3,3,3] w, float[4,1,1] w_slope, bool[batch] unused)
    => (float[batch,4,6,6] features, float[batch,4,6,6] cubes) <float three = {3}> {
    [convolve] mixed = Conv<auto_pad = "SAME_UPPER">(image, w)
    [activate] features = PRelu(mixed, w_slope)
    [cube] cubes = Pow(mixed, three)
}"""
TARGETS = ["mxnet", "caffe2", "no-broadcast", "opset@9"]


def annotated():
    model = as_model(BLOCK, 17)
    model.doc_string, model.domain, model.model_version = "a model", "org.example", 7
    model.producer_name, model.producer_version, model.graph.doc_string = "exporter", "1.2", "a graph"
    onnx.helper.set_model_props(model, {"labels": "cat,dog"})
    model.graph.metadata_props.add(key="stage", value="final")
    model.graph.input[0].doc_string = "RGB"
    model.graph.input[0].type.denotation = "IMAGE"
    model.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    model.graph.output[0].doc_string = "activations"
    model.graph.node[0].doc_string = "the stem"
    model.graph.initializer[1].doc_string = "the filters"
    return model


@pytest.mark.parametrize("target", TARGETS)
def test_right_on_the_backend_and_still_the_same_valid_model(target):
    assert assert_legalizes(annotated(), target).report.changed


def test_a_refusal_lists_every_violation_with_node_and_advice():
    model = """<ir_version: 6, opset_import: ["" : 11, "vendor" : 1]>
    g (float[4] x) => (float[?] a, float[4] b) { [first] a = Unique(x) [second] b = vendor.Mystery(x) }"""
    refusal = assert_refused(model, "caffe2", "cannot be legalized for caffe2")
    assert [(each.op, each.node) for each in refusal.violations] == [
        ("Unique", "first"),
        ("Mystery", "second"),
    ]
    assert all(each.reason and each.advice and not each.fixable for each in refusal.violations)


def test_a_refusal_for_a_bare_target_names_the_versions_that_would_do():
    model = "g (float[2,3] x) => (int64[2,?] y) { y = NonZero(x) }"
    assert_refused(model, "caffe2", "It can be for caffe2@1.10")


@pytest.mark.parametrize("target", TARGETS)
def test_interface_and_metadata_are_kept(target):
    model = annotated()
    result = legalize.legalize(model, target).model
    assert harness.live_inputs(result) == harness.live_inputs(model)
    assert result.graph.output == model.graph.output
    for field in (
        "doc_string",
        "domain",
        "model_version",
        "producer_name",
        "producer_version",
        "metadata_props",
    ):
        assert getattr(result, field) == getattr(model, field)
    for field in ("name", "doc_string", "metadata_props"):
        assert getattr(result.graph, field) == getattr(model.graph, field)
    assert [node.doc_string for node in result.graph.node if node.name == "convolve"] == ["the stem"]
    assert [tensor.doc_string for tensor in result.graph.initializer if tensor.name == "w"] == ["the filters"]


RECURRENT = """g (float[steps,batch,2] x, float[1,3,2] w, float[1,3,3] w_r) => (float[steps,1,batch,3] y) {
    y = RNN<hidden_size = 3>(x, w, w_r)
}"""


def test_a_symbolic_size_is_never_pinned_silently():
    assert_refused(RECURRENT, "mxnet@1.9", "--input-shape x:64,batch,2")


def test_pinning_one_size_leaves_the_others_symbolic():
    result = assert_legalizes(RECURRENT, "mxnet@1.9", input_shapes={"x": (4, "batch", 2)})
    dims = result.model.graph.output[0].type.tensor_type.shape.dim
    assert [dim.dim_param or dim.dim_value for dim in dims] == [4, 1, "batch", 3]


@pytest.mark.parametrize("target", TARGETS)
def test_a_legal_model_comes_back_as_it_was(target):
    model = as_model(
        "g (float[batch,3] x) => (float[batch,3] y) <float[batch,3] t> { t = Relu(x) y = Tanh(t) }", 8
    )
    result = legalize.legalize(model, target)
    assert result.model.SerializeToString() == model.SerializeToString()
    assert not result.report.changed
    assert not result.report.passes


@pytest.mark.parametrize("target", TARGETS)
def test_a_second_run_changes_nothing(target):
    once = legalize.legalize(annotated(), target).model
    assert legalize.legalize(once, target).model.SerializeToString() == once.SerializeToString()


def test_only_the_offending_node_is_changed():
    model = as_model(
        """g (float[2,3] x, float[3] w, float[5] w_unused) => (float[2,3] y) {
        one = Constant<value = float[2,3] {1, 1, 1, 1, 1, 1}>()
        two = Add(one, one)
        scaled = Mul(x, two)
        dead = Relu(x)
        y = Add(scaled, w)
    }""",
        13,
    )
    result = legalize.legalize(model, "no-broadcast").model
    assert [node.op_type for node in result.graph.node if node.op_type not in ("Expand", "Unsqueeze")] == [
        node.op_type for node in model.graph.node
    ]
    assert result.graph.node[1:4] == model.graph.node[1:4]
    assert "w_unused" in {tensor.name for tensor in result.graph.initializer}
    assert (result.ir_version, result.opset_import) == (model.ir_version, model.opset_import)


def test_the_same_input_gives_the_same_bytes_in_any_process(tmp_path):
    onnx.save(annotated(), tmp_path / "in.onnx")
    script = "import legalize, sys; legalize.legalize(sys.argv[1], 'mxnet').save(sys.argv[2])"
    for seed in ("1", "2"):
        command = [sys.executable, "-c", script, tmp_path / "in.onnx", tmp_path / f"{seed}.onnx"]
        subprocess.run(command, check=True, env={"PYTHONHASHSEED": seed}, cwd=harness.CASES.parents[1])
    here = legalize.legalize(annotated(), "mxnet", seed=5).model.SerializeToString()
    assert (tmp_path / "1.onnx").read_bytes() == (tmp_path / "2.onnx").read_bytes() == here


def test_the_argument_is_never_changed_and_nothing_is_printed(capfd):
    model = annotated()
    legalize.legalize(model, "mxnet", input_shapes={"image": (2, 3, 6, 6)})
    assert model == annotated()
    assert capfd.readouterr() == ("", "")


def test_an_approximation_is_said_with_its_bound():
    report = legalize.legalize(as_model("g (float[4] x) => (float[4] y) { y = Erf(x) }"), "mxnet").report
    assert any("approximate (absolute error up to" in caveat for caveat in report.caveats)


def test_a_condition_is_said():
    model = as_model("g (int64[2,3] a, int64[3,2] b) => (int64[2,2] y) { y = MatMul(a, b) }")
    assert any("conditional" in caveat for caveat in legalize.legalize(model, "caffe2").report.caveats)


@pytest.mark.parametrize("target", ["mxnet", "caffe2", "no-broadcast"])
def test_a_per_channel_slope_of_an_old_exporter_is_repaired_and_said(target):
    model = as_model(
        "g (float[2,3,4,5] x) => (float[2,3,4,5] y) <float[3] s = {0.1, -0.4, 1.7}> { y = PRelu(x, s) }"
    )
    x = np.random.default_rng(0).standard_normal((2, 3, 4, 5), "float32")
    expected = np.where(x < 0, x * np.array([0.1, -0.4, 1.7], "float32").reshape(3, 1, 1), x)
    result = assert_legalizes(model, target, samples=[{"x": x}], expected=[[expected]])
    assert any("one value per channel" in caveat for caveat in result.report.caveats)


def test_what_was_not_verified_is_said():
    model = as_model("""<ir_version: 7, opset_import: ["" : 13, "vendor" : 1]>
    g (float[2,3] x, float[3] w) => (float[2,3] y) <float[2,3] t> { t = vendor.Mystery<k = 2>(x) y = Add(t, w) }""")
    result = legalize.legalize(model, "no-broadcast")
    assert result.model.graph.node[0] == model.graph.node[0]
    assert [each.verdict for each in result.report.passes] == ["matched"]
    assert result.report.verdict == "not run"
    assert any("Mystery" in caveat for caveat in result.report.caveats)


def test_turning_verification_off_is_said():
    result = legalize.legalize(annotated(), "caffe2", verify="off")
    assert fired(result)
    assert {each.verdict for each in result.report.passes} == {result.report.verdict} == {"not run"}
    assert any("verification is off" in caveat for caveat in result.report.caveats)


def test_constants_that_rules_make_are_stored_once():
    one, three = (
        assert_legalizes(f"g (float[2,3] x) => (float[2,3] y) {{ {body} }}", "mxnet").model.graph.initializer
        for body in ("y = Erf(x)", "a = Erf(x) b = Erf(a) y = Erf(b)")
    )
    assert len(one) == len(three) > 0
