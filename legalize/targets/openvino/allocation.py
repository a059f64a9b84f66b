"""Where OpenVINO reserves memory for the largest size that a tensor could have."""

from __future__ import annotations

from legalize.analysis.slices import BEYOND_ANY_SIZE, OPEN_END, written_bounds
from legalize.ir.faults import ARGUMENT
from legalize.ir.graph import Node
from legalize.targets.limit import limit


@limit(
    """
    g (float[N,64,64] x) => (float[N,64,64] y) {
        positive = Relu(x)
        y = Slice<axes = [0], starts = [0], ends = [1000000000]>(positive)
    }
    """,
    ARGUMENT.of("ends"),
)
def far_slice_end(node: Node) -> bool:
    """the target reserves memory for all that a slice of a symbolic size could hold, unless its end is open."""
    shape = node.inputs[0].known_shape
    if shape is None or not all(each.absent or each.is_constant for each in node.inputs[1:]):
        return False
    return any(
        BEYOND_ANY_SIZE <= int(end) < OPEN_END and not isinstance(shape[axis], int)
        for axis, _, end, _ in written_bounds(node)
    )
