"""What each layer of OpenCV 4.14 makes of its operands' shapes while a model loads: its `getMemoryShapes`.

Those shapes are guesses where sizes are symbolic, and may hold 0 and negative numbers. All layers here work
their shapes out anew for each input, so a wrong guess does no harm unless a layer rejects it.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise

from legalize.analysis.resizing import known_scales, listed_axes, wanted_sizes
from legalize.analysis.shape_rules import REDUCING_OPS, reduced_axes
from legalize.analysis.slices import OPEN_END, margins, written_bounds
from legalize.analysis.windows import Window, windows
from legalize.ir.decline import Decline, require
from legalize.ir.graph import Node
from legalize.targets.opencv._guessed_shapes import POOLS, convolved, spread
from legalize.targets.opencv._layers import ACTIVATIONS, BROADCASTING, COPIES

Guess = tuple[int, ...]

_KEEPING_SHAPE = {*ACTIVATIONS, *COPIES, "BatchNormalization", "PRelu", "LRN", "Softmax"}


def layer_shapes(node: Node, operands: Sequence[Guess], is_deferred: bool) -> list[Guess]:
    """One for each output. Declines if the layer rejects its operands, or is not known to follow their sizes.

    Where sizes are deferred, a pool keeps its input's shape and a Reshape gives the numbers written in it.
    """
    x = operands[0]
    if node.op == "Split":
        return _parts(node, x, is_deferred)
    if node.op == "Slice":
        ranges = {axis: (int(start), int(end), step) for axis, start, end, step in written_bounds(node)}
        return [_sliced(x, dict.fromkeys(range(len(x)), (0, OPEN_END, 1)) | ranges, is_deferred)]
    if node.op == "Reshape":
        shape = tuple(node.ints("shape")) if is_deferred else _reshaped(x, node.ints("shape"))
    elif node.op in POOLS:
        shape = x if is_deferred else _pooled(node, x)
    else:
        require(is_deferred or node.op not in ("Squeeze", "Unsqueeze"))
        shape = _result(node, x, operands)
    require(len(shape) == node.output.rank or node.output.rank < 2)
    return [shape] * len(node.outputs)


def _result(node: Node, x: Guess, operands: Sequence[Guess]) -> Guess:
    match node.op:
        case op if op in BROADCASTING:
            return _broadcast(operands)
        case op if op in REDUCING_OPS or op in ("ArgMax", "ArgMin"):
            return _reduced(node, x)
        case "Conv":
            filters, depth = operands[1][:2]
            require(x[1] == depth * node.attr("group"))
            return x[0], filters, *map(convolved, x[2:], windows(node))
        case "ConvTranspose":
            require(x[1] == operands[1][0])
            return x[0], operands[1][1] * node.attr("group"), *map(spread, x[2:], windows(node))
        case "MatMul":
            return _product(x, operands[1])
        case "Gemm":
            shape = _product(
                *(
                    each[:: -1 if node.attr(f"trans{name}") else 1]
                    for name, each in zip("AB", operands, strict=False)
                )
            )
            require(
                len(operands) < 3
                or all(own in (1, size) for own, size in zip(operands[2][::-1], shape[::-1], strict=False))
            )
            return shape
        case "Concat":
            axis = node.axis()
            require(len({_with(each, axis) for each in operands}) == 1)
            return _with(x, axis, sum(each[axis] for each in operands))
        case "Gather":
            return _with(x, node.axis(), *operands[1])
        case "InstanceNormalization":
            require(x[1:2] == operands[1])
        case "LayerNormalization":
            require(x[node.axis() :] == operands[1])
        case "TopK":
            require((count := int(node.output.shape[node.axis()])) < x[node.axis()])
            return _with(x, node.axis(), count)
        case op if op not in _KEEPING_SHAPE:
            return _moved(node, x)
    return x


def _moved(node: Node, x: Guess) -> Guess:
    match node.op:
        case "Transpose":
            return tuple(x[axis] for axis in node.attr("perm", range(len(x))[::-1]))
        case "Flatten":
            return x[0], math.prod(x[1:])
        case "Squeeze":
            axes = [axis % len(x) for axis in node.ints("axes")]
            return tuple(size for axis, size in enumerate(x) if axis not in axes or size != 1)
        case "Unsqueeze":
            axis = node.ints("axes")[0] % (len(x) + 1)
            return *x[:axis], 1, *x[axis:]
        case "Expand":
            wanted = tuple(node.ints("shape"))
            require(x == node.inputs[0].static_shape)
            return _broadcast([x, wanted])
        case "Pad":
            for axis, before, after in margins(node):
                x = _with(x, axis, x[axis] + int(before + after))
        case "Resize" | "Upsample" if wanted_sizes(node) is None:
            for axis, scale in zip(listed_axes(node), known_scales(node), strict=True):
                require(scale)
                x = _with(x, axis, int(x[axis] * (scale or 0)))
        case "DepthToSpace":
            block = node.attr("blocksize")
            require(x[1] % block**2 == 0)
            return x[0], x[1] // block**2, x[2] * block, x[3] * block
        case "SpaceToDepth":
            block = node.attr("blocksize")
            require(x[2] % block == x[3] % block == 0)
            return x[0], x[1] * block**2, x[2] // block, x[3] // block
        case _:
            raise Decline()
    return x


def _with(shape: Guess, axis: int, *sizes: int) -> Guess:
    """The shape with these sizes in place of an axis."""
    return *shape[:axis], *sizes, *shape[axis + 1 :]


def _broadcast(operands: Sequence[Guess]) -> Guess:
    """`findCommonShape` starts from ones and takes the larger size, so a guess below 1 may not follow one above."""
    common = [1] * max(map(len, operands))
    for shape in operands:
        for axis, size in enumerate(shape, len(common) - len(shape)):
            require(common[axis] in (1, size) or size == 1)
            common[axis] = max(common[axis], size)
    return tuple(common)


def _product(left: Guess, right: Guess) -> Guess:
    require(min(len(left), len(right)) > 1 and left[-1] == right[-2])
    rank = max(len(left), len(right))
    pairs = list(zip(*((1,) * (rank - len(each)) + each[:-2] for each in (left, right)), strict=True))
    require(all(a == b or 1 in (a, b) for a, b in pairs))
    return *(b if a == 1 else a for a, b in pairs), left[-2], right[-1]


def _reduced(node: Node, x: Guess) -> Guess:
    """The layer for reductions marks the reduced axes with -1, and so takes a size of -1 for one of them."""
    if node.op in REDUCING_OPS:
        axes = {*reduced_axes(node), *(axis for axis, size in enumerate(x) if size == -1)}
    else:
        axes = {node.axis()}
    if node.attr("keepdims"):
        return tuple(1 if axis in axes else size for axis, size in enumerate(x))
    return tuple(size for axis, size in enumerate(x) if axis not in axes) or (1,)


def _sliced(x: Guess, ranges: Mapping[int, tuple[int, int, int]], is_deferred: bool) -> Guess:
    """`ranges` has the start, the end and the step for each axis that the layer looks at."""
    for axis, (start, end, step) in ranges.items():
        length = size = x[axis]
        if size > 0 or not is_deferred:  # this is `normalizeRange`
            first = start if start == size else min(max(start, -size), size - 1)
            last = min(max(end, -size), size)
            length = last + size * (last < 0) - first - size * (first < 0)
        x = _with(x, axis, int((length + step - 1) / step))
    return x


def _parts(node: Node, x: Guess, is_deferred: bool) -> list[Guess]:
    axis, count = node.axis(), len(node.outputs)
    if not (sizes := node.ints("split")):
        require(x[axis] % count == 0)
        return [_with(x, axis, x[axis] // count)] * count
    outer, points = (
        dict.fromkeys(range(axis), (-OPEN_END, OPEN_END, 1)),
        [0, *accumulate(sizes[:-1]), OPEN_END],
    )
    return [_sliced(x, outer | {axis: (start, end, 1)}, is_deferred) for start, end in pairwise(points)]


def _reshaped(x: Guess, pattern: Sequence[int]) -> Guess:
    require(x and min(x) >= 0 and 0 not in pattern[len(x) :])
    shape = [size or x[axis] for axis, size in enumerate(pattern)]
    given, total = abs(math.prod(shape)), math.prod(x)
    require(given and (total % given == 0 if -1 in shape else total == given))
    return tuple(total // given if size == -1 else size for size in shape)


def _pooled(node: Node, x: Guess) -> Guess:
    require(min(x) >= 0)
    if node.op.startswith("Global"):
        return *x[:2], *[1] * len(x[2:])
    require(not node.attr("ceil_mode", 0))
    return *x[:2], *map(_windows_in, x[2:], windows(node))


def _windows_in(size: int, window: Window) -> int:
    require(
        size + window.before + window.after >= window.span
        and window.before <= window.after < window.span
        and size
    )
    return convolved(size, window)
