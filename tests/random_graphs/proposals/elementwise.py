"""Elementwise ops and casts."""

import numpy as np
from onnx import TensorProto

from legalize.probing.probes import Unfit
from tests.random_graphs.proposals.common import ANY, maybe, partner, proposes, shuffled


@proposes("Relu Sigmoid Tanh Exp Erf Softplus Softsign Sin Cos Atan Sinh Cosh Asinh")
@proposes("Floor Ceil Round HardSwish Mish IsNaN IsInf")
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
