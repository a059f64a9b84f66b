"""Files as users have them give the result of the clean file."""

import copy
import os

import onnx
import pytest
from onnx import TensorProto, helper

import legalize
from tests import harness
from tests.command import NEEDS_REWRITING, run, write, write_with_data
from tests.support import as_model, interface

TARGETS = ["opset@11", "opset@14", "caffe2@1.10", "mxnet@1.9"]
CLEAN = as_model(NEEDS_REWRITING)


def out_of_order(model):
    model.graph.node.reverse()


def domain_spelled_out(model):
    for each in (*model.opset_import, *model.graph.node):
        each.domain = "ai.onnx"


def minus_one(model):
    for declared in (*model.graph.input, *model.graph.output):
        declared.type.tensor_type.shape.dim[0].dim_value = -1


def stale_value_info(model):
    model.graph.value_info.append(helper.make_tensor_value_info("product", TensorProto.INT64, [7]))
    model.graph.value_info.append(helper.make_tensor_value_info("gone", TensorProto.FLOAT, [7]))


def output_without_a_shape(model):
    model.graph.output[0].type.tensor_type.ClearField("shape")


def duplicate_node_names(model):
    for node in model.graph.node:
        node.name = "node"


def unused_imports(model):
    model.opset_import.extend([helper.make_opsetid("ai.onnx.ml", 2), helper.make_opsetid("com.microsoft", 1)])


def repeated_import(model):
    model.opset_import.append(model.opset_import[0])


def ir_3(model):
    model.ir_version = 3
    model.graph.input.append(helper.make_tensor_value_info("w", TensorProto.FLOAT, [128, 64]))


def ir_3_without_listing(model):
    model.ir_version = 3


def no_ir_version(model):
    model.ClearField("ir_version")


def no_opset_import(model):
    del model.opset_import[:]


def no_graph_name(model):
    model.graph.name = ""


def typed_fields(model):
    (tensor,) = model.graph.initializer
    tensor.float_data.extend(onnx.numpy_helper.to_array(tensor).ravel())
    tensor.ClearField("raw_data")


def doc_string_in_latin_1(model):
    model.graph.node[0].doc_string = "C:/Users/Ren?/net.py"
    model.ParseFromString(model.SerializeToString().replace(b"Ren?", b"Ren\xe9"))


def initializer_listed_twice(model):
    model.graph.initializer.append(model.graph.initializer[0])


UNTIDY = [
    initializer_listed_twice,
    out_of_order,
    domain_spelled_out,
    minus_one,
    stale_value_info,
    output_without_a_shape,
    duplicate_node_names,
    unused_imports,
    repeated_import,
    ir_3,
    ir_3_without_listing,
    no_ir_version,
    no_opset_import,
    no_graph_name,
    typed_fields,
    doc_string_in_latin_1,
]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("untidy", UNTIDY)
def test_same_result_as_the_clean_model(untidy, target):
    untidy(model := copy.deepcopy(CLEAN))
    result, clean = (legalize.legalize(each, target).model for each in (model, CLEAN))
    onnx.checker.check_model(result, full_check=True)
    assert [node.op_type for node in result.graph.node] == [node.op_type for node in clean.graph.node]
    assert untidy is minus_one or interface(result) == interface(CLEAN)
    samples = harness.sample_inputs(CLEAN)
    assert not harness.difference(*(harness.run_in_onnxruntime(each, samples) for each in (CLEAN, result)))
    assert legalize.check(result, target) == []


@pytest.mark.parametrize("untidy", [out_of_order, domain_spelled_out, no_opset_import, doc_string_in_latin_1])
def test_a_repair_is_said(untidy):
    untidy(model := copy.deepcopy(CLEAN))
    assert any(each.startswith("repaired") for each in legalize.legalize(model, "opset@14").report.caveats)


def test_a_missing_import_that_matters_is_explained():
    model = as_model("g (float[2,3,4] x) => (float[2,3,4] y) { y = Softmax<axis=1>(x) }")
    no_opset_import(model)
    with pytest.raises(legalize.InvalidModelError, match="Softmax means different things"):
        legalize.legalize(model, "opset@11")


