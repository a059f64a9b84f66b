"""Working out dtypes, shapes and constant contents, one node at a time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx

from legalize._errors import InvalidModelError
from legalize._schemas import NEWEST_OPSET, DType, Signature, signature
from legalize._tensor_protos import from_array
from legalize.analysis.constants import propagate_contents
from legalize.analysis.shape_rules import DTYPE_RULES, SHAPE_RULES
from legalize.ir.declarations import adopt_type
from legalize.ir.decline import Decline
from legalize.ir.exporting import export_node, type_of
from legalize.ir.graph import Graph, Node, Value
from legalize.ir.programs import freeze_node
from legalize.ir.sizes import Dim, Shape, Size, maximum, unknown

_MAX_SHAPE_DATA = 64
_RELAXATIONS = 3


def infer_graph(graph: Graph) -> None:
    """The graph's inputs must have their facts already."""
    for node in graph.nodes:
        if node.alive:
            infer_node(node)


def infer_node(node: Node) -> None:
    """Set the facts of the node's outputs. Raises InvalidModelError if its inputs do not fit it."""
    for value in node.outputs:
        value.known_dtype = value.known_shape = value.weight = value.sizes = value.container = None
    schema = signature(node.op, node.version, node.domain)
    try:
        if node.graphs:
            _infer_control_flow(node)
        elif schema is None:
            _trust_declarations(node.outputs)
        else:
            _infer_operator(node, schema)
            propagate_contents(node)
    except (ValueError, IndexError, TypeError, ArithmeticError) as error:
        raise InvalidModelError(f"{node} is not valid: {error}") from error


def bind_types(schema: Signature, inputs: Iterable[Value]) -> dict[str, DType]:
    """The dtype of each type variable. Raises ValueError if this version of the op does not take the inputs."""
    bound: dict[str, DType] = {}
    for position, value in enumerate(inputs):
        if (dtype := value.known_dtype) is not None:
            parameter = schema.input(position)
            if dtype not in parameter.dtypes:
                raise ValueError(f"its input {parameter.name} cannot be {dtype} in version {schema.version}")
            if parameter.type_variable and bound.setdefault(parameter.type_variable, dtype) != dtype:
                raise ValueError(f"its inputs mix {bound[parameter.type_variable]} and {dtype}")
    return bound


def _infer_operator(node: Node, schema: Signature) -> None:
    bound = bind_types(schema, node.inputs)
    for position, value in enumerate(node.outputs):
        if value.name:
            parameter = schema.output(position)
            if parameter.type_variable in bound:
                value.known_dtype = bound[parameter.type_variable]
            elif len(parameter.dtypes) == 1:
                (value.known_dtype,) = parameter.dtypes
    if node.qualified_op in DTYPE_RULES:
        with suppress(Decline):
            node.output.known_dtype = DTYPE_RULES[node.qualified_op](node)
    shapes: Sequence[Shape] = ()
    if node.qualified_op in SHAPE_RULES:
        with suppress(Decline):
            shapes = SHAPE_RULES[node.qualified_op](node)
    if len(shapes) < len(node.outputs) or [
        each for each in node.outputs if each.name and each.known_dtype is None
    ]:
        _ask_onnx(node, schema)
    for value, shape in zip(node.outputs, shapes, strict=False):
        for dim in shape:
            if isinstance(dim, int) and not 0 <= dim < 2**63:
                raise ValueError(f"its output would have the shape {list(shape)}")
        if value.name:
            value.known_shape = shape


def _ask_onnx(node: Node, schema: Signature) -> None:
    if schema.is_contrib:
        _trust_declarations(node.outputs)
        return
    present = [value for value in node.inputs if value.name]
    if any(value.known_dtype is None and value.container is None for value in present):
        _trust_declarations(value for value in node.outputs if value.known_dtype is None)
        return
    sizes: dict[str, Dim] = {}
    types, data = {}, {}
    for value in present:
        types[value.name] = declared = type_of(value) if value.container is None else value.container
        for axis, dim in enumerate(value.known_shape or ()):
            if isinstance(dim, Size):
                sizes[str(dim)] = dim
                declared.tensor_type.shape.dim[axis].dim_param = str(dim)
        if value.weight is not None and value.weight.nbytes <= 8 * _MAX_SHAPE_DATA:
            data[value.name] = from_array(value.array())
    proto = export_node(freeze_node(node), onnx.NodeProto())
    # An old onnx looks up a type for every name in `input`, the empty one of an omitted input too.
    asked: Any = SimpleNamespace(input=list(types), SerializeToString=proto.SerializeToString)
    opsets = [onnx.helper.make_opsetid(node.domain, node.version)]
    if node.domain:
        opsets.append(onnx.helper.make_opsetid("", NEWEST_OPSET))
    try:
        inferred = onnx.shape_inference.infer_node_outputs(schema.schema, asked, types, data, None, opsets)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, RuntimeError) as error:
        raise ValueError(str(error).partition("] ")[2] or str(error)) from error
    for value in node.outputs:
        if value.name and value.name in inferred and inferred[value.name].WhichOneof("value"):
            adopt_type(value, inferred[value.name], sizes)


def _trust_declarations(values: Iterable[Value]) -> None:
    for value in values:
        if value.declared is not None:
            adopt_type(value, value.declared.type)


