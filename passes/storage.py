"""How the model is laid out in its file."""

from __future__ import annotations

from legalize.graph.ir import Model
from legalize.graph.ordering import dead_nodes
from legalize.rewrite.rules import Pass

PASS = Pass("storage", "Lay the file out as the target's reader expects")
ORDER = 95

_LAST_OPSET_OF_IR_3 = 9


@PASS.model_rule(fixes="unlisted-initializer")
def list_initializers(model: Model) -> None:
    """List every initializer among the graph's inputs."""
    model.lists_all_initializers = True
    if model.opset <= _LAST_OPSET_OF_IR_3:
        model.ir_version = 3  # from IR 4 on, a listed initializer would be a new input with a default


@PASS.model_rule(
    fixes=("local-function", "sparse-initializer", "typed-field-data", "subgraph-initializer", "unused-opset")
)
def write_plainly(model: Model) -> None:
    """Write functions inlined, tensors dense and as raw data in the main graph, and only the opsets in use."""
    model.storage.clear()
    domains = {node.domain for node in model.graph.walk()}
    model.other_opsets = {
        domain: version for domain, version in model.other_opsets.items() if domain in domains
    }


@PASS.model_rule(fixes="dead-node")
def remove_dead_nodes(model: Model) -> None:
    """Remove the nodes that no output depends on."""
    for node in dead_nodes(model.graph):
        node.discard()
