"""An entry of an op in a target file: constraints on the features of one node, and the faults that break them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from legalize._schemas import DType, signature
from legalize.analysis import features
from legalize.analysis.features import Broadcast
from legalize.analysis.windows import spatial_rank
from legalize.ir.decline import Decline
from legalize.ir.faults import (
    ANYTHING,
    ARGUMENT,
    BROADCAST,
    CONSTANT,
    DTYPE,
    OPERATOR,
    OUTPUTS,
    RANK,
    STATIC,
    SUPERFLUOUS,
    UNWRITTEN,
    Allowed,
    Fault,
    Feature,
)
from legalize.ir.graph import Node, Value
from legalize.targets.limit import NodeLimit

_Item = TypeVar("_Item")
_CHOOSING = (RANK.kind, DTYPE.kind)
"""Features that tell an op's entries apart, rather than being something to mend for one of them."""


@dataclass(frozen=True)
class InputConstraints:
    constant: bool | None = None
    """True if it must be stored in the file. False lets a parameter be any tensor that is computed at run time."""
    static: bool = False
    rank: Allowed = ANYTHING
    dtypes: frozenset[DType] | None = None

    def __and__(self, other: InputConstraints) -> InputConstraints:
        constant = (
            self.constant or other.constant or (False if self.constant is other.constant is False else None)
        )
        dtypes = common(self.dtypes, other.dtypes)
        return InputConstraints(constant, self.static or other.static, self.rank & other.rank, dtypes)


