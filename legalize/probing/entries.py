"""An op's entry: the narrowest that allows every form that passed, opened where a ladder passed to its end."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from legalize.analysis import features
from legalize.ir.decline import Decline
from legalize.ir.graph import Node
from legalize.probing.climbing import Evidence, Trial
from legalize.probing.forms import EVERY_OP, FAMILIES
from legalize.targets.constraints import is_stored
from legalize.targets.entries import ALL, SYMMETRIC, Table, entry_of

SIZE_LIKE = ("shape", "sizes", "split", "input", "roi", "K", "hidden_size", "num_outputs", "value")
"""Parameters whose numbers follow from the data, so that no bound on them would mean anything."""
_UNBOUNDED = (*SIZE_LIKE, "starts", "ends", "perm", "repeats")

_Getter = Callable[[Node], Sequence[Any]]


def entry_table(evidence: Evidence) -> Table:
    passes = [trial.form.node for trial in evidence.passes]
    # A form that takes many rungs says little against any one of them.
    failures = [trial.form.node for trial in evidence.failures if len(trial.changes) <= 2]
    base, schema = passes[0], passes[0].signature
    given = {
        features.canonical_name(base.op, name)
        for node in passes
        for name, _ in features.given_parameters(node)
    }
    attributes = {name: _parameter(name, passes, failures) for name in sorted(given)}
    outputs = max(map(features.outputs_in_use, passes))
    table = {
        "rank": _ranks(passes, failures),
        "attributes": list(attributes) if all(each == ALL for each in attributes.values()) else attributes,
        "required": sorted(set.intersection(*({*node.attrs} for node in passes)) - schema.required),
        "inputs": _inputs(passes, failures),
        "broadcast": str(max(map(features.broadcast_kind, passes)))
        if base.op in features.BROADCASTS
        else ALL,
        "outputs": {"max": outputs} if outputs < schema.schema.max_output and base.op != "Split" else ALL,
        "dtypes": list(dict.fromkeys(node.data_type.name for node in passes if node.data_type is not None)),
    }
    return {key: content for key, content in table.items() if content not in (ALL, "full", [], {})}


def reasons(op: str, table: Table, failures: Iterable[Trial]) -> Mapping[str, Sequence[Trial]]:
    """The failures that the entry rules out, by the feature that does it."""
    entry, found = entry_of(op, table | {"limits": []}, {}), dict[str, list[Trial]]()
    for trial in failures:
        for fault in entry.faults(trial.form.node, takes_defaults=False)[:1]:
            found.setdefault(" ".join(fault.feature).strip(), []).append(trial)
    return found


def values_of(node: Node, name: str) -> Sequence[Any]:
    """The elements of a parameter. None for one that only a run tells."""
    with suppress(Decline):
        if (value := features.argument(node, name)) is not None:
            listed = value if isinstance(value, list) else [value]
            if all(isinstance(each, int | float | str) for each in listed):
                return [float(str(np.float32(each))) if isinstance(each, float) else each for each in listed]
    return []


def _ranks(passes: Sequence[Node], failures: Sequence[Node]) -> Any:
    """A rank that is on the ladder and was not tried is one that the op cannot have."""
    op = passes[0].op
    if op in ("Constant", "ConstantOfShape", "Range"):
        return ALL
    passed, failed = ({node.inputs[0].rank for node in nodes} for nodes in (passes, failures))
    untried = {*EVERY_OP["rank"]} - {*FAMILIES[op].own_ladders.get("rank", EVERY_OP["rank"])}
    return _span(passed, failed | untried)


def _parameter(name: str, passes: Sequence[Node], failures: Sequence[Node]) -> Any:
    if name in _UNBOUNDED:
        return ALL

    def constraint(get: _Getter) -> Any:
        passed, failed = ({value for node in nodes for value in get(node)} for nodes in (passes, failures))
        return _span(passed, passed | failed) if passed else ALL

    def excluded(get: _Getter) -> int:
        passed = {value for node in passes for value in get(node)}
        return sum(not passed.issuperset(get(node)) for node in failures)

    getters: list[_Getter] = [lambda node: values_of(node, name)]
    if name in ("axis", "axes"):
        getters.append(lambda node: [axis - features.rank_of_axes(node) for axis in values_of(node, name)])
    found = constraint(max(getters, key=excluded))
    if name == "pads" and not any(map(is_asymmetric, passes)) and not isinstance(found, int | list):
        return SYMMETRIC if found == ALL else found | {SYMMETRIC: True}
    return found


def is_asymmetric(node: Node) -> bool:
    pads = values_of(node, "pads") if "pads" in features.parameter_names(node.op) else []
    return pads[: len(pads) // 2] != pads[len(pads) // 2 :]


def _span(passed: set[Any], tried: Iterable[Any]) -> Any:
    """A range is open at an end at which nothing failed."""
    listed, failed = sorted(passed), set(tried) - passed
    low, high = listed[0], listed[-1]
    if low == high:
        return low
    if isinstance(low, str) or any(low < each < high for each in failed):
        return listed
    bounds = {"min": low} if any(each < low for each in failed) else {}
    return bounds | ({"max": high} if any(each > high for each in failed) else {}) or ALL


def _inputs(passes: Sequence[Node], failures: Sequence[Node]) -> Table:
    base, tables = passes[0], dict[str, Table]()
    for name in base.signature.positions:
        stored = {is_stored(value) for node in passes if (value := node.input(name)) is not None}
        if name in features.parameter_inputs(base.op):
            tables[name] = {"constant": False} if False in stored else {}
        else:
            tables[name] = {"constant": True} if stored == {True} else {}
    if tables and not any(map(is_symbolic, passes)) and any(map(is_symbolic, failures)):
        tables[base.signature.input(0).name]["static"] = True
    return {name: table for name, table in tables.items() if table}


def is_symbolic(node: Node) -> bool:
    return bool(node.inputs) and not node.inputs[0].is_static
