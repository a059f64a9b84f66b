"""What the manual shows is what the product does."""

import json
import re
import shlex

import pytest

from legalize import _ceilings
from legalize.backends.environments import environments
from legalize.targets import checking
from tests.command import ROOT, run


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def blocks(name, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", page(name), re.DOTALL | re.MULTILINE)
    assert found
    return found


@pytest.fixture(autouse=True)
def in_a_clone(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ["python-api", "custom-rules", "cutting", "export-scripts"])
def test_the_python_runs(name):
    for block in blocks(name, "python"):
        exec(block, {})


def test_the_commands_end_as_shown():
    for block in blocks("command-line", "console"):
        command, shown = block.split("\n", 1)
        last_line = re.sub(r"\d+", r"[-+.e\\d]+", re.escape(shown.splitlines()[-1]))
        assert re.fullmatch(last_line, run(*shlex.split(command)[2:]).out.splitlines()[-1])


def test_every_option_of_the_main_job_is_described():
    options = set(re.findall(r"--[a-z-]+", run("--help").out)) - {"--help", "--version"}
    assert options <= set(re.findall(r"--[a-z-]+", page("command-line")))


def test_format_1_of_the_json_has_the_keys_and_types_that_are_shown(tmp_path):
    def assert_fits(shown, actual):
        assert type(shown) is type(actual)
        if isinstance(shown, dict):
            for key in shown:
                assert_fits(shown[key], actual[key])
        elif shown and isinstance(shown, list):
            assert_fits(shown[0], actual[0])

    run("examples/classifier.onnx", "-o", "fixed.onnx", "-t", "mxnet", "--report", "r.json")
    outputs = (
        (tmp_path / "r.json").read_text(),
        run("check", "examples/classifier.onnx", "-t", "mxnet", "--json").out,
    )
    for shown, actual in zip(blocks("python-api", "json"), outputs, strict=True):
        assert_fits(json.loads(shown), json.loads(actual))
        assert json.loads(actual)["format"] == 1


def test_the_target_files_are_read_and_every_key_is_described(tmp_path):
    for block in blocks("target-files", "toml"):
        (tmp_path / "t.toml").write_text(block)
        assert run("targets", "t.toml").status == 0
    assert {*checking._KEYS, *checking._OP_KEYS, *checking._INPUT_KEYS} - {"ops"} <= set(
        re.findall(r"`(\w+)`", page("target-files"))
    )


def test_every_backend_and_ceiling_is_listed():
    for each in environments().values():
        assert f"| `{each.name}` | {each.python_version} |" in page("backends")
    for name, number in vars(_ceilings).items():
        if name.isupper():
            size = f"{number >> 30} GiB" if name.endswith("BYTES") and number >> 30 else f"{number >> 20} MiB"
            assert f"| {size if name.endswith('BYTES') else f'{number:,}'} " in page("limits"), name
