"""`x[mask] = ...`, which exporters write with NonZero although no size of the result depends on the data."""

from __future__ import annotations

import numpy as np

from legalize.analysis.slices import written_bounds
from legalize.analysis.traits import ELEMENTWISE, RESHAPING
from legalize.ir.builder import Builder
from legalize.ir.decline import Decline, require
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import Dim, may_vanish, product
from legalize.rewrite.rules import Pass

PASS = Pass("masked-assignment", "Assign through a mask without listing its positions")


@PASS.rule("ScatterND")
def assign_by_where(b: Builder, node: Node) -> Value:
    """Compute the update for every position, and keep it where the mask is set."""
    x, indices, updates = node.inputs
    mask = _mask_behind(indices)
    require(node.attr("reduction", "none") == "none" and mask.shape == x.shape[: mask.rank])
    is_set = b.unsqueeze(b.cast(mask, np.bool_), range(mask.rank, x.rank))
    return b.Where(is_set, _Everywhere(b, mask, indices.shape[0], updates.rank).of(updates), x)


class _Everywhere:
    """Turns a tensor with a row for each set position of a mask into one with a row for every position."""

    def __init__(self, b: Builder, mask: Value, count: Dim, rank: int) -> None:
        self._b, self._mask, self._count, self._rank = b, mask, count, rank
        self._done: dict[Value, Value] = {}

    def of(self, rows: Value) -> Value:
        if rows not in self._done:
            self._done[rows] = self._build(rows)
        return self._done[rows]

    def _build(self, rows: Value) -> Value:
        b, node = self._b, rows.producer
        if rows.absent or rows.rank < self._rank:
            return rows  # broadcasting gives each row the same
        require(rows.rank == self._rank)
        if isinstance(rows.shape[0], int):
            return b.squeeze(rows, [0]) if rows.shape[0] == 1 else self._dealt_out(rows)
        if node is None:
            raise Decline()
        if node.op == "GatherND":
            source, mask = node.inputs[0], _mask_behind(node.inputs[1])
            require(_are_alike(mask, self._mask) and not node.attr("batch_dims", 0))
            require(source.shape[: mask.rank] == mask.shape)
            return source
        if node.op == "ConstantOfShape":
            return b.constant(node.attrs.get("value", np.zeros(1, np.float32)).reshape(()))
        if node.op == "Slice":  # exporters cut the source down to the number of set positions
            require(written_bounds(node) == [(0, 0, self._count, 1)])
            source = node.inputs[0]
            return self.of(source) if may_vanish(source.shape[0]) else self._dealt_out(source)
        if node.op == "Expand" or (node.op in RESHAPING and node.inputs[0].rank == self._rank == 1):
            return self.of(node.inputs[0])
        may_divide_by_zero = node.op in ("Div", "Mod") and not node.inputs[1].is_constant
        require(node.op in ELEMENTWISE and not (may_divide_by_zero and rows.dtype.kind in "iu"))
        return b.like(node, *map(self.of, node.inputs))[0]

    def _dealt_out(self, source: Value) -> Value:
        """The first row for the first set position, and so on."""
        b = self._b
        require(source.shape[0] != 0)
        flat = b.reshape(b.cast(b.cast(self._mask, np.bool_), np.int64), [product(self._mask.shape)])
        row = b.Mul(b.Sub(b.CumSum(flat, b.constant(0)), 1), flat)
        return b.Gather(source, b.reshape(row, self._mask.shape), axis=0)


def _mask_behind(indices: Value) -> Value:
    """The mask of `Transpose(NonZero(mask))`."""
    turn = indices.producer
    search = turn.inputs[0].producer if turn and turn.op == "Transpose" else None
    if turn is None or search is None or search.op != "NonZero" or turn.attr("perm", [1, 0]) != [1, 0]:
        raise Decline()
    mask = search.inputs[0]
    while (node := mask.producer) and node.op == "Expand" and node.inputs[0].known_shape == mask.shape:
        mask = node.inputs[0]
    require(mask.rank)
    return mask


def _are_alike(a: Value, b: Value, depth: int = 4) -> bool:
    """Exporters compute a mask anew for each use."""
    if a is b:
        return True
    if a.weight is not None and b.weight is not None:
        return a.weight.fingerprint == b.weight.fingerprint
    first, second = a.producer, b.producer
    if first is None or second is None or first.op not in ELEMENTWISE or not depth:
        return False
    is_same_op = (first.op, first.attrs, len(first.inputs)) == (second.op, second.attrs, len(second.inputs))
    return is_same_op and all(
        _are_alike(*each, depth - 1) for each in zip(first.inputs, second.inputs, strict=True)
    )
