import zipfile

import numpy as np
import onnx
import pytest

import legalize
from legalize.verification.given_inputs import npz_bytes
from tests.command import NEEDS_REWRITING, assert_bad_input, run, write
from tests.support import as_model

X = np.linspace(-1, 1, 256, dtype=np.float32).reshape(2, 128)
SUB = "g (float[2] file, float[2] b) => (float[2] y) { y = Sub(file, b) }"


@pytest.fixture
def legalize_with(tmp_path):
    model = write(tmp_path / "m.onnx", NEEDS_REWRITING)
    return lambda inputs: run(model, "-o", tmp_path / "out.onnx", "-t", "opset@11", "--inputs", inputs)


def test_given_inputs_are_one_more_sample():
    drawn, given = (
        legalize.legalize(as_model(NEEDS_REWRITING), "opset@11", inputs=each) for each in (None, {"x": X})
    )
    assert given.report.samples == drawn.report.samples + 1


def test_npz_and_npy_files_in_float64(tmp_path, legalize_with):
    np.savez_compressed(tmp_path / "x.npz", x=X.astype(np.float64))
    np.save(tmp_path / "x.npy", X)
    assert legalize_with(tmp_path / "x.npz").status == legalize_with(tmp_path / "x.npy").status == 0


def test_an_input_may_have_the_name_of_a_keyword_of_savez(tmp_path):
    (tmp_path / "x.npz").write_bytes(npz_bytes({"file": np.array([5, 5]), "b": np.array([1, 2])}))
    assert legalize.run(as_model(SUB), tmp_path / "x.npz")[0].tolist() == [4, 3]


@pytest.mark.parametrize(("names", "expected"), [(("", ""), -1), (("b", "file"), 1)])
def test_a_test_data_set_goes_by_name_or_else_by_number(tmp_path, names, expected):
    for number, name in enumerate(names):
        onnx.save_tensor(
            onnx.numpy_helper.from_array(np.full(2, number, np.float32), name),
            tmp_path / f"input_{number}.pb",
        )
    assert legalize.run(as_model(SUB), tmp_path)[0].tolist() == [expected] * 2


@pytest.mark.parametrize(
    ("arrays", "saying"),
    [
        ({"arr_0": X}, "lack 'x'"),
        ({"x": X, "label": X}, "no input 'label'"),
        ({"x": X[0]}, "has shape [128]"),
        ({"x": X * np.float64(1e300)}, "float32 cannot hold"),
        ({"x": X.astype(str)}, "the model takes float32"),
        ({"x": np.array([{}], object)}, "allow_pickle=False"),
    ],
)
def test_wrong_arrays(tmp_path, legalize_with, arrays, saying):
    np.savez(tmp_path / "x.npz", **arrays)
    assert_bad_input(legalize_with(tmp_path / "x.npz"), saying)


def test_wrong_files(tmp_path, legalize_with):
    assert_bad_input(legalize_with(tmp_path / "missing.npz"), "No such file")
    assert_bad_input(legalize_with(tmp_path), "0 input_N.pb files")
    assert_bad_input(legalize_with(tmp_path / "m.onnx"), "neither an .npz file")
    with zipfile.ZipFile(tmp_path / "text.npz", "w") as archive:
        archive.writestr("x", "1, 2, 3")
    assert_bad_input(legalize_with(tmp_path / "text.npz"), "the model takes float32")


def test_a_path_next_to_a_test_data_set_gets_a_hint(tmp_path, legalize_with):
    (folder := tmp_path / "test_data_set_0").mkdir()
    onnx.save_tensor(onnx.numpy_helper.from_array(X), folder / "input_0.pb")
    for path in (tmp_path, folder / "input_0.pb"):
        assert_bad_input(legalize_with(path), f"Did you mean {folder}?")


def test_damaged_npz_files(tmp_path):
    model, whole = as_model(SUB), npz_bytes({"file": np.ones(2), "b": np.ones(2)})
    rejected = 0
    for position in range(len(whole)):
        (tmp_path / "x.npz").write_bytes(
            whole[:position] + bytes([whole[position] ^ 0x41]) + whole[position + 1 :]
        )
        try:
            assert legalize.run(model, tmp_path / "x.npz")[0].tolist() == [0, 0]
        except legalize.LegalizeError:
            rejected += 1
    assert rejected > len(whole) / 2


def test_a_ragged_list():
    with pytest.raises(legalize.LegalizeError, match="input 'b'"):
        legalize.run(as_model(SUB), {"file": [1, 2], "b": [1, [2]]})
