"""Quantized ops, and random numbers."""

import numpy as np
import onnx
import pytest

import legalize
from tests import harness
from tests.support import as_model, assert_legalizes, need_backend

WITH_CASTS = ["mxnet@1.9", "caffe2"]
PER_TENSOR = "float s = {0.02}, uint8 z = {100}"
PER_AXIS = "float[3] s = {0.01, 0.02, 0.5}, int8[3] z = {-3, 0, 20}"


@pytest.mark.parametrize("target", ["mxnet", "caffe2", "opset@9", "opset@11"])
@pytest.mark.parametrize("parameters", [PER_TENSOR, PER_AXIS])
def test_pair_needs_no_cast(parameters, target):
    text = f"""g (float[N,3,2] x) => (float[N,3,2] y) <{parameters}> {{
        q = QuantizeLinear(x, s, z) i = Identity(q) y = DequantizeLinear(i, s, z) }}"""
    model = assert_legalizes(text, target, opset=13).model
    assert "Cast" not in {node.op_type for node in model.graph.node}


@pytest.mark.parametrize("target", WITH_CASTS)
def test_quantized_interface(target):
    text = f"g (float[N,3] x) => (int8[N,3] y) <{PER_AXIS}> {{ y = QuantizeLinear(x, s, z) }}"
    assert_legalizes(text, target, opset=13, rule="quantize")
    text = """g (uint8[2,3] x, float[2] poss, uint8[2] z) => (float[2,3] y) {
        y = DequantizeLinear<axis = 0>(x, poss, z)
    }"""
    assert_legalizes(text, target, opset=13, rule="dequantize")


@pytest.mark.parametrize("target", ["mxnet", "caffe2", "opset@13"])
def test_blocks_of_int4_weights(target):
    model = as_model(
        """g (float[N,5] x, float[2,2] posw) => (float[N,2] y) {
            w = DequantizeLinear<axis = 0, block_size = 3>(q, posw) y = MatMul(x, w) }""",
        21,
    )
    model.graph.initializer.append(onnx.helper.make_tensor("q", onnx.TensorProto.INT4, [5, 2], range(-8, 2)))
    assert [node.op_type for node in assert_legalizes(model, target).model.graph.node] == ["MatMul"]


@pytest.mark.parametrize("reader", ["Gather(d, i)", "Add(d, e)"])
@pytest.mark.parametrize("levels", ["q", "stored"])
def test_returned_tensor_that_a_quantized_op_reads(levels, reader):
    text = f"""g (uint8[2,2] q) => (float[2,2] d, uint8[2,2] y, float[2,2] n)
        <{PER_TENSOR}, uint8[2,2] stored = {{1, 90, 120, 200}}, int64[2] i = {{1, 0}}> {{
        d = DequantizeLinear({levels}, s, z) e = DequantizeLinear(q, s, z) r = {reader} y = QuantizeLinear(r, s, z)
        f = DequantizeLinear(q, s, z) n = Neg(f) }}"""
    assert assert_legalizes(text, "opset@13", opset=13).report.changed


def test_sums_that_onnxruntime_may_cut_off_are_a_caveat():
    caveats = legalize.legalize(as_model(DYNAMIC, 11), "caffe2").report.caveats
    assert any("without VNNI" in each for each in caveats)


DYNAMIC = """g (float[N,3] x) => (float[N,2] y) <int8[3,2] w = {1, -20, 127, 4, -128, 6}, int8 wz = {3}> {
    q, s, z = DynamicQuantizeLinear(x) p = MatMulInteger(q, w, z, wz) f = Cast<to = 1>(p) y = Mul(f, s) }"""


@pytest.mark.parametrize("target", ["mxnet", "caffe2"])
def test_dynamically_quantized_product(target):
    model = as_model(DYNAMIC, 11)
    rule = "integer-product-as-floats" if target == "mxnet" else "integer-product"
    assert_legalizes(
        model, target, rule=rule, samples=[*harness.sample_inputs(model), {"x": np.zeros((2, 3), np.float32)}]
    )


