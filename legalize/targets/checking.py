"""Finding the mistakes in a target file, and saying what to write instead."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

from onnx import AttributeProto

from legalize import _ceilings
from legalize._environments import environment_tables
from legalize._schemas import (
    DTYPES_BY_NAME,
    INSTALLED_ONNX,
    NEWEST_OPSET,
    all_ops,
    is_withdrawn,
    signature,
    signatures_from,
)
from legalize._spelling import nearest
from legalize.analysis.features import BROADCASTS, Broadcast, canonical_name, parameter_names
from legalize.io.opsets import DEFAULT_DOMAINS
from legalize.targets.entries import ALL, SYMMETRIC, Table, allowed_of, argument_tables, listed
from legalize.targets.format1 import KEYS_OF_FORMAT_2, named_limits
from legalize.targets.forms import ASYMMETRIC, EXACTLY, names_in
from legalize.targets.limit import NodeLimit

FORMAT_VERSION = 2
ADDITIVE_TABLES = ("forbid", "barrier")

_Types = Mapping[str, tuple[type, ...]]
_CONSTRAINT = (int, float, bool, str, list, dict)
_KEYS: _Types = {
    **dict.fromkeys(("format", "opset", "min_opset", "rewrite_opset", "ir_version", "max_rank"), (int,)),
    **dict.fromkeys(("name", "description", "extends"), (str,)),
    **dict.fromkeys(("other_ops", "external_data", "default_attributes", "static_shapes"), (bool,)),
    **dict.fromkeys(("dtypes", "parameter_dtypes", "input_dtypes"), (list,)),
    **dict.fromkeys(("limits", "without_limits", "without_ops", "caveats", "backends"), (list,)),
    "tolerance": (float, int),
    "ops": (dict,),
    **dict.fromkeys(ADDITIVE_TABLES, _CONSTRAINT),  # lists of tables, which have checks of their own
}
_OP_KEYS: _Types = {
    **dict.fromkeys(("required", "dtypes", "limits", "without_limits"), (list,)),
    **dict.fromkeys(("rank", "versions", "outputs"), _CONSTRAINT),
    "attributes": (list, dict),
    "inputs": (dict,),
    "broadcast": (str,),
}
_INPUT_KEYS: _Types = {"constant": (bool,), "static": (bool,), "dtypes": (list,), "rank": _CONSTRAINT}
_FORM_KEYS: _Types = {
    "op": (str, list),
    **dict.fromkeys(("dtypes", "limits", "omitted", "written"), (list,)),
    **dict.fromkeys(("rank", "max_rank", "versions", "arity", "outputs"), _CONSTRAINT),
    **dict.fromkeys(("attributes", "inputs"), (dict,)),
    "broadcast": (str,),
}
_BARRIER_KEYS: _Types = {"after": (str, list), "before": (str, list), "through": (list,), "shared": (bool,)}
_RANGE_KEYS: _Types = {"min": (float, int), "max": (float, int), SYMMETRIC: (bool,), "values": _CONSTRAINT}
_TYPE_NAMES = {
    int: "a whole number",
    float: "a number",
    str: "a string",
    bool: "true or false",
    list: "a list of strings",
    dict: "a table",
}
_MISPLACED = "It belongs above the first [table]."
_SYNONYMS = {"float": "float32", "double": "float64", "half": "float16", "fp32": "float32", "fp16": "float16"}


def check(table: Table) -> None:
    """Raises ValueError."""
    if isinstance(table.get("format"), int) and not 1 <= table["format"] <= FORMAT_VERSION:
        raise ValueError(
            f"format {table['format']} is unknown: this version of legalize reads 1 to {FORMAT_VERSION}"
        )
    _check_keys(table, _KEYS, "")
    if table.get("format", 1) == 1:
        _check_is_format_1(table)
    for key in sorted(table.get("ops", {}).keys() & _KEYS):
        raise ValueError(f"unknown key 'ops.{key}'. {_MISPLACED}")
    if not table.keys() & {"extends", "ops", "other_ops"}:
        raise ValueError("it allows no operator: give `ops`, `extends` or `other_ops`")
    if not table.keys() & {"extends", "opset"} and not table.get("other_ops"):
        raise ValueError("the key 'opset' is missing")
    for key, low in (("opset", 7), ("min_opset", 1), ("rewrite_opset", 7)):
        if not low <= table.get(key, low) <= NEWEST_OPSET:
            raise ValueError(
                f"{key} must be from {low} to {NEWEST_OPSET}, not {table[key]}"
                + f": {INSTALLED_ONNX} knows no later one" * (table[key] > NEWEST_OPSET)
            )
    if table.get("min_opset", 1) > table.get("opset", NEWEST_OPSET):
        raise ValueError(f"min_opset is {table['min_opset']}, which is above opset {table['opset']}")
    if table.get("ir_version", 3) < 3:
        raise ValueError("ir_version must be 3 or more")
    node_limits = [name for name, each in named_limits().items() if isinstance(each, NodeLimit)]
    _check_names(table, "", ("limits", "without_limits"), named_limits())
    _check_names(table, "", ("caveats",), named_limits().keys() - node_limits)
    for op in table.get("without_ops", ()):
        _check_op(op, f"without_ops: '{op}'")
    _check_names(table, "", ("backends",), environment_tables())
    _check_names(table, "", ("dtypes", "parameter_dtypes", "input_dtypes"), [*DTYPES_BY_NAME, ALL])
    if not 1 <= table.get("max_rank", 1) <= _ceilings.RANK:
        raise ValueError(f"max_rank must be from 1 to {_ceilings.RANK}, not {table['max_rank']}")
    if not 0 <= table.get("tolerance", 0) < 1:
        raise ValueError(f"tolerance must be from 0 to below 1, not {table['tolerance']}")
    for op, entries in table.get("ops", {}).items():
        _check_op(op, f"ops.{op}")
        if (not entries and entries != {}) or not all(isinstance(each, dict) for each in listed(entries)):
            raise ValueError(f"ops.{op} must be a table, such as {op} = {{}}")
        for entry in listed(entries):
            _check_entry(op, entry, node_limits)
    for form in _tables(table, "forbid", _FORM_KEYS, ["op"]):
        for op in names_in(form["op"]):
            _check_form(op, form, node_limits)
    for barrier in _tables(table, "barrier", _BARRIER_KEYS, ["after", "before"]):
        for op in (*names_in(barrier["after"]), *names_in(barrier["before"]), *barrier.get("through", ())):
            _check_op(op, f"barrier: '{op}'")
        if any(op not in all_ops() for op in names_in(barrier["before"])):
            raise ValueError("barrier.before: an op of another domain is taken in every place, or not at all")


def _tables(table: Table, key: str, types: _Types, needed: Iterable[str]) -> list[Table]:
    tables = table.get(key, [])
    if not isinstance(tables, list) or not all(isinstance(each, dict) for each in tables):
        raise ValueError(f"{key} must be a list of tables: write [[{key}]] above each")
    for each in tables:
        _check_keys(each, types, f"{key}.")
        for missing in (name for name in needed if not each.get(name)):
            raise ValueError(f"a [[{key}]] table lacks the key '{missing}'")
    return tables


def _check_form(op: str, form: Table, node_limits: Iterable[str]) -> None:
    """It has the keys of an entry, and a few of its own."""
    _check_op(op, f"forbid.op: '{op}'")
    if form.keys() == {"op"}:
        return
    prefix = f"forbid.{op}."
    for key in sorted(form.keys() - {"op"}):
        if op not in all_ops():
            raise ValueError(f"{prefix}{key}: an op of another domain is taken in every form, or not at all")
        if form[key] in ([], {}, "none"):
            raise ValueError(f"{prefix}{key} says nothing. Leave it out to mean any")
    for key in form.keys() & {"max_rank", "arity"}:
        _check_constraint(form[key], prefix + key, int)
    schemas = signatures_from(op, 1)
    attributes = {name for schema in schemas for name in schema.attribute_types}
    _check_names(form, prefix, ("written",), sorted(attributes))
    _check_names(form, prefix, ("omitted",), sorted(attributes.union(*(each.positions for each in schemas))))
    _check_names(form, prefix, ("attributes",), parameter_names(op))
    entry = {key: content for key, content in form.items() if key in _OP_KEYS}
    entry["attributes"] = {
        name: _as_constraint(each, f"{prefix}attributes.{name}")
        for name, each in form.get("attributes", {}).items()
    }
    entry["inputs"] = {
        name: _without_shape(each, f"{prefix}inputs.{name}") for name, each in form.get("inputs", {}).items()
    }
    _check_entry(op, entry, node_limits, "forbid")


def _as_constraint(value: Any, place: str) -> Any:
    """The constraint of an entry that can have the same mistakes as this value in a form."""
    if isinstance(value, dict) and EXACTLY in value:
        if len(value) > 1 or not isinstance(value[EXACTLY], list):
            raise ValueError(f"{place} must have a list for {EXACTLY}, and no other key")
        return value[EXACTLY]
    if value == SYMMETRIC or (isinstance(value, dict) and SYMMETRIC in value):
        raise ValueError(f'{place}: only "{ASYMMETRIC}" pads can be ruled out')
    return SYMMETRIC if value == ASYMMETRIC and place.endswith(".pads") else value


def _without_shape(wanted: Any, place: str) -> Any:
    if not isinstance(wanted, dict):
        return wanted
    shape = wanted.get("shape", [])
    if not isinstance(shape, list) or any(type(size) is not int for size in shape):
        raise ValueError(f"{place}.shape must be a list of whole numbers, not {shape!r}")
    if wanted.get("static") is True:
        raise ValueError(f"{place}.static: only symbolic sizes can be ruled out, with static = false")
    return {key: content for key, content in wanted.items() if key != "shape"}


def _check_is_format_1(table: Table) -> None:
    def reject(place: str) -> None:
        raise ValueError(f"{place} is not part of format 1. Put `format = 2` at the top of the file")

    for key in sorted(table.keys() & KEYS_OF_FORMAT_2):
        reject(f"'{key}'")
    for op, entry in table.get("ops", {}).items():
        if isinstance(entry, list) and entry and isinstance(entry[0], dict):
            reject(f"[[ops.{op}]]")
        elif isinstance(entry, dict):
            for key in sorted(entry.keys() & KEYS_OF_FORMAT_2 & _OP_KEYS.keys()):
                reject(f"'ops.{op}.{key}'")
            if isinstance(entry.get("attributes"), dict):
                reject(f"a table for ops.{op}.attributes")


def _check_entry(op: str, entry: Table, node_limits: Iterable[str], section: str = "ops") -> None:
    prefix = f"{section}.{op}."
    _check_keys(entry, _OP_KEYS, prefix)
    for name in sorted({*entry.get("limits", ())} & named_limits().keys() - {*node_limits}):
        raise ValueError(f"{prefix}limits: '{name}' holds for a whole model. {_MISPLACED}")
    _check_names(entry, prefix, ("limits", "without_limits"), node_limits)
    _check_names(entry, prefix, ("dtypes",), [*DTYPES_BY_NAME, ALL])
    for key in entry.keys() & {"rank", "versions", "outputs"}:
        _check_constraint(entry[key], prefix + key, int)
    if op not in all_ops():
        for key in sorted(entry.keys() & KEYS_OF_FORMAT_2):
            raise ValueError(f"{prefix}{key}: an op of another domain is taken in every form, or not at all")
        return
    schemas = signatures_from(op, 1)
    attributes = {name: kind for schema in schemas for name, kind in schema.attribute_types.items()}
    _check_names(entry, prefix, ("attributes",), [*parameter_names(op), ALL])
    _check_names(entry, prefix, ("required",), sorted(attributes))
    for name, constraint in argument_tables(entry).items():
        is_text = name == "to" or attributes.get(name) in (AttributeProto.STRING, AttributeProto.STRINGS)
        _check_constraint(constraint, f"{prefix}attributes.{name}", str if is_text else float)
        if name == "to":
            named = {name: sorted(allowed_of(constraint).values or ())}
            _check_names(named, f"{prefix}attributes.", (name,), DTYPES_BY_NAME)
        if allowed_of(constraint).symmetric and canonical_name(op, name) != "pads":
            raise ValueError(f"{prefix}attributes.{name}: only pads can be {SYMMETRIC}")
    _check_names(
        entry, prefix, ("inputs",), sorted({name for schema in schemas for name in schema.positions})
    )
    for name, wanted in entry.get("inputs", {}).items():
        _check_input(wanted, f"{prefix}inputs.{name}")
    if "broadcast" in entry:
        _check_names({"broadcast": [entry["broadcast"]]}, prefix, ("broadcast",), map(str, Broadcast))
        if op not in BROADCASTS:
            raise ValueError(f"{prefix}broadcast: {op} has no operands that broadcast")


def _check_input(wanted: Any, place: str) -> None:
    if not isinstance(wanted, dict):
        raise ValueError(f"{place} must be a table, such as {{ constant = true }}")
    _check_keys(wanted, _INPUT_KEYS, f"{place}.")
    _check_names(wanted, f"{place}.", ("dtypes",), [*DTYPES_BY_NAME, ALL])
    _check_constraint(wanted.get("rank", ALL), f"{place}.rank", int)


def _check_constraint(constraint: Any, place: str, kind: type) -> None:
    """`kind` is that of the values. A float may be written as a whole number, and a flag as true or false."""
    values = constraint if isinstance(constraint, list) else [constraint]
    if isinstance(constraint, dict):
        _check_keys(constraint, _RANGE_KEYS, f"{place}.")
        low, high = constraint.get("min", -math.inf), constraint.get("max", math.inf)
        if not low <= high:
            raise ValueError(f"{place} allows nothing: min is {low}, and max is {high}")
        if not isinstance(constraint.get("values", []), list):
            raise ValueError(f"{place}.values must be a list")
        values = [
            *constraint.get("values", ()),
            *(constraint[key] for key in ("min", "max") if key in constraint),
        ]
    elif constraint == ALL or (constraint == SYMMETRIC and kind is float):
        return
    for value in values:
        if type(value) not in ((int, float, bool) if kind is float else (kind,)):
            forms = f'{_TYPE_NAMES[kind]}, a list of them{", { min, max }" * (kind is not str)} or "*"'
            forms += f' or "{SYMMETRIC}"' * place.endswith(".pads")
            raise ValueError(f"{place} must be {forms}, not {constraint!r}")


def _check_op(op: str, place: str) -> None:
    domain, _, name = op.rpartition("::")
    if (
        domain in DEFAULT_DOMAINS
        and op not in all_ops()
        and (signature(op, 1) is None or is_withdrawn(op, 1))
    ):
        raise ValueError(f"{place} is not an ONNX operator. {nearest(name, all_ops())}")


def _check_keys(table: Table, types: _Types, prefix: str) -> None:
    for key, content in table.items():
        if key not in types:
            misplaced = prefix and key in _KEYS
            advice = _MISPLACED if misplaced else nearest(key, types)
            raise ValueError(f"unknown key '{prefix}{key}'. {advice}")
        if types[key] is _CONSTRAINT:
            continue
        wrong_items = isinstance(content, list) and not all(isinstance(each, str) for each in content)
        if type(content) not in types[key] or wrong_items:
            raise ValueError(f"{prefix}{key} must be {_TYPE_NAMES[types[key][0]]}, not {content!r}")


def _check_names(table: Table, prefix: str, keys: Iterable[str], known: Iterable[str]) -> None:
    known = list(known)
    for key in keys:
        for name in table.get(key, ()):
            if name not in known:
                advice = nearest(_SYNONYMS.get(name.lower(), name), known)
                raise ValueError(f"{prefix}{key} has the unknown name '{name}'. {advice}")
