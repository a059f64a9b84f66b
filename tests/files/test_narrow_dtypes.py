"""The element types that NumPy lacks, which onnx decodes differently from version to version."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import legalize
from legalize._tensor_protos import from_array, to_array
from tests import harness

SPELLINGS = {
    "BFLOAT16": ([1.0, -2.0, 0.5], [0x3F80, 0xC000, 0x3F00]),
    "FLOAT8E4M3FN": ([1.0, -2.0, 448.0], [0x38, 0xC0, 0x7E]),
    "FLOAT8E4M3FNUZ": ([1.0, -2.0, 240.0], [0x40, 0xC8, 0x7F]),
    "FLOAT8E5M2": ([1.0, -2.0, 57344.0], [0x3C, 0xC0, 0x7B]),
    "FLOAT8E5M2FNUZ": ([1.0, -2.0, 57344.0], [0x40, 0xC4, 0x7F]),
    "INT4": ([1.0, -2.0, -8.0], [0xE1, 0x08]),
    "UINT4": ([1.0, 2.0, 15.0], [0x21, 0x0F]),
}
"""Three numbers, and the words that the specification stores them as."""


def tensor_of(name, field):
    words = SPELLINGS[name][1]
    raw = np.array(words, np.uint16 if name == "BFLOAT16" else np.uint8).tobytes()
    return TensorProto(
        name="q",
        data_type=getattr(TensorProto, name),
        dims=[3],
        **{field: raw if field == "raw_data" else words},
    )


@pytest.mark.parametrize("field", ["raw_data", "int32_data"])
@pytest.mark.parametrize("name", SPELLINGS)
def test_a_tensor_is_read_and_written_as_specified(name, field):
    array = to_array(tensor_of(name, field))
    assert array.astype(np.float32).tolist() == SPELLINGS[name][0]
    assert from_array(array, "q") == tensor_of(name, "raw_data")


@pytest.mark.parametrize("target", ["opset@11", "no-broadcast"])
@pytest.mark.parametrize("name", SPELLINGS)
def test_a_weight_keeps_its_values_whether_it_is_folded_or_kept(name, target):
    model = harness.parse("g (float[2,3] x) => (float[2,3] y) { f = Cast<to=1>(q) y = Add(x, f) }", 21)
    model.graph.initializer.append(tensor_of(name, "raw_data"))
    result = legalize.legalize(model, target)
    onnx.checker.check_model(result.model, full_check=True)
    (y,) = legalize.run(result.model, {"x": np.zeros((2, 3), np.float32)})
    assert (result.report.verdict, y.tolist()) == ("matched", [SPELLINGS[name][0]] * 2)


def test_a_cast_to_eight_bits_saturates():
    model = harness.parse("g (float[3] x) => (float[3] y) { q = Cast<to=17>(x) y = Cast<to=1>(q) }", 21)
    (y,) = legalize.run(model, {"x": np.array([1.1, 1e6, -np.inf], np.float32)})
    assert y.tolist() == [1.125, 448, -448]


def test_what_is_too_new_for_the_installed_onnx_is_named():
    model = harness.parse("g (float[2] x) => (float[2] y) { y = Relu(x) }")
    newer, installed = onnx.defs.onnx_opset_version() + 1, f"the installed onnx {onnx.__version__}"
    with pytest.raises(legalize.LegalizeError, match=installed):
        legalize.legalize(model, f"opset@{newer}")
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("x", 99, [2]))
    with pytest.raises(legalize.InvalidModelError, match=installed):
        legalize.legalize(model, "opset@11")
    model.opset_import[0].version = newer
    with pytest.raises(legalize.InvalidModelError, match=f"{installed}.*Upgrade onnx"):
        legalize.legalize(model, "opset@11")
