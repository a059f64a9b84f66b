"""If, Loop and Scan."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import numpy as np

from legalize.executor.registry import Array, kernel

_Body = Callable[..., list[Any]]


@kernel("If")
def if_(condition: Array, *, then_branch: _Body, else_branch: _Body) -> tuple[Any, ...]:
    return tuple((then_branch if condition.item() else else_branch)())


@kernel("Loop")
def loop(
    limit: Array | None = None, condition: Array | None = None, *initial: Any, body: _Body, outputs: int
) -> tuple[Any, ...]:
    states, history = list(initial), []
    running = np.array(True) if condition is None else condition
    for step in count() if limit is None else range(limit.item()):
        if condition is not None and not running.item():
            break
        running, *results = body(np.array(step, np.int64), running, *states)
        states = results[: len(states)]
        history.append(results[len(states) :])
    return *states, *(np.stack(each) for each in _per_output(history, outputs - len(states)))


@kernel("Scan", since=9)
def scan(
    *inputs: Array,
    body: _Body,
    num_scan_inputs: int,
    outputs: int,
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
) -> tuple[Array, ...]:
    states, history = list(inputs[:-num_scan_inputs]), []
    sources = [
        np.moveaxis(x, _option(scan_input_axes, i), 0)[:: -1 if _option(scan_input_directions, i) else 1]
        for i, x in enumerate(inputs[-num_scan_inputs:])
    ]
    for elements in zip(*sources, strict=True):
        results = body(*states, *map(np.asarray, elements))
        states = results[: len(states)]
        history.append(results[len(states) :])
    stacked = [
        np.stack(each[:: -1 if _option(scan_output_directions, i) else 1], _option(scan_output_axes, i))
        for i, each in enumerate(_per_output(history, outputs - len(states)))
    ]
    return *states, *stacked


@kernel("Scan", since=8)
def batched_scan(
    lengths: Array | None, *inputs: Array, outputs: int, directions: Sequence[int] = (), **options: Any
) -> tuple[Array, ...]:
    if lengths is not None:
        raise NotImplementedError("sequence_lens is not covered")
    rows = [
        scan(*map(np.asarray, row), outputs=outputs, scan_input_directions=directions, **options)
        for row in zip(*inputs, strict=True)
    ]
    return tuple(np.stack(each) for each in zip(*rows, strict=True))


def _option(listed: Sequence[int], position: int) -> int:
    return listed[position] if listed else 0


def _per_output(history: Sequence[Sequence[Array]], outputs: int) -> list[Sequence[Array]]:
    if outputs > 0 and not history:
        raise NotImplementedError("without a single step, the shape of a stacked output is undefined")
    return list(zip(*history, strict=True))
