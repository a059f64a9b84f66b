"""The names of targets: versions, bare names, lists of them, and versions that were never measured."""

import pytest

from legalize.backends.choosing import choose_backends, environments_named
from legalize.backends.environments import environments
from legalize.targets.catalog import built_in_names, find_target
from tests import harness
from tests.command import assert_bad_input, run
from tests.support import assert_legalizes, assert_refused, need_backend

COVERED = {"mxnet": harness.MXNET, "caffe2": harness.CAFFE2, "opencv": harness.OPENCV}
VERSIONS = [
    *(f"opencv@4.{minor}" for minor in range(5, 15)),
    *(f"mxnet@1.{minor}" for minor in range(3, 10)),
    "caffe2@1.5",
    "onnxruntime@1.10",
]
ERF = "g (float[2,3] x) => (float[2,3] y) { y = Erf(x) }"


def ops_of(result):
    return [node.op_type for node in result.model.graph.node]


def with_domains(text, **versions):
    imports = "".join(f', "{name.replace("_", ".")}" : {version}' for name, version in versions.items())
    return f'<ir_version: 8, opset_import: ["" : 13{imports}]> {text}'


@pytest.mark.parametrize("name", VERSIONS)
def test_each_version_has_a_target_and_a_backend(name):
    assert find_target(f"{name}.1").backends == (name,)
    assert environments()[name].packages[0].partition("==")[2].startswith(name.partition("@")[2] + ".")


@pytest.mark.parametrize(("family", "versions"), COVERED.items())
def test_a_bare_name_leaves_out_the_versions_in_between(family, versions):
    assert find_target(family).backends == versions
    assert tuple(each.name for each in environments_named([family])) == versions
    need_backend(versions[-1])
    assert [each.name for each in choose_backends(None, None, family)] == [versions[-1]]


def test_several_versions_are_one_target():
    name = "opencv@4.8,opencv@4.10"
    assert find_target(" OpenCV@4.8.1, opencv@4.10").name == name
    assert [each.name for each in environments_named([name])] == list(find_target(name).backends)
    assert run("targets", name).out.startswith(f"{name}: Right on opencv@4.8, opencv@4.10")
    assert find_target("mxnet,mxnet@1.6,mxnet@1.9").backends == (*harness.MXNET, "mxnet@1.6")
    assert find_target("opencv@4.8,opencv@4.8") == find_target("opencv@4.8")


@pytest.mark.parametrize(
    "target", ["opencv@4.5,opencv@4.14", "caffe2@1.10,mxnet@1.9", "opset@8,no-broadcast"]
)
def test_the_result_is_right_on_all_that_are_listed(target):
    assert "Erf" not in ops_of(assert_legalizes(ERF, target))


def test_files_can_be_listed_and_can_extend_a_list(tmp_path):
    narrow, both = tmp_path / "narrow.toml", tmp_path / "a,b.toml"
    narrow.write_text('format = 2\nextends = "opset@13"\nwithout_ops = ["Erf"]')
    both.write_text('format = 2\nextends = "caffe2@1.10, narrow.toml"')
    for name in (f"caffe2@1.10,{narrow}", str(both)):
        target = find_target(name)
        assert (target.opset, target.support("Erf")) == (9, None)
        assert target.backends == ("caffe2@1.10", "onnxruntime@1.10")
    narrow.write_text('format = 2\nextends = "opset@13"\nmin_opset = 13')
    assert_bad_input(run("targets", f"mxnet,{narrow}"), "no opset in common")
    narrow.write_text('format = 2\nextends = "mxnet,narrow.toml"')
    assert_bad_input(run("targets", narrow), "cycle")


@pytest.mark.parametrize(
    "name", ["opencv@4.2", "opencv@5", "mxnet@2.0", "onnxruntime@1.17", "openvino@2024.1"]
)
def test_a_version_that_was_never_measured(name):
    family, _, version = name.partition("@")
    command = f"legalize probe --driver {family} --backend-python PYTHON -o {family}-{version}.toml"
    for arguments in (["targets", name], ["targets", f"mxnet,{name}"], ["backends", "install", name]):
        ran = run(*arguments)
        assert_bad_input(ran, f"{name} was never measured")
        assert command in ran.err
        assert "Did you mean" not in ran.err


@pytest.mark.parametrize(
    ("name", "saying"),
    [
        ("opencv@4", "a major and a minor version"),
        ("opencv@latest", "a major and a minor version"),
        ("opencv@4.8,", "a comma goes between two names"),
        ("opencv@4.8,4.10", "unknown target '4.10'"),
        ("onnxruntime", "use onnxruntime@1.10, or opset@N"),
    ],
)
def test_a_name_that_says_too_little(name, saying):
    assert name not in built_in_names()
    assert_bad_input(run("targets", name), saying)


@pytest.mark.parametrize(("opset", "rule"), [(7, "expand-for-opset-7"), (8, None)])
def test_the_oldest_opsets(opset, rule):
    text = """g (float[2,3,4] x, float[4] scale, float[3,1] low) => (float[2,3,4] y) {
        n = LayerNormalization(x, scale) m = Max(n, low) c = Less(m, x) y = Where(c, m, x) }"""
    result = assert_legalizes(text, f"opset@{opset}", opset=17, rule=rule)
    assert (result.model.opset_import[0].version, result.model.ir_version) == (opset, 3)


def test_onnxruntime_keeps_only_the_contrib_ops_that_it_has():
    text = "g (float[2,3] x) => (float[2,3] y) { h = com.microsoft.Gelu(x) y = com.microsoft.QuickGelu(h) }"
    result = assert_legalizes(with_domains(text, com_microsoft=1), "onnxruntime@1.10")
    assert "Gelu" in ops_of(result)
    assert "QuickGelu" not in ops_of(result)
    unknown = with_domains("g (float[2] x) => (float[2] y) { y = com.example.Own(x) }", com_example=1)
    assert_refused(unknown, "onnxruntime@1.10", "no Own of domain com.example")


def test_onnxruntime_gets_an_ml_opset_that_it_reads():
    text = "g (float[2,3] x) => (float[2,3] y) { y = ai.onnx.ml.Scaler<offset = [1.0], scale = [2.0]>(x) }"
    result = assert_legalizes(
        with_domains(text, ai_onnx_ml=3), "onnxruntime@1.10", rule="import-oldest-ml-opset"
    )
    assert ops_of(result) == ["Scaler"]
    newer = "g (int64[2] x) => (int64[2] y) { y = ai.onnx.ml.LabelEncoder<keys_int64s = [1], values_int64s = [2]>(x) }"
    assert_refused(with_domains(newer, ai_onnx_ml=4), "onnxruntime@1.10", "only up to version 2")


def test_many_operands_are_taken_in_pairs():
    text = "g (float[2,3] a, float[2,3] b, float[2,3] c) => (float[2,3] y) { y = Min(a, b, c) }"
    assert ops_of(assert_legalizes(text, "opencv@4.11", rule="extreme-in-pairs")) == ["Min", "Min"]
