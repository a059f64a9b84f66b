"""What OpenVINO's CPU plugin merges into the layer before."""

from __future__ import annotations

from legalize.analysis.shape_rules.arithmetic import reduced_axes
from legalize.analysis.traits import ELEMENTWISE, RESHAPING
from legalize.ir.faults import ADJACENT
from legalize.ir.graph import Node
from legalize.targets.common._copies import DROPPED, source
from legalize.targets.common._operands import computed, is_number
from legalize.targets.limit import limit


@limit(
    """
    g (float[2,3,4] x) => (float[2,1,4] y) <float[1] c = {0.5}> {
        mean = ReduceMean<axes = [1]>(x)
        y = Add(mean, c)
    }
    """,
)
def arithmetic_after_inner_reduction(node: Node) -> bool:
    """the target merges what follows into a reduction, which is only right over the last axis or an image, kept."""
    axes, rank = reduced_axes(node), node.inputs[0].rank
    is_plain = node.attr("keepdims") and (axes == [rank - 1] or (axes, rank) == ([2, 3], 4))
    return bool(node.output.users and axes) and not is_plain


@limit(
    """
    <ir_version: 5, opset_import: ["" : 10]>
    g (float[2,10,H,W] x, float[6,10,3,3] w_down, float[6,6,1,1] w) => (float[2,6,?,?] y)
        <float[4] scales = {1, 1, 1, 1}> {
        skip = Conv<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(x, w_down)
        pooled = MaxPool<kernel_shape = [1, 1]>(skip)
        grown = Resize<mode = "nearest">(pooled, scales)
        lateral = Conv<kernel_shape = [1, 1]>(grown, w)
        y = Add(skip, lateral)
    }
    """,
    ADJACENT,
)
def sum_after_resizing(node: Node) -> list[int]:
    """the target has a convolution add to the other operand, which fails on symbolic sizes that were resized."""
    if node.output.is_static or any(value.is_constant for value in node.inputs):
        return []
    layers = (source(value, (*DROPPED, "Reshape", "Neg")).producer for value in node.inputs)
    return [
        at
        for at, layer in enumerate(layers)
        if layer and layer.op == "Conv" and layer.inputs[0].producer_op in ("Resize", "Upsample")
    ]


@limit(
    """
    g (float[1,2,3,3] x, float[3,2,1,1] w) => (float[1,3,3,3] y) <float[1] c = {-1}> {
        features = Conv<kernel_shape = [1, 1]>(x, w)
        positive = Relu(features)
        shifted = Add(positive, c)
        y = LeakyRelu<alpha = 0.2>(shifted)
    }
    """,
    ADJACENT,
)
def repeated_activation(node: Node) -> list[int]:
    """the target gives two activations of one kind that it merges into a layer the parameters of the first."""
    if (own := _activation(node)) is None:
        return []
    pending = [(node.inputs[0], False)]
    while pending:
        value, has_rival = pending.pop()
        if (earlier := value.producer) is None or len(value.users) > 1:
            continue
        if has_rival and earlier.op in ("Conv", "MatMul", "Gemm"):
            return [0]
        if earlier.op in ELEMENTWISE | RESHAPING | {"BatchNormalization", *DROPPED}:
            other = _activation(earlier)
            has_rival |= other is not None and other[0] == own[0] and other != own
            pending += ((each, has_rival) for each in computed(earlier))
    return []


def _activation(node: Node) -> tuple[str, object] | None:
    """The kernel that computes it, and its parameters."""
    if node.op in ("Relu", "LeakyRelu", "Elu"):
        return node.op.removeprefix("Leaky"), node.attr("alpha", 0)
    parameters = [each.array().item() if is_number(each) else each for each in node.inputs[1:]]
    if node.op == "PRelu":
        return ("Relu", parameters[0]) if is_number(node.inputs[1]) else None
    return ("Clip", (parameters, node.attrs)) if node.op == "Clip" else None


@limit(
    """
    g (float[3,1,1] x, float[3,1,1] z, float[5,1] w_rows, float[2] w_columns) => (float[3,5,2] y) {
        step = Sub(x, z)
        rows = Mul(step, w_rows)
        columns = Mul(step, w_columns)
        y = Add(rows, columns)
    }
    """,
    ADJACENT,
)
def shared_operand_stretched(node: Node) -> list[int]:
    """the target merges elementwise ops into one loop, which is wrong where it stretches a result that others read."""
    origins = (source(value, (*DROPPED, "Reshape", "Neg")) for value in node.inputs)
    return [
        at
        for at, (value, origin) in enumerate(zip(node.inputs, origins, strict=True))
        if origin.producer_op in ELEMENTWISE
        and len(origin.users) > 1
        and value.shape[-1:] == (1,) != node.output.shape[-1:]
    ]
