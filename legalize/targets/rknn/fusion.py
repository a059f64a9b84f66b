"""What RKNN's graph optimizer gets wrong as it fuses."""

from __future__ import annotations

from legalize.ir.faults import ADJACENT
from legalize.ir.graph import Node
from legalize.targets.common._copies import DROPPED, made_by, source
from legalize.targets.limit import limit

_MERGED_INTO_PRODUCER = ("Add", "Sub", "Mul", "Div", "Reshape", "Transpose")


@limit(
    """
    g (float[2,8] x) => (float[2,8] t, float[2,8] y) <int64[2] same = {2, 8}> {
        t = Tanh(x)
        y = Reshape(t, same)
    }
    """,
    ADJACENT,
)
def output_fused_away(node: Node) -> list[int]:
    """the target merges this op with the one before it, and drops the output of the model between them."""
    if node.op not in _MERGED_INTO_PRODUCER:
        return []
    origins = (source(value, (*DROPPED, "Neg")) for value in node.inputs)
    return [at for at, value in enumerate(origins) if value.output_of and value.producer]


@limit(
    """
    <ir_version: 8, opset_import: ["" : 13]>
    g (float[2,4,8,16] q, float[2,4,16,6] w_keys, float[2,4,6,16] w_values) => (float[2,4,8,16] y) {
        scores = MatMul(q, w_keys)
        p = Softmax<axis = 3>(scores)
        y = MatMul(p, w_values)
    }
    """,
    ADJACENT,
)
def attention_to_constants(node: Node) -> list[int]:
    """the target's fusion of attention raises an error where the keys are stored."""
    product = source(node.inputs[0], (*DROPPED, "Reshape", "Neg")).producer
    keys = product.inputs[1] if product and product.op == "MatMul" else None
    return [0] if keys and keys.is_constant and keys.rank > 2 else []


@limit("""
    g (float[2,2,3,4] x) => (float[4,2,12] y) <int64[3] rows = {4,1,12}> {
        reshaped = Reshape(x, rows)
        y = Concat<axis = 1>(reshaped, reshaped)
    }
""")
def reshape_joined_to_itself(node: Node) -> bool:
    """the target removes a Reshape once for each time that a Concat reads it, and fails the second time."""
    reshaped = [source(value, ("Reshape",)) for value in node.inputs if value.producer_op == "Reshape"]
    return len(set(reshaped)) < len(reshaped)


@limit("""
    <ir_version: 8, opset_import: ["" : 9]>
    g (float[2,12,32] x, float[2,4,8,12] keys, float[32,32] w, float[1,1,12,8] w_cos, float[1,1,12,8] w_sin)
        => (float[2,4,12,12] y) <int64[4] heads = {2, 12, 4, 8}, float scale = {0.35}> {
        projected = MatMul(x, w)
        apart = Reshape(projected, heads)
        q = Transpose<perm = [0, 2, 1, 3]>(apart)
        front = Slice<axes = [3], starts = [0], ends = [4]>(q)
        back = Slice<axes = [3], starts = [4], ends = [8]>(q)
        negated = Neg(back)
        turned = Concat<axis = 3>(negated, front)
        cosines = Mul(q, w_cos)
        sines = Mul(turned, w_sin)
        rotated = Add(cosines, sines)
        scaled = Mul(rotated, scale)
        y = MatMul(scaled, keys)
    }
""")
def swapped_halves_of_heads(node: Node) -> bool:
    """the target makes a Gather of a rotary embedding's swapped halves, and then never finishes optimizing."""
    parts = [made_by(source(value, (*DROPPED, "Neg")), "Slice", "Split") for value in node.inputs]
    wholes = {part and part.inputs[0] for part in parts}
    return len(wholes) == 1 < len(parts) and any(each and made_by(each, "Transpose") for each in wholes)
