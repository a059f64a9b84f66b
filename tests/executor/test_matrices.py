import numpy as np
import pytest

import legalize
from tests.support import as_model, assert_executes


@pytest.mark.parametrize("dtype", ["float", "double", "float16", "int64"])
@pytest.mark.parametrize(
    ("left", "right", "result"),
    [
        ("[N,3,4]", "[4,5]", "[N,3,5]"),
        ("[2,1,3,4]", "[3,4,5]", "[2,3,3,5]"),
        ("[4]", "[2,4,5]", "[2,5]"),
        ("[4]", "[4]", ""),
    ],
)
def test_matmul(dtype, left, right, result):
    assert_executes(f"g ({dtype}{left} x, {dtype}{right} z) => ({dtype}{result} y) {{ y = MatMul(x, z) }}")


@pytest.mark.parametrize("opset", [7, 9, 13])
def test_gemm(opset):
    node = "Gemm<alpha = 0.5, beta = -2.0, transA = 1, transB = 1>(x, w, c)"
    assert_executes(
        f"g (float[3,2] x, float[4,3] w, float[2,1] c) => (float[2,4] y) {{ y = {node} }}", opset=opset
    )


def test_gemm_keeps_leading_axes_and_skips_an_unused_bias():
    text = """g (float[2,4,3] x, float[4,5] z, float[1] c) => (float[2,3,5] y) {
        y = Gemm<transA = 1, beta = 0.0>(x, z, c)
    }"""
    x, z = np.arange(24, dtype=np.float32).reshape(2, 4, 3), np.arange(20, dtype=np.float32).reshape(4, 5)
    (y,) = legalize.run(as_model(text, 29), {"x": x, "z": z, "c": np.float32([np.nan])})
    np.testing.assert_array_equal(y, np.einsum("bkm,kn->bmn", x, z))


def test_grouped_matmul():
    text = """g (float[3,4] x, float[2,5,4] z, int64[3,2] i, float[2,5] c) => (float[3,2,5] y) {
        y = GroupedMatMul<transB = 1>(x, z, i, c)
    }"""
    random = np.random.default_rng(0)
    x, z, c = (random.standard_normal(shape, np.float32) for shape in ((3, 4), (2, 5, 4), (2, 5)))
    i = np.array([[0, 1], [1, 1], [1, 0]])
    (y,) = legalize.run(as_model(text, 29), {"x": x, "z": z, "i": i, "c": c})
    np.testing.assert_allclose(y, np.einsum("mk,msnk->msn", x, z[i]) + c[i], atol=1e-5)


@pytest.mark.parametrize(("equation", "result"), [("...ij, ...jk", "[2,3,3]"), ("bii,bjk->kb", "[3,2]")])
def test_einsum(equation, result):
    node = f'Einsum<equation = "{equation}">(x, z)'
    assert_executes(f"g (float[2,3,3] x, float[2,3,3] z) => (float{result} y) {{ y = {node} }}", opset=12)


def test_det():
    assert_executes("g (float[N,4,4] x) => (float[N] y) { y = Det(x) }", opset=11)
