"""What goes wrong where pnnx and RKNN replace attention with one layer."""

from __future__ import annotations

from legalize.ir.faults import ADJACENT
from legalize.ir.graph import Node
from legalize.targets.common._copies import DROPPED, source
from legalize.targets.limit import limit


@limit(
    """
    <ir_version: 7, opset_import: ["" : 12]>
    g (float[2,3,8] x, float[2,1,3,3] offsets, float[8,8] w_q, float[8,8] w_k, float[8,8] w_v, float[8,8] w_o)
        => (float[2,3,8] y) <int64[4] heads = {2,3,2,4}, int64[3] joined = {2,3,8}, float scale = {0.70710678}> {
        q0 = MatMul(x, w_q) q1 = Reshape(q0, heads) q = Transpose<perm = [0,2,1,3]>(q1)
        k0 = MatMul(x, w_k) k1 = Reshape(k0, heads) k = Transpose<perm = [0,2,3,1]>(k1)
        v0 = MatMul(x, w_v) v1 = Reshape(v0, heads) v = Transpose<perm = [0,2,1,3]>(v1)
        scaled_q = Mul(q, scale) scaled_k = Mul(k, scale)
        scores = MatMul(scaled_q, scaled_k) masked = Add(scores, offsets) p = Softmax<axis = -1>(masked)
        o0 = MatMul(p, v) o1 = Transpose<perm = [0,2,1,3]>(o0) o = Reshape(o1, joined)
        y = MatMul(o, w_o)
    }
    """,
    ADJACENT,
)
def mask_of_first_sample(node: Node) -> list[int]:
    """the target fuses attention into a layer that has one mask for the whole batch."""
    if node.op != "Softmax" or node.inputs[0].rank != 4:
        return []
    addition = source(node.inputs[0], (*DROPPED, "Reshape")).producer
    if addition is None or addition.op != "Add":
        return []
    return [0] if all(each.rank == 4 and each.shape[0] != 1 for each in addition.inputs) else []
