"""ONNX Runtime's graph optimizer drops copies, and then fuses more than it may.

Each test is about one input of the later node, so that a rule can put a Reshape in between.
"""

from __future__ import annotations

import numpy as np

from legalize._schemas import is_float
from legalize.analysis.shape_rules import reduced_axes
from legalize.ir.graph import Node, Value
from legalize.targets.common._copies import DROPPED, is_returned, made_by, source
from legalize.targets.common._hazards import Hazard, hazard
from legalize.targets.common._operands import computed, is_number
from legalize.targets.limit import limit

_SEEN_THROUGH = (*DROPPED, "Relu", "Clip")
"""Before a QuantizeLinear, the optimizer drops these."""


def _resembles_layer_norm(node: Node, value: Value) -> bool:
    """LayerNormFusion goes by the ops alone, and computes the usual formula over the last axis."""
    if (quotient := made_by(source(value, (*DROPPED, "Cast")), "Div")) is None:
        return False
    scale, chain = node.inputs[node.inputs[0] is value], [quotient]
    for op in ("Sqrt", "Add", "ReduceMean", "Pow"):
        if (earlier := next(filter(None, (made_by(each, op) for each in chain[-1].inputs)), None)) is None:
            return False
        chain.append(earlier)
    _, root, shifted, mean, power = chain
    if scale.known_shape is not None and scale.rank != 1:
        return False
    means, exponent = [mean], power.inputs[1]
    if (difference := made_by(source(power.inputs[0], (*DROPPED, "Cast")), "Sub")) is not None:
        subtracted = made_by(difference.inputs[1], "ReduceMean")
        if subtracted is None and made_by(difference.inputs[0], "ReduceMean"):
            return True
        means += filter(None, [subtracted])
    if value.known_shape is None:
        return any(each.ints("axes") != [-1] for each in means)
    biases = [each for user in node.output.users if user.op == "Add" for each in user.inputs]
    vectors = [each for each in (scale, *biases) if len(each.known_shape or ()) == 1]
    return not (
        source(quotient.inputs[1]) is root.output
        and is_number(shifted.inputs[1])
        and (is_number(exponent) and exponent.array().item() == 2)
        and all(each.attr("keepdims") and reduced_axes(each) == [value.rank - 1] for each in means)
        and all(each.shape == value.shape[-1:] for each in vectors)
    )


def _adds_axes(node: Node) -> bool:
    """Whether a factor of one element raises the rank, which is lost when it is folded into a neighbour."""
    ranks = [each.rank for each in computed(node) if each.known_shape is not None]
    return any(is_number(each) and each.rank > max(ranks, default=each.rank) for each in node.inputs)


def _scales_product(node: Node, value: Value) -> bool:
    """MatMulScaleFusion."""
    return made_by(value, "MatMul") is not None and _adds_axes(node)


def _feeds_product(node: Node, value: Value) -> bool:
    """MatMulScaleFusion, and MatmulTransposeFusion, whose kernel misreads a matrix times a vector."""
    if (factor := made_by(value, "Mul", "Div")) is not None:
        return _adds_axes(factor)
    return made_by(value, "Transpose") is not None and len(node.inputs[1].known_shape or ()) == 1


def _multiplies_inverse(node: Node, value: Value) -> bool:
    """DivMulFusion turns `1 / x * y` into `y / x`, for integers too."""
    inverse = made_by(value, "Div")
    if inverse is None or not is_number(inverse.inputs[0]) or inverse.inputs[0].array().item() != 1:
        return False
    return not is_float(value.dtype) or _adds_axes(inverse)


def _transposes_gemm(node: Node, value: Value) -> bool:
    """GemmTransposeFusion takes every Transpose for a swap, and removes it even if the model returns it."""
    if (earlier := made_by(value, "Transpose" if node.op == "Gemm" else "Gemm")) is None:
        return False
    return is_returned(source(value)) or [0, 1] in (node.attr("perm"), earlier.attr("perm"))


def _clips_below_relu(node: Node, value: Value) -> bool:
    """FuseReluClip raises the lower bound to 0, and the first Clip kernel rejects crossed bounds."""
    return node.attr("max", 0) < 0 and made_by(value, "Relu") is not None


def _follows_narrowing(node: Node, value: Value) -> bool:
    """RemoveDuplicateCastTransformer sees no loss in a Cast among floats, or among integers."""
    if (earlier := made_by(value, "Cast")) is None:
        return False
    wide, narrow = earlier.inputs[0].known_dtype, value.dtype
    if wide is None or {wide.kind, narrow.kind} & {"b", "O"} or is_float(wide) != is_float(narrow):
        return False
    return not np.can_cast(wide, narrow)


def _reads_dequantized(node: Node, value: Value) -> bool:
    """The QDQ actions remove a DequantizeLinear once for each edge."""
    return (
        made_by(value, "DequantizeLinear") is not None
        and node.inputs.count(value) > 1
        and _is_requantized(node)
    )


def _is_requantized(node: Node) -> bool:
    users = (user for value in node.outputs for user in value.users)
    return any(
        user.op == "QuantizeLinear" or (user.op in _SEEN_THROUGH and _is_requantized(user)) for user in users
    )


@limit("""
    <ir_version: 5, opset_import: ["" : 10]>
    g (uint8[2,3] x, uint8[2,3] q) => (float[2,3] d, uint8[2,3] y) <float s = {0.5}, uint8 z = {3}> {
        d = DequantizeLinear(x, s, z) e = DequantizeLinear(q, s, z) t = Add(d, e) y = QuantizeLinear(t, s, z)
    }
""")
def returned_and_requantized(node: Node) -> bool:
    """the target's optimizer removes a DequantizeLinear before a quantized op, even if the model returns it."""
    return is_returned(node.output) and any(map(_is_requantized, node.output.users))


_MISTAKEN: dict[str, tuple[Hazard, ...]] = {
    "Mul": (_resembles_layer_norm, _scales_product, _multiplies_inverse, _reads_dequantized),
    "Div": (_scales_product,),
    "MatMul": (_feeds_product, _reads_dequantized),
    "Gemm": (_transposes_gemm,),
    "Transpose": (_transposes_gemm,),
    "Clip": (_clips_below_relu,),
    "Cast": (_follows_narrowing,),
    **dict.fromkeys(("Add", "Concat", "Conv"), (_reads_dequantized,)),
}


@hazard("""
    g (float[2,3,4] x, float[4] w) => (float[2,3,4] y) <float[1] two = {2}, float[1] epsilon = {0.01}> {
        square = Pow(x, two)
        mean = ReduceMean<axes = [1], keepdims = 1>(square)
        shifted = Add(mean, epsilon)
        root = Sqrt(shifted)
        normalized = Div(x, root)
        y = Mul(normalized, w)
    }
""")
def mistaken_fusion(node: Node, value: Value) -> bool:
    """the target's optimizer fuses this op with those before it into one that computes something else.

    The passes named above are in onnxruntime/core/optimizer of ONNX Runtime 1.10.
    """
    return any(is_mistaken(node, value) for is_mistaken in _MISTAKEN.get(node.op, ()))
