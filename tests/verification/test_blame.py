"""Deliberately wrong rules: each must be caught, and blamed on the right pass."""

import io
import pickle

import numpy as np
import onnx
import pytest

import legalize
from legalize import pipeline
from legalize.cli.failures import _what_next
from legalize.io.reading import read
from legalize.ir.faults import QUIRK
from legalize.ir.loading import load
from legalize.ir.programs import freeze
from legalize.rewrite.rules import ANY, Pass
from legalize.verification.comparison import Tolerance
from legalize.verification.noise import NoisyInterpreter, everywhere
from legalize.verification.samples import Recipe
from tests import harness
from tests.support import as_model


def caught(model, target, rule, opset=13, **options):
    with pytest.raises(legalize.VerificationError) as failure:
        legalize.legalize(as_model(model, opset), target, extra_rules=[rule], **options)
    assert (failure.value.pass_name, failure.value.rule) == ("extra-rules", rule.name)
    assert rule.name in str(failure.value)
    return failure.value


@legalize.rule("PRelu")
def flattened_slope(b, node):
    x, slope = node.inputs
    return b.Add(b.Relu(x), b.Mul(b.Min(x, 0), slope.array().ravel()))


@legalize.rule("Softmax")
def softmax_read_at_the_wrong_opset(b, node):
    x = node.inputs[0]
    return b.Exp(b.LogSoftmax(x, axis=node.attr("axis")))  # at opset 11 this flattens from the axis on


@legalize.rule("Where")
def dropped_mask(b, node):
    return b.Identity(node.inputs[1])


@legalize.rule("Sub")
def swapped_operands(b, node):
    return b.Add(node.inputs[1], b.Neg(node.inputs[0]))


@legalize.rule("ReduceMean")
def mixes_the_batch(b, node):
    x = node.inputs[0]
    total = b.ReduceSum(x, axes=[0, 1], keepdims=1)
    return b.Expand(b.Div(total, x.static_shape[1] if x.is_static else x.shape[1]), [x.shape[0], 1])


@legalize.rule("Div")
def off_by_a_percent(b, node):
    return b.Mul(node.inputs[0], 1.01 / node.inputs[1].array())


@legalize.rule("Max")
def absorbed_by_masks(b, node):
    x, y = node.inputs
    return b.Add(y, b.Relu(b.Sub(x, y)))


@legalize.rule("GreaterOrEqual")
def forgets_ties(b, node):
    return b.Greater(*node.inputs)


WRONG = [
    (flattened_slope, "g (float[1,4,4,4] x, float[4,1,1] w) => (float[1,4,4,4] y) { y = PRelu(x, w) }"),
    (
        dropped_mask,
        """g (float[2,6] x, int64[2,6] attention_mask) => (float[2,6] y) <float low = {-3.4e38}> {
            keep = Cast<to = 9>(attention_mask)
            masked = Where(keep, x, low)
            y = Softmax(masked)
        }""",
    ),
    (swapped_operands, "g (float[2,3] a, float[3] w) => (float[2,3] y) { d = Sub(a, w) y = Tanh(d) }"),
    (mixes_the_batch, "g (float[batch,3] x) => (float[batch,1] y) { y = ReduceMean<axes = [1]>(x) }"),
    (off_by_a_percent, "g (float[2,3] x) => (float[2,3] y) <float big = {1e12}> { y = Div(x, big) }"),
    (absorbed_by_masks, "g (float[4,8] a, float[4,8] b) => (float[4,8] y) { y = Max(a, b) }"),
    (forgets_ties, "g (float[8,8] a, float[8,8] b) => (bool[8,8] y) { y = GreaterOrEqual(a, b) }"),
]


@pytest.mark.parametrize("verify", ["passes", "full"])
@pytest.mark.parametrize(("rule", "model"), WRONG, ids=[rule.name for rule, _ in WRONG])
def test_wrong_rule_is_caught(rule, model, verify, lacking):
    caught(model, lacking(*rule.ops), rule, verify=verify)


def test_softmax_axis_read_at_the_wrong_opset(lacking):
    model = "g (float[2,3,4,5] x) => (float[2,3,4,5] y) { y = Softmax<axis = 1>(x) }"
    caught(model, lacking("Softmax", opset=11), softmax_read_at_the_wrong_opset)


def test_version_converter_breaking_softmax_is_told_apart():
    model = as_model("g (float[2,3,4,5] x) => (float[2,3,4,5] y) { y = Softmax<axis = 1>(x) }", 13)
    relabelled = as_model("g (float[2,3,4,5] x) => (float[2,3,4,5] y) { y = Softmax<axis = 1>(x) }", 11)
    assert legalize.compare(model, model)
    assert legalize.compare(model, relabelled).verdict == "mismatched"


