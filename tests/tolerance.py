"""How far each element of a result may lie from the expected one.

The room comes from the original model alone: it is run with noise of the size of rounding errors, and of the
stated bounds of the approximate rules that fired. An element may move as far as that noise moves it.
"""

import itertools
from typing import NamedTuple

import numpy as np
import onnx
import onnx.inliner
from onnx import TensorProto, helper, numpy_helper

ROUNDINGS = 16
"""The room for one op, in units of its dtype's epsilon. Doubles count as float32, as attributes are."""
HALF_ROUNDINGS = 4
BACKEND_FACTOR = 8
"""The backends' kernels round more than ONNX Runtime's: Winograd's convolution, fast exponentials."""
DRAWS = 16

_SPREAD = 4
"""The noise is this much smaller than the room, so that a few draws bound what rounding can do."""
_FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16)

EXACT_OPS = {
    *("Identity", "Dropout", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Concat", "Split"),
    *("Slice", "Pad", "Expand", "Tile", "Gather", "GatherElements", "GatherND", "Where", "Cast", "Floor"),
    *("Ceil", "Round", "Sign", "Relu", "Abs", "Neg", "Clip", "Max", "Min", "ReduceMax", "ReduceMin"),
    *("MaxPool", "Hardmax", "OneHot"),
}
_NOT_ROUNDING = {*EXACT_OPS, "Constant", "ConstantOfShape", "If", "Loop", "Scan", "TopK", "CastLike"}
_MAKING_TENSORS = {"Range", "ConstantOfShape", "Expand", "Tile", "If", "Loop"}
_EXACT_ARGUMENT = {"Sin", "Cos", "Range", "Mod"}
_SUMS_OF_ALL_INPUTS = {
    *("Add", "Sub", "Sum", "Mean", "Gemm", "Conv", "ConvTranspose", "ScatterElements", "ScatterND"),
    *("BatchNormalization", "InstanceNormalization", "LayerNormalization", "GroupNormalization"),
    *("Attention", "LinearAttention", "GeGLU", "GridSample", "RoiAlign", "DeformConv", "RotaryEmbedding"),
    *("FusedConv", "FusedGemm", "EmbedLayerNormalization", "MultiHeadAttention", "GroupQueryAttention"),
    *("SkipLayerNormalization", "SkipSimplifiedLayerNormalization"),
}
_SUMS_WITH_ONE = {
    *("Sigmoid", "Softplus", "Elu", "Selu", "Celu", "Gelu", "Mish", "Swish", "HardSigmoid", "HardSwish"),
    *("LogSoftmax", "SoftmaxCrossEntropyLoss", "ReduceLogSumExp", "LSTM", "GRU", "RNN", "AffineGrid"),
    *("GeGLU", "HannWindow", "HammingWindow", "BlackmanWindow"),
    *("FusedConv", "FusedGemm", "LinearClassifier"),
}
"""Ops whose formula has a term near 1, as `Exp(x) - 1` has, so that a small result has the rounding error of 1."""


class Noise(NamedTuple):
    relative: float = 0.0
    absolute: float = 0.0
    on_inputs: bool = False
    of_signal: bool = False
    """Whether `absolute` is in units of the input's amplitude."""


def rounding(dtype):
    """The relative room for one op."""
    if np.dtype(dtype).itemsize >= 4:
        return ROUNDINGS * 2.0**-23
    return HALF_ROUNDINGS * (2.0**-10 if dtype == np.float16 else 2.0**-7)


def ceiling(want):
    """No sensitivity excuses more than this: noise that crosses a step of Floor would excuse anything."""
    coarse, size = 10 if want.dtype.itemsize < 4 else 1, np.abs(want.astype(np.float64))
    return coarse * (1e-3 * size + 1e-4 * size[size < 1e4].max(initial=0)) + 1e-7


def half_ceiling(want):
    """For a backend that computes in float16, whose errors add up from layer to layer."""
    size = np.abs(want.astype(np.float64))
    return 0.03 * np.maximum(size, size[size < 1e4].max(initial=0)) + 1e-4


def rounding_room(model, samples, run):
    """For each sample and output, how far rounding can move each element."""

    def noise(node, dtype):
        if node.op_type in ("Cast", "CastLike") and dtype.itemsize < 4:
            return Noise(rounding(dtype) / _SPREAD)
        if node.op_type in _NOT_ROUNDING:
            return None
        size = rounding(dtype) / _SPREAD
        if node.op_type in ("DFT", "STFT"):  # each bin sums the whole signal, times sines that are rounded
            return Noise(size, size, on_inputs=True, of_signal=True)
        if node.op_type == "Resize" and any(each.s == b"cubic" for each in node.attribute):
            size *= 8  # the weights are differences of terms that are so much larger
        return Noise(size, size * (node.op_type in _SUMS_WITH_ONE), node.op_type not in _EXACT_ARGUMENT)

    return [[_SPREAD * each for each in outputs] for outputs in _movement(model, samples, run, noise, [-1])]


def stated_errors(result):
    """By the op that was rewritten, the noise that the approximate rules that fired may add."""
    errors = {}
    for root in result.report._steps if result else ():
        if bound := sum(step.rule.error_bound for step in root.walk()):
            # A bound on an inner node, such as the Log in a Pow, scales with the result.
            noise = Noise(bound - root.rule.error_bound, bound)
            errors[root.before.op] = max(noise, errors.get(root.before.op, noise))
    return errors


def approximation_room(model, samples, run, errors):
    """The same for the stated errors, whether their signs are random or all alike."""
    return _movement(model, samples, run, lambda node, dtype: errors.get(node.op_type), [-1, 0.5])


def _movement(model, samples, run, noise, lows):
    typed = onnx.shape_inference.infer_shapes(
        onnx.inliner.inline_local_functions(model) if model.functions else model
    )
    steady = run(model, samples)
    moved = [[np.zeros(np.shape(each)) if is_float(each) else 0 for each in outputs] for outputs in steady]
    for low in lows:
        shaken = onnx.ModelProto()
        shaken.CopyFrom(typed)
        shaken.ir_version = max(4, shaken.ir_version)
        _shake(shaken.graph, {}, noise, low, itertools.count())
        for number, outputs in enumerate(run(shaken, list(samples) * DRAWS)):
            for room, want, got in zip(
                moved[number % len(samples)], steady[number % len(samples)], outputs, strict=True
            ):
                if is_float(want) and want.shape == got.shape:
                    with np.errstate(invalid="ignore"):
                        distance = np.abs(got.astype(np.float64) - want.astype(np.float64))
                    np.maximum(room, np.where(np.isfinite(distance), distance, 0), out=room)
    return moved


def is_float(array):
    return isinstance(array, np.ndarray | np.generic) and "float" in array.dtype.name


def _float_sizes(graph):
    """Exporters compute some sizes in floats, and noise there would change shapes."""
    constants, sizes = {each.name for each in graph.initializer} | {""}, set()
    for node in graph.node:
        unknown = set(node.input) - constants
        if not unknown and not node.op_type.startswith("Random"):
            constants.update(node.output)
        elif node.op_type == "Shape" or (unknown <= sizes and node.op_type not in _MAKING_TENSORS):
            sizes.update(node.output)
    return sizes


def _shake(graph, outer_types, noise, low, numbers):
    """Put noise around the nodes. Its sign is that of a uniform draw from `low` to 1."""
    declared = (*graph.input, *graph.value_info, *graph.output)
    types = outer_types | {each.name: each.type.tensor_type.elem_type for each in declared}
    types |= {each.name: each.data_type for each in graph.initializer}
    nodes = []

    def emit(op, *inputs, **attributes):
        nodes.append(helper.make_node(op, inputs, [f"noise {next(numbers)}"], **attributes))
        return nodes[-1].output[0]

    def disturbed(name, code, relative, absolute, signal=None):
        def constant(number):
            return emit("Constant", value=numpy_helper.from_array(np.array(number, np.float32)))

        def either(centre, size):
            draw = emit(
                "RandomUniformLike", name, dtype=1, low=float(low), high=1.0, seed=float(next(numbers))
            )
            is_up = emit("Cast", emit("Greater", draw, constant(0)), to=TensorProto.FLOAT)
            return emit(
                "Cast", emit("Add", emit("Mul", is_up, constant(2 * size)), constant(centre - size)), to=code
            )

        scaled = emit("Mul", name, either(1, relative))
        if not absolute:
            return scaled
        offset = either(0, absolute)
        if signal:
            offset = emit("Mul", offset, emit("ReduceMax", emit("Abs", signal), keepdims=0))
        return emit("Add", scaled, offset)

    sizes = _float_sizes(graph)

    def noise_of(node, name):
        is_exact = node.output[0] in sizes or types.get(name) not in _FLOATS
        return not is_exact and noise(node, helper.tensor_dtype_to_np_dtype(types[name]))

    for original in graph.node:
        node = onnx.NodeProto()
        node.CopyFrom(original)
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _shake(attribute.g, types, noise, low, numbers)
        if any(types.get(name) in _FLOATS for name in node.output):
            for place, name in enumerate(node.input[: None if node.op_type in _SUMS_OF_ALL_INPUTS else 1]):
                if (found := noise_of(node, name)) and found.on_inputs:
                    node.input[place] = disturbed(name, types[name], found.relative, 0)
        nodes.append(node)
        for place, name in enumerate(node.output):
            if found := noise_of(node, name):
                node.output[place] = f"noise {next(numbers)}"
                signal = found.of_signal and node.input[0]
                disturbed(node.output[place], types[name], found.relative, found.absolute, signal)
                nodes[-1].output[0] = name
    del graph.node[:]
    graph.node.extend(nodes)
