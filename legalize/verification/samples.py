"""Inputs that can show a fault: signed values, mixed masks, valid indices, and sizes that differ."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from legalize import _ceilings
from legalize._schemas import is_float
from legalize.executor.interpreter import NotRunnableError
from legalize.executor.registry import Array
from legalize.graph.declarations import adopt_type
from legalize.graph.ir import Model, Node, Value
from legalize.graph.sizes import Dim, Size, evaluate, leaves

_INDEXING = ("Gather", "GatherElements", "GatherND", "Scatter", "ScatterElements", "ScatterND")
_LABELLED = ("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
_PASSING = (
    *("Identity", "Cast", "Reshape", "Squeeze", "Unsqueeze", "Flatten"),
    *("Transpose", "Expand", "Slice", "Concat", "Tile"),
)
_SEARCHED_VALUES = 200


@dataclass(frozen=True)
class Recipe:
    """How to draw one sample."""

    sizes: Mapping[str, int]
    positive: bool = False


class Sampler:
    """Draws inputs for a model as it is now. Rewriting it later does not change what is drawn."""

    def __init__(self, model: Model, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self._inputs = list(model.graph.inputs)
        self._ranges = {
            value: _integer_range(value) for value in self._inputs if not is_float(value.known_dtype)
        }
        self._symbols = {
            str(dim): axis
            for value in self._inputs
            for axis, dim in enumerate(value.known_shape or ())
            if isinstance(dim, Size)
        }
        shapes = [value.known_shape or () for node in model.graph.walk() for value in node.operands]
        dims = Counter(dim for shape in shapes for dim in shape)
        self._derived = [
            dim for dim in dims if isinstance(dim, Size) and all(a.kind == "input" for a in leaves(dim))
        ]
        self._fixed = [dim for dim, _ in dims.most_common() if isinstance(dim, int) and 1 < dim <= 1024][:6]
        self._drawn = 0

    @property
    def has_symbols(self) -> bool:
        return bool(self._symbols)

    def recipes(self, number: int) -> Iterator[Recipe]:
        """Ways to draw the sample of that number, best first. A model may only run on some sizes and signs."""
        seen = []
        for sizes in self._size_choices(number):
            if sizes not in seen and all(evaluate(dim, sizes) >= 0 for dim in self._derived):
                seen.append(sizes)
                yield from (Recipe(sizes), Recipe(sizes, positive=True))

    def _size_choices(self, number: int) -> Iterator[dict[str, int]]:
        def choice(leading: int, inner: int, step: int) -> dict[str, int]:
            """Sizes of first axes count up from `leading` and the others from `inner`, unless the step is 0."""
            batches, others = itertools.count(leading, min(step, 1)), itertools.count(inner, step)
            return {name: next(others if axis else batches) for name, axis in self._symbols.items()}

        candidates = [choice(2 + number, 5 + 3 * number, 2)]
        candidates += [choice(2 + number, unit * (1 + number), unit) for unit in (8, 32)]
        candidates += [choice(2 + number, size, 0) for size in (2 + number, 64, 224, 1024, 16000)]
        yield from (sizes for sizes in candidates if all(evaluate(dim, sizes) > 0 for dim in self._derived))
        yield candidates[0]
        yield from (choice(1, size, 0) for size in (5 + number, 64, 224))
        yield from (choice(leading, size, 0) for size in self._fixed for leading in (2, size))
        yield choice(1, 1, 0)

    def draw(self, recipe: Recipe) -> dict[Value, Any]:
        self._drawn += 1
        return {value: self.stand_in(value, recipe) for value in self._inputs}

    def stand_in(self, value: Value, recipe: Recipe) -> Any:
        """Random contents of the right type. Raises NotRunnableError if too little is known about it."""
        if value.container is not None and value.container.HasField("sequence_type"):
            element = Value(value.name)
            adopt_type(element, value.container.sequence_type.elem_type)
            return [self.stand_in(element, recipe) for _ in range(3)]
        if value.known_dtype is None or value.known_shape is None:
            raise NotRunnableError(f"the type or rank of '{value.name}' is unknown")
        shape = tuple(size_in(dim, recipe) for dim in value.shape)
        if math.prod(shape) * value.dtype.itemsize > _ceilings.VERIFIED_TENSOR_BYTES:
            raise NotRunnableError(f"'{value.name}' is larger than the limit for verification")
        if value.sizes is not None:
            return np.array([size_in(dim, recipe) for dim in value.dims()], value.dtype).reshape(shape)
        if value.dtype == bool or ("mask" in value.name.lower() and value.dtype.kind != "O"):
            return self._mask(shape).astype(value.dtype)
        if is_float(value.dtype):
            drawn = self.random.standard_normal(shape, np.float32)
            return np.asarray(np.abs(drawn) % 0.9 + 0.05 if recipe.positive else drawn, value.dtype)
        return (
            self._integers(value, shape, recipe)
            .astype(str if value.dtype.kind == "O" else value.dtype)
            .astype(value.dtype)
        )

    def _mask(self, shape: tuple[int, ...]) -> Array:
        if math.prod(shape) == 1:
            return np.full(shape, self._drawn % 2 == 1)  # both branches of an If get their turn
        mask = self.random.random(shape) < 0.6
        if mask.size:
            if shape[-1] > 1:
                mask[..., 0] = True
            mask.flat[0], mask.flat[-1] = True, False
        return mask

    def _integers(self, value: Value, shape: tuple[int, ...], recipe: Recipe) -> Array:
        known = self._ranges[value] if value in self._ranges else _integer_range(value)
        if known:
            low, high = max(low for low, _ in known), min(size_in(high, recipe) for _, high in known)
            return np.asarray(self.random.integers(low, max(high, low + 1), shape))
        if value.dtype.itemsize == 1 and value.dtype.kind in "iu" and not recipe.positive:
            return np.asarray(
                self.random.integers(np.iinfo(value.dtype).min, np.iinfo(value.dtype).max, shape)
            )
        magnitudes = self.random.integers(1, 3 if recipe.positive else 8, shape)
        signed = value.dtype.kind == "i" and not recipe.positive
        return np.asarray(magnitudes * self.random.choice([-1, 1], shape) if signed else magnitudes)


def size_in(dim: Dim, recipe: Recipe) -> int:
    return max(evaluate(dim, {atom.name: recipe.sizes.get(atom.name, 3) for atom in leaves(dim)}), 0)


def _integer_range(source: Value) -> list[tuple[int, Dim]]:
    """The half-open ranges that the uses of an integer tensor allow."""
    ranges: list[tuple[int, Dim]] = []
    reached = [(source, 0)]
    for value, offset in reached:
        for node in value.users[:_SEARCHED_VALUES]:
            if (added := _amount_added(node, value)) is not None:
                if len(reached) < _SEARCHED_VALUES:
                    reached.append((node.output, offset + added))
            elif not node.domain:
                with suppress(IndexError):  # an invalid axis, which running the node will report
                    if allowed := _allowed(node, node.inputs.index(value)):
                        # An index `i - 1` is meant to reach -1.
                        ranges.append((max(allowed[0], allowed[0] - offset - 1), allowed[1] - offset))
    return ranges


def _amount_added(node: Node, value: Value) -> int | None:
    """What the node adds to the value's elements as it passes them on. None if it does something else."""
    if node.op in _PASSING:
        return 0 if node.op == "Concat" or node.inputs[0] is value else None
    if node.op not in ("Add", "Sub") or node.domain:
        return None
    other = node.inputs[1] if node.inputs[0] is value or node.op == "Sub" else node.inputs[0]
    if not other.is_constant or other.dtype.kind not in "iu" or other.array().size != 1:
        return None
    return int(other.array().item()) * (1 if node.op == "Add" else -1)


