"""Comparing two models that have nothing to do with each other's history."""

from __future__ import annotations

import math
from collections.abc import Sequence

from legalize.graph.declarations import shapes_conflict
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
    # Where one model has a size pinned, samples must have that size.
    if sum(value.is_static for value in b.graph.inputs) > sum(value.is_static for value in a.graph.inputs):
        a, b = b, a
    verifier = Verifier(a, tolerance, seed, inputs)
    verifier.check_steps([])
    return verifier.check_whole(freeze(b.graph))


def _interface_difference(role: str, ours: Sequence[Value], theirs: Sequence[Value]) -> str:
    names = [[value.name for value in values] for values in (ours, theirs)]
    if names[0] != names[1]:
        return f"the {role}s are {names[0]} in one model and {names[1]} in the other"
    for one, other in zip(ours, theirs, strict=True):
        if str(one.known_dtype) != str(other.known_dtype) or shapes_conflict(one, other):
            return f"{role} {one} in one model is {other} in the other"
    return ""
