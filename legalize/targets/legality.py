"""What a target objects to. `check`, the pass manager and the last scan all ask here."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from itertools import chain

from legalize._errors import LegalizeError
from legalize._schemas import is_withdrawn, signature
from legalize.analysis.features import data_operands
from legalize.ir.faults import (
    DTYPE,
    INPUT_DTYPE,
    MAX_RANK,
    OPERATOR,
    OPSET,
    QUIRK,
    STATIC,
    Allowed,
    Fault,
    Faults,
    Feature,
)
from legalize.ir.graph import Model, Node, Value
from legalize.ir.sizes import Size
from legalize.targets.constraints import faults_against
from legalize.targets.format1 import named_limits
from legalize.targets.limit import ModelLimit, NodeLimit
from legalize.targets.target import Target

IR_VERSION = Feature("ir-version")
_LEGAL = Faults()


def is_legal(model: Model, target: Target) -> bool:
    faulty_nodes = (node for node in model.graph.walk() if node_faults(node, target))
    whole = chain(_input_faults(model, target), model_faults(model, target.model_limits))
    return not any(chain(header_faults(model, target), faulty_nodes, whole))


def all_faults(model: Model, target: Target, legal: Container[Node | None] = ()) -> list[Fault]:
    """`legal` has nodes that need not be judged."""
    nodes = (node for node in model.graph.walk() if node not in legal)
    faults = [fault for node in nodes for fault in node_faults(node, target).listed if not fault.is_farther]
    return [*_input_faults(model, target), *model_faults(model, target.model_limits), *faults]


def header_faults(model: Model, target: Target) -> Iterator[Fault]:
    if not target.min_opset <= model.opset <= target.opset:
        reason = f"it has opset {model.opset}, and the target reads {target.min_opset} to {target.opset}"
        yield Fault(OPSET, reason)
    if model.ir_version > target.ir_version:
        yield Fault(
            IR_VERSION,
            f"it has IR version {model.ir_version}, and the target reads up to {target.ir_version}",
        )


def model_faults(model: Model, limits: Iterable[ModelLimit]) -> Iterator[Fault]:
    for limit in limits:
        offenders, fault = (
            list(limit.offenders(model)),
            Fault(QUIRK.of(limit.name), limit.reason, limit=limit.name),
        )
        yield from (fault._replace(node=each) for each in offenders if isinstance(each, Node))
        if names := [each for each in offenders if isinstance(each, str)]:
            shown = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
            yield fault._replace(reason=f"{limit.reason} ({shown})" if shown else limit.reason)


def node_faults(node: Node, target: Target) -> Faults:
    entries = target.support(node.qualified_op)
    if node.is_foreign:
        return _foreign_faults(node, is_supported=bool(entries))
    schema = signature(node.op, node.model.opset)
    if entries is None:
        faults = [Fault(OPERATOR, f"the target has no {node.op}", node)]
    elif schema is None or schema.is_deprecated:
        faults, entries = [Fault(OPERATOR, f"opset {node.model.opset} has no {node.op}", node)], None
    elif schema.version != node.version:
        faults = [Fault(OPSET, f"it is in the form of opset {node.version}, not {node.model.opset}", node)]
    else:
        faults = []
    if entries is not None:
        try:
            faults += faults_against(entries, node, target.default_attributes)
            for limit in target.node_limits:
                faults += limit.faults(node)
            for exception in target.exceptions.get(node.op, ()):
                faults += exception.faults(node)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise _misplaced_limit(node, target) or error from error
    if not faults or not any(fault.feature == DTYPE and not fault.is_farther for fault in faults):
        faults += _dtype_faults(node, target)
    if target.max_rank is not None or target.static_shapes:
        faults += _shape_faults(node, target)
    return Faults(faults) if faults else _LEGAL


def _foreign_faults(node: Node, is_supported: bool) -> Faults:
    """A target takes such an op in every form, or not at all."""
    if not is_supported:
        reason = f"the target has no {node.op}" + f" of domain {node.domain}" * bool(node.domain)
    elif is_withdrawn(node.qualified_op, node.model.opset):
        reason = f"opset {node.model.opset} has no {node.op}"
    else:
        return _LEGAL
    return Faults([Fault(OPERATOR, reason, node)])


def foreign_caveats(model: Model, target: Target) -> list[str]:
    """Names the ops that are legal only because the target lets unlisted ones pass."""
    passed = {node.qualified_op for node in model.graph.walk() if node.is_foreign} - target.ops.keys()
    listed = ", ".join(sorted(passed))
    return [f"ops outside ONNX's default set were kept, so the runtime must have them: {listed}"] * bool(
        passed
    )


def _misplaced_limit(node: Node, target: Target) -> LegalizeError | None:
    """A user's file may list a limit under an op that it was not written for."""
    of_op = (limit for entry in target.support(node.op) or () for limit in entry.limits)
    names = (name for form in target.forms if form.op == node.op for name in form.table.get("limits", ()))
    of_forms = (each for name in names if isinstance(each := named_limits()[name], NodeLimit))
    for limit in (*of_op, *of_forms, *target.node_limits) if target.path else ():
        try:
            list(limit.faults(node))
        except (ValueError, LookupError, TypeError, AttributeError):
            advice = "List it under the ops that it is for"
            return LegalizeError(f"{target.path}: the limit {limit.name} does not fit {node.op}. {advice}")
    return None


