"""OpenCV's tensors have at least two axes. It holds a vector as a column."""

from __future__ import annotations

from collections.abc import Iterator

from legalize.ir.graph import Model, Node, Value
from legalize.ir.sizes import bounds
from legalize.targets.common._operands import computed, fed
from legalize.targets.limit import limit, model_limit
from legalize.targets.opencv._layers import BROADCASTING, COPIES


@limit("g (float[4,4] x, float[4] z) => (float[4,4] y) { y = Add(z, x) }")
def vector_operand(node: Node) -> bool:
    """the target only computes on tensors of rank 2 or more."""
    if node.op in COPIES or node.op == "Constant":
        return False
    if node.op == "Reshape":
        return node.output.rank == 0
    if node.op.startswith("Reduce") and node.arg("axes") is None and not node.attr("keepdims"):
        return node.inputs[0].rank < 2
    stored = node.inputs[: {"MatMul": 2, "Gather": 1}.get(node.op, 0)]
    operands = [each for each in computed(node) if not (node.op in BROADCASTING and _is_fed_scalar(each))]
    return any(value.rank < 2 for value in (*stored, *operands, *node.outputs) if value.name)


@limit("g (float x) => (float[1,1] y) <int64[2] s = {1, 1}> { y = Reshape(x, s) }")
def input_without_axes(node: Node) -> bool:
    """the target counts no elements in an input of rank 0, until arithmetic has broadcast it."""
    return node.op not in (*COPIES, *BROADCASTING) and any(map(_is_fed_scalar, computed(node)))


def _is_fed_scalar(value: Value) -> bool:
    while (node := value.producer) is not None and node.op in COPIES:
        value = node.inputs[0]
    return node is None and not value.is_constant and value.known_shape == ()


@model_limit("""
    g (float x) => (float[1,1] y) <int64[2] s = {1, 1}> { y = Reshape(x, s) }
""")
def scalar_input(model: Model) -> Iterator[str]:
    """the target cannot take an input of rank 0: export the model with the shape [1] for it."""
    yield from (value.name for value in fed(model) if value.known_shape == ())


@model_limit("g (float[2,3] x) => (float[2] y) { y = ReduceMax<axes = [1], keepdims = 0>(x) }")
def vector_output(model: Model) -> Iterator[str]:
    """the target returns a vector with the shape [n,1], and a scalar with the shape [1,1]."""
    outputs = model.graph.outputs
    yield from (value.name for value in outputs if value.known_shape is not None and value.rank < 2)


@model_limit("g (float[2,3,4] x) => (float[2,3,4] y) { y = Relu(x) }")
def input_read_as_picture(model: Model) -> Iterator[str]:
    """Python reads an array of rank 3 as a picture with channels: pass `cv2.Mat(array, wrap_channels=False)`."""
    yield from (value.name for value in fed(model) if len(value.known_shape or ()) == 3)


@limit("""
    g (float[8,8] x) => (float[1,2] y) <int64[2] at = {3, 1}> {
        large = Transpose<perm = [1, 0]>(x)
        other = Transpose<perm = [1, 0]>(large)
        row = ReduceSum<axes = [0], keepdims = 1>(other)
        y = Gather<axis = 1>(row, at)
    }
""")
def gather_from_row(node: Node) -> bool:
    """the target's Gather takes a matrix of one row to be as wide as the memory that it reuses."""
    data = node.inputs[0]
    return data.rank == 2 and bounds(data.shape[0])[0] < 2
