import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

import legalize
from legalize import pipeline
from legalize.cli.options import shapes
from legalize.rewrite.rules import Pass
from tests.command import LEGAL, NEEDS_REWRITING, UNFIXABLE, assert_bad_input, contents, run, write


@pytest.fixture
def model(tmp_path):
    return write(tmp_path / "model.onnx", NEEDS_REWRITING)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "fixed.onnx"


def test_it_writes_what_the_api_gives_and_prints_the_table(model, out):
    ran = run(model, "-o", out, "--target", "opset@11")
    assert (ran.status, ran.err) == (0, "")
    assert onnx.load(out) == legalize.legalize(model, "opset@11").model
    heading, first_row = ran.out.splitlines()[:2]
    assert heading.split() == ["pass", "nodes", "rewritten", "verdict", "largest", "error"]
    assert first_row.split()[2] == "matched"
    assert "The result matched the original" in ran.out


def test_a_legal_model_comes_back_byte_for_byte(model, out):
    assert "legal already" in run(model, "-o", out, "-t", "opset@14").out
    assert out.read_bytes() == model.read_bytes()


def test_verbose_names_nodes_and_quiet_prints_only_caveats(model, out):
    assert "node 'y'" in run(model, "-o", out, "-t", "opset@11", "-v").out
    assert run(model, "-o", out, "-t", "opset@11", "-q") == (0, "", "")
    unverified = run(model, "-o", out, "-t", "opset@11", "-q", "--verify", "off")
    assert not unverified.out
    assert "verification is off" in unverified.err


def test_what_was_not_compared_is_not_claimed(model, out, tmp_path):
    unknown_op = write(
        tmp_path / "custom.onnx",
        """<ir_version: 8, opset_import: ["" : 14, "acme" : 1]>
        g (float[2] x) => (float[2] y) { h = HardSwish(x) y = acme.Magic(h) }""",
    )
    for arguments in ([model, "--verify", "off"], [unknown_op]):
        ran = run(*arguments, "-o", out, "-t", "opset@11")
        assert ran.status == 0
        assert "The comparison with the original was not run" in ran.out
        assert "verified" not in ran.out.lower()
        assert "matched the original" not in ran.out


def test_a_refusal_groups_its_nodes_and_writes_no_model(tmp_path, out):
    chain = " ".join(f"v{n + 1} = acme.Magic(v{n})" for n in range(9))
    text = (
        f'<ir_version: 8, opset_import: ["" : 9, "acme" : 1]> g (float[2] v0) => (float[2] v9) {{ {chain} }}'
    )
    arguments = [write(tmp_path / "m.onnx", text), "-o", out, "-t", "mxnet", "--report", tmp_path / "r.json"]
    ran = run(*arguments)
    assert ran.status == 1
    assert ran.err.count("the target has no Magic") == ran.err.count("->") == 1
    assert "Magic 'v1'" in ran.err
    assert "and 4 more" in ran.err
    assert "Magic 'v9'" in run(*arguments, "-v").err
    assert sorted(contents(tmp_path)) == ["m.onnx", "r.json"]


def test_a_wrong_rule_is_named_and_leaves_a_reproducer(model, out, monkeypatch):
    faulty = Pass("faulty", "")

    @faulty.rule("HardSwish")
    def hardswish_as_relu(b, node):
        return b.Relu(node.inputs[0])

    monkeypatch.setattr(pipeline, "PASSES", [faulty, *pipeline.PASSES])
    ran = run(model, "-o", out, "-t", "opset@11")
    assert ran.status == 3
    assert "--skip hardswish-as-relu" in ran.err
    assert not out.exists()
    folder = Path(ran.err.partition("A reproducer is in ")[2].splitlines()[0])
    before, after = (
        legalize.run(folder / name, folder / "inputs.npz") for name in ("before.onnx", "after.onnx")
    )
    shutil.rmtree(folder)
    assert not np.allclose(before, after)
    assert run(model, "-o", out, "-t", "opset@11", "--skip", "hardswish-as-relu").status == 0


def test_an_unexpected_error_is_one_line_and_status_3(model, out, monkeypatch):
    monkeypatch.setattr(pipeline, "PASSES", [None])
    ran = run(model, "-o", out, "-t", "opset@11")
    assert ran.status == 3
    assert "internal error in pipeline.py" in ran.err
    assert "Traceback" not in ran.err


