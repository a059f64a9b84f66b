"""What a target objects to in a node, as data: the feature, its actual value, and what is allowed."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from legalize.ir.decline import Decline
from legalize.ir.graph import Node
from legalize.ir.sizes import Dim, Size, bounds


class Feature(NamedTuple):
    """Something that can be said of a node. `ARGUMENT` stands for every argument, `ARGUMENT.of("pads")` for one."""

    kind: str
    """The code that a violation shows."""
    subject: str = ""

    def of(self, subject: str) -> Feature:
        return Feature(self.kind, subject)


OPERATOR = Feature("operator")
"""The target lacks the op, or this version of it."""
OPSET = Feature("opset")
"""The node is written in another version of its op than the model's."""
DTYPE = Feature("dtype")
"""The dtype that the node computes in, or that of the input which is the subject."""
RANK = Feature("rank")
"""The rank of the first input, or of the input which is the subject."""
MAX_RANK = Feature("max-rank")
"""The highest rank among the inputs and outputs."""
ARGUMENT = Feature("attribute")
"""The value of a parameter, whether this version of the op has it as an attribute or as an input."""
UNWRITTEN = Feature("missing-attribute")
"""An attribute is left to its default, and must be written out."""
SUPERFLUOUS = Feature("default-attribute")
"""An attribute is written with its default value, and must be left out."""
OMITTED = Feature("omitted")
"""An optional input or output is left out, and must be there."""
CONSTANT = Feature("constant")
"""An input is not stored in the file."""
STORED = Feature("stored")
"""An input is stored in the file, and must be computed."""
SHAPE = Feature("shape")
"""The very sizes of an input."""
STATIC = Feature("static")
"""A shape has symbolic sizes."""
EMPTY = Feature("empty")
"""A tensor has no elements. With the subject `output`, the model may not return such a one either."""
BROADCAST = Feature("broadcast")
"""How far the operands differ in shape."""
OUTPUTS = Feature("outputs")
"""How many outputs there are, up to the last one in use."""
ARITY = Feature("arity")
"""How many inputs there are."""
ADJACENT = Feature("adjacent")
"""An input comes straight from the op which is the subject."""
INPUT_DTYPE = Feature("input-dtype")
"""The dtype of one of the model's own inputs."""
QUIRK = Feature("quirk")
"""What only a backend's own code can tell. The subject is the quirk's name."""

SYNTACTIC = (OPSET, UNWRITTEN, SUPERFLUOUS)
"""The features of how a node is written, as against what it computes."""


@dataclass(frozen=True)
class Allowed:
    """A set of values. For a list, it holds for each element."""

    values: frozenset[Any] | None = None
    low: float = -math.inf
    high: float = math.inf
    symmetric: bool = False
    """Whether the two halves of the list, such as the pads before and after, must be equal."""
    excluded: tuple[Allowed, ...] = ()

    @classmethod
    def only(cls, *values: Any) -> Allowed:
        return cls(frozenset(values))

    def __contains__(self, value: Any) -> bool:
        """Declines for a symbolic size that may lie on either side."""
        if isinstance(value, list | tuple):
            half = len(value) // 2
            return all(each in self for each in value) and not (
                self.symmetric and value[:half] != value[half:]
            )
        if isinstance(value, Size):
            low, high = bounds(value)
            is_clear = all(high < each.low or each.high < low for each in self.excluded)
            if self.values is None and self.low <= low and high <= self.high and is_clear:
                return True
            raise Decline(f"it depends on the size {value}", [value])
        if self.excluded and any(value in each for each in self.excluded):
            return False
        if isinstance(value, float):  # attributes are float32, and the file's numbers are not
            listed = self.values is None or _single(value) in map(_single, self.values)
            return listed and _single(self.low) <= _single(value) <= _single(self.high)
        in_range = (self.low, self.high) == (-math.inf, math.inf) or (
            isinstance(value, int) and self.low <= value <= self.high
        )
        return in_range and (self.values is None or value in self.values)

    def __and__(self, other: Allowed) -> Allowed:
        both = [each for each in (self.values, other.values) if each is not None]
        values = frozenset.intersection(*both) if both else None
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Allowed(values, low, high, self.symmetric | other.symmetric, self.excluded + other.excluded)

    def __invert__(self) -> Allowed:
        """Every other value. A list is outside it as soon as one element is."""
        return Allowed(excluded=(self,))

    def among(self, candidates: Iterable[Any]) -> list[Any]:
        return [each for each in candidates if each in self]

    def __str__(self) -> str:
        parts = ["equal at both ends"] * self.symmetric
        if self.values is not None:
            parts.append(" or ".join(map(str, sorted(self.among(self.values), key=str))) or "nothing")
        elif self.low > -math.inf or self.high < math.inf:
            ends = [f"from {self.low:g}"] * (self.low > -math.inf) + [f"up to {self.high:g}"] * (
                self.high < math.inf
            )
            parts.append(" ".join(ends))
        parts += [f"other than {each}" for each in self.excluded]
        return " and ".join(parts) or "anything"


ANYTHING = Allowed()


def _single(number: Any) -> Any:
    with np.errstate(over="ignore"):
        return number if isinstance(number, str) else float(np.float32(number))


class Fault(NamedTuple):
    feature: Feature
    reason: str
    node: Node | None = None
    actual: Any = None
    allowed: Allowed | None = None
    """None where only the default is, or where the feature has no values."""
    sizes: tuple[Dim, ...] = ()
    """Symbolic sizes without which there might be no fault."""
    limit: str = ""
    """The name of the limit that objects, if it is a named one."""
    is_farther: bool = False
    """Whether it is only a fault for an entry of the op that the node comes less close to."""

    @property
    def code(self) -> str:
        """What a violation calls it."""
        return self.limit or (ARGUMENT if self.concerns(SUPERFLUOUS) else self.feature).kind

    def concerns(self, feature: Feature) -> bool:
        if feature.kind == QUIRK.kind and feature.subject:
            return feature.subject == self.limit
        return feature.kind == self.feature.kind and feature.subject in ("", self.feature.subject)


@dataclass(frozen=True, slots=True)
class Faults:
    """All that a target objects to in one node. `RANK in faults` asks whether one concerns that feature."""

    listed: Sequence[Fault] = ()

    def __iter__(self) -> Iterator[Fault]:
        return iter(self.listed)

    def __bool__(self) -> bool:
        return bool(self.listed)

    def __contains__(self, feature: Feature) -> bool:
        return any(fault.concerns(feature) for fault in self)

    def any_of(self, *features: Feature) -> bool:
        return any(fault.concerns(feature) for fault in self for feature in features)

    def are_only(self, *features: Feature) -> bool:
        return all(any(map(fault.concerns, features)) for fault in self)

    def subjects(self, feature: Feature) -> list[str]:
        return list(dict.fromkeys(fault.feature.subject for fault in self if fault.concerns(feature)))

    def allowed(self, feature: Feature, default: Allowed | None = None) -> Allowed:
        """The bound to bring the feature within. Declines if it has no fault, or none that states a bound."""
        fault = next((each for each in self if each.concerns(feature)), None)
        if fault is None or (bound := fault.allowed or default) is None:
            raise Decline()
        return bound