def _dtype_faults(node: Node, target: Target) -> list[Fault]:
    if target.dtypes is None:
        return []
    for value in (*node.inputs, *node.outputs):
        if value.container is not None:
            return [Fault(DTYPE, f"the target cannot run {node.op} on sequences, maps or optionals", node)]
        if value.known_dtype is not None and value.known_dtype not in target.dtypes:
            allowed = target.dtypes if _is_data(value, node) else target.parameter_dtypes
            if allowed is not None and value.dtype not in allowed:
                reason = f"the target cannot run {node.op} on {value.dtype.name}"
                return [Fault(DTYPE, reason, node, value.dtype, Allowed(allowed))]
    return []


def _is_data(value: Value, node: Node) -> bool:
    is_sizes = value.dtype.kind == "i" and (value.sizes is not None or value.is_constant)
    computes_sizes = is_sizes and any(each.sizes is not None for each in node.operands)
    return (
        not computes_sizes
        and value in data_operands(node)
        and not (node.op == "Shape" and value is node.output)
    )


def _shape_faults(node: Node, target: Target) -> Iterator[Fault]:
    tensors = [value for value in node.operands if value.container is None]
    if target.static_shapes and (loose := [value for value in tensors if not value.is_static]):
        sizes = tuple(dim for value in loose for dim in value.known_shape or () if isinstance(dim, Size))
        yield Fault(STATIC, "the target needs fixed sizes", node, sizes=sizes)
    if target.max_rank is not None:
        reason, allowed = (
            f"the target takes tensors of rank {target.max_rank} at most",
            Allowed(high=target.max_rank),
        )
        if unknown := [value for value in tensors if value.known_shape is None]:
            yield Fault(
                MAX_RANK, f"{reason}, and the rank of '{unknown[0].name}' is unknown", node, None, allowed
            )
        elif (rank := max((value.rank for value in tensors), default=0)) > target.max_rank:
            yield Fault(MAX_RANK, reason, node, rank, allowed)


def _input_faults(model: Model, target: Target) -> Iterator[Fault]:
    for value in model.graph.inputs if target.input_dtypes is not None else ():
        if value.known_dtype not in (target.input_dtypes or ()):
            kind = value.dtype.name if value.known_dtype is not None else "no tensor"
            yield Fault(INPUT_DTYPE, f"the input '{value.name}' is {kind}, which the target cannot be fed")
