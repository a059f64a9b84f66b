import numpy as np
import pytest

from tests.support import assert_executes


def parameters(shape):
    return ", ".join(f"float{shape} {name}" for name in ("w_scale", "w_bias", "w_mean", "posw"))


@pytest.mark.parametrize(
    ("opset", "attributes", "shape"),
    [(7, "", "[3]"), (7, "<spatial = 0>", "[3,4]"), (9, "", "[3]"), (15, "", "[3]")],
)
def test_batch_norm_uses_the_stored_statistics(opset, attributes, shape):
    node = f"BatchNormalization{attributes}(x, w_scale, w_bias, w_mean, posw)"
    assert_executes(
        f"g (float[N,3,4] x, {parameters(shape)}) => (float[N,3,4] y) {{ y = {node} }}", opset=opset
    )


def test_batch_norm_in_training():
    text = f"""g (float[2,3,4] x, {parameters("[3]")}) => (float[2,3,4] y, float[3] m, float[3] v) {{
        y, m, v = BatchNormalization<training_mode = 1, momentum = 0.75>(x, w_scale, w_bias, w_mean, posw)
    }}"""
    assert_executes(text, opset=15, samples=[{"x": np.arange(24, dtype=np.float32).reshape(2, 3, 4) ** 2}])


@pytest.mark.parametrize("dtype", ["float", "float16"])
@pytest.mark.parametrize(
    ("opset", "shape", "node"),
    [
        (9, "[4]", "InstanceNormalization<epsilon = 0.01>(x, w_scale, w_bias)"),
        (21, "[4]", "GroupNormalization<num_groups = 2>(x, w_scale, w_bias)"),
        (17, "[3,5]", "LayerNormalization<axis = 2>(x, w_scale, w_bias)"),
        (17, "[5]", "LayerNormalization(x, w_scale)"),
        (23, "[3,5]", "RMSNormalization<axis = -2>(x, w_scale)"),
    ],
)
def test_scaled_normalizations(dtype, opset, shape, node):
    inputs = f"{dtype}[N,4,3,5] x, {dtype}{shape} w_scale, {dtype}{shape} w_bias"
    assert_executes(f"g ({inputs}) => ({dtype}[N,4,3,5] y) {{ y = {node} }}", opset=opset)


def test_layer_norm_statistics():
    text = """g (float[2,3,4] x, float[3,4] w) => (float[2,3,4] y, float[2,1,1] m, float[2,1,1] r) {
        y, m, r = LayerNormalization<axis = 1>(x, w)
    }"""
    assert_executes(text, opset=17)


@pytest.mark.parametrize("p", [1, 2])
def test_lp_normalization_leaves_zeros(p):
    text = f"g (float[2,2] x) => (float[2,2] y) {{ y = LpNormalization<axis = 0, p = {p}>(x) }}"
    assert_executes(text, samples=[{"x": np.float32([[0, -3], [0, 4]])}])


def test_mean_variance_normalization():
    assert_executes(
        "g (float[2,3,4,2] x) => (float[2,3,4,2] y) { y = MeanVarianceNormalization(x) }", opset=13
    )
