"""The shapes that OpenCV arrives at while it loads a model with symbolic sizes.

It takes those to be 0 and calculates on, except that a pool keeps its input's shape, and a Reshape gives the
numbers written in it, 0 and -1 too.
"""

from __future__ import annotations

from weakref import WeakKeyDictionary

from legalize.analysis.resizing import known_scales, listed_axes, wanted_sizes
from legalize.analysis.slices import margins
from legalize.analysis.windows import Window, windows
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import Dim, Shape
from legalize.targets.common._operands import computed
from legalize.targets.opencv._layers import BROADCASTING

POOLS = frozenset({"MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool"})
_KNOWN_WINDOWS = WeakKeyDictionary[Node, tuple[list[Shape | None], list[Window]]]()


def guessed_shape(value: Value, lifts: bool) -> tuple[int, ...] | None:
    """None if it cannot be told. `lifts` is for the versions in which broadcasting makes each size at least 1."""
    lineage = []
    while (node := value.producer) is not None and node.op != "Reshape" and computed(node):
        lineage.append((node, value))
        value = computed(node)[0]
    shape: list[int] | None = [size if isinstance(size, int) else 0 for size in value.shape]
    if node is not None and node.op == "Reshape":
        shape = node.ints("shape")
    for node, result in reversed(lineage):
        shape = shape and _after(node, result, shape)
        if shape and lifts and node.op in BROADCASTING:
            shape = [max(size, 1) for size in shape]
    return tuple(shape) if shape else None


def _after(node: Node, result: Value, shape: list[int]) -> list[int] | None:
    before, after = computed(node)[0].shape, result.shape
    if node.op in POOLS:
        return shape
    if node.op in ("Conv", "ConvTranspose"):
        slide = convolved if node.op == "Conv" else spread
        return [shape[0], int(after[1]), *map(slide, shape[2:], _windows(node))]
    if node.op in ("Resize", "Upsample"):
        if wanted_sizes(node) is not None:
            return None
        scales = dict(zip(listed_axes(node), known_scales(node), strict=True))
        return [int(size * (scales.get(axis) or 1)) for axis, size in enumerate(shape)]
    if node.op == "Transpose":
        return [shape[axis] for axis in node.attr("perm", range(len(shape))[::-1])]
    if node.op in ("ArgMax", "ArgMin") and node.attr("keepdims"):
        return [1 if axis == node.axis() else size for axis, size in enumerate(shape)]
    if node.op == "Pad":
        added = {axis: int(start + end) for axis, start, end in margins(node)}
        return [size + added.get(axis, 0) for axis, size in enumerate(shape)]
    if len(before) != len(after) or not all(map(_stays_known, shape, before, after)):
        return None
    return [size if old == new else int(new) for size, old, new in zip(shape, before, after, strict=True)]


def _windows(node: Node) -> list[Window]:
    """Every node asks for those of all before it, and symbolic ones take long to work out."""
    shapes = [value.known_shape for value in node.inputs]
    if node not in _KNOWN_WINDOWS or _KNOWN_WINDOWS[node][0] != shapes:
        _KNOWN_WINDOWS[node] = shapes, windows(node)
    return _KNOWN_WINDOWS[node][1]


def _stays_known(guess: int, old: Dim, new: Dim) -> bool:
    return old == new or (guess == old and isinstance(new, int))


def convolved(size: int, window: Window) -> int:
    return (
        int((size + int(window.before + window.after) - window.span) / window.stride) + 1
    )  # rounds as C does


def spread(size: int, window: Window) -> int:
    return (size - 1) * window.stride + window.span - int(window.before) - window.trim
