"""The types that a file declares: reading them, pinning input shapes, and mending those that are wrong."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Integral

import numpy as np
import onnx

from legalize import _ceilings
from legalize._errors import InvalidModelError, LegalizeError
from legalize.io.tensors import element_type
from legalize.ir.exporting import type_of
from legalize.ir.graph import Graph, Model, Value
from legalize.ir.sizes import Dim, symbol, unknown

InputShapes = Mapping[str, Sequence[int | str | None]]

_UNNAMED = ("", "?", "None", "-1", "*")
"""Exporters write these for sizes that have nothing to do with each other."""


def adopt_type(value: Value, declared: onnx.TypeProto, known_sizes: Mapping[str, Dim] | None = None) -> None:
    """Take the facts from a type proto. Without `known_sizes`, named dimensions are those of the inputs."""
    kind = declared.WhichOneof("value")
    if kind != "tensor_type":
        value.container = declared if kind else None
        return
    tensor = declared.tensor_type
    value.known_dtype = element_type(tensor.elem_type, value.name) if tensor.elem_type else None
    if len(tensor.shape.dim) > _ceilings.RANK:
        raise InvalidModelError(
            f"'{value.name}' has rank {len(tensor.shape.dim)}; the limit is {_ceilings.RANK}"
        )

    def size(axis: int, dim: onnx.TensorShapeProto.Dimension) -> Dim:
        if dim.HasField("dim_value") and dim.dim_value >= 0:
            return dim.dim_value
        if known_sizes is not None:
            return known_sizes.get(dim.dim_param) or unknown(f"{value.name}[{axis}]")
        return symbol(f"{value.name}[{axis}]" if dim.dim_param in _UNNAMED else str(dim.dim_param))

    has_shape = tensor.HasField("shape")
    value.known_shape = tuple(size(*each) for each in enumerate(tensor.shape.dim)) if has_shape else None


def read_inputs(model: Model, pinned: InputShapes) -> None:
    """Give the model's inputs their types. A pinned size also fixes every other use of its name."""
    for value in (*model.graph.inputs, *model.graph.outputs):
        negative = [dim for dim in _dims(value) if dim.dim_value < 0]
        if negative:
            _edit_declaration(value)
            for dim in _dims(value):
                if dim.dim_value < 0:
                    dim.ClearField("dim_value")
            model.repairs.append("dimensions written as -1 were read as unknown")
    numbers = _pin(model, pinned)
    for value in (*model.graph.inputs, *model.graph.outputs):
        if any(dim.dim_param in numbers for dim in _dims(value)):
            _edit_declaration(value)
            for dim in _dims(value):
                if dim.dim_param in numbers:
                    dim.dim_value = numbers[dim.dim_param]
    for value in model.graph.inputs:
        assert value.declared is not None
        adopt_type(value, value.declared.type)
        if value.known_dtype is None and value.container is None:
            raise InvalidModelError(f"input '{value.name}' has no type")


def reconcile(model: Model, graph: Graph, fill_in: bool) -> None:
    """Replace declarations that inference contradicts. `fill_in` also writes out sizes that are now fixed."""
    interface = [*graph.outputs, *(model.listed if graph is model.graph else graph.inputs)]
    for value in sorted(interface, key=lambda each: each.name):
        is_incomplete = graph is model.graph and not value.container and not _declares_tensor(value)
        if _contradicts(value) or (is_incomplete and value.known_shape is not None):
            _edit_declaration(value).type.CopyFrom(type_of(value))
            model.repairs.append(f"the declared type of '{value.name}' was wrong or missing; it is {value}")
        elif fill_in and value.known_shape is not None and _declares_tensor(value):
            for dim, size in zip(
                _edit_declaration(value).type.tensor_type.shape.dim, value.shape, strict=True
            ):
                if isinstance(size, int):
                    dim.dim_value = size
    for node in graph.nodes:
        for value in node.outputs:
            if value.declared and not value.output_of and _contradicts(value):
                value.declared = None
                model.repairs.append("stale value_info was dropped")
        for subgraph in node.graphs:
            reconcile(model, subgraph, fill_in=False)


def _pin(model: Model, pinned: InputShapes) -> dict[str, int]:
    inputs, numbers = {value.name: value for value in model.graph.inputs}, dict[str, int]()
    for name, shape in pinned.items():
        if name not in inputs:
            raise LegalizeError(
                f"cannot pin the shape of '{name}': the inputs are {', '.join(inputs) or 'none'}"
            )
        shape = shape.tolist() if isinstance(shape, np.ndarray) else shape
        if isinstance(shape, str) or not isinstance(shape, Sequence) or not all(map(_is_size, shape)):
            raise LegalizeError(f"the shape for '{name}' must list sizes from 0 up or names, not {shape!r}")
        declared = _edit_declaration(inputs[name]).type
        if not declared.HasField("tensor_type"):
            raise LegalizeError(f"cannot pin the shape of '{name}': it is not a tensor")
        if not declared.tensor_type.HasField("shape"):
            declared.tensor_type.shape.SetInParent()
            declared.tensor_type.shape.dim.extend(onnx.TensorShapeProto.Dimension() for _ in shape)
        dims = declared.tensor_type.shape.dim
        written = [dim.dim_value if dim.HasField("dim_value") else dim.dim_param or "?" for dim in dims]
        if len(dims) != len(shape) or not all(map(_can_pin, written, shape)):
            raise LegalizeError(f"cannot pin '{name}' to {list(shape)}: its declared shape is {written}")
        for dim, size in zip(dims, shape, strict=True):
            if size is None or isinstance(size, str):
                continue
            if dim.dim_param not in _UNNAMED and numbers.setdefault(dim.dim_param, int(size)) != size:
                raise LegalizeError(
                    f"dimension '{dim.dim_param}' is pinned to both {numbers[dim.dim_param]} and {size}"
                )
            dim.dim_value = int(size)
    return numbers


def _can_pin(written: int | str, size: int | str | None) -> bool:
    return size in (written, "?", None) or (isinstance(written, str) and not isinstance(size, str))


def _is_size(size: object) -> bool:
    return isinstance(size, str | None) or (isinstance(size, Integral) and 0 <= int(size) < 2**63)


def _dims(value: Value) -> Sequence[onnx.TensorShapeProto.Dimension]:
    return value.declared.type.tensor_type.shape.dim if value.declared else ()


def _declares_tensor(value: Value) -> bool:
    tensor = value.declared.type.tensor_type if value.declared else None
    return tensor is not None and bool(tensor.elem_type) and tensor.HasField("shape")


def _edit_declaration(value: Value) -> onnx.ValueInfoProto:
    """A copy to change, since the loaded document must stay as it was."""
    copy = onnx.ValueInfoProto(name=value.name)
    if value.declared is not None:
        copy.CopyFrom(value.declared)
    value.declared = copy
    return copy


def _contradicts(value: Value) -> bool:
    if value.declared is None or not value.declared.type.HasField("tensor_type"):
        return False
    declared = Value(value.name)
    adopt_type(declared, value.declared.type, {})
    if declared.known_dtype is not None and value.known_dtype is not None and declared.dtype != value.dtype:
        return True
    return any(dim.dim_value < 0 for dim in _dims(value)) or shapes_conflict(declared, value)


def shapes_conflict(a: Value, b: Value) -> bool:
    """Whether two values provably differ in shape."""
    if a.known_shape is None or b.known_shape is None:
        return False
    pairs = zip(a.shape, b.shape, strict=False)
    return a.rank != b.rank or any(isinstance(m, int) and isinstance(n, int) and m != n for m, n in pairs)
