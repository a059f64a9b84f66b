"""Restating a node in the opset that the model is written in."""

from __future__ import annotations

from math import inf
from typing import Any

from onnx import TensorProto

from legalize._errors import InvalidModelError
from legalize._schemas import Signature, signature
from legalize.analysis.shape_rules import REDUCING_OPS
from legalize.ir.builder import Builder
from legalize.ir.declarations import shapes_conflict
from legalize.ir.decline import Decline, require
from legalize.ir.faults import (
    OPSET,
)
from legalize.ir.graph import Node, Value
from legalize.passes.generic._opset_history import require_same_meaning
from legalize.rewrite.rules import Pass

PASS = Pass("opset", "Write each node in the target's opset")


@PASS.rule(fixes=OPSET)
def restate(b: Builder, node: Node) -> list[Value]:
    """Pass the same arguments to the target's version of the op, as attributes or inputs as it wants them."""
    schema = signature(node.op, b.model.opset)
    assert schema is not None
    try:
        require_same_meaning(node, schema.version)
        positional, named = _arguments(node, schema)
        named |= _respelled(node, schema)
        results = b.exactly(schema, positional, named, _wanted_outputs(node))
        for position, (old, new) in enumerate(zip(node.outputs, results, strict=False)):
            if new.name:
                require(not shapes_conflict(old, new), "the result would have another shape")
                allowed = new.known_dtype is None or new.dtype in schema.output(position).dtypes
                kept = old.known_dtype is None or new.known_dtype is None or new.dtype == old.dtype
                require(allowed and kept, f"it cannot give {old.known_dtype}")
    except Decline as decline:
        raise Decline(f"opset {b.model.opset} cannot express it: {decline.reason}", decline.sizes) from None
    except InvalidModelError as error:
        raise Decline(f"opset {b.model.opset} cannot express it: {error}") from None
    return results


def _arguments(node: Node, schema: Signature) -> tuple[list[Value], dict[str, Any]]:
    """Inputs go by name where the name moves between attribute and input, and otherwise by position."""
    defaults = node.signature.defaults
    named = {name: each for name, each in defaults.items() if schema.defaults.get(name) != each} | node.attrs
    if len(node.inputs) > len(node.signature.inputs):
        return list(node.inputs), named
    positional = []
    for position, value in enumerate(node.inputs):
        name = node.signature.input(position).name
        if position and (name in schema.attribute_types or position >= len(schema.inputs)):
            named[name] = None if value.absent else value
        else:
            positional.append(value)
    return positional, named


def _respelled(node: Node, schema: Signature) -> dict[str, Any]:
    """Arguments that the other version spells differently. None stands for one that has nothing to say."""
    changes: dict[str, Any] = dict.fromkeys(("consumed_inputs", "output_sequence"))
    if node.version < 7 <= schema.version:
        changes |= dict.fromkeys(("is_test", "broadcast"))
        if "broadcast" in node.signature.attribute_types:
            changes["axis"] = None
    if node.op in (*REDUCING_OPS, "Squeeze") and "axes" in schema.attribute_types:
        axes = node.ints("axes")
        changes |= {"noop_with_empty_axes": None} if axes else {"axes": None}
    match node.op:
        case "Cast" if node.version == 1:
            changes["to"] = TensorProto.DataType.Value(node.attrs["to"].upper())
        case "Clip" if schema.version < 11 <= node.version and node.output.known_dtype == "float64":
            # The attributes' defaults are the ends of float32's range, which doubles can exceed.
            changes |= {name: end for name, end in (("min", -inf), ("max", inf)) if node.input(name) is None}
        case "Concat":
            changes["axis"] = node.attr("axis", 1)
        case "GRU" if node.version == 1:  # its default is misspelled
            changes["direction"] = node.attrs.get("direction")
        case "Split" if node.version < 18 <= schema.version and node.arg("split") is None:
            changes["num_outputs"] = len(node.outputs)
        case "QuantizeLinear" | "DequantizeLinear" if schema.version < 13:
            changes["axis"] = None
    return changes


def _wanted_outputs(node: Node) -> list[bool]:
    """Optional outputs come and go between versions, so those that nothing reads are left out."""
    wanted = [not value.absent for value in node.outputs]
    if node.op in ("Dropout", "MaxPool"):
        wanted = wanted[: 1 + any(value.uses for value in node.outputs[1:])]
    while len(wanted) > 1 and not wanted[-1]:
        wanted.pop()
    return wanted
