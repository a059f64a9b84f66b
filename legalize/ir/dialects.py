"""Which version of its op a node is, where ONNX Runtime takes more than the model's opset defines."""

from __future__ import annotations

import onnx
from onnx import helper

from legalize._errors import InvalidModelError
from legalize._schemas import (
    EXPERIMENTAL_OPS,
    UNKNOWN_VERSION,
    Signature,
    is_withdrawn,
    plain_attribute,
    signature,
)
from legalize.io.opsets import DEFAULT_DOMAINS, mismatch

_RUN_BEFORE_OPSET = {"LayerNormalization": 17, "ThresholdedRelu": 10}
"""ONNX Runtime had these ops before ONNX did, and takes them in the older opsets too."""
_MEAN_VARIANCE_OPSET = 9


def read_version(node: onnx.NodeProto, domain: str, opset: int, repairs: list[str]) -> tuple[int, str]:
    """The version, and why the node does not fit the definition of its contrib op, if it does not."""
    op = node.op_type
    if not domain and is_withdrawn(op, opset):
        repairs.append(_borrowed(op, opset))
    if not domain and opset < _RUN_BEFORE_OPSET.get(op, 0):
        repairs.append(f"opset {opset} has no {op}; it was read as in opset {_RUN_BEFORE_OPSET[op]}")
        opset = _RUN_BEFORE_OPSET[op]
    if (schema := signature(op, opset, domain)) is None:
        if domain or op in EXPERIMENTAL_OPS:
            return opset, ""
        raise InvalidModelError(f"{subject(node)}: opset {opset} has no such operator")
    if not (misfit := mismatch(node, schema) or _unsupported_part(node, schema)):
        return schema.version, ""
    if domain and schema.is_contrib:  # they grow without getting new versions
        return UNKNOWN_VERSION, misfit
    raise InvalidModelError(f"{subject(node)} is not valid in opset {opset}: {misfit}")


def early_mean_variance(node: onnx.NodeProto, opset: int, repairs: list[str]) -> onnx.FunctionProto | None:
    """What a MeanVarianceNormalization means before ONNX had an op of that name, with other attributes."""
    op = node.op_type
    if (
        op != "MeanVarianceNormalization"
        or node.domain not in DEFAULT_DOMAINS
        or opset >= _MEAN_VARIANCE_OPSET
    ):
        return None
    flags = {each.name: each.i for each in node.attribute}
    if unknown := flags.keys() - {"across_channels", "normalize_variance"}:
        raise InvalidModelError(
            f"{subject(node)} is not valid in opset {opset}: it has an attribute {min(unknown)}"
        )
    repairs.append(_borrowed(op, opset))
    axes = [0, 1, 2, 3] if flags.get("across_channels") else [0, 2, 3]
    if flags.get("normalize_variance", 1):
        body = [helper.make_node(op, ["x"], ["y"], axes=axes)]
    else:
        body = [
            helper.make_node("ReduceMean", ["x"], ["mean"], axes=axes),
            helper.make_node("Sub", ["x", "mean"], ["y"]),
        ]
    return helper.make_function("", op, ["x"], ["y"], body, [helper.make_opsetid("", _MEAN_VARIANCE_OPSET)])


def subject(node: onnx.NodeProto) -> str:
    return f"{node.op_type} '{node.name or next(iter(node.output), '')}'"


def _borrowed(op: str, opset: int) -> str:
    return f"opset {opset} has no {op}; it was read as ONNX Runtime defines it"


def _unsupported_part(node: onnx.NodeProto, schema: Signature) -> str:
    if not schema.unsupported:
        return ""
    operands = [
        *zip(schema.inputs, node.input, strict=False),
        *zip(schema.outputs, node.output, strict=False),
    ]
    used = {formal.name for formal, name in operands if name}
    used |= {each.name for each in node.attribute if plain_attribute(each) != schema.defaults.get(each.name)}
    for present in (formal.name for formal in schema.outputs if formal.name not in used):
        if (past := present.replace("present", "past")) in used:  # ONNX Runtime then does not attend to it
            return f"it has {past} but no {present}"
    return next((f"it uses {name}" for name in schema.unsupported if name in used), "")
