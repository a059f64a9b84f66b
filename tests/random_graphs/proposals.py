"""Ways to add an op to a growing graph, with random operands and attributes."""

import numpy as np
from onnx import TensorProto, numpy_helper

from tests.random_graphs.growing import Unfit

PROPOSALS = {}
ANY = "fib"


def proposes(names):
    def register(function):
        PROPOSALS.update(dict.fromkeys(names.split(), function))
        return function

    return register


def maybe(g, *choices):
    """One of the choices, or None to leave the argument out."""
    return g.random.choice([None, *choices])


def axis_of(g, x):
    if not x.rank:
        raise Unfit
    return g.random.randrange(-x.rank if g.opset >= 11 else 0, x.rank)


def axes_of(g, x):
    axes = g.random.sample(range(x.rank), g.random.randint(1, min(x.rank, 3)))
    return [axis - x.rank if g.opset >= 11 and g.random.random() < 0.3 else axis for axis in axes]


def partner(g, x, dtype=None, low=None, high=None):
    """A constant, a new input or an earlier tensor that may broadcast with x."""
    dtype = dtype or x.dtype
    shape = [size if g.random.random() < 0.6 else 1 for size in x.shape][g.random.choice([0, 0, 1, 2, 9]) :]
    if g.random.random() < 0.15:
        shape = [3 if size == 1 else size for size in shape]
    alike = [each for each in g.tensors if each.dtype == dtype and each is not x]
    kind = g.random.random()
    if kind < 0.3 and alike and low is None:
        return g.random.choice(alike)
    return g.input(shape, dtype, low, high) if kind < 0.5 else g.weight(shape, dtype, low, high)


def shuffled(g, *items):
    return g.random.sample(items, len(items))


@proposes(
    "Relu Sigmoid Tanh Exp Erf Softplus Softsign Sin Cos Atan Sinh Cosh Asinh Floor Ceil Round HardSwish Mish IsNaN IsInf"
)
def unary(g, op):
    g.op(op, g.pick())


@proposes("Abs Neg Sign Identity Dropout")
def unary_of_any_number(g, op):
    g.op(op, g.pick("fi"))


@proposes("Sqrt Log Reciprocal")
def unary_of_positive(g, op):
    g.op(op, g.op("Sigmoid", g.pick()))


@proposes("LeakyRelu Elu Celu Selu HardSigmoid ThresholdedRelu")
def activation(g, op):
    g.op(op, g.pick(), alpha=maybe(g, 0.3, 1.5))


@proposes("Gelu")
def gelu(g, op):
    g.op(op, g.pick(), approximate=maybe(g, "tanh"))


@proposes("Add Sub Mul Less Greater Equal LessOrEqual GreaterOrEqual")
def binary(g, op):
    x = g.pick("fi")
    g.op(op, *shuffled(g, x, partner(g, x)))


@proposes("Div Mod")
def division(g, op):
    x = g.pick("fi")
    fmod = {"fmod": 1 if x.dtype.kind == "f" else maybe(g, 1)} if op == "Mod" else {}
    g.op(op, x, partner(g, x, low=1, high=5), **fmod)


@proposes("Min Max Sum Mean")
def variadic(g, op):
    x = g.pick("fi")
    g.op(op, *shuffled(g, x, *(partner(g, x) for _ in range(g.random.randint(0, 2)))))


@proposes("Pow")
def power(g, op):
    x = g.pick()
    if g.random.random() < 0.5:
        g.op(
            op,
            x,
            g.constant(g.random.choice([2, 3, 1, [2], 0]), g.random.choice([x.dtype, x.dtype, "int64"])),
        )
    else:
        g.op(op, g.op("Sigmoid", x), partner(g, x, low=-1, high=2))


@proposes("PRelu")
def prelu(g, op):
    x = g.pick()
    slope = partner(g, x)
    if np.broadcast_shapes(x.arrays[0].shape, slope.arrays[0].shape) != x.arrays[0].shape:
        raise Unfit
    g.op(op, x, slope)


@proposes("Clip")
def clip(g, op):
    g.op(op, g.pick(), min=maybe(g, -0.5, 0.0), max=maybe(g, 0.7, 6.0))


