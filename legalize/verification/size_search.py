"""Numbers for a model's symbolic sizes: small, unlike each other, and such that the model runs."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from legalize.executor.registry import Array
from legalize.ir.graph import Graph
from legalize.ir.sizes import Size, symbol
from legalize.verification.size_constraints import Constraint, Relation, constraints_of, relating

Sizes: TypeAlias = Mapping[str, int]

_MOVES = 48
_REACHES = ((1, 2**8), (1, 2**16), (2, 2**6), (2, 2**9))
"""How many symbols change at once, and how far the search goes for each. The first that finds a way decides."""
_SHORTLIST = 256
_REPEAT_COST, _BROKEN_COST, _ONE_COST = 1.5, 10.0, 1000.0
"""In units of a growth by the factor e. Equal sizes hide a mixed-up axis. A size of 1 hides more, and since it
broadcasts against anything, it must not win by the constraints that it meets."""


class SizeSearch:
    def __init__(self, graph: Graph) -> None:
        self.axes = {
            str(dim): axis
            for value in graph.inputs
            for axis, dim in enumerate(value.known_shape or ())
            if isinstance(dim, Size)
        }
        """Each symbol of the inputs, and an axis that has it."""
        self._constraints = constraints_of(graph)
        self._hopeless: set[Constraint] = set()
        """Those that no sizes meet, such as that a slice which is always empty is not."""
        self._parts = {
            name: 1 for each in self._constraints for name in each.symbols if name not in self.axes
        }
        values = (value for node in graph.walk() for value in node.operands) if self.axes else ()
        dims = Counter(dim for value in values for dim in value.known_shape or ())
        self._fixed = [dim for dim, _ in dims.most_common() if isinstance(dim, int) and 1 < dim <= 1024][:6]
        self._previous: Sizes = {}
        self._resized: dict[Hashable, Sizes | None] = {}

    def choices(self, number: int) -> Iterator[Sizes]:
        """Sizes for the sample of that number, best first. The later ones are for demands that only a run shows."""
        self._previous = self.nearest(self._counting(2 + number, 5 + 3 * number, 2))
        yield self._previous
        guesses = [self._counting(2 + number, unit * (1 + number), unit) for unit in (8, 32)]
        guesses += [self._counting(2 + number, size, 0) for size in (2 + number, 64, 224, 1024, 16000)]
        guesses += [self._counting(1, size, 0) for size in (5 + number, 64, 224)]
        guesses += [self._counting(leading, size, 0) for size in self._fixed for leading in (2, size)]
        for guess in (*guesses, self._counting(1, 1, 0)):
            yield self._repaired(guess, [])[0]
            yield guess

    def meeting(self, sizes: Sizes, wish: Constraint) -> Sizes | None:
        """The nearest sizes that also meet the wish, if there are any."""
        found, unmet = self._repaired({**self._counting(2, 5, 2), **sizes}, [wish])
        return None if unmet else found

    def resized(self, sizes: Sizes, name: str, relation: Relation, size: int) -> Sizes | None:
        """The nearest sizes in which that symbol stands so to that size. Every rewrite of a model asks the same."""
        if (key := (*sizes.items(), name, relation, size)) not in self._resized:
            wish = relating(relation, symbol(name), size)
            self._resized[key] = self.meeting({**sizes, name: size}, wish) if wish else None
        return self._resized[key]

    def _counting(self, leading: int, inner: int, step: int) -> dict[str, int]:
        """Sizes of first axes count up from `leading` and the others from `inner`, unless the step is 0."""
        batches, others = itertools.count(leading, min(step, 1)), itertools.count(inner, step)
        return {name: next(others if axis else batches) for name, axis in self.axes.items()} | self._parts

    def nearest(self, preferred: Sizes) -> Sizes:
        """The sizes closest to those preferred that the model's nodes can take."""
        found, unmet = self._repaired({**self._parts, **preferred}, [])
        self._hopeless.update(unmet)
        return found

    def _repaired(self, preferred: Sizes, wishes: Sequence[Constraint]) -> tuple[Sizes, list[Constraint]]:
        """Mends one broken constraint at a time, by the cheapest change."""
        constraints = [*wishes, *(each for each in self._constraints if each not in self._hopeless)]
        sizes, visited, stuck = dict(preferred), set[tuple[int, ...]](), set[Constraint]()
        for _ in range(_MOVES):
            visited.add(tuple(sizes.values()))
            broken = next((each for each in constraints if each not in stuck and not each.holds(sizes)), None)
            if broken is None:
                break
            searches = (self._moves(broken, *each, sizes, preferred, constraints) for each in _REACHES)
            moves = next(filter(None, searches), [])
            fresh = [each for each in moves if tuple(each.values()) not in visited]
            allowed = next((each for each in fresh if all(wish.holds(each) for wish in wishes)), None)
            if allowed is None:
                stuck.add(broken)
            else:
                sizes = allowed
        return sizes, [each for each in constraints if not each.holds(sizes)]

    def _moves(
        self,
        broken: Constraint,
        count: int,
        reach: int,
        sizes: Sizes,
        preferred: Sizes,
        constraints: Sequence[Constraint],
    ) -> list[dict[str, int]]:
        """The ways to meet a constraint by changing so many symbols, best first."""
        ranked: list[tuple[float, dict[str, int]]] = []
        for names in itertools.combinations(broken.symbols[:4], count):
            ranges = (np.arange(reach) + max(sizes[name] - reach // 2, 1) for name in names)
            grid = [each.ravel() for each in np.meshgrid(*ranges)]
            fits = np.broadcast_to(
                broken.holds({**sizes, **dict(zip(names, grid, strict=True))}), grid[0].shape
            )
            if not fits.any():
                continue
            tried = {name: column[fits] for name, column in zip(names, grid, strict=True)}
            costs = sum(self._cost(name, tried[name], sizes, preferred) for name in names) + np.zeros(
                fits.sum()
            )
            shortlist = np.argsort(costs, kind="stable")[:_SHORTLIST]
            tried, costs = {name: column[shortlist] for name, column in tried.items()}, costs[shortlist]
            for each in constraints:
                costs += _BROKEN_COST * np.logical_not(each.holds({**sizes, **tried}))
            for index in np.argsort(costs, kind="stable")[:4]:
                changes = {name: int(column[index]) for name, column in tried.items()}
                ranked.append((costs[index], {**sizes, **changes}))
        return [changed for _, changed in sorted(ranked, key=lambda each: each[0])]

    def _cost(self, name: str, numbers: Array, sizes: Sizes, preferred: Sizes) -> Any:
        if name in self._parts:
            return np.log(numbers)
        taken = [self._previous.get(name, 0), *(sizes[other] for other in self.axes if other != name)]
        distance = np.abs(np.log(numbers / max(preferred[name], 1)))
        return distance + _REPEAT_COST * np.isin(numbers, taken) + _ONE_COST * (numbers == 1)
