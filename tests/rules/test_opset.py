import numpy as np
import pytest

import legalize
from legalize.pipeline import PASSES
from tests import harness
from tests.support import as_model, assert_legalizes, assert_refused

OTHER_RULES = [each.name for each in PASSES if each.name != "opset"]


def graph(body, result="2,3", stored=""):
    return f"g (float[2,3] x, float[3] v) => (float[{result}] y) {stored and f'<{stored}>'} {{ {body} }}"


@pytest.mark.parametrize(
    "text",
    [
        graph("y = ReduceSum<noop_with_empty_axes = 1>(x, axes)", "2,1", "int64[1] axes = {-1}"),
        graph("y = ReduceMax(x, axes)", "1,1", "int64[0] axes = {}"),
        graph("y = Unsqueeze(x, axes)", "1,2,3,1", "int64[2] axes = {-1, 0}"),
        graph("y = Clip(x, low)", stored="float low = {0.5}"),
        graph("y = Pad(x, pads, fill)", "3,4", "int64[4] pads = {1, 0, 0, 1}, float fill = {2}"),
        graph("y, mask = Dropout(x)"),
        graph("y = Cast<to = 1, saturate = 1>(x)"),
    ],
    ids=lambda text: text.split("= ")[-1][:12],
)
def test_arguments_move_between_inputs_and_attributes(text):
    result = assert_legalizes(text, "opset@9", opset=21, rule="restate", skip=OTHER_RULES)
    assert len(result.model.graph.node) == 1


@pytest.mark.parametrize(
    ("text", "formula"),
    [
        (graph("y = Add<broadcast = 1, axis = 1, consumed_inputs = [0, 0]>(x, v)"), np.add),
        (graph("y = Mul<broadcast = 1>(x, v)"), np.multiply),
        (graph('y = Cast<to = "FLOAT">(x)'), lambda x, v: x),
        (graph("y = Dropout<is_test = 1>(x)"), lambda x, v: x),
        (graph("y = Concat(x, x)", "2,6"), lambda x, v: np.hstack([x, x])),
        (graph("y = Reshape<shape = [3, 2]>(x)", "3,2"), lambda x, v: x.reshape(3, 2)),
    ],
    ids=["axis", "broadcast", "cast", "is-test", "concat", "reshape"],
)
def test_raising_from_opset_1(text, formula):
    samples = harness.sample_inputs(as_model(text, 1))
    expected = [[formula(feeds["x"], feeds["v"])] for feeds in samples]
    assert_legalizes(text, "opset@9", opset=1, skip=OTHER_RULES, samples=samples, expected=expected)


@pytest.mark.parametrize(
    ("text", "opset", "target", "saying"),
    [
        (graph("y = Softmax<axis = 0>(x)"), 13, 12, "meaning of Softmax changed"),
        (
            graph('y = Pad<mode = "wrap">(x, pads)', "2,4", "int64[4] pads = {0, 1, 0, 0}"),
            19,
            18,
            "no mode 'wrap'",
        ),
        (graph("y = Gather(x, i)", "3", "int64 i = {-1}"), 13, 10, "no negative indices"),
        (graph("y = Mod(x, v)"), 28, 27, "fmod=1"),
        (graph("y = Gemm<transB = 1>(v, x)", "2"), 29, 28, "must be a matrix"),
        (graph("y = ReduceSum<noop_with_empty_axes = 1>(x)"), 13, 12, "noop_with_empty_axes"),
        (graph("h = Cast<to = 16>(x) y = Cast<to = 1>(h)"), 13, 12, "bfloat16"),
        (
            graph("s = SequenceConstruct(x) t = Identity(s) y = ConcatFromSequence<axis = 0>(t)"),
            14,
            13,
            "no tensor",
        ),
        (
            graph("y = Add<broadcast = 1, axis = 0>(x, u)", stored="float[2] u = {1, 2}"),
            6,
            9,
            "last axis only",
        ),
        (
            """g (float[1,1,2] x) => (float[1,1,1] y) {
                y = MaxPool<kernel_shape = [1], strides = [2], ceil_mode = 1>(x)
            }""",
            22,
            21,
            "start in the padding",
        ),
    ],
    ids=lambda each: str(each)[-12:],
)
def test_changed_meanings_are_not_restated(text, opset, target, saying):
    assert_refused(text, f"opset@{target}", saying, opset=opset, skip=OTHER_RULES)


@pytest.mark.parametrize(
    ("body", "opset"),
    [
        ("y = HardSwish(x)", 14),
        ('y = Gelu<approximate = "tanh">(x)', 20),
        ("y = LayerNormalization(x, v)", 17),
    ],
)
def test_function_body_stands_in_for_a_missing_rule(body, opset):
    op = body.split()[2].split("(")[0].split("<")[0]
    own = [rule.name for each in PASSES for rule in each.rules if op in rule.ops]
    assert_legalizes(graph(body), "opset@13", opset=opset, rule="expand-function-body", skip=own)


def test_default_attributes():
    text = """
        g (float[1,2,4] x, float[2] w, float[2] posw) => (float[1,2,4] y) {
            y = BatchNormalization(x, w, w, w, posw)
        }"""
    assert_legalizes(text, "mxnet", rule="write-default-attributes")
    text = """
        g (float[3,2,4] x, float[1,20,4] w, float[1,20,5] w_r) => (float[3,1,2,5] y) {
            y = LSTM<hidden_size = 5, input_forget = 0>(x, w, w_r)
        }"""
    assert_legalizes(text, "caffe2", rule="drop-default-attributes")


def test_newer_target_leaves_the_model_alone():
    model = as_model(graph("y = Softmax(x)"), 11)
    assert legalize.legalize(model, "opset@15").model == model