def _infer_control_flow(node: Node) -> None:
    if node.op == "If" and not node.domain:
        branches = [node.attrs["then_branch"], node.attrs["else_branch"]]
        if node.inputs[0].is_constant:
            taken = branches.pop(0 if node.inputs[0].array().all() else 1)
            with suppress(InvalidModelError):  # the other branch may only make sense for other shapes
                infer_graph(branches[0])
            branches = [taken]
        for branch in branches:
            infer_graph(branch)
        for value, *results in zip(node.outputs, *(branch.outputs for branch in branches), strict=True):
            _join(value, results)
    elif node.op == "Loop" and not node.domain:
        _infer_loop(node, node.attrs["body"])
    elif node.op == "Scan" and not node.domain and node.version >= 9:
        _infer_scan(node, node.attrs["body"])
    elif node.op == "FlexAttention" and all(value.known_shape for value in node.inputs):
        _infer_flex_attention(node)
    else:
        for graph in node.graphs:
            _trust_declarations(graph.inputs)
            infer_graph(graph)
        _trust_declarations(node.outputs)


def _infer_flex_attention(node: Node) -> None:
    """Its subgraphs map the matrix of scores to another."""
    query, key, value = node.inputs
    for graph in node.graphs:
        _trust_declarations(graph.inputs)
        graph.inputs[0].known_shape = (*query.shape[:3], key.shape[2])
        infer_graph(graph)
    node.output.known_dtype, node.output.known_shape = query.known_dtype, (*query.shape[:3], value.shape[3])


def _infer_loop(node: Node, body: Graph) -> None:
    count, condition = node.input(0), node.input(1)
    for value, dtype in zip(body.inputs[:2], ("int64", "bool"), strict=True):
        _trust_declarations([value])
        value.known_dtype, value.known_shape = np.dtype(dtype), value.known_shape or ()
    carried = len(node.inputs) - 2
    _infer_body(body, node.inputs[2:], body.inputs[2:], body.outputs[1 : 1 + carried])
    steps: Dim = unknown(f"{node.label} steps")
    if count is not None and (condition is None or (_is_true(condition) and never_breaks(body))):
        with suppress(Decline):
            steps = maximum(count.dims()[0], 0)
    for value, state in zip(node.outputs, body.inputs[2:], strict=False):
        _join(value, [state])
    for value, result in zip(node.outputs[carried:], body.outputs[1 + carried :], strict=True):
        _stack(value, result, steps, 0)


def never_breaks(body: Graph) -> bool:
    """Whether a Loop's body always asks for another step."""
    condition = body.outputs[0]
    while (copy := condition.producer) is not None and copy.op in ("Identity", "Cast"):
        condition = copy.inputs[0]
    return condition is body.inputs[1] or _is_true(condition)


def _is_true(value: Value) -> bool:
    return value.is_constant and bool(value.array().all())


def _infer_scan(node: Node, body: Graph) -> None:
    carried = len(node.inputs) - node.attrs["num_scan_inputs"]
    steps: Dim = unknown(f"{node.label} steps")
    axes = node.attr("scan_input_axes") or [0] * len(node.inputs[carried:])
    for element, whole, axis in zip(body.inputs[carried:], node.inputs[carried:], axes, strict=True):
        element.known_dtype, element.known_shape = whole.known_dtype, None
        if whole.known_shape is not None:
            dims = list(whole.shape)
            steps, element.known_shape = dims.pop(axis), tuple(dims)
    _infer_body(body, node.inputs[:carried], body.inputs[:carried], body.outputs[:carried])
    for value, state in zip(node.outputs, body.inputs[:carried], strict=False):
        _join(value, [state])
    axes = node.attr("scan_output_axes") or [0] * len(node.outputs[carried:])
    for value, result, axis in zip(node.outputs[carried:], body.outputs[carried:], axes, strict=True):
        _stack(value, result, steps, axis)


def _infer_body(
    body: Graph, initial: Sequence[Value], states: Sequence[Value], updated: Sequence[Value]
) -> None:
    """A carried value keeps only the sizes that a step leaves alone."""
    for state, first in zip(states, initial, strict=True):
        _join(state, [first])
    for attempt in range(_RELAXATIONS + 1):
        infer_graph(body)
        assumed = [state.known_shape for state in states]
        for state, following in zip(states, updated, strict=True):
            _join(state, [state, following])
        if assumed == [state.known_shape for state in states]:
            return
        if attempt == _RELAXATIONS - 1:
            for state in states:
                state.known_shape = None


def _join(value: Value, sources: Sequence[Value]) -> None:
    """Give the value the facts on which the sources agree."""
    shapes = [source.known_shape for source in sources]
    value.known_dtype, value.container, value.known_shape = sources[0].known_dtype, sources[0].container, None
    known = [shape for shape in shapes if shape is not None]
    if len(known) == len(shapes) and len(set(map(len, known))) == 1:
        value.known_shape = tuple(
            dims[0] if len(set(dims)) == 1 else unknown(f"{value.name}[{axis}]")
            for axis, dims in enumerate(zip(*known, strict=True))
        )


def _stack(value: Value, element: Value, steps: Dim, axis: int) -> None:
    value.known_dtype = element.known_dtype
    if element.known_shape is not None:
        axis %= element.rank + 1
        value.known_shape = (*element.shape[:axis], steps, *element.shape[axis:])