def test_a_fault_hidden_from_the_outputs_is_caught_in_its_region(lacking):
    caught(
        "g (float[2,3] a, float[3] b) => (float[2,3] y) { d = Sub(a, b) y = Abs(d) }",
        lacking("Sub"),
        swapped_operands,
    )


def test_a_fault_in_a_branch_that_never_runs_is_caught(lacking):
    model = """g (float[2,3] a, float[3] b) => (float[2,3] y) <float far = {1e9}> {
        top = ReduceMax<keepdims = 0>(a)
        rare = Greater(top, far)
        y = If(rare) <
            then_branch = t () => (float[2,3] d) { d = Sub(a, b) },
            else_branch = e () => (float[2,3] s) { s = Add(a, b) }
        >
    }"""
    caught(model, lacking("Sub"), swapped_operands)


def test_a_fault_behind_an_unknown_op_is_caught(lacking):
    model = """<ir_version: 7, opset_import: ["" : 13, "vendor" : 1]>
    g (float[2,3] a, float[3] b) => (float[2,3] y) <float[2,3] t> { t = vendor.Mystery(a) y = Sub(t, b) }"""
    caught(model, lacking("Sub"), swapped_operands)


def test_a_nested_rule_takes_the_blame_not_the_one_that_called_for_it(lacking, monkeypatch):
    outer, inner = Pass("outer", ""), Pass("inner", "")

    @outer.rule("Neg", fixes=ANY)
    def subtract_from_zero(b, node):
        return b.Sub(0, node.inputs[0])

    @inner.rule("Sub", fixes=ANY)
    def add_instead(b, node):
        return b.Add(*node.inputs)

    monkeypatch.setattr(pipeline, "PASSES", [outer, inner])
    with pytest.raises(legalize.VerificationError) as failure:
        legalize.legalize(
            as_model("g (float[4] x) => (float[4] y) { y = Neg(x) }", 13), lacking("Neg", "Sub")
        )
    assert (failure.value.pass_name, failure.value.rule) == ("inner", "add-instead")


def test_a_wrong_model_rule_is_blamed_on_its_pass(monkeypatch):
    vandal = Pass("vandal", "")

    @vandal.model_rule(fixes=QUIRK.of("unlisted-initializer"))
    def list_and_damage(model):
        model.lists_all_initializers = True
        model.graph.nodes[0].op = "Sub"

    monkeypatch.setattr(pipeline, "PASSES", [vandal])
    with pytest.raises(legalize.VerificationError) as failure:
        legalize.legalize(as_model("g (float[4] x, float[4] w) => (float[4] y) { y = Add(x, w) }"), "caffe2")
    assert failure.value.pass_name == "vandal"


def test_the_reproducer_shows_the_fault_in_onnxruntime(lacking):
    files = caught(WRONG[2][1], lacking("Sub"), swapped_operands).reproducer
    feeds = dict(np.load(io.BytesIO(files["inputs.npz"])))
    before, after = (
        harness.run_in_onnxruntime(onnx.load_from_string(files[name]), [feeds])
        for name in ("before.onnx", "after.onnx")
    )
    np.testing.assert_allclose(before[0][0], -after[0][0], rtol=1e-6)


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda b, node: b.Flatten(node.inputs[0], axis=0),
        lambda b, node: b.cast(node.inputs[0], "int32"),
        lambda b, node: 1 / 0,
        lambda b, node: b.Mul(node.inputs[0], -1, alpha=1),
    ],
    ids=["shape", "dtype", "crash", "argument"],
)
def test_a_malformed_replacement_is_caught_even_with_verification_off(rewrite, lacking):
    model = "g (float[2,3] x) => (float[2,3] y) { y = Neg(x) }"
    caught(model, lacking("Neg"), legalize.rule("Neg")(rewrite), verify="off")


def test_a_fault_that_only_real_inputs_reach_is_caught_with_them(lacking):
    @legalize.rule("Abs")
    def has_a_hole(b, node):
        x = node.inputs[0]
        return b.Where(b.Equal(b.Mul(x, x), 1234**2), 0, b.Max(x, b.Neg(x)))

    model = "g (float[3] x) => (float[3] y) { y = Abs(x) }"
    assert legalize.legalize(as_model(model, 13), lacking("Abs"), extra_rules=[has_a_hole], strict=True)
    caught(model, lacking("Abs"), has_a_hole, inputs={"x": np.array([1, 2, 1234], "float32")})


def test_all_nan_is_inconclusive(lacking):
    @legalize.rule("Neg")
    def times_minus_one(b, node):
        return b.Mul(node.inputs[0], -1)

    model = "g (float[3] x) => (float[3] y) { e = Exp(x) n = Neg(e) y = Log(n) }"
    report = legalize.legalize(as_model(model, 13), lacking("Neg"), extra_rules=[times_minus_one]).report
    assert report.verdict == "inconclusive"
    assert any("all NaN" in caveat for caveat in report.caveats)


