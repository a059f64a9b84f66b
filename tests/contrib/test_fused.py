"""The products and activations that ONNX Runtime fuses."""

import pytest

from tests.contrib.checks import BACKENDS, assert_rewritten, model_of
from tests.support import assert_refused


@pytest.mark.parametrize(
    ("call", "rule"),
    [
        ("Gelu(x)", "unfuse-gelu"),
        ("BiasGelu(x, w)", "unfuse-gelu"),
        ("FastGelu(x)", "unfuse-gelu"),
        ("FastGelu(x, w)", "unfuse-gelu"),
        ("QuickGelu(x)", "unfuse-quick-gelu"),
        ("QuickGelu<alpha = 1.0>(x)", "unfuse-quick-gelu"),
    ],
)
def test_gelu_family(call, rule):
    text = f"g (float[2,3,4] x, float[4] w) => (float[2,3,4] y) {{ y = com.microsoft.{call} }}"
    assert_rewritten(text, rule, BACKENDS)


CONV = "g (float[N,2,5,5] x, float[4,1,3,3] w, float[4] w_b, float[N,4,3,3] z) => (float[N,4,3,3] y)"


@pytest.mark.parametrize("inputs", ["x, w", "x, w, w_b, z"])
@pytest.mark.parametrize(
    ("activation", "parameters"),
    [
        *((each, "") for each in ("Relu", "Tanh", "Sigmoid", "HardSwish")),
        ("LeakyRelu", "0.3"),
        ("Clip", "-0.5, 0.75"),
        ("HardSigmoid", "0.3, 0.4"),
    ],
)
def test_conv(activation, parameters, inputs):
    attributes = f'activation = "{activation}"' + f", activation_params = [{parameters}]" * bool(parameters)
    call = f"FusedConv<{attributes}, group = 2, strides = [2,2], pads = [1,1,1,1]>({inputs})"
    assert_rewritten(f"{CONV} {{ y = com.microsoft.{call} }}", "unfuse-conv")


def test_unknown_activation_is_refused_by_name():
    call = 'FusedConv<activation = "Cube", group = 2>(x, w)'
    assert_refused(model_of(f"{CONV} {{ y = com.microsoft.{call} }}"), "caffe2@1.10", "activation Cube")


@pytest.mark.parametrize(
    "activation",
    [
        *("Relu", "Tanh", "Sigmoid", "Softplus", "Softsign", "LeakyRelu", "Elu", "ThresholdedRelu"),
        *("HardSigmoid", "Selu", "ScaledTanh", "ParametricSoftplus"),
    ],
)
def test_gemm(activation):
    text = f"""g (float[3,N] x, float[4,3] w, float[4] w_c) => (float[N,4] y) {{
        y = com.microsoft.FusedGemm<transA = 1, transB = 1, alpha = 0.5, beta = 2.0, activation = "{activation}",
            activation_alpha = 0.3, activation_beta = 0.6, activation_gamma = 1.5>(x, w, w_c) }}"""
    assert_rewritten(text, "unfuse-gemm")


@pytest.mark.parametrize(
    ("a", "b", "y", "op"),
    [
        ("N,3,4", "4,5", "N,3,5", "FusedMatMul<alpha = 0.5>"),
        ("2,4,3", "2,5,4", "2,3,5", "FusedMatMul<transA = 1, transB = 1>"),
        ("3,2,6,4", "4,2,6,5", "2,6,3,5", "FusedMatMul<transBatchA = 1, transBatchB = 1>"),
        ("4,2,3", "2,4,5", "2,3,5", "FusedMatMul<transBatchA = 1, transA = 1, alpha = 2.0>"),
        ("4", "5,4", "5", "FusedMatMul<transA = 1, transB = 1>"),
        ("2,3,4", "2,5,4", "2,3,5", "TransposeMatMul<transB = 1, alpha = 0.25>"),
    ],
)
def test_matmul(a, b, y, op):
    text = f"g (float[{a}] a, float[{b}] b) => (float[{y}] y) {{ y = com.microsoft.{op}(a, b) }}"
    assert_rewritten(text, "unfuse-matmul")
