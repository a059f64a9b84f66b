"""The work and memory that one verification run may take, however much a small file asks for."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from legalize import _ceilings
from legalize.analysis.inference import never_breaks
from legalize.executor.interpreter import NotRunnableError
from legalize.executor.mapped import mapping_of
from legalize.ir.graph import Value
from legalize.ir.programs import FrozenNode
from legalize.verification.arithmetic import multiplications
from legalize.verification.samples import Recipe, size_in

_RECURRENCES = ("RNN", "GRU", "LSTM")
REPEATING = ("Loop", "Scan", *_RECURRENCES)
_VIEWS = ("Identity", "Transpose")
_WORTH_COUNTING_BYTES = 2**23
"""Only after a result of this size are the live ones added up."""


class CeilingError(NotRunnableError):
    """The run asks for more than its allowance."""


class Allowance:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._looped_bytes = self._products = 0
        self._repeats = 1.0
        """How often the loops around the current node will run it, as far as that is certain."""
        self._in_loop = False

    def admit(self, node: FrozenNode, live: Mapping[Value, Any]) -> None:
        """Refuse what can be foreseen, before any memory or time is spent on it."""
        for value in node.outputs if node.op not in _VIEWS else ():
            if value is not None and value.known_shape and value.known_dtype is not None:
                size = value.known_dtype.itemsize
                for dim in value.known_shape:
                    size *= dim if isinstance(dim, int) else size_in(dim, self._recipe)
                if size > _ceilings.VERIFIED_TENSOR_BYTES:
                    raise CeilingError(f"'{value.name}' is larger than the limit for verification")
        if products := multiplications(node, live):
            if self._products + products > _ceilings.VERIFIED_PRODUCTS:
                raise CeilingError(f"{_subject(node)} takes more arithmetic than the limit for verification")
            self._products += products

    @contextmanager
    def repeating(self, node: FrozenNode, read: Callable[[Value], Any]) -> Iterator[None]:
        outer = self._repeats, self._in_loop
        repeats = self._repeats * max(_certain_steps(node, read), 1)
        if repeats > _ceilings.VERIFIED_ITERATIONS:
            raise CeilingError(f"{_subject(node)} takes more steps than the limit for verification")
        self._repeats, self._in_loop = repeats, self._in_loop or node.op in ("Loop", "Scan")
        try:
            yield
        finally:
            self._repeats, self._in_loop = outer

    def charge(self, node: FrozenNode, results: Sequence[Any], live: Mapping[Value, Any]) -> None:
        size = _bytes(results)
        self._looped_bytes += size * self._in_loop
        if size > _ceilings.VERIFIED_TENSOR_BYTES * len(results):
            raise CeilingError(f"the result of {_subject(node)} is larger than the limit for verification")
        if self._in_loop and self._looped_bytes > _ceilings.VERIFIED_LOOP_BYTES:
            raise CeilingError("its loops compute more than the limit for verification")
        if size > _WORTH_COUNTING_BYTES and size + _bytes(live.values()) > _ceilings.VERIFIED_LIVE_BYTES:
            raise CeilingError(f"at {_subject(node)}, more is in memory than the limit for verification")


def _certain_steps(node: FrozenNode, read: Callable[[Value], Any]) -> float:
    if node.domain:
        return 0
    if node.op == "Loop" and never_breaks(node.source.attrs["body"]):
        count, condition = (None if value is None else read(value) for value in node.inputs[:2])
        if condition is None or np.all(condition):
            return math.inf if count is None else float(np.max(count, initial=0))
    if node.op == "Scan" and (sequence := node.inputs[-1]) is not None:
        return _length(read(sequence), (node.attributes.get("scan_input_axes") or [0])[-1])
    if node.op in _RECURRENCES and (sequence := node.inputs[0]) is not None:
        return _length(read(sequence), node.attributes.get("layout", 0))
    return 0


def _length(array: Any, axis: int) -> int:
    """A wrong axis is for the kernel to reject."""
    shape = np.shape(array)
    return int(shape[axis]) if -len(shape) <= axis < len(shape) else 0


def _bytes(arrays: Iterable[Any]) -> int:
    total = 0
    for each in arrays:
        if isinstance(each, np.ndarray) and (each.base is None or mapping_of(each) is None):
            total += each.nbytes
    return total


def _subject(node: FrozenNode) -> str:
    return f"{node.op} '{node.label}'"
