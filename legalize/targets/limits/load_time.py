"""Limits of a backend that turns nodes into layers while it loads, before it has seen an input.

It chooses each layer from the shapes that it works out then. Where only the batch of the inputs is symbolic, it
takes that to be 1. Otherwise it takes symbolic sizes to be 0, and what it derives from them is arbitrary.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from legalize.graph.decline import Decline
from legalize.graph.ir import Model, Node, Value
from legalize.graph.sizes import Dim, Shape, evaluate, is_static, leaves, product, static
from legalize.graph.slices import written_bounds
from legalize.targets.limit import limit, model_limit

ARITHMETIC = frozenset({"Add", "Sub", "Mul", "Div"})
ACTIVATIONS = frozenset(
    {
        *("Relu", "LeakyRelu", "Elu", "Selu", "Celu", "Sigmoid", "HardSigmoid", "HardSwish", "Tanh", "Gelu"),
        *("Softplus", "Softsign", "ThresholdedRelu", "Clip", "Neg", "Abs", "Sign", "Floor", "Ceil", "Round"),
        *("Exp", "Log", "Sqrt", "Reciprocal", "Erf", "Sin", "Cos", "Tan", "Asin", "Acos", "Atan"),
        *("Sinh", "Cosh", "Asinh", "Acosh", "Atanh"),
    }
)
COPIES = frozenset({"Identity", "Cast", "Dropout"})
"""Ops that become a layer that does nothing."""
BROADCASTING = ARITHMETIC | {
    *("Pow", "Min", "Max", "Sum", "Mean", "Where"),
    *("Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"),
}

_WITHOUT_PARAMETERS = BROADCASTING | {"Concat", "MatMul", "Gather"}
_SIZE_BLIND = {
    *(ACTIVATIONS | COPIES | BROADCASTING),
    *(
        "Conv",
        "ConvTranspose",
        "MaxPool",
        "AveragePool",
        "GlobalAveragePool",
        "GlobalMaxPool",
        "Resize",
        "Pad",
    ),
    *(
        "BatchNormalization",
        "PRelu",
        "Gemm",
        "MatMul",
        "Softmax",
        "Transpose",
        "Flatten",
        "Reshape",
        "Concat",
    ),
}


def computed(node: Node) -> list[Value]:
    """The inputs that only a run tells."""
    return [value for value in node.inputs if value.name and not value.is_constant]


def shape_at_load(shape: Shape) -> tuple[int, ...]:
    """The shape for a batch of 1."""
    return tuple(evaluate(dim, {atom.name: 1 for atom in leaves(dim)}) for dim in shape)


def has_only_symbolic_batch(model: Model) -> bool:
    shapes = [value.shape for value in model.graph.inputs if not value.is_constant]
    return all(is_static(shape[1:] if len(shape) > 2 else shape) for shape in shapes)


@limit("""
    g (float[1,2,H,W] x) => (float[1,2,H,W] y) {
        small = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(x)
        turned = Transpose<perm = [0, 2, 3, 1]>(small)
        s = Shape(x)
        y = Reshape(turned, s)
    }
""")
def size_needed_at_load(node: Node) -> bool:
    """the target needs this operator's sizes when it loads the model."""
    dims = [dim for value in node.operands for dim in value.shape]
    if has_only_symbolic_batch(node.model):
        if any(atom.kind != "input" for dim in dims for atom in leaves(dim)):
            return True
        static(_sizes_cut(node))
        return 0 in shape_at_load(node.output.shape) and not node.output.is_static
    if _ignores_sizes(node):
        return False
    sizes = [dim for value in node.model.graph.inputs for dim in value.shape]
    raise Decline("an input has a symbolic size", sizes)


def _sizes_cut(node: Node) -> list[Dim]:
    if node.op == "Slice":
        return [node.inputs[0].shape[axis] for axis, *_ in written_bounds(node)]
    return [node.inputs[0].shape[node.axis()]] if node.op == "Split" else []


def _ignores_sizes(node: Node) -> bool:
    if node.op == "Reshape":
        return all(size > 0 for size in node.ints("shape")[1:]) and node.output.rank > 1
    operands = computed(node)
    if len(operands) > 1 and node.op != "Concat" and len({value.shape for value in operands}) > 1:
        return False
    return node.op in _SIZE_BLIND and len({_source_of_sizes(value) for value in operands}) <= 1


def _source_of_sizes(value: Value) -> Value:
    """The earliest value with these very sizes. Two that share it get the same ones at load time, right or not."""
    while (node := value.producer) is not None and node.op not in ("Reshape", "Flatten") and computed(node):
        earlier = computed(node)[0]
        if (earlier.shape[:1], earlier.shape[2:]) != (value.shape[:1], value.shape[2:]):
            break
        value = earlier
    return value