@dataclass(frozen=True)
class Entry:
    """One way in which a target takes an op. The default one takes it in every way."""

    arguments: Mapping[str, Allowed] = field(default_factory=dict)
    other_arguments: bool = True
    """Whether an unlisted parameter may have any value, or only its default."""
    required: frozenset[str] = frozenset()
    """Attributes that must be written, because the backend has another default or none."""
    dtypes: frozenset[DType] | None = None
    """Those that it computes in."""
    rank: Allowed = ANYTHING
    inputs: Mapping[str, InputConstraints] = field(default_factory=dict)
    versions: Allowed = ANYTHING
    broadcast: Broadcast = Broadcast.FULL
    outputs: Allowed = ANYTHING
    limits: tuple[NodeLimit, ...] = ()

    def __and__(self, other: Entry) -> Entry:
        pair = self, other
        arguments = {
            name: self.arguments.get(name, ANYTHING) & other.arguments.get(name, ANYTHING)
            for name in {**self.arguments, **other.arguments}
            if all(name in each.arguments or each.other_arguments for each in pair)
        }
        inputs = {name: self._input(name) & other._input(name) for name in {**self.inputs, **other.inputs}}
        return Entry(
            arguments,
            self.other_arguments and other.other_arguments,
            self.required | other.required,
            common(self.dtypes, other.dtypes),
            self.rank & other.rank,
            {name: each for name, each in inputs.items() if each != InputConstraints()},
            self.versions & other.versions,
            min(self.broadcast, other.broadcast),
            self.outputs & other.outputs,
            joined(self.limits, other.limits),
        )

    def _input(self, name: str) -> InputConstraints:
        is_open = self.other_arguments and name not in self.arguments
        return self.inputs.get(name, InputConstraints(False if is_open else None))

    @cached_property
    def _checks(self) -> Sequence[Callable[[Node], Iterable[Fault]]]:
        """Most entries constrain little, and every node of a model is asked about many times."""
        needed = {
            self._dtype_faults: self.dtypes is not None,
            self._rank_faults: self.rank != ANYTHING,
            self._input_faults: self.inputs,
            self._version_faults: self.versions != ANYTHING,
            self._broadcast_faults: self.broadcast < Broadcast.FULL,
            self._output_faults: self.outputs != ANYTHING,
            self._listed_faults: self.arguments,
            self._unwritten_faults: self.required,
        }
        return [check for check, is_needed in needed.items() if is_needed]

    def faults(self, node: Node, takes_defaults: bool) -> list[Fault]:
        """`takes_defaults` says whether an unlisted attribute may be written with its default value."""
        found: list[Fault] = []
        for check in self._checks:
            found += check(node)
        if not self.other_arguments and (node.attrs or features.parameter_inputs(node.op)):
            found += self._unlisted_faults(node, takes_defaults)
        for limit in self.limits:
            found += limit.faults(node)
        return found

    def _dtype_faults(self, node: Node) -> Iterator[Fault]:
        assert self.dtypes is not None
        if (dtype := node.data_type) is not None and dtype not in self.dtypes:
            yield Fault(
                DTYPE, f"the target cannot run {node.op} on {dtype.name}", node, dtype, Allowed(self.dtypes)
            )

    def _rank_faults(self, node: Node) -> Iterator[Fault]:
        if node.inputs:
            yield from bounded(RANK, f"{node.op} of rank", node, lambda: _rank(node), self.rank)

    def _version_faults(self, node: Node) -> Iterator[Fault]:
        if (version := features.final_version(node)) is not None:
            yield from bounded(OPERATOR, f"{node.op} in version", node, lambda: version, self.versions)

    def _output_faults(self, node: Node) -> Iterator[Fault]:
        what = f"{node.op} with a number of outputs of"
        yield from bounded(OUTPUTS, what, node, lambda: features.outputs_in_use(node), self.outputs)

    def _broadcast_faults(self, node: Node) -> Iterator[Fault]:
        if node.op in features.BROADCASTS and (kind := features.broadcast_kind(node)) > self.broadcast:
            operands = (
                "matrices with equal batch dimensions" if node.op == "MatMul" else "operands of equal shape"
            )
            reason = f"the target needs {operands}{_UNLESS[self.broadcast]}"
            sizes = tuple(dim for value in node.inputs for dim in value.known_shape or () if self.broadcast)
            yield Fault(BROADCAST, reason, node, kind, Allowed(high=self.broadcast), _symbolic(sizes))

    def _input_faults(self, node: Node) -> Iterator[Fault]:
        for position, value in enumerate(node.inputs):
            name = node.signature.input(position).name
            wanted = self.inputs.get(name) or self.inputs.get(features.canonical_name(node.op, name))
            if value.name and wanted:
                yield from faults_of_input(node, name, value, wanted)

    def _listed_faults(self, node: Node) -> Iterator[Fault]:
        for name, allowed in self.arguments.items():
            value = node.input(name) if name in features.parameter_inputs(node.op) else None
            is_bound = self._input(name).constant is None and _stays_an_input(node, name)
            if value is not None and is_bound and not is_stored(value):
                yield _not_constant(node, name, value)
            elif allowed != ANYTHING:
                yield from argument_faults(node, name, allowed)

    def _unlisted_faults(self, node: Node, takes_defaults: bool) -> Iterator[Fault]:
        for name, given in features.given_parameters(node):
            is_input = isinstance(given, Value)
            if features.canonical_name(node.op, name) in self.arguments or (is_input and name in self.inputs):
                continue
            if features.is_indispensable(node, name) or (is_input and not _stays_an_input(node, name)):
                continue
            if is_input and not given.is_constant:
                yield _not_constant(node, name, given)
            elif not is_default(node, name):
                feature = ARGUMENT.of(features.canonical_name(node.op, name))
                yield Fault(feature, f"the target ignores or rejects the attribute {name}", node, given)
            elif not (takes_defaults or is_input):
                yield Fault(SUPERFLUOUS.of(name), f"the target does not know the attribute {name}", node)

    def _unwritten_faults(self, node: Node) -> Iterator[Fault]:
        for name in sorted(self.required):
            if name not in node.attrs and name in node.signature.attribute_types:
                yield Fault(UNWRITTEN.of(name), f"the target needs the attribute {name} written out", node)


_UNLESS = {
    Broadcast.NONE: "",
    Broadcast.SCALAR: ", or one of a single element",
    Broadcast.CHANNEL: ", or one that varies only along axis 1",
    Broadcast.UNIDIRECTIONAL: ", or one that has the result's shape",
}


def faults_against(entries: Sequence[Entry], node: Node, takes_defaults: bool) -> list[Fault]:
    """None if the node fits one of the entries. Otherwise first those for the entry that it comes closest to."""
    if len(entries) == 1:
        return entries[0].faults(node, takes_defaults)
    by_entry = []
    for entry in entries:
        if not (found := entry.faults(node, takes_defaults)):
            return []
        by_entry.append(found)
    closest, *farther = sorted(by_entry, key=lambda found: (_count_choosing(found), len(found)))
    known = {(fault.feature, fault.reason) for fault in closest}
    others = {(each.feature, each.reason): each for found in farther for each in found}
    return closest + [fault._replace(is_farther=True) for key, fault in others.items() if key not in known]


