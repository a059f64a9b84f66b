"""Models in ONNX's text syntax, as the limits' probes are written."""

from __future__ import annotations

import re

import numpy as np
import onnx

from legalize._schemas import dtype_of, ir_version_of
from legalize._tensor_protos import from_array, to_array
from legalize.io.opsets import all_nodes

_OMITTED = "omitted_operand"


def parse(text: str, opset: int = 9, raw_data: bool = True) -> onnx.ModelProto:
    """The header may be left out."""
    if not text.lstrip().startswith("<"):
        text = f'<ir_version: {max(4, ir_version_of(opset))}, opset_import: ["" : {opset}]> {text}'
    # An old parser takes no quoted names.
    model = onnx.parser.parse_model(re.sub(r'(?:(?<=[(,])|(?<=, ))""(?=[,)])', _OMITTED, text))
    for nodes in (model.graph.node, *(each.node for each in model.functions)):
        for node in all_nodes(nodes):
            for names in (node.input, node.output):
                names[:] = ["" if name == _OMITTED else name for name in names]
    constants = [each.t for node in model.graph.node for each in node.attribute if each.HasField("t")]
    for tensor in [*model.graph.initializer, *constants] if raw_data else ():
        tensor.CopyFrom(from_array(to_array(tensor), tensor.name))
    return model


def with_weights(model: onnx.ModelProto, seed: int = 0) -> onnx.ModelProto:
    """Turn the inputs named `w` or `w_*` into random initializers, and those named `posw*` into positive ones."""
    random = np.random.default_rng(seed)
    for declared in list(model.graph.input):
        if declared.name == "w" or declared.name.startswith(("w_", "posw")):
            tensor = declared.type.tensor_type
            array = random.standard_normal([dim.dim_value for dim in tensor.shape.dim])
            array = np.abs(array) + 0.1 if declared.name.startswith("pos") else array
            stored = np.asarray(array, dtype_of(tensor.elem_type))
            model.graph.initializer.append(from_array(stored, declared.name))
            model.graph.input.remove(declared)
    return model
