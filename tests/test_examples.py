"""The examples run as they stand, and what they write is right."""

import importlib.util
import os
import shlex
import subprocess
import sys

import numpy as np
import onnx
import pytest

import legalize
from tests import harness
from tests.backends.interpreters import python_of
from tests.command import COMMAND, ENVIRONMENT, ROOT
from tests.support import need_backend

EXAMPLES = ROOT / "examples"


def run_example(folder, *command, **variables):
    done = subprocess.run(
        command, cwd=folder, env=ENVIRONMENT | variables, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_committed_model_is_what_its_script_writes(tmp_path):
    run_example(tmp_path, sys.executable, EXAMPLES / "make_classifier.py", "m.onnx")
    assert onnx.load(tmp_path / "m.onnx") == onnx.load(EXAMPLES / "classifier.onnx")


def run_script(folder, name, *arguments):
    (launcher := folder / "legalize").write_text(f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n')
    launcher.chmod(0o755)
    return run_example(
        folder, "sh", EXAMPLES / name, *arguments, PATH=f"{folder}{os.pathsep}{os.environ['PATH']}"
    )


def test_command_line(tmp_path):
    run_script(tmp_path, "command_line.sh")
    original, fixed, for_npu = map(
        onnx.load, (EXAMPLES / "classifier.onnx", tmp_path / "fixed.onnx", tmp_path / "npu.onnx")
    )
    samples = harness.sample_inputs(original)
    expected = harness.run_in_onnxruntime(original, samples)
    assert not {"PRelu", "Pow", "Flatten"} & {node.op_type for node in for_npu.graph.node}
    assert not harness.difference(expected, harness.run_in_onnxruntime(for_npu, samples))
    need_backend("mxnet@1.9")
    assert harness.backend_fault("mxnet@1.9", original, samples, expected)
    assert not harness.backend_fault("mxnet@1.9", fixed, samples, expected)


def test_custom_rule(tmp_path):
    printed = run_example(tmp_path, sys.executable, EXAMPLES / "custom_rule.py", "m.onnx")
    assert "mish-by-sigmoid" in printed
    assert "squared-relu" in printed
    assert "not run" in printed
    x = np.linspace(-4, 4, 16, dtype=np.float32).reshape(2, 8)
    expected = x + 0.5 * np.maximum(x * np.tanh(np.log1p(np.exp(x))), 0) ** 2
    np.testing.assert_allclose(legalize.run(tmp_path / "m.onnx", {"x": x})[0], expected, atol=1e-5)


def test_export_from_pytorch(tmp_path):
    # Only the example's own process needs them, so they are looked for and not imported.
    if missing := [name for name in ("torch", "onnxscript") if not importlib.util.find_spec(name)]:
        message = f"run `pip install {' '.join(missing)}`"
        (pytest.fail if os.environ.get("LEGALIZE_REQUIRE_BACKENDS") else pytest.skip)(message)
    assert "agrees with PyTorch" in run_example(
        tmp_path, sys.executable, EXAMPLES / "export_from_pytorch.py", "m.onnx"
    )
    model = onnx.load(tmp_path / "m.onnx")
    samples = harness.sample_inputs(model)
    need_backend("caffe2@1.10")
    assert not harness.backend_fault(
        "caffe2@1.10", model, samples, harness.run_in_onnxruntime(model, samples)
    )


def test_export_from_keras(tmp_path):
    if not importlib.util.find_spec("tf2onnx"):
        pytest.skip("run `pip install tensorflow tf2onnx`")
    assert "agrees with Keras" in run_example(
        tmp_path, sys.executable, EXAMPLES / "export_from_keras.py", "m.onnx"
    )
    model = onnx.load(tmp_path / "m.onnx")
    samples = harness.sample_inputs(model)
    need_backend("mxnet@1.9")
    assert not harness.backend_fault("mxnet@1.9", model, samples, harness.run_in_onnxruntime(model, samples))


def test_any_backend(tmp_path):
    printed = run_script(tmp_path, "any_backend.sh", python_of("opencv@4.14"))
    assert "1 of 1 given model right" in printed
    assert "Confirmed on" in printed
    original, fixed = map(onnx.load, (EXAMPLES / "classifier.onnx", tmp_path / "fixed.onnx"))
    samples = harness.sample_inputs(original)
    assert not harness.backend_fault(
        "opencv@4.14", fixed, samples, harness.run_in_onnxruntime(original, samples)
    )
