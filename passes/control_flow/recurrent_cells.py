"""LSTM, GRU and RNN written as their formulas.

A state is a matrix with a column or a row for each member of the batch. With columns, every cut is along the
first axis whatever the batch size is. With rows, the weight is the second factor, as in a dense layer.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from legalize.executor.recurrent_activations import Activation, read_activations
from legalize.ir.builder import Builder
from legalize.ir.decline import Decline, require
from legalize.ir.graph import Node, Value
from legalize.passes.control_flow._steps import recur
from legalize.rewrite.rules import Pass

PASS = Pass("recurrent-cells", "Write recurrent layers out, step by step")

Multiply = Callable[[Builder, Value, int, int], Value]
"""In place of the plain product of rows with W or R, given by its position among the inputs, in one direction."""


@PASS.rule("LSTM", "GRU", "RNN")
def recurrence_by_steps(b: Builder, node: Node) -> list[Value]:
    """Project the whole input at once, then apply the cell to one step after another."""
    return by_steps(b, node)


@PASS.rule("LSTM", "GRU", "RNN")
def recurrence_by_rows(b: Builder, node: Node) -> list[Value]:
    """Apply the cell to one step after another, with the batch as the first axis."""
    return by_steps(b, node, gate_axis=1)


def by_steps(b: Builder, node: Node, gate_axis: int = 0, multiply: Multiply | None = None) -> list[Value]:
    size = node.inputs[2].shape[-1]
    require(node.attr("hidden_size", size) == size, "its hidden_size does not fit its weights")
    initial = filter(None, map(node.input, (5, 6)))
    require(all(state.rank == 3 for state in initial), "an initial state does not have rank 3")
    try:
        activations = read_activations(node.op, node.attrs, int(node.inputs[2].shape[0]))
    except ValueError as error:
        raise Decline(str(error)) from None
    runs = [
        _run(b, replace(_Cell.of(b, node, direction, each, gate_axis), multiply=multiply))
        for direction, each in enumerate(activations)
    ]
    y, *states = (b.concat([b.unsqueeze(each, [0]) for each in both], 0) for both in zip(*runs, strict=True))
    batch, hidden = 2 - gate_axis, 1 + gate_axis
    if node.attr("layout"):
        orders = [batch + 1, 1, 0, hidden + 1], [batch, 0, hidden]
    else:
        orders = [1, 0, batch + 1, hidden + 1], [0, batch, hidden]
    return [b.transpose(y, orders[0]), *(b.transpose(each, orders[1]) for each in states)]


def _run(b: Builder, cell: _Cell) -> list[Value]:
    """One direction: the states of all its steps, stacked, then its last states."""
    node = cell.node
    x = b.transpose(node.inputs[0], [1, 0, 2]) if node.attr("layout") else node.inputs[0]
    if cell.multiply:
        projected = cell.multiply(b, x, 1, cell.direction)
    else:
        projected = b.MatMul(x, b.transpose(_of_direction(b, node.inputs[1], cell.direction), [1, 0]))
    batch_axis = 1 - cell.gate_axis
    sequences = [b.move_axis(b.Add(projected, cell.bias) if cell.bias else projected, 1, 1 + batch_axis)]
    if (lengths := node.input("sequence_lens")) is not None:
        steps = b.unsqueeze(b.cast(b.Range(0, x.shape[0], 1), np.float32), [1, 2])
        sequences.append(b.Sub(b.unsqueeze(b.cast(lengths, np.float32), [1] * cell.gate_axis), steps))
    states = []
    for given in map(node.input, ("initial_h", "initial_c") if node.op == "LSTM" else ("initial_h",)):
        if given is None:
            shape = [x.shape[1], cell.size] if cell.gate_axis else [cell.size, x.shape[1]]
            states.append(b.Expand(b.constant([0], x.dtype), shape))
        else:
            state = _of_direction(b, given, cell.direction, axis=node.attr("layout", 0))
            states.append(b.move_axis(state, 0, batch_axis))
    backwards = cell.direction == 1 or node.attr("direction") == "reverse"
    last, (y,) = recur(b, cell.step, states, sequences, backwards)
    return [y, *last]


def _of_direction(b: Builder, x: Value, direction: int, axis: int = 0) -> Value:
    return b.squeeze(b.slice(x, axis, direction, direction + 1), [axis])


@dataclass(frozen=True)
class _Cell:
    node: Node
    direction: int
    size: int
    gate_axis: int
    activations: Sequence[Activation]
    recurrence: Sequence[Value]
    """R. A GRU has it in two parts: the rows of its gates, and those of its candidate."""
    bias: Value | None
    """All that can be added ahead of the steps."""
    reset_bias: Value | None
    """What a GRU with `linear_before_reset` must add before its reset gate."""
    peepholes: Sequence[Value]
    multiply: Multiply | None = None

    @classmethod
    def of(
        cls, b: Builder, node: Node, direction: int, activations: Sequence[Activation], gate_axis: int
    ) -> _Cell:
        r, bias, p = (each and _of_direction(b, each, direction) for each in map(node.input, (2, 3, 7)))
        assert r is not None
        (rows, size), reset_bias = r.static_shape, None
        if bias is not None:
            outer, inner = b.slice(bias, 0, 0, rows), b.slice(bias, 0, rows, 2 * rows)
            if node.attr("linear_before_reset"):
                reset_bias = b.unsqueeze(b.slice(inner, 0, 2 * size, rows), [1 - gate_axis])
                inner = b.Mul(inner, np.arange(rows) < 2 * size)
            bias = b.Add(outer, inner)
        parts = [b.slice(r, 0, 0, 2 * size), b.slice(r, 0, 2 * size, rows)] if node.op == "GRU" else [r]
        parts = [b.move_axis(each, 0, gate_axis) for each in parts]
        peepholes = _gates(b, b.unsqueeze(p, [1 - gate_axis]), size, gate_axis) if p else []
        return cls(node, direction, size, gate_axis, activations, parts, bias, reset_bias, peepholes)

    def step(
        self, b: Builder, states: Sequence[Value], elements: Sequence[Value]
    ) -> tuple[list[Value], list[Value]]:
        x, *steps_left = elements
        updated: list[Value] = getattr(self, self.node.op.lower())(b, x, *states)
        if not steps_left:
            return updated, updated[:1]
        running = b.Greater(steps_left[0], 0.0)
        kept = [b.Where(running, new, old) for new, old in zip(updated, states, strict=True)]
        return kept, [b.Where(running, updated[0], 0.0)]

    def rnn(self, b: Builder, x: Value, h: Value) -> list[Value]:
        return [self._activate(b, 0, self._product(b, self.recurrence[0], h, x))]

    def gru(self, b: Builder, x: Value, h: Value) -> list[Value]:
        for_gates, for_candidate = self.recurrence
        gates = self._product(b, for_gates, h, b.slice(x, self.gate_axis, 0, 2 * self.size))
        update, reset = _gates(b, self._activate(b, 0, gates), self.size, self.gate_axis)
        x = b.slice(x, self.gate_axis, 2 * self.size, 3 * self.size)
        if self.node.attr("linear_before_reset"):
            memory = self._product(b, for_candidate, h, self.reset_bias)
            candidate = self._activate(b, 1, b.Add(x, b.Mul(reset, memory)))
        else:
            candidate = self._activate(b, 1, self._product(b, for_candidate, b.Mul(reset, h), x))
        return [b.Add(candidate, b.Mul(update, b.Sub(h, candidate)))]

    def lstm(self, b: Builder, x: Value, h: Value, c: Value) -> list[Value]:
        *gates, candidate = _gates(b, self._product(b, self.recurrence[0], h, x), self.size, self.gate_axis)

        def gate(which: int, c: Value) -> Value:
            peeked = b.Add(gates[which], b.Mul(self.peepholes[which], c)) if self.peepholes else gates[which]
            return self._activate(b, 0, peeked)

        admit = gate(0, c)
        keep = b.Sub(1.0, admit) if self.node.attr("input_forget") else gate(2, c)
        c = b.Add(b.Mul(keep, c), b.Mul(admit, self._activate(b, 1, candidate)))
        return [b.Mul(gate(1, c), self._activate(b, 2, c, clipped=False)), c]

    def _product(self, b: Builder, weight: Value, h: Value, addend: Value | None) -> Value:
        if self.multiply:
            return b.Add(self.multiply(b, h, 2, self.direction), addend)
        factors = (h, weight) if self.gate_axis else (weight, h)
        return b.Gemm(*factors, addend) if addend else b.MatMul(*factors)

    def _activate(self, b: Builder, which: int, x: Value, clipped: bool = True) -> Value:
        if clipped and (limit := self.node.attr("clip")) is not None:
            x = b.Clip(x, min=-limit, max=limit)
        name, parameters = self.activations[which]
        if name == "Affine":
            return b.Add(b.Mul(x, parameters["alpha"]), parameters["beta"])
        if name == "ScaledTanh":
            return b.Mul(b.Tanh(b.Mul(x, parameters["beta"])), parameters["alpha"])
        return b.multi(name, x, outputs=1, **parameters)[0]


def _gates(b: Builder, x: Value, size: int, axis: int) -> list[Value]:
    return [b.slice(x, axis, start, start + size) for start in range(0, int(x.shape[axis]), size)]
