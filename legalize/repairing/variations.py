"""For each feature of a node, the same node without it. A variation need not compute the same."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from legalize._schemas import code_of
from legalize.analysis import features
from legalize.analysis.features import Broadcast
from legalize.ir.decline import Decline
from legalize.ir.graph import Node, Value
from legalize.repairing.sketches import Sketch
from legalize.targets.constraints import is_default
from legalize.targets.entries import ALL, Table
from legalize.targets.forms import ASYMMETRIC

_FLOAT32, _INT64 = np.dtype(np.float32), np.dtype(np.int64)
_SIGNED = ("pads", "steps")
"""Lists in which a negative number asks for something else altogether."""


@dataclass(frozen=True)
class Variation:
    feature: Table
    """As a `[[forbid]]` table says it."""
    apply: Callable[[Sketch], Sketch]
    is_plainer: bool = True
    """Whether the node is less likely to go wrong without the feature, whatever the backend."""


def variations(node: Node) -> list[Variation]:
    found: list[Variation] = []
    for family in (_of_sizes, _of_dtypes, _of_operands, _of_arguments, _of_storage, _of_omissions):
        with suppress(Decline):
            for variation in family(node):
                found.append(variation)
    return found


def named_inputs(node: Node) -> Iterator[tuple[int, str, Value]]:
    return ((at, node.signature.input(at).name, value) for at, value in enumerate(node.inputs) if value.name)


def _of_input(name: str, **wanted: Any) -> Table:
    return {"inputs": {name: wanted}}


def _of_sizes(node: Node) -> Iterator[Variation]:
    def fixed(sketch: Sketch) -> Sketch:
        return replace(sketch, inputs=[each and replace(each, dims=None) for each in sketch.inputs])

    if loose := [name for _, name, value in named_inputs(node) if not value.is_static]:
        yield Variation(_of_input(loose[0], static=False), fixed)
    for at, name, value in named_inputs(node):
        if value.known_shape == () and name not in features.parameter_inputs(node.op):
            yield Variation(_of_input(name, rank=0), partial(_mapped, at, np.atleast_1d))


def _of_dtypes(node: Node) -> Iterator[Variation]:
    def in_float32(sketch: Sketch) -> Sketch:
        for at in main:
            sketch = _mapped(at, lambda array: array.astype(_FLOAT32), sketch)
        return sketch

    inputs = list(named_inputs(node))
    variable = next(
        (node.signature.input(at).type_variable for at, _, x in inputs if x.dtype == node.data_type), ""
    )
    main = [at for at, _, _ in inputs if node.signature.input(at).type_variable == variable]
    if main and node.data_type is not None and node.data_type != _FLOAT32 and node.data_type.kind != "O":
        yield Variation({"dtypes": [node.data_type.name]}, in_float32)
    for at, name, value in inputs:
        usual = next(
            (each for each in (_FLOAT32, _INT64) if each in node.signature.input(at).dtypes), value.dtype
        )
        if at not in main and usual != value.dtype and value.dtype.kind != "O":
            yield Variation(
                _of_input(name, dtypes=[value.dtype.name]),
                partial(_mapped, at, partial(np.asarray, dtype=usual)),
            )
    if node.op == "Cast" and (dtype := node.output.dtype) != _FLOAT32 and dtype.kind != "O":
        yield Variation(
            {"attributes": {"to": dtype.name}}, lambda old: old.with_attribute("to", code_of(_FLOAT32))
        )


def _of_operands(node: Node) -> Iterator[Variation]:
    if node.op in features.BROADCASTS and (kind := features.broadcast_kind(node)) > Broadcast.NONE:
        yield Variation({"broadcast": str(kind)}, _expanded)
    if node.signature.schema.max_input > 2**16 and (count := len(node.inputs)) != 2:
        arity = {"arity": 1 if count == 1 else {"min": 3}}
        yield Variation(arity, lambda old: replace(old, inputs=[*old.inputs, *old.inputs][:2]))
    if len(node.outputs) > 1 and node.op != "Split":
        yield Variation({"outputs": {"min": 2}}, lambda old: replace(old, outputs=old.outputs[:1]))
    for at, name, _ in named_inputs(node):
        if node.signature.input(at).optional and name not in features.parameter_inputs(node.op):
            yield Variation(_of_input(name), partial(Sketch.without_input, position=at), is_plainer=False)


def _expanded(sketch: Sketch) -> Sketch:
    own = 2 if sketch.op == "MatMul" else 0
    shapes = [each.array.shape for each in sketch.inputs if each]
    batches = [shape[: max(len(shape) - own, 0)] for shape in shapes]
    for at, (shape, batch) in enumerate(zip(shapes, batches, strict=True)):
        whole = (*np.broadcast_shapes(*batches), *shape[len(batch) :])
        sketch = _mapped(at, partial(np.broadcast_to, shape=whole), sketch)
    return sketch


def _of_arguments(node: Node) -> Iterator[Variation]:
    for name, given in features.given_parameters(node):
        if name == "to" or (isinstance(given, Value) and not given.is_constant):
            continue
        if is_default(node, name):
            feature = _of_input(name) if isinstance(given, Value) else {"written": [name]}
            yield Variation(feature, partial(_with_argument, node, name, None), is_plainer=False)
            continue
        value = features.argument(node, features.canonical_name(node.op, name))
        for constraint, plainer in _plainer_values(node, name, value):
            yield Variation({"attributes": {name: constraint}}, partial(_with_argument, node, name, plainer))


def _plainer_values(node: Node, name: str, value: Any) -> Iterator[tuple[Any, Any]]:
    """What sets the value apart, and one that lacks that. The narrowest comes first."""
    if name in _SIGNED and min(value, default=0) < 0:
        yield {"max": -1}, [abs(each) if name == "pads" else 1 for each in value]
    if name == "pads" and (before := value[: len(value) // 2]) != value[len(before) :]:
        yield ASYMMETRIC, [max(*pair, 0) for pair in zip(before, value[len(before) :], strict=True)] * 2
    if not features.is_indispensable(node, name):
        is_choice = isinstance(value, str) or (isinstance(value, int) and name != "group")
        yield (
            value if is_choice else ALL,
            features.default_argument(node, name) if name in node.attrs else None,
        )


def _with_argument(node: Node, name: str, content: Any, sketch: Sketch) -> Sketch:
    if name in node.attrs:
        return sketch.with_attribute(name, content)
    at = node.signature.positions[name]
    return sketch.without_input(at) if content is None else sketch.with_input(at, array=np.array(content))


def _of_storage(node: Node) -> Iterator[Variation]:
    for at, name, value in named_inputs(node):
        flipped = partial(Sketch.with_input, position=at, is_stored=not value.is_constant, dims=None)
        if not (value.is_constant and name in features.parameter_inputs(node.op)):
            is_plainer = at > 0 and not value.is_constant and node.op not in features.BROADCASTS
            yield Variation(_of_input(name, constant=value.is_constant), flipped, is_plainer)


def _of_omissions(node: Node) -> Iterator[Variation]:
    for name in node.signature.attribute_types:
        if name not in node.attrs and (default := features.default_argument(node, name)) not in (None, []):
            written = partial(Sketch.with_attribute, name=name, content=default)
            if not isinstance(default, list) or all(isinstance(each, int | float | str) for each in default):
                yield Variation({"omitted": [name]}, written, is_plainer=False)


def _mapped(position: int, function: Callable[[Any], Any], sketch: Sketch) -> Sketch:
    if (old := sketch.inputs[position] if position < len(sketch.inputs) else None) is None:
        return sketch
    with np.errstate(all="ignore"):
        array = np.array(function(old.array))
    return sketch.with_input(position, array=array, dims=old.dims if array.shape == old.array.shape else None)
