"""What a backend accepts. Whatever is not listed is illegal, because backends ignore the unknown silently."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import TypeVar

from legalize._schemas import DType
from legalize.targets.limit import ModelLimit, NodeLimit

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class OpSupport:
    attributes: frozenset[str] | None = None
    """Those that may be written. None allows all."""
    required: frozenset[str] = frozenset()
    """Those that must be written, because the backend has another default or none."""
    dtypes: frozenset[DType] | None = None
    """Those that it computes in."""
    limits: tuple[NodeLimit, ...] = ()

    def __and__(self, other: OpSupport) -> OpSupport:
        return OpSupport(
            _common(self.attributes, other.attributes),
            self.required | other.required,
            _common(self.dtypes, other.dtypes),
            _joined(self.limits, other.limits),
        )


_UNRESTRICTED = OpSupport()


@dataclass(frozen=True)
class Target:
    name: str
    description: str
    opset: int
    min_opset: int
    rewrite_opset: int
    """The oldest opset that a model is written in once its nodes change."""
    ir_version: int
    ops: Mapping[str, OpSupport]
    """By name, or by `domain::name`."""
    other_ops: bool
    """Whether unlisted ops are legal, those of other domains included."""
    excluded_ops: frozenset[str]
    external_data: bool
    default_attributes: bool
    """Whether an unlisted attribute may be written if it has its default value."""
    dtypes: frozenset[DType] | None
    node_limits: tuple[NodeLimit, ...]
    model_limits: tuple[ModelLimit, ...]
    caveats: tuple[ModelLimit, ...]
    """What no rewrite can mend and the user can live with. It is reported, not refused."""
    backends: tuple[str, ...]
    """The environments in which a result can be confirmed."""
    versions: Sequence[Target] = field(default=(), repr=False)
    """For a bare name, the targets that it combines."""
    path: Path | None = field(default=None, compare=False)
    """The user's file that it was read from."""

    def support(self, op: str) -> OpSupport | None:
        return self.ops.get(op, _UNRESTRICTED if self.other_ops and op not in self.excluded_ops else None)


def combine(name: str, versions: Sequence[Target]) -> Target:
    """The target that accepts what all these versions do."""

    def both(a: Target, b: Target) -> Target:
        return Target(
            name=name,
            description="Right on " + ", ".join(each.name for each in versions),
            opset=min(a.opset, b.opset),
            min_opset=max(a.min_opset, b.min_opset),
            rewrite_opset=min(max(a.rewrite_opset, b.rewrite_opset), a.opset, b.opset),
            ir_version=min(a.ir_version, b.ir_version),
            ops={op: x & y for op in {**a.ops, **b.ops} if (x := a.support(op)) and (y := b.support(op))},
            excluded_ops=a.excluded_ops | b.excluded_ops,
            other_ops=a.other_ops and b.other_ops,
            external_data=a.external_data and b.external_data,
            default_attributes=a.default_attributes and b.default_attributes,
            dtypes=_common(a.dtypes, b.dtypes),
            node_limits=_joined(a.node_limits, b.node_limits),
            model_limits=_joined(a.model_limits, b.model_limits),
            caveats=_joined(a.caveats, b.caveats),
            backends=_joined(a.backends, b.backends),
            versions=versions,
        )

    return reduce(both, versions)


def _common(a: frozenset[_Item] | None, b: frozenset[_Item] | None) -> frozenset[_Item] | None:
    return b if a is None else a if b is None else a & b


def _joined(a: tuple[_Item, ...], b: tuple[_Item, ...]) -> tuple[_Item, ...]:
    return tuple(dict.fromkeys(a + b))
