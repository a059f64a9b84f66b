"""The target file as it grows: its tables, and for each constraint what failed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from legalize.targets import files
from legalize.targets.checking import FORMAT_VERSION
from legalize.targets.entries import Table
from legalize.targets.forms import names_in
from legalize.targets.spelling import spell, spell_comment
from legalize.targets.target import Target
from legalize.targets.writing import key_lines, table_lines


@dataclass
class Draft:
    keys: Table = field(default_factory=lambda: {"format": FORMAT_VERSION})
    ops: dict[str, Table] = field(default_factory=dict)
    exceptions: list[tuple[str, Table, str]] = field(default_factory=list)
    """`forbid` or `barrier`, the table, and its comment."""
    comments: dict[str, list[str]] = field(default_factory=dict)
    """By key, or by op. An op without an entry has them to say why."""

    def copy(self) -> Draft:
        return deepcopy(self)

    def without(self, op: str, comment: str) -> Draft:
        narrower = self.copy()
        del narrower.ops[op]
        narrower.exceptions = [each for each in narrower.exceptions if each[1].get("op") != op]
        narrower.remark(op, comment)
        return narrower

    def become(self, other: Draft) -> None:
        vars(self).update(vars(other))

    def set(self, key: str, content: Any, comment: str = "") -> None:
        self.keys[key] = content
        if comment:
            self.remark(key, comment)

    def remark(self, subject: str, comment: str) -> None:
        if comment not in (comments := self.comments.setdefault(subject, [])):
            comments.append(comment)

    def add_limit(self, name: str, ops: Sequence[str], failure: str) -> None:
        """Without ops, it holds everywhere."""
        tables = {op: self.ops[op] for op in ops if op in self.ops} if ops else {"limits": self.keys}
        for subject, table in tables.items():
            if name not in table.setdefault("limits", []):
                table["limits"].append(name)
                self.remark(subject, f"{name}: {failure}")

    def target(self, **keys: Any) -> Target:
        table = self.keys | {"ops": self.ops} | keys
        for key, exception, _ in self.exceptions:
            table[key] = [*table.get(key, ()), exception]
        return files.build(files.extend({}, table), "the learned target")

    def text(self, preface: Sequence[str]) -> str:
        lines = [*map(spell_comment, preface), ""]
        for key, content in self.keys.items():
            lines += [*self._comments(key), *key_lines({key: content})]
        lines += ["", "[ops]"]
        for op, table in sorted(self.ops.items()):
            lines += [""] * bool(self.comments.get(op)) + [*self._comments(op), *key_lines({op: table})]
        if missing := sorted(
            subject for subject in self.comments.keys() - self.ops.keys() if subject[0].isupper()
        ):
            lines += ["", "# Tried, and left out:"]
            lines += [spell_comment(f"{op}, {self.comments[op][-1]}") for op in missing]
        for key, table, comment in self._merged_exceptions():
            lines += ["", *table_lines(key, table, comment)]
        return "\n".join(lines) + "\n"

    def _merged_exceptions(self) -> list[tuple[str, Table, str]]:
        """Ops that are ruled out in the same form share a table."""
        merged: dict[str, tuple[str, Table, str]] = {}
        for key, table, comment in self.exceptions:
            _, first, _ = merged.setdefault(spell(table | {"op": ""}), (key, dict(table), comment))
            if "op" in table and table["op"] not in names_in(first["op"]):
                first["op"] = [*names_in(first["op"]), table["op"]]
        return list(merged.values())

    def _comments(self, subject: str) -> Iterator[str]:
        return map(spell_comment, self.comments.get(subject, ()))
