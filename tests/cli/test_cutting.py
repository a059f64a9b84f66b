"""Cuts and refusals on the command line."""

import json
import shlex

import numpy as np
import onnx
import pytest

from legalize._errors import LegalizeError
from legalize.io import saving
from tests.command import assert_bad_input, contents, run, write
from tests.test_cuts import CHAIN, DETECTOR


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "chain.onnx", CHAIN, 14)
    write(tmp_path / "detector.onnx", DETECTOR, 14)


def command(line):
    return run(*shlex.split(line))


def test_the_summary_and_the_reports_show_the_interface(tmp_path):
    np.save("z.npy", np.ones((2, 3), np.float32))
    line = "chain.onnx -o out.onnx -t opset@11 --input-value z=z.npy --lift-scalars --report "
    rows = [each.split() for each in command(line + "r.json").out.splitlines()]
    assert ["input", "'gain'", "float32[]", "float32[1]"] in rows
    assert ["input", "'z'", "float32[N,3]", "-"] in rows
    assert json.loads((tmp_path / "r.json").read_text())["interface_after"]["outputs"] == {
        "y": "float32[2,3]"
    }
    command(line + "r.html")
    assert "<td>float32[]</td><td>float32[1]</td>" in (tmp_path / "r.html").read_text()


def test_the_flags_of_a_refusal_can_be_copied(tmp_path):
    line = "detector.onnx -o out.onnx -t mxnet@1.9 --report r.json"
    ran = command(line)
    report = json.loads((tmp_path / "r.json").read_text())
    assert (ran.status, report["refused"], report["violations"][0]["node"]) == (1, True, "kept")
    assert shlex.split(ran.err.splitlines()[3]) == report["flags"]
    assert command(f"{line} {ran.err.splitlines()[3]}").status == 0
    assert [each.name for each in onnx.load("rest.onnx").graph.output] == ["y", "scores"]


def test_an_advised_pin_may_follow_a_partial_one():
    line = "chain.onnx -o out.onnx -t opset@11 --input-shape x:N,3 --input-shape x:2,3"
    assert "float32[2,3]" in command(line).out


def test_a_long_refusal_fits_on_a_screen_and_its_page_has_everything(tmp_path):
    chain = " ".join(f"v{n + 1} = acme.Op{n}(v{n})" for n in range(30))
    header = '<ir_version: 8, opset_import: ["" : 9, "acme" : 1]>'
    write(tmp_path / "m.onnx", f"{header} g (float[2] v0) => (float[2] v30) {{ {chain} }}")
    line = "m.onnx -o out.onnx -t mxnet@1.9 --report r.html"
    assert len(command(line).err.splitlines()) <= 25
    assert "Op29 'v30'" in command(line + " -v").err
    assert "Op29" in (tmp_path / "r.html").read_text()


def test_check_has_one_line_for_versions(tmp_path):
    write(tmp_path / "m.onnx", CHAIN, 19)
    assert sum("[opset" in each for each in command("check m.onnx -t opset@11").out.splitlines()) == 1
    assert command("check m.onnx -t opset@19 --end-at a --input-value gain=.5").status == 0


@pytest.mark.parametrize(
    ("flags", "saying"),
    [
        ("-o out.onnx --input-value gain", "write NAME=VALUE"),
        ("-o out.onnx --input-value gain=loud", "write NAME=VALUE"),
        ("-o out.onnx --input-value gain=1 --input-value gain=2", "two values"),
        ("-o out.onnx --split chain.onnx", "own inputs"),
        ("-o chain.onnx --split rest.onnx", "own inputs"),
        ("-o out.onnx --split ./out.onnx", "a file each"),
        ("-o out.onnx --split r.json --report r.json", "another use"),
        ("-o out.onnx --split missing/rest.onnx", "does not exist"),
    ],
)
def test_bad_usage_writes_nothing(tmp_path, flags, saying):
    before = contents(tmp_path)
    assert_bad_input(command(f"chain.onnx -t opset@11 {flags}"), saying)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("more", ["", "--external-data"])
def test_neither_part_is_written_if_the_second_fails(tmp_path, monkeypatch, more):
    write(
        tmp_path / "m.onnx",
        "g (float[1,99] x, float[99,99] w) => (int64[2,K] y) { a = MatMul(x, w) y = NonZero(a) }",
    )
    before, staged_model = contents(tmp_path), saving.staged_model

    def fails_for_the_rest(document, path, external_data):
        if path.name == "rest.onnx":
            raise LegalizeError("the disk is full")
        return staged_model(document, path, external_data)

    monkeypatch.setattr(saving, "staged_model", fails_for_the_rest)
    assert_bad_input(command(f"m.onnx -o out.onnx -t mxnet@1.9 --split rest.onnx {more}"), "disk is full")
    assert contents(tmp_path) == before
