"""What ONNX Runtime reads of other domains."""

from __future__ import annotations

from collections.abc import Iterator

from legalize.ir.graph import Model, Node
from legalize.targets.limit import model_limit

ML_DOMAIN = "ai.onnx.ml"


@model_limit("""
    <ir_version: 8, opset_import: ["" : 9, "ai.onnx.ml" : 3]>
    g (float[2,3] x) => (float[2,3] y) { y = Relu(x) }
""")
def newer_ml_opset(model: Model) -> Iterator[str]:
    """the target reads ai.onnx.ml only up to version 2, even if no node uses it."""
    if (version := model.other_opsets.get(ML_DOMAIN, 1)) > 2:
        yield f"version {version}"


@model_limit("""
    <ir_version: 8, opset_import: ["" : 9, "com.microsoft" : 1]>
    g (float[2,2] x) => (float[2,2] y) { y = com.microsoft.FusedMatMul<transBatchA = 0>(x, x) }
""")
def later_attribute(model: Model) -> Iterator[Node]:
    """the target rejects an attribute that the op gained later, even at its default."""
    return (node for node in model.graph.walk() if idle_later_attributes(node))


def idle_later_attributes(node: Node) -> list[str]:
    """Newer optimizers write them into every node."""
    names = ("transBatchA", "transBatchB") if node.qualified_op == "com.microsoft::FusedMatMul" else ()
    return [name for name in names if node.attrs.get(name) == 0]