def assert_reads_as_clean(path, folder):
    ran = run(path, "-o", folder / "out.onnx", "-t", "opset@11")
    assert ran.status == 0, ran.err
    assert onnx.load(folder / "out.onnx") == legalize.legalize(CLEAN, "opset@11").model


@pytest.mark.parametrize(
    "name", ["my model.onnx", "modèle 模型.onnx", "MODEL.ONNX", "model", "a[1].pb", "m.json"]
)
def test_the_name_does_not_matter(tmp_path, name):
    assert_reads_as_clean(write(tmp_path / name, CLEAN), tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("syntax", ["onnxtxt", "textproto", "json"])
def test_text_files_as_windows_saves_them(tmp_path, syntax, encoding):
    serializer = onnx.serialization.registry.get(syntax)
    text = serializer.serialize_proto(CLEAN).decode()
    (tmp_path / "model.txt").write_text(text, encoding=encoding, newline="\r\n")
    assert legalize.compare(
        tmp_path / "model.txt", serializer.deserialize_proto(text, onnx.ModelProto()), rtol=0
    )


def test_external_data(tmp_path):
    assert_reads_as_clean(write_with_data(tmp_path / "m.onnx"), tmp_path)


def test_external_data_in_a_subfolder(tmp_path):
    (tmp_path / "data").mkdir()
    assert_reads_as_clean(write_with_data(tmp_path / "m.onnx", "data/w.bin"), tmp_path)


@pytest.mark.parametrize("location", ["sub/../w.bin", "W:0"])
def test_external_data_at_an_odd_location_inside_the_folder(tmp_path, location):
    model = onnx.load(write_with_data(tmp_path / "m.onnx"), load_external_data=False)
    (tmp_path / "sub").mkdir()
    (tmp_path / "weights.bin").rename(tmp_path / location)
    next(each for each in model.graph.initializer[0].external_data if each.key == "location").value = location
    assert_reads_as_clean(path := write(tmp_path / "m.onnx", model), tmp_path)
    (caveat,) = legalize.legalize(path, "opset@14").report.caveats
    assert caveat.startswith("repaired") and location in caveat


def test_external_data_of_small_tensors_and_constant_nodes(tmp_path):
    model = as_model(
        "g (float[2] x, float[2] w) => (float[2] y) { c = Constant<value=float[2] {1, 2}>() y = Sum(x, w, c) }"
    )
    options = {"all_tensors_to_one_file": False, "size_threshold": 0, "convert_attribute": True}
    onnx.save(copy.deepcopy(model), tmp_path / "m.onnx", save_as_external_data=True, **options)
    assert len(contents := list(tmp_path.iterdir())) == 3, contents
    assert legalize.compare(legalize.legalize(tmp_path / "m.onnx", "opset@9").model, model)


def test_a_link_to_a_model_finds_the_data_beside_the_real_file(tmp_path):
    (tmp_path / "store" / "data").mkdir(parents=True)
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "m.onnx").symlink_to(write_with_data(tmp_path / "store" / "m.onnx", "data/w.bin"))
    assert_reads_as_clean(tmp_path / "work" / "m.onnx", tmp_path)


def test_a_hugging_face_cache_is_read_and_its_blobs_are_never_written(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "abc" / "onnx"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    write_with_data(snapshot / "model.onnx", "model.onnx_data")
    for number, path in enumerate(sorted(snapshot.iterdir())):
        path.rename(blobs / str(number))
        path.symlink_to(os.path.relpath(blobs / str(number), snapshot))
    before = [path.read_bytes() for path in sorted(blobs.iterdir())]
    assert_reads_as_clean(snapshot / "model.onnx", tmp_path)
    assert (
        run(
            snapshot / "model.onnx", "-o", snapshot / "model.onnx", "-t", "opset@11", "--external-data"
        ).status
        == 0
    )
    assert legalize.compare(snapshot / "model.onnx", CLEAN)
    assert [path.read_bytes() for path in sorted(blobs.iterdir())] == before