def _count_choosing(faults: Iterable[Fault]) -> int:
    return sum(fault.feature.kind in _CHOOSING for fault in faults)


def _rank(node: Node) -> int:
    """A kernel or a permutation tells the rank even where inference cannot."""
    x = node.inputs[0]
    if (
        x.known_shape is None
        and node.op.endswith(("Conv", "ConvTranspose", "Pool"))
        and "Global" not in node.op
    ):
        return spatial_rank(node) + 2
    if node.op == "Transpose" and node.attr("perm"):
        return len(node.attr("perm"))
    return x.rank


def bounded(
    feature: Feature, what: str, node: Node, get: Callable[[], Any], allowed: Allowed
) -> Iterator[Fault]:
    """What cannot be decided counts as a fault."""
    reason = f"the target only takes {what} {allowed}"
    try:
        if (actual := get()) is not None and actual not in allowed:
            yield Fault(feature, f"{reason}, not {actual}", node, actual, allowed)
    except Decline as doubt:
        yield Fault(feature, f"{reason}, and {doubt.reason}", node, None, allowed, doubt.sizes)


def argument_faults(node: Node, name: str, allowed: Allowed) -> Iterator[Fault]:
    if name in ("axis", "axes") and node.inputs and node.inputs[0].known_shape is not None:
        allowed = _from_the_front(allowed, features.rank_of_axes(node))
    elif name in ("axis", "axes") and isinstance(written := node.attr(name), int) and written in allowed:
        return
    what = f"{node.op} with {name}"
    yield from bounded(ARGUMENT.of(name), what, node, lambda: features.argument(node, name), allowed)


def _from_the_front(allowed: Allowed, rank: int) -> Allowed:
    def counted(axis: Any) -> Any:
        return axis + rank if not isinstance(axis, str) and axis < 0 else axis

    values = allowed.values and frozenset(map(counted, allowed.values))
    excluded = tuple(_from_the_front(each, rank) for each in allowed.excluded)
    return Allowed(values, counted(allowed.low), counted(allowed.high), excluded=excluded)


def faults_of_input(node: Node, name: str, value: Value, wanted: InputConstraints) -> Iterator[Fault]:
    if wanted.constant and not is_stored(value):
        yield _not_constant(node, name, value)
    if wanted.static and not value.is_static:
        reason = f"the target needs fixed sizes for the input {name} of {node.op}"
        yield Fault(STATIC.of(name), reason, node, sizes=_symbolic(value.known_shape or ()))
    if wanted.rank != ANYTHING:
        yield from bounded(RANK.of(name), f"an input {name} of rank", node, lambda: value.rank, wanted.rank)
    if wanted.dtypes is not None and value.known_dtype is not None and value.dtype not in wanted.dtypes:
        reason = f"the target cannot take {value.dtype.name} for the input {name} of {node.op}"
        yield Fault(DTYPE.of(name), reason, node, value.dtype, Allowed(wanted.dtypes))


def _stays_an_input(node: Node, name: str) -> bool:
    """In an opset that has it as an attribute, or not at all, it is for the change of version to mend."""
    schema = signature(node.op, node.model.opset)
    return schema is not None and name in schema.positions


def is_stored(value: Value) -> bool:
    return value.is_initializer or value.producer_op == "Constant"


def _not_constant(node: Node, name: str, value: Value) -> Fault:
    sizes = () if value.sizes is None else _symbolic(value.dims())
    return Fault(
        CONSTANT.of(name), f"the target needs a constant for the input {name} of {node.op}", node, sizes=sizes
    )


def is_default(node: Node, name: str) -> bool:
    try:
        return features.is_default(node, name)
    except Decline:
        return False


def _symbolic(dims: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(dim for dim in dims if not isinstance(dim, int))


def common(a: frozenset[_Item] | None, b: frozenset[_Item] | None) -> frozenset[_Item] | None:
    """None stands for everything."""
    return b if a is None else a if b is None else a & b


def joined(a: tuple[_Item, ...], b: tuple[_Item, ...]) -> tuple[_Item, ...]:
    return tuple(dict.fromkeys(a + b))
