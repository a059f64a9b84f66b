"""Nothing is lost."""

import os

import onnx
import pytest

import legalize
from legalize.io import document
from tests.command import (
    LEGAL,
    NEEDS_REWRITING,
    UNFIXABLE,
    assert_bad_input,
    contents,
    run,
    write,
    write_with_data,
)
from tests.support import as_model, need_backend

ORIGINAL = as_model(NEEDS_REWRITING)


def assert_holds_the_result(path):
    assert legalize.check(path, "opset@11") == []
    assert legalize.compare(onnx.load(path), ORIGINAL)


@pytest.mark.parametrize("flags", [[], ["--external-data"]])
@pytest.mark.parametrize("location", ["weights.bin", "m.onnx.data"])
def test_the_output_may_be_the_input(tmp_path, location, flags):
    path = write_with_data(tmp_path / "m.onnx", location)
    data = (tmp_path / location).read_bytes()
    assert run(path, "-o", path, "-t", "opset@11", *flags).status == 0
    assert_holds_the_result(path)
    assert (tmp_path / location).read_bytes() == data


def test_a_result_can_be_saved_over_its_input_and_then_again(tmp_path):
    path = write(tmp_path / "m.onnx", ORIGINAL)
    result = legalize.legalize(path, "opset@11")
    result.save(path)
    result.save(tmp_path / "again.onnx")
    assert (tmp_path / "again.onnx").read_bytes() == path.read_bytes()
    assert_holds_the_result(path)


def test_a_data_file_that_another_model_uses_is_kept(tmp_path):
    (tmp_path / "out.onnx.data").write_bytes(b"another model's")
    arguments = [
        write(tmp_path / "m.onnx", ORIGINAL),
        "-o",
        tmp_path / "out.onnx",
        "-t",
        "opset@11",
        "--external-data",
    ]
    assert run(*arguments).status == 0
    assert_holds_the_result(tmp_path / "out.onnx")
    first = contents(tmp_path)
    assert first["out.onnx.data"] == b"another model's"
    assert run(*arguments).status == 0
    assert contents(tmp_path) == first


def test_a_model_too_large_for_one_file_gets_external_data(tmp_path, monkeypatch):
    monkeypatch.setattr(document, "PROTO_LIMIT", 20_000)
    ran = run(write(tmp_path / "m.onnx", ORIGINAL), "-o", tmp_path / "out.onnx", "-t", "opset@11")
    assert "exceed 2 GB" in ran.out
    assert (tmp_path / "out.onnx").stat().st_size < 2000
    assert_holds_the_result(tmp_path / "out.onnx")


def test_weights_in_typed_fields_go_into_the_data_file_of_an_unchanged_model(tmp_path):
    model = as_model(NEEDS_REWRITING)
    weight = onnx.numpy_helper.to_array(model.graph.initializer.pop())
    model.graph.initializer.append(onnx.helper.make_tensor("w", onnx.TensorProto.FLOAT, weight.shape, weight))
    legalize.legalize(model, "opset@14").save(path := tmp_path / "out.onnx", external_data=True)
    onnx.checker.check_model(path, full_check=True)
    assert (tmp_path / "out.onnx.data").read_bytes() == weight.tobytes()
    assert legalize.compare(path, ORIGINAL, rtol=0)


def test_it_is_said_when_nothing_goes_into_a_data_file(tmp_path):
    ran = run(
        write(tmp_path / "m.onnx", LEGAL), "-o", tmp_path / "o.onnx", "-t", "opset@11", "--external-data"
    )
    assert "none is written" in ran.out


def test_the_report_tells_whether_the_target_can_load_what_was_saved(tmp_path):
    need_backend("caffe2@1.0")
    result = legalize.legalize(ORIGINAL, "caffe2@1.0", confirm=True)
    result.save(tmp_path / "two.onnx", external_data=True)
    assert "caffe2@1.0 cannot load" in result.report.caveats[-1]
    assert not result.report.confirmed_on
    result.save(tmp_path / "one.onnx")
    assert (result.report.caveats, result.report.confirmed_on) == ([], ["caffe2@1.0"])


