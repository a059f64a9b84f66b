"""What changed between the versions of an op, beyond what their signatures show.

Each check belongs to the version that made a change, and declines if a node is affected by it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from legalize._schemas import signature
from legalize.analysis.equal_shapes import same_shape
from legalize.analysis.windows import windows
from legalize.ir.decline import require
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import is_static
from legalize.passes.tensor._indices import never_negative

_Check = Callable[[Node], None]
_CHECKS: defaultdict[str, list[tuple[int, _Check]]] = defaultdict(list)

_NEW_MEANING_SINCE = {
    **dict.fromkeys(("Softmax", "LogSoftmax", "Hardmax"), 13),
    "Tile": 6,
    "PRelu": 7,
    "Upsample": 7,
    "Scan": 9,
    "Resize": 11,
    "RoiAlign": 16,
    "DFT": 20,
    "GridSample": 20,
    "GroupNormalization": 21,
    "HammingWindow": 29,
}
"""Versions at which the same arguments came to mean something else. The op's own rules cross those."""

_CHOICES_CHANGED = {
    "Pad": [(19, "mode", "wrap")],
    "Resize": [
        (13, "coordinate_transformation_mode", "tf_half_pixel_for_nn"),
        (19, "coordinate_transformation_mode", "half_pixel_symmetric"),
    ],
    **{
        op: [(18, "reduction", "max"), (18, "reduction", "min"), (29, "reduction", "mean")]
        for op in ("ScatterElements", "ScatterND")
    },
}
"""Values of text attributes that exist on one side of a version only."""

_ALWAYS_COUNTED_FROM_THE_BACK = ("Gather", "Scatter", "OneHot", "TopK")


def require_same_meaning(node: Node, version: int) -> None:
    """Decline unless that version of the op, given the node's arguments, computes what the node does."""

    def crosses(change: int) -> bool:
        return (node.version < change) != (version < change)

    change = _NEW_MEANING_SINCE.get(node.op, 0)
    require(not crosses(change), f"the meaning of {node.op} changed in opset {change}")
    for change, name, choice in _CHOICES_CHANGED.get(node.op, ()):
        require(not crosses(change) or node.attr(name) != choice, f"it has no {name} '{choice}'")
    if crosses(11):
        _negative_axes(node)
    _require_containers(node, version)
    for change, check in _CHECKS.get(node.op, ()):
        if crosses(change):
            check(node)


def _changed_in(version: int, *ops: str) -> Callable[[_Check], _Check]:
    def register(check: _Check) -> _Check:
        for op in ops:
            _CHECKS[op].append((version, check))
        return check

    return register


def _negative_axes(node: Node) -> None:
    """The builder counts `axis` and `axes` from the front, provided that it knows the rank."""
    if node.op not in _ALWAYS_COUNTED_FROM_THE_BACK and node.inputs and node.inputs[0].known_shape is None:
        axes = [*node.ints("axis"), *node.ints("axes")]
        require(min(axes, default=0) >= 0, "it has a negative axis, and the rank of its input is unknown")


def _require_containers(node: Node, version: int) -> None:
    schema = signature(node.op, version)
    assert schema is not None
    if node.op in ("OptionalHasElement", "OptionalGetElement") and version < 18:
        require(node.inputs and _kind(node.inputs[0]) == "optional", "its input is not an optional")
    for values, formal in ((node.inputs, schema.schema.inputs), (node.outputs, schema.schema.outputs)):
        for position, value in enumerate(values):
            if kind := _kind(value):
                allowed = formal[min(position, len(formal) - 1)].types
                require(any(each.startswith(kind[:3]) for each in allowed), f"'{value.name}' is no tensor")


def _kind(value: Value) -> str:
    return "" if value.container is None else str(value.container.WhichOneof("value")).removesuffix("_type")


@_changed_in(2, "LpPool", "GlobalLpPool")
def _whole_norm(node: Node) -> None:
    require(node.attr("p") % 1 == 0, "p is not a whole number")


@_changed_in(7, "Add", "Sub", "Mul", "Div", "Pow", "And", "Or", "Xor", "Equal", "Less", "Greater")
def _implicit_broadcasting(node: Node) -> None:
    a, b = node.inputs
    if node.version >= 7:
        require(same_shape(a, b), "it does not broadcast")
    elif node.attr("broadcast") and "axis" in node.attrs:
        aligned = node.axis() + b.rank == a.rank or (set(b.shape) <= {1} and b.rank <= a.rank)
        require(aligned, "it broadcasts from the last axis only")


@_changed_in(7, "Gemm")
def _implicit_bias_broadcasting(node: Node) -> None:
    if node.version >= 7 and (bias := node.input(2)):
        require(same_shape(bias, node.output), "it does not broadcast the bias")


@_changed_in(7, "Dropout")
def _test_mode(node: Node) -> None:
    require(node.attr("is_test", 0), "it cannot say whether to drop values")


