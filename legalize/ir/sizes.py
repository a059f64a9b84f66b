"""Symbolic sizes: polynomials in the model's unknown dimensions, kept in one normal form.

`==` means "provably equal". Anything that needs a number (`int(size)`, `range(size)`, an ordering that the
bounds cannot decide) raises Decline, so rules can do plain arithmetic and still refuse politely.
A symbolic dimension of a model's input is taken to be at least 1.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from legalize.ir.decline import Decline

_MAX_TERMS = 16
_MAX_NAME = 200


@dataclass(frozen=True, order=True)
class Atom:
    """An unknown, or an operation that polynomials cannot express. Never negative."""

    name: str
    kind: str = field(default="input", compare=False)
    """input, unknown, floordiv, min, max or broadcast."""
    operands: tuple[Dim, ...] = field(default=(), compare=False)
    low: float = field(default=1, compare=False)
    high: float = field(default=math.inf, compare=False)


_Monomial: TypeAlias = tuple[Atom, ...]


class Size:
    __slots__ = ("_hash", "terms")

    def __init__(self, terms: tuple[tuple[_Monomial, int], ...]) -> None:
        self.terms = terms
        self._hash = hash(terms)

    @property
    def atom(self) -> Atom | None:
        """The atom that this size consists of, if it is nothing more."""
        (monomial, factor), *rest = self.terms
        return monomial[0] if not rest and factor == 1 and len(monomial) == 1 else None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Size) and self.terms == other.terms

    def __hash__(self) -> int:
        return self._hash

    def __add__(self, other: Dim) -> Dim:
        return _polynomial([*self.terms, *_terms(other)])

    def __mul__(self, other: Dim) -> Dim:
        return _polynomial((tuple(sorted(a + b)), m * n) for a, m in self.terms for b, n in _terms(other))

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        return _floordiv(self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return _floordiv(other, self)

    def __mod__(self, other: Dim) -> Dim:
        return self - self // other * other

    def __rmod__(self, other: Dim) -> Dim:
        return other - other // self * self

    def __lt__(self, other: Dim) -> bool:
        low, high = bounds(self - other)
        if high < 0 or low >= 0:
            return high < 0
        raise _needs_number(self, other)

    def __le__(self, other: Dim) -> bool:
        return self < other + 1

    def __gt__(self, other: Dim) -> bool:
        return not self <= other

    def __ge__(self, other: Dim) -> bool:
        return not self < other

    def __index__(self) -> int:
        raise _needs_number(self)

    def __truediv__(self, other: object) -> float:
        raise _needs_number(self)

    __rtruediv__ = __truediv__

    def __repr__(self) -> str:
        def term(monomial: _Monomial, factor: int) -> str:
            names = [atom.name for atom in monomial]
            return "*".join(names if factor == 1 and names else [str(factor), *names])

        return " + ".join(term(*each) for each in reversed(self.terms)).replace("+ -", "- ")


Dim: TypeAlias = int | Size
Shape: TypeAlias = tuple[Dim, ...]


def of_atom(atom: Atom) -> Size:
    return Size((((atom,), 1),))


def symbol(name: str) -> Size:
    """A dimension of one of the model's inputs."""
    return of_atom(Atom(name))


def unknown(name: str) -> Size:
    """A size that only a run would tell. It equals no size but one of the same name."""
    return of_atom(Atom(f"?{name}", "unknown", low=0))


def static(dims: Iterable[Dim]) -> tuple[int, ...]:
    """The sizes as numbers. Declines, naming all the symbolic ones."""
    dims = tuple(dims)
    if any(isinstance(dim, Size) for dim in dims):
        raise _needs_number(*dims)
    return tuple(map(int, dims))


def is_static(dims: Iterable[Dim] | None) -> bool:
    return dims is not None and Size not in map(type, dims)


def product(dims: Iterable[Dim]) -> Dim:
    result: Dim = 1
    for dim in dims:
        result = result * dim
    return result