def _allowed(node: Node, position: int) -> tuple[int, Dim] | None:
    shape = node.inputs[0].known_shape
    if node.op == "OneHot" and position == 0 and node.inputs[1].is_constant:
        return 0, node.inputs[1].dims()[0]
    if not shape:
        return (1, 4) if node.op == "Loop" and position == 0 else None
    if node.op in _INDEXING and position == 1:
        if node.op.endswith("ND"):
            count = (node.inputs[1].known_shape or (1,))[-1]
            indexed = shape[node.attr("batch_dims", 0) :][: count if isinstance(count, int) else None]
            return 0, min(indexed, key=lambda dim: dim if isinstance(dim, int) else 2, default=1)
        return 0, shape[node.attr("axis", 0)]
    if node.op in _LABELLED and position == 1:
        return 0, shape[1]
    if node.op in ("LSTM", "GRU", "RNN") and position == 4:
        return 1, shape[node.attr("layout", 0)] + 1
    if node.op == "ReverseSequence" and position == 1:
        return 1, shape[node.attr("time_axis")] + 1
    if (node.op, position) == ("RotaryEmbedding", 3) and node.inputs[1].known_shape:
        return 0, node.inputs[1].shape[0]
    return (0, 1) if (node.op, position) == ("RoiAlign", 2) else None
