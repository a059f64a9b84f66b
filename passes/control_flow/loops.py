"""Loop and Scan."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from legalize import _ceilings
from legalize.analysis.equal_shapes import same_shape
from legalize.analysis.inference import never_breaks
from legalize.ir.builder import Builder
from legalize.ir.decline import Decline, require
from legalize.ir.faults import (
    OMITTED,
    OPERATOR,
    OPSET,
)
from legalize.ir.graph import Node, Value
from legalize.passes.control_flow._steps import stack, unrollable, unstack
from legalize.passes.control_flow._subgraphs import (
    body_builder,
    needed,
    parameters_like,
    require_harmless,
    sizes_behind,
)
from legalize.rewrite.rules import Pass

PASS = Pass("loops", "Unroll loops, or write them as the target's Loop needs them")

_FOREVER = int(np.iinfo(np.int64).max)


@PASS.rule("Loop", fixes=(OPSET, OMITTED))
def complete_loop_inputs(b: Builder, node: Node) -> list[Value]:
    """Give a loop a count, a condition and something to carry, where it has none."""
    count, condition, states = node.input(0), node.input(1), node.inputs[2:]
    require(not states or OMITTED in b.faults)
    _require_clear_end(node)
    body, spare = node.attrs["body"], [] if states else [b.constant([0.0])]
    with body_builder(b) as inner:
        inputs, carried = parameters_like(inner, body.inputs), parameters_like(inner, spare)
        running, *results = inner.inline(body, inputs)
        body = inner.subgraph([*inputs, *carried], [running, *carried, *results])
    operands = [count or b.constant(_FOREVER), condition or b.constant(True), *states, *spare]
    return b.multi("Loop", *operands, outputs=len(spare) + len(node.outputs), body=body)[len(spare) :]


@PASS.rule("Loop")
def unroll_loop(b: Builder, node: Node) -> list[Value | None]:
    """Write out the body once for each step."""
    states, history = unrolled_steps(b, node)
    stacked = [
        stack(b, [results[position] for results in history]) if old.uses else None
        for position, old in enumerate(node.outputs[len(states) :])
    ]
    return [*needed(node, states), *stacked]


def unrolled_steps(b: Builder, node: Node) -> tuple[list[Value], list[list[Value]]]:
    """A Loop's last states, and its other results step by step.

    Once the condition is only known at run time, every step runs, and those after the end change nothing.
    """
    _require_clear_end(node)
    body, states, history = node.attrs["body"], list(node.inputs[2:]), list[list[Value]]()
    count = _FOREVER if (given := node.input(0)) is None else int(given.dims()[0])
    running = node.input(1) or b.constant(True)
    if count <= _ceilings.UNROLLED_STEPS:
        steps = _certain_steps(node)
        require(steps <= _ceilings.REPLACEMENT_NODES, f"with the loops inside it, it takes {steps} steps")
    for step in range(count):
        if running.is_constant and not running.array().all():
            break
        if step >= _ceilings.UNROLLED_STEPS or never_breaks(body) or not running.is_constant:
            _require_bound(count, running)
        following, *results = b.inline(body, [b.constant(step), running, *states])
        updated = results[: len(states)]
        if not running.is_constant:
            _require_maskable(node, states, updated)
            updated = [b.Where(b.reshape(running, []), *pair) for pair in zip(updated, states, strict=True)]
            following = b.And(running, following)
        running, states = following, updated
        history.append(results[len(states) :])
    return states, history


def _certain_steps(node: Node) -> int:
    """How often the innermost body of nested loops is sure to run."""
    count, condition, body = node.input(0), node.input(1), node.attrs["body"]
    starts = condition is None or (condition.is_constant and condition.array().all())
    if count is None or not count.is_constant or not starts or not never_breaks(body):
        return 1
    inner = [_certain_steps(each) for each in body.nodes if each.alive and each.op == "Loop"]
    return int(count.array().item()) * max(inner, default=1)


def _require_clear_end(node: Node) -> None:
    """ONNX ignores the body's condition in a loop that has none to begin with. Runtimes obey it."""
    clear = node.input(1) or never_breaks(node.attrs["body"])
    require(
        clear, "its body computes a condition although the loop has none, which runtimes read differently"
    )


def _require_bound(count: int, running: Value) -> None:
    if count > _ceilings.UNROLLED_STEPS and not running.is_constant:
        raise Decline("its number of steps is only known at run time", sizes_behind(running))
    require(count < _FOREVER, f"it does not end within the limit of {_ceilings.UNROLLED_STEPS} steps")
    unrollable(count)


