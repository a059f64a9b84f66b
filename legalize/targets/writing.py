"""Writing a target out as a target file."""

from __future__ import annotations

import json
import re
from typing import Any

from legalize.targets.files import Table, as_table
from legalize.targets.target import Target

_LINE_LENGTH = 110


def as_toml(target: Target) -> str:
    """A file that stands alone, and reads back as the same target."""
    table = as_table(target)
    lines = ["# Whatever is not listed is illegal. `legalize targets FILE.toml` explains each limit."]
    lines += [_assignment(key, content) for key, content in _filled(table) if key != "ops"]
    lines += ["", "[ops]", *(f"{_key(op)} = {_spell(entry)}" for op, entry in table["ops"].items())]
    return "\n".join(lines) + "\n"


def _filled(table: Table) -> list[tuple[str, Any]]:
    """An empty list is the default, except that no word on dtypes allows them all."""
    return [(key, content) for key, content in table.items() if content != [] or key == "dtypes"]


def _assignment(key: str, content: Any) -> str:
    line = f"{key} = {_spell(content)}"
    if len(line) > _LINE_LENGTH and isinstance(content, list):
        return "\n".join([f"{key} = [", *(f"    {_spell(each)}," for each in content), "]"])
    return line


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _spell(name)


def _spell(content: Any) -> str:
    if isinstance(content, dict):
        pairs = [f"{key} = {_spell(each)}" for key, each in _filled(content)]
        return f"{{ {', '.join(pairs)} }}" if pairs else "{}"
    if isinstance(content, list):
        return f"[{', '.join(map(_spell, content))}]"
    if isinstance(content, str):
        # ASCII only, so that no terminal's encoding can spoil it.
        escaped = (c if " " <= c <= "~" and c not in '"\\' else f"\\U{ord(c):08x}" for c in content)
        return f'"{"".join(escaped)}"'
    return json.dumps(content)
