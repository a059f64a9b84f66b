from dataclasses import replace

import pytest

import legalize
from legalize.targets import files
from legalize.targets.catalog import built_in_names, find_target
from legalize.targets.format1 import named_limits
from tests.command import ROOT, UNFIXABLE, assert_bad_input, run
from tests.support import as_model, assert_legalizes, assert_refused

EXAMPLE = ROOT / "examples" / "my_npu.toml"
LEAKY = "g (float[N,3] x) => (float[N,3] y) { y = LeakyRelu<alpha=0.3>(x) }"


@pytest.fixture
def target_file(tmp_path):
    def write(text, name="npu.toml", **options):
        (tmp_path / name).write_text(text, **{"encoding": "utf-8"} | options)
        return tmp_path / name

    return write


def meaning(target):
    return replace(target, name="", versions=())


@pytest.mark.parametrize(
    "name", [*built_in_names(), "opset@11", EXAMPLE], ids=lambda name: getattr(name, "name", name)
)
def test_a_printed_target_reads_back_the_same(target_file, name):
    assert meaning(find_target(target_file(run("targets", name, "--toml").out))) == meaning(find_target(name))


@pytest.mark.parametrize(
    "path", sorted((ROOT / "legalize" / "targets").glob("*/*.toml")), ids=lambda path: path.stem
)
def test_a_built_in_file_has_no_mistake(path):
    assert files.parse(path.read_bytes(), path.name)["format"] == 2


def test_awkward_strings_and_empty_lists_read_back_the_same(target_file):
    path = target_file(
        'description = "a \\"b\\" \\\\ \\u001b é"\nopset = 11\ndtypes = []\n[ops]\n"acme.x::Op" = { dtypes = [] }'
    )
    copy = target_file(run("targets", path, "--toml").out, "copy.toml", encoding="ascii")
    assert meaning(find_target(copy)) == meaning(find_target(path))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(target_file, encoding):
    path = target_file(EXAMPLE.read_text(), "MY NPU.TOML", encoding=encoding, newline="\r\n")
    assert meaning(find_target(str(path))) == meaning(find_target(EXAMPLE))


def test_a_stored_file_of_format_1_keeps_its_meaning():
    target = find_target(ROOT / "tests" / "stored" / "target-format-1.toml")

    def names(items):
        return {each.name for each in items}

    assert (target.name, target.description) == ("stored", "Every key of format 1")
    assert (target.opset, target.min_opset, target.rewrite_opset, target.ir_version) == (11, 8, 10, 5)
    assert (target.external_data, target.backends) == (False, ("onnxruntime@1.10",))
    assert target.default_attributes
    assert names(target.dtypes) == {"float32", "int64", "bool"}
    assert names([*target.node_limits, *target.model_limits]) == {
        "scalar-initializer",
        "unlisted-initializer",
    }
    assert names(target.caveats) == {"fed-as-float32"}
    assert [op for op in ("Relu", "LeakyRelu", "acme::Magic") if not target.support(op)] == ["LeakyRelu"]
    assert [str(target.ops[op][0].broadcast) for op in ("Add", "Mul", "MatMul")] == ["none", "full", "full"]
    (conv,) = target.ops["Conv"]
    assert (conv.arguments.keys(), conv.required) == ({"auto_pad", "pads", "kernel_shape"}, {"kernel_shape"})
    assert names(conv.limits) == {"same-padding"}
    assert names(conv.dtypes) == {"float32"}


def test_every_limit_keeps_the_name_that_users_store():
    target = find_target(ROOT / "tests" / "stored" / "limit-names.toml")
    stored = {each.name for each in (*target.model_limits, *target.ops["Add"][0].limits)}
    assert stored == named_limits().keys(), "add the new limit to tests/stored/limit-names.toml"


def test_a_model_is_rewritten_into_the_listed_ops():
    result = assert_legalizes(LEAKY, EXAMPLE)
    assert {node.op_type for node in result.model.graph.node} <= find_target(EXAMPLE).ops.keys()
    assert result.report.target == "my_npu"
    assert_refused("g (float[2] x) => (float[2] y) { y = Exp(x) }", EXAMPLE, "the target has no Exp")


