"""Proving that two values have the same shape."""

from __future__ import annotations

from legalize.ir.graph import Value
from legalize.ir.sizes import Shape, broadcast_shapes


def same_shape(a: Value, b: Value) -> bool:
    """Whether two values provably have the same shape in every run."""
    if a.known_shape is not None and b.known_shape is not None:
        return a.known_shape == b.known_shape
    return _broadcast_sources(a) == _broadcast_sources(b)


def _broadcast_sources(value: Value) -> tuple[frozenset[Value], Shape]:
    """Follows `Expand(x, Shape(y))`, so that equal shapes can be told even when the rank is unknown."""
    sources, shapes, pending, seen = set(), [], [value], set()
    while pending:
        value = pending.pop()
        if value in seen:
            continue
        seen.add(value)
        node = value.producer
        sizes = node.inputs[1].producer if node and node.op == "Expand" else None
        if value.known_shape is not None:
            shapes.append(value.known_shape)
        elif node and sizes and sizes.op == "Shape" and not any(sizes.attrs.values()):
            pending += [node.inputs[0], sizes.inputs[0]]
        elif node and node.op in ("Cast", "Identity"):
            pending.append(node.inputs[0])
        else:
            sources.add(value)
    return frozenset(sources), broadcast_shapes(*shapes)
