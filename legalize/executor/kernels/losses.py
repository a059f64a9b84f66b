"""Classification losses."""

from __future__ import annotations

from typing import Any

import numpy as np

from legalize.executor.registry import Array, kernel


@kernel("NegativeLogLikelihoodLoss")
def negative_log_likelihood(
    x: Array, target: Array, weight: Array | None = None, *, reduction: str, ignore_index: int | None = None
) -> Array:
    counted = np.ones(target.shape, bool) if ignore_index is None else target != ignore_index
    classes = np.where(counted, target, 0)
    if (classes < 0).any() or target.shape != x.shape[:1] + x.shape[2:]:
        raise ValueError("the targets do not fit the input")
    wide = np.promote_types(x.dtype, np.float32) if x.dtype.kind == "f" else np.float32
    weights = np.where(counted, 1 if weight is None else weight[classes], 0).astype(wide)
    picked = np.take_along_axis(x, classes[:, None], 1)[:, 0].astype(wide)
    loss = np.where(counted, -picked * weights, 0)
    if reduction != "none":
        loss = loss.sum() / (weights.sum() if reduction == "mean" else 1)
    return np.asarray(loss, x.dtype)


@kernel("SoftmaxCrossEntropyLoss")
def softmax_cross_entropy(
    scores: Array, labels: Array, weight: Array | None = None, **options: Any
) -> tuple[Array, Array]:
    shifted = scores.astype(np.float64)
    shifted -= shifted.max(1, keepdims=True)
    log_prob = (shifted - np.log(np.exp(shifted).sum(1, keepdims=True))).astype(scores.dtype)
    return negative_log_likelihood(log_prob, labels, weight, **options), log_prob
