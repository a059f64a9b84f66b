"""Parameters that have no effect on a node, given its other parameters and its operands."""

from __future__ import annotations

from legalize.analysis.features import outputs_in_use
from legalize.analysis.shape_rules import REDUCING_OPS
from legalize.analysis.windows import windows
from legalize.ir.decline import Decline
from legalize.ir.graph import Node, Value

_POOLS = ("MaxPool", "AveragePool", "LpPool")


def is_idle(node: Node, name: str) -> bool:
    """Whether the node computes the same whatever the parameter is. False where that cannot be told."""
    try:
        return bool(_is_idle(node, name))
    except Decline:
        return False


def _is_idle(node: Node, name: str) -> object:
    match node.op, name:
        case op, "noop_with_empty_axes" if op in REDUCING_OPS:
            axes = node.arg("axes")
            return axes.static_shape != (0,) if isinstance(axes, Value) else axes
        case (("ArgMax" | "ArgMin"), "select_last_index"):
            return node.inputs[0].shape[node.axis()] == 1
        case (("Conv" | "ConvTranspose" | "MaxPool" | "AveragePool" | "LpPool"), "dilations"):
            return all(1 in (each.kernel, each.dilation) for each in windows(node))
        case op, "ceil_mode" if op in _POOLS:
            return all(
                (each.size + each.before + each.after - each.span) // each.stride + 1 == each.output
                for each in windows(node)
            )
        case "AveragePool", "count_include_pad":
            return all(each.before == each.after == 0 for each in windows(node)) and not node.attr(
                "ceil_mode"
            )
        case "MaxPool", "storage_order":
            return outputs_in_use(node) == 1
        case "Resize", _:
            return _is_idle_in_resize(node, name)
        case "Pad", ("value" | "constant_value"):
            return node.attr("mode") != "constant"
        case "Gemm", "beta":
            return node.input("C") is None
        case "BatchNormalization", "momentum":
            return len(node.outputs) == 1
        case "Dropout", ("ratio" | "seed"):
            return node.version >= 7 and not node.number("training_mode")
        case (("Cast" | "CastLike" | "QuantizeLinear"), ("saturate" | "round_mode")):
            return not node.output.dtype.name.startswith("float8")
        case (("QuantizeLinear" | "DequantizeLinear"), "axis"):
            return node.inputs[1].rank == 0
        case "DepthToSpace", "mode":
            return 1 in (node.attr("blocksize"), node.output.shape[1])
        case "Mod", "fmod":
            return node.output.dtype.kind == "u"
    return False


def _is_idle_in_resize(node: Node, name: str) -> bool:
    mode = node.attr("mode")
    readers = {
        "nearest_mode": mode == "nearest",
        "cubic_coeff_a": mode == "cubic",
        "antialias": mode != "nearest",
        "exclude_outside": mode == "cubic" or bool(node.attr("antialias")),
        "extrapolation_value": node.attr("coordinate_transformation_mode") == "tf_crop_and_resize",
        "keep_aspect_ratio_policy": node.input("sizes") is not None,
    }
    return not readers.get(name, True)
