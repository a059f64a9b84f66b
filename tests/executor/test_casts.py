"""The kernels of casts and of quantized ops, against ONNX Runtime."""

import numpy as np
import pytest

import legalize
from tests.support import as_model, assert_executes

CODES = {"float": 1, "uint8": 2, "int8": 3, "int32": 6, "int64": 7, "bool": 9, "float16": 10, "double": 11}
EXTREMES = np.array([0, 0.3, -1.7, 300, 460, 1e6, -1e6, 1e-4], np.float32)


@pytest.mark.parametrize("source", CODES)
@pytest.mark.parametrize("result", CODES)
def test_cast(source, result):
    assert_executes(f"g ({source}[2,5] posx) => ({result}[2,5] y) {{ y = Cast<to = {CODES[result]}>(posx) }}")


@pytest.mark.parametrize("code", [16, 17, 18, 19, 20])
def test_narrow_floats(code):
    text = f"g (float[8] x) => (float[8] y) {{ n = Cast<to = {code}>(x) y = Cast<to = 1>(n) }}"
    assert_executes(text, opset=21, samples=[{"x": EXTREMES}])


def test_text_to_numbers():
    text = """g (float[3] x) => (float[3] y) {
        t = Constant<value_strings = ["1e-2", "-INF", "7"]>() f = CastLike(t, x) y = Add(x, f) }"""
    assert_executes(text, opset=15)


@pytest.mark.parametrize(
    ("opset", "parameters", "attributes"),
    [
        (10, "float s = {0.02}, uint8 z = {100}", ""),
        (13, "float[3] s = {0.01, 0.02, 0.5}, int8[3] z = {-3, 0, 20}", "<axis = -2>"),
        (
            21,
            "float[1,3,2] s = {0.1, 0.2, 0.3, 0.4, 0.5, 0.6}, int16[1,3,2] z = {1, 2, 3, 4, 5, 6}",
            "<axis = 2, block_size = 3>",
        ),
    ],
)
def test_quantize_and_back(opset, parameters, attributes):
    text = f"""g (float[1,3,5] x) => (float[1,3,5] y) <{parameters}> {{
        q = QuantizeLinear{attributes}(x, s, z) y = DequantizeLinear{attributes}(q, s, z) }}"""
    assert_executes(text, opset=opset)


@pytest.mark.parametrize(
    "text",
    [
        "(float[4,5] x) => (uint8[4,5] y, float s, uint8 z) { y, s, z = DynamicQuantizeLinear(x) }",
        "(uint8[2,4,3] a, uint8[3,2] b, uint8 az, uint8[2] bz) => (int32[2,4,2] y) { y = MatMulInteger(a, b, az, bz) }",
        """(uint8[1,2,4,4] x, uint8[2,1,2,2] k, uint8 z) => (int32[1,2,5,5] y) {
            y = ConvInteger<group = 2, pads = [1, 1, 1, 1]>(x, k, z) }""",
        """(uint8[4,3] a, uint8[3,2] b) => (uint8[4,2] y) <float s = {0.0123}, uint8 z = {10}> {
            y = QLinearMatMul(a, s, z, b, s, z, s, z) }""",
        """(uint8[1,1,4,4] x, uint8[2,1,2,2] k) => (uint8[1,2,3,3] y)
            <float s = {0.0123}, uint8 z = {10}, float[2] ks = {0.01, 0.003}, int32[2] c = {500, -9}> {
            y = QLinearConv(x, s, z, k, ks, z, s, z, c) }""",
    ],
)
def test_integer_ops(text):
    assert_executes(f"g {text}", opset=11)


def test_random_numbers_follow_their_distribution():
    text = """g (float[100,100] x) => (float[100,100] u, float[100,100] n) {
        u = RandomUniformLike<low = 2.0, high = 4.0>(x) n = RandomNormalLike<mean = 1.0, scale = 3.0>(x) }"""
    uniform, normal = legalize.run(as_model(text), {"x": np.zeros((100, 100), np.float32)})
    assert 2 <= uniform.min() < 2.01 < 3.99 < uniform.max() <= 4
    np.testing.assert_allclose([normal.mean(), normal.std()], [1, 3], atol=0.1)
