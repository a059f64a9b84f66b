"""Which plan wins, how little is searched for it, and what is cleared away afterwards."""

from collections import Counter
from functools import reduce

import pytest

import legalize
from legalize import pipeline
from legalize.analysis.facts import value_range
from legalize.rewrite.rules import Drastic, Pass
from tests.rules.narrow import narrow_target
from tests.support import as_model, assert_legalizes, fired

NEG = "g (float[4] x) => (float[4] y) { y = Neg(x) }"


@pytest.fixture
def without_neg(tmp_path):
    path = tmp_path / "target.toml"
    path.write_text(
        "format = 2\nopset = 13\n[ops]\nConstant = { attributes = ['value'] }\nAdd = {}\nMul = {}\nRelu = {}\n"
    )
    return path


def negation(name, nodes, calls=None, **accuracy):
    """A pass with one rule that takes so many nodes."""
    group = Pass(f"{name}-pass", "")

    def rewrite(b, node):
        (Counter() if calls is None else calls)[name] += 1
        return reduce(lambda x, _: b.Add(x, 0), range(nodes - 1), b.Mul(node.inputs[0], -1))

    rewrite.__name__ = name
    group.rule("Neg", **accuracy)(rewrite)
    return group


def ops(result):
    return [node.op_type for node in result.model.graph.node]


CONDITIONAL, APPROXIMATE = {"condition": "always"}, {"error_bound": 1e-9}


@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize(
    ("winner", "loser"),
    [
        ((2, {}), (3, {})),
        ((12, {}), (1, CONDITIONAL)),
        ((12, CONDITIONAL), (1, APPROXIMATE)),
        ((1, CONDITIONAL), (60, {})),
        ((60, {}), (1, {"condition": Drastic("always")})),
        ((12, {}), (1, {"fallback": True})),
    ],
)
def test_exactness_comes_first_unless_it_costs_many_times_more(
    monkeypatch, without_neg, order, winner, loser
):
    passes = [negation("winner", winner[0], **winner[1]), negation("loser", loser[0], **loser[1])]
    monkeypatch.setattr(pipeline, "PASSES", list(order(passes)))
    assert fired(legalize.legalize(as_model(NEG, 13), without_neg, verify="off")) == {"winner"}


def test_a_rule_of_the_user_wins_whatever_it_costs(without_neg):
    @legalize.rule("Neg", condition="always")
    def mine(b, node):
        return reduce(lambda x, _: b.Add(x, 0), range(200), b.Mul(node.inputs[0], -1))

    assert fired(legalize.legalize(as_model(NEG, 13), without_neg, extra_rules=[mine], verify="off")) == {
        "mine"
    }


def test_a_hopeless_rule_is_cut_short_and_not_asked_again(monkeypatch, without_neg):
    calls, written, hopeless = Counter(), [], Pass("a", "")

    @hopeless.rule("Neg")
    def endless(b, node):
        calls["endless"] += 1
        for _ in range(8000):
            written.append(b.Add(written[-1] if written else node.inputs[0], 0))
        return b.Mul(written[-1], -1)

    monkeypatch.setattr(pipeline, "PASSES", [hopeless, negation("short", 1, calls)])
    layers = " ".join(f"n{i} = Neg(t{i}) t{i + 1} = Relu(n{i})" for i in range(20))
    model = as_model(f"g (float[4] x) => (float[4] t20) {{ t0 = Relu(x) {layers} }}", 13)
    assert fired(legalize.legalize(model, without_neg, verify="off")) == {"short"}
    assert calls["endless"] == 1
    assert len(written) < 200


def chain(layers):
    """Each layer is a statement with `{x}` for its input, `{y}` for its output and `{t}` for a value between."""
    lines = (each.format(x=f"y{at}", y=f"y{at + 1}", t=f"t{at}") for at, each in enumerate(layers))
    return f"g (float[64] y0) => (float[64] y{len(layers)}) {{ {' '.join(lines)} }}"


def test_a_plan_that_repeats_is_stamped_out(monkeypatch, without_neg):
    calls, subtraction = Counter(), Pass("a", "")

    @subtraction.rule("Sub")
    def add_the_opposite(b, node):
        calls["Sub"] += 1
        return b.Add(node.inputs[0], b.Neg(node.inputs[1]))

    monkeypatch.setattr(pipeline, "PASSES", [subtraction, negation("Neg", 1, calls)])
    text = chain(["{t} = Relu({x}) {y} = Sub({x}, {t})"] * 30)
    assert ops(assert_legalizes(text, without_neg, opset=13)) == ["Relu", "Mul", "Add"] * 30
    assert 0 < calls["Neg"] <= calls["Sub"] < 5


def test_a_stamped_plan_reads_the_right_operands_and_settings(tmp_path):
    powers = [
        f"{{t}} = Constant<value = float {{{{{power}}}}}>() {{y}} = Pow({{x}}, {{t}})" for power in (1, -1)
    ]
    sums = ["{t}c = Cos({x}) {t} = Cos({t}c) {y} = Sum({t}c, {t}, {t})"] * 4 + [
        "{t}c = Cos({x}) {t} = Cos({t}c) {y} = Sum({t}c, {t}c, {t})"
    ] * 4
    assert_legalizes(
        chain([*sums, *[powers[0]] * 4, *[powers[1]] * 3]),
        narrow_target(tmp_path, "Cos Add Mul Relu Reciprocal"),
        opset=13,
    )


