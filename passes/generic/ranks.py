"""Any op at a rank that the target allows: axes that it treats alike are merged, and axes of size 1 added.

Where a tensor is above the target's ceiling, the Reshapes at the edges of a replacement are illegal too. They
stay pending until `reshape_from_source` cancels them against those of the neighbours.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

from legalize.analysis.shape_rules import BROADCASTING_OPS, REDUCING_OPS, UNARY_OPS, reduced_axes
from legalize.analysis.slices import margins, written_bounds
from legalize.ir.builder import Builder
from legalize.ir.decline import require
from legalize.ir.faults import ARGUMENT, MAX_RANK, RANK
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import Dim, Shape, padded, product
from legalize.passes.generic._layouts import (
    Groups,
    allowed_ranks,
    by_role,
    fitted,
    merged_shape,
    regrouped,
    runs_of,
    ungrouped,
)
from legalize.rewrite.rules import Pass

PASS = Pass("ranks", "Merge or add axes until each op has a rank that the target takes")

_RANKS = (RANK, MAX_RANK)
_RESHAPING = ("Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity")


@PASS.rule(*_RESHAPING, fixes=MAX_RANK)
def reshape_from_source(b: Builder, node: Node) -> Value:
    """Reshape in one step, past the tensors whose rank is too high."""
    x, allowed = node.inputs[0], b.faults.allowed(MAX_RANK)
    while x.rank not in allowed and x.producer is not None and x.producer.op in _RESHAPING:
        x = x.producer.inputs[0]
    require(x is not node.inputs[0] or node.op != "Reshape")
    return b.reshape(x, node.output.shape)


@PASS.rule(*UNARY_OPS, *BROADCASTING_OPS, "PRelu", "Cast", "Clip", fixes=_RANKS)
def elementwise_at_other_rank(b: Builder, node: Node) -> Value:
    """Merge the axes along which the same operands are stretched."""
    require(not node.attr("broadcast", 0) and (node.op != "PRelu" or node.version >= 7))
    shape, operands = node.output.shape, node.inputs[:1] if node.op == "Clip" else node.inputs
    columns = zip(*(padded(value.shape, len(shape)) for value in operands), strict=True)
    groups = by_role(b, [_broadcast_role(axis, shape, dims) for axis, dims in enumerate(columns)])
    keeps_scalars = b.faults.subjects(RANK) in ([], [""])
    operands = [
        value if position and keeps_scalars and not value.rank else regrouped(b, value, groups, len(shape))
        for position, value in enumerate(operands)
    ]
    return ungrouped(b, b.like(node, *operands)[0], groups, shape)


def _broadcast_role(axis: int, shape: Shape, dims: Sequence[Dim]) -> Hashable | None:
    if any(dim not in (1, shape[axis]) for dim in dims):
        return axis  # only a run tells which operand is stretched
    return None if shape[axis] == 1 else tuple(dim == 1 for dim in dims)


@PASS.rule("MatMul", fixes=_RANKS)
def merge_batch_axes(b: Builder, node: Node) -> Value:
    """Merge the batch axes along which the same factors are stretched."""
    require(all(value.rank >= 2 for value in node.inputs))
    shape = node.output.shape
    columns = zip(*(padded(value.shape, len(shape))[:-2] for value in node.inputs), strict=True)
    roles = [_broadcast_role(axis, shape, dims) for axis, dims in enumerate(columns)]
    groups = by_role(b, [*roles, "rows", "columns"], at_front=True)
    require(groups[-2:] == [[len(shape) - 2], [len(shape) - 1]])
    left, right = node.inputs
    if right.rank > 2 or b.faults.subjects(RANK) not in ([], [""]):
        right = regrouped(b, right, groups, len(shape))
    return ungrouped(b, b.MatMul(regrouped(b, left, groups, len(shape)), right), groups, shape)


@PASS.rule(*REDUCING_OPS, fixes=_RANKS)
def reduce_at_other_rank(b: Builder, node: Node) -> Value:
    """Merge the reduced axes, and the kept ones."""
    x, axes = node.inputs[0], reduced_axes(node)
    require(axes)
    groups = by_role(
        b, [None if dim == 1 and at not in axes else at in axes for at, dim in enumerate(x.shape)]
    )
    reduced = [position for position, group in enumerate(groups) if group and group[0] in axes]
    return b.reshape(b.like(node, regrouped(b, x, groups), axes=reduced)[0], node.output.shape)


@PASS.rule("BatchNormalization", "InstanceNormalization", fixes=_RANKS)
def normalize_at_other_rank(b: Builder, node: Node) -> list[Value]:
    """Merge the last spatial axes, or append some of size 1."""
    x, ranks = node.inputs[0], allowed_ranks(b)
    require(ranks and node.attr("spatial", 1))
    if higher := [rank for rank in ranks if rank > x.rank]:
        y, *statistics = b.like(node, b.unsqueeze(x, added := range(x.rank, higher[0])))
        return [b.squeeze(y, added), *statistics]
    require((last := ranks[-1] - 1) >= 2)
    y, *statistics = b.like(node, b.reshape(x, [*x.shape[:last], product(x.shape[last:])]))
    return [b.reshape(y, x.shape), *statistics]


@PASS.rule("Transpose", fixes=_RANKS)
def transpose_at_other_rank(b: Builder, node: Node) -> Value:
    """Merge the axes that move together. While too many are left, first bring one more run into its place."""
    return _transposed_in_runs(b, node, allowed_ranks(b))


@PASS.rule("Transpose", fixes=ARGUMENT.of("perm"))
def transpose_fewer_axes(b: Builder, node: Node) -> Value:
    """The same move at a lower rank has another permutation."""
    return _transposed_in_runs(b, node, list(range(3, node.inputs[0].rank)))


def _transposed_in_runs(b: Builder, node: Node, ranks: list[int]) -> Value:
    require(ranks)
    x, shape = node.inputs[0], node.inputs[0].shape
    wanted = [axis for axis in node.attr("perm") or range(x.rank)[::-1] if shape[axis] != 1]
    present = sorted(wanted)
    while present != wanted:
        step = wanted if len(_runs(present, wanted)) <= ranks[-1] else _next_order(present, wanted, ranks[-1])
        runs = _runs(present, step)
        groups = fitted(sorted(runs, key=lambda run: present.index(run[0])), ranks)
        order = [*map(groups.index, runs), *range(len(runs), len(groups))]
        x, present = b.transpose(b.reshape(x, merged_shape(shape, groups)), order), step
    return b.reshape(x, node.output.shape)


def _runs(present: list[int], wanted: list[int]) -> Groups:
    """The wanted order, cut wherever two of its neighbours are none at present."""
    runs: Groups = []
    for axis in wanted:
        if runs and present.index(runs[-1][-1]) + 1 == present.index(axis):
            runs[-1].append(axis)
        else:
            runs.append([axis])
    return runs


def _next_order(present: list[int], wanted: list[int], most: int) -> list[int]:
    """Moving one run takes four axes. With three, all that follows it comes along."""
    first, second, *_ = _runs(present, wanted)
    settled, run = (first, second) if first[0] == present[0] else ([], first)
    front = settled + (run if most >= 4 else present[present.index(run[0]) :])
    return front + [axis for axis in present if axis not in front]


@PASS.rule("Slice", fixes=_RANKS)
def slice_at_other_rank(b: Builder, node: Node) -> Value:
    """Merge the axes that stay whole, and cut a few of the others at a time."""
    bounds = {axis: rest for axis, *rest in written_bounds(node)}

    def cut(x: Value, places: dict[int, int]) -> Value:
        starts, ends, steps = (list(each) for each in zip(*map(bounds.__getitem__, places), strict=True))
        strides = steps if set(steps) != {1} else None
        return b.like(node, x, starts=starts, ends=ends, axes=list(places.values()), steps=strides)[0]

    return _few_axes_at_a_time(b, node, sorted(bounds), cut)


@PASS.rule("Pad", fixes=_RANKS)
def pad_at_other_rank(b: Builder, node: Node) -> Value:
    """Merge the axes that stay as they are, and pad a few of the others at a time."""
    require(node.version >= 2)
    amounts = {each.axis: each for each in margins(node)}

    def pad(x: Value, places: dict[int, int]) -> Value:
        pads: list[Dim] = [0] * (2 * x.rank)
        for axis, place in places.items():
            pads[place], pads[x.rank + place] = amounts[axis].before, amounts[axis].after
        return b.like(node, x, pads=pads, axes=None)[0]

    return _few_axes_at_a_time(b, node, sorted(amounts), pad)


@PASS.rule("Expand", "Tile", fixes=_RANKS)
def repeat_at_other_rank(b: Builder, node: Node) -> Value:
    """Merge the axes that keep their size, and repeat a few of the others at a time."""
    require(node.version >= 6)
    shape = node.output.shape
    own = padded(node.inputs[0].shape, len(shape))

    def repeat(x: Value, places: dict[int, int]) -> Value:
        axes = {place: axis for axis, place in places.items()}
        if node.op == "Expand":
            return b.Expand(x, shape=[shape[axes[at]] if at in axes else 1 for at in range(x.rank)])
        repeats = node.inputs[1].dims()
        return b.Tile(x, [repeats[axes[at]] if at in axes else 1 for at in range(x.rank)])

    return _few_axes_at_a_time(b, node, [at for at, dim in enumerate(shape) if dim != own[at]], repeat)


def _few_axes_at_a_time(
    b: Builder, node: Node, axes: list[int], change: Callable[[Value, dict[int, int]], Value]
) -> Value:
    """For an op that changes each of these axes by itself. `change` is told where they now are."""
    x, ranks, final = node.inputs[0], allowed_ranks(b), node.output.shape
    require(ranks)
    shape = padded(x.shape, len(final))

    def roles(chosen: list[int]) -> list[Hashable | None]:
        return [at if at in chosen else None if dim == 1 else "kept" for at, dim in enumerate(shape)]

    while axes:
        fitting = (
            count for count in range(len(axes), 0, -1) if len(runs_of(roles(axes[:count]))) <= ranks[-1]
        )
        count = next(fitting, 1)
        chosen, axes = axes[:count], axes[count:]
        groups = by_role(b, roles(chosen), at_front=True)
        x = change(regrouped(b, b.reshape(x, shape), groups), {at: groups.index([at]) for at in chosen})
        shape = tuple(final[at] if at in chosen else dim for at, dim in enumerate(shape))
        x = ungrouped(b, x, groups, shape)
    return b.reshape(x, final)
