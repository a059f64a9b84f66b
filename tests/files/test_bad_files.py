"""Exit status 2, no traceback, and a message that names the cause."""

import contextlib
import gzip
import io
import pickle
import random
import tarfile
import zipfile

import numpy as np
import onnx
import pytest

import legalize
from tests import harness
from tests.command import LEGAL, NEEDS_REWRITING, assert_bad_input, run, write, write_with_data
from tests.support import as_model

WHOLE = as_model(NEEDS_REWRITING).SerializeToString()


def zipped(name):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, WHOLE)
    return buffer.getvalue()


def tarred():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("model.onnx"))
    return buffer.getvalue()


def graph(text, opset=13):
    return harness.parse(text, opset).SerializeToString()


BAD = {
    "empty": (b"", "is empty"),
    "truncated": (WHOLE[: len(WHOLE) // 2], "truncated"),
    "header only": (WHOLE[:2], "truncated"),
    "zeros": (bytes(5000), "not an ONNX model"),
    "prose": (b"Entry not found", "not an ONNX model"),
    "json error": (b'{"error": "Invalid username or password."}', "not an ONNX model"),
    "deep json": (b'{"graph":' * 5000, "not an ONNX model"),
    "deep text": (b"graph { node { attribute { " + b"g { node { attribute { " * 2000, "not an ONNX model"),
    "deep syntax": (b"g () => () { " + b"y = If(c) <a = g () => () { " * 30000, "not an ONNX model"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
    "html": (b"\n\n<!DOCTYPE html>\n<html></html>", "HTML page"),
    "zip": (zipped("model.onnx"), "archive (zip)"),
    "gzip": (gzip.compress(WHOLE), "archive (gzip)"),
    "tar": (tarred(), "archive (tar)"),
    "torch": (zipped("archive/data.pkl"), "PyTorch"),
    "old torch": (pickle.dumps({"w": 1}, protocol=2), "PyTorch"),
    "graphdef": (b"\n\x10\n\x01x\x12\x0bPlaceholder", "TensorFlow"),
    "saved model": (b"\x08\x01\x12\x0b\n\x07\x22\x05serve\x12\x00", "TensorFlow"),
    "keras": (b"\x89HDF\r\n\x1a\n", "TensorFlow"),
    "tflite": (b"\x1c\0\0\0TFL3", "TensorFlow Lite"),
    "tensor": (
        onnx.numpy_helper.from_array(np.ones((1, 3), np.float32)).SerializeToString(),
        "not an ONNX model",
    ),
    "cycle": (graph("g (float[2] x) => (float[2] y) { a = Add(x, y) y = Relu(a) }"), "cycle"),
    "undefined": (graph("g (float[2] x) => (float[2] y) { y = Add(x, ghost) }"), "'ghost'"),
    "no output": (graph("g (float[2] x) => (float[2] y) { z = Relu(x) }"), "'y'"),
    "twice": (graph("g (float[2] x) => (float[2] y) { y = Relu(x) y = Abs(x) }"), "defined twice"),
    "broadcast": (graph("g (float[2] a, float[3] b) => (float[3] y) { y = Add(a, b) }"), "broadcast"),
    "dtypes": (graph("g (float[2] a, int64[2] b) => (float[2] y) { y = Add(a, b) }"), "int64"),
    "no such op": (graph("g (float[2] x) => (float[2] y) { y = Rellu(x) }"), "no such operator"),
    "no import": (graph("g (float[2] x) => (float[2] y) { y = acme.Magic(x) }"), "imports no opset for it"),
    "future": (graph(f'<ir_version: 8, opset_import: ["" : 999]> {LEGAL}'), "opset 999"),
    "damaged name": (WHOLE.replace(b"product", b"pro\xffuct"), "not UTF-8"),
}


def assert_rejected(path, saying, *flags):
    out = path.parent / "out.onnx"
    assert_bad_input(run(path, "-o", out, "-t", "opset@11", *flags), saying)
    assert not out.exists()


@pytest.mark.parametrize("kind", BAD)
def test_the_cause_is_named(tmp_path, kind):
    data, saying = BAD[kind]
    (path := tmp_path / "model.onnx").write_bytes(data)
    assert_rejected(path, saying)
    assert_bad_input(run("check", path, "-t", "mxnet"), saying)
    with pytest.raises(legalize.InvalidModelError):
        legalize.legalize(data, "opset@11")


def test_a_model_that_cannot_run_is_not_blamed_on_the_rule_that_trips_over_it():
    model = as_model("g (float[2,7] x, float[4] w) => (float[2,7] y) { y = LayerNormalization(x, w) }", 17)
    for function in (legalize.legalize, legalize.check):
        with pytest.raises(legalize.InvalidModelError, match="LayerNormalization"):
            function(model, "opset@11")


def test_a_folder_a_device_and_a_missing_file(tmp_path):
    (folder := tmp_path / "export").mkdir()
    write(folder / "model.onnx", LEGAL)
    assert_rejected(folder, f"is a folder, not an ONNX file. Did you mean {folder / 'model.onnx'}?")
    assert_rejected(tmp_path / "missing.onnx", "No such file")
    assert_bad_input(run("check", "/dev/null", "-t", "mxnet"), "is a device")


def test_missing_and_short_external_data(tmp_path):
    path, data = write_with_data(tmp_path / "m.onnx"), tmp_path / "weights.bin"
    with pytest.raises(legalize.InvalidModelError, match="pass the model's path"):
        legalize.legalize(onnx.load(path, load_external_data=False), "opset@11")
    data.write_bytes(data.read_bytes()[:-1])
    assert_rejected(path, "too short")
    data.write_bytes(BAD["lfs"][0])
    assert_rejected(path, "git lfs pull")
    data.unlink()
    assert_rejected(path, "weights.bin is missing")


@pytest.mark.parametrize(
    ("key", "value", "saying"),
    [
        ("location", "../weights.bin", "outside"),
        ("location", "..\\weights.bin", "outside"),
        ("location", "{outside}/weights.bin", "outside"),
        ("location", "sub/../../weights.bin", "outside"),
        ("location", "up/../{outside.name}/weights.bin", "outside"),
        ("location", "C:\\weights.bin", "outside"),
        ("location", "link.bin", "outside"),
        ("location", "up/weights.bin", "outside"),
        ("location", "", "missing"),
        ("location", "a\0b", "null"),
        ("offset", "-8", "offset"),
        ("offset", "many", "offset"),
        ("length", "12", "do not fit"),
    ],
)
def test_a_bad_reference_to_external_data(tmp_path, key, value, saying):
    model = onnx.load(write_with_data(tmp_path / "m.onnx"), load_external_data=False)
    (inner := tmp_path / "inner").mkdir()
    (inner / "weights.bin").write_bytes((tmp_path / "weights.bin").read_bytes())
    (inner / "link.bin").symlink_to(tmp_path / "weights.bin")
    (inner / "up").symlink_to(tmp_path)
    entry = next(each for each in model.graph.initializer[0].external_data if each.key == key)
    entry.value = value.format(outside=tmp_path)
    assert_rejected(write(inner / "m.onnx", model), saying)


def test_mutated_models_give_a_result_or_an_expected_error():
    dice, outcomes = random.Random(0), set()
    paths = sorted(harness.CASES.glob("*/*.onnxtxt"))
    originals = [
        onnx.parser.parse_model(path.read_text()).SerializeToString() for path in dice.sample(paths, 40)
    ]
    for _ in range(600):
        data = bytearray(dice.choice(originals))
        data[dice.randrange(len(data))] = dice.choice([0, 1, 127, dice.randrange(256)])
        with contextlib.suppress(legalize.LegalizeError):
            result = legalize.legalize(bytes(data), dice.choice(["opset@11", "caffe2@1.10", "mxnet@1.9"]))
            onnx.checker.check_model(result.model, full_check=True)
            outcomes.add(result.report.changed)
    assert outcomes == {True, False}
