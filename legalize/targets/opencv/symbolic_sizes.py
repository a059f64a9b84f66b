"""OpenCV 4.14 follows symbolic sizes at run time, if each layer accepts the shapes that it guesses at load time."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import product

from legalize.analysis.slices import BEYOND_ANY_SIZE, written_bounds
from legalize.ir.decline import Decline, require
from legalize.ir.faults import STATIC
from legalize.ir.graph import Model, Node, Value
from legalize.ir.sizes import Size, bounds
from legalize.targets.common._operands import computed, fed
from legalize.targets.limit import limit, model_limit
from legalize.targets.opencv._layer_shapes import Guess, layer_shapes
from legalize.targets.opencv._layers import defers_sizes, fed_sizes, has_only_symbolic_batch, names_a_size
from legalize.targets.opencv.formulas import fused_source
from legalize.targets.opencv.load_time import size_needed_at_load

_Guesses = dict[Value, set[Guess]]
"""A value has more than one where it is open whether OpenCV fuses the nodes before it."""


@limit("g (float[1,C,3,3] x, float[2,2,1,1] w) => (float[1,2,3,3] y) { y = Conv(x, w) }", STATIC)
def size_checked_at_load(node: Node) -> bool:
    """the target checks this operator's sizes when it loads the model."""
    if has_only_symbolic_batch(node.model):
        return bool(size_needed_at_load(node))
    if computed(node) and (_results(node, {}, is_deferred=True) is None or _refills_empty_axis(node)):
        raise Decline("an input has a symbolic size", fed_sizes(node.model))
    return False


@model_limit("""
    g (float[1,2,H,W] x, float[2,2,1,1] w) => (float[1,4,H,W] y) {
        features = Conv<kernel_shape = [1, 1]>(x, w)
        gated = Mul(features, x)
        y = Concat<axis = 1>(gated, x)
    }
""")
def misjudged_sizes(model: Model) -> Iterator[Node]:
    """the target guesses the symbolic sizes when it loads the model, and its guesses do not fit this operator."""
    yield from (node for node, _ in misjudged_operands(model))


@model_limit("g (float[2,T] x) => (float[2,?] y) { y = Slice<starts = [2], ends = [99], axes = [1]>(x) }")
def slice_of_short_axis(model: Model) -> Iterator[str]:
    """the target has no tensors without elements, so the inputs must be large enough to leave some in each slice."""
    yield from (node.label for node in model.graph.walk() if _emptiable_axes(node))


def plain_guess(value: Value) -> Guess:
    """The fixed sizes, and 0 for the others. It is also the Reshape pattern after which OpenCV guesses so."""
    return tuple(size if isinstance(size, int) else 0 for size in value.shape)


def misjudged_operands(model: Model) -> Iterator[tuple[Node, list[Value]]]:
    """The nodes that would load if these operands had their plain guesses. It goes on as if they had."""
    if any(value.known_shape is None for value in fed(model)) or has_only_symbolic_batch(model):
        return
    guesses, is_deferred = _guesses_for_inputs(model), defers_sizes(model)
    for node in model.graph.walk():
        if not computed(node):
            continue
        results = _results(node, guesses, is_deferred)
        if results is None and (results := _results(node, {}, is_deferred=True)) is not None:
            astray = [each for each in computed(node) if guesses.get(each, set()) - {plain_guess(each)}]
            yield node, astray or computed(node)
        guesses.update(results or {})


def _guesses_for_inputs(model: Model) -> _Guesses:
    """The first size counts as 1 until an input has named another."""
    guesses, is_deferred = _Guesses(), False
    for value in fed(model):
        is_deferred = is_deferred or names_a_size(value)
        if value.known_shape:
            first, *others = plain_guess(value)
            guesses[value] = {(first if is_deferred else max(first, 1), *others)}
    return guesses


def _results(node: Node, guesses: _Guesses, is_deferred: bool) -> _Guesses | None:
    """None if the layer may reject its operands. Those without a guess have the plain one."""

    def guessed(value: Value) -> set[Guess]:
        return guesses.get(value) or {plain_guess(value)}

    results: _Guesses = {value: set() for value in node.outputs}
    # A node that is still illegal may lack an argument, or name an axis that there is not.
    with suppress(Decline, IndexError):
        operands = dict.fromkeys(value for value in node.inputs if value.name)
        for choice in product(*map(guessed, operands)):
            chosen = dict(zip(operands, choice, strict=True))
            shapes = layer_shapes(node, [chosen[value] for value in node.inputs if value.name], is_deferred)
            for value, shape in zip(node.outputs, shapes, strict=True):
                results[value].add(shape)
        if guesses and (source := fused_source(node)) is not None:
            # A fused LayerNormalization compares the last size with its weights.
            last = plain_guess(source)[-1:]
            require(node.op != "Add" or all(each[-1:] == last for each in guessed(source)))
            results[node.output] |= guessed(source)
        return results
    return None


def _refills_empty_axis(node: Node) -> bool:
    """Where what may be empty is made longer again, the model is meant for such short axes too."""
    if node.op == "Concat":
        lengths = [part.shape[node.axis()] for part in node.inputs]
        if any(bounds(each)[0] < 1 for each in lengths) and any(isinstance(each, int) for each in lengths):
            return True
    sources = (each.producer for each in node.inputs if node.op in ("Concat", "Pad"))
    return any(
        source.output.shape[axis] != node.output.shape[axis] and (node.op == "Pad" or axis == node.axis())
        for source in filter(None, sources)
        for axis in _emptiable_axes(source)
    )


def _emptiable_axes(node: Node) -> list[int]:
    """The symbolic axes of which a Slice may leave nothing, although they hold something."""
    if node.op != "Slice":
        return []
    try:
        sizes = {axis: node.inputs[0].shape[axis] for axis, *_ in written_bounds(node)}
        return [
            axis
            for axis, start, end, _ in written_bounds(node)
            if isinstance(sizes[axis], Size)
            and _may_leave_nothing(bounds(sizes[axis])[0], int(start), int(end))
        ]
    except Decline:
        return []


def _may_leave_nothing(least: float, start: int, end: int) -> bool:
    is_beyond_window = start < 0 <= end < BEYOND_ANY_SIZE  # on a long axis, the start passes the end
    return is_beyond_window or not range(int(max(least, 1)))[start:end]
