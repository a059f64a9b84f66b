"""Products and activations as ONNX Runtime fuses them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from legalize.executor.kernels import activations, experimental
from legalize.executor.kernels._precision import like, widened
from legalize.executor.kernels.convolution import conv
from legalize.executor.kernels.erf import gelu
from legalize.executor.kernels.matrices import gemm, matmul
from legalize.executor.registry import Array, kernel

_ACTIVATIONS: Mapping[str, Callable[..., Array]] = {
    "": lambda x: x,
    "Clip": lambda x, alpha, beta: np.clip(x, alpha, beta),
    "Elu": activations.elu,
    "HardSigmoid": activations.hard_sigmoid,
    "HardSwish": activations.hard_swish,
    "LeakyRelu": activations.leaky_relu,
    "ParametricSoftplus": experimental.parametric_softplus,
    "Relu": activations.relu,
    "ScaledTanh": experimental.scaled_tanh,
    "Selu": activations.selu,
    "Sigmoid": activations.sigmoid,
    "Softplus": activations.softplus,
    "Softsign": activations.softsign,
    "Tanh": lambda x: np.tanh(x),
    "ThresholdedRelu": activations.thresholded_relu,
}

kernel("com.microsoft::QuickGelu")(activations.swish)


@kernel("com.microsoft::FusedConv")
def fused_conv(
    x: Array,
    w: Array,
    bias: Array | None = None,
    summand: Array | None = None,
    *,
    activation: str,
    activation_params: Sequence[float] = (),
    **window: Any,
) -> Array:
    y = _biased(conv(widened(x), w, bias, **window), summand)
    return like(_activated(y, activation, dict(zip(("alpha", "beta"), activation_params, strict=False))), x)


@kernel("com.microsoft::FusedGemm")
def fused_gemm(a: Array, b: Array, c: Array | None = None, *, activation: str, **attributes: Any) -> Array:
    own = {name: attributes.pop(name) for name in ("alpha", "beta", "transA", "transB")}
    parameters = {name.removeprefix("activation_"): number for name, number in attributes.items()}
    return like(_activated(gemm(widened(a), b, c, **own), activation, parameters), a)


def _activated(x: Array, activation: str, parameters: Mapping[str, float]) -> Array:
    """ONNX Runtime ignores the parameters that an activation does not take."""
    if activation not in _ACTIVATIONS:
        raise NotImplementedError(f"the activation {activation} is not covered")
    taken = inspect.signature(function := _ACTIVATIONS[activation]).parameters
    return function(x, **{name: number for name, number in parameters.items() if name in taken})


@kernel("com.microsoft::FusedMatMul", "com.microsoft::TransposeMatMul")
def fused_matmul(
    a: Array, b: Array, *, alpha: float, transA: int, transB: int, transBatchA: int = 0, transBatchB: int = 0
) -> Array:
    y = matmul(_arranged(widened(a), transBatchA, transA), _arranged(b, transBatchB, transB))
    return like(y * alpha, a)


def _arranged(x: Array, has_batch_inside: int, is_transposed: int) -> Array:
    if x.ndim < 2:
        return x
    x = np.moveaxis(x, 0, -2) if has_batch_inside else x
    return x.swapaxes(-1, -2) if is_transposed else x


@kernel("com.microsoft::Gelu", "com.microsoft::BiasGelu")
def bias_gelu(x: Array, bias: Array | None = None) -> Array:
    return like(gelu(_biased(x, bias), approximate="none"), x)


@kernel("com.microsoft::FastGelu")
def fast_gelu(x: Array, bias: Array | None = None) -> Array:
    return like(gelu(_biased(x, bias), approximate="tanh"), x)


def _biased(x: Array, bias: Array | None) -> Array:
    return x if bias is None else widened(x) + widened(bias)
