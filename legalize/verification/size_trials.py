"""Other numbers for the symbolic sizes than the small ones of the samples: 1, and long ones."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence

from legalize.ir.programs import FrozenNode
from legalize.verification.hard_values import ValueClass
from legalize.verification.operands import constants_of
from legalize.verification.running import foreseen_work
from legalize.verification.samples import Recipe
from legalize.verification.size_constraints import Relation
from legalize.verification.size_search import SizeSearch

_LENGTHS = (4099, 1031, 259, 131)
_LEAST_LENGTH, _GREATEST_LENGTH = 67, 2**17
_MOST_SYMBOLS = 4
_CHEAP, _AFFORDABLE = 2**17, 2**22
"""The work for any long axis, and for one that is likely to show something."""


def other_sizes(
    old: Sequence[FrozenNode],
    new: Sequence[FrozenNode],
    symbols: Sequence[str],
    recipe: Recipe,
    search: SizeSearch,
) -> Iterator[tuple[ValueClass, Recipe]]:
    """One symbol at a time, so that the cost grows with one length. A number that is new may be a limit to pass."""
    nodes = [*old, *new]
    numbers = (
        each for each in map(abs, _numbers(new) - _numbers(old)) if _LEAST_LENGTH <= each < _GREATEST_LENGTH
    )
    limits = {int(each) * times + 1 for each in numbers for times in (1, 2)}
    allowed = dict.fromkeys(_LENGTHS, _CHEAP) | dict.fromkeys((*limits, _LEAST_LENGTH), _AFFORDABLE)

    def meeting(name: str, relation: Relation, size: int) -> Recipe | None:
        found = search.resized(recipe.sizes, name, relation, size)
        return Recipe(found, recipe.positive) if found else None

    for name in symbols[-_MOST_SYMBOLS:]:
        if single := meeting(name, operator.eq, 1):
            yield ValueClass(f"a size of 1 for {name}"), single
        for length in sorted(allowed, reverse=True):
            if foreseen_work(nodes, Recipe({**recipe.sizes, name: length})) <= allowed[length]:
                long = meeting(name, operator.ge, length)
                if long and foreseen_work(nodes, long) <= 2 * allowed[length]:
                    yield ValueClass(f"a size of {long.sizes[name]} for {name}"), long
                    break


def _numbers(nodes: Sequence[FrozenNode]) -> set[float]:
    """The sizes of the nodes' constants, their contents, and the integers among their attributes."""
    sizes = (
        dim for node in nodes for value in node.reads() if value.is_constant for dim in value.static_shape
    )
    lists = (each for node in nodes for each in node.attributes.values() if isinstance(each, list))
    return {
        *sizes,
        *constants_of(nodes),
        *(each for listed in lists for each in listed if isinstance(each, int)),
    }
