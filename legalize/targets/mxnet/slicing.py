"""What MXNet's importer gets wrong about Slice and Split.

The functions named here are in mxnet/contrib/onnx/onnx2mx/_op_translations.py.
"""

from __future__ import annotations

from legalize.analysis.slices import BEYOND_ANY_SIZE, written_bounds
from legalize.ir.faults import ARGUMENT, Allowed
from legalize.ir.graph import Model, Node
from legalize.ir.sizes import Dim
from legalize.targets.common.indexing import fits
from legalize.targets.limit import limit


@limit(
    "g (float[4,5] x) => (float[3,5] y) { y = Slice<axes=[0], starts=[1], ends=[9]>(x) }", ARGUMENT.of("ends")
)
def slice_past_end(node: Node) -> bool:
    """the target does not clamp an end that lies past the axis.

    Up to 1.4, `_slice` hands the end to slice_axis as it is.
    """
    return any(
        not fits(end, 0) and not fits(end, node.inputs[0].shape[axis])
        for axis, _, end, _ in written_bounds(node)
    )


@limit(
    """
    g (float[2,3] x) => (float[2,4] y) {
        wide = Concat<axis=1>(x, x)
        y = Slice<axes=[1], starts=[0], ends=[4]>(wide)
    }
""",
    ARGUMENT.of("ends"),
)
def slice_end_by_first_input(node: Node) -> bool:
    """the target clamps a slice's end by the shape of the model's first input.

    In 1.9, `_slice` takes `input_tensor_data[0]` for the node's own input.
    """
    x, first = node.inputs[0], first_input_shape(node.model)
    for position, (axis, _, end, _) in enumerate(written_bounds(node)):
        written = node.ints("axes")[position] if node.ints("axes") else axis
        if not -len(first) <= written < len(first):
            continue
        if fits(first[written], end):
            right = _reaches_end(end, x.known_shape[axis] if x.known_shape else None)
        else:
            right = fits(end, 0) or fits(end, x.shape[axis])
        if not right:
            return True
    return False


@limit(
    """
    g (float[2,3] x) => (float[1,2,2] y) {
        deep = Unsqueeze<axes=[0]>(x)
        y = Slice<axes=[2], starts=[0], ends=[-1]>(deep)
    }
""",
    ARGUMENT.of("axes"),
    allowed=Allowed.only(0),
)
def slice_axis_by_first_input(node: Node) -> bool:
    """the target only slices axes that the model's first input has.

    In 1.9, `_slice` looks each axis up in the shape of `input_tensor_data[0]`.
    """
    rank = len(first_input_shape(node.model))
    return any(not -rank <= axis < rank for axis in node.ints("axes", range(len(written_bounds(node)))))


def first_input_shape(model: Model) -> list[int]:
    """The shape of the first input as the file will declare it, with 0 for a size that has no number."""
    first = next((value for value in model.graph.inputs if not value.is_constant), None)
    if first is None or first.known_shape is None:
        return []
    written = [dim.dim_value for dim in first.declared.type.tensor_type.shape.dim] if first.declared else []
    return [
        dim if isinstance(dim, int) else min([0, *written[axis : axis + 1]])
        for axis, dim in enumerate(first.shape)
    ]


def _reaches_end(end: Dim, size: Dim | None) -> bool:
    return fits(BEYOND_ANY_SIZE, end) or (size is not None and fits(size, end))


@limit(
    """
    g (float[4,3] x) => (float[2,3] y) {
        a, b = Split(x)
        y = Sub(a, b)
    }
""",
    ARGUMENT.of("split"),
)
def split_by_graph_outputs(node: Node) -> bool:
    """the target splits into as many parts as the model has outputs.

    Without sizes, `split` counts `output_tensor_data`.
    """
    return node.arg("split") is None and len(node.outputs) != len(node.model.graph.outputs)


@limit(
    "g (float[4,3] x) => (float[1,3] y, float[3,3] z) { y, z = Split<split=[1,3]>(x) }", ARGUMENT.of("split")
)
def unequal_split(node: Node) -> bool:
    """the target only splits into equal parts.

    `split` raises NotImplementedError for any others.
    """
    return len(set(node.ints("split"))) > 1
