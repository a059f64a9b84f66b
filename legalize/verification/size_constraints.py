"""What a model's symbolic sizes must satisfy for it to run: read from its nodes, and from the sizes' names."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from legalize.analysis.shape_rules import BROADCASTING_OPS
from legalize.ir.decline import Decline
from legalize.ir.graph import Graph, Node
from legalize.ir.sizes import Dim, Shape, Size, evaluate, leaves, product
from legalize.verification.contrib_inputs import contrib_relations

Relation = Callable[[Any, Any], Any]
_LONGEST_NAME = 200
_ARITHMETIC: dict[object, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.true_divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.USub: np.negative,
    **dict.fromkeys(("floor", "int"), np.floor),
    **dict.fromkeys(("ceil", "ceiling", "ceiltoint"), np.ceil),
    "min": np.minimum,
    "max": np.maximum,
}


@dataclass(frozen=True, eq=False)
class Constraint:
    symbols: tuple[str, ...]
    holds: Callable[[Mapping[str, Any]], Any]
    """Takes a number for each symbol, or arrays of them to try many at once."""


def constraints_of(graph: Graph) -> list[Constraint]:
    """Subgraphs are left out: a branch may be meant for other sizes than the ones at hand."""
    names = [str(dim) for value in graph.inputs for dim in value.known_shape or () if isinstance(dim, Size)]
    if not names:
        return []
    relations: dict[tuple[Relation, Dim, Dim], None] = {}
    for node in graph.nodes:
        with suppress(Decline, IndexError):  # an invalid node, which running it will report
            relations.update(dict.fromkeys((contrib_relations if node.is_foreign else _relations)(node)))
        for value in node.outputs:
            relations.update(dict.fromkeys((operator.gt, dim, 0) for dim in value.known_shape or ()))
    found = [*map(_named_formula, dict.fromkeys(names)), *(relating(*each) for each in relations)]
    return [each for each in found if each is not None]


def relating(relation: Relation, a: Dim, b: Dim) -> Constraint | None:
    """None if the sizes of the inputs have no say in it, or not the only one."""
    atoms = [*leaves(a), *leaves(b)]
    if a == b or not atoms or any(atom.kind != "input" for atom in atoms):
        return None
    symbols = tuple(dict.fromkeys(atom.name for atom in atoms))
    return Constraint(symbols, lambda sizes: relation(evaluate(a, sizes), evaluate(b, sizes)))


def _broadcasts(a: Any, b: Any) -> Any:
    return (a == b) | (a == 1) | (b == 1)


def _relations(node: Node) -> Iterator[tuple[Relation, Dim, Dim]]:
    """Inference takes these for granted when it meets symbolic sizes."""
    if not node.inputs:
        return
    shapes = [value.shape if value.name else () for value in node.inputs]
    first, result = shapes[0], node.output
    if node.op in BROADCASTING_OPS and node.version >= 7:
        yield from _aligned(_broadcasts, shapes)
    elif node.op == "Expand":
        yield from _aligned(_broadcasts, [first, tuple(node.inputs[1].dims())])
    elif node.op in ("MatMul", "MatMulInteger"):
        yield operator.eq, first[-1], shapes[1][-2:][0]
        yield from _aligned(_broadcasts, [first[:-2], shapes[1][:-2]])
    elif node.op == "Gemm":
        yield operator.eq, first[not node.attr("transA")], shapes[1][bool(node.attr("transB"))]
    elif node.op == "Concat":
        axis = node.axis(1)
        yield from _aligned(operator.eq, [(*shape[:axis], *shape[axis + 1 :]) for shape in shapes])
    elif node.op == "Split":
        yield operator.eq, first[node.axis()], sum(value.shape[node.axis()] for value in node.outputs)
    elif node.op in ("Reshape", "Squeeze", "SpaceToDepth", "DepthToSpace"):
        yield operator.eq, product(first), product(result.shape)
    elif node.op == "Conv":
        yield operator.eq, first[1], shapes[1][1] * node.attr("group")
    elif node.op == "TopK":
        yield operator.ge, first[node.axis(-1)], result.shape[node.axis(-1)]
    elif node.op in ("Gather", "GatherElements", "Scatter", "ScatterElements"):
        axis = node.axis()
        if node.op != "Gather":
            pairs = enumerate(zip(first, shapes[1], strict=False))
            yield from ((operator.ge, *pair) for other, pair in pairs if other != axis)
        if node.inputs[1].is_constant and (indices := node.inputs[1].array()).size:
            yield operator.ge, first[axis], max(int(indices.max()) + 1, -int(indices.min()))


def _aligned(relation: Relation, shapes: Iterable[Shape]) -> Iterator[tuple[Relation, Dim, Dim]]:
    for one, other in combinations(dict.fromkeys(shapes), 2):
        yield from ((relation, a, b) for a, b in zip(one[::-1], other[::-1], strict=False))


def _named_formula(name: str) -> Constraint | None:
    """A size called `past + sequence` or `32*h` is meant to be that."""
    try:
        formula = ast.parse(name.strip()[:_LONGEST_NAME], mode="eval").body
        functions = {each.func for each in ast.walk(formula) if isinstance(each, ast.Call)}
        parts = [
            each.id for each in ast.walk(formula) if isinstance(each, ast.Name) and each not in functions
        ]
        _calculate(formula, dict.fromkeys(parts, 1))
    except (SyntaxError, ValueError, KeyError, TypeError, OverflowError):
        return None
    if not parts or isinstance(formula, ast.Name):
        return None
    return Constraint((name, *dict.fromkeys(parts)), lambda sizes: sizes[name] == _calculate(formula, sizes))


def _calculate(formula: ast.expr, sizes: Mapping[str, Any]) -> Any:
    match formula:
        case ast.Constant(value=int() | float() as number):
            return float(number)
        case ast.Name(id=name):
            return sizes[name]
        case ast.BinOp(left=left, op=sign, right=right):
            function, operands = _ARITHMETIC[type(sign)], [left, right]
        case ast.UnaryOp(op=negation, operand=operand):
            function, operands = _ARITHMETIC[type(negation)], [operand]
        case ast.Call(func=ast.Name(id=name), args=operands):
            function = _ARITHMETIC[name.lower()]
        case _:
            raise ValueError("it is no arithmetic")
    with np.errstate(all="ignore"):
        return function(*(_calculate(each, sizes) for each in operands))
