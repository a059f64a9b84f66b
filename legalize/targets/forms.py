"""A form of an op that a target rules out: features of one node that are only a fault when they all come together."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from legalize._schemas import DTYPES_BY_NAME
from legalize.analysis import features
from legalize.analysis.features import Broadcast
from legalize.ir.decline import Decline
from legalize.ir.faults import (
    ARGUMENT,
    ARITY,
    MAX_RANK,
    OMITTED,
    OPERATOR,
    SHAPE,
    STORED,
    SUPERFLUOUS,
    UNWRITTEN,
    Allowed,
    Fault,
)
from legalize.ir.graph import Node, Value
from legalize.targets.constraints import (
    Entry,
    InputConstraints,
    argument_faults,
    bounded,
    faults_of_input,
    is_default,
    is_stored,
)
from legalize.targets.entries import ALL, Table, allowed_of, dtypes_of
from legalize.targets.limit import Limit, NodeLimit
from legalize.targets.spelling import spell_pairs

ASYMMETRIC = "asymmetric"
EXACTLY = "exactly"

_Condition = Callable[[Node], Iterable[Fault]]
"""It holds where it gives a fault, which says how to make it untrue."""


@dataclass(frozen=True)
class Form:
    op: str
    table: Table
    """Its features, as the file has them. Without any, it is the whole op."""
    conditions: Sequence[_Condition] = field(compare=False, repr=False)

    def __hash__(self) -> int:
        return hash(self.op)

    def __str__(self) -> str:
        return f"{self.op} with {spell_pairs(self.table)}" if self.table else self.op

    def faults(self, node: Node) -> list[Fault]:
        """One for each feature and for the op, since a rule that changes any takes the node out of the form."""
        found: list[Fault] = []
        for condition in self.conditions:
            if not (own := list(condition(node))):
                return []
            found += own
        reason = f"the target rules out {self}"
        return [fault._replace(reason=reason, is_farther=at > 0) for at, fault in enumerate(found)]

    def is_all_of_version(self, version: int) -> bool:
        return self.table.keys() <= {"versions"} and version in allowed_of(self.table.get("versions", ALL))


def forms_of(table: Table, limits: Mapping[str, Limit]) -> Iterator[Form]:
    """One for each op that a `[[forbid]]` table names."""
    own = {key: content for key, content in table.items() if key != "op"}
    for op in names_in(table["op"]):
        yield Form(op, own, list(_conditions(op, own, limits)))


def names_in(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _conditions(op: str, table: Table, limits: Mapping[str, Limit]) -> Iterator[_Condition]:
    """Those first that a rule can change most cheaply. Most are the constraint that the feature breaks."""
    yield from (
        each.faults for name in table.get("limits", ()) if isinstance(each := limits[name], NodeLimit)
    )
    yield from (partial(_omitted, name) for name in table.get("omitted", ()))
    yield from (partial(_written, name) for name in table.get("written", ()))
    for name, constraint in table.get("attributes", {}).items():
        yield partial(_argument, features.canonical_name(op, name), constraint)
    for name, wanted in table.get("inputs", {}).items():
        yield partial(_input, name, wanted)
    if "broadcast" in table:
        yield _breaks(Entry(broadcast=Broadcast(Broadcast[table["broadcast"].upper()] - 1)))
    if "dtypes" in table:
        yield _breaks(Entry(dtypes=_other_dtypes(table)))
    if "outputs" in table:
        yield _breaks(Entry(outputs=~allowed_of(table["outputs"])))
    if "rank" in table:
        yield _breaks(Entry(rank=~allowed_of(table["rank"])))
    if "max_rank" in table:
        yield partial(_highest_rank, ~allowed_of(table["max_rank"]))
    if "arity" in table:
        yield partial(_arity, ~allowed_of(table["arity"]))
    if "versions" in table:
        yield _breaks(Entry(versions=~allowed_of(table["versions"])))
    yield lambda node: [Fault(OPERATOR, "", node)]


def _breaks(entry: Entry) -> _Condition:
    return partial(entry.faults, takes_defaults=True)


def _other_dtypes(table: Table) -> frozenset[Any]:
    every = frozenset(DTYPES_BY_NAME.values())
    return every - (every if (named := dtypes_of(table)) is None else named)


def _highest_rank(allowed: Allowed, node: Node) -> Iterator[Fault]:
    tensors = [value for value in node.operands if value.container is None]
    return bounded(MAX_RANK, "", node, lambda: max((value.rank for value in tensors), default=0), allowed)


def _arity(allowed: Allowed, node: Node) -> Iterator[Fault]:
    return bounded(ARITY, "", node, lambda: sum(not value.absent for value in node.inputs), allowed)


def _omitted(name: str, node: Node) -> Iterator[Fault]:
    if name in node.signature.attribute_types and name not in node.attrs:
        yield Fault(UNWRITTEN.of(name), "", node)
    elif name in node.signature.positions and node.input(name) is None:
        yield Fault(OMITTED.of(name), "", node)


def _written(name: str, node: Node) -> Iterator[Fault]:
    if name in node.attrs:
        yield Fault((SUPERFLUOUS if is_default(node, name) else ARGUMENT).of(name), "", node)


def _argument(name: str, constraint: Any, node: Node) -> Iterator[Fault]:
    if constraint == ALL:
        given = (each for each, _ in features.given_parameters(node))
        if any(
            features.canonical_name(node.op, each) == name and not is_default(node, each) for each in given
        ):
            yield Fault(ARGUMENT.of(name), "", node)
    elif isinstance(constraint, dict) and EXACTLY in constraint:
        if _may_be(lambda: features.argument(node, name), constraint[EXACTLY]):
            yield Fault(ARGUMENT.of(name), "", node)
    else:
        allowed = (
            Allowed(symmetric=True) if (name, constraint) == ("pads", ASYMMETRIC) else ~allowed_of(constraint)
        )
        yield from argument_faults(node, name, allowed)


def _input(name: str, wanted: Table, node: Node) -> list[Fault]:
    """Of the inputs that share a name, as those of Concat do, one is enough."""
    for position, value in enumerate(node.inputs):
        if value.name and node.signature.input(position).name == name:
            by_feature = [list(_input_feature(node, name, value, {key: wanted[key]})) for key in wanted]
            if all(by_feature):
                return [each for found in by_feature for each in found] or [
                    Fault(ARGUMENT.of(name), "", node)
                ]
    return []


def _input_feature(node: Node, name: str, value: Value, wanted: Table) -> Iterable[Fault]:
    match wanted:
        case {"constant": True}:
            return [Fault(STORED.of(name), "", node)] * is_stored(value)
        case {"shape": shape}:
            return [Fault(SHAPE.of(name), "", node)] * _may_be(lambda: list(value.static_shape), shape)
        case {"constant": False}:
            broken = InputConstraints(constant=True)
        case {"static": False}:
            broken = InputConstraints(static=True)
        case {"rank": rank}:
            broken = InputConstraints(rank=~allowed_of(rank))
        case _:
            broken = InputConstraints(dtypes=_other_dtypes(wanted))
    return faults_of_input(node, name, value, broken)


def _may_be(get: Callable[[], Any], listed: Sequence[Any]) -> bool:
    """What cannot be decided may be."""
    try:
        actual = get()
        is_as_long = isinstance(actual, list | tuple) and len(actual) == len(listed)
        return is_as_long and all(own in Allowed.only(each) for own, each in zip(actual, listed, strict=True))
    except Decline:
        return True
