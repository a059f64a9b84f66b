"""Nodes that ONNX Runtime and the specification read differently. No target can be right by both."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from legalize.analysis.resizing import stretches
from legalize.analysis.slices import OPEN_END, written_bounds
from legalize.analysis.windows import windows
from legalize.ir.decline import Decline
from legalize.ir.graph import Model, Node
from legalize.targets.limit import describe

_Dispute = Callable[[Node], bool]
_BY_OP: dict[str, list[_Dispute]] = {}


def disputed_caveats(model: Model) -> Iterator[str]:
    """One sentence for each dispute that the model runs into, with the first node that does."""
    found: dict[_Dispute, Node] = {}
    for node in model.graph.walk():
        for dispute in _BY_OP.get(node.qualified_op, ()):
            with suppress(Decline):
                if dispute not in found and dispute(node):
                    found[dispute] = node
    for dispute, node in found.items():
        yield f"ONNX Runtime and the specification disagree on {node}: {describe(dispute)[1]}"


def _dispute(*ops: str) -> Callable[[_Dispute], _Dispute]:
    """Register a predicate. Its docstring says what each side does, and which one rewrites follow."""

    def register(predicate: _Dispute) -> _Dispute:
        for op in ops:
            _BY_OP.setdefault(op, []).append(predicate)
        return predicate

    return register


@_dispute("Conv", "ConvInteger", "QLinearConv", "MaxPool", "AveragePool", "LpPool")
def _negative_same_padding(node: Node) -> bool:
    """with auto_pad and a stride above the kernel, ONNX Runtime may skip the first pixels. Rewrites start at
    the first pixel, as the specification's reference does."""
    if not node.attr("auto_pad", "").startswith("SAME"):
        return False
    for each in windows(node):
        most_left_over = (each.size - 1) % each.stride if isinstance(each.size, int) else each.stride - 1
        if most_left_over + 1 - each.span > 1:
            return True
    return False


@_dispute("AveragePool")
def _window_beyond_padding(node: Node) -> bool:
    """they may divide by different counts in a window that ceil_mode puts beyond the padding."""
    counts = node.attr("ceil_mode", 0) and node.attr("count_include_pad", 0)
    return bool(counts) and any(each.overhang for each in windows(node))


@_dispute("LSTM", "GRU", "RNN")
def _empty_sequence(node: Node) -> bool:
    """for a sequence of length 0, ONNX Runtime gives zeros as the last state. Rewrites keep the initial one."""
    lengths = node.input("sequence_lens")
    if lengths is None or (lengths.is_constant and lengths.array().all()):
        return False
    states = filter(None, map(node.input, ("initial_h", "initial_c")))
    starts_at_zero = all(each.is_constant and not each.array().any() for each in states)
    return not starts_at_zero and any(value.uses for value in node.outputs[1:])


@_dispute("Attention")
def _mask_of_one_column(node: Node) -> bool:
    """ONNX Runtime rejects a mask of one column. Rewrites follow the schema, which broadcasts it in opset 23
    and pads it with -inf from 24 on."""
    mask, keys = node.input("attn_mask"), node.inputs[1].shape[-2]
    return mask is not None and mask.shape[-1:] == (1,) and (keys != 1 or node.input("past_key") is not None)


@_dispute("Attention")
def _row_of_lowest_floats(node: Node) -> bool:
    """a row that is wholly masked by the lowest float gives zeros in ONNX Runtime and in rewrites, and the
    mean of the values by the specification."""
    mask = node.input("attn_mask")
    if mask is None or mask.dtype.kind != "f":
        return False
    if not mask.is_constant:
        return True
    return bool((np.atleast_1d(mask.array()).max(-1, initial=-np.inf) == np.finfo(mask.dtype).min).any())


@_dispute("Slice")
def _backwards_to_largest_integer(node: Node) -> bool:
    """ONNX Runtime reads the largest integer as an open end when the step is negative. Rewrites clamp it, as
    the specification does, and select nothing."""
    if node.input("steps") is None:
        return False
    return any(step < 0 and end in (OPEN_END, 2**63 - 1) for _, _, end, step in written_bounds(node))


@_dispute("Resize", "Upsample")
def _scaled_to_same_size(node: Node) -> bool:
    """ONNX Runtime copies the input when the scales change no size. Rewrites resample it, as the
    specification does."""
    axes = stretches(node)
    return bool(axes) and all(each.is_fixed and each.size == each.length for each in axes)


@_dispute("MatMulInteger", "QLinearMatMul", "QLinearConv", "com.microsoft::QGemm")
def _saturating_products(node: Node) -> bool:
    """on x86 processors without VNNI, ONNX Runtime cuts off sums of uint8 times int8 at 16 bits. Rewrites
    compute the exact sums."""
    weight = node.inputs[1 if node.op == "MatMulInteger" else 3]
    if node.inputs[0].dtype != np.uint8 or weight.dtype != np.int8:
        return False
    return bool(weight.array().min(initial=0) < -64 or weight.array().max(initial=0) > 64)
