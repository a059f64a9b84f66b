"""The fewest features that a failing form has, and no passing one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations
from operator import and_
from typing import Any

from onnx import AttributeProto

from legalize.analysis import features
from legalize.ir.graph import Node
from legalize.probing.entries import SIZE_LIKE, is_asymmetric, values_of
from legalize.targets.constraints import is_stored
from legalize.targets.entries import Table
from legalize.targets.forms import ASYMMETRIC, EXACTLY, forms_of

_Trait = tuple[tuple[str, ...], Any]
"""Where it stands in a `[[forbid]]` table, and its value."""
_MOST_TRAITS = 3
_LISTS = ("omitted", "written", "dtypes")


def separating(failing: Node, passes: Sequence[Node], failures: Sequence[Node]) -> Table | None:
    """Of the shortest tables, that which also covers the most other failures. None if features cannot tell."""
    traits = list(_traits(failing))
    in_passes = [_matching([trait], passes) for trait in traits]
    in_failures = [_matching([trait], failures) for trait in traits]
    useful = [at for at, mask in enumerate(in_passes) if mask.bit_count() < len(passes)]
    for count in range(1, _MOST_TRAITS + 1):
        sets = [
            chosen
            for chosen in combinations(useful, count)
            if not reduce(and_, (in_passes[at] for at in chosen)) and _fit([traits[at] for at in chosen])
        ]
        if sets:
            best = max(sets, key=lambda chosen: reduce(and_, (in_failures[at] for at in chosen)).bit_count())
            return _table(failing.op, _widened([traits[at] for at in best], passes))
    return None


def unlike(failing: Node, base: Node) -> Table:
    """The form by all that sets it apart from the base. That is the whole op if nothing does."""
    own = [trait for trait in _traits(failing) if not _matching([trait], [base])]
    return _table(failing.op, list(dict(own).items()))


def _traits(node: Node) -> Iterator[_Trait]:
    """Those first that make the better explanation."""
    schema = node.signature
    for name in dict.fromkeys(features.canonical_name(node.op, n) for n in features.parameter_names(node.op)):
        values = (
            [] if name == "value" or name not in _known(node) else list(dict.fromkeys(values_of(node, name)))
        )
        if name == "perm":
            yield ("attributes", name), {EXACTLY: values}
        else:
            telling = (
                each for each in values if name not in SIZE_LIKE or (isinstance(each, int) and each <= 0)
            )
            yield from ((("attributes", name), each) for each in telling)
    if is_asymmetric(node):
        yield ("attributes", "pads"), ASYMMETRIC
    if node.data_type is not None:
        yield ("dtypes",), node.data_type.name
    if node.op in features.BROADCASTS and (kind := features.broadcast_kind(node)):
        yield ("broadcast",), str(kind)
    if node.inputs:
        yield ("rank",), node.inputs[0].rank
    yield ("outputs",), features.outputs_in_use(node)
    for name in (*schema.attribute_types, *schema.positions):
        if name in node.attrs:
            yield ("written",), name
        elif node.input(name) is None:
            yield ("omitted",), name
    for position, value in enumerate(node.inputs):
        if value.name:
            name = schema.input(position).name
            yield ("inputs", name), {}
            yield ("inputs", name, "constant"), is_stored(value)
            yield ("inputs", name, "dtypes"), value.dtype.name
            yield ("inputs", name, "rank"), value.rank
            if value.is_empty:
                yield ("inputs", name, "shape"), list(value.static_shape)
            if not value.is_static:
                yield ("inputs", name, "static"), False
    yield ("arity",), sum(not value.absent for value in node.inputs)
    if all(value.known_shape is not None for value in node.outputs):
        yield ("max_rank",), max(value.rank for value in node.operands)


def _known(node: Node) -> set[str]:
    names = (*node.signature.attribute_types, *node.signature.positions)
    return {
        features.canonical_name(node.op, name)
        for name in names
        if name != "axes" or node.arg(name) is not None
    }


def _fit(traits: Sequence[_Trait]) -> bool:
    """Whether one table can hold them all."""
    places = [place for place, _ in traits if place[-1] not in ("omitted", "written")]
    return len(set(places)) == len(places)


def _widened(traits: list[_Trait], passes: Sequence[Node]) -> list[_Trait]:
    """What lies beyond a failing number was not tried, unless a form passed there."""
    for at, (place, value) in enumerate(traits):
        is_flag = passes[0].signature.attribute_types.get(place[-1]) == AttributeProto.INT and value in (0, 1)
        is_amount = type(value) in (int, float) and not is_flag and place[-1] not in ("axis", "axes")
        for bound in ("min", "max") if is_amount else ():
            wider = [*traits[:at], (place, {bound: value}), *traits[at + 1 :]]
            if not _matching(wider, passes):
                traits = wider
                break
    return traits


def _matching(traits: Sequence[_Trait], nodes: Sequence[Node]) -> int:
    """A bit for each node that has all the traits."""
    (form,) = forms_of(_table(nodes[0].op, traits), {})
    return sum(bool(form.faults(node)) << at for at, node in enumerate(nodes))


def _table(op: str, traits: Sequence[_Trait]) -> Table:
    table: Table = {"op": op}
    for (*path, key), value in traits:
        inner = reduce(lambda outer, step: outer.setdefault(step, {}), path, table)
        if key in _LISTS:
            inner.setdefault(key, []).append(value)
        else:
            inner.setdefault(key, dict(value) if isinstance(value, dict) else value)
    return table
