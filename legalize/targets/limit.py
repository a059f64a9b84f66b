"""A limit: a named predicate, a reason in a user's words, and a tiny model that runs into it."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from legalize.ir.decline import Decline
from legalize.ir.faults import ADJACENT, QUIRK, Allowed, Fault, Feature
from legalize.ir.graph import Model, Node

NodePredicate = Callable[[Node], object]
ModelPredicate = Callable[[Model], Iterable[Node | str]]


@dataclass(frozen=True, eq=False)
class NodeLimit:
    name: str
    reason: str
    probe: str
    faults: Callable[[Node], Iterable[Fault]]


@dataclass(frozen=True, eq=False)
class ModelLimit:
    name: str
    reason: str
    probe: str
    offenders: ModelPredicate
    feature: Feature = QUIRK
    """What rules know it by, where it is a caveat. With SHAPE, a rewritten model keeps its declared shapes."""


Limit = NodeLimit | ModelLimit
_registered: dict[str, Limit] = {}


def limit(
    probe: str, *features: Feature, allowed: Allowed | None = None
) -> Callable[[NodePredicate], NodePredicate]:
    """Register a predicate that is true of the nodes that a backend gets wrong.

    The function's name is the limit's, and the first paragraph of its docstring is the reason. It sees nodes
    of any version. If it declines, for want of a rank say, the limit counts as hit. `probe` is a graph in
    ONNX's text syntax, at opset 9 unless it has a header.

    `features` are those that general rules can change to get around it, and `allowed` is what to change the
    first one to. Without them, only a rule for this very limit, or a decomposition of the op, applies.
    With `ADJACENT`, the predicate returns the positions of the inputs that a barrier must keep apart.
    """

    def register(predicate: NodePredicate) -> NodePredicate:
        name, reason = describe(predicate)

        def faults(node: Node) -> list[Fault]:
            try:
                if not (found := predicate(node)):
                    return []
                fault = Fault(
                    QUIRK.of(name), reason, node, found if ADJACENT in features else None, limit=name
                )
            except Decline as doubt:
                fault = Fault(
                    QUIRK.of(name), f"{reason}, and {doubt.reason}", node, sizes=doubt.sizes, limit=name
                )
            first, *others = features or [fault.feature]
            return [
                fault._replace(feature=first, allowed=allowed),
                *(fault._replace(feature=each, is_farther=True) for each in others),
            ]

        _register(NodeLimit(name, reason, probe, faults))
        return predicate

    return register


def quirk(predicate: Callable[..., object]) -> Feature:
    """What a rule for this very limit fixes."""
    return QUIRK.of(describe(predicate)[0])


def model_limit(probe: str, feature: Feature = QUIRK) -> Callable[[ModelPredicate], ModelPredicate]:
    """Like `limit`, for a function that yields the offending nodes or names of a whole model."""

    def register(predicate: ModelPredicate) -> ModelPredicate:
        _register(ModelLimit(*describe(predicate), probe, predicate, feature))
        return predicate

    return register


@cache
def all_limits() -> Mapping[str, Limit]:
    for path in sorted(Path(__file__).parent.glob("*/[!_]*.py")):
        importlib.import_module(f"{__package__}.{path.parent.name}.{path.stem}")
    return _registered


def describe(function: Callable[..., object]) -> tuple[str, str]:
    """A function's name with dashes, and the first paragraph of its docstring."""
    name = function.__name__.strip("_").replace("_", "-")
    summary = (inspect.getdoc(function) or name).partition("\n\n")[0]
    return name, " ".join(summary.split()).removesuffix(".")


def _register(new: Limit) -> None:
    assert new.name not in _registered, f"two limits are named {new.name}"
    _registered[new.name] = new