def bounds(dim: Dim) -> tuple[float, float]:
    low = high = 0.0
    for monomial, factor in _terms(dim):
        least = factor * math.prod(atom.low for atom in monomial)
        most = factor * math.prod(atom.high for atom in monomial)
        low, high = low + min(least, most), high + max(least, most)
    if isinstance(dim, Size) and low == -math.inf and high == math.inf:
        with suppress(Decline):
            return _bounds_without_quotient(dim)
    return low, high


def _bounds_without_quotient(size: Size) -> tuple[float, float]:
    """Terms cancel, as in `n - n // 2`, once `a // b` is written as `(a - remainder) / b`."""
    for monomial, factor in size.terms:
        if len(monomial) == 1 and monomial[0].kind == "floordiv":
            dividend, divisor = monomial[0].operands
            if isinstance(divisor, int):
                low, high = bounds((size - of_atom(monomial[0]) * factor) * divisor + dividend * factor)
                slack = -factor * (divisor - 1)
                low, high = (low + min(slack, 0)) / divisor, (high + max(slack, 0)) / divisor
                return low if math.isinf(low) else math.ceil(low), high if math.isinf(high) else math.floor(
                    high
                )
    return -math.inf, math.inf


def minimum(a: Dim, b: Dim) -> Dim:
    if _at_most(a, b):
        return a
    if _at_most(b, a):
        return b
    # Atoms are never negative, so a common offset stays outside.
    offset = _offset(a, b)
    low, high = map(min, zip(bounds(a - offset), bounds(b - offset), strict=True))
    return _apply("min", sorted((a - offset, b - offset), key=str), low, high) + offset


def maximum(a: Dim, b: Dim) -> Dim:
    if _at_most(a, b):
        return b
    if _at_most(b, a):
        return a
    low, high = map(max, zip(bounds(a), bounds(b), strict=True))
    return _apply("max", sorted((a, b), key=str), low, high)


def broadcast_dim(a: Dim, b: Dim) -> Dim:
    """The size that two sizes broadcast to, given that they do."""
    if a == b or b == 1:
        return a
    if a == 1:
        return b
    if isinstance(a, int) and isinstance(b, int):
        raise ValueError(f"sizes {a} and {b} cannot be broadcast")
    if isinstance(a, int) or isinstance(b, int):
        return a if isinstance(a, int) else b
    for whole, capped in ((a, b), (b, a)):
        operands = _operands(capped, "min")
        if capped != whole and whole in operands and all(isinstance(c, int) or c == whole for c in operands):
            return whole  # a table cut to the sequence's length
    members = sorted({*_operands(a, "broadcast"), *_operands(b, "broadcast")}, key=str)
    return _apply("broadcast", members, min(bounds(member)[0] for member in members), math.inf)


def broadcast_shapes(*shapes: Shape) -> Shape:
    result: Shape = ()
    for shape in shapes:
        if not result:
            result = tuple(shape)
        elif shape and shape != result:
            rank = max(len(result), len(shape))
            try:
                result = tuple(map(broadcast_dim, padded(result, rank), padded(shape, rank)))
            except ValueError:
                listed = " and ".join(str(list(each)) for each in shapes)
                raise ValueError(f"shapes {listed} cannot be broadcast") from None
    return result


def padded(shape: Shape, rank: int) -> Shape:
    """The shape with leading ones up to a rank, as broadcasting sees it."""
    return (1,) * (rank - len(shape)) + tuple(shape)


def leaves(dim: Dim) -> Iterator[Atom]:
    """The input dimensions and unknowns that a size is made of."""
    for monomial, _ in _terms(dim):
        for atom in monomial:
            if not atom.operands:
                yield atom
            for operand in atom.operands:
                yield from leaves(operand)


def may_vanish(dim: Dim) -> bool:
    """Whether the size depends on the data and can be 0, as a number of detections can."""
    return bounds(dim)[0] <= 0 and any(atom.kind == "unknown" for atom in leaves(dim))


def evaluate(dim: Dim, numbers: Mapping[str, Any]) -> Any:
    """The size, given a number or an array of them for each leaf's name. Raises KeyError for a missing one."""

    def value(atom: Atom) -> Any:
        if not atom.operands:
            return numbers[atom.name]
        first, *others = (evaluate(operand, numbers) for operand in atom.operands)
        for other in others:
            if atom.kind == "floordiv":
                first = first // (other + (1 - other) * (other < 1))
            else:
                first = first + (other - first) * (other < first if atom.kind == "min" else other > first)
        return first

    return sum(factor * math.prod(map(value, monomial)) for monomial, factor in _terms(dim))


