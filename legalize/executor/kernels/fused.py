"""Products and activations as ONNX Runtime fuses them."""

from __future__ import annotations

from legalize.executor.kernels._precision import like, widened
from legalize.executor.kernels.activations import swish
from legalize.executor.kernels.erf import gelu
from legalize.executor.registry import Array, kernel

kernel("com.microsoft::QuickGelu")(swish)


@kernel("com.microsoft::Gelu", "com.microsoft::BiasGelu")
def bias_gelu(x: Array, bias: Array | None = None) -> Array:
    return like(gelu(_biased(x, bias), approximate="none"), x)


@kernel("com.microsoft::FastGelu")
def fast_gelu(x: Array, bias: Array | None = None) -> Array:
    return like(gelu(_biased(x, bias), approximate="tanh"), x)


def _biased(x: Array, bias: Array | None) -> Array:
    return x if bias is None else widened(x) + widened(bias)
