"""Which keys each query of an Attention node sees.

Visibility is held as floats, 1 or 0, so that constraints combine by Mul and turn into a bias by Log. That
needs neither comparisons nor Where, and never multiplies an infinity by zero.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np

from legalize._schemas import DType
from legalize.ir.builder import Builder
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import Dim, is_static

_NEARLY_LOWEST = -3.40282e38
"""Some runtimes take a Clip bound of the very lowest number for no bound at all."""


@dataclass(frozen=True)
class Masks:
    visible: Value | None
    offsets: Value | None
    """What a float mask adds to the scores of visible keys. It is finite."""
    may_hide_all: bool
    """Whether a query can be left without any key."""


def read_masks(b: Builder, node: Node, queries: Dim, keys: Dim, dtype: DType, hides_lowest: bool) -> Masks:
    """With `hides_lowest`, the lowest finite number hides a key as -inf does. That is how runtimes weigh keys."""
    constraints, offsets = _by_position(b, node, queries, keys, dtype), None
    may_hide_all = node.input("nonpad_kv_seqlen") is not None or node.attr("left_window_size", -1) >= 0
    if (mask := node.input("attn_mask")) is not None:
        allowed, offsets = _split(b, b.reshape(mask, mask.shape or [1]), dtype, hides_lowest)
        broadcasts = node.version < 24 or mask.rank == 0
        allowed = _fit(b, allowed, keys, broadcasts)
        if not _all_ones(allowed):
            constraints, may_hide_all = [*constraints, allowed], True
        offsets = offsets and _fit(b, offsets, keys, broadcasts)
    return Masks(reduce(b.Mul, constraints) if constraints else None, offsets, may_hide_all)


def masked_softmax(b: Builder, scores: Value, masks: Masks) -> Value:
    """A query without keys gets zeros: it sees every key, so that no NaN arises, and is then blanked."""
    if masks.visible is not None and masks.may_hide_all:
        sees_any = b.ReduceMax(masks.visible, axes=[-1], keepdims=1)
        if not _all_ones(sees_any):
            visible = b.Add(masks.visible, b.Sub(1.0, sees_any))
            return b.Mul(b.Softmax(biased(b, scores, Masks(visible, masks.offsets, False)), axis=3), sees_any)
    return b.Softmax(biased(b, scores, masks), axis=3)


def biased(b: Builder, scores: Value, masks: Masks) -> Value:
    terms = [each for each in (masks.visible and b.Log(masks.visible), masks.offsets) if each]
    return b.Add(scores, reduce(b.Add, terms)) if terms else scores


def at_most(b: Builder, x: Value, limit: Value) -> Value:
    """1 where a whole number is no greater than the limit, and 0 elsewhere."""
    return b.Clip(b.Sub(b.Add(limit, 1.0), x), min=0.0, max=1.0)


def _by_position(b: Builder, node: Node, queries: Dim, keys: Dim, dtype: DType) -> list[Value]:
    past, lengths = node.input("past_key"), node.input("nonpad_kv_seqlen")
    left = node.attr("left_window_size", -1)
    right = 0 if node.attr("is_causal") else node.attr("right_window_size", -1)
    if lengths is None and max(left, right) < 0:
        return []

    constraints, key = [], b.cast(b.Range(0, keys, 1), dtype)
    offset = b.size(past.shape[2] if past else 0, dtype)
    if lengths is not None:
        lengths = b.unsqueeze(b.cast(lengths, dtype), [1, 2, 3])
        offset = b.Sub(lengths, b.size(queries, dtype))
        constraints.append(at_most(b, key, b.Sub(lengths, 1.0)))
    if max(left, right) >= 0:
        query = b.unsqueeze(b.cast(b.Range(0, queries, 1), dtype), [1])
        query = b.Add(query, offset) if past or lengths else query
        if right >= 0:
            constraints.append(at_most(b, key, b.Add(query, right) if right else query))
        if left >= 0:
            constraints.append(at_most(b, b.Sub(query, left), key))
    return constraints


def _split(b: Builder, mask: Value, dtype: DType, hides_lowest: bool) -> tuple[Value, Value | None]:
    """Where the mask does not hide a key, and what it adds there."""
    values = b.cast(mask, dtype)
    if mask.dtype == bool:
        return values, None
    largest = float(np.finfo(mask.dtype if mask.dtype.kind == "f" else dtype).max)
    if values.is_constant:
        shown = values.array() > (-largest if hides_lowest else -np.inf)
        offsets = np.where(shown, values.array(), 0)
        return b.constant(shown, dtype), b.constant(offsets) if offsets.any() else None
    # Halving makes room: the lowest finite number ends up far above 1, and -inf stays what it is.
    lifted = b.Add(values, largest) if hides_lowest else b.Add(b.Mul(values, 0.5), 0.75 * largest)
    return b.Clip(lifted, min=0.0, max=1.0), b.Clip(values, min=_NEARLY_LOWEST, max=np.inf)


def _fit(b: Builder, x: Value, keys: Dim, broadcasts: bool) -> Value:
    """Zeros for the keys beyond the end of a short mask. Before opset 24, a mask of one column broadcasts."""
    width = x.shape[-1]
    if width == keys or (width == 1 and broadcasts):
        return x
    zeros = [0] * (2 * x.rank - 1)
    if is_static([keys - width]):
        return b.Pad(x, pads=[*zeros, keys - width])
    # Whether it is short is only known at run time. Keys that it lacks read one added column.
    column = b.Min(b.Range(0, keys, 1), b.size(width))
    return b.Gather(b.Pad(x, pads=[*zeros, 1]), column, axis=x.rank - 1)


def _all_ones(x: Value) -> bool:
    return x.is_constant and bool(x.array().all())
