"""How the model is laid out in its file."""

from __future__ import annotations

from legalize.graph.builder import Builder
from legalize.graph.emitter import Emitter
from legalize.graph.ir import Model, Node, Value
from legalize.rewrite.rules import Pass
from legalize.targets.limits.storage import node_name_implies_kernel, output_node_names

PASS = Pass("storage", "Lay the file out as the target's reader expects")
ORDER = 95

_LAST_OPSET_OF_IR_3 = 9


@PASS.model_rule(fixes="unlisted-initializer")
def list_initializers(model: Model) -> None:
    """List every initializer among the graph's inputs."""
    model.lists_all_initializers = True
    if model.opset <= _LAST_OPSET_OF_IR_3:
        model.ir_version = 3  # from IR 4 on, a listed initializer would be a new input with a default


@PASS.model_rule(fixes=("local-function", "typed-field-halves", "typed-field-bytes", "unused-opset"))
def write_plainly(model: Model) -> None:
    """Write functions inlined, tensors dense and as raw data in the main graph, and only the opsets in use."""
    model.storage.clear()
    domains = {node.domain for node in model.graph.walk()}
    model.other_opsets = {
        domain: version for domain, version in model.other_opsets.items() if domain in domains
    }


@PASS.model_rule(fixes="output-node-names")
def unname_output_nodes(model: Model) -> None:
    """Leave output nodes whose names clash unnamed."""
    for node in list(output_node_names(model)):
        assert isinstance(node, Node)
        node.name = ""


@PASS.model_rule(fixes="node-name-implies-kernel")
def lowercase_node_names(model: Model) -> None:
    """Write the names that would be misread in lower case."""
    for node in list(node_name_implies_kernel(model)):
        assert isinstance(node, Node)
        node.name = model.fresh_name(node.name.lower())


@PASS.model_rule(fixes="initializer-output")
def copy_initializers_to_outputs(model: Model) -> None:
    """Give each output that is an initializer a node of its own."""
    copies = Emitter(model)
    for output in model.graph.outputs:
        if output.weight is not None and output.is_initializer:
            stored = Value.constant(model.fresh_name(output.name), output.weight)
            for user in output.users:
                user.reroute({output: stored})
            model.initializers = [value for value in model.initializers if value is not output]
            copies.copy(stored, output)
    model.graph.nodes += copies.nodes


@PASS.rule(fixes="omitted-input")
def trim_omitted_inputs(b: Builder, node: Node) -> list[Value]:
    """Leave out the empty names at the end of a node's inputs."""
    return b.like(node)
