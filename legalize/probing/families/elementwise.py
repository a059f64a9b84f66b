"""Ops that work element by element."""

from __future__ import annotations

import numpy as np

from legalize._schemas import code_of
from legalize.probing.forms import DTYPES, EVERY_OP, family
from legalize.probing.probes import Unfit
from legalize.probing.sketch import TRUTHS, Operand, Sketch

_OPERANDS = (
    "equal",
    "scalar",
    "one element",
    "channels",
    "channels in full",
    "last axis",
    "rows",
    "batch",
    "crossed",
)


@family("Abs Neg Sign Floor Ceil Round Reciprocal Sqrt Exp Log Erf Sigmoid Tanh Softsign HardSwish Mish")
@family("Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh")
@family("Not BitwiseNot")
@family("Identity Dropout", "copied-copy")
@family("Relu", "relu-of-mask")
@family("Softplus", "softplus-overflow softplus-tail")
@family("LeakyRelu", "output-inside-convolution", alpha=(0.1, 0.0, 1.5, -0.5))
@family("Elu Celu ThresholdedRelu", alpha=(1.0, 0.4, 2.5))
@family("Selu", alpha=(None, 0.7, 2.5), gamma=(None, 0.6, 2.5))
@family("HardSigmoid", alpha=(0.2, 1 / 6, 1.5), beta=(None, 0.3))
@family("Gelu", approximate=(None, "tanh"))
@family("IsNaN", values=("NaN input",))
@family("IsInf", values=("infinite input",), detect_negative=(None, 0), detect_positive=(None, 0))
@family("Clip", "crossed-clip-bounds clip-open-to-infinity clip-largest-bound clip-omitted-bound omitted-parameter "
        "output-inside-convolution", min=(0.0, -2.0, 1.0, None), max=(6.0, 1.0, 2.0, None))  # fmt: skip
def unary(s: Sketch) -> None:
    s.node(s.data())


@family(
    "Cast",
    "ignored-cast",
    dtype=DTYPES,
    to=(*DTYPES[1:], "float32"),
    values=(*EVERY_OP["values"], TRUTHS.name),
)
def cast(s: Sketch) -> None:
    x = s.data()
    if np.dtype(s["to"]).kind == "u" and x.array.dtype.kind == "f":
        x.array = np.asarray(np.abs(x.array))  # or the result is undefined
    s.node(x, to=code_of(np.dtype(s["to"])))


def _shapes(s: Sketch) -> list[list[int]]:
    """Those of two operands."""
    shape, kind = s.shape, s["operands"]
    if s.rank < 2 and kind not in _OPERANDS[:3]:
        raise Unfit
    ones = [1] * s.rank
    other = {
        "equal": shape,
        "scalar": [],
        "one element": [1],
        "channels": [*shape[1:2], *ones[2:]],
        "channels in full": [1, *shape[1:2], *ones[2:]],
        "last axis": shape[-1:],
        "rows": [*shape[:-1], 1],
        "batch": [1, *shape[1:]],
        "crossed": [*ones[1:], *shape[-1:]],
    }[kind]
    pair = [[*shape[:-1], 1] if kind == "crossed" else shape, other]
    return pair[::-1] if s["swapped"] else pair


def _two_operands(s: Sketch) -> list[Operand]:
    return [s.data(shape) for shape in _shapes(s)]


_BINARY = {"operands": _OPERANDS, "swapped": (False, True)}
_BROADCASTING = "alternating-broadcast partial-broadcast shared-constant"


@family("Add Mul", _BROADCASTING, **_BINARY)
@family("Sub", f"{_BROADCASTING} constant-minuend", **_BINARY)
@family(
    "Equal Less Greater LessOrEqual GreaterOrEqual And Or Xor",
    "alternating-broadcast shared-constant",
    **_BINARY,
)
@family("BitwiseAnd BitwiseOr BitwiseXor", values=("values in the thousands", "everyday values"), **_BINARY)
def binary(s: Sketch) -> None:
    s.node(*_two_operands(s))


@family("Div", f"{_BROADCASTING} constant-dividend rounded-quotient", **_BINARY)
@family("Mod", fmod=(1, 0), **_BINARY)
def quotient(s: Sketch) -> None:
    dividend, divisor = _two_operands(s)
    if s.op == "Mod" and not s["fmod"] and divisor.array.dtype.kind == "f":
        raise Unfit
    divisor.array = np.where(divisor.array == 0, 3, divisor.array).astype(divisor.array.dtype)
    s.node(dividend, divisor)


@family("Max Min", "extreme-of-unlike-operands shared-constant", count=(2, 1, 3), **_BINARY)
@family("Sum Mean", count=(2, 1, 3), **_BINARY)
def variadic(s: Sketch) -> None:
    shapes = _shapes(s)
    s.node(*[s.data(shape) for shape in [*shapes, shapes[0]][: s["count"]]])


@family(
    "Pow",
    "varying-exponent alternating-broadcast constant-of-another-dtype missing-kernel",
    exponent=(2, 3, 0.5, -1, 1.7, 0, "mixed", "int64", "int32", "float32"),
    operands=("scalar", *_OPERANDS[2:], "equal"),
)
def power(s: Sketch) -> None:
    (shape, other), exponent = _shapes(s), s["exponent"]
    if np.dtype(s["dtype"]).kind != "f" and exponent not in (2, 0, *DTYPES):
        raise Unfit
    numbers = np.resize([3, 2, 1, 0, 2] if isinstance(exponent, str) else exponent, other)
    s.node(s.data(shape), s.given(numbers, exponent if exponent in DTYPES else s["dtype"]))


@family(
    "PRelu", "prelu-slope-axis prelu-slope-shape", operands=("channels", *_OPERANDS[:3], *_OPERANDS[4:-1])
)
def prelu(s: Sketch) -> None:
    shape, slopes = _shapes(s)
    s.node(s.data(shape), s.weight(slopes))


@family("Where", "constant-of-another-dtype", small=("Y", "X", "condition", "X and Y"), operands=_OPERANDS)
def where(s: Sketch) -> None:
    shape, other = _shapes(s)
    condition, x, y = (other if name in s["small"] else shape for name in ("condition", "X", "Y"))
    s.node(s.data(condition, "bool"), s.data(x), s.data(y))