def test_rules_that_undo_each_other_end_in_a_refusal(lacking, monkeypatch):
    circular = Pass("circular", "")
    circular.rule("Neg")(lambda b, node: b.Sub(0, node.inputs[0]))
    circular.rule("Sub")(lambda b, node: b.Add(node.inputs[0], b.Neg(node.inputs[1])))
    monkeypatch.setattr(pipeline, "PASSES", [circular])
    with pytest.raises(legalize.UnsupportedError, match="leads back"):
        legalize.legalize(
            as_model("g (float[4] x) => (float[4] y) { y = Neg(x) }", 13), lacking("Neg", "Sub")
        )


@pytest.mark.parametrize("mask", [-1e4, -1e9, -3.4e38, -np.inf])
def test_masks_do_not_widen_the_tolerance(mask):
    expected = np.array([0.5, 1.0, *[mask] * 10], "float32")
    actual = expected + np.float32(0.01) * (np.arange(12) == 0)
    assert Tolerance().compare(expected, expected.copy(), "y")
    assert Tolerance().compare(expected, actual, "y").verdict == "mismatched"


def test_a_rule_for_a_misspelled_op_is_an_error():
    with pytest.raises(legalize.LegalizeError, match="Did you mean 'Mish'"):
        legalize.rule("mish")


def test_a_model_equals_its_partly_pinned_copy():
    free, pinned = (harness.parse(f"g (float[N,{h}] x) => (float[N,{h}] y) {{ y = Relu(x) }}") for h in "H8")
    assert legalize.compare(free, pinned)
    assert legalize.compare(pinned, free)


def test_a_report_can_be_pickled():
    model = harness.parse("g (float[2] x) => (float[2] y) { y = Erf(x) }")
    report = legalize.legalize(model, "mxnet").report
    assert pickle.loads(pickle.dumps(report)).to_json() == report.to_json()


def test_a_hopeless_search_gives_up():
    text = """g (bool[batch,6,2] x) => (bool[?,?,?] y) <bool[1,1,2] k = {0,0}> {
        part = Slice<axes = [1, 0], starts = [0, -2], ends = [1, 100]>(x)
        y = Xor(part, k)
    }"""
    with pytest.raises(legalize.UnsupportedError, match="--input-shape"):
        legalize.legalize(harness.parse(text), "mxnet@1.3")


def test_underflow_is_no_mismatch_but_a_tiny_error_is():
    zero, denormal, tiny = (np.array([each], np.float32) for each in (0, 1.4e-45, 1e-30))
    assert Tolerance().compare(denormal, zero, "y")
    assert not Tolerance().compare(tiny, zero, "y")


def test_a_rewrite_whose_neighbours_are_folded_later_raises_no_alarm():
    text = """g (int32[3] x) => (float[1] y) <int64[2] pads = {-4, 2}, int32 fill = {-1}> {
        a = Pad(x, pads, fill) f = Cast<to = 1>(a) m = Mul(f, f) y = Add(m, f) }"""
    assert legalize.legalize(as_model(text, 13), "opencv@4.14").report.verdict == "matched"


def test_an_approximation_that_the_model_amplifies_is_no_mismatch():
    text = "g (float[40,400] x) => (float[40,400] y) { t = Tan(x) y = Mul(t, t) }"
    report = legalize.legalize(as_model(text, 13), "opencv@4.5").report
    assert report.verdict == "inconclusive"
    assert "the model amplifies rounding errors" in report.caveats[-1]


def test_noise_leaves_the_lengths_that_a_model_computes_in_floats():
    text = """g (float[40,400] x, float[1] duration) => (float[40,?] y)
        <float low = {200}, float high = {300}, int64[1] zero = {0}, int64[1] one = {1}> {
        rounded = Floor(duration) frames = Clip(rounded, low, high) length = Cast<to = 7>(frames)
        y = Slice(x, zero, length, one) }"""
    model = load(read(as_model(text, 13)))
    feeds = dict(zip(model.graph.inputs, [np.ones((40, 400), np.float32), np.float32([0])], strict=True))
    noisy = NoisyInterpreter(Recipe({}), np.random.default_rng(0), everywhere(model.graph))
    assert {noisy.run(freeze(model.graph), feeds)[0].shape for _ in range(20)} == {(40, 200)}


def test_each_pass_that_may_be_to_blame_gets_a_flag_of_its_own():
    error = legalize.VerificationError("it differs", pass_name="opset, where")
    assert _what_next(error)[-1].endswith("add --skip opset --skip where")