@pytest.mark.parametrize("name", ["o.json", "o.onnxjson", "o.textproto", "o.pbtxt", "o.prototxt", "o.txtpb"])
def test_the_suffix_can_ask_for_text(tmp_path, name):
    result = legalize.legalize(ORIGINAL, "opset@11")
    result.model.doc_string = "x => y"  # as in ONNX's own syntax
    result.save(tmp_path / name)
    assert onnx.load(tmp_path / name) == result.model
    assert_holds_the_result(tmp_path / name)


@pytest.mark.filterwarnings("ignore:The onnxtxt format is experimental")
def test_onnx_syntax_is_written_only_without_loss(tmp_path):
    result, path = legalize.legalize(ORIGINAL, "opset@11"), tmp_path / "out.onnxtxt"
    if legalize.compare(onnx.printer.to_text(result.model).encode(), result.model, rtol=0):
        result.save(path)
        assert_holds_the_result(path)
    else:  # an old onnx prints six digits
        with pytest.raises(legalize.LegalizeError, match="without loss"):
            result.save(path)
        assert contents(tmp_path) == {}


@pytest.mark.parametrize(
    ("flags", "saying"),
    [
        (["-o", "missing/out.onnx"], "does not exist"),
        (["-o", "."], "it is a folder"),
        (["-o", "m.onnx/out.onnx"], "does not exist"),
        (["-o", "new/"], "not a folder"),
        (["-o", "-"], "standard output"),
        (["-o", "pipe"], "not a regular file"),
        (["-o", "x" * 300], "too long"),
        (["-o", "out.onnx", "--report", "missing/r.json"], "does not exist"),
        (["-o", "out.json", "--report", "./out.json"], "another use"),
        (["-o", "x.npz", "--inputs", "x.npz"], "own inputs"),
    ],
)
def test_an_unwritable_output_is_found_before_the_work(tmp_path, monkeypatch, flags, saying):
    monkeypatch.chdir(tmp_path)
    os.mkfifo("pipe")
    (tmp_path / "x.npz").touch()
    assert_bad_input(run(write(tmp_path / "m.onnx", UNFIXABLE), "-t", "mxnet", *flags), saying)
    assert sorted(contents(tmp_path)) == ["m.onnx", "x.npz"]


def test_the_inputs_data_is_never_the_output(tmp_path):
    path = write_with_data(tmp_path / "m.onnx", "weights.json")
    before = contents(tmp_path)
    for flags in (
        ["-o", tmp_path / "weights.json"],
        ["-o", tmp_path / "o.onnx", "--report", tmp_path / "weights.json"],
    ):
        assert_bad_input(run(path, "-t", "opset@11", *flags), "holds the input's external data")
    with pytest.raises(legalize.LegalizeError, match="holds the input's external data"):
        legalize.legalize(path, "opset@11").save(tmp_path / "weights.json")
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("call", "survived"), [("fsync", 0), ("fsync", 1), ("fsync", 2), ("replace", 0), ("replace", 1)]
)
def test_ctrl_c_at_any_step_of_writing_leaves_the_old_files(tmp_path, monkeypatch, call, survived):
    path, real, calls = write(tmp_path / "m.onnx", ORIGINAL), getattr(os, call), []
    (tmp_path / "out.onnx").write_bytes(b"old")
    before = contents(tmp_path)

    def interrupted(*arguments):
        if len(calls) == survived:
            raise KeyboardInterrupt
        calls.append(real(*arguments))

    monkeypatch.setattr(os, call, interrupted)
    ran = run(
        path,
        "-o",
        tmp_path / "out.onnx",
        "-t",
        "opset@11",
        "--external-data",
        "--report",
        tmp_path / "r.json",
    )
    assert ran.status == 130
    assert contents(tmp_path) == before


def test_a_private_file_stays_private(tmp_path):
    (path := write(tmp_path / "m.onnx", ORIGINAL)).chmod(0o600)
    assert run(path, "-o", path, "-t", "opset@11").status == 0
    assert path.stat().st_mode & 0o777 == 0o600


def test_an_input_that_changes_before_the_save_is_noticed(tmp_path):
    result = legalize.legalize(path := write(tmp_path / "m.onnx", ORIGINAL), "opset@11")
    path.write_bytes(b"shorter")
    with pytest.raises(legalize.LegalizeError, match="was changed"):
        result.save(tmp_path / "out.onnx")
    assert list(contents(tmp_path)) == ["m.onnx"]
