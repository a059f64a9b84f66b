"""Proving from how a tensor is computed that none of its elements is negative."""

from __future__ import annotations

from legalize.graph.ir import Node, Value
from legalize.graph.sizes import bounds

_MAX_VISITS = 64
_ALWAYS = {"Shape", "Size", "ArgMax", "ArgMin", "NonZero", "NonMaxSuppression", "Abs", "Relu", "Sigmoid"}
_LIKE_THE_FIRST_INPUT = {
    *(
        "Identity",
        "Reshape",
        "Squeeze",
        "Unsqueeze",
        "Flatten",
        "Transpose",
        "Expand",
        "Tile",
        "Slice",
        "Split",
    ),
    *("Gather", "GatherElements", "GatherND", "Compress", "Cast", "CastLike", "Floor", "Ceil", "Round"),
    *("ReduceSum", "ReduceProd", "ReduceMax", "ReduceMin", "CumSum"),
}
_LIKE_ALL_INPUTS = {"Concat", "Add", "Sum", "Mul", "Div", "Min", "Max"}


def never_negative(value: Value) -> bool:
    pending, seen = [value], set[Value]()
    while pending:
        if (value := pending.pop()) in seen or _evidently_not_negative(value):
            continue
        seen.add(value)
        node = value.producer
        deciding = None if node is None or node.domain else _deciding_inputs(node, value)
        if deciding is None or len(seen) > _MAX_VISITS:
            return False
        pending += deciding
    return True


def _evidently_not_negative(value: Value) -> bool:
    if value.known_dtype is not None and value.dtype.kind in "bu":
        return True
    if value.sizes is not None:
        return all(bounds(dim)[0] >= 0 for dim in value.dims())
    return value.is_constant and bool((value.array() >= 0).all())


def _deciding_inputs(node: Node, output: Value) -> list[Value] | None:
    """Inputs that make the output not negative if none of them is. None if there are no such inputs."""
    if node.op in _ALWAYS or (node.op in ("TopK", "MaxPool", "Unique") and output is not node.output):
        return []
    if node.op in _LIKE_THE_FIRST_INPUT:
        return node.inputs[:1]
    if node.op == "Max" and any(map(_evidently_not_negative, node.inputs)):
        return []
    if node.op in _LIKE_ALL_INPUTS:
        return list(node.inputs)
    if node.op == "Where":
        return node.inputs[1:]
    if node.op == "Range":
        return node.inputs[::2]
    if node.op == "Mod":
        return [node.inputs[0 if node.attr("fmod") else 1]]
    if node.op == "Clip" and node.input("min") is not None:
        return [bound for bound in node.inputs[1:] if not bound.absent]
    return None
