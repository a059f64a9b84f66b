"""What OpenCV's slice and padding layers, which were written for images, cannot do."""

from __future__ import annotations

from legalize.analysis.slices import cuts, written_bounds
from legalize.ir.faults import ARGUMENT, OPERATOR, RANK
from legalize.ir.graph import Node
from legalize.ir.sizes import bounds
from legalize.targets.limit import limit


@limit(
    "g (float[2,3,4] x) => (float[1,3,2] y) { y = Slice<starts = [1, 1], ends = [2, 3], axes = [0, 2]>(x) }",
    ARGUMENT.of("starts"),
)
def irregular_slice(node: Node) -> bool:
    """the target only slices neighbouring axes, named in order from the front, within their bounds."""
    axes = node.ints("axes")
    if axes and (axes[0] < 0 or axes != list(range(axes[0], axes[0] + len(axes)))):
        return True
    return any(
        start != cut.start or bounds(end)[0] < 0
        for (_, start, end, _), cut in zip(written_bounds(node), cuts(node), strict=True)
    )


@limit(
    "g (float[2,6] x) => (float[2,2] y, float[2,4] z) { y, z = Split<axis = 1, split = [2, 4]>(x) }", OPERATOR
)
def split_to_output(node: Node) -> bool:
    """the target cannot return a part of a Split."""
    return any(value.output_of is not None for value in node.outputs)


@limit(
    """
    <ir_version: 8, opset_import: ["" : 18]>
    g (float[2,7] x) => (float[2,4] y, float[2,3] z) {
        a, b = Split<axis = 1, num_outputs = 2>(x)
        y = Relu(a)
        z = Relu(b)
    }
""",
    OPERATOR,
)
def irregular_split(node: Node) -> bool:
    """the target only splits into several parts, whose sizes are listed or equal."""
    if len(node.outputs) < 2 or any(value.absent for value in node.outputs) or node.attr("axis", 0) < 0:
        return True
    return node.arg("split") is None and len({value.shape for value in node.outputs}) > 1


@limit(
    """
    g (float[2,3] x) => (float[2,5] y) { y = Pad<mode = "reflect", pads = [0, 1, 0, 1]>(x) }
""",
    ARGUMENT.of("mode"),
    RANK,
)
def mirrored_pad_outside_image(node: Node) -> bool:
    """the target only takes padding from the data along the two axes of an image."""
    if node.attr("mode") == "constant":
        return False
    x, pads = node.inputs[0], node.ints("pads")
    if node.attr("mode") == "wrap" or x.rank != 4 or any(pads[:2] + pads[4:6]):
        return True
    return any(bounds(x.shape[axis % 4])[1] <= pad for axis, pad in enumerate(pads))


@limit(
    """
    <ir_version: 8, opset_import: ["" : 18]>
    g (float[2,3] x) => (float[2,5] y) <int64[2] pads = {1, 1}, float zero = {0}, int64[1] axes = {1}> {
        y = Pad(x, pads, zero, axes)
    }
""",
    ARGUMENT.of("axes"),
)
def pad_of_listed_axes(node: Node) -> bool:
    """the target needs the pads of every axis."""
    return node.input("axes") is not None
