"""The normalizations: mending the two that old targets have, and writing out the rest."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from legalize._schemas import dtype_of
from legalize.ir.builder import Builder
from legalize.ir.decline import require
from legalize.ir.faults import (
    OPERATOR,
    OPSET,
)
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import product
from legalize.passes.reduction._axes import at_least_float32, plain_reshape
from legalize.rewrite.rules import Pass

PASS = Pass("normalization", "Write normalizations in forms that the target computes correctly")

_SCALED_BY_CHANNEL_SINCE = 21
"""Before it, GroupNormalization has one scale and bias per group."""
_HARMLESS_OFFSET = 64
"""A mean that is farther from 0, in units of the result, must be subtracted first or it cancels digits."""


@PASS.rule("BatchNormalization", fixes=OPSET)
def batch_norm_in_one_type(b: Builder, node: Node) -> Value:
    """Bring the data and parameters to the widest of their types: before opset 15 they must agree."""
    dtypes = {value.dtype for value in node.inputs}
    require(len(dtypes) > 1 and b.model.opset < 15 and not _is_training(node))
    widest = np.float64 if np.dtype(np.float64) in dtypes else np.float32
    y = b.BatchNormalization(*(b.cast(value, widest) for value in node.inputs), epsilon=node.attr("epsilon"))
    return b.cast(y, node.output.dtype)


@PASS.rule("BatchNormalization", fixes=OPERATOR)
def batch_norm_as_scale_and_shift(b: Builder, node: Node) -> Value:
    """Work out one factor and one offset for each channel from constant parameters."""
    x = node.inputs[0]
    require(x.dtype == np.float32 and not _is_training(node))
    scale, bias, mean, variance = (each.array().astype(np.float64) for each in node.inputs[1:])
    with np.errstate(all="ignore"):
        factor = scale / np.sqrt(variance + node.attr("epsilon"))
        require((np.abs(mean * factor) <= _HARMLESS_OFFSET).all())
    parameters = (b.constant(each, x.dtype) for each in (factor, bias - mean * factor))
    factors, offsets = (_by_channel(b, each, x) for each in parameters)
    return b.Add(b.Mul(x, factors), offsets)


@PASS.rule("BatchNormalization")
def expand_batch_norm(b: Builder, node: Node) -> list[Value]:
    """`(x - mean) * scale / sqrt(variance + epsilon) + bias`, with the batch's own statistics when training."""
    x = at_least_float32(b, node.inputs[0])
    scale, bias, mean, variance = (_by_channel(b, b.cast(each, x.dtype), x) for each in node.inputs[1:])
    running = []
    if _is_training(node):
        require(node.attr("spatial", 1), "training with statistics per position is not covered")
        centered, mean = subtract_mean(b, x, axes := [0, *range(2, x.rank)])
        variance = _mean_square(b, centered, axes)
        running = [
            _moved_towards(b, node, *pair) for pair in zip(node.inputs[3:], (mean, variance), strict=True)
        ]
    else:
        centered = b.Sub(x, mean)
    factor = b.Div(scale, b.Sqrt(b.Add(variance, node.attr("epsilon"))))
    return [b.cast(b.Add(b.Mul(centered, factor), bias), node.output.dtype), *running]


def _is_training(node: Node) -> bool:
    """Before opset 14, asking for the statistics is what turns training on."""
    by_outputs = any(value.name for value in node.outputs[1:]) and not node.attr("is_test", 0)
    return bool(node.attr("training_mode", by_outputs))


def _moved_towards(b: Builder, node: Node, stored: Value, measured: Value) -> Value:
    momentum, measured = node.attr("momentum"), b.cast(b.reshape(measured, stored.shape), stored.dtype)
    return b.Add(b.Mul(stored, momentum), b.Mul(measured, 1 - momentum))


@PASS.rule("InstanceNormalization")
def expand_instance_norm(b: Builder, node: Node) -> Value:
    """Standardize each channel of each sample, then scale and shift."""
    x, scale, bias = node.inputs
    y = b.cast(_standardized(b, node, at_least_float32(b, x), range(2, x.rank)), x.dtype)
    return b.Add(b.Mul(y, _by_channel(b, scale, x)), _by_channel(b, bias, x))


