"""A model's inputs and outputs, as its file declares them, in words."""

from __future__ import annotations

import onnx

from legalize._schemas import dtype_of

Interface = dict[str, dict[str, str]]
"""Under `inputs` and `outputs`, a type such as `float32[batch,3]` for each name."""


def interface_of(model: onnx.ModelProto) -> Interface:
    graph = model.graph
    stored = {each.name for each in graph.initializer} | {
        each.values.name for each in graph.sparse_initializer
    }
    return {
        "inputs": {each.name: _spelled(each.type) for each in graph.input if each.name not in stored},
        "outputs": {each.name: _spelled(each.type) for each in graph.output},
    }


def _spelled(declared: onnx.TypeProto) -> str:
    tensor = declared.tensor_type
    if not tensor.elem_type:
        return (declared.WhichOneof("value") or "unknown").removesuffix("_type")
    dims = (
        each.dim_value if each.HasField("dim_value") else each.dim_param or "?" for each in tensor.shape.dim
    )
    shape = f"[{','.join(map(str, dims))}]" if tensor.HasField("shape") else ""
    return f"{dtype_of(tensor.elem_type).name}{shape}"
