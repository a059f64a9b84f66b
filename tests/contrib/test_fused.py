"""The products and activations that ONNX Runtime fuses."""

import pytest

from tests.contrib.checks import BACKENDS, assert_rewritten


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
