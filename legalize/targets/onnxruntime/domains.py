"""The opsets of other domains that ONNX Runtime reads."""

from __future__ import annotations

from collections.abc import Iterator

from legalize.ir.graph import Model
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