@pytest.mark.parametrize("target", WITH_CASTS)
@pytest.mark.parametrize(
    ("rule", "text"),
    [
        (
            "dynamic-quantize",
            "(float[N,3] x) => (uint8[N,3] y, float s, uint8 z) { y, s, z = DynamicQuantizeLinear(x) }",
        ),
        (
            "integer-product",
            "(uint8[N,3] x, uint8[3,2] v) => (int32[N,2] y) <uint8 z = {7}> { y = MatMulInteger(x, v, z) }",
        ),
        (
            "integer-product",
            """(uint8[N,1,3,3] x) => (int32[N,1,4,4] y) <uint8[1,1,2,2] w = {1, 200, 3, 4}, uint8 z = {9}> {
                y = ConvInteger<pads = [1, 1, 1, 1]>(x, w, z, z) }""",
        ),
        (
            "qlinear-matmul",
            f"""(uint8[N,2] x) => (uint8[N,2] y) <{PER_TENSOR}, uint8[2,2] w = {{90, 120, 101, 77}}> {{
                y = QLinearMatMul(x, s, z, w, s, z, s, z) }}""",
        ),
        (
            "qlinear-conv",
            f"""(uint8[N,1,3,3] x) => (uint8[N,2,3,3] y)
                <{PER_TENSOR}, uint8[2,1,1,1] w = {{90, 121}}, float[2] ws = {{0.031, 0.017}},
                int32[2] b = {{50, -70}}> {{
                y = QLinearConv(x, s, z, w, ws, z, s, z, b) }}""",
        ),
    ],
)
def test_integer_products(rule, text, target):
    assert_legalizes(f"g {text}", target, opset=11, rule=rule)


@pytest.mark.parametrize(
    ("node", "backend", "rule", "mean", "deviation"),
    [
        ("RandomUniformLike<low = 1.0, high = 3.0>(x)", "mxnet@1.3", "draw-uniform", 2, 3**-0.5),
        ("RandomUniformLike<low = 1.0, high = 3.0>(x)", "caffe2@1.10", "draw-uniform", 2, 3**-0.5),
        ("RandomNormalLike<mean = 1.0, scale = 2.0>(x)", "mxnet@1.4", "box-muller", 1, 2),
        ("RandomNormalLike<mean = 1.0, scale = 2.0>(x)", "mxnet@1.9", "draw-normal", 1, 2),
        ("RandomNormalLike<mean = 1.0, scale = 2.0>(x)", "caffe2@1.0", "draw-normal", 1, 2),
        ("Bernoulli(x)", "mxnet@1.3", "bernoulli", 0.25, 0.1875**0.5),
    ],
)
def test_distribution(node, backend, rule, mean, deviation):
    result = legalize.legalize(
        as_model(f"g (float[200,200] x) => (float[200,200] y) {{ y = {node} }}", 15), backend
    )
    assert any(rule in each.rules for each in result.report.passes)
    assert result.report.verdict != "matched"
    need_backend(backend)
    outcome = harness.run_on(backend, result.model, [{"x": np.full((200, 200), 0.25, np.float32)}])
    drawn = outcome.outputs[0][0]
    np.testing.assert_allclose([drawn.mean(), drawn.std()], [mean, deviation], atol=0.06)


def test_quantized_table_of_many_rows():
    text = """g (int64[2,3] ids) => (float[2,3,512] y) <float s = {0.1}> {
        e = Gather(T, ids) y = DequantizeLinear(e, s) }"""
    model, table = as_model(text, 11), np.random.default_rng(0).integers(0, 256, (8200, 512), np.uint8)
    model.graph.initializer.append(onnx.numpy_helper.from_array(table, "T"))
    assert_legalizes(model, "opencv@4.14")


def test_quantized_table_and_pool_need_no_cast():
    text = """g (int64[N] ids, float[N,1,4,4] x) => (float[N,2] y, float[N,1,2,2] z)
        <int8[3,2] table = {1, -2, 100, -128, 127, 0}, float s = {0.05}, uint8 zero = {128}> {
        rows = Gather(table, ids)
        y = DequantizeLinear(rows, s)
        q = QuantizeLinear(x, s, zero)
        pooled = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(q)
        z = DequantizeLinear(pooled, s, zero)
    }"""
    assert_legalizes(text, "mxnet", opset=13, rule="dequantize")
