"""Restating a node in the opset that the model is written in."""

from __future__ import annotations

from typing import Any

from legalize._schemas import signature
from legalize.graph.builder import Builder
from legalize.graph.decline import Decline, require
from legalize.graph.ir import Node, Value
from legalize.rewrite.rules import Pass

PASS = Pass("opset", "Write each node in the target's opset")
ORDER = 80

_NEW_MEANING_SINCE = {
    **dict.fromkeys(("Softmax", "LogSoftmax", "Hardmax"), 13),
    "PRelu": 7,
    "Scan": 9,
    "Resize": 11,
    "RoiAlign": 16,
    "DFT": 20,
    "GridSample": 20,
    "GroupNormalization": 21,
}
"""Versions at which the same arguments came to mean something else. The op's own rules cross those."""


@PASS.rule(fixes="opset")
def restate(b: Builder, node: Node) -> list[Value]:
    """Pass the same arguments to the target's version of the op, as attributes or inputs as it wants them."""
    schema = signature(node.op, b.model.opset)
    assert schema is not None
    change = _NEW_MEANING_SINCE.get(node.op, 0)
    require((node.version < change) == (schema.version < change))
    positional, named = _arguments(node)
    named = {
        name: default
        for name, default in node.signature.defaults.items()
        if schema.defaults.get(name) != default
    } | named
    named.pop("consumed_inputs", None)
    wanted = [
        not value.absent and (position == 0 or value.uses > 0) for position, value in enumerate(node.outputs)
    ]
    if len(wanted) <= schema.schema.max_output:
        wanted = [not value.absent for value in node.outputs]
    while len(wanted) > schema.schema.max_output and not wanted[-1]:
        wanted.pop()
    try:
        return b.exactly(schema, positional, named, wanted)
    except Decline as decline:
        raise Decline(f"opset {b.model.opset} cannot express it: {decline.reason}", decline.sizes) from None


def _arguments(node: Node) -> tuple[list[Value], dict[str, Any]]:
    """Inputs go by name where the name moves between attribute and input, and otherwise by position."""
    schema = signature(node.op, node.model.opset)
    assert schema is not None
    if len(node.inputs) > len(node.signature.inputs):
        return list(node.inputs), dict(node.attrs)
    positional, named = [], dict(node.attrs)
    for position, value in enumerate(node.inputs):
        name = node.signature.input(position).name
        if position and (name in schema.attribute_types or position >= len(schema.inputs)):
            named[name] = None if value.absent else value
        else:
            positional.append(value)
    return positional, named
