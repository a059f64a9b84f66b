"""From a document to a model that is ready to work on: imported, inferred and repaired."""

from __future__ import annotations

from collections import Counter

import onnx

from legalize._errors import InvalidModelError
from legalize._schemas import ir_version_of, is_withdrawn
from legalize.analysis.inference import infer_graph
from legalize.io.document import Document
from legalize.ir.declarations import InputShapes, read_inputs, reconcile
from legalize.ir.exporting import export_model
from legalize.ir.graph import Graph, Model, Node
from legalize.ir.importing import import_model
from legalize.ir.signals import repair_signal
from legalize.ir.slopes import repair_slope


def load(document: Document, input_shapes: InputShapes | None = None) -> Model:
    model = import_model(document)
    read_inputs(model, input_shapes or {})
    infer_graph(model.graph)
    reconcile(model, model.graph, fill_in=bool(input_shapes))
    _repair_header(model)
    _repair_graph(model, model.graph)
    model.repairs = list(dict.fromkeys(model.repairs))
    return model


def repair_what_only_the_checker_sees(model: Model, document: Document) -> bool:
    """Whether the file has a flaw that writing it anew removes. Raises InvalidModelError for any other."""
    if not (complaint := document.checker_complaint()):
        return False
    if not any(map(_is_outside_the_opset, model.graph.walk())) and (
        lasting := export_model(model).checker_complaint()
    ):
        raise InvalidModelError(f"the model is not valid: {lasting}")
    model.repairs = model.repairs or [f"ONNX's checker objected to the file: {complaint}"]
    return True


def _is_outside_the_opset(node: Node) -> bool:
    """The checker objects to such a node until a rule has rewritten it."""
    opset = node.model.opset
    return is_withdrawn(node.qualified_op, opset) or (not node.domain and node.version > opset)


def _repair_header(model: Model) -> None:
    if not 3 <= model.ir_version <= onnx.IR_VERSION:
        model.repairs.append(f"IR version {model.ir_version} was replaced by that of the opset")
        model.ir_version = ir_version_of(model.opset)
    if model.ir_version < 4 and not model.listed.issuperset(model.initializers):
        model.repairs.append("initializers were missing from the inputs, where IR version 3 wants them")
    if not model.proto.graph.name:
        model.repairs.append("the graph had no name")


def _repair_graph(model: Model, graph: Graph) -> None:
    seen = Counter[str]()
    nodes = []
    for node in graph.nodes:
        seen[node.name] += 1
        if node.name and seen[node.name] > 1:
            node.name = model.fresh_name(node.name)
            model.repairs.append("duplicate node names were made unique")
        nodes += [*repair_slope(model, node), *repair_signal(model, node)]
        for subgraph in node.graphs:
            _repair_graph(model, subgraph)
        nodes.append(node)
    graph.nodes = nodes
