"""What may explain a fault, as additions to a target file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, reduce
from typing import Any

import numpy as np

from legalize._environments import environment_tables
from legalize._schemas import DTYPES_BY_NAME
from legalize.analysis import features
from legalize.backends.bisection import Trial
from legalize.backends.pieces import is_bookkeeping
from legalize.backends.trials import is_serializable
from legalize.ir.decline import Decline
from legalize.ir.graph import Model, Node, Value
from legalize.repairing.laboratory import Evidence
from legalize.repairing.sketches import Sketch
from legalize.repairing.variations import named_inputs, variations
from legalize.targets.barriers import Barrier
from legalize.targets.catalog import built_in_names, find_target
from legalize.targets.constraints import is_default
from legalize.targets.entries import Table, dtype_names
from legalize.targets.forms import EXACTLY
from legalize.targets.limit import ModelLimit, NodeLimit, all_limits

Quirks = Mapping[str, Sequence[NodeLimit]]
"""By the ops that they are written for. Those for all are under the empty name."""

_SEEN_THROUGH = ("Identity", "Reshape", "Neg")
"""The barriers in the order of their cost. Each that does not help is one that the backend drops."""


def forbidding(node: Node, form: Table) -> Table:
    return {"forbid": [{"op": node.qualified_op, **form}]}


def necessary_features(evidence: Evidence, node: Node, trial: Trial) -> Table:
    """Those without which the piece's only node comes out right. Empty if its plainest form goes wrong too."""
    sketch, necessary = Sketch.of(evidence.piece, node), list[Table]()
    if (plain := sketch.piece()) is None or not evidence.recurs_in(trial(plain)):
        return {}
    for variation in variations(node):
        if any(_overlap(variation.feature, each) for each in necessary):
            continue
        if (piece := (varied := variation.apply(sketch)).piece()) is None:
            continue
        if evidence.recurs_in(symptom := trial(piece)):
            # A node may have two faults, of which neither shows as necessary beside the other.
            sketch = varied if variation.is_plainer else sketch
        elif symptom is None or (symptom.output and variation.is_plainer):  # to run at all is a gain too
            necessary.append(variation.feature)
    return reduce(merged, necessary, {})


def _overlap(a: Table, b: Table) -> bool:
    """Whether they are about the same argument, or one is about a scalar and the other about its broadcast."""
    is_scalar = any(each.get("rank") == 0 for each in b.get("inputs", {}).values())
    return bool(a.get("attributes", {}).keys() & b.get("attributes", {})) or (is_scalar and "broadcast" in a)


def merged(a: Table, b: Table) -> Table:
    """Tables and lists add up. Any other key of the second replaces that of the first."""

    def both(first: Any, second: Any) -> Any:
        if isinstance(first, dict) and isinstance(second, dict):
            return merged(first, second)
        if isinstance(first, list) and isinstance(second, list):
            return first + [each for each in second if each not in first]
        return second

    return a | {key: both(a.get(key), each) for key, each in b.items()}


def kind_of(node: Node) -> Table:
    """All that sets a node apart from others of its op, but for its sizes."""
    form: Table = {}
    if node.is_foreign or node.graphs or not node.inputs:
        return form
    with suppress(Decline):
        form["rank"] = node.inputs[0].rank
        if (dtype := node.data_type or node.output.dtype) != np.float32:  # a way out must not be less precise
            form |= dtype_names(frozenset([dtype]))
    arguments = {
        name: constraint for name in _settings(node) if (constraint := _as_it_is(node, name)) is not None
    }
    return form | ({"attributes": arguments} if arguments else {})


def _settings(node: Node) -> Iterator[str]:
    """The arguments that are not at their defaults, and those that choose a method even so."""
    for name, given in features.given_parameters(node):
        if not (isinstance(given, Value) and name not in ("axes", "steps")) and not is_default(node, name):
            yield name
    yield from (name for name in node.signature.defaults if name.endswith("mode"))


def _as_it_is(node: Node, name: str) -> Any:
    with suppress(Decline):
        value = features.argument(node, features.canonical_name(node.op, name))
        elements = value if isinstance(value, list) else [value]
        if all(type(each) in (int, float, str) for each in elements) and (
            name != "to" or value in DTYPES_BY_NAME
        ):
            return {EXACTLY: value} if isinstance(value, list) else value
    return None


