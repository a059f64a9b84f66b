"""What Windows asks of the main job, checked on Linux."""

import os
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

import legalize
from tests.command import ENVIRONMENT, NEEDS_REWRITING, run, write, write_with_data
from tests.support import as_model

FOLDED_SLICE = """<ir_version: 7, opset_import: ["" : 14]>
g (float[2,64] x, float[128,64] w) => (float[2,64] y) <int64[1] a = {0}, int64[1] b = {4}, int64[1] c = {2}> {
    rows = Slice(w, a, b, a, c)
    y = Add(x, rows)
}"""
"""The result holds a few rows of a large weight, which NumPy gives as a view."""


def files_in_use():
    opened = {os.path.realpath(each) for each in Path("/proc/self/fd").iterdir()}
    return opened | {line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()}


@pytest.fixture
def replaced(monkeypatch):
    """For each file that is replaced, whether it was open or mapped at that moment."""
    if not Path("/proc/self/maps").exists():
        pytest.skip("needs /proc")
    real, seen = os.replace, {}

    def watched(source, destination):
        seen[Path(destination).name] = bool(
            {os.path.realpath(source), os.path.realpath(destination)} & files_in_use()
        )
        real(source, destination)

    monkeypatch.setattr(os, "replace", watched)
    return seen


@pytest.mark.parametrize("padding", range(4), ids="offset {}".format)
@pytest.mark.parametrize(
    ("text", "target"), [(FOLDED_SLICE, "opset@9"), (NEEDS_REWRITING, "opset@14")], ids=["rewritten", "legal"]
)
def test_the_input_is_not_in_use_when_it_is_replaced(tmp_path, replaced, text, target, padding):
    model = as_model(text)
    model.producer_name = "x" * (1 + padding)  # only an aligned weight can be mapped
    path = write(tmp_path / "m.onnx", model)
    result, other = legalize.legalize(path, target), legalize.legalize(path, target)
    assert str(path) in files_in_use()
    result.save(path)
    assert replaced == {"m.onnx": False}
    assert other.model == result.model == onnx.load(path)
    assert os.listdir(tmp_path) == ["m.onnx"]


def test_nor_is_its_external_data(tmp_path, replaced):
    path = write_with_data(tmp_path / "m.onnx", "m.onnx.data")
    for target in ("opset@13", "opset@11"):
        assert (
            run(path, "-o", path, "-t", target, "--external-data", "--report", tmp_path / "r.html").status
            == 0
        )
        assert replaced == {"m.onnx": False, "r.html": False}
    assert legalize.compare(path, as_model(NEEDS_REWRITING))


WITHOUT_POSIX = """
import os, signal, sys
import onnx, onnx_graphsurgeon, typer

sys.modules.update(dict.fromkeys(["fcntl", "grp", "pty", "pwd", "resource", "termios"]))
for name in "fchmod fork getuid killpg mkfifo pread sched_getaffinity setsid sysconf uname wait".split():
    delattr(os, name)
for name in "SIGALRM SIGHUP SIGKILL SIGPIPE alarm setitimer".split():
    delattr(signal, name)

from legalize.cli import main
main()
"""


def test_the_main_job_needs_nothing_that_only_posix_has(tmp_path):
    path = write_with_data(tmp_path / "m.onnx")
    command = [
        sys.executable,
        "-c",
        WITHOUT_POSIX,
        path,
        "-o",
        path,
        "-t",
        "mxnet",
        "--report",
        tmp_path / "r.html",
    ]
    done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert legalize.check(path, "mxnet") == []
