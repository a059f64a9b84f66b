"""From a target to the real backends that stand for it."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from legalize._environments import family_of, is_in_between
from legalize._errors import LegalizeError
from legalize._spelling import nearest
from legalize.backends.environments import Environment, environments, python_in
from legalize.backends.session import BUILT_IN_DRIVERS, Driver
from legalize.targets.catalog import find_target, listed_names
from legalize.targets.target import Target

Interpreter = str | os.PathLike[str]

_GENERAL_DRIVER = "onnxruntime"
"""For a target that names no backend."""


@dataclass(frozen=True)
class Choice:
    driver: Driver
    python: str | Path
    name: str = ""
    """Empty for the user's own interpreter or driver."""


def choose_backends(
    target: Target | None, backend_python: Interpreter | None, driver: str | os.PathLike[str] | None = None
) -> list[Choice]:
    """The user's own driver or interpreter, or else the environments that the driver or the target stands for."""
    for keyword, given in (("backend_python", backend_python), ("driver", driver)):
        if not isinstance(given, str | os.PathLike | None):
            raise LegalizeError(f"{keyword} must be a path, not {given!r}")
    python = None if backend_python is None else _interpreter_at(backend_python)
    own = [environments()[name] for name in target.backends] if target else []
    if driver is not None:
        if not (named := _environments_for(driver)):
            return [Choice(_driver_file(driver), python or sys.executable)]
        own = [each for each in named if each in own] or named[-1:]
    if python is not None:
        return [Choice(own[0].driver if own else _GENERAL_DRIVER, python)]
    if not own:
        raise LegalizeError(
            f"no backend that legalize installs stands for {target.name if target else 'it'}. "
            "Give --driver, or --backend-python the path of a Python that has onnxruntime"
        )
    if missing := [each.name for each in own if not each.installed]:
        raise LegalizeError(
            f"{', '.join(missing)} {'is' if len(missing) == 1 else 'are'} not installed: run "
            f"`legalize backends install {' '.join(missing)}`, or give --backend-python your own interpreter"
        )
    return [Choice(each.driver, each.python, each.name) for each in own]


def _environments_for(driver: str | os.PathLike[str]) -> list[Environment]:
    """Those of a built-in driver, oldest first. Its name may carry a version."""
    spelled = driver.strip().lower() if isinstance(driver, str) else ""
    return [each for each in environments().values() if spelled in (each.name, each.driver)]


def _driver_file(driver: str | os.PathLike[str]) -> Path:
    path = Path(os.path.expanduser(driver))
    if os.path.isfile(path):
        return path
    if path.suffix == ".py" or len(path.parts) > 1:
        raise LegalizeError(f"cannot read the driver {path}: there is no such file")
    names = ", ".join(BUILT_IN_DRIVERS)
    raise LegalizeError(f"unknown driver '{driver}'. Give a Python file, or one of {names}")


def _interpreter_at(path: Interpreter) -> str:
    """The folder of a virtual or conda environment stands for its Python."""
    expanded = os.path.expanduser(path)
    return str(python_in(Path(expanded))) if os.path.isdir(expanded) else expanded


def environments_named(names: Iterable[str]) -> list[Environment]:
    """A name is that of an environment, of a family of them, or of a target."""
    found = (each for listed in names for name in listed_names(listed) for each in _expand(name))
    return [environments()[each] for each in dict.fromkeys(found)]


def _expand(name: str) -> Iterable[str]:
    spelled = ".".join(name.strip().lower().split(".")[:2])
    if spelled in environments():
        return [spelled]
    if versions := family_of(spelled):
        return [each for each in versions if not is_in_between(each)]
    try:
        target = find_target(name)
    except LegalizeError:
        if name.lower().endswith(".toml") or family_of(spelled.partition("@")[0]):
            raise
        raise LegalizeError(f"unknown backend '{name}'. {nearest(name, environments())}") from None
    if not target.backends:
        raise LegalizeError(f"no backend that legalize installs stands for {target.name}")
    return target.backends
