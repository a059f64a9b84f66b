"""Non-maximum suppression."""

from __future__ import annotations

import numpy as np

from legalize.executor.registry import Array, kernel


@kernel("NonMaxSuppression")
def non_max_suppression(
    boxes: Array,
    scores: Array,
    limit: Array | None = None,
    iou_threshold: Array | None = None,
    score_threshold: Array | None = None,
    *,
    center_point_box: int,
) -> Array:
    a, b = boxes[..., :2], boxes[..., 2:]
    lows, highs = (a - b / 2, a + b / 2) if center_point_box else (np.minimum(a, b), np.maximum(a, b))
    most, threshold = (0 if each is None else each.item() for each in (limit, iou_threshold))
    selected = []
    for batch, category in np.ndindex(scores.shape[:2]):
        low, high, score = lows[batch], highs[batch], scores[batch, category]
        areas = (high - low).prod(1)
        waiting = np.argsort(-score, kind="stable")
        if score_threshold is not None:
            waiting = waiting[score[waiting] > score_threshold.item()]
        for _ in range(most):
            if not waiting.size:
                break
            best, waiting = waiting[0], waiting[1:]
            selected.append((batch, category, best))
            sides = np.minimum(high[best], high[waiting]) - np.maximum(low[best], low[waiting])
            shared = np.maximum(sides, 0).prod(1)
            waiting = waiting[~(shared / (areas[best] + areas[waiting] - shared) > threshold)]
    return np.array(selected, np.int64).reshape(-1, 3)
