"""OpenCV chooses each layer from the shapes that it works out while it loads the model.

Where only the batch of the inputs is symbolic, it takes that to be 1. Otherwise it guesses.
"""

from __future__ import annotations

from legalize.analysis.equal_sizes import equal_sizes
from legalize.analysis.slices import written_bounds
from legalize.ir.decline import Decline
from legalize.ir.faults import STATIC
from legalize.ir.graph import Model, Node
from legalize.ir.sizes import Dim, Shape, Size, leaves, padded, product, static
from legalize.targets.common._operands import computed, fed, is_number
from legalize.targets.limit import limit
from legalize.targets.opencv._guessed_shapes import POOLS, guessed_shape
from legalize.targets.opencv._layers import (
    ACTIVATIONS,
    BROADCASTING,
    COPIES,
    defers_sizes,
    fed_sizes,
    has_only_symbolic_batch,
    shape_at_load,
    varying_axes,
)

_PER_CHANNEL = {*ACTIVATIONS, *COPIES, "BatchNormalization", "PRelu", "LRN", "Conv"}
_SIZE_BLIND = {
    *_PER_CHANNEL,
    *POOLS,
    "ConvTranspose",
    "Resize",
    "Upsample",
    "Pad",
    "Softmax",
    "ArgMax",
    "ArgMin",
}
_READING_FIXED_SIZES = {*BROADCASTING, "Gemm", "MatMul", "Transpose", "Concat"}


@limit(
    """
    g (float[1,2,H,W] x) => (float[1,2,H,W] y) {
        small = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(x)
        turned = Transpose<perm = [0, 2, 3, 1]>(small)
        s = Shape(x)
        y = Reshape(turned, s)
    }
""",
    STATIC,
)
def size_needed_at_load(node: Node) -> bool:
    """the target needs this operator's sizes when it loads the model."""
    if not node.inputs:
        return False
    if has_only_symbolic_batch(node.model):
        dims = [dim for value in node.operands for dim in value.shape]
        if any(atom.kind != "input" for dim in dims for atom in leaves(dim)):
            return True
        static(_sizes_cut(node))
        fits = all(len(set(shape_at_load(sizes))) == 1 for sizes in _sizes_that_must_agree(node))
        if fits and (node.output.is_static or min(shape_at_load(node.output.shape)) > 0):
            return False
    elif _ignores_sizes(node) and not _pins_a_size(node):
        return False
    raise Decline("an input has a symbolic size", fed_sizes(node.model))


@limit("g (float[N,3] x, float[N,3] z) => (float[N,3] y) { y = Add(x, z) }")
def several_symbolic_inputs(node: Node) -> bool:
    """the target works out all shapes as soon as one input is set, unless only the batch of images is symbolic."""
    inputs = fed(node.model)
    if len(inputs) > 1 and inputs[0] in node.inputs and not has_only_symbolic_batch(node.model):
        raise Decline("the model has several inputs", fed_sizes(node.model))
    return False


@limit("""
    g (float[N,4,3,6] x, float[2,3,4] z) => (float[N,4,3,6] r, float[2,3,1] y) {
        r = Relu(x)
        y = ReduceSum<axes = [2], keepdims = 1>(z)
    }
""")
def reduction_beside_batch(node: Node) -> bool:
    """the target loses the sizes of a reduction once any input has a symbolic batch."""
    if not _sums_one_element(node):
        static(fed_sizes(node.model))
    return False


@limit("""
    g (float[N,2,3] x) => (float[N,2,3] y) {
        shape = Shape(x)
        turned = Transpose<perm = [0, 2, 1]>(x)
        y = Reshape(turned, shape)
    }
""")
def shape_at_load_time(node: Node) -> bool:
    """the target evaluates Shape once, when it loads the model."""
    static(node.inputs[0].shape)
    return True


def _sizes_cut(node: Node) -> list[Dim]:
    if node.op == "Slice":
        return [node.inputs[0].shape[axis] for axis, *_ in written_bounds(node)]
    return [node.inputs[0].shape[node.axis()]] if node.op == "Split" else []


