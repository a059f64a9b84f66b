"""Normalizations."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from legalize._schemas import dtype_of
from legalize.executor.kernels._precision import like, widened
from legalize.executor.registry import Array, kernel


def _rows(x: Array, axis: int) -> Array:
    """A matrix with one row per group of values that are normalized together."""
    return widened(x).reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


def _inverse_rms(rows: Array, epsilon: float) -> Array:
    return np.asarray(1 / np.sqrt((rows[:, None] @ rows[..., None])[:, 0] / rows.shape[1] + epsilon))


def _standardized(rows: Array, epsilon: float) -> tuple[Array, Array, Array]:
    """A new matrix of rows with mean 0 and variance 1, with the old means and inverse deviations."""
    mean = rows.sum(1, keepdims=True) / rows.shape[1]
    y = rows - mean
    inverse = _inverse_rms(y, epsilon)
    y *= inverse
    return y, mean, inverse


def _scale_in_place(y: Array, scale: Array, bias: Array | None = None) -> Array:
    y *= widened(scale)
    if bias is not None:
        y += widened(bias)
    return y


def _from_channel_axis(parameter: Array, x: Array) -> Array:
    """Line a parameter up with axis 1 of the data."""
    return widened(parameter).reshape(parameter.shape + (1,) * (x.ndim - 1 - parameter.ndim))


@kernel("BatchNormalization")
def batch_normalization(
    x: Array,
    *parameters: Array,
    epsilon: float,
    momentum: float,
    training_mode: int = 0,
    is_test: int = 0,
    outputs: int,
    **legacy: object,
) -> tuple[Array, ...]:
    scale, bias, mean, variance = (_from_channel_axis(each, x) for each in parameters)
    running = saved = list(parameters[2:])
    # Before opset 14, asking for the statistics is what turns training on.
    if training_mode or (outputs > 1 and not is_test):
        axes = (0, *range(2, x.ndim))
        mean, variance = (measure(widened(x), axes).reshape(mean.shape) for measure in (np.mean, np.var))
        saved = [like(each.ravel(), x) for each in (mean, 1 / np.sqrt(variance + epsilon))]
        running = [
            like(widened(stored) * momentum + measured.ravel() * (1 - momentum), stored)
            for stored, measured in zip(running, (mean, variance), strict=True)
        ]
    y = _scale_in_place(widened(x) - mean, scale / np.sqrt(variance + epsilon), bias)
    return (like(y, x), *running, *saved)


@kernel("InstanceNormalization")
def instance_normalization(x: Array, scale: Array, bias: Array, *, epsilon: float, **legacy: object) -> Array:
    return group_normalization(x, scale, bias, epsilon=epsilon, num_groups=x.shape[1])


@kernel("GroupNormalization", since=21)
def group_normalization(
    x: Array, scale: Array, bias: Array, *, epsilon: float, num_groups: int, stash_type: int = 1
) -> Array:
    rows = widened(x).reshape(x.shape[0] * num_groups, math.prod(x.shape[1:]) // num_groups)
    y = _standardized(rows, epsilon)[0].reshape(x.shape)
    return like(_scale_in_place(y, _from_channel_axis(scale, x), _from_channel_axis(bias, x)), x)


@kernel("GroupNormalization")
def group_normalization_scaled_by_group(
    x: Array, scale: Array, bias: Array, *, epsilon: float, num_groups: int
) -> Array:
    scale, bias = (each.repeat(x.shape[1] // each.size) for each in (scale, bias))
    return group_normalization(x, scale, bias, epsilon=epsilon, num_groups=num_groups)


@kernel("LayerNormalization")
def layer_normalization(
    x: Array, scale: Array, bias: Array | None = None, *, axis: int, epsilon: float, stash_type: int
) -> tuple[Array, ...]:
    y, *statistics = _standardized(_rows(x, axis), epsilon)
    kept = x.shape[:axis] + (1,) * len(x.shape[axis:])
    return (
        like(_scale_in_place(y.reshape(x.shape), scale, bias), x),
        *(each.reshape(kept).astype(dtype_of(stash_type), copy=False) for each in statistics),
    )


@kernel("RMSNormalization")
def rms_normalization(x: Array, scale: Array, *, axis: int, epsilon: float, stash_type: int) -> Array:
    rows = _rows(x, axis)
    return like(_scale_in_place((rows * _inverse_rms(rows, epsilon)).reshape(x.shape), scale), scale)


@kernel("LpNormalization")
def lp_normalization(x: Array, *, axis: int, p: int) -> Array:
    wide = widened(x)
    norm = np.linalg.norm(wide, p, axis, keepdims=True)
    return like(np.divide(wide, norm, out=np.zeros_like(wide), where=norm != 0), x)


@kernel("MeanVarianceNormalization")
def mean_variance_normalization(x: Array, *, axes: Sequence[int], epsilon: float = 1e-9) -> Array:
    wide, chosen = widened(x), tuple(axes) or None
    return like((wide - wide.mean(chosen, keepdims=True)) / (wide.std(chosen, keepdims=True) + epsilon), x)
