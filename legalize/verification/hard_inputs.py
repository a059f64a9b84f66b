"""Hard values and other sizes for the inputs of a whole model."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from typing import Any

from legalize.analysis.facts import is_mask
from legalize.executor.interpreter import NotRunnableError
from legalize.ir.graph import Value
from legalize.ir.programs import FrozenNode
from legalize.verification import hard_values
from legalize.verification.filling import Operand, fillings
from legalize.verification.hard_values import ValueClass
from legalize.verification.operands import constants_of, is_variable
from legalize.verification.samples import (
    SIZE_LIKE,
    Recipe,
    Sample,
    Sampler,
    sized_by_data,
    valid_indices,
)
from legalize.verification.size_trials import other_sizes

_WORK_PER_CLASS = 2**21
_LARGEST_CONSTANT = 10**4


def hard_inputs(
    sample: Sample,
    old: Sequence[FrozenNode],
    new: Sequence[FrozenNode],
    sampler: Sampler,
    most_classes: int,
    kept: Container[str] = (),
) -> Iterator[tuple[ValueClass, Recipe, dict[Value, Any]]]:
    """Variations on a sample, for a model's old and new nodes. The inputs named in `kept` stay as they are."""
    nodes = [*old, *new]
    operands = [each for each in _operands(sample, nodes, sampler) if each.value.name not in kept]
    if operands:
        constants = [each for each in constants_of(nodes) if abs(each) <= _LARGEST_CONSTANT]
        dtypes = {each.like.dtype for each in operands}
        own = hard_values.around(
            "the model's constants and their neighbours", constants, dtypes, is_exact=True
        )
        draws = max(_WORK_PER_CLASS // max(sample.work, 1), 1)
        for values in [*hard_values.ORDINARY, *own][:most_classes]:
            for filled in fillings(operands, values, draws, sampler.random):
                yield values, sample.recipe, {**sample.feeds, **filled}
    for values, recipe in other_sizes(old, new, list(sampler.sizes.axes), sample.recipe, sampler.sizes):
        with suppress(NotRunnableError):
            steered = {
                value: array
                for value, array in sample.feeds.items()
                if value.name in kept and value.is_static
            }
            yield values, recipe, sampler.draw(recipe) | steered


def _operands(sample: Sample, nodes: Sequence[FrozenNode], sampler: Sampler) -> Iterator[Operand]:
    is_sized_by_data = sized_by_data(value for node in nodes for value in node.outputs if value is not None)
    for value, array in sample.feeds.items():
        if not is_variable(value, sample.feeds):
            continue
        if ranges := sampler.index_ranges.get(value):
            low, high = valid_indices(ranges, sample.recipe)
            yield Operand(value, array, low, max(low, high), is_whole=True, is_index=True)
        elif is_mask(value):
            yield Operand(value, array, 0, 1, is_whole=True)
        elif is_sized_by_data and array.size <= SIZE_LIKE:
            yield Operand(value, array, -SIZE_LIKE, SIZE_LIKE)
        else:
            yield Operand(value, array)
