"""Softmax and its kin. Before opset 13 they work on all the axes from `axis` on, flattened into one."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from legalize.executor.kernels._precision import like, widened
from legalize.executor.registry import Array, kernel

_AlongAxis = Callable[[Array, int], Array]


def _in_both_meanings(op: str) -> Callable[[_AlongAxis], _AlongAxis]:
    def register(function: _AlongAxis) -> _AlongAxis:
        @kernel(op, since=13)
        def along_axis(x: Array, *, axis: int) -> Array:
            return like(function(widened(x), axis), x) if x.size else x

        @kernel(op)
        def from_axis_on(x: Array, *, axis: int) -> Array:
            rows = x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))
            return along_axis(rows, axis=1).reshape(x.shape)

        return function

    return register


@_in_both_meanings("Softmax")
def softmax(x: Array, axis: int) -> Array:
    y: Array = x - x.max(axis, keepdims=True)
    np.exp(y, out=y)
    y /= y.sum(axis, keepdims=True)
    return y


@_in_both_meanings("LogSoftmax")
def log_softmax(x: Array, axis: int) -> Array:
    y: Array = x - x.max(axis, keepdims=True)
    y -= np.log(np.exp(y).sum(axis, keepdims=True))
    return y


@_in_both_meanings("Hardmax")
def hardmax(x: Array, axis: int) -> Array:
    y = np.zeros_like(x)
    np.put_along_axis(y, x.argmax(axis, keepdims=True), 1, axis)
    return y