@proposes("And Or Xor Not")
def logic(g, op):
    x = g.pick("b")
    g.op(op, *([x] if op == "Not" else shuffled(g, x, partner(g, x))))


@proposes("Where")
def where(g, op):
    x = g.pick("fi")
    condition = partner(g, x, "bool") if g.random.random() < 0.5 else g.op("Greater", x, partner(g, x))
    g.op(op, condition, *shuffled(g, x, partner(g, x)))


@proposes("Cast")
def cast(g, op):
    g.op(
        op,
        g.pick(ANY),
        to=g.random.choice(
            [TensorProto.FLOAT] * 2 + [TensorProto.INT64, TensorProto.INT32, TensorProto.BOOL]
        ),
    )


@proposes("QuantizeLinear")
def quantize(g, op):
    scale, zero = (
        g.constant(0.037, "float32"),
        g.constant(g.random.choice([0, 7]), g.random.choice(["uint8", "int8"])),
    )
    g.op("DequantizeLinear", g.op(op, g.pick(), scale, zero), scale, zero)
    g.tensors.pop(-2)


@proposes(
    "ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceLogSumExp ReduceSumSquare"
)
def reduce(g, op):
    x = g.pick("fi" if op in ("ReduceSum", "ReduceMax", "ReduceMin") else "f", range(1, 7))
    g.op(op, x, axes=maybe(g, *[axes_of(g, x)] * 4), keepdims=maybe(g, 0, 1))


@proposes("ArgMax ArgMin")
def arg_extreme(g, op):
    x = g.pick()
    g.op(op, x, axis=axis_of(g, x), keepdims=maybe(g, 0), select_last_index=maybe(g, None, 1))


@proposes("TopK")
def top_k(g, op):
    x = g.pick()
    axis = axis_of(g, x)
    k = g.random.randint(1, min(x.least(axis), 3))
    g.op(op, x, outputs=2, axis=axis, largest=maybe(g, 0), **({"k": k} if g.opset < 10 else {"K": [k]}))
    if any(len(np.unique(each)) < each.size for each in x.arrays):
        g.tensors.pop()  # backends order ties as they like


@proposes("Softmax LogSoftmax Hardmax LpNormalization")
def along_an_axis(g, op):
    x = g.pick("f", range(2, 7))
    g.op(op, x, axis=maybe(g, axis_of(g, x), axis_of(g, x)))


@proposes("CumSum")
def cumulative_sum(g, op):
    x = g.pick("fi")
    g.op(op, x, g.constant(axis_of(g, x), "int64"), exclusive=maybe(g, 1), reverse=maybe(g, 1))


@proposes("MatMul")
def matmul(g, op):
    x = g.pick("f", range(1, 6))
    batch = [size if g.random.random() < 0.6 else 1 for size in x.shape[:-2]][g.random.choice([0, 1, 9, 9]) :]
    make = g.input if g.random.random() < 0.3 else g.weight
    match g.random.randrange(6):
        case 0 if x.rank > 1:
            g.op(op, x, g.op("Transpose", x, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2]))
        case 1 if x.rank > 1:
            g.op(op, make([*batch, 3, x.shape[-2]]), x)
        case 2:
            g.op(op, x, make([x.shape[-1]]))
        case _:
            g.op(op, x, make([*batch, x.shape[-1], g.random.randint(1, 4)]))


@proposes("Gemm")
def gemm(g, op):
    x, flip_a, flip_b = g.pick("f", [2]), maybe(g, 1), maybe(g, 1)
    weight = g.weight([x.fixed(0 if flip_a else 1), 3][:: -1 if flip_b else 1])
    bias = maybe(g, *(g.weight(shape) for shape in ([3], [1, 3], [])))
    g.op(
        op,
        x,
        weight,
        *filter(None, [bias]),
        transA=flip_a,
        transB=flip_b,
        alpha=maybe(g, 0.5),
        beta=maybe(g, 2.0),
    )


@proposes("Einsum")
def einsum(g, op):
    x = g.pick("f", range(1, 5))
    letters = "abcd"[: x.rank]
    shared = g.random.sample(letters, g.random.randint(1, x.rank))
    other = g.random.choice([g.input, g.weight])([*(x.shape[letters.index(each)] for each in shared), 2])
    kept = g.random.sample(letters + "z", g.random.randint(0, x.rank + 1))
    g.op(op, x, other, equation=f"{letters},{''.join(shared)}z->{''.join(kept)}")


