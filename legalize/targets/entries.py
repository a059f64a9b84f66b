"""An op's entry as a table of a target file, and back."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from legalize._schemas import DTYPES_BY_NAME, DType
from legalize.analysis.features import Broadcast, canonical_name
from legalize.ir.faults import ANYTHING, Allowed
from legalize.targets.constraints import Entry, InputConstraints
from legalize.targets.limit import Limit, NodeLimit

Table = dict[str, Any]

ALL = "*"
SYMMETRIC = "symmetric"


def listed(entries: Table | list[Table]) -> list[Table]:
    return entries if isinstance(entries, list) else [entries]


def argument_tables(entry: Table) -> Table:
    """A plain list of names means any value for each."""
    attributes = entry.get("attributes", {})
    return attributes if isinstance(attributes, dict) else dict.fromkeys(attributes, ALL)


def allowed_of(constraint: Any) -> Allowed:
    if isinstance(constraint, dict):
        low, high = constraint.get("min", -math.inf), constraint.get("max", math.inf)
        values = frozenset(constraint["values"]) if "values" in constraint else None
        return Allowed(values, low, high, constraint.get(SYMMETRIC, False))
    if constraint in (ALL, SYMMETRIC):
        return Allowed(symmetric=constraint == SYMMETRIC)
    return Allowed.only(*constraint) if isinstance(constraint, list) else Allowed.only(constraint)


def constraint_of(allowed: Allowed) -> Any:
    """The inverse of `allowed_of`."""
    table: Table = {"min": allowed.low, "max": allowed.high}
    table = {key: bound for key, bound in table.items() if math.isfinite(bound)}
    if allowed.values is not None:
        table["values"] = sorted(allowed.values, key=lambda each: (isinstance(each, str), each))
    if allowed.symmetric:
        return table | {SYMMETRIC: True} if table else SYMMETRIC
    if table.keys() == {"values"}:
        return table["values"][0] if len(table["values"]) == 1 else table["values"]
    return table or ALL


def dtypes_of(table: Table, key: str = "dtypes") -> frozenset[DType] | None:
    """A built-in file may list more than the installed onnx knows."""
    names = table.get(key, [ALL])
    return None if ALL in names else frozenset(each for name, each in DTYPES_BY_NAME.items() if name in names)


def dtype_names(dtypes: frozenset[DType] | None, key: str = "dtypes") -> Table:
    return {} if dtypes is None else {key: [name for name, each in DTYPES_BY_NAME.items() if each in dtypes]}


def entry_of(op: str, table: Table, limits: Mapping[str, Limit]) -> Entry:
    required = frozenset(table.get("required", ()))
    constraints = {canonical_name(op, name): each for name, each in argument_tables(table).items()}
    is_open = constraints.pop(ALL, None) is not None
    implied = {} if is_open else {canonical_name(op, name): ALL for name in sorted(required)}
    inputs = {name: _input_of(each) for name, each in table.get("inputs", {}).items()}
    arguments = {name: allowed_of(each) for name, each in (implied | constraints).items()}
    return Entry(
        arguments=arguments,
        other_arguments=is_open,
        required=required,
        dtypes=dtypes_of(table),
        rank=allowed_of(table.get("rank", ALL)),
        inputs={
            name: each
            for name, each in inputs.items()
            if not (is_open and name not in arguments and each == InputConstraints(constant=False))
        },
        versions=allowed_of(table.get("versions", ALL)),
        broadcast=Broadcast[table.get("broadcast", "full").upper()],
        outputs=allowed_of(table.get("outputs", ALL)),
        limits=tuple(each for name in table.get("limits", ()) if isinstance(each := limits[name], NodeLimit)),
    )


def table_of(entry: Entry) -> Table:
    """The inverse of `entry_of`. It leaves out what is at its default."""
    implied = () if entry.other_arguments else entry.required
    arguments = {
        name: constraint_of(allowed)
        for name, allowed in sorted(entry.arguments.items())
        if allowed != ANYTHING or name not in implied
    } | ({ALL: ALL} if entry.other_arguments else {})
    table = {
        **_bounds(rank=entry.rank),
        "attributes": list(arguments) if set(map(str, arguments.values())) <= {ALL} else arguments,
        "required": sorted(entry.required),
        "inputs": {name: _input_table(each) for name, each in sorted(entry.inputs.items())},
        **({"broadcast": str(entry.broadcast)} if entry.broadcast < Broadcast.FULL else {}),
        **_bounds(versions=entry.versions, outputs=entry.outputs),
        "limits": [each.name for each in entry.limits],
    }
    filled = {
        key: content for key, content in table.items() if content or key in ("rank", "versions", "outputs")
    }
    return filled | dtype_names(entry.dtypes)


def _input_of(table: Table) -> InputConstraints:
    rank = allowed_of(table.get("rank", ALL))
    return InputConstraints(table.get("constant"), table.get("static", False), rank, dtypes_of(table))


def _input_table(wanted: InputConstraints) -> Table:
    flags = ({} if wanted.constant is None else {"constant": wanted.constant}) | (
        {"static": True} if wanted.static else {}
    )
    return flags | _bounds(rank=wanted.rank) | dtype_names(wanted.dtypes)


def _bounds(**named: Allowed) -> Table:
    return {key: constraint_of(allowed) for key, allowed in named.items() if allowed != ANYTHING}
