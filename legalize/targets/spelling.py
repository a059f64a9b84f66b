"""Values and comments in TOML. ASCII only, so that no terminal's encoding can spoil them."""

from __future__ import annotations

import json
import re
from typing import Any

_QUOTING = '"\\'


def spell(content: Any) -> str:
    if isinstance(content, dict):
        return f"{{ {spell_pairs(content)} }}" if content else "{}"
    if isinstance(content, list):
        return f"[{', '.join(map(spell, content))}]"
    if isinstance(content, str):
        return f'"{_printable(content, _QUOTING)}"'
    return json.dumps(content) if isinstance(content, bool) else repr(content)


def spell_pairs(table: dict[str, Any]) -> str:
    return ", ".join(f"{spell_key(key)} = {spell(each)}" for key, each in table.items())


def spell_key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else spell(name)


def spell_comment(text: str) -> str:
    """One line, whatever a backend's message or a name from a model holds."""
    return f"# {_printable(' '.join(text.split()))}".rstrip()


def _printable(text: str, reserved: str = "") -> str:
    return "".join(c if " " <= c <= "~" and c not in reserved else f"\\U{ord(c):08x}" for c in text)