@PASS.rule("GroupNormalization")
def groups_as_instances(b: Builder, node: Node) -> Value:
    """Reshape each group into one channel for InstanceNormalization."""
    x, groups = at_least_float32(b, node.inputs[0]), node.attr("num_groups")
    require(x.dtype == np.float32 and x.rank >= 3)
    merged = plain_reshape(
        b, x, [x.shape[0], groups, x.shape[1] // groups * product(x.shape[2:-1]), x.shape[-1]]
    )
    y = b.InstanceNormalization(merged, np.ones(groups), np.zeros(groups), epsilon=node.attr("epsilon"))
    return _scaled_groups(b, node, plain_reshape(b, y, x.shape))


@PASS.rule("GroupNormalization")
def expand_group_norm(b: Builder, node: Node) -> Value:
    """Split the channels into groups and standardize each, leaving symbolic sizes where they are."""
    x, groups = at_least_float32(b, node.inputs[0]), node.attr("num_groups")
    spaced = b.unsqueeze(x, [1])  # Reshape can only copy a size that stays at its position
    grouped = b.reshape(spaced, [x.shape[0], groups, x.shape[1] // groups, *x.shape[2:]])
    y = _standardized(b, node, grouped, range(2, grouped.rank))
    return _scaled_groups(b, node, b.squeeze(b.reshape(y, spaced.shape), [1]))


def _scaled_groups(b: Builder, node: Node, y: Value) -> Value:
    x, scale, bias = node.inputs
    if node.version < _SCALED_BY_CHANNEL_SINCE:
        channels = int(x.shape[1])
        group_of_channel = np.arange(channels) // (channels // node.attr("num_groups"))
        scale, bias = b.Gather(scale, group_of_channel), b.Gather(bias, group_of_channel)
    return b.Add(b.Mul(b.cast(y, x.dtype), _by_channel(b, scale, x)), _by_channel(b, bias, x))


@PASS.rule("LayerNormalization")
def expand_layer_norm(b: Builder, node: Node) -> list[Value]:
    """Standardize over the last axes, then scale and shift."""
    (x, scale), bias, axes = node.inputs[:2], node.input("B"), _last_axes(node)
    centered, mean = subtract_mean(b, at_least_float32(b, x), axes)
    deviation = root_mean_square(b, node, centered, axes)
    y = b.Mul(b.cast(b.Div(centered, deviation), x.dtype), scale)
    statistics = [b.cast(each, dtype_of(node.attr("stash_type"))) for each in (mean, b.Reciprocal(deviation))]
    return [y if bias is None else b.Add(y, bias), *statistics]


@PASS.rule("RMSNormalization")
def expand_rms_norm(b: Builder, node: Node) -> Value:
    """Divide by the root mean square over the last axes, then scale."""
    x, scale = at_least_float32(b, node.inputs[0]), node.inputs[1]
    return b.Mul(b.cast(b.Div(x, root_mean_square(b, node, x, _last_axes(node))), scale.dtype), scale)


@PASS.rule("LpNormalization")
def divide_by_norm(b: Builder, node: Node) -> Value:
    """Divide by the norm, or by 1 where the norm is 0."""
    require(node.attr("p") in (1, 2), "ONNX only defines it for a p of 1 or 2")
    x = at_least_float32(b, node.inputs[0])
    norm = (b.ReduceL1 if node.attr("p") == 1 else b.ReduceL2)(x, axes=[node.attr("axis")], keepdims=1)
    return b.cast(b.Div(x, b.Add(norm, b.Sub(1, b.Sign(norm)))), node.output.dtype)


@PASS.rule("MeanVarianceNormalization")
def expand_mean_variance_norm(b: Builder, node: Node) -> Value:
    """`(x - mean) / (sqrt(variance) + epsilon)`."""
    x = at_least_float32(b, node.inputs[0])
    axes = node.ints("axes") or range(x.rank)
    centered = subtract_mean(b, x, axes)[0]
    deviation = b.Add(b.Sqrt(_mean_square(b, centered, axes)), node.attr("epsilon", 1e-9))
    return b.cast(b.Div(centered, deviation), node.output.dtype)


def _last_axes(node: Node) -> range:
    axis = node.attr("axis")
    return range(axis, 0 if axis < 0 else node.inputs[0].rank)


def _by_channel(b: Builder, parameter: Value, x: Value) -> Value:
    """Line a parameter up with axis 1 of the data."""
    return b.unsqueeze(parameter, range(parameter.rank, x.rank - 1))


def subtract_mean(b: Builder, x: Value, axes: Sequence[int]) -> tuple[Value, Value]:
    """The differences from the mean, and the mean."""
    mean = b.ReduceMean(x, axes=list(axes), keepdims=1)
    return b.Sub(x, mean), mean


def _mean_square(b: Builder, x: Value, axes: Sequence[int]) -> Value:
    return b.ReduceMean(b.Mul(x, x), axes=list(axes), keepdims=1)


def root_mean_square(b: Builder, node: Node, x: Value, axes: Sequence[int]) -> Value:
    return b.Sqrt(b.Add(_mean_square(b, x, axes), node.attr("epsilon")))


def _standardized(b: Builder, node: Node, x: Value, axes: Sequence[int]) -> Value:
    centered = subtract_mean(b, x, axes)[0]
    return b.Div(centered, root_mean_square(b, node, centered, axes))
