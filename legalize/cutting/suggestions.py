"""The cuts that might help a refused model, each with sensible numbers, the least intrusive first."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from legalize._job import Job
from legalize.analysis.traits import ELEMENTWISE
from legalize.cutting.cuts import Cuts
from legalize.cutting.draws import has_size_known_ahead, random_nodes
from legalize.cutting.guards import unwanted_guards
from legalize.cutting.interface import scalars
from legalize.ir.graph import Model, Value
from legalize.ir.loading import load
from legalize.ir.sizes import Dim, Size, evaluate, leaves
from legalize.rewrite.blocked import Blocked
from legalize.verification.given_inputs import read_arrays
from legalize.verification.size_search import SizeSearch

Suggestion = Callable[[Cuts], Cuts]

_IMAGE_SIDE = 224
_LENGTHS = (64, 512, 16000)
"""For text, a frame of sound, and a second of it."""
_LARGEST_SETTING = 8
"""An input of more elements is taken for data, which nobody wants fixed."""


def suggestions(job: Job, cuts: Cuts, blocked: Blocked) -> Iterator[Suggestion]:
    model = load(job.document, cuts.input_shapes)
    inputs = [value for value in model.graph.inputs if value.name not in cuts.input_values]
    given = {} if job.inputs is None else read_arrays(job.inputs, model.graph.inputs)
    shapes = _sensible_shapes(model, inputs, given)
    symbols = {str(dim) for value in inputs for dim in value.known_shape or () if isinstance(dim, Size)}
    needed = symbols & {atom.name for size in blocked.sizes for atom in leaves(size)}
    if needed and needed != symbols:
        yield _pinning(shapes, needed)
    elif needed or any(value.known_shape is None for value in shapes):
        yield _pinning(shapes, symbols)
        needed = symbols
    if scalars(blocked.model):
        yield lambda cuts: replace(cuts, lift_scalars=True)
    if needed != symbols:
        yield _pinning(shapes, symbols)
    if (drawing := random_nodes(model)) and all(map(has_size_known_ahead, drawing)):
        yield lambda cuts: replace(cuts, random_as_input=True)
    if not cuts.assume_finite and any(unwanted_guards(model, job.target)):
        yield lambda cuts: replace(cuts, assume_finite=True)
    for value in inputs:
        if _is_setting(value, inputs) and (setting := _sensible_setting(value, given)) is not None:
            yield _fixing(value.name, setting)


def _pinning(shapes: Mapping[Value, tuple[int, ...]], symbols: Collection[str]) -> Suggestion:
    """A pinned name is fixed in every input, so one flag is enough for each."""
    pins, left = {}, set(symbols)

    def spell(dim: Dim, number: int) -> int | str:
        if not isinstance(dim, Size) or str(dim) in symbols:
            return number
        return str(dim) if str(dim).isidentifier() else "?"

    for value, shape in shapes.items():
        dims = shape if value.known_shape is None else value.shape
        names = {str(dim) for dim in dims if isinstance(dim, Size)}
        if value.known_shape is None or names & left:
            pins[value.name] = tuple(map(spell, dims, shape))
            left -= names
    return lambda cuts: replace(cuts, input_shapes={**cuts.input_shapes, **pins})


def _fixing(name: str, setting: Any) -> Suggestion:
    return lambda cuts: replace(cuts, input_values={**cuts.input_values, name: setting})


def _sensible_shapes(
    model: Model, inputs: list[Value], given: Mapping[str, Any]
) -> dict[Value, tuple[int, ...]]:
    """Those of the given inputs. Without any, everyday ones that the model's nodes can take."""
    tensors = [value for value in inputs if value.container is None]
    if given:
        return {value: np.shape(given[value.name]) for value in tensors if value.name in given}
    guesses = (_everyday_sizes(model.graph.inputs, length) for length in _LENGTHS)
    sizes = SizeSearch(model.graph).nearest(min(guesses, key=_counting_vanished(model)))
    shapes = {
        value: _shape_by_use(value)
        if value.known_shape is None
        else tuple(sizes[str(dim)] if isinstance(dim, Size) else dim for dim in value.shape)
        for value in tensors
    }
    return {value: shape for value, shape in shapes.items() if shape}


def _counting_vanished(model: Model) -> Callable[[Mapping[str, int]], int]:
    """How many of the model's sizes, in subgraphs too, come to nothing: a window outgrows a short signal."""
    dims = {dim for node in model.graph.walk() for value in node.outputs for dim in value.known_shape or ()}

    def count(sizes: Mapping[str, int]) -> int:
        known = (dim for dim in dims if all(atom.name in sizes for atom in leaves(dim)))
        return sum(evaluate(dim, sizes) <= 0 for dim in known)

    return count


def _everyday_sizes(inputs: list[Value], length: int) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for shape in (value.known_shape or () for value in inputs):
        named = [axis for axis, dim in enumerate(shape) if "batch" in str(dim).lower()]
        is_state = len(shape) == 3 and isinstance(shape[0], int) and shape[0] > 1  # of a recurrent layer
        for axis, dim in enumerate(shape):
            if isinstance(dim, Size):
                is_batch = axis in named if named else axis == is_state
                sizes.setdefault(str(dim), 1 if is_batch else _IMAGE_SIDE if len(shape) == 4 else length)
    return sizes


def _shape_by_use(value: Value) -> tuple[int, ...]:
    """For an input without a declared shape, from the first weight that it meets. Empty if there is none."""
    reached = [value]
    for each in reached:
        for node in each.users:
            weight = node.inputs[1] if len(node.inputs) > 1 and node.inputs[1].is_constant else None
            if node.op == "Conv" and weight:
                side = _IMAGE_SIDE if weight.rank == 4 else _LENGTHS[0]
                return 1, weight.static_shape[1] * node.attr("group"), *[side] * (weight.rank - 2)
            if node.op in ("MatMul", "Gemm") and weight and weight.rank == 2:
                return 1, weight.static_shape[node.attr("transB", 0)]
            if node.op in ELEMENTWISE and node.output not in reached:
                reached.append(node.output)
    return ()


def _is_setting(value: Value, inputs: list[Value]) -> bool:
    """Whether it is a few numbers beside a larger input."""

    def elements(each: Value) -> float:
        return math.prod(each.static_shape) if each.is_static else math.inf

    is_small = elements(value) <= _LARGEST_SETTING and value.rank <= 1 and value.dtype.kind in "fiub"
    return is_small and elements(value) < max(map(elements, inputs))


def _sensible_setting(value: Value, given: Mapping[str, Any]) -> Any:
    """The given one, or else the one that the model tests for."""
    if value.name in given:
        return np.asarray(given[value.name]).tolist()
    tested = (each for node in value.users if node.op == "Equal" for each in node.inputs if each.is_constant)
    settings = [True] if value.dtype.kind == "b" else [each.array().flat[0] for each in tested]
    return np.full(value.static_shape, settings[0]).tolist() if settings else None
