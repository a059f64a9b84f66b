"""From a name such as `MXNet@1.4.1`, `caffe2`, `opset@11` or `my_npu.toml` to a Target."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from legalize._backports import tomllib
from legalize._environments import family_of, is_in_between
from legalize._errors import LegalizeError
from legalize._schemas import INSTALLED_ONNX, NEWEST_OPSET
from legalize._spelling import nearest
from legalize.targets import files
from legalize.targets.entries import Table
from legalize.targets.target import Target, combine

TargetName = str | os.PathLike[str]

_FILES = {path.stem: path for path in Path(__file__).parent.glob("*/*.toml")}
OPSETS = range(7, NEWEST_OPSET + 1)
_EVERGREEN = "onnxruntime"
"""It has no bare name, which would be taken for the current version."""
_BY_OPSET = "opset@N with the newest opset that your ONNX Runtime reads"


def find_target(name: TargetName) -> Target:
    """Names and files that are joined by commas give the target that accepts what all of them do."""
    if not isinstance(name, str | os.PathLike):
        raise LegalizeError(f"a target is a name or the path of a .toml file, not {name!r}")
    targets = [_one_target(each) for each in (listed_names(name) if isinstance(name, str) else [name])]
    if len(targets) == 1:
        return targets[0]
    # Advice prints these names as flags, so a file goes by its path.
    return _combined([replace(each, name=str(each.path or each.name)) for each in targets])


def listed_names(name: str, folder: Path = Path()) -> list[str]:
    """The parts of `opencv@4.8,opencv@4.10`. The name of a file may have a comma of its own."""
    if "," not in name or os.path.isfile(folder / name):
        return [name]
    parts = [part.strip() for part in name.split(",")]
    if not all(parts):
        raise LegalizeError(f"unknown target '{name}': a comma goes between two names")
    return parts


@cache
def built_in_names() -> list[str]:
    """Each family's bare name, then its versions. `opset@N` is not listed."""
    stems = [stem for stem in _FILES if not stem.startswith("_")]
    names = {*stems, *(stem.partition("@")[0] for stem in stems)} - {_EVERGREEN}
    return sorted(
        names, key=lambda name: (name.partition("@")[0], [int(n) for n in re.findall(r"\d+", name)])
    )


def newer_versions(target: Target) -> list[Target]:
    """Those that the bare name of the same built-in backend covers, oldest first."""
    names = _versions(target.name.partition("@")[0])
    later = names[names.index(target.name) + 1 :] if target.name in names and not target.path else []
    return [_built_in(name) for name in later if not is_in_between(name)]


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
    if family == "ort" or folded == _EVERGREEN:
        raise LegalizeError(
            f"unknown target '{name}': use {', '.join(_versions(_EVERGREEN))}, or {_BY_OPSET}"
        )
    if at and family_of(family):
        raise _unmeasured(family, version)
    known = [*built_in_names(), *(f"opset@{opset}" for opset in OPSETS if str(opset) in name), "opset@N"]
    raise LegalizeError(f"unknown target '{name}'. {nearest(name, known)}")


def _unmeasured(family: str, version: str) -> LegalizeError:
    """No neighbour is suggested, since its target can be silently wrong on this version."""
    name, measured = f"{family}@{version}", family_of(family)
    if not re.fullmatch(r"\d[\w.+-]*", version) or any(each.startswith(f"{name}.") for each in measured):
        return LegalizeError(
            f"unknown target '{name}': give a major and a minor version. Known: {', '.join(measured)}"
        )
    file = f"{family}-{version}.toml"
    return LegalizeError(
        f"{name} was never measured, and the target of another version can give wrong results on it. "
        f"Measured: {', '.join(measured)}. To measure yours, run "
        f"`legalize probe --driver {family} --backend-python PYTHON -o {file}` with the Python that has it, "
        f"then give --target {file}" + f". Or use {_BY_OPSET}" * (family == _EVERGREEN)
    )


def _combined(targets: Sequence[Target]) -> Target:
    named = {each.name: each for each in targets}
    if len(named) == 1:
        return targets[0]
    versions = {each.name: each for target in targets for each in target.versions or [target]}
    combined = combine(",".join(named), list(versions.values()))
    if combined.min_opset > combined.opset:
        raise LegalizeError(f"{' and '.join(named)} read no opset in common")
    return combined


def _one_target(name: TargetName) -> Target:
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


def _is_file(name: TargetName) -> bool:
    return isinstance(name, os.PathLike) or name.lower().endswith(".toml")


def _versions(family: str) -> list[str]:
    return [name for name in built_in_names() if name.startswith(f"{family}@")]


@cache
def _built_in(name: str) -> Target:
    if versions := _versions(name):
        return combine(name, [_built_in(version) for version in versions if not is_in_between(version)])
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
    if "extends" in table:
        base = _base_table(table["extends"], path, (*extended_by, path.resolve()))
    # The backend that stands for the base also stands for a variant of it.
    return (
        {"backends": base.get("backends", [])}
        | files.extend(base, table)
        | {"format": table.get("format", 1)}
    )


def _base_table(name: str, path: Path, extended_by: tuple[Path, ...]) -> Table:
    """What the file at `path` extends."""
    if len(names := listed_names(name, path.parent)) > 1:
        bases = [files.build(_base_table(each, path, extended_by), each) for each in names]
        return files.as_table(_combined(bases))
    if _is_file(name):
        return _user_table(path.parent / name, extended_by)
    try:
        return _built_in_table(canonical_name(name))
    except LegalizeError as error:
        raise LegalizeError(f"{path}: extends: {error}") from None
