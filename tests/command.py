"""Running the command line in the tests, and the small models that they give it."""

import contextlib
import io
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import onnx

from legalize import cli
from tests.support import as_model

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "legalize"]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": ""}
"""Without cached bytecode, every process would compile the package again."""

LEGAL = "g (float[N,3] x) => (float[N,3] y) { y = Relu(x) }"
NEEDS_REWRITING = """<ir_version: 7, opset_import: ["" : 14]>
g (float[N,128] x, float[128,64] w) => (float[N,64] y) { product = MatMul(x, w) y = HardSwish(product) }"""
"""Below opset 14. Its weight is large enough to be kept apart from the proto."""
UNFIXABLE = """<ir_version: 8, opset_import: ["" : 9, "acme" : 1]>
g (float[2] x) => (float[2] y) { y = acme.Magic(x) }"""


class Ran(NamedTuple):
    status: int
    out: str
    err: str


def run(*arguments):
    """In this process, which is many times faster."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = cli.run([str(each) for each in arguments])
    return Ran(status, out.getvalue(), err.getvalue())


def run_process(*arguments, **options):
    options = {"env": ENVIRONMENT, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    done = subprocess.run([*COMMAND, *map(str, arguments)], text=True, timeout=120, check=False, **options)
    return Ran(done.returncode, done.stdout, done.stderr)


def write(path, source, opset=9):
    path.write_bytes(as_model(source, opset).SerializeToString())
    return path


def write_with_data(path, location="weights.bin"):
    onnx.save(as_model(NEEDS_REWRITING), path, save_as_external_data=True, location=location)
    return path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def assert_bad_input(ran, saying):
    assert ran.status == 2, ran
    assert saying in ran.err
    assert "Traceback" not in ran.err