def _require_maskable(node: Node, states: Sequence[Value], updated: Sequence[Value]) -> None:
    require_harmless(node.attrs["body"])
    require(
        all(map(same_shape, states, updated)) and not any(each.uses for each in node.outputs[len(states) :]),
        "the size of its output depends on when it ends, which is only known at run time",
    )


@PASS.rule("Scan", fixes=(OPSET, OPERATOR))
def scan_each_batch_row(b: Builder, node: Node) -> list[Value]:
    """Replace the first version of Scan, which has a batch axis, by one Scan for each row."""
    require(node.version < 9)
    require(node.input(0) is None, "it has sequence_lens")
    options = {
        "num_scan_inputs": node.attr("num_scan_inputs"),
        "scan_input_directions": node.attr("directions"),
    }
    body, rows = node.attrs["body"], []
    for row in zip(*(unstack(b, each) for each in node.inputs[1:]), strict=True):
        with body_builder(b) as inner:
            inputs = parameters_like(inner, body.inputs)
            copy = inner.subgraph(inputs, inner.inline(body, inputs))
            rows.append(b.multi("Scan", *row, outputs=len(node.outputs), body=copy, **options))
    return [stack(b, each) for each in zip(*rows, strict=True)]


@PASS.rule("Scan", fixes=OPSET)
def count_scan_axes_from_the_front(b: Builder, node: Node) -> list[Value]:
    """Write the axes of a Scan as non-negative numbers."""
    require(min([*node.ints("scan_input_axes"), *node.ints("scan_output_axes")], default=0) < 0)
    sources, results = _scanned(node)
    return b.like(
        node,
        scan_input_axes=[axis for _, axis, _ in sources],
        scan_output_axes=[axis for _, axis, _ in results] or None,
    )


@PASS.rule("Scan")
def unroll_scan(b: Builder, node: Node) -> list[Value]:
    """Write out the body once for each element."""
    sources, targets = _scanned(node)
    states, history = list(node.inputs[: -len(sources)]), []
    columns = [unstack(b, b.move_axis(x, axis, 0))[::order] for x, axis, order in sources]
    for elements in zip(*columns, strict=True):
        results = b.inline(node.attrs["body"], [*states, *elements])
        states = results[: len(states)]
        history.append(results[len(states) :])
    stacked = [
        b.move_axis(stack(b, [results[position] for results in history[::order]]), 0, axis)
        for position, (_, axis, order) in enumerate(targets)
    ]
    return [*states, *stacked]


@PASS.rule("Scan")
def scan_as_loop(b: Builder, node: Node) -> list[Value]:
    """Loop over the positions, and gather each element in the body."""
    sources, targets = _scanned(node)
    states, body = node.inputs[: -len(sources)], node.attrs["body"]
    count = b.squeeze(b.size(sources[0][0].shape[sources[0][1]]), [0])
    last, fronts = b.Sub(count, 1), [(b.move_axis(x, axis, 0), order) for x, axis, order in sources]
    with body_builder(b) as inner:
        step, running = inner.parameter(np.int64, ()), inner.parameter(bool, ())
        carried = parameters_like(inner, body.inputs[: len(states)])
        elements = [inner.Gather(x, step if order > 0 else inner.Sub(last, step)) for x, order in fronts]
        results = inner.inline(body, [*carried, *elements])
        body = inner.subgraph([step, running, *carried], [running, *results])
        outputs = b.multi("Loop", count, b.constant(True), *states, outputs=len(results), body=body)
    for position, (_, axis, order) in enumerate(targets, len(states)):
        y = outputs[position]
        y = y if order > 0 else b.Gather(y, b.Sub(last, b.Range(0, count, 1)))
        outputs[position] = b.move_axis(y, 0, axis)
    return outputs


def _scanned(node: Node) -> list[list[tuple[Value, int, int]]]:
    """A Scan's scanned inputs and its stacked outputs, each with its axis and its direction as 1 or -1."""
    require(node.version >= 9)
    carried, sides = len(node.inputs) - node.attr("num_scan_inputs"), []
    for side, values in (("input", node.inputs[carried:]), ("output", node.outputs[carried:])):
        axes, directions = (
            node.ints(f"scan_{side}_{name}", [0] * len(values)) for name in ("axes", "directions")
        )
        listed = zip(values, axes, directions, strict=True)
        sides.append([(x, axis % x.rank, -1 if backwards else 1) for x, axis, backwards in listed])
    return sides