def test_a_plan_that_goes_by_its_neighbours_is_not_stamped_out(monkeypatch, without_neg):
    magnitude = Pass("a", "")

    @magnitude.rule("Abs")
    def by_rectifiers(b, node):
        (x,) = node.inputs
        return b.Relu(x) if value_range(x)[0] >= 0 else b.Add(b.Relu(x), b.Relu(b.Mul(x, -1)))

    monkeypatch.setattr(pipeline, "PASSES", [magnitude])
    layer = "{t}c = Constant<value = float {{%d}}>() {t}r = Relu({x}) {t} = Add({t}r, {t}c) {y} = Abs({t})"
    result = assert_legalizes(chain([layer % 1] * 5 + [layer % -20, layer % 1]), without_neg, opset=13)
    assert ops(result).count("Mul") == 1


def test_a_detour_is_taken_where_nothing_else_helps(monkeypatch, without_neg):
    group = Pass("a", "")

    @group.rule("Neg")
    def negate(b, node):
        (x,) = node.inputs
        return b.Mul(x, -1) if x.rank else b.Sub(0, x)

    @group.rule("Sub")
    def subtract_vectors(b, node):
        return b.Squeeze(b.Add(node.inputs[0], b.Neg(b.Unsqueeze(node.inputs[1], axes=[0]))))

    monkeypatch.setattr(pipeline, "PASSES", [group])
    without_neg.write_text(without_neg.read_text() + "Squeeze = {}\nUnsqueeze = {}\n")
    result = assert_legalizes("g (float x) => (float y) { y = Neg(x) }", without_neg, opset=13)
    assert ops(result) == ["Unsqueeze", "Mul", "Add", "Squeeze"]


@pytest.mark.parametrize("target", ["mxnet", "caffe2", "opencv@4.6"])
def test_the_order_of_the_passes_has_no_effect(monkeypatch, target):
    model = as_model(
        """g (float[2,3,4] x, float[4] w) => (float[2,3,4] y) {
            n = LayerNormalization(x, w) h = HardSwish(n) s = Softmax<axis = 1>(h) y = Mish(s) }""",
        18,
    )
    usual = legalize.legalize(model, target, verify="off").model
    monkeypatch.setattr(pipeline, "PASSES", pipeline.PASSES[::-1])
    assert legalize.legalize(model, target, verify="off").model == usual


def test_transposes_of_two_replacements_cancel():
    text = "g (float[2,3,4] x) => (float[2,3,4] y) { s = Softmax<axis = 1>(x) y = LogSoftmax<axis = 1>(s) }"
    assert ops(assert_legalizes(text, "opset@11", opset=13)).count("Transpose") == 2


def test_reshapes_cancel_across_an_activation(tmp_path):
    path = tmp_path / "target.toml"
    conv = 'Conv = { rank = 4, attributes = ["kernel_shape", "pads", "strides", "dilations"] }'
    path.write_text(f"format = 2\nopset = 13\n[ops]\n{conv}\nRelu = {{}}\nReshape = {{}}\n")
    text = """g (float[1,2,9] x, float[2,2,3] w, float[2,2,3] w_b) => (float[1,2,5] y) {
        a = Conv(x, w) r = Relu(a) y = Conv(r, w_b) }"""
    assert ops(assert_legalizes(text, path, opset=13)) == ["Reshape", "Conv", "Relu", "Conv", "Reshape"]


def test_a_repeated_new_node_is_computed_once():
    text = """g (float[N,3] x, float[3] v) => (float[N,3] y) { a = Add(x, v) m = Mul(x, v) y = Sub(a, m) }"""
    assert ops(assert_legalizes(text, "no-broadcast", opset=13)).count("Expand") == 1


def test_the_model_s_own_nodes_are_not_cleaned():
    text = """g (float[2,3] x) => (float[2,3] y) {
        a = Transpose<perm = [1,0]>(x) b = Transpose<perm = [1,0]>(a) c = Tanh(b) d = Tanh(b)
        e = Add(c, d) y = HardSwish(e) }"""
    assert ops(assert_legalizes(text, "opset@13", opset=14))[:4] == ["Transpose", "Transpose", "Tanh", "Tanh"]


@pytest.mark.parametrize("opposite", [lambda b, w: b.Mul(w, -1), lambda b, w: -w.array()])
def test_a_large_new_constant_is_stored_once(without_neg, opposite):
    text = (
        "g (float[80,80] x, float[80,80] w) => (float[80,80] y) { a = Sub(x, w) r = Relu(a) y = Sub(r, w) }"
    )

    @legalize.rule("Sub")
    def add_the_opposite(b, node):
        return b.Add(node.inputs[0], opposite(b, node.inputs[1]))

    result = assert_legalizes(text, without_neg, opset=13, extra_rules=[add_the_opposite])
    assert len(result.model.graph.initializer) == 1


def test_the_opset_is_not_lowered_for_an_op_that_the_model_lacks():
    model = as_model("g (float[1,2,4,4] x) => (float[1,2,4,4] y) { y = Softmax<axis = 1>(x) }", 13)
    assert legalize.legalize(model, "opencv@4.6").model.opset_import[0].version == 11
