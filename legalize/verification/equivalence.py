"""Comparing two models that have nothing to do with each other's history."""

from __future__ import annotations

import math
from collections.abc import Sequence

from legalize.graph.declarations import shapes_conflict
from legalize.graph.inference import infer_graph
from legalize.graph.ir import Model, Value
from legalize.graph.programs import freeze
from legalize.verification.comparison import Comparison, Tolerance, Verdict
from legalize.verification.given_inputs import Inputs
from legalize.verification.verifier import Verifier


def compare_models(a: Model, b: Model, tolerance: Tolerance, seed: int, inputs: Inputs | None) -> Comparison:
    for role, ours, theirs in (
        ("input", a.graph.inputs, b.graph.inputs),
        ("output", a.graph.outputs, b.graph.outputs),
    ):
        if difference := _interface_difference(role, ours, theirs):
            return Comparison(Verdict.MISMATCHED, math.inf, difference)
    _pin_like(a, b)
    verifier = Verifier(a, tolerance, seed, inputs)
    verifier.check_steps([])
    return verifier.check_whole(freeze(b.graph))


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
