"""Limits on how a model is laid out in its file."""

from __future__ import annotations

from collections.abc import Iterator

from legalize.graph.ir import Model
from legalize.targets.limit import model_limit


@model_limit("g (float[2,3] x) => (float[2,3] y) <float[3] w = {1, 2, 3}> { y = Add(x, w) }")
def unlisted_initializer(model: Model) -> Iterator[str]:
    """the target only finds initializers that are listed among the graph's inputs."""
    if not model.lists_all_initializers:
        used = (value for node in model.graph.walk() for value in node.inputs if value.is_initializer)
        yield from (
            value.name for value in dict.fromkeys([*model.initializers, *used]) if value not in model.listed
        )


@model_limit("""
    <ir_version: 4, opset_import: ["" : 9, "local" : 1]>
    g (float[2,3] x) => (float[2,3] y) { y = local.twice(x) }
    <domain: "local", opset_import: ["" : 9]>
    twice (a) => (b) { b = Add(a, a) }
""")
def local_function(model: Model) -> Iterator[str]:
    """the target does not read functions."""
    if "functions" in model.storage:
        yield from (function.name for function in model.proto.functions)
