"""What a search has learned about a backend, and the lines that put it into a target file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from legalize._report import BackendFault
from legalize.ir.graph import Node
from legalize.repairing.hypotheses import merged
from legalize.repairing.laboratory import Evidence
from legalize.targets.barriers import barriers_of
from legalize.targets.checking import ADDITIVE_TABLES, FORMAT_VERSION
from legalize.targets.entries import Table
from legalize.targets.files import amended, as_table
from legalize.targets.forms import forms_of
from legalize.targets.limit import all_limits
from legalize.targets.spelling import spell_comment, spell_pairs
from legalize.targets.target import Target
from legalize.targets.writing import key_lines, table_lines

_COMMENT_LENGTH = 160


@dataclass(frozen=True)
class Lesson:
    addition: Table
    """One table for a target file, or some of its keys."""
    backend: str
    evidence: Evidence
    node: Node | None = None
    """None for a fault of the model as a whole."""
    narrower: Table | None = None
    """What to fall back on if the addition rules out too much."""

    @property
    def remedy(self) -> str:
        for table in self.addition.get("forbid", ()):
            return f"ruled out {next(forms_of(table, all_limits()))}"
        for table in self.addition.get("barrier", ()):
            return f"ruled out {next(barriers_of(table))}"
        return f"set {spell_pairs(self.addition)}"

    @property
    def fault(self) -> BackendFault:
        op, label = (self.node.op, self.node.label) if self.node else ("", "")
        symptom = self.evidence.symptom.detail
        return BackendFault(backend=self.backend, op=op, node=label, symptom=symptom, remedy=self.remedy)


def taught(target: Target, lessons: Sequence[Lesson]) -> Target:
    return amended(target, reduce(merged, (each.addition for each in lessons), {})) if lessons else target


def unlearned(new: Sequence[Lesson], known: Sequence[Lesson]) -> list[Lesson]:
    return [each for each in new if all(each.addition != other.addition for other in known)]


def without_repeats(lessons: Sequence[Lesson]) -> list[Lesson]:
    """A form says nothing beside one that has only some of its features."""
    forms = [each.addition.get("forbid", [{}])[0] for each in lessons]

    def is_covered(form: Table) -> bool:
        return any(other and other != form and merged(form, other) == form for other in forms)

    return [each for each, form in zip(lessons, forms, strict=True) if not is_covered(form)]


def target_lines(target: Target, lessons: Sequence[Lesson]) -> list[str]:
    """Those to add to the user's file. Where there is none that can take them, a whole file."""
    if not lessons:
        return []
    settings = [each for each in lessons if not each.addition.keys() & ADDITIVE_TABLES]
    keys: Table = reduce(merged, (each.addition for each in settings), {})
    if target.path and target.format == FORMAT_VERSION:
        lines = [spell_comment("Above the first table, in place of any key of the same name:")] * bool(keys)
        keys |= {"limits": [*as_table(target)["limits"], *keys["limits"]]} if "limits" in keys else {}
    else:
        base = str(target.path.absolute()) if target.path else target.name
        lines = key_lines({"format": FORMAT_VERSION, "extends": base})
    lines += [*(spell_comment(_comment(each)) for each in settings), *key_lines(keys)]
    for lesson in lessons:
        for key in lesson.addition.keys() & ADDITIVE_TABLES:
            lines += [""] * bool(lines) + table_lines(key, lesson.addition[key][0], _comment(lesson))
    return lines


def _comment(lesson: Lesson) -> str:
    detail = lesson.evidence.symptom.detail
    return detail if len(detail) <= _COMMENT_LENGTH else f"{detail[: _COMMENT_LENGTH - 3]}..."
