"""The target file format: reading a file, laying it over the one that it extends, and making a Target."""

from __future__ import annotations

import re
from dataclasses import replace

from legalize._backports import tomllib
from legalize._errors import LegalizeError
from legalize._schemas import NEWEST_OPSET, ir_version_of
from legalize.targets.barriers import barriers_of
from legalize.targets.checking import ADDITIVE_TABLES, FORMAT_VERSION, check
from legalize.targets.entries import Table, dtype_names, dtypes_of, entry_of, listed, table_of
from legalize.targets.format1 import named_limits, upgraded
from legalize.targets.forms import forms_of
from legalize.targets.limit import ModelLimit, NodeLimit
from legalize.targets.target import Target


def parse(data: bytes, label: str) -> Table:
    """A checked table. `label` names the file in errors."""
    try:
        text = data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
        table = tomllib.loads(text)
        check(table)
    except UnicodeError as error:
        raise LegalizeError(f"{label} is not UTF-8 text") from error
    except tomllib.TOMLDecodeError as error:
        raise LegalizeError(f"{label} is not valid TOML: {error}{_offending_line(text, error)}") from error
    except (ValueError, RecursionError) as error:
        raise LegalizeError(f"{label}: {error}") from error
    return table


def extend(base: Table, table: Table) -> Table:
    """A key replaces the base's, except that ops, limits, forms and barriers add up.

    An op's table is laid over each entry that the base has for it. A list of tables replaces them. The result
    has a list of entries for each op.
    """
    ops = {
        op: entries for op, entries in base.get("ops", {}).items() if op not in table.get("without_ops", ())
    }
    if table.get("format", 1) == 1:
        table = upgraded(table, base | {"ops": ops})
    for op, own in table.get("ops", {}).items():
        pairs = (
            [({}, each) for each in own]
            if isinstance(own, list)
            else [(each, own) for each in ops.get(op, [{}])]
        )
        ops[op] = [_overlay(*pair) for pair in pairs]
    lifted = {"without_limits": table.get("without_limits", ())}
    ops = {op: [_overlay(each, lifted) for each in entries] for op, entries in ops.items()}
    merged = _overlay({key: base[key] for key in base.keys() - {"name", "description", "backends"}}, table)
    excluded = {*table.get("without_ops", ()), *base.get("without_ops", ())} - ops.keys()
    merged.pop("extends", None)
    added = {key: [*base.get(key, ()), *table.get(key, ())] for key in ADDITIVE_TABLES}
    return merged | added | {"ops": ops, "without_ops": sorted(excluded)}


def amended(target: Target, table: Table) -> Target:
    """What a file of format 2 gives that extends the target with these keys and tables. Raises ValueError."""
    table = {"format": FORMAT_VERSION, "extends": target.name, **table}
    check(table)
    kept = {"description": target.description, "backends": list(target.backends)}
    return replace(build(kept | extend(as_table(target), table), target.name), path=target.path)


def build(table: Table, name: str) -> Target:
    opset, known = min(table.get("opset", NEWEST_OPSET), NEWEST_OPSET), named_limits()
    limits = [known[each] for each in table.get("limits", ())]
    other_ops = table.get("other_ops", False)
    return Target(
        name=table.get("name", name),
        description=table.get("description", ""),
        opset=opset,
        min_opset=min(table.get("min_opset", 7), opset),
        rewrite_opset=min(max(table.get("rewrite_opset", 9), table.get("min_opset", 7)), opset),
        ir_version=table.get("ir_version", ir_version_of(opset)),
        ops={
            op: tuple(entry_of(op, each, known) for each in listed(own)) for op, own in table["ops"].items()
        },
        other_ops=other_ops,
        excluded_ops=frozenset(table["without_ops"] if other_ops else ()),
        external_data=table.get("external_data", True),
        default_attributes=table.get("default_attributes", True),
        dtypes=dtypes_of(table),
        parameter_dtypes=dtypes_of(table, "parameter_dtypes"),
        input_dtypes=dtypes_of(table, "input_dtypes"),
        max_rank=table.get("max_rank"),
        static_shapes=table.get("static_shapes", False),
        tolerance=table.get("tolerance", 0),
        node_limits=tuple(each for each in limits if isinstance(each, NodeLimit)),
        model_limits=tuple(each for each in limits if isinstance(each, ModelLimit)),
        caveats=tuple(each for key in table.get("caveats", ()) if isinstance(each := known[key], ModelLimit)),
        format=table.get("format", FORMAT_VERSION),
        backends=tuple(table.get("backends", ())),
        forms=tuple(
            dict.fromkeys(form for each in table.get("forbid", ()) for form in forms_of(each, known))
        ),
        barriers=tuple(dict.fromkeys(each for own in table.get("barrier", ()) for each in barriers_of(own))),
    )


def as_table(target: Target) -> Table:
    """The inverse of `build`."""
    plain = ("description", "opset", "min_opset", "rewrite_opset", "ir_version")
    switches = ("other_ops", "external_data", "default_attributes")
    return {
        "format": FORMAT_VERSION,
        **{key: getattr(target, key) for key in (*plain, *switches)},
        **{
            key: getattr(target, key)
            for key in ("max_rank", "static_shapes", "tolerance")
            if getattr(target, key)
        },
        **dtype_names(target.dtypes),
        **dtype_names(target.parameter_dtypes, "parameter_dtypes"),
        **dtype_names(target.input_dtypes, "input_dtypes"),
        "limits": [each.name for each in target.model_limits] + [each.name for each in target.node_limits],
        "caveats": [each.name for each in target.caveats],
        "backends": list(target.backends),
        "without_ops": sorted(target.excluded_ops),
        "ops": {op: list(map(table_of, entries)) for op, entries in sorted(target.ops.items())},
        "forbid": [{"op": form.op, **form.table} for form in target.forms],
        "barrier": [each.table for each in target.barriers],
    }


def _offending_line(text: str, error: tomllib.TOMLDecodeError) -> str:
    """With look-alikes, such as curly quotes and no-break spaces, spelled out."""
    found = re.search(r"at line (\d+)", str(error))
    lines = text.split("\n")
    return f": {lines[int(found[1]) - 1].strip()[:100]!a}" if found else ""


def _overlay(base: Table, table: Table) -> Table:
    merged = base | table
    lifted = merged.pop("without_limits", ())
    limits = dict.fromkeys([*base.get("limits", ()), *table.get("limits", ())])
    return merged | {"limits": [each for each in limits if each not in lifted]}
