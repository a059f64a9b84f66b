"""Tensors without elements, which MXNet cannot hold, and Caffe2 and ONNX Runtime 1.10 get wrong in some ops."""

from __future__ import annotations

from legalize.ir.faults import EMPTY
from legalize.ir.graph import Node
from legalize.targets.common._operands import is_in_final_form
from legalize.targets.limit import limit

_RIGHT_WHEN_EMPTY = {
    *(
        "Identity",
        "Constant",
        "Reshape",
        "Shape",
        "Size",
        "Concat",
        "Slice",
        "Unsqueeze",
        "Transpose",
        "Cast",
    ),
    *("Add", "Mul", "Relu", "ReduceSum"),
}


@limit(
    "g (float[2,3] x, float[2,0] e) => (float[2,3] y) { y = Concat<axis = 1>(x, e) }",
    EMPTY,
    EMPTY.of("output"),
)
def empty_tensor(node: Node) -> bool:
    """the target reads a size of 0 as unknown."""
    for value in (node.inputs[0], node.output) if node.op == "Reshape" else (*node.inputs, *node.outputs):
        if value.is_empty:
            return is_in_final_form(node)
    return False


@limit(
    "g (float[2,0] x, float[3,0] z, float[3] w) => (float[2,3] y) { y = Gemm<transB = 1>(x, z, w) }", EMPTY
)
def empty_computation(node: Node) -> bool:
    """the target gets this op wrong on tensors without elements."""
    if node.op == "Resize":  # before opset 13, an empty `roi` or `scales` stands for none
        return node.output.is_empty and is_in_final_form(node)
    return node.op not in _RIGHT_WHEN_EMPTY and not node.graphs and bool(empty_tensor(node))


@limit("g (float[2,0] x) => (float[2] y) { y = ReduceMax<axes = [1], keepdims = 0>(x) }")
def reduction_of_empty_tensor(node: Node) -> bool:
    """the target predates the rule for what reducing an empty tensor gives."""
    return node.model.opset < 18 and 0 in (node.inputs[0].known_shape or ())
