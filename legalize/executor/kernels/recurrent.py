"""LSTM, GRU and RNN."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from legalize.executor.recurrent_activations import Activation, read_activations
from legalize.executor.registry import Array, kernel

_FUNCTIONS: Mapping[str, Callable[..., Array]] = {
    "Relu": lambda x: np.maximum(x, 0),
    "Tanh": np.tanh,
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Softsign": lambda x: x / (1 + np.abs(x)),
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Affine": lambda x, alpha, beta: alpha * x + beta,
    "ScaledTanh": lambda x, alpha, beta: alpha * np.tanh(beta * x),
    "HardSigmoid": lambda x, alpha, beta: np.clip(alpha * x + beta, 0, 1),
    "LeakyRelu": lambda x, alpha: np.where(x < 0, alpha * x, x),
    "ThresholdedRelu": lambda x, alpha: np.where(x > alpha, x, 0),
    "Elu": lambda x, alpha: np.where(x < 0, alpha * np.expm1(x), x),
}


@dataclass(frozen=True)
class _Cell:
    """One direction. A step takes the projected input and the states, and returns the new states."""

    recurrence: Array
    bias: Array
    peepholes: Array
    activations: Sequence[Activation]
    options: Mapping[str, Any]
    recurrent_product: Callable[[Array], Array]

    def activate(self, which: int, x: Array, clipped: bool = True) -> Array:
        if clipped and (limit := self.options.get("clip")) is not None:
            x = np.clip(x, -limit, limit)
        name, parameters = self.activations[which]
        return _FUNCTIONS[name](x, **parameters)

    def rnn(self, x: Array, h: Array) -> list[Array]:
        return [self.activate(0, x + self.recurrent_product(h) + self.bias)]

    def gru(self, x: Array, h: Array) -> list[Array]:
        size = h.shape[1]
        recurrent = self.recurrent_product(h) + self.bias
        update, reset = np.split(self.activate(0, (x + recurrent)[:, : 2 * size]), 2, 1)
        if self.options.get("linear_before_reset"):
            memory = reset * recurrent[:, 2 * size :]
        else:
            memory = (reset * h) @ self.recurrence[2 * size :].T + self.bias[2 * size :]
        return [(1 - update) * self.activate(1, x[:, 2 * size :] + memory) + update * h]

    def lstm(self, x: Array, h: Array, c: Array) -> list[Array]:
        i, o, f, candidate = np.split(x + self.recurrent_product(h) + self.bias, 4, 1)
        peep_i, peep_o, peep_f = np.split(self.peepholes, 3)
        i = self.activate(0, i + peep_i * c)
        f = 1 - i if self.options.get("input_forget") else self.activate(0, f + peep_f * c)
        c = f * c + i * self.activate(1, candidate)
        return [self.activate(0, o + peep_o * c) * self.activate(2, c, clipped=False), c]


def run_recurrence(
    op: str, inputs: Sequence[Any], options: Mapping[str, Any], multiply: Callable[..., Array] | None = None
) -> tuple[Array, ...]:
    """`multiply` takes rows, the position of W or R among the inputs, and the direction."""
    dtype, lengths = inputs[0].dtype, inputs[4] if len(inputs) > 4 else None
    wide = np.float64 if dtype == np.float64 else np.float32
    arrays: list[Any] = [None if each is None else each.astype(wide, copy=False) for each in inputs]
    x, _, r, bias, _, first_h, first_c, peepholes = arrays + [None] * (8 - len(arrays))
    initial = [first_h, first_c] if op == "LSTM" else [first_h]
    if batch_first := options.get("layout"):
        x, *initial = (None if each is None else each.swapaxes(0, 1) for each in (x, *initial))
    (steps, batch, _), (directions, gates, size) = x.shape, r.shape
    if lengths is not None and (lengths.shape != (batch,) or (lengths < 0).any() or (lengths > steps).any()):
        raise ValueError("sequence_lens does not fit the input")
    if any(each is not None and each.shape != (directions, batch, size) for each in initial):
        raise ValueError("an initial state does not fit the input")
    bias = np.zeros((directions, 2 * gates), wide) if bias is None else bias
    peepholes = np.zeros((directions, 3 * size), wide) if peepholes is None else peepholes
    multiply = multiply or (lambda rows, position, direction: rows @ arrays[position][direction].T)
    y, finals = np.zeros((steps, directions, batch, size), wide), []
    for index, activations in enumerate(read_activations(op, options, directions)):
        product = partial(multiply, position=2, direction=index)
        step = getattr(
            _Cell(r[index], bias[index, gates:], peepholes[index], activations, options, product), op.lower()
        )
        projected = multiply(x, 1, index) + bias[index, :gates]
        states = [np.zeros((batch, size), wide) if each is None else each[index] for each in initial]
        for t in range(steps)[:: -1 if index or options["direction"] == "reverse" else 1]:
            running = True if lengths is None else (t < lengths)[:, None]
            updated = step(projected[t], *states)
            states = [np.where(running, new, old) for new, old in zip(updated, states, strict=True)]
            y[t, index] = np.where(running, states[0], 0)
        finals.append(states)
    last = [np.stack(each, 1 if batch_first else 0) for each in zip(*finals, strict=True)]
    return tuple(each.astype(dtype) for each in (y.transpose(2, 0, 1, 3) if batch_first else y, *last))


@kernel("LSTM")
def lstm(*inputs: Array | None, **options: Any) -> tuple[Array, ...]:
    return run_recurrence("LSTM", inputs, options)


@kernel("GRU")
def gru(*inputs: Array | None, **options: Any) -> tuple[Array, ...]:
    return run_recurrence("GRU", inputs, options)


@kernel("RNN")
def rnn(*inputs: Array | None, **options: Any) -> tuple[Array, ...]:
    return run_recurrence("RNN", inputs, options)