def _sizes_that_must_agree(node: Node) -> list[Shape]:
    """Weights and written shapes can hold a symbolic size to a value other than the one taken at load."""
    x = node.inputs[0]
    match node.op:
        case "MatMul":
            return [*equal_sizes(node), *_unbroadcast(x.shape[:-2], node.inputs[1].shape[:-2])]
        case "Gemm" if bias := node.input("C"):
            return [*equal_sizes(node), *_unbroadcast(node.output.shape, bias.shape)]
        case "Reshape" | "Squeeze":
            return [(product(x.shape), product(node.output.shape))]
    return equal_sizes(node)


def _unbroadcast(a: Shape, b: Shape) -> list[Shape]:
    return [sizes for sizes in zip(a[::-1], b[::-1], strict=False) if 1 not in sizes]


def _pins_a_size(node: Node) -> bool:
    if node.op == "Reshape":  # which counts no elements while sizes are guessed
        return False
    return any(len({type(size) for size in sizes}) > 1 for sizes in _sizes_that_must_agree(node))


def _ignores_sizes(node: Node) -> bool:
    if _has_unnamed_size(node.model):
        return node.op in _PER_CHANNEL or node.op == "Pad"
    if node.op == "Reshape":
        written = zip(node.ints("shape"), node.output.shape, strict=True)
        return all(size > 0 or isinstance(dim, Size) for size, dim in written)
    if node.op not in _READING_FIXED_SIZES:
        return node.op in _SIZE_BLIND or _sums_one_element(node)
    if not computed(node) or (len(computed(node)) == 1 and _scales_channels(node)):
        return True
    return all(_agrees_at_load(node, lifts) for lifts in (False, True))


def _agrees_at_load(node: Node, lifts: bool) -> bool:
    """Whether the operands seem to have their fixed sizes, and the same ones where those are symbolic."""
    operands = computed(node)
    seen = [shape for value in operands if (shape := guessed_shape(value, lifts)) is not None]
    if len(seen) < len(operands):
        return False
    if node.op == "Concat":
        others = {shape[: node.axis()] + shape[node.axis() + 1 :] for shape in seen}
        return len(operands) == len(node.inputs) and len(others) == 1
    adds_number = node.op == "Add" and len(operands) == 2 and operands[1].shape == seen[1] == (1, 1)
    if adds_number and operands[0].rank > 2 and operands[0].shape[1] == seen[0][1] == 1:
        return True  # an offset for the only channel, whatever the other sizes
    if len(operands) > 1:
        guesses = {tuple(max(size, 1) if lifts else size for size in shape) for shape in seen}
        return len({value.shape for value in operands}) == len(guesses) == 1 and node.op != "MatMul"
    sizes = zip(operands[0].shape, seen[0], strict=True)
    return all(true == guess for true, guess in sizes if isinstance(true, int))


def _sums_one_element(node: Node) -> bool:
    """That is how a tensor gets rank 0."""
    x = node.inputs[0]
    is_whole_sum = node.op == "ReduceSum" and node.arg("axes") is None and not node.attr("keepdims")
    return is_whole_sum and x.shape == guessed_shape(x, lifts=False) == (1, 1)


def _has_unnamed_size(model: Model) -> bool:
    """Such a size is taken to be a fixed 0, unless it is the batch."""
    shapes = [value.declared.type.tensor_type.shape for value in fed(model) if value.declared]
    return any(dim.dim_value < 1 and not dim.dim_param for shape in shapes for dim in shape.dim[1:])


def _scales_channels(node: Node) -> bool:
    constants = [value for value in node.inputs if value.is_constant]
    return node.op in BROADCASTING and all(
        is_number(value) or varying_axes(padded(value.shape, node.output.rank)) == range(1, 2)
        for value in constants
    )


@limit("g (float[2,3] x) => (float[2,3,1,1] y) { y = Unsqueeze<axes = [2, 3]>(x) }")
def reshaping_by_axes(node: Node) -> bool:
    """the target only inserts one axis, squeezes listed axes and flattens from axis 1, and not for every size."""
    if node.op == "Flatten":
        return bool(node.attr("axis") != 1)
    axes = node.ints("axes")
    if not axes or min(axes) < 0 or (node.op == "Unsqueeze" and len(axes) > 1):
        return True
    return not (
        defers_sizes(node.model) or (has_only_symbolic_batch(node.model) and node.inputs[0].is_static)
    )
