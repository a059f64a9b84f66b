import numpy as np
import pytest

from tests import harness
from tests.support import as_model, assert_executes, assert_legalizes, assert_refused

GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}
SEVERAL = ("mxnet", "caffe2")


def layer(op, attributes="", inputs="w_b", outputs="y, last_h", steps=3, batch="N"):
    """`inputs` are those after X, W and R. The hidden size is 5."""
    d, rows = 1 + ("bidirectional" in attributes), 5 * GATES[op]
    state = f"float[{batch},{d},5]" if "layout = 1" in attributes else f"float[{d},{batch},5]"
    x, y = f"float[{steps},{batch},4]", f"float[{steps},{d},{batch},5]"
    if "layout = 1" in attributes:
        x, y = f"float[{batch},{steps},4]", f"float[{batch},{steps},{d},5]"
    types = {"w_b": f"float[{d},{2 * rows}]", "w_p": f"float[{d},15]", "lengths": f"int32[{batch}]", "y": y}
    declared_inputs, declared_outputs = (
        [f"{types.get(name, state)} {name}" for name in names.split(", ") if name.strip('"')]
        for names in (inputs, outputs)
    )
    return f"""
        g ({", ".join([f"{x} x, float[{d},{rows},4] w, float[{d},{rows},5] w_r", *declared_inputs])})
            => ({", ".join(declared_outputs)}) {{
            {outputs} = {op}<hidden_size = 5{attributes and ", "}{attributes}>(x, w, w_r{inputs and ", "}{inputs})
        }}"""


def with_lengths(*batches):
    random = np.random.default_rng(0)
    return [
        {"x": random.standard_normal((3, len(each), 4), np.float32), "lengths": np.array(each, np.int32)}
        for each in batches
    ]


BOTH, REVERSE = 'direction = "bidirectional"', 'direction = "reverse"'
VARIANTS = {
    "bare": layer("LSTM", inputs="", outputs="y"),
    "states": layer("LSTM", BOTH, 'w_b, "", h, c', "y, last_h, last_c"),
    "peepholes": layer("LSTM", "clip = 0.8", 'w_b, "", h, c, w_p', "y, last_h, last_c"),
    "coupled": layer("LSTM", "input_forget = 1"),
    "gru": layer("GRU", REVERSE, 'w_b, "", h'),
    "gru-linear": layer("GRU", f"{BOTH}, linear_before_reset = 1"),
    "gru-no-bias": layer("GRU", "linear_before_reset = 1, clip = 0.7", "", '"", last_h'),
    "relu": layer("RNN", 'activations = ["Relu"]'),
    "parameters": layer(
        "LSTM",
        'activations = ["HardSigmoid", "LeakyRelu", "ScaledTanh"], '
        "activation_alpha = [0.3, 0.1, 1.5], activation_beta = [0.4, 0.7]",
    ),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_kernels(name):
    assert_executes(VARIANTS[name])


@pytest.mark.parametrize("target", SEVERAL)
@pytest.mark.parametrize("name", VARIANTS)
def test_variants_keep_a_symbolic_batch(name, target):
    assert_legalizes(VARIANTS[name], target, rule="recurrence-by-steps" if target == "mxnet" else None)


@pytest.mark.parametrize("target", SEVERAL)
@pytest.mark.parametrize(("op", "direction"), [("LSTM", BOTH), ("GRU", REVERSE), ("RNN", "clip = 2.0")])
def test_sequence_lengths(op, direction, target):
    samples = with_lengths([3, 1], [2, 3, 1])
    assert_legalizes(layer(op, direction, "w_b, lengths"), target, samples=samples)


@pytest.mark.parametrize(
    ("rule", "text"),
    [
        ("name-recurrent-operands", layer("LSTM", inputs="", outputs='"", last_h', steps="T")),
        ("spell-out-directions", layer("LSTM", BOTH, steps="T")),
        ("reverse-as-bidirectional", layer("GRU", REVERSE, steps="T")),
        ("drop-default-activations", layer("GRU", 'activations = ["Sigmoid", "Tanh"]', steps="T")),
        ("scan-as-loop", layer("LSTM", f"{BOTH}, clip = 0.9", steps="T")),
    ],
    ids=lambda each: each.split()[0],
)
def test_symbolic_length(rule, text):
    assert_legalizes(text, "caffe2", rule=rule)


def test_symbolic_length_cannot_be_unrolled():
    assert_refused(layer("GRU", steps="T"), "mxnet", "--input-shape")


@pytest.mark.parametrize("target", [*SEVERAL, "opset@13"])
def test_batch_first(target):
    """ONNX Runtime has no such layout, so the same layer in the usual one gives the expected values."""

    usual = as_model(layer("GRU", BOTH, 'w_b, "", h'), 14)
    samples = harness.sample_inputs(usual)
    expected = [
        [y.transpose(2, 0, 1, 3), h.swapaxes(0, 1)] for y, h in harness.run_in_onnxruntime(usual, samples)
    ]
    swapped = [{name: each.swapaxes(0, 1).copy() for name, each in feeds.items()} for feeds in samples]
    text = layer("GRU", f"{BOTH}, layout = 1", 'w_b, "", h')
    rule = None if target == "mxnet" else "sequence-axis-first"
    assert_legalizes(text, target, opset=14, rule=rule, samples=swapped, expected=expected)


def test_zero_peepholes():
    text = f"""
        g (float[T,2,4] x, float[1,4,4] w, float[1,4,1] w_r) => (float[T,1,2,1] y) <float[1,3] p = {{0, 0, 0}}> {{
            y = LSTM<hidden_size = 1>(x, w, w_r, {'"", ' * 4}p)
        }}"""
    assert_legalizes(text, "caffe2", rule="drop-zero-peepholes")


def test_shared_and_computed_weights():
    text = """
        g (float[T,N,5] x, float[1,15,5] w) => (float[T,1,N,5] y, float[1,N,5] h) {
            r = Tanh(w)
            y = GRU<hidden_size = 5>(x, w, w)
            all, h = GRU<hidden_size = 5>(x, w, r)
        }"""
    assert_legalizes(text, "caffe2", rule="store-recurrent-weights")


def test_weights_that_arrive_at_run_time():
    assert_legalizes(layer("GRU").replace("w_r", "r"), "caffe2", rule="recurrence-by-steps")


def test_layer_inside_a_branch():
    text = """
        g (float[3,N,5] x, bool c, float[1,15,5] w, float[1,15,5] w_r, float[1,N,5] h) => (float[1,N,5] y) {
            y = If(c) <
                then_branch = yes () => (float[1,N,5] a) { all, a = GRU<hidden_size = 5>(x, w, w_r, "", "", h) },
                else_branch = no () => (float[1,N,5] b) { b = Neg(h) }
            >
        }"""
    assert_legalizes(text, "caffe2", opset=13, rule="nested-recurrence-by-steps")
