"""The builder that rules are written with."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np

from legalize._schemas import DType, is_float
from legalize.analysis.traits import RESHAPING
from legalize.ir.decline import Decline
from legalize.ir.emitter import Emitter, is_large
from legalize.ir.faults import Faults, Feature
from legalize.ir.graph import Model, Node, Value
from legalize.ir.sizes import Atom, Dim, Size, is_static, of_atom, static

_ANCESTORS_SEARCHED = 256


class Builder(Emitter):
    """Emits any ONNX op by its name: `b.Mul(x, b.Sigmoid(x))`, `b.ReduceSum(x, axes=[1], keepdims=0)`.

    Data goes by position and everything else by name, whether the opset wants an attribute or an input.
    Numbers, lists and arrays become constants of the dtype that they must have, and may hold symbolic sizes.
    Ops on constants are folded. The lower-case methods emit nothing where nothing is needed.
    """

    def __init__(self, model: Model, node: Node | None = None, budget: int | None = None) -> None:
        super().__init__(model, budget)
        self.assumptions: list[str] = []
        self.faults = Faults()
        """What the target objects to in the node."""
        self.caveats: Sequence[Feature] = ()
        """What the target gets wrong and the user lives with, such as INPUT_DTYPE."""
        self._node = node
        self._sizes: dict[Dim, Value] = {}

    def __getattr__(self, op: str) -> Callable[..., Value]:
        if not op[:1].isupper():
            raise AttributeError(op)
        return lambda *inputs, **arguments: self.multi(op, *inputs, outputs=1, **arguments)[0]

    def assume(self, condition: str) -> None:
        """Say that this replacement is only right under a condition, which the user is then told."""
        self.assumptions.append(condition)

    def cast(self, x: Value, dtype: Any) -> Value:
        return x if x.dtype == dtype else self.Cast(x, to=np.dtype(dtype))

    def transpose(self, x: Value, order: Iterable[int]) -> Value:
        order = list(order)
        if (earlier := x.made_by("Transpose")) and earlier in self.nodes:
            first = earlier.attr("perm", range(x.rank)[::-1])
            x, order = earlier.inputs[0], [first[axis] for axis in order]
        return x if order == sorted(order) else self.Transpose(x, perm=order)

    def move_axis(self, x: Value, source: int, destination: int) -> Value:
        order = list(range(x.rank))
        order.insert(destination % x.rank, order.pop(source))
        return self.transpose(x, order)

    def unsqueeze(self, x: Value, axes: Iterable[int]) -> Value:
        return self.Unsqueeze(x, axes=axes) if (axes := list(axes)) else x

    def squeeze(self, x: Value, axes: Iterable[int]) -> Value:
        return self.Squeeze(x, axes=axes) if (axes := list(axes)) else x

    def concat(self, parts: Sequence[Value], axis: int) -> Value:
        return parts[0] if len(parts) == 1 else self.Concat(*parts, axis=axis)

    def slice(self, x: Value, axis: int, start: Dim, end: Dim) -> Value:
        """`x[start:end]` along one axis."""
        if start == 0 and end == x.shape[axis]:
            return x
        return self.Slice(x, starts=self.sizes([start]), ends=self.sizes([end]), axes=[axis])

    def reshape(self, x: Value, shape: Iterable[Dim]) -> Value:
        """Give every size, symbolic ones too. The target is a constant wherever 0 and -1 can express it."""
        shape = tuple(shape)
        if x.known_shape == shape:
            return x
        if (earlier := x.made_by(*RESHAPING)) and earlier.inputs[0].known_shape == shape:
            return earlier.inputs[0]
        if not shape:
            return self.Squeeze(x, axes=range(x.rank))
        if 0 in shape:
            return self.constant(np.zeros(static(shape), x.dtype))
        pattern = reshape_pattern(x.known_shape or (), shape)
        return self.Reshape(x, shape=self.sizes(pattern))

    def sizes(self, dims: Iterable[Dim]) -> Value:
        """An int64 vector of these sizes: a constant, or computed from the shapes of values at hand."""
        dims = tuple(dims)
        if is_static(dims):
            return self.constant(list(dims), np.int64)
        for value in self._node.inputs if self._node else ():
            if value.known_shape == dims:
                return self.Shape(value)
        return self.concat([self._size(dim) for dim in dims], 0)

    def size(self, dim: Dim, dtype: Any = np.int64) -> Value:
        """One size as a tensor of shape `(1,)`."""
        return self.cast(self._size(dim), dtype)

    def _size(self, dim: Dim) -> Value:
        if isinstance(dim, int):
            return self.constant([dim], np.int64)
        if dim not in self._sizes:
            self._sizes[dim] = self._read_size(dim) or self._compute_size(dim)
        return self._sizes[dim]

    def _read_size(self, dim: Size) -> Value | None:
        for value in self.values_at_hand():
            if dim in (value.known_shape or ()):
                return self.slice(self.Shape(value), 0, axis := value.shape.index(dim), axis + 1)
        return None

    def _compute_size(self, dim: Size) -> Value:
        if dim.atom is not None:
            return self._compute_atom(dim.atom)
        terms = []
        for monomial, factor in dim.terms:
            factors = [self._size(of_atom(atom)) for atom in monomial]
            terms.append(
                reduce(self.Mul, factors if factor == 1 and factors else [*factors, self._size(factor)])
            )
        return reduce(self.Add, terms)

    def _compute_atom(self, atom: Atom) -> Value:
        if not atom.operands:
            raise Decline(
                f"the rewrite needs the size {atom.name}, which depends on the data", [of_atom(atom)]
            )
        op = {"floordiv": self.Div, "min": self.Min}.get(atom.kind, self.Max)
        return reduce(op, map(self._size, atom.operands))

    def values_at_hand(self) -> Iterator[Value]:
        """Values that a replacement may read: the node's inputs, the model's, then their nearest ancestors."""
        queue = [value for value in self._node.inputs if value.name] if self._node else []
        yield from queue
        yield from self.model.graph.inputs
        seen = set(queue)
        for value in queue:
            for ancestor in (
                value.producer.inputs if value.producer and len(seen) < _ANCESTORS_SEARCHED else ()
            ):
                if ancestor.name and ancestor not in seen:
                    seen.add(ancestor)
                    queue.append(ancestor)
                    yield ancestor

    def _stays_unfolded(self, node: Node) -> bool:
        """Restating an op must not store a second copy of a weight that others read, as in a tied embedding."""
        old = self._node
        is_restated = old is not None and old.op == node.op and old.version != node.version
        shared = (is_large(value) and set(value.users) - {old, node} for value in node.inputs)
        return (is_restated and any(shared)) or super()._stays_unfolded(node)

    def _materialize(self, literal: Any, dtype: DType | None) -> Value:
        if isinstance(literal, Size):
            return self.squeeze(self.size(literal, dtype or np.int64), [0])
        if isinstance(literal, list | tuple) and not is_static(literal):
            return self.cast(self.sizes(literal), dtype or np.int64)
        if (
            dtype is not None
            and not is_float(dtype)
            and isinstance(literal, float)
            and not literal.is_integer()
        ):
            raise Decline(f"the rewrite needs fractions, which {dtype} cannot hold")
        return self.constant(literal, dtype)


def reshape_pattern(source: Sequence[Dim], shape: Sequence[Dim]) -> list[Dim]:
    """The shape with 0 for symbolic sizes that stay in place, and -1 for one more."""
    pattern = [
        0 if isinstance(dim, Size) and dim in source[axis : axis + 1] else dim
        for axis, dim in enumerate(shape)
    ]
    symbolic = [axis for axis, dim in enumerate(pattern) if isinstance(dim, Size)]
    if len(symbolic) == 1:
        pattern[symbolic[0]] = -1
    return pattern
