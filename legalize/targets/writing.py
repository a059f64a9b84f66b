"""Writing a target out as a target file."""

from __future__ import annotations

from typing import Any

from legalize.targets.checking import ADDITIVE_TABLES
from legalize.targets.entries import Table
from legalize.targets.files import as_table
from legalize.targets.spelling import spell, spell_comment, spell_key
from legalize.targets.target import Target

_LINE_LENGTH = 110


def as_toml(target: Target) -> str:
    """A file that stands alone, and reads back as the same target."""
    table = as_table(target)
    lines = ["# Whatever is not listed is illegal. `legalize targets FILE.toml` explains each limit."]
    lines += [
        _assignment(key, content) for key, content in _filled(table) if key not in ("ops", *ADDITIVE_TABLES)
    ]
    lines += ["", "[ops]"]
    lines += [
        _assignment(spell_key(op), each if len(each) > 1 else each[0]) for op, each in table["ops"].items()
    ]
    for key in ADDITIVE_TABLES:
        lines += [line for each in table[key] for line in ("", *table_lines(key, each))]
    return "\n".join(lines) + "\n"


def table_lines(key: str, table: Table, comment: str = "") -> list[str]:
    """One `[[forbid]]` or `[[barrier]]` table. It may stand at the end of any file of format 2."""
    return [*_commented(comment), f"[[{key}]]", *key_lines(table)]


def key_lines(table: Table, comment: str = "") -> list[str]:
    return [*_commented(comment), *(_assignment(spell_key(key), each) for key, each in table.items())]


def _commented(comment: str) -> list[str]:
    return [spell_comment(comment)] if comment else []


def _filled(table: Table) -> list[tuple[str, Any]]:
    """An empty list is the default, except that no word on dtypes allows them all."""
    return [(key, content) for key, content in table.items() if content != [] or key.endswith("dtypes")]


def _assignment(key: str, content: Any) -> str:
    line = f"{key} = {spell(content)}"
    if len(line) > _LINE_LENGTH and isinstance(content, list):
        return "\n".join([f"{key} = [", *(f"    {spell(each)}," for each in content), "]"])
    return line