@limit("""
    g (float[N,3,4,4] x) => (float[N,3] y) { y = ReduceMean<axes = [2, 3], keepdims = 0>(x) }
""")
def symbolic_reduction(node: Node) -> bool:
    """the target fixes the shape of a reduction's result when it loads the model."""
    return not node.inputs[0].is_static


@limit("g (float[2,3] x) => (float[2,3,1,1] y) { y = Unsqueeze<axes = [2, 3]>(x) }")
def reshaping_by_axes(node: Node) -> bool:
    """the target only inserts one axis, squeezes listed axes and flattens from axis 1, all at fixed sizes."""
    if node.op == "Flatten":
        return bool(node.attr("axis") != 1)
    axes = node.ints("axes")
    if not axes or min(axes) < 0 or (node.op == "Unsqueeze" and len(axes) > 1):
        return True
    return not node.inputs[0].is_static or not has_only_symbolic_batch(node.model)


@limit("g (float[1,2,3,3] x, float[2,1,1] slope) => (float[1,2,3,3] y) { y = PRelu(x, slope) }")
def run_time_parameter(node: Node) -> bool:
    """the target needs every input but the first to be a constant."""
    return node.op not in _WITHOUT_PARAMETERS and any(
        value.name and not value.is_constant for value in node.inputs[1:]
    )


@limit("""
    g (float[1,2,2,2] x, float[1,2,2,2] w) => (float[1,2,2,2] y) {
        pooled = MaxPool<kernel_shape = [1, 1]>(w)
        y = Add(x, pooled)
    }
""")
def constant_node(node: Node) -> bool:
    """the target cannot compute on constants alone."""
    return not computed(node) or node.output.is_constant


@limit("g (float[2,3] x) => (float[0,3] y) { y = Slice<starts = [1], ends = [1], axes = [0]>(x) }")
def no_elements(node: Node) -> bool:
    """the target has no tensors without elements."""
    data = node.operands if node.op in _WITHOUT_PARAMETERS else [node.inputs[0], *node.outputs]
    return any(0 in (value.known_shape or ()) for value in data)


@limit("""
    g (float[1,2,3,3] x, float[1,1,3,3] w) => (float[1,4,3,3] y) {
        r = Relu(x)
        y = Concat<axis = 1>(w, r, w)
    }
""")
def shared_constant(node: Node) -> bool:
    """the target makes a layer of a constant operand, or changes it in place, and another use then fails."""
    return bool(shared_constants(node))


def shared_constants(node: Node) -> list[Value]:
    operands = node.inputs[:1] if node.op == "MatMul" else node.inputs
    shared = [value for value in operands if value.is_constant and value.uses > 1]
    if node.op not in BROADCASTING:
        return shared
    inverted = [each for each in shared if node.op == "Div" and product(each.shape) != 1]
    return inverted or [each for each in shared if any(user.op not in BROADCASTING for user in each.users)]


@model_limit("g (float[2,3] x) => (float[2,3] y) <bool[2] unused = {0, 1}> { y = Relu(x) }")
def unreadable_unused_initializer(model: Model) -> Iterator[str]:
    """the target reads every initializer, used or not, and knows few dtypes."""
    unused = (value for value in model.initializers if value in model.unused_initializers)
    yield from (value.name for value in unused if value.dtype.name not in ("float32", "int32", "int64"))


@model_limit("g (float[2,3] x) => (float[2,3] y) { [twin] r = Relu(x) [twin] y = Tanh(r) }")
def repeated_node_name(model: Model) -> Iterator[Node]:
    """the target names layers after nodes, and two would get the same name."""
    counts = Counter(node.name for node in model.graph.walk() if node.name)
    yield from (node for node in model.graph.walk() if counts[node.name] > 1)


@model_limit("g (float[2,3] x) => (float[2,3] y) { x_dequantized = Relu(x) y = Tanh(x_dequantized) }")
def quantized_name(model: Model) -> Iterator[Node]:
    """the target takes a tensor whose name ends in "quantized" to hold 8-bit integers."""
    yield from (node for node in model.graph.walk() if node.output.name[1:].endswith("quantized"))


@model_limit("g (float[2,3] x) => (float[2,3] x, float[2,3] y) { y = Relu(x) }")
def input_as_output(model: Model) -> Iterator[str]:
    """the target cannot return an input as it is."""
    outputs = model.graph.outputs
    yield from (value.name for value in outputs if value.producer is None and not value.is_constant)