@_changed_in(7, "BatchNormalization")
@_changed_in(14, "BatchNormalization")
def _inference_only(node: Node) -> None:
    training = node.attr("training_mode", 0) or any(value.name for value in node.outputs[1:])
    require(not training, "it is in training mode")


@_changed_in(8, "Max", "Min", "Sum", "Mean")
def _variadic_broadcasting(node: Node) -> None:
    if node.version >= 8:
        require(all(same_shape(node.inputs[0], each) for each in node.inputs), "it does not broadcast")


@_changed_in(9, "BatchNormalization")
def _vector_of_one_channel(node: Node) -> None:
    shape = node.inputs[0].known_shape
    require(node.version < 9 or shape is None or len(shape) > 1, "its input must have an axis of channels")


@_changed_in(11, "Gather", "Scatter")
def _negative_indices(node: Node) -> None:
    require(node.version < 11 or never_negative(node.inputs[1]), "it has no negative indices")


@_changed_in(11, "OneHot")
def _negative_classes(node: Node) -> None:
    require(never_negative(node.inputs[0]), "it reads negative indices differently")


@_changed_in(11, "Slice")
def _negative_slice_axes(node: Node) -> None:
    axes = node.input("axes")
    if node.model.opset == 10 and axes is not None:
        require((axes.array() >= 0).all(), "it has no negative axes")


@_changed_in(11, "Scan")
def _negative_scan_axes(node: Node) -> None:
    axes = [*node.ints("scan_input_axes"), *node.ints("scan_output_axes")]
    require(min(axes, default=0) >= 0, "it has no negative axes")


@_changed_in(11, "If")
def _branch_shapes(node: Node) -> None:
    for a, b in zip(node.attrs["then_branch"].outputs, node.attrs["else_branch"].outputs, strict=True):
        if a.known_shape is not None and b.known_shape is not None:
            pairs = zip(a.shape, b.shape, strict=False)
            differ = a.rank != b.rank or any(is_static(pair) and pair[0] != pair[1] for pair in pairs)
            require(not differ, "both branches must give the same shape")


@_changed_in(11, "Clip", "Pad")
def _single_precision_attributes(node: Node) -> None:
    for name in ("min", "max", "constant_value"):
        if (value := node.input(name)) is not None and value.known_dtype == np.float64:
            with np.errstate(over="ignore"):
                fits = np.allclose(value.array().astype(np.float32), value.array(), rtol=1e-12, atol=0)
            require(fits, f"its {name} needs double precision")


@_changed_in(11, "ConvTranspose")
def _side_of_odd_padding(node: Node) -> None:
    implicit = "output_shape" in node.attrs or node.attr("auto_pad").startswith("SAME")
    require(not implicit, "it divides implicit padding differently")


@_changed_in(13, "QuantizeLinear", "DequantizeLinear")
def _per_axis_scales(node: Node) -> None:
    require(node.inputs[1].shape in ((), (1,)), "it has one scale for the whole tensor")


@_changed_in(22, "MaxPool", "AveragePool", "LpPool")
def _window_in_the_padding(node: Node) -> None:
    """Rounding up can give a last window that starts in the padding, which later versions leave out."""
    if node.attr("ceil_mode", 0):
        for each in windows(node):
            if each.after + each.stride > each.span:
                steps = (each.size + each.before + each.after - each.span + each.stride - 1) // each.stride
                require(steps + 1 == each.output, "its last window could start in the padding")


@_changed_in(24, "Attention")
def _short_mask(node: Node) -> None:
    if (mask := node.input("attn_mask")) is not None:
        past = node.input("past_key")
        keys = node.inputs[1].shape[-2] + (past.shape[2] if past else 0)
        require(mask.shape[-1:] == (keys,), "its mask may be shorter than its keys")


@_changed_in(28, "Mod")
def _floored_floats(node: Node) -> None:
    require(node.attr("fmod") or node.inputs[0].dtype.kind in "iu", "on floats it needs fmod=1")


@_changed_in(28, "BitShift")
def _long_shifts(node: Node) -> None:
    amount = node.inputs[1]
    if node.version >= 28:
        short = amount.is_constant and (amount.array() < 8 * amount.dtype.itemsize).all()
        require(short, "it leaves shifts by the whole width undefined")


@_changed_in(29, "Gemm")
def _matrices_only(node: Node) -> None:
    require(node.version < 29 or node.inputs[0].rank == 2, "its first operand must be a matrix")


@_changed_in(29, "ScatterND")
def _empty_index_tuples(node: Node) -> None:
    shape = node.inputs[1].known_shape
    require(shape is None or shape[-1] != 0, "it has no empty index tuples")


@_changed_in(29, "MeanVarianceNormalization")
def _half_precision_statistics(node: Node) -> None:
    require(node.inputs[0].dtype.itemsize > 2, "it would compute the statistics in half precision")
