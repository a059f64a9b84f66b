"""A rewrite made again on a smaller copy of its node, where the real one is too large to run often, or at all."""

from __future__ import annotations

import math
from collections.abc import Mapping
from copy import copy as shallow_copy

import numpy as np

from legalize._errors import InvalidModelError, VerificationError
from legalize.analysis.inference import infer_node
from legalize.io.weights import InMemory
from legalize.ir.decline import Decline
from legalize.ir.graph import Graph, Node, Value
from legalize.ir.programs import FrozenNode
from legalize.rewrite.planner import Planner
from legalize.rewrite.situations import is_setting
from legalize.rewrite.steps import Step
from legalize.verification.premises import Premises

_SMALL_ENOUGH = 2**13
_PERIODS = (4, 12, 96)
"""A size keeps its remainder by one of these, since strides, blocks and groups must still fit it."""


def smaller_step(step: Step, planner: Planner, premises: Premises) -> Step | None:
    """None if the node has no smaller form, or the rule declines it."""
    node = step.before
    if node.source.graphs or any(value.known_shape is None for value in node.source.operands):
        return None
    shorter: dict[int, int] = {}
    smallest = None
    for size in _sizes_to_shorten(node):
        for period in (each for each in _PERIODS if 2 * each <= size):
            if copy := _copy(node, shorter | {size: period + size % period}, premises):
                smallest, shorter[size] = copy, period + size % period
                break
        if smallest and _elements(smallest) <= _SMALL_ENOUGH:
            break
    try:
        return smallest and planner.plan(smallest, step.faults, [step.rule]).step
    except (Decline, VerificationError):  # shortening can break a relation that only the rule looks at
        return None


def _sizes_to_shorten(node: FrozenNode) -> list[int]:
    """The largest first, and last of all those that a weight has."""
    values = [value for value in (*node.inputs, *node.outputs) if value is not None]
    sizes = {dim for value in values for dim in value.shape if isinstance(dim, int)}
    of_inputs = {dim for value in node.inputs if value is not None for dim in value.shape}
    of_weights = {dim for value in values if value.is_constant for dim in value.shape}
    return sorted(sizes, key=lambda size: (size not in of_inputs, size in of_weights, -size))


def _elements(node: Node) -> int:
    return max(
        math.prod(dim for dim in value.known_shape or () if isinstance(dim, int)) for value in node.operands
    )


def _copy(node: FrozenNode, shorter: Mapping[int, int], premises: Premises) -> Node | None:
    """The node alone in a model of its own, so that planning for it leaves no trace in the real one."""
    model = shallow_copy(node.source.model)
    copies = {value: _shortened(value, shorter, premises) for value in node.inputs if value is not None}
    inputs = [copies[value] if value else Value("") for value in node.inputs]
    outputs = [Value(value.name if value else "") for value in node.outputs]
    copy = Node(model, node.op, node.version, node.attributes, inputs, outputs, node.domain)
    copy.name = node.source.name
    model.graph = Graph([each for each in copies.values() if not each.is_constant], [copy], [])
    for value in outputs:
        value.uses += bool(value.name)
    try:
        infer_node(copy)
    except InvalidModelError:
        return None
    return None if any(0 in (value.known_shape or ()) for value in outputs) else copy


def _shortened(value: Value, shorter: Mapping[int, int], premises: Premises) -> Value:
    copy = Value(value.name)
    shape = tuple(shorter.get(dim, dim) if isinstance(dim, int) else dim for dim in value.shape)
    if value.weight is None:
        copy.known_dtype, copy.known_shape, copy.sizes = value.known_dtype, shape, value.sizes
        premises.hand_on(value, copy)
    elif value.dtype == np.int64 and value.rank == 1 and is_setting(value):
        copy.hold(InMemory(np.array([shorter.get(int(size), size) for size in value.array()], np.int64)))
    elif shape == value.shape:
        copy.hold(value.weight)
    else:
        copy.hold(InMemory(value.array()[tuple(map(slice, shape))].copy()))
    return copy
