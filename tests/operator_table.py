"""Writes docs/operators.md from the targets and the rules: `python -m tests.operator_table`."""

from itertools import groupby
from pathlib import Path

from legalize._schemas import NEWEST_OPSET, all_ops, signature
from legalize.analysis.features import Broadcast
from legalize.backends.environments import environments
from legalize.ir.faults import ANYTHING, OPERATOR, Fault, Faults
from legalize.pipeline import PASSES
from legalize.targets.catalog import built_in_names, find_target
from legalize.targets.constraints import InputConstraints
from tests import constraint_table

PAGE = Path(__file__).parents[1] / "docs" / "operators.md"

_INTRODUCTION = """# Operators by target

`python -m tests.operator_table` generates this page from the target files and the rules.

| Entry | Meaning |
|---|---|
| yes | The backend runs the op. Its version, attributes and dtypes may still need a rewrite. |
| limits | The backend runs it within the limits that `legalize targets NAME` lists. Rules mend other uses. |
| rule | The backend lacks the op, and a rule builds it from others. |
| body | The backend lacks the op, and the function body in ONNX's schema is tried. |
| - | Refused, unless the result is a constant. |

A rule can decline a particular node, for example when it needs a fixed size.
`legalize check` gives the answer for a model.
"""


def is_plain(entry):
    """Whether it says no more than which attributes and dtypes there are."""
    bounds = {entry.rank, entry.outputs, *entry.arguments.values()}
    needs_inputs = any(each != InputConstraints(constant=False) for each in entry.inputs.values())
    return bounds == {ANYTHING} and entry.broadcast is Broadcast.FULL and not (entry.limits or needs_inputs)


def entry(op, target):
    if support := target.ops.get(op):
        return "yes" if any(map(is_plain, support)) else "limits"
    missing = Faults([Fault(OPERATOR, "")])
    rules = [rule for each in PASSES for rule in each.rules if op in rule.ops]
    if any(rule.is_first_choice(missing) or rule.is_last_resort(missing) for rule in rules):
        return "rule"
    schema = signature(op, NEWEST_OPSET).schema
    return "body" if schema.has_function or schema.has_context_dependent_function else "-"


def columns():
    """Neighbouring versions with the same entries share one."""

    def family_and_entries(name):
        return name.partition("@")[0], [entry(op, find_target(name)) for op in all_ops()]

    versions = (name for name in built_in_names() if name in environments())
    for (_, entries), group in groupby(versions, family_and_entries):
        first, *others = group
        yield [f"`{first}`" + (f" to {others[-1].partition('@')[2]}" if others else ""), "---", *entries]


def render():
    rows = zip(["Operator", "---", *all_ops()], *columns(), strict=True)
    return "\n".join([_INTRODUCTION, *(f"| {' | '.join(row)} |" for row in rows), ""])


if __name__ == "__main__":
    PAGE.write_text(render())
    constraint_table.PAGE.write_text(constraint_table.render())  # the same changes outdate it