def test_extending_adds_and_removes(target_file):
    target_file('extends = "opset@11"\nwithout_ops = ["LeakyRelu"]', "base.toml")
    without = target_file('extends = "base.toml"\nwithout_ops = ["PRelu"]')
    result = assert_legalizes(LEAKY, without)
    assert not {"LeakyRelu", "PRelu"} & {node.op_type for node in result.model.graph.node}
    again = target_file('extends = "npu.toml"\n[ops]\nLeakyRelu = { attributes = ["alpha"] }', "again.toml")
    assert legalize.check(as_model(LEAKY), again) == []
    assert find_target(again).backends == ("onnxruntime@1.10",)


def test_an_op_of_another_domain_can_be_taken_out(target_file):
    path = target_file('extends = "opset@11"\nwithout_ops = ["acme::Magic"]')
    assert_refused(UNFIXABLE, path, "no Magic of domain acme")


def test_extending_with_another_opset_takes_its_ir_version(target_file):
    for opset in (9, 17):
        target = find_target(target_file(f'extends = "opset@13"\nopset = {opset}'))
        assert target.ir_version == find_target(f"opset@{opset}").ir_version


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("opsett = 11\n[ops]", "unknown key 'opsett'. Did you mean 'opset'?"),
        ('opset = "11"\n[ops]', "opset must be a whole number"),
        ("opset = 99\n[ops]", "opset must be from"),
        ("opset = 11\nmin_opset = 13\n[ops]", "min_opset"),
        ("[ops]\nRelu = {}", "'opset' is missing"),
        ("[ops]\nRelu = {}\nopset = 11", "belongs above the first [table]"),
        ("opset = 11\n[ops.Relu]\nir_version = 5", "belongs above the first [table]"),
        ("", "allows no operator"),
        ("format = 3", "format 3 is unknown"),
        ("opset = 11\n[ops]\nrelu = {}", "ops.relu is not an ONNX operator. Did you mean 'Relu'?"),
        ('opset = 11\n[ops]\n"ai.onnx::Relu" = {}', "Did you mean 'Relu'?"),
        ('extends = "opset@11"\nwithout_ops = ["Erff"]', "without_ops: 'Erff' is not an ONNX operator"),
        ("opset = 11\n[ops]\nRelu = true", "ops.Relu must be a table"),
        ('opset = 11\nops = ["Relu"]', "ops must be a table"),
        ("opset = 11\n[ops]\nConv = { attribute = [] }", "'ops.Conv.attribute'. Did you mean 'attributes'?"),
        ('opset = 11\n[ops]\nConv = { attributes = ["stride"] }', "Did you mean 'strides'?"),
        ('opset = 11\ndtypes = ["float"]\n[ops]', "Did you mean 'float32'?"),
        ('opset = 11\nlimits = ["unlisted_initializer"]\n[ops]', "Did you mean 'unlisted-initializer'?"),
        ('opset = 11\n[ops]\nAdd = { limits = ["local-function"] }', "holds for a whole model"),
        ('extends = "opset@11"\nbackends = ["mxnet@1.2"]', "backends has the unknown name"),
        ('extends = "mxnett"', "extends: unknown target 'mxnett'. Did you mean 'mxnet'?"),
        ('extends = "npu.toml"', "cycle"),
        ('extends = "gone.toml"', "gone.toml"),
        ("opset: 11", "line 1"),
        ("opset = 11\nextends = \u201cmxnet\u201d", r"'extends = \u201cmxnet\u201d'"),
    ],
)
def test_a_mistake_is_named(target_file, text, saying):
    assert_bad_input(run("targets", target_file(text)), saying)


def test_a_file_with_another_suffix_is_explained(target_file):
    assert_bad_input(run("targets", target_file("opset = 11", "npu.txt")), "ends in .toml")


def test_a_file_in_a_legacy_encoding_is_explained(target_file):
    assert_bad_input(run("targets", target_file('description = "é"', encoding="cp1252")), "is not UTF-8")


def test_a_limit_in_the_wrong_place_is_the_files_mistake(target_file):
    path = target_file('extends = "opset@11"\nlimits = ["prelu-slope-shape"]')
    with pytest.raises(legalize.LegalizeError, match="prelu-slope-shape does not fit LeakyRelu"):
        legalize.check(as_model(LEAKY), path)
