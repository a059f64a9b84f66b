"""Reading the invalid STFT that PyTorch writes as what it means."""

from __future__ import annotations

from legalize.ir.builder import Builder
from legalize.ir.graph import Model, Node


def repair_signal(model: Model, node: Node) -> list[Node]:
    """A real signal lacks the last axis, which would hold its one part."""
    if node.qualified_op != "STFT" or len(node.inputs[0].known_shape or ()) != 2:
        return []
    b = Builder(model)
    node.read_from([b.Unsqueeze(node.inputs[0], axes=[2])])
    model.repairs.append(f"the signal of {node} has rank 2, where ONNX wants 3; it was read as a real signal")
    return b.nodes
