"""Reading a QLinear op, in which each quantized operand is followed by its scale and its zero point."""

from __future__ import annotations

from collections.abc import Sequence

from legalize.ir.graph import Node

QLINEAR_OPS = tuple(
    f"com.microsoft::QLinear{op}"
    for op in (
        "Add",
        "Mul",
        "Sigmoid",
        "LeakyRelu",
        "AveragePool",
        "GlobalAveragePool",
        "ReduceMean",
        "Concat",
        "Where",
    )
)
"""Those that mean no more than their plain op on the dequantized operands."""


def plain_op(node: Node) -> str:
    return node.op.removeprefix("QLinear")


def data_positions(node: Node) -> Sequence[int]:
    """Where the inputs of the plain op are."""
    match plain_op(node):
        case "Concat":
            return range(2, len(node.inputs), 3)
        case "Where":
            return 0, 1, 4
        case "Add" | "Mul" | "Conv":
            return 0, 3
    return (0,)