@proposes("BatchNormalization InstanceNormalization")
def channel_normalization(g, op):
    x = g.pick("f", range(2 if op == "BatchNormalization" else 3, 6))
    statistics = (
        [g.weight([x.fixed(1)]), g.weight([x.fixed(1)], low=0.1, high=2)]
        if op == "BatchNormalization"
        else []
    )
    g.op(op, x, g.weight([x.fixed(1)]), g.weight([x.fixed(1)]), *statistics, epsilon=maybe(g, 0.01))


@proposes("LayerNormalization RMSNormalization")
def layer_normalization(g, op):
    x = g.pick()
    axis = axis_of(g, x)
    shape = [x.fixed(each) for each in range(axis % x.rank, x.rank)]
    g.op(op, x, *(g.weight(shape) for _ in range(1 + (op[0] == "L" and g.random.random() < 0.7))), axis=axis)


@proposes("GroupNormalization")
def group_normalization(g, op):
    x = g.pick("f", range(3, 6))
    g.op(
        op, x, g.weight([x.fixed(1)]), g.weight([x.fixed(1)]), num_groups=g.random.choice([1, 2, x.fixed(1)])
    )


def window(g, x):
    count = x.rank - 2
    kernel = [g.random.randint(1, min(3, x.least(2 + axis))) for axis in range(count)]
    geometry = {"strides": maybe(g, [g.random.randint(1, 2) for _ in kernel])}
    if g.random.random() < 0.25:
        # ONNX Runtime departs from the spec where a stride exceeds the kernel.
        geometry["strides"] = geometry["strides"] and list(map(min, geometry["strides"], kernel))
        return kernel, geometry | {"auto_pad": g.random.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    dilations = [
        g.random.randint(1, 2 if x.least(2 + axis) >= 2 * size else 1) for axis, size in enumerate(kernel)
    ]
    return kernel, geometry | {
        "pads": maybe(g, [g.random.randrange(size) for size in kernel * 2]),
        "dilations": maybe(g, None, dilations),
    }


@proposes("Conv ConvTranspose")
def convolution(g, op):
    x = g.pick("f", [3, 4, 5])
    channels, (kernel, geometry) = x.fixed(1), window(g, x)
    groups, each = g.random.choice([1, 1, channels]), g.random.randint(1, 3)
    shape = [groups * each, channels // groups] if op == "Conv" else [channels, each]
    if op == "ConvTranspose" and geometry["strides"] and "auto_pad" not in geometry:
        geometry["output_padding"] = maybe(g, [g.random.randrange(stride) for stride in geometry["strides"]])
    bias = [g.weight([groups * each])] if g.random.random() < 0.5 else []
    g.op(op, x, g.weight([*shape, *kernel]), *bias, group=groups, kernel_shape=maybe(g, kernel), **geometry)


@proposes("MaxPool AveragePool LpPool")
def pool(g, op):
    x = g.pick("f", [3, 4, 5])
    kernel, geometry = window(g, x)
    if op == "AveragePool":
        geometry["count_include_pad"] = maybe(g, 1)
    g.op(op, x, kernel_shape=kernel, ceil_mode=None if "auto_pad" in geometry else maybe(g, 1), **geometry)


@proposes("GlobalAveragePool GlobalMaxPool")
def global_pool(g, op):
    g.op(op, g.pick("f", [3, 4, 5]))


@proposes("Resize Upsample")
def resize(g, op):
    x, mode = g.pick("f", [4]), g.random.choice(["nearest", "linear"])
    scales = [1.0, 1.0, *(g.random.choice([2.0, 2.0, 3.0, 1.5, 1.0]) for _ in range(2))]
    if g.opset < 11:
        g.op(op, x, mode=mode, scales=scales)
        return
    transformation = maybe(g, "asymmetric", "align_corners", "pytorch_half_pixel")
    how = {"mode": mode, "coordinate_transformation_mode": transformation, "nearest_mode": maybe(g, "floor")}
    empty = g.constant([], "float32")
    if g.random.random() < 0.6:
        g.op(op, x, empty, scales=scales, **how)
    else:
        g.op(
            op,
            x,
            empty,
            empty,
            sizes=[x.fixed(0), x.fixed(1), g.random.choice([2, 8]), g.random.choice([4, 16])],
            **how,
        )


@proposes("DepthToSpace SpaceToDepth")
def block_shuffle(g, op):
    g.op(op, g.pick("f", [4]), blocksize=2, mode=maybe(g, "CRD"))


@proposes("LSTM GRU RNN")
def recurrence(g, op):
    x, direction = g.pick("f", [3]), maybe(g, "reverse", "bidirectional")
    ways, rows = 1 + (direction == "bidirectional"), {"LSTM": 4, "GRU": 3, "RNN": 1}[op] * 3
    weights = [g.weight([ways, rows, x.fixed(2)]), g.weight([ways, rows, 3], low=-0.5, high=0.5)]
    options = {"linear_before_reset": maybe(g, 1)} if op == "GRU" else {}
    g.op(
        op,
        x,
        *weights,
        outputs=g.random.randint(1, 2),
        B=maybe(g, g.weight([ways, 2 * rows])),
        hidden_size=3,
        direction=direction,
        **options,
    )


@proposes("Transpose")
def transpose(g, op):
    x = g.pick(ANY, range(2, 7))
    g.op(op, x, perm=maybe(g, *[shuffled(g, *range(x.rank))] * 4))


@proposes("Reshape")
def reshape(g, op):
    x = g.pick(ANY)
    kept = g.random.randint(0, x.rank)
    tail = g.random.choice([[-1], [-1, 1], [1, -1], [2, -1], [-1, 2], [-1, 3]])
    if g.random.random() < 0.6 or not kept:
        g.op(op, x, shape=[0] * kept + tail)
        return
    sizes = [size_of(g, x, axis) for axis in shuffled(g, *range(kept))]
    g.op(op, x, g.op("Concat", *sizes, g.constant(tail, "int64"), axis=0))
    g.tensors.pop(-2)


def size_of(g, x, axis):
    """A size as exporters compute it, kept out of the pool of tensors."""
    size = g.op("Unsqueeze", g.op("Gather", g.op("Shape", x), g.constant(axis, "int64"), axis=0), axes=[0])
    del g.tensors[-3:]
    return size


@proposes("Shape Size")
def shape(g, op):
    g.op(op, g.pick(ANY, range(1, 7)))


@proposes("Range")
def positions(g, op):
    x = g.pick(ANY, range(1, 7))
    g.op(
        op,
        g.constant(0, "int64"),
        g.op("Squeeze", size_of(g, x, axis_of(g, x) % x.rank), axes=[0]),
        g.constant(1, "int64"),
    )
    g.tensors.pop(-2)


@proposes("ConstantOfShape")
def fill(g, op):
    x = g.pick("fi")
    g.op("Add", x, g.op(op, g.op("Shape", x), value=numpy_helper.from_array(np.array([2], x.dtype))))
    del g.tensors[-3:-1]


@proposes("Flatten")
def flatten(g, op):
    x = g.pick(ANY)
    g.op(op, x, axis=axis_of(g, x))


@proposes("Squeeze")
def squeeze(g, op):
    x = g.pick(ANY)
    if not (ones := [axis for axis, size in enumerate(x.shape) if size == 1]):
        raise Unfit
    g.op(op, x, axes=maybe(g, ones, ones[:1], [ones[-1] - x.rank]))


@proposes("Unsqueeze")
def unsqueeze(g, op):
    x = g.pick(ANY)
    g.op(op, x, axes=g.random.choice([[0], [-1], [x.rank], g.random.sample(range(x.rank + 2), 2)]))


@proposes("Concat")
def concat(g, op):
    x = g.pick(ANY)
    axis = axis_of(g, x)
    shape = [2 if each == axis % x.rank else size for each, size in enumerate(x.shape)]
    other = x if g.random.random() < 0.3 else g.random.choice([g.input, g.weight])(shape, x.dtype)
    g.op(op, *shuffled(g, x, other), axis=axis)


@proposes("Split")
def split(g, op):
    x = g.pick(ANY)
    axis = axis_of(g, x)
    sizes = maybe(g, [1, x.fixed(axis) - 1])
    g.op(op, x, outputs=2, axis=axis, split=sizes, num_outputs=2 if g.opset >= 18 and not sizes else None)


@proposes("Slice")
def slice_(g, op):
    x = g.pick(ANY, range(1, 7))
    axes = axes_of(g, x)
    forward = [(0, 1, 1), (1, 2**63 - 1, 1), (0, -1, 1), (-2, 100, 1), (1, 3, 1), (-100, 2, 1)]
    stepped = [(0, 2**63 - 1, 2), (1, 4, 2), (-1, -(2**63) + 1, -1)] if g.opset >= 10 else []
    starts, ends, steps = map(list, zip(*(g.random.choice(forward + stepped) for _ in axes), strict=True))
    g.op(op, x, starts=starts, ends=ends, axes=axes, steps=steps if set(steps) != {1} else None)


@proposes("Pad")
def pad(g, op):
    x, mode = g.pick("f", range(1, 6)), maybe(g, "constant", "reflect", "edge", *["wrap"] * (g.opset >= 19))
    pads = [g.random.choice([0, 0, 1, 2]) for _ in range(2 * x.rank)]
    pads = [min(amount, x.least(position % x.rank) - 1) for position, amount in enumerate(pads)]
    fill = (
        {"constant_value" if g.opset >= 11 else "value": maybe(g, 1.5)} if mode in (None, "constant") else {}
    )
    g.op(op, x, pads=pads, mode=mode, **fill)


@proposes("Expand")
def expand(g, op):
    x = g.pick(ANY, range(5))
    if g.random.random() < 0.5:
        g.op(op, x, shape=[2] * g.random.randint(0, 1) + [3 if size == 1 else 1 for size in x.shape] or [2])
    else:
        g.op(op, partner(g, x), g.op("Shape", x))
        g.tensors.pop(-2)


@proposes("Tile")
def tile(g, op):
    x = g.pick(ANY, range(1, 6))
    g.op(op, x, repeats=[g.random.choice([1, 1, 2, 3]) for _ in x.shape])


def indices(g, shape, size, negative=True):
    """Constant ones may count from the end. Those that arrive at run time do not, which is a stated condition."""
    if g.random.random() < 0.4:
        made = g.input(shape, "int64", 0, size)
        g.tensors.pop()
        return made
    return g.weight(shape, "int64", -size if g.opset >= 11 and negative else 0, size)


@proposes("Gather")
def gather(g, op):
    x = g.pick(ANY) if g.random.random() < 0.8 else g.weight([7, 4])
    axis = axis_of(g, x)
    g.op(op, x, indices(g, g.random.choice([[], [1], [3], [2, 2]]), x.least(axis)), axis=axis)


@proposes("GatherElements")
def gather_elements(g, op):
    x = g.pick("fi")
    axis = axis_of(g, x)
    g.op(
        op,
        x,
        indices(
            g, [2 if each == axis % x.rank else size for each, size in enumerate(x.shape)], x.least(axis)
        ),
        axis=axis,
    )


@proposes("GatherND")
def gather_nd(g, op):
    x = g.pick(ANY, range(1, 6))
    depth = g.random.randint(1, min(x.rank, 2))
    g.op(op, x, indices(g, [3, depth], min(map(x.least, range(depth)))))


@proposes("ScatterND")
def scatter_nd(g, op):
    x = g.pick("f", range(1, 5))
    rows = g.random.sample(range(x.least(0)), 1 + (x.least(0) > 2))
    g.op(
        op,
        x,
        g.constant([[row] for row in rows], "int64"),
        g.input([len(rows), *x.shape[1:]]),
        reduction=maybe(g, None, "add"),
    )


@proposes("OneHot")
def one_hot(g, op):
    g.op(
        op, indices(g, [2, 3], 4), g.constant(4, "int64"), g.constant([-1, 2], "float32"), axis=maybe(g, 0, 1)
    )


@proposes("Trilu")
def trilu(g, op):
    g.op(op, g.pick(ANY, range(2, 6)), k=maybe(g, 1, -1), upper=maybe(g, 0))
