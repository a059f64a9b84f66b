"""Format 1 of target files: turning it into the present one, and the names that it had for constraints."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

from legalize import _ceilings
from legalize._backports import tomllib
from legalize.analysis.features import parameter_inputs, parameter_names
from legalize.ir.faults import Fault
from legalize.ir.graph import Node
from legalize.targets.constraints import Entry, faults_against
from legalize.targets.entries import ALL, Table, allowed_of, argument_tables, entry_of, listed
from legalize.targets.limit import Limit, NodeLimit, all_limits

KEYS_OF_FORMAT_2 = {
    *("parameter_dtypes", "input_dtypes", "max_rank", "static_shapes", "tolerance", "forbid", "barrier"),
    *("rank", "inputs", "versions", "broadcast", "outputs"),
}


@cache
def named_constraints() -> Mapping[str, Table]:
    """Each has a `reason`, the `ops` that it is about, and `entries` of which a node must fit one."""
    return tomllib.loads(Path(__file__).with_name("format1.toml").read_text(encoding="utf-8"))


@cache
def named_limits() -> Mapping[str, Limit]:
    """All that the `limits` of a file may name."""
    return {**{name: _as_limit(name, each) for name, each in named_constraints().items()}, **all_limits()}


def _as_limit(name: str, definition: Table) -> NodeLimit:
    @cache
    def entries(op: str) -> tuple[Entry, ...]:
        """Unlike an op's own entry, these say nothing of the parameters that they do not list."""
        tables = listed(definition["entries"])
        return tuple(
            entry_of(op, each | {"attributes": {ALL: ALL} | argument_tables(each)}, {}) for each in tables
        )

    def faults(node: Node) -> Iterator[Fault]:
        for fault in faults_against(entries(node.op), node, takes_defaults=True):
            yield fault._replace(reason=definition["reason"], limit=name)

    return NodeLimit(name, definition["reason"], "", faults)


def upgraded(table: Table, base: Table) -> Table:
    """The file's meaning in format 2, to be laid over `base`, which is in format 2 already."""
    ops = {
        op: _upgraded_entries(op, entry, base.get("ops", {}).get(op))
        for op, entry in table.get("ops", {}).items()
    }
    for name in table.get("without_limits", ()):
        for op in named_constraints().get(name, {}).get("ops", ()):
            if entries := ops.get(op) or (
                op not in table.get("without_ops", ()) and base.get("ops", {}).get(op)
            ):
                ops[op] = [_lifted(op, each, name) for each in listed(entries)]
    result = table | {"ops": ops}
    if "dtypes" in table:  # they held for shapes and indices too
        result["parameter_dtypes"] = table["dtypes"]
    return {"default_attributes": base.get("default_attributes", False)} | result


def _upgraded_entries(op: str, entry: Table, inherited: list[Table] | None) -> list[Table]:
    """A key replaced the base's, and the base's limits stayed. Some of those are now constraints on values."""
    free = {name: {"constant": False} for name in parameter_inputs(op)}
    entries = []
    for old in inherited or [{"inputs": free}]:
        limits = [each for each in old.get("limits", ()) if each not in entry.get("without_limits", ())]
        new = old | entry | {"limits": list(dict.fromkeys([*limits, *entry.get("limits", ())]))}
        new.pop("without_limits", None)
        if "attributes" in entry:
            names, bounds = [*entry["attributes"], *new.get("required", ())], argument_tables(old)
            kept = {name: bound for name, bound in bounds.items() if name in names or ALL in names}
            if ALL in bounds:
                new["inputs"] = free | old.get("inputs", {})
            new["attributes"] = dict.fromkeys(entry["attributes"], ALL) | kept
        for name in entry.get("without_limits", ()):
            new = _lifted(op, new, name)
        entries.append(new)
    return entries


def _lifted(op: str, entry: Table, name: str) -> Table:
    """The entry without what that name stood for."""
    lifted, parts = dict(entry), listed(named_constraints().get(name, {}).get("entries", []))
    for part in parts:
        if "rank" in part and "rank" in entry and all(each.keys() == {"rank"} for each in parts):
            own, named = allowed_of(entry["rank"]), allowed_of(part["rank"])
            lifted["rank"] = [rank for rank in range(_ceilings.RANK + 1) if rank in own or rank not in named]
        for key in part.keys() & {"broadcast", "outputs", "dtypes", "versions"}:
            lifted.pop(key, None)
        if names := [each for each in argument_tables(part) if each in parameter_names(op)]:
            lifted["attributes"] = argument_tables(lifted) | dict.fromkeys(names, ALL)
        if names := part.get("inputs", {}):
            lifted["inputs"] = lifted.get("inputs", {}) | {each: {"constant": False} for each in names}
    return lifted
