"""Reductions, matrix products, normalizations and recurrences."""

import numpy as np

from tests.random_graphs.proposals.common import (
    axes_of,
    axis_of,
    maybe,
    proposes,
)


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