def very_node(node: Node) -> Table:
    """The form that only this node has, and its twins."""
    if not (form := kind_of(node)):
        return form
    shapes = {name: {"shape": list(x.static_shape)} for _, name, x in named_inputs(node) if x.is_static}
    return form | ({"inputs": shapes} if shapes else {})


def names_sizes(addition: Table) -> bool:
    """Whether it is about one node, and says nothing of other models."""
    inputs = (each for form in addition.get("forbid", ()) for each in form.get("inputs", {}).values())
    return any("shape" in each for each in inputs)


def guesses(model: Model, quirks: Quirks) -> Iterator[Table]:
    """Each only counts if the model comes out right with it."""
    nodes = list(model.graph.walk())
    for node in reversed(nodes):
        if not node.is_foreign:
            yield from (forbidding(node, form) for form in _single_features(node, is_alone=len(nodes) == 1))
    yield from _barriers(nodes)
    yield from known_limits(model)
    for node in reversed(nodes):
        yield from (forbidding(node, {"limits": [each.name]}) for each in quirks_of(node, quirks))
        # Such a node was never tried alone, and neither was one in a subgraph.
        is_unseen = is_bookkeeping(node.output) or not is_serializable(node.output)
        if node not in model.graph.nodes or (len(nodes) > 1 and is_unseen):
            yield forbidding(node, {})
    everywhere = (each for node in nodes for each in quirks_of(node, quirks) if each in quirks[""])
    yield from ({"limits": [each.name]} for each in dict.fromkeys(everywhere))
    yield from (forbidding(node, form) for node in reversed(nodes) if (form := very_node(node)))


def _single_features(node: Node, is_alone: bool) -> Iterator[Table]:
    """Those that only a rule can vary, because other operands must change with them."""
    if is_alone:
        yield from (each.feature for each in variations(node) if each.is_plainer)
        yield {"versions": node.version}
        with suppress(Decline):
            if node.inputs and (rank := node.inputs[0].rank) != 4:
                yield {"rank": {"min": rank} if rank > 4 else rank}
                yield {"rank": {"min": 5} if rank > 4 else {"max": rank}}
            if (rank := max(value.rank for value in node.operands)) > 4:
                yield {"max_rank": {"min": rank}}
    for _, name, value in named_inputs(node):
        if value.producer is not None and is_bookkeeping(value):
            yield {"inputs": {name: {"constant": False}}}
        if not value.is_static and not is_alone:
            yield {"inputs": {name: {"static": False}}}


def _barriers(nodes: Sequence[Node]) -> Iterator[Table]:
    for node in reversed(nodes):
        for value in node.inputs if not node.is_foreign else ():
            if value.producer is not None and not is_bookkeeping(value):
                for kinds in range(len(_SEEN_THROUGH) + 1):
                    pair = value.producer.qualified_op, node.op
                    yield {"barrier": [Barrier(*pair, _SEEN_THROUGH[:kinds], value.uses > 1).table]}


def known_limits(model: Model) -> Iterator[Table]:
    """Backends make the same mistakes, so the quirks of those that we know are worth a try on any."""
    for limit in all_limits().values():
        if isinstance(limit, ModelLimit) and any(True for _ in limit.offenders(model)):
            yield {"limits": [limit.name]}


def quirks_of(node: Node, quirks: Quirks) -> list[NodeLimit]:
    listed = () if node.is_foreign else (*quirks.get(node.op, ()), *quirks[""])
    return [limit for limit in dict.fromkeys(listed) if any(True for _ in limit.faults(node))]


@cache
def built_in_quirks() -> Quirks:
    found: dict[str, list[NodeLimit]] = {"": []}
    for target in map(
        find_target, [*(name for name in built_in_names() if name in environment_tables()), "opset@15"]
    ):
        found[""] += target.node_limits
        for op, entries in target.ops.items():
            found.setdefault(op, []).extend(limit for entry in entries for limit in entry.limits)
    return {op: [each for each in limits if each.name in all_limits()] for op, limits in found.items()}
