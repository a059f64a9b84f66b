"""ONNX Runtime's quantized ops. The scales put no value on a tie, where its kernels go either way."""

import numpy as np
import onnx
import pytest

import legalize
from tests import harness, scoring
from tests.contrib.checks import BACKENDS, assert_rewritten, model_of
from tests.support import assert_executes, assert_legalizes, assert_refused

CONSTANTS = """float s = {0.0213}, float t = {0.0371}, float u = {0.00391}, float[3] c = {0.0113, 0.0207, 0.0049},
    Q z = {9}, Q o = {3}, int8[3] zeros = {0, 0, 0}, int32[3] bias = {500, -700, 90},
    int8[4,3] m = {1, -20, 57, 4, -58, 6, 33, 0, -9, 12, 41, -37}, int8[3,2,1,1] k = {27, -41, -22, 56, 5, 19}"""


def quantized(inputs, output, node, dtype="uint8"):
    names = set(node.replace("(", " ").replace(")", " ").replace(",", " ").split())
    constants = [each.strip(" ,\n") + "}" for each in CONSTANTS.split("}")[:-1]]
    used = ", ".join(each for each in constants if each.split()[1] in names)
    text = f"g ({inputs}) => ({output} y) <{used}> {{ y = com.microsoft.{node} }}"
    return text.replace("Q[", f"{dtype}[").replace("Q ", f"{dtype} ")


def test_case_is_right_on_its_targets():
    path = harness.CASES / "published/qlinear_add.onnxtxt"
    for target in scoring.targets_of(path):
        assert_legalizes(scoring.load_case(path).model, target)


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.parametrize(
    ("inputs", "output", "node"),
    [
        ("Q[2,3] x, Q[3] v", "Q[2,3]", "QLinearAdd(x, s, z, v, u, o, t, z)"),
        ("Q[N,3] x, Q[N,1] v", "Q[N,3]", "QLinearMul(x, s, z, v, s, o, t)"),
        ("Q[N,9] x", "Q[N,9]", "QLinearSigmoid(x, s, z, u, o)"),
        ("Q[N,9] x", "Q[N,9]", "QLinearLeakyRelu<alpha = 0.3>(x, s, z, t, z)"),
        ("Q[N,2,3,3] x", "Q[N,2,1,1]", "QLinearGlobalAveragePool(x, s, z, t, o)"),
        ("Q[N,3,3,2] x", "Q[N,1,1,2]", "QLinearGlobalAveragePool<channels_last = 1>(x, s, z, t, o)"),
        (
            "Q[N,2,4,4] x",
            "Q[N,2,2,2]",
            "QLinearAveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1], strides = [2, 2]>(x, s, z, t, o)",
        ),
        ("Q[N,2] x, Q[N,3] v", "Q[N,5]", "QLinearConcat<axis = -1>(t, z, x, s, o, v, t, z)"),
        ("bool[2,3] b, Q[2,3] x, Q[3] v", "Q[2,3]", "QLinearWhere(b, x, s, z, v, u, o, t, z)"),
    ],
)
def test_between_quantizers(inputs, output, node, dtype):
    targets = ["opencv@4.14"] if dtype == "int8" else ["caffe2@1.10"]
    assert_rewritten(quantized(inputs, output, node, dtype), "between-quantizers", targets)


def test_reduce_mean_is_the_global_pool():
    """ONNX Runtime defines it, but has no kernel."""
    mean, pool = (
        model_of(quantized("Q[N,2,3,3] x", "Q[N,2,1,1]", f"{op}(x, s, z, t, o)"))
        for op in ("QLinearReduceMean<axes = [2, 3], keepdims = 1>", "QLinearGlobalAveragePool")
    )
    samples = harness.sample_inputs(pool)
    assert_legalizes(mean, "caffe2@1.10", samples=samples, expected=harness.run_in_onnxruntime(pool, samples))


@pytest.mark.parametrize("opset", [11, 13])
def test_softmax(opset):
    text = quantized("Q[N,3,4] x", "Q[N,3,4]", f"QLinearSoftmax<axis = 1, opset = {opset}>(x, s, z, u, o)")
    assert_rewritten(text, "softmax-between-quantizers", BACKENDS)


def test_convolution_with_channels_last():
    node = "QLinearConv<channels_last = 1>(x, s, z, k, c, zeros, t, o, bias)"
    assert_rewritten(quantized("Q[N,4,5,2] x", "Q[N,4,5,3]", node), "qlinear-conv-as-standard", BACKENDS)


@pytest.mark.parametrize(
    ("inputs", "output", "node", "rule"),
    [
        ("Q[N,4] x", "Q[N,3]", "QGemm(x, s, z, m, c, zeros, bias, t, o)", "qgemm"),
        ("Q[4,2] x", "float[2,3]", "QGemm<alpha = 0.7, transA = 1>(x, s, z, m, c, zeros)", "qgemm"),
        ("Q[4,3] x, Q[2,3] v", "Q[4,2]", "QGemm<transB = 1>(x, s, z, v, u, o, , t, o)", "qgemm"),
        (
            "Q[N,2,4] x",
            "float[N,2,3]",
            "MatMulIntegerToFloat(x, m, s, c, z, zeros, c)",
            "scaled-integer-product",
        ),
        (
            "float[N,2,4] x",
            "float[N,2,3]",
            "DynamicQuantizeMatMul(x, m, c, zeros, c)",
            "dynamically-quantized-product",
        ),
        ("float[N,4] x", "float[N,3]", "DynamicQuantizeMatMul(x, m, s)", "dynamically-quantized-product"),
        ("float[N,3] x", "int8[N,3]", "QuantizeLinear<axis = 1>(x, c, zeros)", "quantize-as-standard"),
        ("Q[N,3] x", "float[N,3]", "DequantizeLinear(x, s, z)", "dequantize-as-standard"),
    ],
)
def test_products_and_conversions(inputs, output, node, rule):
    assert_rewritten(quantized(inputs, output, node), rule)


