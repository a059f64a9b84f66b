"""What the quirks of OpenCV's DNN module, which turns nodes into layers, have in common."""

from __future__ import annotations

from legalize.ir.graph import Model, Value
from legalize.ir.sizes import Dim, Shape, evaluate, is_static, leaves
from legalize.targets.common._operands import fed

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
WITHOUT_PARAMETERS = BROADCASTING | {"Concat", "MatMul", "Gather"}
"""Ops whose every input is data."""


def varying_axes(shape: Shape) -> range:
    """From the first to the last axis whose size is not 1."""
    axes = [axis for axis, size in enumerate(shape) if size != 1]
    return range(axes[0], axes[-1] + 1) if axes else range(0)


def shape_at_load(shape: Shape) -> tuple[int, ...]:
    """The shape for a batch of 1."""
    return tuple(evaluate(dim, {atom.name: 1 for atom in leaves(dim)}) for dim in shape)


def has_fixed_sizes(model: Model) -> bool:
    return all(value.is_static for value in fed(model))


def has_only_symbolic_batch(model: Model) -> bool:
    """The first axis of a matrix does not count as a batch."""
    return all(is_static(value.shape[1:] if value.rank > 2 else value.shape) for value in fed(model))


def fed_sizes(model: Model) -> list[Dim]:
    return [dim for value in fed(model) for dim in value.shape]


def names_a_size(value: Value) -> bool:
    """Whether an input has a named size other than a batch."""
    dims = value.declared.type.tensor_type.shape.dim if value.declared else []
    return any(dim.HasField("dim_param") for dim in dims[len(dims) > 2 :])


def defers_sizes(model: Model) -> bool:
    """The importer's `hasDynamicShapes`: pools, slices and reshapes then wait for the first input."""
    return any(map(names_a_size, fed(model)))
