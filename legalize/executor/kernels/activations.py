"""Activation functions, and Dropout."""

from __future__ import annotations

import numpy as np

from legalize.executor.registry import Array, kernel


def _like(x: Array, result: Array) -> Array:
    """bfloat16 does not keep its dtype when it meets a Python number."""
    return np.asarray(result, x.dtype)


@kernel("Relu")
def relu(x: Array, *, consumed_inputs: object = None) -> Array:
    return np.asarray(np.maximum(x, x.dtype.type(0)))


@kernel("LeakyRelu")
def leaky_relu(x: Array, *, alpha: float, consumed_inputs: object = None) -> Array:
    scaled = _like(x, x * alpha)
    return np.maximum(x, scaled, out=scaled) if 0 < alpha <= 1 else np.where(x < 0, scaled, x)


@kernel("PRelu", since=7)
def prelu(x: Array, slope: Array) -> Array:
    if np.broadcast_shapes(x.shape, slope.shape) != x.shape:
        raise ValueError(f"a slope of shape {list(slope.shape)} cannot be broadcast to {list(x.shape)}")
    return np.where(x < 0, x * slope, x)


@kernel("PRelu")
def prelu_per_channel(x: Array, slope: Array, *, consumed_inputs: object = None) -> Array:
    """Before opset 7, a list of slopes has one for each channel."""
    if slope.ndim == 1 and x.ndim > 2 and slope.size == x.shape[1]:
        slope = slope.reshape(-1, *[1] * (x.ndim - 2))
    return prelu(x, slope.reshape(()) if slope.size == 1 else slope)


@kernel("ThresholdedRelu")
def thresholded_relu(x: Array, *, alpha: float) -> Array:
    return np.where(x > alpha, x, x.dtype.type(0))


@kernel("Elu")
def elu(x: Array, *, alpha: float, consumed_inputs: object = None) -> Array:
    return _like(x, np.maximum(x, 0) + alpha * np.expm1(np.minimum(x, 0)))


@kernel("Selu")
def selu(x: Array, *, alpha: float, gamma: float, consumed_inputs: object = None) -> Array:
    return _like(x, gamma * elu(x, alpha=alpha))


@kernel("Celu")
def celu(x: Array, *, alpha: float) -> Array:
    return _like(x, np.maximum(x, 0) + np.minimum(alpha * np.expm1(x / alpha), 0))


@kernel("Shrink")
def shrink(x: Array, *, bias: float, lambd: float) -> Array:
    return _like(x, np.where(x < -lambd, x + bias, np.where(x > lambd, x - bias, 0)))


@kernel("Sigmoid")
def sigmoid(x: Array, *, consumed_inputs: object = None) -> Array:
    result = np.asarray(np.negative(x, dtype=np.float32 if x.itemsize < 4 else x.dtype))
    np.exp(result, out=result)
    result += 1
    return _like(x, np.divide(1, result, out=result))


@kernel("HardSigmoid")
def hard_sigmoid(x: Array, *, alpha: float, beta: float, consumed_inputs: object = None) -> Array:
    result = np.asarray(x * alpha)
    result += beta
    return _like(x, np.clip(result, 0, 1, out=result))


@kernel("HardSwish")
def hard_swish(x: Array) -> Array:
    result = hard_sigmoid(x, alpha=1 / 6, beta=0.5)
    result *= x
    return result


@kernel("Swish")
def swish(x: Array, *, alpha: float) -> Array:
    result = sigmoid(x if alpha == 1 else _like(x, x * alpha))
    result *= x
    return result


@kernel("SwiGLU")
def swiglu(gate: Array, x: Array, *, alpha: float) -> Array:
    return _like(x, swish(gate, alpha=alpha) * x)


@kernel("Softplus")
def softplus(x: Array) -> Array:
    return _like(x, np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))))


@kernel("Softsign")
def softsign(x: Array) -> Array:
    return _like(x, x / (1 + np.abs(x)))


@kernel("Mish")
def mish(x: Array) -> Array:
    return _like(x, x * np.tanh(softplus(x)))


@kernel("Dropout")
def dropout(
    x: Array, *, ratio: float, is_test: int = 1, consumed_inputs: object = None
) -> tuple[Array, Array]:
    """Runtimes ignore `is_test`, which old exporters left at 0 in models meant for inference."""
    return x, np.broadcast_to(x.dtype.type(1), x.shape)


@kernel("Dropout", since=10)
def dropout_with_bool_mask(
    x: Array, ratio: Array | float | None = None, training_mode: Array | None = None, *, seed: int = 0
) -> tuple[Array, Array]:
    if training_mode is not None and training_mode.any() and (ratio is None or np.any(ratio)):
        raise NotImplementedError("Dropout is random in training mode")
    return x, np.broadcast_to(True, x.shape)
