"""How the model is laid out in its file."""

from __future__ import annotations

import onnx

from legalize.ir.builder import Builder
from legalize.ir.decline import require
from legalize.ir.emitter import Emitter
from legalize.ir.exporting import type_of
from legalize.ir.graph import Model, Node, Value
from legalize.rewrite.rules import Pass
from legalize.targets.caffe2.importer import node_name_implies_kernel, typed_field_bytes
from legalize.targets.common.storage import (
    initializer_output,
    local_function,
    omitted_input,
    unlisted_initializer,
)
from legalize.targets.limit import quirk
from legalize.targets.mxnet.importer import named_pow, output_node_names, typed_field_halves, unused_opset
from legalize.targets.ncnn.conversion import space_in_name, spaced_constants
from legalize.targets.onnx2torch.modules import clashing_module_names, undeclared_rank, without_declared_rank
from legalize.targets.onnxruntime.domains import (
    ML_DOMAIN,
    idle_later_attributes,
    later_attribute,
    newer_ml_opset,
)

PASS = Pass("storage", "Lay the file out as the target's reader expects")

_LAST_OPSET_OF_IR_3 = 9


@PASS.model_rule(fixes=quirk(unlisted_initializer))
def list_initializers(model: Model) -> None:
    """List every initializer among the graph's inputs."""
    model.lists_all_initializers = True
    if model.opset <= _LAST_OPSET_OF_IR_3:
        model.ir_version = 3  # from IR 4 on, a listed initializer would be a new input with a default


@PASS.model_rule(
    fixes=(quirk(local_function), quirk(typed_field_halves), quirk(typed_field_bytes), quirk(unused_opset))
)
def write_plainly(model: Model) -> None:
    """Write functions inlined, tensors dense and as raw data in the main graph, and only the opsets in use."""
    model.storage.clear()
    domains = {node.domain for node in model.graph.walk()}
    model.other_opsets = {
        domain: version for domain, version in model.other_opsets.items() if domain in domains
    }


@PASS.model_rule(fixes=quirk(newer_ml_opset))
def import_oldest_ml_opset(model: Model) -> None:
    """Import the oldest version of ai.onnx.ml in which its nodes mean the same."""
    versions = (node.version for node in model.graph.walk() if node.domain == ML_DOMAIN)
    model.other_opsets[ML_DOMAIN] = max(versions, default=1)


@PASS.model_rule(fixes=quirk(later_attribute))
def drop_later_attributes(model: Model) -> None:
    """Leave out the attributes that a contrib op gained later, where they are at their defaults."""
    for node in model.graph.walk():
        for name in idle_later_attributes(node):
            del node.attrs[name]


@PASS.model_rule(fixes=quirk(output_node_names))
def unname_output_nodes(model: Model) -> None:
    """Leave output nodes whose names clash unnamed."""
    for node in list(output_node_names(model)):
        assert isinstance(node, Node)
        node.name = ""


@PASS.model_rule(fixes=quirk(named_pow))
def unname_powers(model: Model) -> None:
    """Leave Pow nodes unnamed."""
    for node in named_pow(model):
        assert isinstance(node, Node)
        node.name = ""


@PASS.model_rule(fixes=quirk(node_name_implies_kernel))
def lowercase_node_names(model: Model) -> None:
    """Write the names that would be misread in lower case."""
    for node in list(node_name_implies_kernel(model)):
        assert isinstance(node, Node)
        node.name = model.fresh_name(node.name.lower())


@PASS.model_rule(fixes=quirk(clashing_module_names))
def name_nodes_apart(model: Model) -> None:
    """Give a name of its own to each node that the target would number."""
    for node in list(clashing_module_names(model)):
        assert isinstance(node, Node)
        node.name = model.fresh_name(node.op.lower())


@PASS.model_rule(fixes=quirk(undeclared_rank))
def declare_ranks(model: Model) -> None:
    """Write down the shapes that the target needs and cannot infer."""
    for value in without_declared_rank(model):
        require(value.known_shape is not None, f"the rank of '{value.name}' depends on the data")
        value.declared = onnx.ValueInfoProto(name=value.name, type=type_of(value))


@PASS.model_rule(fixes=quirk(space_in_name))
def join_spaced_names(model: Model) -> None:
    """Write underscores for the white space in the names of constants."""
    for value in spaced_constants(model):
        require(value.output_of is None, "the output's name is part of the model's interface")
        value.name = model.fresh_name("_".join(value.name.split()))


@PASS.model_rule(fixes=quirk(initializer_output))
def copy_initializers_to_outputs(model: Model) -> None:
    """Give each output that is an initializer a node of its own."""
    graph, copies = model.graph, Emitter(model)
    for stored in dict.fromkeys(value for value in graph.outputs if value.is_initializer):
        output = Value(stored.name)
        output.declared, output.output_of, output.uses = stored.declared, graph, graph.outputs.count(stored)
        stored.name, stored.output_of = model.fresh_name(stored.name), None
        stored.uses -= output.uses
        graph.outputs = [output if value is stored else value for value in graph.outputs]
        copies.copy(stored, output)
    graph.nodes += copies.nodes


@PASS.rule(fixes=quirk(omitted_input))
def trim_omitted_inputs(b: Builder, node: Node) -> list[Value]:
    """Leave out the empty names at the end of a node's inputs."""
    return b.like(node)
