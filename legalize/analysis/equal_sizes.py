"""Sizes of a node's operands that are equal whenever the node can run."""

from __future__ import annotations

from legalize.ir.graph import Node
from legalize.ir.sizes import Shape


def equal_sizes(node: Node) -> list[Shape]:
    """In groups. A weight can so hold a symbolic size to one value."""
    x = node.inputs[0]
    match node.op:
        case "Conv":
            return [(x.shape[1], node.inputs[1].shape[1] * node.attr("group"))]
        case "ConvTranspose" | "InstanceNormalization":
            return [(x.shape[1], node.inputs[1].shape[0])]
        case "MatMul":
            return [(x.shape[-1], node.inputs[1].shape[-2:][0])]
        case "Gemm":
            return [(x.shape[0 if node.attr("transA") else -1], node.inputs[1].shape[node.attr("transB")])]
        case "Concat":
            by_axis = zip(*(part.shape for part in node.inputs), strict=True)
            return [sizes for axis, sizes in enumerate(by_axis) if axis != node.axis()]
    return []
