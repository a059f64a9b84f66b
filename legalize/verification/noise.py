"""A model's own noise: how far its outputs move when it rounds differently, as every backend does."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from legalize._schemas import is_float
from legalize.analysis.traits import PICKING, is_quantizer
from legalize.executor.interpreter import ExecutionError
from legalize.executor.program import Program
from legalize.ir.graph import Graph, Node, Value
from legalize.ir.programs import FrozenGraph, FrozenNode
from legalize.verification.running import BoundedInterpreter, jittered
from legalize.verification.samples import Recipe, Sample

Rounding = Mapping[Node | None, float]
"""The nodes whose float results may be rounded differently, with the absolute errors that they may add."""

_TRIALS, _MARGIN = 3, 4
_TRIALS_BEFORE_BLAME = 10
"""A quantizer's noise comes in rare steps, which a few runs may all miss."""
_FLIPPED_SHARE = 1 / 20
"""Of an output's elements, so many may always stray as far as the farthest."""
_LEAST_SHIFT, _GREATEST_SHIFT = 2.0**-20, 2.0**-9
"""Relative. The greatest moves no byte by more than half a level."""
_MEASURING_WORK, _MOST_MEASUREMENTS = 2**26, 16
_ENOUGH_DRAWS, _SCANT_MARGIN = 64, 2
"""The largest of a few changes, as in a large model with one score, is far from the largest that can occur."""


class NoisyInterpreter(BoundedInterpreter):
    """Rounds float results a little differently, and puts a few values of each quantizer on the next level.

    Chance would do that too, but so rarely in a small tensor that a few runs could not show what follows from it.
    """

    def __init__(self, recipe: Recipe, random: np.random.Generator, rounding: Rounding) -> None:
        super().__init__(recipe)
        self._random, self._rounding = random, rounding

    def execute(self, instruction: FrozenNode, values: Mapping[Value, Any]) -> list[Any]:
        if is_quantizer(instruction.op):
            instruction, values = self._shifted(instruction, values)
        results = super().execute(instruction, values)
        if instruction.source not in self._rounding or _is_exact(instruction):
            return results
        error = self._rounding[instruction.source]
        return [
            jittered(each, self._random, error) if error or not _is_whole(each) else each for each in results
        ]

    def _shifted(
        self, node: FrozenNode, values: Mapping[Value, Any]
    ) -> tuple[FrozenNode, Mapping[Value, Any]]:
        """The node with its first float operand moved: what it quantizes, or else a scale."""
        arrays = [np.asarray(value and self.read(value, values)) for value in node.inputs]
        position = next((at for at, each in enumerate(arrays) if each.dtype.kind == "f"), None)
        if position is None:
            return node, values
        shift = np.clip(0.25 / max(arrays[0].size, 1), _LEAST_SHIFT, _GREATEST_SHIFT)
        array, stand_in = arrays[position], Value("shifted")
        moved = np.asarray(array * self._random.uniform(1 - shift, 1 + shift, array.shape), array.dtype)
        inputs = [stand_in if at == position else value for at, value in enumerate(node.inputs)]
        return replace(node, inputs=inputs), {**values, stand_in: moved}


def _is_exact(node: FrozenNode) -> bool:
    """Noise on an exponent gives NaN, and on a mask it gives anything."""
    if node.op == "Cast" and (operand := node.inputs[0]) and not is_float(operand.known_dtype):
        return True
    return node.op in PICKING or all(value is None or value.is_constant for value in node.outputs)


def _is_whole(array: Any) -> bool:
    """Counts and lengths are exact in floats too, and noise would change the sizes that are made of them."""
    if not isinstance(array, np.ndarray) or array.dtype.kind != "f":
        return False
    return bool((array == np.trunc(array)).all() and (np.abs(array) < 1 / np.finfo(array.dtype).eps).all())


class Distance(NamedTuple):
    largest: float
    mean: float

    @classmethod
    def between(cls, expected: Any, actual: Any) -> Distance:
        """Infinite where a difference is not one of degree."""
        if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
            return max(map(cls.between, expected, actual), default=cls(0, 0))
        if np.shape(expected) != np.shape(actual) or np.asarray(expected).dtype.kind in "Oc":
            return cls(0, 0) if np.array_equal(expected, actual) else cls(math.inf, math.inf)
        want, got = np.asarray(expected, np.float64), np.asarray(actual, np.float64)
        with np.errstate(all="ignore"):
            errors = np.where((want == got) | np.isnan(want), 0, np.abs(want - got))
        errors = np.where(np.isnan(errors), np.inf, errors)
        return cls(float(errors.max(initial=0)), float(errors.sum()) / max(errors.size, 1))


@dataclass
class Noise:
    """That of one program on one set of inputs. It is measured as far as the questions need."""

    program: FrozenGraph
    sample: Sample
    random: np.random.Generator
    rounding: Rounding

    def __post_init__(self) -> None:
        self._trials: list[Sequence[Any]] = []

    def explains(self, position: int, expected: Any, actual: Any) -> bool:
        """Whether that output strays about as far from itself as these results do, at most and on average."""
        error = Distance.between(expected, actual)
        return error.largest < math.inf and any(
            error.largest <= _MARGIN * own.largest
            and error.mean <= _MARGIN * own.mean + _FLIPPED_SHARE * own.largest
            for own in self.distances(position, _TRIALS_BEFORE_BLAME)
        )

    def distances(self, position: int, trials: int) -> Iterator[Distance]:
        for number in range(trials):
            if number == len(self._trials):
                self._trials.append(self._run())
            if outputs := self._trials[number]:
                distance = Distance.between(self.sample.outputs[position], outputs[position])
                yield from [distance] * (distance.largest < math.inf)

    @np.errstate(over="ignore")
    def _run(self) -> Sequence[Any]:
        with suppress(ExecutionError):
            interpreter = NoisyInterpreter(self.sample.recipe, self.random, self.rounding)
            return interpreter.run(self.program, self.sample.feeds)
        return ()


def everywhere(graph: Graph) -> Rounding:
    return dict.fromkeys(graph.walk(), 0.0)


def quantization_noise(
    program: FrozenGraph, samples: Sequence[Sample], random: np.random.Generator
) -> float | None:
    """The largest change in any output. None if the model has no quantizer, or never ran."""
    if not samples or not any(is_quantizer(node.op) for node in _walk(program)):
        return None
    trials = min(max(_MEASURING_WORK // sum(each.work for each in samples), 1), _MOST_MEASUREMENTS)
    elements = min(getattr(each, "size", math.inf) for sample in samples for each in sample.outputs)
    is_scant = trials < _MOST_MEASUREMENTS and trials * elements < _ENOUGH_DRAWS
    trials = max(trials, _TRIALS) if is_scant else trials
    noises = [Noise(program, sample, random, {}) for sample in samples]
    positions = range(len(program.outputs))
    found = (each.largest for noise in noises for at in positions for each in noise.distances(at, trials))
    return max(found, default=0.0) * (_SCANT_MARGIN if is_scant else 1)


def _walk(program: FrozenGraph) -> Iterator[FrozenNode]:
    for node in program.instructions:
        yield node
        for each in node.attributes.values():
            yield from _walk(each) if isinstance(each, Program) else ()