def test_an_input_name_may_hold_colons(tmp_path, out):
    path = write(tmp_path / "m.onnx", 'g (float[N,3] "in:0") => (float[N,3] y) { y = Relu("in:0") }')
    assert run(path, "-o", out, "-t", "opset@11", "--input-shape", "in:0:4,3").status == 0
    assert [dim.dim_value for dim in onnx.load(out).graph.input[0].type.tensor_type.shape.dim] == [4, 3]


def test_the_spellings_of_a_shape():
    flags = ["a:1, 3", "b:[1,3]", "c:(5,)", "d:", "e:batch,?,2"]
    assert shapes(flags) == {"a": [1, 3], "b": [1, 3], "c": [5], "d": [], "e": ["batch", "?", 2]}


@pytest.mark.parametrize(
    ("flags", "saying"),
    [
        *(
            (["--input-shape", each], "NAME:SIZES")
            for each in ("x", "x:1,,2", "x:-1,128", "x:1.5,128", "x:1x128", "x:1 128")
        ),
        (["--input-shape", "x:<N>,128"], "whole numbers"),
        (["--input-shape", "z:1,128"], "the inputs are x"),
        (["--input-shape", "x:1,127"], "its declared shape is"),
        (["--input-shape", "x:1"], "its declared shape is"),
        (["--input-shape", f"x:{10**30},128"], "cannot pin"),
        (["--input-shape", "x:1,128", "--input-shape", "x:2,128"], "two shapes"),
        (["--target", "caffe2"], "give one --target"),
        (["--skip", "foldin"], "Did you mean 'folding'?"),
        (["--rtol", "nan"], "rtol"),
        (["--seed", "-1"], "seed"),
        (["--verify", "maybe"], "passes"),
        (["--report", "report.txt"], ".json or .html"),
        (["--frobnicate"], "--frobnicate"),
    ],
)
def test_bad_usage(model, out, flags, saying):
    assert_bad_input(run(model, "-o", out, "-t", "opset@11", *flags), saying)
    assert not out.exists()


@pytest.mark.parametrize(
    ("target", "saying"),
    [("cafe2", "Did you mean 'caffe2'?"), ("mxnet@2.0", "never measured"), ("opset@3", "from 7")],
)
def test_an_unknown_target(model, out, target, saying):
    assert_bad_input(run(model, "-o", out, "-t", target), saying)


def test_a_mistyped_command():
    assert_bad_input(run("chek", "model.onnx", "-t", "mxnet"), "Did you mean 'check'?")


def test_the_json_report(model, out, tmp_path):
    assert run(model, "-o", out, "-t", "opset@11", "--report", tmp_path / "r.JSON").status == 0
    report = json.loads((tmp_path / "r.JSON").read_text())
    assert report.keys() >= {"changed", "largest_error", "samples", "caveats", "confirmed_on"}
    assert (report["format"], report["target"], report["verdict"]) == (1, "opset@11", "matched")
    assert report["passes"][0].keys() >= {"name", "rules", "verdict", "largest_error"}
    assert any("y" in each["nodes"] for each in report["passes"])


def test_external_data_is_said_to_be_unloadable_where_it_is(model, out, tmp_path):
    target = tmp_path / "npu.toml"
    target.write_text('extends = "opset@11"\nexternal_data = false')
    report = tmp_path / "r.json"
    assert "npu cannot load" in run(model, "-o", out, "-t", target, "--external-data", "--report", report).out
    assert "npu cannot load" in report.read_text()
    assert "cannot load" not in run(model, "-o", out, "-t", target).out
    ran = run(model, "-o", out, "-t", "opset@11", "--external-data")
    assert "cannot load" not in ran.out
    assert "fixed.onnx.data" in ran.out


def test_names_stay_text(tmp_path, out):
    name = "[bold red]x[/nope]\x1b[2J\x9b\u202e\nWrote it"
    for text, target in ((NEEDS_REWRITING, "opset@11"), (UNFIXABLE, "mxnet")):
        model = onnx.load(write(tmp_path / "m.onnx", text))
        model.graph.node[-1].name = name
        path = write(tmp_path / "m.onnx", model)
        for ran in (run(path, "-o", out, "-t", target, "-v"), run("check", path, "-t", target)):
            assert r"[bold red]x[/nope]\x1b[2J\x9b\u202e\nWrote it" in ran.out + ran.err


def test_a_model_may_be_called_like_a_command(tmp_path, out):
    assert run(write(tmp_path / "check", LEGAL), "-o", out, "-t", "opset@11").status == 0
