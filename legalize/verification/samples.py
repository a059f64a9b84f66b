"""Inputs that can show a fault: signed values, mixed masks, valid indices, and sizes that differ."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from legalize import _ceilings
from legalize._schemas import is_float
from legalize.analysis.facts import is_mask
from legalize.executor.interpreter import NotRunnableError
from legalize.executor.registry import Array
from legalize.ir.declarations import adopt_type
from legalize.ir.graph import Model, Value
from legalize.ir.sizes import Dim, evaluate, leaves
from legalize.verification.input_uses import IndexRange, index_ranges, least_plain
from legalize.verification.size_search import Sizes, SizeSearch

SIZE_LIKE = 8
"""Where sizes depend on the data, an input of so few elements may hold some, and so stays below this."""


@dataclass(frozen=True)
class Recipe:
    """How to draw one sample."""

    sizes: Sizes
    positive: bool = False
    _numbers: dict[Dim, int] = field(default_factory=dict, init=False, compare=False, repr=False)

    def number(self, dim: Dim) -> int:
        """A size that only a run would tell is taken to be 3."""
        if dim not in self._numbers:
            self._numbers[dim] = int(
                evaluate(dim, {atom.name: self.sizes.get(atom.name, 3) for atom in leaves(dim)})
            )
        return self._numbers[dim]


@dataclass(frozen=True)
class Sample:
    """Inputs, and what the original makes of them."""

    recipe: Recipe
    feeds: Mapping[Value, Any]
    outputs: Sequence[Any]
    work: int
    overflow: str = ""
    """Where the original overflows an integer on them, if it does. A difference then shows nothing."""
    is_steered: bool = False


class Sampler:
    """Draws inputs for a model as it is now. Rewriting it later does not change what is drawn."""

    def __init__(self, model: Model, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.sizes = SizeSearch(model.graph)
        self.inputs = list(model.graph.inputs)
        self.index_ranges = {
            value: index_ranges(value) for value in self.inputs if not is_float(value.known_dtype)
        }
        self.rates: set[Value] = set()
        """Float inputs that are drawn near 1, since the work may grow with them or with their inverse."""
        self._drawn = 0

    def recipes(self, number: int) -> Iterator[Recipe]:
        """Ways to draw the sample of that number, best first. A model may only run on some sizes and signs."""
        seen = []
        for sizes in self.sizes.choices(number):
            if sizes not in seen:
                seen.append(sizes)
                yield from (Recipe(sizes), Recipe(sizes, positive=True))

    def draw(self, recipe: Recipe) -> dict[Value, Any]:
        self._drawn += not recipe.positive  # a second try must not take the other branch's turn
        return {value: self.stand_in(value, recipe) for value in self.inputs}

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
            return np.array([recipe.number(dim) for dim in value.dims()]).astype(value.dtype).reshape(shape)
        if value.dtype == bool or is_mask(value):
            return self._mask(shape).astype(value.dtype)
        if value in self.rates:
            return np.asarray(self.random.uniform(0.9, 1.3, shape), value.dtype)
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
        if known := self.index_ranges[value] if value in self.index_ranges else index_ranges(value):
            low, high = valid_indices(known, recipe)
            return np.asarray(self.random.integers(least_plain(low), max(high, least_plain(low)) + 1, shape))
        if value.dtype.itemsize == 1 and value.dtype.kind in "iu" and not recipe.positive:
            return np.asarray(
                self.random.integers(np.iinfo(value.dtype).min, np.iinfo(value.dtype).max, shape)
            )
        magnitudes = self.random.integers(1, 3 if recipe.positive else 8, shape)
        signed = value.dtype.kind == "i" and not recipe.positive
        return np.asarray(magnitudes * self.random.choice([-1, 1], shape) if signed else magnitudes)


def sized_by_data(values: Iterable[Value]) -> bool:
    shapes = {value.known_shape for value in values}
    return None in shapes or any(
        atom.kind != "input" for shape in shapes for dim in shape or () for atom in leaves(dim)
    )


def size_in(dim: Dim, recipe: Recipe) -> int:
    return max(recipe.number(dim), 0)


def valid_indices(ranges: Sequence[IndexRange], recipe: Recipe) -> tuple[int, int]:
    """The least and the greatest index that suits every use."""
    return max(recipe.number(low) for low, _ in ranges), min(size_in(end, recipe) for _, end in ranges) - 1
