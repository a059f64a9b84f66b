"""Writes docs/constraints.md from the features, the quirks and the targets.

`python -m tests.constraint_table` runs it.
"""

import ast
import inspect
import itertools
from pathlib import Path

from legalize._environments import family_of
from legalize.ir import faults
from legalize.targets.catalog import find_target
from legalize.targets.format1 import named_constraints
from legalize.targets.limit import all_limits

PAGE = Path(__file__).parents[1] / "docs" / "constraints.md"

_FAMILIES = {
    "mxnet": "MXNet",
    "caffe2": "Caffe2",
    "opencv": "OpenCV",
    "opset": "ONNX Runtime",
    "mnn": "MNN",
    "ncnn": "ncnn",
    "onnx2torch": "onnx2torch",
    "openvino": "OpenVINO",
    "rknn": "RKNN",
}
_OPSET_TARGETS = {"onnxruntime@1.10": "1.10", "opset@15": "up to opset 15", "opset@21": "later opsets"}
_INTRODUCTION = """# Constraints and quirks

`python -m tests.constraint_table` generates this page from the code and the built-in targets.

A target objects to a node for one of two kinds of reason. A constraint in its [file](target-files.md) bounds a
feature of that one node. A quirk is Python in `legalize/targets/BACKEND/`, or in `common/` where several backends
have it, for what no constraint can say. Any target file may list a quirk under `limits`.
"""
_FEATURES = """## Features

The code is what `legalize check` shows for a violation. The name is the one in `legalize.ir.faults`, by which a
rule says what it fixes.
"""
_QUIRKS = """## Quirks of {}

{}"Any" stands for every op, and "model" for the file as a whole. A caveat is reported and not mended.
"""
_NAMES = """## Names for constraints

Format 1 had these names for what are now constraints. They keep working under `limits`, in both formats.
"""


def table(header, rows):
    cells = (
        [str(cell).replace("|", "\\|") for cell in row] for row in (header, ["---"] * len(header), *rows)
    )
    return "".join(f"| {' | '.join(row)} |\n" for row in cells)


def features():
    """Each is described by the string that follows its assignment."""
    for statement, following in itertools.pairwise(ast.parse(inspect.getsource(faults)).body):
        name = statement.targets[0].id if isinstance(statement, ast.Assign) else ""
        if isinstance(feature := getattr(faults, name, None), faults.Feature):
            assert isinstance(following, ast.Expr), f"the feature {name} has no description"
            yield f"`{feature.kind}`", f"`{name}`", " ".join(following.value.value.split())


def places(target):
    """Each named limit of the target, with what it holds for."""
    yield from ((each.name, "any") for each in target.node_limits)
    yield from ((each.name, "model") for each in target.model_limits)
    yield from ((each.name, "model (caveat)") for each in target.caveats)
    for op, entries in target.ops.items():
        yield from ((each.name, op) for entry in entries for each in entry.limits)


def quirks(family):
    versions = {name: name.partition("@")[2] or "all" for name in family_of(family)}
    found = {}
    for target, version in (versions or _OPSET_TARGETS).items():
        for name, place in places(find_target(target)):
            where, when = found.setdefault(name, (set(), {}))
            where.add(place)
            when[version] = None
    for name, (where, when) in sorted(found.items()):
        if name in all_limits():
            yield f"`{name}`", ", ".join(sorted(where)), ", ".join(when), all_limits()[name].reason


def render():
    parts = [_INTRODUCTION, _FEATURES, table(["Code", "Name", "Meaning"], features())]
    for family, title in _FAMILIES.items():
        note = "These hold on the targets `onnxruntime@1.10` and `opset@N`. " * (family == "opset")
        parts += [_QUIRKS.format(title, note), table(["Name", "Ops", "Versions", "Reason"], quirks(family))]
    names = ((f"`{name}`", each["reason"]) for name, each in sorted(named_constraints().items()))
    return "\n".join([*parts, _NAMES, table(["Name", "Reason"], names)])


if __name__ == "__main__":
    PAGE.write_text(render())
