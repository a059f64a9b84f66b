"""What exists, read from the targets and the passes themselves."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from legalize.cli.terminal import table
from legalize.targets import files
from legalize.targets.catalog import OPSETS, built_in_names, find_target
from legalize.targets.limit import Limit
from legalize.targets.spelling import spell
from legalize.targets.writing import as_toml


def targets() -> list[str]:
    rows = [
        *((name, find_target(name).description) for name in built_in_names()),
        ("opset@N", f"Any runtime that stops at opset N, from {OPSETS[0]} to {OPSETS[-1]}"),
        ("FILE.toml", "Your own: start from `legalize targets NAME --toml`"),
    ]
    return table([("target", "description"), *rows])


def target(name: str) -> Iterator[str]:
    found = find_target(name)
    entries = files.as_table(found)
    others = "legal" if found.other_ops else "not legal"
    if entries["without_ops"]:
        others += f", except {', '.join(entries['without_ops'])}"
    yield from (f"{found.name}: {found.description}".removesuffix(": "), "")
    yield from table(
        [
            ("opsets", f"{found.min_opset} to {found.opset}"),
            ("IR version", f"up to {found.ir_version}"),
            ("dtypes", ", ".join(entries.get("dtypes", ["any"]))),
            *([("input dtypes", ", ".join(entries["input_dtypes"]))] if "input_dtypes" in entries else []),
            *([("ranks", f"up to {found.max_rank}")] if found.max_rank else []),
            *([("sizes", "fixed")] if found.static_shapes else []),
            *([("tolerance", f"{found.tolerance:g}")] if found.tolerance else []),
            ("external data", "yes" if found.external_data else "no"),
            ("real backends", ", ".join(found.backends) or "none"),
            ("unlisted operators", others),
        ]
    )
    general: list[Limit] = [*found.model_limits, *found.node_limits]
    for heading, limits in (("Limits:", general), ("Caveats:", found.caveats)):
        if limits:
            yield from ("", heading, *(f"  {each.name}: {each.reason}" for each in limits))
    if found.exceptions:
        yield from ("", "Ruled out:", *(f"  {each}" for each in (*found.forms, *found.barriers)))
    if found.ops:
        yield from ("", "Operators:")
    for op, tables in entries["ops"].items():
        for entry, own in zip(found.ops[op], tables, strict=True):
            facts = [f"{key}: {_shown(content)}" for key, content in own.items() if key != "limits"]
            yield f"  {op} ({'; '.join(facts)})" if facts else f"  {op}"
            yield from (f"    {each.name}: {each.reason}" for each in entry.limits)


def _shown(content: Any) -> str:
    if isinstance(content, list):
        return ", ".join(map(str, content))
    return content if isinstance(content, str) else spell(content).removeprefix("{ ").removesuffix(" }")


def target_file(name: str) -> list[str]:
    return as_toml(find_target(name)).splitlines()


def passes() -> Iterator[str]:
    from legalize.pipeline import PASSES

    for position, each in enumerate(PASSES):
        if position:
            yield ""
        yield f"{each.name}: {each.description}"
        rows = [
            *((f"  {rule.name}", rule.description) for rule in each.model_rules),
            *((f"  {rule.name}", f"{rule.description}; {rule.accuracy}") for rule in each.rules),
        ]
        yield from (line.removesuffix("; exact") for line in table(rows))
