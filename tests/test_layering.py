"""The structure that docs/architecture.md describes."""

import ast
import functools
import re
from pathlib import Path

import pytest

from legalize._backports import tomllib
from legalize.ir.faults import QUIRK
from legalize.pipeline import PASSES
from legalize.targets.format1 import named_limits
from legalize.targets.limit import all_limits

ROOT = Path(__file__).parents[1]
SOURCES = sorted(path for folder in ("legalize", "passes") for path in (ROOT / folder).rglob("*.py"))

HYPHENATED_NAMES = {name for name in named_limits() if "-" in name} - {
    name for each in PASSES for name in each.names
}
"""The names of limits, but for plain words and those that a rule or a pass has too."""

_GRAPH = {"executor", "io", "ir", "analysis"}
MAY_IMPORT = {
    "executor": set(),
    "io": {"executor"},
    "ir": _GRAPH,  # the builder infers each node as it emits it
    "analysis": _GRAPH,
    "targets": _GRAPH,
    "rewrite": {*_GRAPH, "targets"},
    "passes": {*_GRAPH, "targets", "rewrite"},
    "verification": {*_GRAPH, "rewrite"},
}


@functools.cache
def imports(path):
    return list(_imports(path))


def _imports(path):
    for statement in ast.walk(ast.parse(path.read_text())):
        if isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            yield from (f"{statement.module}.{alias.name}" for alias in statement.names)


def layer_of(path):
    return next((part for part in path.relative_to(ROOT).parts if part in MAY_IMPORT), None)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_go_one_way(layer):
    names = {name for path in SOURCES if layer_of(path) == layer for name in imports(path)}
    packages = {name.split(".")[1] for name in names if name.startswith("legalize.")}
    assert (
        packages
        - {
            "_backports",
            "_errors",
            "_schemas",
            "_ceilings",
            "_spelling",
            "_tensor_protos",
            "_environments",
            layer,
        }
        <= MAY_IMPORT[layer]
    )


def importers(prefix):
    return {
        str(path.relative_to(ROOT))
        for path in SOURCES
        if any(name.startswith(prefix) for name in imports(path))
    }


def test_who_may_import_what():
    assert {path for path in importers("legalize.passes") if not path.startswith("passes")} == {
        "legalize/pipeline.py"
    }
    assert importers("onnx_graphsurgeon") == {"legalize/ir/graph.py", "legalize/io/graphsurgeon.py"}
    assert importers("onnxruntime") == {"legalize/backends/drivers/run_onnxruntime.py"}
    assert {path for path in importers("legalize._api") if path.startswith("legalize/backends")} == set()
    assert importers("torch") == {"legalize/backends/drivers/run_onnx2torch.py"}


def test_no_rule_names_a_backend():
    """A rule for a quirk imports it from the backend's folder, and that is all that it knows."""
    backend = re.compile("^(?!from legalize.targets).*(mxnet|caffe2|opencv)", re.IGNORECASE | re.MULTILINE)
    rules = [path for path in SOURCES if layer_of(path) in ("passes", "rewrite")]
    assert [path.name for path in rules if backend.search(path.read_text())] == []


def test_every_pass_is_in_the_pipeline_and_every_name_is_unique():
    names = [name for each in PASSES for name in each.names]
    assert len(PASSES) == sum("\nPASS = " in path.read_text() for path in (ROOT / "passes").rglob("*.py"))
    assert sorted(names) == sorted(set(names))


def test_rules_fix_quirks_that_exist():
    rules = [rule for each in PASSES for rule in (*each.rules, *each.model_rules)]
    fixed = {feature.subject for rule in rules for feature in rule.fixes if feature.kind == QUIRK.kind}
    assert fixed - set(all_limits()) == set()


def test_every_rule_is_named_by_a_test():
    tests = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    assert [name for each in PASSES for name in each.names[1:] if f'"{name}"' not in tests] == []


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {".".join(path.parent.relative_to(ROOT).parts) for path in SOURCES}
    assert set(listed) == {f"legalize.{each}".replace("legalize.legalize", "legalize") for each in folders}


def folder_of(path):
    return path.parent.relative_to(ROOT).as_posix()


RULE_FOLDERS = sorted({folder_of(path) for path in SOURCES if layer_of(path) == "passes"})


@pytest.mark.parametrize("folder", [each for each in RULE_FOLDERS if each != "passes/quirks"])
def test_no_general_rule_imports_a_quirk(folder):
    found = importers("legalize.targets") | importers("legalize.passes.quirks")
    assert sorted(path for path in found if folder_of(ROOT / path) == folder) == []


def spellings(path):
    """Where the code goes by how a fault is written: a limit's name, a quirk made from one, or a fault's text."""
    for node in ast.walk(ast.parse(path.read_text())):
        # The learner writes target files, in which limits go by their names.
        if isinstance(node, ast.Constant) and node.value in HYPHENATED_NAMES and "probing" not in path.parts:
            yield node.value
        elif isinstance(node, ast.Attribute) and layer_of(path) == "passes":
            is_of_quirk = isinstance(node.value, ast.Name) and node.value.id == "QUIRK"
            if is_of_quirk or node.attr in ("limit", "code"):
                yield ast.unparse(node)
        elif isinstance(node, ast.keyword) and node.arg == "fixes":
            listed = getattr(node.value, "elts", [node.value])
            yield from (each.value for each in listed if isinstance(each, ast.Constant))


@pytest.mark.parametrize("folder", sorted({folder_of(path) for path in SOURCES}))
def test_no_code_reads_the_spelling_of_a_fault(folder):
    assert [
        (path.name, each) for path in SOURCES if folder_of(path) == folder for each in spellings(path)
    ] == []


def test_the_tests_do_not_import_the_benchmarks():
    names = {name for path in (ROOT / "tests").rglob("*.py") for name in imports(path)}
    assert [name for name in names if name.startswith("benchmarks")] == []