def _terms(dim: Any) -> tuple[tuple[_Monomial, int], ...]:
    if isinstance(dim, Size):
        return dim.terms
    if dim != int(dim):
        raise Decline("a symbolic size is scaled by a fraction")
    return (((), int(dim)),)


def _polynomial(terms: Iterable[tuple[_Monomial, int]]) -> Dim:
    summed: dict[_Monomial, int] = {}
    for monomial, factor in terms:
        summed[monomial] = summed.get(monomial, 0) + factor
    kept = tuple(sorted(term for term in summed.items() if term[1]))
    if not any(monomial for monomial, _ in kept):
        return summed.get((), 0)
    if len(kept) > _MAX_TERMS or any(len(monomial) > _MAX_TERMS for monomial, _ in kept):
        raise Decline("a symbolic size is too involved to follow")
    return Size(kept)


def _floordiv(a: Dim, b: Dim) -> Dim:
    if isinstance(b, Size):
        exact = _exact_quotient(a, b)
        return _apply("floordiv", (a, b), 0, math.inf) if exact is None else exact
    if b < 0:
        return -a // -b
    whole = _polynomial((monomial, factor // b) for monomial, factor in _terms(a))
    rest = a - whole * b
    if isinstance(rest, int):
        return whole
    *offsets, last = rest.terms
    inner = Size((last,)).atom
    if inner and inner.kind == "floordiv" and not any(monomial for monomial, _ in offsets):
        dividend, divisor = inner.operands  # (x // m + c) // n is (x + c * m) // (m * n)
        return whole + (dividend + (rest - of_atom(inner)) * divisor) // (divisor * b)
    common = math.gcd(int(b), *(factor for monomial, factor in rest.terms if monomial))
    rest, b = _polynomial((monomial, factor // common) for monomial, factor in rest.terms), int(b) // common
    low, high = bounds(rest)
    return whole + _apply("floordiv", (rest, b), low // b, high // b if high < math.inf else high)


def _exact_quotient(a: Dim, b: Size) -> Dim | None:
    """Long division by leading terms. None if something is left over."""

    def leading(dim: Dim) -> tuple[_Monomial, int]:
        return max(_terms(dim), key=lambda term: (len(term[0]), term[0]))

    divisor, divisor_factor = leading(b)
    quotient: Dim = 0
    for _ in range(_MAX_TERMS):
        if a == 0:
            return quotient
        monomial, factor = leading(a)
        if factor % divisor_factor or any(monomial.count(atom) < divisor.count(atom) for atom in divisor):
            return None
        left = list(monomial)
        for atom in divisor:
            left.remove(atom)
        step = _polynomial([(tuple(left), factor // divisor_factor)])
        quotient, a = quotient + step, a - step * b
    return None


def _at_most(a: Dim, b: Dim) -> bool:
    return bounds(b - a)[0] >= 0 or b in _operands(a, "min") or a in _operands(b, "max")


def _offset(*dims: Dim) -> int:
    low = min(bounds(dim)[0] for dim in dims)
    return int(low) if -math.inf < low < 0 else 0


def _operands(dim: Dim, kind: str) -> tuple[Dim, ...]:
    atom = dim.atom if isinstance(dim, Size) else None
    return atom.operands if atom and atom.kind == kind else (dim,)


def _apply(kind: str, operands: Iterable[Dim], low: float, high: float) -> Size:
    operands = tuple(operands)
    name = f"{kind}({', '.join(map(str, operands))})"
    if len(name) > _MAX_NAME * (10 if kind == "broadcast" else 1):
        raise Decline("a symbolic size is too involved to follow")
    return of_atom(Atom(name, kind, operands, max(low, 0), high))


def _needs_number(*dims: Dim) -> Decline:
    names = ", ".join(dict.fromkeys(str(dim) for dim in dims if isinstance(dim, Size)))
    return Decline(f"the rewrite needs a fixed size in place of {names}", dims)
