"""What describes a node apart from its version: its arguments' meaning, its data, and its kind of broadcast."""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np

from legalize._schemas import signature, signatures_from
from legalize.analysis.equal_shapes import same_shape
from legalize.analysis.shape_rules import BROADCASTING_OPS, REDUCING_OPS
from legalize.analysis.windows import spatial_rank, windows
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import Shape, broadcast_shapes, padded

_SYNONYMS = {
    ("BatchNormalization", "mean"): "input_mean",
    ("BatchNormalization", "var"): "input_var",
    ("Pad", "value"): "constant_value",
    ("Pad", "paddings"): "pads",
    ("TopK", "k"): "K",
}
_PARAMETER_INPUTS = {
    **dict.fromkeys((*REDUCING_OPS, "Squeeze", "Unsqueeze"), ("axes",)),
    **dict.fromkeys(("Reshape", "Expand", "CenterCropPad"), ("shape",)),
    **dict.fromkeys(("CumSum", "CumProd"), ("axis",)),
    "Clip": ("min", "max"),
    "Col2Im": ("image_shape", "block_shape"),
    "ConstantOfShape": ("input",),
    "DFT": ("dft_length", "axis"),
    "Dropout": ("ratio", "training_mode"),
    "MaxUnpool": ("output_shape",),
    "OneHot": ("depth",),
    "Pad": ("pads", "constant_value", "axes"),
    "Resize": ("roi", "scales", "sizes"),
    "Slice": ("starts", "ends", "axes", "steps"),
    "Split": ("split",),
    "STFT": ("frame_step", "frame_length"),
    "Tile": ("repeats",),
    "TopK": ("K",),
    "Trilu": ("k",),
    "Upsample": ("scales",),
}
"""The inputs that say what an op does, as against the data that it does it to."""
_WINDOW_DEFAULTS = {"strides": 1, "dilations": 1, "pads": 0, "output_padding": 0}
_SLIDING = (
    "Conv",
    "ConvTranspose",
    "ConvInteger",
    "QLinearConv",
    "MaxPool",
    "AveragePool",
    "LpPool",
    "MaxUnpool",
)
_ALTERNATIVES = {("Resize", "scales"), ("Resize", "sizes"), ("Resize", "roi"), ("Split", "num_outputs")}
"""Optional arguments of which the op needs one, or which say nothing by themselves."""


class Broadcast(IntEnum):
    """Each kind includes those before it."""

    NONE = 0
    SCALAR = 1
    """An operand of one element."""
    CHANNEL = 2
    """An operand that varies only along axis 1."""
    UNIDIRECTIONAL = 3
    """One operand has the result's shape."""
    FULL = 4

    def __str__(self) -> str:
        return self.name.lower()


BROADCASTS = (*BROADCASTING_OPS, "PRelu", "MatMul")
"""The ops that have a kind of broadcast. That of MatMul is the one of its batch axes."""


def canonical_name(op: str, name: str) -> str:
    """The name that a parameter has in the op's newest version."""
    return _SYNONYMS.get((op, name), name)


def parameter_inputs(op: str) -> tuple[str, ...]:
    return _PARAMETER_INPUTS.get(op, ())


@cache
def parameter_names(op: str) -> tuple[str, ...]:
    """Those of all versions, under all their names."""
    attributes = (name for schema in signatures_from(op, 1) for name in schema.attribute_types)
    return tuple(sorted({*attributes, *parameter_inputs(op)}))


def given_parameters(node: Node) -> Iterator[tuple[str, Any]]:
    """The attributes that are written, and the parameters among the inputs, by their names in this version."""
    yield from node.attrs.items()
    for name in parameter_inputs(node.op):
        if (value := node.input(name)) is not None:
            yield name, value


def data_operands(node: Node) -> list[Value]:
    """The inputs and outputs, but for parameters and constant indices."""
    operands = node.operands
    if names := parameter_inputs(node.op):
        parameters = [node.input(name) for name in names]
        return [value for value in operands if value not in parameters]
    if node.op.startswith(("Gather", "Scatter")) and not node.domain and node.inputs[1].is_constant:
        return [value for value in operands if value is not node.inputs[1]]
    return operands


def argument(node: Node, name: str) -> Any:
    """What a parameter comes to, as a number, a string or a list. None where it has no value.

    Axes count from the front, and pads are those that `auto_pad` implies. Declines for a run-time value.
    """
    names = (name, *(old for (op, old), new in _SYNONYMS.items() if (op, new) == (node.op, name)))
    given: Any = next((found for each in names if (found := node.arg(each)) is not None), None)
    if isinstance(given, Value):
        given = given.dims() if given.sizes is not None else given.array()
    if isinstance(given, np.ndarray):
        given = given.item() if given.ndim == 0 or name in ("K", "min", "max") else given.ravel().tolist()
    if (
        name == "pads"
        and node.op in _SLIDING
        and (node.attr("auto_pad") != "NOTSET" or "output_shape" in node.attrs)
    ):
        return [*(each.before for each in windows(node)), *(each.after for each in windows(node))]
    if given is None or (given == [] and name == "axes"):
        given = default_argument(node, name)
    if name == "to":
        return node.output.dtype.name
    if name in ("axis", "axes") and given is not None:
        axes = [each + rank_of_axes(node) if each < 0 else each for each in np.ravel(given).tolist()]
        return axes if name == "axes" else axes[0]
    return given


