"""Which opsets a file is written in, even when it does not say."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import onnx

from legalize._errors import InvalidModelError
from legalize._schemas import (
    EXPERIMENTAL_OPS,
    INSTALLED_ONNX,
    NEWEST_OPSET,
    Signature,
    ir_version_of,
    signature,
)

DEFAULT_DOMAINS = ("", "ai.onnx")
_SINGLE_VERSION_DOMAINS = ("com.microsoft", "ai.onnx.preview.training")
_OLDEST_LIKELY_OPSET = 7


def imported_opsets(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    opsets: dict[str, int] = {}
    for entry in imports:
        domain = "" if entry.domain in DEFAULT_DOMAINS else entry.domain
        if opsets.setdefault(domain, entry.version) != entry.version and not domain:
            raise InvalidModelError(
                f"the model imports both opset {opsets[domain]} and opset {entry.version}"
            )
    if not 1 <= opsets.get("", 1) <= NEWEST_OPSET:
        raise InvalidModelError(
            f"the model has opset {opsets['']}, but {INSTALLED_ONNX} knows opsets 1 to {NEWEST_OPSET}"
            + ". Upgrade onnx" * (opsets[""] > NEWEST_OPSET)
        )
    return opsets


def model_opsets(model: onnx.ModelProto, repairs: list[str]) -> dict[str, int]:
    opsets = imported_opsets(model.opset_import)
    nodes = list(all_nodes(model.graph.node))
    domains = {node.domain for node in nodes}
    if "ai.onnx" in domains or any(entry.domain == "ai.onnx" for entry in model.opset_import):
        repairs.append("the default domain was spelled 'ai.onnx'")
    if "" not in opsets:
        opsets[""] = _guess([node for node in nodes if node.domain in DEFAULT_DOMAINS], model.ir_version)
        if domains & set(DEFAULT_DOMAINS):
            repairs.append(
                f"the model imports no opset; it means the same in all that fit, such as {opsets['']}"
            )
    local = {function.domain for function in model.functions}
    for domain in sorted(domains - {*opsets, *DEFAULT_DOMAINS}):
        if domain not in (*_SINGLE_VERSION_DOMAINS, *local):
            raise InvalidModelError(
                f"the model uses domain '{domain}' but imports no opset for it. Add the import"
            )
        opsets[domain] = 1
        repairs.append(f"the import of domain '{domain}' was missing; version 1 is the only reading")
    return opsets


def hide_experimental_ops(model: onnx.ModelProto) -> None:
    """Move them to a domain that the checker skips too, but without printing a warning on standard output."""
    for node in all_nodes(model.graph.node):
        if node.op_type in EXPERIMENTAL_OPS and not node.domain:
            node.domain = "experimental"
            if all(each.domain != node.domain for each in model.opset_import):
                model.opset_import.add(domain=node.domain, version=1)


def all_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.GRAPH:
                yield from all_nodes(attribute.g.node)


def mismatch(node: onnx.NodeProto, schema: Signature) -> str:
    """Why the node is not an instance of this version of its op. Empty if it is."""
    inputs = node.input[:]
    if len(inputs) not in schema.input_counts:
        return f"it has {len(inputs)} inputs"
    if len(node.output) not in schema.output_counts:
        return f"it has {len(node.output)} outputs"
    for position, name in enumerate(inputs):
        if not name and not schema.input(position).optional and schema.op not in ("Loop", "Resize"):
            return f"its input {schema.input(position).name} is missing"
    for attribute in node.attribute[:]:
        if attribute.name not in schema.attribute_types:
            return f"it has an attribute {attribute.name}"
        if attribute.type != schema.attribute_types[attribute.name]:
            return f"its attribute {attribute.name} has the wrong type"
    if schema.required and (missing := schema.required - {attribute.name for attribute in node.attribute}):
        return f"it lacks the attribute {min(missing)}"
    return ""


def _guess(nodes: list[onnx.NodeProto], ir_version: int) -> int:
    if 0 < ir_version < 3:
        return 1  # opset imports did not exist yet
    fitting = [
        opset
        for opset in range(1, NEWEST_OPSET + 1)
        if all((schema := signature(node.op_type, opset)) and not mismatch(node, schema) for node in nodes)
    ]
    fitting = [opset for opset in fitting if opset >= _OLDEST_LIKELY_OPSET] or fitting
    if not fitting:
        raise InvalidModelError("the model imports no opset, and its nodes fit none. Export it again")
    for node in nodes:
        if len({_meaning(node, opset) for opset in fitting}) > 1:
            raise InvalidModelError(
                f"the model imports no opset, and {node.op_type} means different things in opsets "
                f"{fitting[0]} to {fitting[-1]}, which all fit. Add the opset import"
            )
    return max((opset for opset in fitting if ir_version_of(opset) <= ir_version), default=fitting[0])


def _meaning(node: onnx.NodeProto, opset: int) -> bool:
    """Tells apart the opsets in which the same spelling of a node computes different things."""
    if node.op_type in ("Softmax", "LogSoftmax", "Hardmax"):
        return opset >= 13 and not any(each.name == "axis" and each.i == -1 for each in node.attribute)
    return opset >= {"Resize": 11, "RoiAlign": 16, "DFT": 20, "GroupNormalization": 21}.get(node.op_type, 0)
