"""The experimental ops that ONNX dropped with opset 10."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from legalize.executor.kernels._precision import like, widened
from legalize.executor.kernels.activations import softplus
from legalize.executor.kernels.movement import slice_
from legalize.executor.registry import Array, kernel

kernel("DynamicSlice")(slice_)


@kernel("Affine")
def affine(x: Array, *, alpha: float, beta: float) -> Array:
    return like(alpha * widened(x) + beta, x)


@kernel("ImageScaler", "Scale")
def image_scaler(x: Array, *, scale: float, bias: Sequence[float] = ()) -> Array:
    y = scale * widened(x)
    return like(y + np.array(bias, y.dtype).reshape(x.shape[1], 1, 1) if bias else y, x)


@kernel("ParametricSoftplus")
def parametric_softplus(x: Array, *, alpha: float, beta: float) -> Array:
    return like(alpha * softplus(beta * widened(x)), x)


@kernel("ScaledTanh")
def scaled_tanh(x: Array, *, alpha: float, beta: float) -> Array:
    return like(alpha * np.tanh(beta * widened(x)), x)


@kernel("Crop")
def crop(x: Array, *, border: Sequence[int], scale: Sequence[int] = ()) -> Array:
    left, top, right, bottom = border
    rows, columns = scale or (x.shape[2] - top - bottom, x.shape[3] - left - right)
    if min(*border, rows, columns) < 0 or top + rows > x.shape[2] or left + columns > x.shape[3]:
        raise ValueError(f"the region does not fit an input of shape {list(x.shape)}")
    return x[:, :, top : top + rows, left : left + columns]
