import pytest

import legalize
from tests.support import as_model, assert_legalizes, assert_refused, fired

SWISH = "g (float[N,8] x) => (float[N,8] y) { y = HardSwish(x) }"
CUSTOM = """<ir_version: 8, opset_import: ["" : 13, "acme" : 1]>
g (float[N,4] x) => (float[N,4] y, float[N,4] z) { y, z = acme.Both<scale = 2.0>(x) }"""


def legalize_with(*rules, target="opset@11", **options):
    return legalize.legalize(as_model(SWISH, 14), target, extra_rules=rules, **options)


@legalize.rule("HardSwish")
def by_clip(b, node):
    (x,) = node.inputs
    return b.Mul(x, b.Div(b.Clip(b.Add(x, 3), min=0, max=6), 6))


@pytest.mark.parametrize("target", ["opset@11", "caffe2@1.10"])
def test_it_goes_before_the_built_in_rules_and_its_output_is_legalized(target):
    assert_legalizes(SWISH, target, opset=14, rule="by-clip", extra_rules=[by_clip])


def test_it_leaves_legal_nodes_alone_and_can_be_skipped():
    assert not legalize_with(by_clip, target="opset@20").report.changed
    assert "by-clip" not in fired(legalize_with(by_clip, skip=["by-clip"]))


def test_a_wrong_rule_is_caught_and_named():
    @legalize.rule("HardSwish")
    def smooth(b, node):
        return b.Mul(node.inputs[0], b.Sigmoid(node.inputs[0]))

    with pytest.raises(legalize.VerificationError) as caught:
        legalize_with(smooth)
    assert (caught.value.rule, caught.value.pass_name) == ("smooth", "extra-rules")
    assert caught.value.reproducer.keys() == {"before.onnx", "after.onnx", "inputs.npz"}


def test_an_approximation_holds_to_its_bound_and_is_a_caveat():
    def smooth(b, node):
        return b.Mul(node.inputs[0], b.Sigmoid(node.inputs[0]))

    report = legalize_with(legalize.rule("HardSwish", error_bound=0.15)(smooth)).report
    assert any("smooth is approximate" in each for each in report.caveats)
    with pytest.raises(legalize.VerificationError):
        legalize_with(legalize.rule("HardSwish", error_bound=0.01)(smooth))


@pytest.mark.parametrize(
    "body",
    [
        lambda b, node: None,
        lambda b, node: 1 / 0,
        lambda b, node: b.Rellu(node.inputs[0]),
        lambda b, node: b.ReduceSum(node.inputs[0]),
        lambda b, node: [node.inputs[0], node.inputs[0]],
    ],
    ids=["no result", "raises", "unknown op", "wrong shape", "two results"],
)
def test_a_broken_rule_is_named(body):
    @legalize.rule("HardSwish")
    def broken(b, node):
        return body(b, node)

    with pytest.raises(legalize.VerificationError, match="rule broken"):
        legalize_with(broken)


def test_an_op_of_another_domain_is_replaced_and_said_to_be_unchecked():
    @legalize.rule("acme::Both")
    def both(b, node):
        (x,) = node.inputs
        return b.Mul(x, node.number("scale")), b.Relu(b.Add(x, node.attr("shift", 0)))

    model = as_model(CUSTOM)
    assert all(each.fixable for each in legalize.check(model, "caffe2", extra_rules=[both]))
    result = legalize.legalize(model, "caffe2", extra_rules=[both])
    assert result.report.verdict == "not run"
    assert [each.tolist() for each in legalize.run(result.model, {"x": [[-1, 0, 1, 2]]})] == [
        [[-2, 0, 2, 4]],
        [[0, 0, 1, 2]],
    ]


def test_the_reason_for_declining_reaches_the_user():
    @legalize.rule("acme::Both")
    def picky(b, node):
        raise legalize.Decline("only a scale of 1 is supported")

    assert_refused(CUSTOM, "caffe2", "a scale of 1 is supported", extra_rules=[picky])


def test_a_plain_function_is_no_rule():
    with pytest.raises(legalize.LegalizeError, match="decorated"):
        legalize_with(lambda b, node: node.inputs[0])
