"""Taking and giving a graphsurgeon `Graph`."""

from __future__ import annotations

from typing import TypeAlias

import onnx
import onnx_graphsurgeon as gs

from legalize._errors import InvalidModelError
from legalize.io.opsets import DEFAULT_DOMAINS, all_nodes

Graph: TypeAlias = gs.Graph


def is_graph(source: object) -> bool:
    return isinstance(source, gs.Graph)


def proto_of(graph: Graph) -> onnx.ModelProto:
    """What `gs.export_onnx` gives. Left to find the opset imports itself, that would write them into the graph."""
    imports = graph.import_domains or [onnx.helper.make_opsetid("", graph.opset)]
    try:
        model: onnx.ModelProto = gs.export_onnx(graph, opset_imports=imports)
    except (gs.OnnxGraphSurgeonException, TypeError, ValueError) as error:
        raise InvalidModelError(
            f"graphsurgeon cannot export the graph: {' '.join(str(error).split())}"
        ) from error
    used = {node.domain for node in all_nodes(model.graph.node)}
    for domain in sorted(used - {*DEFAULT_DOMAINS, *(each.domain for each in imports)}):
        model.opset_import.add(domain=domain, version=1)
    return model


def graph_of(model: onnx.ModelProto) -> Graph:
    """graphsurgeon takes initializers off the list of inputs, where some backends need them."""
    graph = gs.import_onnx(model)
    tensors = graph.tensors()
    graph.inputs = [tensors[each.name] for each in model.graph.input if each.name in tensors]
    return graph
