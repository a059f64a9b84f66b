"""What a backend accepts. Whatever is not listed is illegal, because backends ignore the unknown silently."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from pathlib import Path

from legalize import _ceilings
from legalize._schemas import DType
from legalize.ir.faults import ANYTHING
from legalize.targets.barriers import Barrier
from legalize.targets.constraints import Entry, common, joined
from legalize.targets.forms import Form
from legalize.targets.limit import ModelLimit, NodeLimit

Entries = tuple[Entry, ...]
"""A node is legal if it fits one."""

_UNRESTRICTED = (Entry(),)


@dataclass(frozen=True)
class Target:
    name: str
    description: str
    opset: int
    min_opset: int
    rewrite_opset: int
    """The oldest opset that a model is written in once its nodes change."""
    ir_version: int
    ops: Mapping[str, Entries]
    """By name, or by `domain::name`."""
    other_ops: bool
    """Whether unlisted ops are legal, those of other domains included."""
    excluded_ops: frozenset[str]
    external_data: bool
    default_attributes: bool
    """Whether an unlisted attribute may be written if it has its default value."""
    dtypes: frozenset[DType] | None
    """Those of data."""
    parameter_dtypes: frozenset[DType] | None
    """Those of shapes, axes, constant indices and other parameters."""
    input_dtypes: frozenset[DType] | None
    max_rank: int | None
    static_shapes: bool
    tolerance: float
    """The relative tolerance that the backend's own arithmetic needs."""
    node_limits: tuple[NodeLimit, ...]
    model_limits: tuple[ModelLimit, ...]
    caveats: tuple[ModelLimit, ...]
    """What no rewrite can mend and the user can live with. It is reported, not refused."""
    backends: tuple[str, ...]
    """The environments in which a result can be confirmed."""
    forms: tuple[Form, ...] = ()
    """Those that are ruled out, whatever the entries allow."""
    barriers: tuple[Barrier, ...] = ()
    versions: Sequence[Target] = field(default=(), repr=False)
    """For a bare name, the targets that it combines."""
    path: Path | None = field(default=None, compare=False)
    """The user's file that it was read from."""
    format: int = field(default=2, compare=False)
    """That of the file."""

    def support(self, op: str) -> Entries | None:
        if op in self._ruled_out:
            return None
        return self.ops.get(op, _UNRESTRICTED if self.other_ops and op not in self.excluded_ops else None)

    @cached_property
    def exceptions(self) -> Mapping[str, Sequence[Form | Barrier]]:
        """By op, what is illegal even if it fits an entry."""
        by_op: dict[str, list[Form | Barrier]] = {}
        for form in self.forms:
            by_op.setdefault(form.op, []).append(form)
        for barrier in self.barriers:
            by_op.setdefault(barrier.before, []).append(barrier)
        return by_op

    @cached_property
    def _ruled_out(self) -> frozenset[str]:
        return frozenset(form.op for form in self.forms if not form.table)

    @cached_property
    def versioned_ops(self) -> frozenset[str]:
        """Those that it only has in some of their versions."""
        listed = (op for op, own in self.ops.items() if all(each.versions != ANYTHING for each in own))
        return frozenset([*listed, *(form.op for form in self.forms if form.table.keys() == {"versions"})])

    def has_version(self, op: str, version: int) -> bool:
        is_ruled_out = any(form.op == op and form.is_all_of_version(version) for form in self.forms)
        return not is_ruled_out and any(version in each.versions for each in self.support(op) or ())


def combine(name: str, versions: Sequence[Target]) -> Target:
    """The target that accepts what all these versions do."""

    def both(a: Target, b: Target) -> Target:
        ops = {op: _intersection(a.support(op) or (), b.support(op) or ()) for op in {**a.ops, **b.ops}}
        return Target(
            name=name,
            description="Right on " + ", ".join(each.name for each in versions),
            opset=min(a.opset, b.opset),
            min_opset=max(a.min_opset, b.min_opset),
            rewrite_opset=min(max(a.rewrite_opset, b.rewrite_opset), a.opset, b.opset),
            ir_version=min(a.ir_version, b.ir_version),
            ops={op: entries for op, entries in ops.items() if entries},
            excluded_ops=a.excluded_ops | b.excluded_ops,
            other_ops=a.other_ops and b.other_ops,
            external_data=a.external_data and b.external_data,
            default_attributes=a.default_attributes and b.default_attributes,
            dtypes=common(a.dtypes, b.dtypes),
            parameter_dtypes=common(a.parameter_dtypes, b.parameter_dtypes),
            input_dtypes=common(a.input_dtypes, b.input_dtypes),
            max_rank=_least(a.max_rank, b.max_rank),
            static_shapes=a.static_shapes or b.static_shapes,
            tolerance=max(a.tolerance, b.tolerance),
            node_limits=joined(a.node_limits, b.node_limits),
            model_limits=joined(a.model_limits, b.model_limits),
            caveats=joined(a.caveats, b.caveats),
            backends=joined(a.backends, b.backends),
            forms=joined(a.forms, b.forms),
            barriers=joined(a.barriers, b.barriers),
            versions=versions,
        )

    return reduce(both, versions)


def _intersection(a: Entries, b: Entries) -> Entries:
    both = [one & other for one in a for other in b]
    possible = [each for each in both if each.rank.among(range(_ceilings.RANK + 1))]
    return tuple(each for at, each in enumerate(possible) if each not in possible[:at])


def _least(a: int | None, b: int | None) -> int | None:
    return min((each for each in (a, b) if each is not None), default=None)
