"""How targets treat the ops that ONNX's default domain lacks."""

import onnx
import pytest

import legalize
from legalize._contrib_ops import CONTRIB_OPS
from legalize._schemas import signature
from tests import harness, scoring
from tests.contrib.checks import model_of
from tests.rules.narrow import target_file
from tests.support import assert_legalizes, assert_refused

GELU = "g (float[N,3] x) => (float[N,3] y) { g = com.microsoft.Gelu(x) y = HardSwish(g) }"


def ops_of(result):
    return [node.op_type for node in result.model.graph.node]


@pytest.mark.parametrize("target", ["opset@11", "no-broadcast"])
def test_an_op_that_passes_through_is_named(target):
    result = assert_legalizes(model_of(GELU, 14), target)
    assert ops_of(result)[0] == "Gelu"
    assert [each for each in result.report.caveats if each.endswith("have them: com.microsoft::Gelu")]


def test_an_op_that_passes_through_loses_the_idle_attributes_that_it_gained_later():
    call = "com.microsoft.FusedMatMul<alpha = 0.5, transBatchA = 0, transBatchB = 0>(x, x)"
    model = model_of(f"g (float[3,3] x) => (float[3,3] y) {{ y = {call} }}", 11)
    (node,) = assert_legalizes(model, "opset@11", rule="drop-later-attributes").model.graph.node
    assert (node.op_type, [each.name for each in node.attribute]) == ("FusedMatMul", ["alpha"])


def test_a_target_that_lists_the_op_keeps_it_without_a_caveat(tmp_path):
    target = target_file(
        tmp_path, '"com.microsoft::Gelu" = {}\nHardSigmoid = { attributes = ["*"] }\nMul = {}'
    )
    result = assert_legalizes(model_of(GELU, 14), target)
    assert (ops_of(result), result.report.caveats) == (["Gelu", "HardSigmoid", "Mul"], [])


def test_a_form_beyond_the_definition_passes_through_or_is_refused_by_name():
    model = model_of(GELU.replace("Gelu", "Gelu<fast = 1>"), 14)
    result = legalize.legalize(model, "opset@11")
    assert (result.model.graph.node[0], result.report.verdict) == (model.graph.node[0], "not run")
    assert_refused(model, "caffe2@1.10", "it has an attribute fast")


def test_a_stale_declaration_behind_a_contrib_op_is_dropped():
    result = legalize.legalize(model_of(GELU.replace("{ g", "<float[N,5] g> { g"), 14), "opset@14")
    assert not result.model.graph.value_info


@pytest.mark.parametrize("name", CONTRIB_OPS)
def test_the_users_onnx_learns_no_schema(name):
    domain, _, op = name.rpartition("::")
    assert signature(op, 1, domain).is_contrib
    assert not onnx.defs.has(op, domain)


@pytest.mark.parametrize(
    "name",
    [
        "fused_conv",
        "image_scaler",
        "reshape_behind_foreign_op",
        "scaler_and_linear_model",
        "transformer_fusions",
    ],
)
def test_case_is_right_on_its_targets(name):
    path = harness.CASES / f"published/{name}.onnxtxt"
    for target in scoring.targets_of(path):
        assert_legalizes(scoring.load_case(path).model, target)


def test_sizes_are_followed_around_an_unknown_op():
    text = (harness.CASES / "published/reshape_behind_foreign_op.onnxtxt").read_text()
    model = onnx.parser.parse_model(text.replace("com.microsoft", "acme"))
    result = legalize.legalize(model, "opset@11")
    onnx.checker.check_model(result.model, full_check=True)
    assert (ops_of(result)[0], result.model.opset_import[0].version) == ("Gelu", 11)
