"""From a name such as `MXNet@1.4.1`, `caffe2`, `opset@11` or `my_npu.toml` to a Target."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

from legalize._backports import tomllib
from legalize._errors import LegalizeError
from legalize._schemas import INSTALLED_ONNX, NEWEST_OPSET
from legalize._spelling import nearest
from legalize.targets import files
from legalize.targets.entries import Table
from legalize.targets.target import Target, combine

TargetName = str | os.PathLike[str]

_FILES = {path.stem: path for path in Path(__file__).parent.glob("*/*.toml")}
OPSETS = range(9, NEWEST_OPSET + 1)


def find_target(name: TargetName) -> Target:
    if not isinstance(name, str | os.PathLike):
        raise LegalizeError(f"a target is a name or the path of a .toml file, not {name!r}")
    if _is_file(name):
        return replace(files.build(_user_table(Path(name), ()), Path(name).stem), path=Path(name))
    try:
        return _built_in(canonical_name(str(name)))
    except LegalizeError as error:
        if os.path.isfile(name):
            raise LegalizeError(
                f"unknown target '{name}': the name of a target file ends in .toml"
            ) from error
        raise


@cache
def built_in_names() -> list[str]:
    """Each family's bare name, then its versions. `opset@N` is not listed."""
    stems = [stem for stem in _FILES if not stem.startswith("_")]
    names = {*stems, *(stem.partition("@")[0] for stem in stems)}
    return sorted(
        names, key=lambda name: (name.partition("@")[0], [int(n) for n in re.findall(r"\d+", name)])
    )


def newer_versions(target: Target) -> list[Target]:
    """Of the same built-in backend, oldest first."""
    names = _versions(target.name.partition("@")[0])
    later = names[names.index(target.name) + 1 :] if target.name in names and not target.path else []
    return [_built_in(name) for name in later]


def canonical_name(name: str) -> str:
    family, at, version = name.strip().lower().partition("@")
    folded = family + at + ".".join(version.split(".")[:2])
    if folded in built_in_names() and re.fullmatch(r"[\w.+]*", version):
        return folded
    if family == "opset":
        if version.isdecimal() and len(version) < 9 and int(version) in OPSETS:
            return f"opset@{int(version)}"
        raise LegalizeError(
            f"unknown target '{name}': use opset@N with N from {OPSETS[0]} to {OPSETS[-1]}, "
            f"the newest that {INSTALLED_ONNX} knows"
        )
    if family in ("onnxruntime", "ort"):
        raise LegalizeError(
            f"unknown target '{name}': use opset@N with the newest opset that your ONNX Runtime reads, "
            "such as opset@15 for version 1.10"
        )
    if versions := _versions(family):
        raise LegalizeError(
            f"unknown target '{name}'. {nearest(name, versions)} Known: {', '.join(versions)}"
        )
    known = [*built_in_names(), *(f"opset@{opset}" for opset in OPSETS if str(opset) in name), "opset@N"]
    raise LegalizeError(f"unknown target '{name}'. {nearest(name, known)}")


def _is_file(name: TargetName) -> bool:
    return isinstance(name, os.PathLike) or name.lower().endswith(".toml")


def _versions(family: str) -> list[str]:
    return [name for name in built_in_names() if name.startswith(f"{family}@")]


@cache
def _built_in(name: str) -> Target:
    if versions := _versions(name):
        return combine(name, [_built_in(version) for version in versions])
    return files.build(_built_in_table(name), name)


@cache
def _built_in_table(name: str) -> Table:
    if name.startswith("opset@"):
        opset = int(name.partition("@")[2])
        base = _built_in_table("_opset_to_15" if opset <= 15 else "_opset")
        return base | {"opset": opset, "description": f"Any runtime that stops at opset {opset}"}
    if _versions(name):
        return files.as_table(_built_in(name))
    table = tomllib.loads(
        _FILES[name].read_text(encoding="utf-8")
    )  # the tests check these, to save time here
    return files.extend(_built_in_table(table["extends"]) if "extends" in table else {}, table)


def _user_table(path: Path, extended_by: tuple[Path, ...]) -> Table:
    try:
        if path.resolve() in extended_by:
            raise LegalizeError(f"{path}: the files extend each other in a cycle")
        table = files.parse(path.read_bytes(), str(path))
    except (OSError, ValueError) as error:
        raise LegalizeError(
            f"cannot read target file {path}: {getattr(error, 'strerror', None) or error}"
        ) from error
    base: Table = {}
    if "extends" in table and _is_file(table["extends"]):
        base = _user_table(path.parent / table["extends"], (*extended_by, path.resolve()))
    elif "extends" in table:
        try:
            base = _built_in_table(canonical_name(table["extends"]))
        except LegalizeError as error:
            raise LegalizeError(f"{path}: extends: {error}") from None
    # The backend that stands for the base also stands for a variant of it.
    return (
        {"backends": base.get("backends", [])}
        | files.extend(base, table)
        | {"format": table.get("format", 1)}
    )
