"""What the families draw their forms with: operands, and nodes in whatever spelling the opset has."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper

from legalize._schemas import Signature, signature
from legalize.executor.registry import Array
from legalize.probing.probes import Unfit
from legalize.verification import hard_values
from legalize.verification.hard_values import ValueClass

Rungs = Mapping[str, Any]
"""A form: the rung that it takes of each ladder."""

PLAIN = ValueClass("plain values", (), (0.1, 2))
TRUTHS = ValueClass("zeros and ones", (0, 1))
"""Every dtype holds them, so that even a Cast which does nothing is right."""
VALUES = {
    each.name: each
    for each in (
        PLAIN,
        TRUTHS,
        *hard_values.ORDINARY,
        hard_values.MASKS,
        hard_values.INFINITE,
        hard_values.NAN,
    )
}
_SHAPES = ((), (6,), (4, 6), (3, 4, 6), (2, 4, 5, 6), (2, 4, 3, 5, 6), (2, 4, 2, 3, 2, 6))
_MOST_ELEMENTS = 20_000


@dataclass(eq=False)
class Operand:
    name: str
    array: Array
    is_stored: bool


@dataclass
class Sketch:
    op: str
    opset: int
    rungs: Rungs
    growth: int = 0
    """What is added to the symbolic sizes, for the second sample."""
    operands: list[Operand] = field(default_factory=list)
    nodes: list[onnx.NodeProto] = field(default_factory=list)

    def __getitem__(self, ladder: str) -> Any:
        return self.rungs.get(ladder)

    @property
    def rank(self) -> int:
        return int(self["rank"])

    @property
    def shape(self) -> list[int]:
        """That of the first input, unless the op needs another."""
        shape = list(_SHAPES[self.rank])
        axis, size = {"batch of 1": (0, 1), "last of 1": (-1, 1), "wide": (1, 18), "empty": (1, 0)}.get(
            self["sizes"], (None, 0)
        )
        if axis is not None:
            shape[self.axis(axis)] = size
        if self["symbolic"]:
            shape[self.axis(0 if self["symbolic"] == "batch" else -2)] += self.growth
        return shape

    def axis(self, axis: int) -> int:
        """Counted from the front."""
        if not -self.rank <= axis < self.rank:
            raise Unfit
        return axis % self.rank

    def per_axis(self, amounts: int | Sequence[int] | None, count: int) -> Any:
        return None if amounts is None else np.resize(amounts, count).tolist()

    def data(self, shape: Sequence[int] | None = None, dtype: DTypeLike | None = None) -> Operand:
        """An input of the model, with the form's class of values."""
        numbers = self._draw(self["values"], self.shape if shape is None else shape)
        return self.given(numbers, dtype or self["dtype"], is_stored=False)

    def weight(self, shape: Sequence[int]) -> Operand:
        return self.given(self._draw(PLAIN.name, shape), self["dtype"])

    def indices(self, shape: Sequence[int], size: int) -> Operand:
        """Different ones as far as `size` allows, and every other one from the back if the form says so."""
        places = np.resize(np.random.default_rng(len(self.operands)).permutation(size), shape)
        if "negative" in self["index"]:
            places = places - size * (places % 2)
        return self.given(
            places, "int32" if self["index"] == "int32" else "int64", "fed" not in self["index"]
        )

    def given(self, contents: Any, dtype: DTypeLike, is_stored: bool = True) -> Operand:
        array, kind = np.asarray(contents), np.dtype(dtype).kind
        if array.dtype.kind == "f" and kind != "f":
            array = {"b": array > 0, "u": np.abs(np.rint(array)), "i": np.rint(array)}[kind]
        self.operands.append(Operand(f"x{len(self.operands)}", np.asarray(array, dtype), is_stored))
        return self.operands[-1]

    def node(self, *inputs: Operand | None, **arguments: Any) -> str:
        """The op itself. A ladder that has the name of a parameter gives its value, unless `arguments` does."""
        schema = self._schema(self.op)
        names = [name for name in self.rungs if name in schema.attribute_types or name in schema.positions]
        result = self.then(self.op, *inputs, **{n: self[n] for n in names} | arguments)
        operands = {each.name: each for each in self.operands}
        for name, given in zip(input_names(schema), self.nodes[-1].input, strict=False):
            if given in operands and name in (self["fed"], self["stored"]):
                operands[given].is_stored = name == self["stored"]
        return result

    def then(self, op: str, *inputs: Operand | str | None, outputs: int = 1, **arguments: Any) -> str:
        """Any node. Named arguments become attributes or inputs, as the opset has them."""
        schema, placed, attributes = self._schema(op), list(inputs), {}
        for name, content in arguments.items():
            if content is None:
                continue
            if name in schema.attribute_types:
                if content in ((), []):
                    raise Unfit  # the quirks have a probe for that
                attributes[name] = content
            elif (position := schema.positions.get(name)) is not None:
                placed += [None] * (position + 1 - len(placed))
                placed[position] = self._parameter(schema, position, content)
            else:
                raise Unfit
        while placed and placed[-1] is None:
            placed.pop()
        if not schema.schema.min_input <= len(placed) <= schema.schema.max_input:
            raise Unfit
        names = [each.name if isinstance(each, Operand) else each or "" for each in placed]
        made = [f"y{len(self.nodes)}_{position}" for position in range(outputs)]
        if self["results"] == "not the first":
            made[0] = ""
        self.nodes.append(helper.make_node(op, names, made, f"n{len(self.nodes)}", **attributes))
        return made[0]

    def _parameter(self, schema: Signature, position: int, content: Any) -> Operand:
        if isinstance(content, Operand):
            return content
        formal = schema.input(position)
        if position and formal.type_variable == schema.input(0).type_variable and len(formal.dtypes) > 1:
            return self.given(content, self["dtype"])
        return self.given(content, "int64" if np.dtype("int64") in formal.dtypes else "float32")

    def _schema(self, op: str) -> Signature:
        if (schema := signature(op, self.opset)) is None or schema.schema.deprecated:
            raise Unfit
        return schema

    def _draw(self, values: str, shape: Sequence[int]) -> Array:
        if math.prod(shape) > _MOST_ELEMENTS:
            raise Unfit
        return _numbers(values, tuple(shape), len(self.operands))


@lru_cache(1024)
def _numbers(values: str, shape: tuple[int, ...], place: int) -> Array:
    """They depend on the operand's place alone, so that two samples have the same weights."""
    random, count = np.random.default_rng(place), math.prod(shape)
    if count == 1:  # 0 or 1 would hide what the op does with it
        return np.full(shape, (0.75, 2.25, 1.5)[place % 3])
    pool = VALUES[values].numbers(max(count, 2), random)
    return random.choice(pool, shape, replace=count > pool.size)


def input_names(schema: Signature) -> list[str]:
    """By position. A variadic list gets a name for its second member too."""
    names = [each.name for each in schema.inputs]
    return [*names, f"second of {names[-1]}"] if schema.schema.max_input > len(names) else names
