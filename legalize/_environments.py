"""What each real backend is made of. Target files name these, and `legalize.backends` installs and runs them."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from legalize._backports import tomllib


@cache
def environment_tables() -> Mapping[str, Mapping[str, Any]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def is_in_between(name: str) -> bool:
    """Whether a version must be asked for by its number, since the bare name of its family does not cover it."""
    return bool(environment_tables().get(name, {}).get("in_between"))


def family_of(bare_name: str) -> list[str]:
    """All its versions, oldest first."""
    return [name for name in environment_tables() if name.partition("@")[0] == bare_name]