def default_argument(node: Node, name: str) -> Any:
    """What the node would do without the parameter, in this version of its op."""
    if node.op in _SLIDING and name in _WINDOW_DEFAULTS:
        return [_WINDOW_DEFAULTS[name]] * spatial_rank(node) * (2 if name == "pads" else 1)
    match node.op, name:
        case (("Conv" | "ConvTranspose"), "kernel_shape"):
            return list(node.inputs[1].shape[2:])
        case "Transpose", "perm":
            return list(range(node.inputs[0].rank))[::-1]
        case "Slice", ("axes" | "steps"):
            starts = node.arg("starts")
            count = starts.static_shape[0] if isinstance(starts, Value) else len(starts)
            return list(range(count)) if name == "axes" else [1] * count
        case "Split", "split":
            sizes = {value.shape[node.axis()] for value in node.outputs}
            return [*sizes] * len(node.outputs) if len(sizes) == 1 else None
        case "Squeeze", "axes":
            return [axis for axis, dim in enumerate(node.inputs[0].static_shape) if dim == 1]
        case _, "axes" if node.op in (*REDUCING_OPS, "Pad", "Resize"):
            return [] if node.attr("noop_with_empty_axes", 0) else list(range(node.inputs[0].rank))
        case "Clip", ("min" | "max"):
            return float(np.finfo(np.float32).max) * (1 if name == "max" else -1)
        case ("Pad", "constant_value") | ("Trilu", "k") | ("Dropout", "training_mode"):
            return 0
    return node.signature.defaults.get(name)


def is_default(node: Node, name: str) -> bool:
    """Whether the node would mean the same without the parameter. Declines for a run-time value."""
    given, default = argument(node, canonical_name(node.op, name)), default_argument(node, name)
    if name == "axis" and default is not None and default != given:
        return bool(default + rank_of_axes(node) == given)
    if name == "axes" and node.op in REDUCING_OPS:
        return bool(sorted(set(given)) == default)
    if name == "pads" and name in node.attrs:
        given = node.attrs[name]  # what auto_pad adds is its own affair
    return default is not None and bool(np.array_equal(given, default))


def is_indispensable(node: Node, name: str) -> bool:
    """Whether the op cannot be written without the parameter, so that it has no default."""
    schema = node.signature
    if name in schema.positions:
        return not schema.input(schema.positions[name]).optional or (node.op, name) in _ALTERNATIVES
    return name in schema.required or (node.op, name) in _ALTERNATIVES


def rank_of_axes(node: Node) -> int:
    """The rank that the node's axes count in."""
    return node.output.rank if node.op in ("Unsqueeze", "OneHot") else node.inputs[0].rank


def final_version(node: Node) -> int | None:
    """The version of the op in the model's opset."""
    schema = signature(node.op, node.model.opset)
    return None if schema is None else schema.version


def outputs_in_use(node: Node) -> int:
    return max(
        (position + 1 for position, value in enumerate(node.outputs) if value.name and value.uses), default=1
    )


def broadcast_kind(node: Node) -> Broadcast:
    """The least that a target must have for the node."""
    if node.op == "MatMul":
        if _have_equal_batches(*node.inputs):
            return Broadcast.NONE
    elif all(same_shape(node.inputs[0], other) for other in node.inputs[1:]):
        return Broadcast.NONE
    if any(value.known_shape is None for value in node.inputs):
        unknown = [value for value in node.inputs if value.known_shape != ()]
        return Broadcast.SCALAR if len(unknown) == 1 and node.op != "MatMul" else Broadcast.FULL
    shapes = [value.shape[:-2] if node.op == "MatMul" else value.shape for value in node.inputs]
    result = broadcast_shapes(*shapes) if node.version >= 7 or node.op == "MatMul" else node.output.shape
    if result not in shapes:
        return Broadcast.FULL
    return max(operand_kind(shape, result) for shape in shapes)


def operand_kind(shape: Shape, result: Shape) -> Broadcast:
    """What it takes to stretch one operand to the result's shape."""
    if shape == result:
        return Broadcast.NONE
    varying = [axis for axis, dim in enumerate(padded(shape, len(result))) if dim != 1]
    if not varying:
        return Broadcast.SCALAR
    return Broadcast.CHANNEL if varying == [1] else Broadcast.UNIDIRECTIONAL


def _have_equal_batches(a: Value, b: Value) -> bool:
    if a.known_shape is not None and b.known_shape is not None and a.shape[:-2] == b.shape[:-2]:
        return True
    if same_shape(a, b):
        return True
    (a_source, a_model), (b_source, b_model) = _batch_expansion(a), _batch_expansion(b)
    return a_source is not None and a_model is b_source and b_model is a


def _batch_expansion(value: Value) -> tuple[Value | None, Value | None]:
    """The x and y of `Expand(x, Concat(Shape(y)[:-2], [1, 1]))`, which is how unknown ranks are made to agree."""
    expand = value.made_by("Expand")
    concat = expand and expand.inputs[1].made_by("Concat")
    if not expand or not concat or len(concat.inputs) != 2:
        return None, None
    batch, ones = concat.inputs
    cut = batch.made_by("Slice")
    shape = cut and cut.inputs[0].made_by("Shape")
    if not cut or not shape or any(shape.attrs.values()) or not ones.is_constant or ones.dims() != [1, 1]:
        return None, None
    if (cut.ints("starts"), cut.ints("ends"), cut.ints("steps", [1])) != ([0], [-2], [1]):
        return None, None
    return expand.inputs[0], shape.inputs[0]
