"""Choosing the opset and the IR version that a changed model is written in."""

from __future__ import annotations

from legalize._schemas import ir_version_of, signature
from legalize.ir.graph import Model
from legalize.targets.legality import node_faults
from legalize.targets.target import Target


def choose_header(model: Model, target: Target) -> None:
    """Both stay as they are wherever the target and the rewrites allow."""
    original = model.opset
    model.opset = min(original, target.opset)
    if model.opset < target.rewrite_opset and (
        model.opset < target.min_opset or any(node_faults(node, target) for node in model.graph.walk())
    ):
        model.opset = target.rewrite_opset
    model.opset = _with_allowed_versions(model, target)
    if model.opset < original:
        model.ir_version = ir_version_of(model.opset)
    elif model.opset > original and model.ir_version > 3:  # IR 3 promises that initializers are constant
        model.ir_version = max(model.ir_version, ir_version_of(model.opset))
    model.ir_version = min(model.ir_version, target.ir_version)


def _with_allowed_versions(model: Model, target: Target) -> int:
    """The opset in which the fewest of the model's ops have a version that the target lacks, or can say less.

    It only moves for a gain, and then to where the target lacks the fewest other ops.
    """
    bounded = target.versioned_ops
    if not bounded or not any(node_faults(node, target) for node in model.graph.walk()):
        return model.opset
    used = {node.op for node in model.graph.walk()}

    def is_allowed(op: str, opset: int) -> bool:
        schema = signature(op, opset)
        return schema is not None and target.has_version(op, schema.version)

    def drawbacks(opset: int) -> tuple[int, bool, int, int]:
        lacking = {op for op in bounded if not is_allowed(op, opset)}
        narrowed = {op for op in used - bounded if _arguments(op, opset) < _arguments(op, model.opset)}
        return (
            len(lacking & used) + len(narrowed),
            opset != model.opset,
            len(lacking),
            abs(opset - model.opset),
        )

    return min(
        [model.opset, *range(max(target.min_opset, target.rewrite_opset), target.opset + 1)], key=drawbacks
    )


def _arguments(op: str, opset: int) -> int:
    schema = signature(op, opset)
    return len(schema.attribute_types) + len(schema.positions) if schema else -1
