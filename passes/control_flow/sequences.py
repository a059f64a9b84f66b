"""Sequences and optionals whose elements can be traced.

The rules replace the nodes that read tensors out of them. Those that build them are then left unused.
"""

from __future__ import annotations

from itertools import accumulate

from legalize._schemas import signature
from legalize.analysis.equal_shapes import same_shape
from legalize.ir.builder import Builder
from legalize.ir.decline import Decline, require
from legalize.ir.faults import (
    OPERATOR,
    OPSET,
)
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import Dim, minimum
from legalize.passes.control_flow._steps import stack, unrollable
from legalize.passes.control_flow.branches import inline_branch
from legalize.passes.control_flow.loops import unrolled_steps
from legalize.rewrite.rules import Pass

PASS = Pass("sequences", "Replace sequences and optionals by the tensors in them")

_BUILDING_OPS = (
    *("SequenceEmpty", "SequenceConstruct", "SequenceInsert", "SequenceErase"),
    *("SplitToSequence", "SequenceMap", "Optional"),
)


@PASS.rule("SequenceAt")
def element_of_split(b: Builder, node: Node) -> Value:
    """Read one step of a tensor that was split into single steps, whatever its length."""
    split, position = _single_steps(node.inputs[0]), node.inputs[1]
    return _gather(b, split.inputs[0], b.reshape(position, [1] * split.attr("keepdims")), split.axis())


@PASS.rule("SequenceAt")
def element_of_sequence(b: Builder, node: Node) -> Value:
    """Use the tensor that was put at that position."""
    elements, position = _elements(b, node.inputs[0]), node.inputs[1]
    if position.is_constant:
        return elements[_position(position, len(elements), len(elements) - 1)]
    alike = all(same_shape(elements[0], each) for each in elements)
    require(alike, "its position is only known at run time, and the elements differ in shape")
    return _gather(b, stack(b, elements), b.reshape(position, []), 0)


@PASS.rule("SequenceLength")
def length_of_split(b: Builder, node: Node) -> Value:
    """Take the size of a tensor that was split into single steps."""
    split = _single_steps(node.inputs[0])
    return b.squeeze(b.size(split.inputs[0].shape[split.axis()]), [0])


@PASS.rule("SequenceLength")
def length_of_sequence(b: Builder, node: Node) -> Value:
    """Count the tensors that were put in."""
    return b.constant(len(_elements(b, node.inputs[0])))


@PASS.rule("ConcatFromSequence")
def concat_elements(b: Builder, node: Node) -> Value:
    """Concatenate the tensors that were put in."""
    elements, new_axis = _elements(b, node.inputs[0]), node.attr("new_axis")
    require(elements, "its sequence is empty")
    axis = node.attr("axis") % (elements[0].rank + new_axis)
    return b.concat([b.unsqueeze(each, [axis] * new_axis) for each in elements], axis)


@PASS.rule("OptionalHasElement", fixes=(OPERATOR, OPSET))
def presence_of_element(b: Builder, node: Node) -> Value:
    """Say whether anything was put in."""
    given = node.input(0)
    return b.constant(given is not None and _content(b, given) is not None)


@PASS.rule("OptionalGetElement", fixes=(OPERATOR, OPSET))
def element_of_optional(b: Builder, node: Node) -> Value:
    """Use what was put in."""
    return _unwrapped(b, node.inputs[0])


def _unwrapped(b: Builder, optional: Value) -> Value:
    if (content := _content(b, optional)) is None:
        raise Decline("the optional is empty")
    return content


@PASS.rule(*_BUILDING_OPS, fallback=True)
def refuse_container(b: Builder, node: Node) -> Value:
    """Decline, and point to the nodes that keep the container in use."""
    if node.output.output_of is b.model.graph:
        raise Decline("its result is an output of the model, and the target returns only tensors")
    readers = ", ".join(map(str, node.output.users[:3])) or "the subgraph that returns it"
    raise Decline(f"it stays for as long as {readers} cannot be rewritten")


def _single_steps(sequence: Value) -> Node:
    split = sequence.producer
    if split is None or split.op != "SplitToSequence" or split.input(1) is not None:
        raise Decline
    return split


def _gather(b: Builder, x: Value, position: Value, axis: int) -> Value:
    with_negative_indices = signature("Gather", 11)
    assert with_negative_indices is not None
    return b.exactly(with_negative_indices, [x, position], {"axis": axis}, [True])[0]


def _content(b: Builder, optional: Value) -> Value | None:
    if optional.container is None or not optional.container.HasField("optional_type"):
        return optional
    origin, _ = _origin(b, optional)
    require(origin.op == "Optional", f"what '{optional.name}' holds is only known at run time")
    return origin.input(0)


def _origin(b: Builder, value: Value) -> tuple[Node, int]:
    """The node that makes a container, and as which output. Control flow on the way there is inlined."""
    while (node := value.producer) is not None:
        if node.op == "Identity":
            value = node.inputs[0]
        elif node.op == "OptionalGetElement":
            value = _unwrapped(b, node.inputs[0])
        elif node.op == "If":
            value = inline_branch(b, node)[node.outputs.index(value)]
        elif node.op == "Loop":
            value = unrolled_steps(b, node)[0][node.outputs.index(value)]
        else:
            return node, node.outputs.index(value)
    raise Decline(f"what '{value.name}' holds is only known at run time")


def _elements(b: Builder, sequence: Value) -> list[Value]:
    edits, (node, output) = [], _origin(b, sequence)
    while node.op in ("SequenceInsert", "SequenceErase"):
        edits.append(node)
        node, output = _origin(b, node.inputs[0])
    elements = _first_elements(b, node, output)
    for edit in reversed(edits):
        count = len(elements)
        if edit.op == "SequenceInsert":
            elements.insert(_position(edit.input(2), count, count), edit.inputs[1])
        else:
            del elements[_position(edit.input(1), count, count - 1)]
    return elements


def _first_elements(b: Builder, node: Node, output: int) -> list[Value]:
    if node.op in ("SequenceEmpty", "SequenceConstruct"):
        return list(node.inputs)
    if node.op == "SplitToSequence":
        x, axis, ends = node.inputs[0], node.axis(), _ends(node)
        parts = [b.slice(x, axis, start, end) for start, end in zip([0, *ends], ends, strict=False)]
        return (
            parts if node.input(1) or node.attr("keepdims") else [b.squeeze(each, [axis]) for each in parts]
        )
    require(node.op == "SequenceMap", f"the elements of {node} cannot be traced")
    first = _elements(b, node.inputs[0])
    others = [_elements(b, each) if each.container else [each] * len(first) for each in node.inputs[1:]]
    rows = zip(first, *others, strict=False)
    return [b.inline(node.attrs["body"], row)[output] for row in rows]


def _ends(split: Node) -> list[Dim]:
    sizes, whole = split.input(1), split.inputs[0].shape[split.axis()]
    if sizes is not None and sizes.rank:
        return list(accumulate(sizes.dims()))
    size = 1 if sizes is None else sizes.dims()[0]
    count = whole // size if whole % size == 0 else (whole + size - 1) // size
    return [minimum(size * (part + 1), whole) for part in range(unrollable(count))]


def _position(given: Value | None, count: int, last: int) -> int:
    position = last if given is None else int(given.dims()[0])
    require(-count <= position <= last and last >= 0, f"position {position} is outside a sequence of {count}")
    return position + count if position < 0 else position