def test_sixteen_bits_need_no_cast():
    text = """g (float[N,3] x) => (float[N,3] y) <float s = {0.0003}, uint16 z = {30000}> {
        q = com.microsoft.QuantizeLinear(x, s, z) y = com.microsoft.DequantizeLinear(q, s, z) }"""
    assert_rewritten(text, "dequantize-as-standard", BACKENDS)


def with_arrays(text, **arrays):
    model = model_of(text)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(each, name) for name, each in arrays.items())
    return model


def lstm(direction, scales, lengths=""):
    count, random = scales[0], np.random.default_rng(0)
    return with_arrays(
        f"""g (float[3,2,5] x, float[{count},32] w_b, float[{count},2,4] h {", int32[2] n" * bool(lengths)})
            => (float[3,{count},2,4] y, float[{count},2,4] last, float[{count},2,4] cell) {{
            y, last, cell = com.microsoft.DynamicQuantizeLSTM<hidden_size = 4, direction = "{direction}">(
                x, W, R, w_b, {lengths}, h, , , s, z, s, z) }}""",
        W=random.integers(-60, 60, (count, 5, 16), np.int8),
        R=random.integers(-60, 60, (count, 4, 16), np.int8),
        s=random.uniform(0.005, 0.01, scales).astype(np.float32),
        z=np.zeros(scales, np.int8),
    )


@pytest.mark.parametrize(
    ("direction", "scales", "targets"),
    [("forward", [1], BACKENDS), ("bidirectional", [2, 16], ["caffe2@1.10"])],
)
def test_lstm(direction, scales, targets):
    assert_executes(model := lstm(direction, scales))
    for target in targets:
        assert_legalizes(model, target, rule="quantized-lstm-by-steps")


def test_lstm_of_padded_sequences_is_refused():
    assert_refused(lstm("forward", [1], "n"), "caffe2@1.10", "end a sequence early")


@pytest.mark.parametrize("scales", [[], [12]])
def test_attention(scales):
    random = np.random.default_rng(0)
    model = with_arrays(
        """g (uint8[N,3,4] x, int32[N,3] mask, float[12] w) => (float[N,3,4] y) <float s = {0.01}, uint8 z = {120}> {
            y = com.microsoft.QAttention<num_heads = 2>(x, W, w, s, t, mask, z, o) }""",
        W=random.integers(-60, 60, (4, 12), np.int8),
        t=random.uniform(0.005, 0.01, scales).astype(np.float32),
        o=np.zeros(scales, np.int8),
    )
    assert_executes(model)
    assert_legalizes(model, "caffe2@1.10", rule="attend-in-floats")


def packed_product(bits, zeros, depth=40):
    random, blocks = np.random.default_rng(0), -(-depth // 16)
    arrays = {
        "B": random.integers(0, 256, (3, blocks, 2 * bits), np.uint8),
        "s": random.uniform(0.01, 0.1, 3 * blocks).astype(np.float32),
        "packed": random.integers(0, 256, 3 * -(-blocks * bits // 8), np.uint8),
        "floats": random.uniform(0, 9, 3 * blocks).astype(np.float32),
    }
    return with_arrays(
        f"""g (float[N,2,{depth}] x, float[3] w) => (float[N,2,3] y) {{
            y = com.microsoft.MatMulNBits<K = {depth}, N = 3, bits = {bits}, block_size = 16>(
                x, B, s, {zeros}, , w) }}""",
        **{name: arrays[name] for name in ("B", "s", zeros) if name},
    )


@pytest.mark.parametrize(("bits", "zeros"), [(4, ""), (4, "packed"), (4, "floats"), (8, "packed"), (2, "")])
def test_packed_weight(bits, zeros):
    assert_executes(model := packed_product(bits, zeros))
    assert_legalizes(model, "caffe2@1.10", rule="unpack-weight")


def test_other_widths_are_refused():
    assert_refused(packed_product(3, ""), "caffe2@1.10", "3 bits")


def test_a_wrong_rule_for_a_quantized_op_is_caught():
    @legalize.rule("com.microsoft::QLinearSigmoid")
    def hard(b, node):
        x, s, z, t, o = node.inputs
        return b.QuantizeLinear(b.Mul(b.Sigmoid(b.DequantizeLinear(x, s, z)), 1.004), t, o)

    model = model_of(quantized("Q[N,9] x", "Q[N,9]", "QLinearSigmoid(x, s, z, u, o)"))
    with pytest.raises(legalize.VerificationError, match="hard"):
        legalize.legalize(model, "caffe2@1.10", extra_rules=[hard])
