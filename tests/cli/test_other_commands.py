import json

import pytest

from legalize.backends.environments import environments
from legalize.pipeline import PASSES
from legalize.targets.catalog import built_in_names
from tests.command import LEGAL, NEEDS_REWRITING, UNFIXABLE, assert_bad_input, run, write


@pytest.mark.parametrize(
    ("text", "target", "legal", "fixable", "saying"),
    [
        (LEGAL, "opset@11", True, True, "is legal for opset@11"),
        (NEEDS_REWRITING, "opset@11", False, True, "all can be fixed"),
        (UNFIXABLE, "caffe2", False, False, "Cannot be fixed:"),
    ],
)
def test_check(tmp_path, text, target, legal, fixable, saying):
    path = write(tmp_path / "m.onnx", text)
    plain, as_json = run("check", path, "-t", target), run("check", path, "-t", target.upper(), "--json")
    assert plain.status == as_json.status == (0 if legal else 1)
    assert saying in plain.out
    content = json.loads(as_json.out)
    assert [content[key] for key in ("format", "target", "legal", "fixable")] == [1, target, legal, fixable]
    assert bool(content["violations"]) != legal
    assert all(
        each.keys() == {"code", "reason", "node", "op", "fixable", "advice"} for each in content["violations"]
    )
    assert list(tmp_path.iterdir()) == [path]


def test_compare(tmp_path):
    a, b = write(tmp_path / "a.onnx", LEGAL), write(tmp_path / "b.onnx", LEGAL.replace("Relu", "Abs"))
    assert run("compare", a, a).status == 0
    different = run("compare", a, b)
    assert different.status == 1
    assert "different: 'y' has" in different.out
    assert run("compare", a, b, "--atol", 100).status == 0
    assert_bad_input(run("compare", a, tmp_path / "missing.onnx"), "missing.onnx")


def test_models_that_cannot_be_run_are_not_called_equal(tmp_path):
    path = write(tmp_path / "a.onnx", UNFIXABLE)
    ran = run("compare", path, path)
    assert ran.status == 1
    assert "not run" in ran.out


def test_every_target_is_listed_and_can_be_shown():
    listed = [line.split()[0] for line in run("targets").out.splitlines()]
    assert {*built_in_names(), "opset@N"} <= set(listed)
    for name in (*built_in_names(), "opset@11"):
        assert run("targets", name).out.startswith((f"{name}: ", f"{name}@"))
    assert "unlisted-initializer: " in run("targets", "MXNet@1.4.1").out
    assert_bad_input(run("targets", "--toml"), "needs a target")


def test_every_rule_is_listed():
    listed = {line.split()[0].removesuffix(":") for line in run("passes").out.splitlines() if line}
    assert listed == {name for each in PASSES for name in each.names}


def test_backends_are_listed_with_their_state(tmp_path, monkeypatch):
    monkeypatch.setenv("LEGALIZE_CACHE", str(tmp_path))
    rows = [line.split(maxsplit=1) for line in run("backends", "list").out.splitlines()[1:]]
    assert rows == [[name, "not installed"] for name in environments()]


@pytest.mark.parametrize(
    ("arguments", "saying"),
    [
        ([], "--all"),
        (["mxnet", "--all"], "--all"),
        (["mxnett"], "Did you mean"),
        (["mxnet@2.0"], "never measured"),
        (["opset@20"], "no backend"),
    ],
)
def test_install_needs_a_backend_that_exists(arguments, saying):
    assert_bad_input(run("backends", "install", *arguments), saying)
