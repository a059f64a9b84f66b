"""ONNX Runtime's layer normalizations, with the sums and embeddings that it fuses into them."""

from __future__ import annotations

from functools import reduce

import numpy as np

from legalize.ir.builder import Builder
from legalize.ir.graph import Node, Value
from legalize.passes.reduction._axes import at_least_float32
from legalize.passes.reduction.normalization import root_mean_square, subtract_mean
from legalize.rewrite.rules import Pass

PASS = Pass("fused-normalization", "Take apart the layer normalizations that ONNX Runtime fused")


@PASS.rule("SimplifiedLayerNormalization")
def simplified_as_rms_norm(b: Builder, node: Node) -> list[Value]:
    """It is what ONNX calls RMSNormalization."""
    (x, scale), axis = node.inputs, node.attr("axis")
    y = b.RMSNormalization(x, scale, axis=axis, epsilon=node.attr("epsilon"))
    return [y, _statistics(b, node, x, axis, is_centered=False)[1]]


@PASS.rule("com.microsoft::SkipLayerNormalization", "com.microsoft::SkipSimplifiedLayerNormalization")
def unfuse_skip_norm(b: Builder, node: Node) -> list[Value]:
    """Add the skip connection and the bias, then normalize the sum."""
    total = _sum(b, *node.inputs[:2], node.input("bias"))
    is_centered = node.op == "SkipLayerNormalization"
    y = _normalized(b, node, total, is_centered)
    return [y, *_statistics(b, node, total, -1, is_centered), b.cast(total, y.dtype)]


@PASS.rule("com.microsoft::EmbedLayerNormalization")
def unfuse_embedding(b: Builder, node: Node) -> list[Value]:
    """Look up and add the embeddings, normalize the sum, and count the ones in each row of the mask."""
    ids, segment_ids, words, positions, segments = node.inputs[:5]
    (batch, length), position_ids, mask = ids.shape, node.input("position_ids"), node.input("mask")
    total = _sum(
        b,
        b.Gather(words, ids),
        b.Gather(positions, position_ids) if position_ids else b.slice(positions, 0, 0, length),
        None if segments.absent or segment_ids.absent else b.Gather(segments, segment_ids),
    )
    if mask:
        ones = b.Relu(b.Sub(1.0, b.Abs(b.Sub(b.cast(mask, np.float32), 1.0))))
        lengths = b.cast(b.ReduceSum(ones, axes=[1], keepdims=0), np.int32)
    else:
        lengths = b.Expand(b.constant([0], np.int32), [batch])
    return [_normalized(b, node, total, is_centered=True), lengths, b.cast(total, words.dtype)]


def _sum(b: Builder, *terms: Value | None) -> Value:
    """The sum is not rounded to half precision before it is normalized."""
    return reduce(b.Add, [at_least_float32(b, each) for each in terms if each])


def _normalized(b: Builder, node: Node, x: Value, is_centered: bool) -> Value:
    parameters = [b.cast(each, x.dtype) for name in ("gamma", "beta") if (each := node.input(name))]
    normalize = b.LayerNormalization if is_centered else b.RMSNormalization
    return b.cast(normalize(x, *parameters, axis=-1, epsilon=node.attr("epsilon")), node.output.dtype)


def _statistics(b: Builder, node: Node, x: Value, axis: int, is_centered: bool) -> list[Value]:
    """The mean and the inverse deviation, which are saved for training."""
    x, axes = at_least_float32(b, x), list(range(axis, 0 if axis < 0 else x.rank))
    x, mean = subtract_mean(b, x, axes) if is_centered else (x, None)
    inverse = b.cast(b.Reciprocal(root_mean_square(b, node, x, axes)), np.float32)
    return [b.cast(mean, np.float32) if mean else b.Expand(b.constant(0.0), b.Shape(inverse)), inverse]
