"""Models as other libraries hold them."""

from types import SimpleNamespace

import numpy as np
import onnx
import onnx_graphsurgeon as gs
import pytest

import legalize
from tests import harness
from tests.command import NEEDS_REWRITING
from tests.support import as_model, assert_same

MODEL = as_model(NEEDS_REWRITING)


def built_by_hand(op, dtype=np.float32, domain=None):
    x, y = gs.Variable("x", dtype, ["N", 3]), gs.Variable("y", np.float32, ["N", 3])
    return gs.Graph([gs.Node(op, inputs=[x], outputs=[y], domain=domain)], [x], [y], opset=14)


@pytest.mark.parametrize("target", ["opset@11", "opset@14", "mxnet", "caffe2"])
def test_a_graph_is_taken_and_given(target):
    graph = gs.import_onnx(as_model(NEEDS_REWRITING))
    before = gs.export_onnx(graph)
    result = legalize.legalize(graph, target)
    assert gs.export_onnx(graph) == before
    exported = gs.export_onnx(result.graph, ir_version=result.model.ir_version)
    onnx.checker.check_model(exported, full_check=True)
    assert legalize.check(exported, target) == []
    samples = harness.sample_inputs(MODEL)
    assert_same(*(harness.run_in_onnxruntime(each, samples) for each in (MODEL, exported)))


def test_the_result_shares_nothing_with_its_graph():
    result = legalize.legalize(MODEL, "opset@11")
    result.graph.nodes[0].inputs[1].name = "renamed"
    assert "renamed" in [each.name for each in gs.export_onnx(result.graph).graph.initializer]
    assert result.model == legalize.legalize(MODEL, "opset@11").model


def test_a_graph_built_by_hand_is_not_changed():
    graph = built_by_hand("Magic", domain="acme")
    imports = legalize.legalize(graph, "opset@14").model.opset_import
    assert {each.domain: each.version for each in imports} == {"": 14, "acme": 1}
    assert graph.import_domains is None


def test_every_function_takes_a_graph():
    graph = built_by_hand("HardSwish")
    assert legalize.check(graph, "opset@11")
    assert legalize.compare(graph, legalize.legalize(graph, "opset@11").graph)
    assert legalize.run(graph, {"x": np.array([[-4, 0, 4]], np.float32)})[0].tolist() == [[0, 0, 4]]


def test_a_graph_without_types_is_an_expected_error():
    with pytest.raises(legalize.InvalidModelError, match="dtype"):
        legalize.legalize(built_by_hand("Relu", dtype=None), "opset@11")


def test_an_object_with_a_model_proto():
    result = legalize.legalize(SimpleNamespace(model_proto=MODEL), "opset@11")
    assert result.model == legalize.legalize(MODEL, "opset@11").model
    with pytest.raises(legalize.InvalidModelError, match="an object with a model_proto"):
        legalize.legalize(SimpleNamespace(), "opset@11")
