"""Comparing two models that have nothing to do with each other's history."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from legalize.analysis.inference import infer_graph
from legalize.executor.interpreter import ExecutionError
from legalize.ir.declarations import shapes_conflict
from legalize.ir.graph import Model, Value
from legalize.ir.programs import FrozenGraph, freeze
from legalize.verification.branches import STEERED, Steering, branches_of
from legalize.verification.comparison import Comparison, Tolerance, Verdict, least_scale
from legalize.verification.given_inputs import Inputs
from legalize.verification.hard_inputs import hard_inputs
from legalize.verification.hard_values import ValueClass
from legalize.verification.noise import everywhere
from legalize.verification.running import WatchfulInterpreter
from legalize.verification.samples import Recipe, Sample
from legalize.verification.verifier import Verifier
from legalize.verification.whole import WholeComparer

_WORK, _FEWEST_CLASSES = 2**28, 4


@np.errstate(all="ignore")  # hard values overflow on purpose
def compare_models(a: Model, b: Model, tolerance: Tolerance, seed: int, inputs: Inputs | None) -> Comparison:
    for role, ours, theirs in (
        ("input", a.graph.inputs, b.graph.inputs),
        ("output", a.graph.outputs, b.graph.outputs),
    ):
        if difference := _interface_difference(role, ours, theirs):
            return Comparison(Verdict.MISMATCHED, math.inf, difference)
    _pin_like(a, b)
    verifier, other = Verifier(a, tolerance, seed, inputs), freeze(b.graph)
    verifier.check_steps([])
    verdict = verifier.check_whole(other)
    if verdict.verdict in (Verdict.MISMATCHED, Verdict.NOT_RUN):
        return verdict
    comparer = verifier.comparer(other)
    # On hard inputs, an error far below an everyday result is none, however small the result.
    floor = comparer.tolerance.rtol * least_scale(each.outputs for each in verifier.samples)
    rounding = everywhere(a.graph)
    for values, sample in _hard_samples(verifier, comparer, Steering(a.graph, b.graph), other):
        comparer.tolerance = replace(comparer.tolerance, atol=tolerance.atol * values.magnification + floor)
        if (found := comparer.compare([sample], rounding)).verdict is Verdict.MISMATCHED:
            return replace(found, detail=f"{found.detail}, on {values.name}")
    unentered = [
        *verifier.unentered(),
        *(each for each in branches_of(other) if each.graph not in comparer.entered),
    ]
    doubt = next(comparer.doubts_about(unentered, verifier.samples), "")
    return Comparison(Verdict.INCONCLUSIVE, verdict.largest_error, doubt) if doubt else verdict


def _hard_samples(
    verifier: Verifier, comparer: WholeComparer, steering: Steering, other: FrozenGraph
) -> Iterator[tuple[ValueClass, Sample]]:
    """Steered inputs, then hard values for the first sample and for each that led into a new branch."""
    first, old, new = verifier.samples[0], verifier.original.instructions, other.instructions

    def run(recipe: Recipe, feeds: Mapping[Value, Any]) -> Iterator[Sample]:
        interpreter = WatchfulInterpreter(recipe, 64 * first.work + _WORK)
        with suppress(ExecutionError):
            outputs = interpreter.run(verifier.original, feeds)
            comparer.entered |= interpreter.entered
            yield Sample(recipe, feeds, outputs, interpreter.work, interpreter.overflow)

    pioneers = [each for each in verifier.samples if each.is_steered]
    steered = [name for name, constants in steering.constants.items() if constants]
    if steered or any(node.source.graphs for node in (*old, *new)):
        for recipe, feeds in steering.attempts(verifier.sampler, first.recipe, first.work):
            known = len(comparer.entered)
            for sample in run(recipe, feeds):
                yield STEERED, sample
                pioneers += [sample] * (len(comparer.entered) > known)
    count = max(_WORK // first.work, _FEWEST_CLASSES)
    for start, kept in ((first, []), *((each, steered) for each in pioneers)):
        for values, recipe, feeds in hard_inputs(start, old, new, verifier.sampler, count, kept):
            yield from ((values, sample) for sample in run(recipe, feeds))


def _pin_like(a: Model, b: Model) -> None:
    """Where the other model has a size pinned, samples must have that size."""
    for one, other in zip(a.graph.inputs, b.graph.inputs, strict=True):
        if one.known_shape is None:
            one.known_shape = other.known_shape
        elif other.known_shape is not None:
            pairs = zip(one.shape, other.shape, strict=True)
            one.known_shape = tuple(theirs if isinstance(theirs, int) else ours for ours, theirs in pairs)
    infer_graph(a.graph)


def _interface_difference(role: str, ours: Sequence[Value], theirs: Sequence[Value]) -> str:
    names = [[value.name for value in values] for values in (ours, theirs)]
    if names[0] != names[1]:
        return f"the {role}s are {names[0]} in one model and {names[1]} in the other"
    for one, other in zip(ours, theirs, strict=True):
        if str(one.known_dtype) != str(other.known_dtype) or shapes_conflict(one, other):
            return f"{role} {one} in one model is {other} in the other"
    return ""
