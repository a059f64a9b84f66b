"""Growing a valid model node by node. Each proposal is run, and only what runs is kept."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper

from legalize._errors import InvalidModelError
from legalize._schemas import DType, code_of
from legalize._tensor_protos import from_array
from legalize.executor.interpreter import ExecutionError
from legalize.executor.registry import Array
from legalize.io.reading import read
from legalize.ir.loading import load
from legalize.probing.probes import Feeds, Header, Probe, Unfit, results

Size = Any
"""A number, or for a symbolic size the pair of its values."""

SYMBOLS = {"batch": (2, 3), "length": (5, 8), "width": (6, 9)}
"""Each symbolic size, in the two samples."""

_AWKWARD_NAMES = (
    "{}",
    "/model/layer.{}/Out:0",
    "onnx::Add_{}",
    "t {}",
    "tensör_{}",
    "plus{}",
    "{}_output",
    "data{}",
)
_LARGEST_TENSOR = 20_000
_LARGEST_VALUE = 1e3


@dataclass(eq=False)
class Tensor:
    name: str
    arrays: list[Array]
    constant: bool = False

    @property
    def dtype(self) -> DType:
        return self.arrays[0].dtype

    @property
    def rank(self) -> int:
        return self.arrays[0].ndim

    @property
    def shape(self) -> list[Size]:
        return [a if a == b else (a, b) for a, b in zip(*(each.shape for each in self.arrays), strict=True)]

    def fixed(self, axis: int) -> int:
        if not isinstance(self.shape[axis], int):
            raise Unfit
        return int(self.shape[axis])

    def least(self, axis: int) -> int:
        return int(min(each.shape[axis] for each in self.arrays))


class GrowingGraph:
    def __init__(
        self,
        random: Random,
        opset: int,
        symbols: Mapping[str, Size] = SYMBOLS,
        largest_tensor: int = _LARGEST_TENSOR,
    ) -> None:
        self.random, self.opset = random, opset
        self.symbols, self._largest_tensor = symbols, largest_tensor
        self.numbers = np.random.default_rng(random.randrange(2**16))
        self.awkward = random.random() < 0.3
        self.inputs: list[Tensor] = []
        self.nodes: list[onnx.NodeProto] = []
        self.tensors: list[Tensor] = []
        self.constants: list[Tensor] = []
        self._count = 0

    def attempt(self, propose: Callable[..., Tensor], *arguments: Any) -> Tensor | None:
        """What the proposal returns. None, with the graph as it was, if it does not fit."""
        lists: Sequence[list[Any]] = (self.inputs, self.nodes, self.tensors)
        kept = [list(each) for each in lists]
        try:
            return propose(self, *arguments)
        except (Unfit, ValueError):
            for current, earlier in zip(lists, kept, strict=True):
                current[:] = earlier
            return None

    def name(self) -> str:
        self._count += 1
        return (self.random.choice(_AWKWARD_NAMES) if self.awkward else "t{}").format(self._count)

    def values(self, shape: Sequence[int], dtype: DTypeLike, low: Any = None, high: Any = None) -> Array:
        dtype = np.dtype(dtype)
        if dtype.kind == "b":
            return np.asarray(self.numbers.random(shape) < 0.5)
        if dtype.kind in "iu":
            return np.asarray(self.numbers.integers(-6 if low is None else low, high or 7, shape), dtype)
        return np.asarray(
            self.numbers.standard_normal(shape) if low is None else self.numbers.uniform(low, high, shape),
            dtype,
        )

    def input(
        self, shape: Sequence[Size], dtype: DTypeLike = "float32", low: Any = None, high: Any = None
    ) -> Tensor:
        if any(isinstance(size, tuple) and size not in self.symbols.values() for size in shape):
            raise Unfit
        shapes = [[size if isinstance(size, int) else size[sample] for size in shape] for sample in (0, 1)]
        self.inputs.append(Tensor(self.name(), [self.values(each, dtype, low, high) for each in shapes]))
        self.tensors.append(self.inputs[-1])
        return self.inputs[-1]

    def constant(self, contents: Any, dtype: DTypeLike | None = None) -> Tensor:
        array = np.asarray(contents, dtype)
        for known in self.constants:  # exporters share equal constants
            if (
                known.dtype == array.dtype
                and np.array_equal(known.arrays[0], array)
                and self.random.random() < 0.7
            ):
                return known
        self.constants.append(Tensor(self.name(), [array, array], constant=True))
        return self.constants[-1]

    def weight(
        self, shape: Sequence[Size], dtype: DTypeLike = "float32", low: Any = None, high: Any = None
    ) -> Tensor:
        shape = tuple(size if isinstance(size, int) else 1 for size in shape)
        alike = [each for each in self.constants if each.arrays[0].shape == shape and each.dtype == dtype]
        if alike and low is None and self.random.random() < 0.3:
            return self.random.choice(alike)
        return self.constant(self.values(shape, dtype, low, high))

    def pick(self, kinds: str = "f", ranks: Container[int] = range(7)) -> Tensor:
        """A tensor of one of these dtype kinds and ranks, a recent one more likely."""
        fitting = [each for each in self.tensors if each.dtype.kind in kinds and each.rank in ranks]
        if not fitting:
            raise Unfit
        return fitting[-1] if self.random.random() < 0.6 else self.random.choice(fitting)

    def op(self, op: str, *inputs: Tensor | None, **arguments: Any) -> Tensor:
        return self.ops(op, *inputs, **arguments)[0]

    def ops(self, op: str, *given: Tensor | None, outputs: int = 1, **arguments: Any) -> list[Tensor]:
        """Add a node. Named arguments become attributes or inputs, as the opset has them."""
        if not onnx.defs.has(op, self.opset) or (schema := onnx.defs.get_schema(op, self.opset)).deprecated:
            raise Unfit
        inputs, attributes, names = list(given), dict[str, Any](), [formal.name for formal in schema.inputs]
        for name, content in arguments.items():
            if content is None:
                continue
            if name in schema.attributes and not isinstance(content, Tensor):
                if self.opset < 11 and name in ("axis", "axes") and np.min(content) < 0:
                    raise Unfit
                attributes[name] = content
            elif name in names:
                inputs += [None] * (names.index(name) + 1 - len(inputs))
                is_float = np.asarray(content).dtype.kind == "f"
                inputs[names.index(name)] = (
                    content
                    if isinstance(content, Tensor)
                    else self.constant(content, "float32" if is_float else "int64")
                )
            else:
                raise Unfit
        node = helper.make_node(
            op,
            [each.name if each else "" for each in inputs],
            [self.name() for _ in range(outputs)],
            **attributes,
        )
        if self.random.random() < 0.5:
            node.name = self.random.choice(
                [f"{op}_{self._count}", f"/block/{op}_{self._count}", node.output[0]]
            )
        made = [
            Tensor(name, list(arrays))
            for name, *arrays in zip(node.output, *self._try(node, inputs), strict=True)
        ]
        if not all(_is_tame(array, self._largest_tensor) for each in made for array in each.arrays):
            raise Unfit
        self.nodes.append(node)
        self.tensors += made
        return made

    def _try(self, node: onnx.NodeProto, inputs: Sequence[Tensor | None]) -> Sequence[Sequence[Array]]:
        operands = [each for each in dict.fromkeys(inputs) if each]
        live = [each for each in operands if not each.constant]
        declared = [
            helper.make_tensor_value_info(each.name, code_of(each.dtype), [None] * each.rank) for each in live
        ]
        stored = [from_array(each.arrays[0], each.name) for each in operands if each.constant]
        graph = helper.make_graph(
            [node], "g", declared, [onnx.ValueInfoProto(name=name) for name in node.output], stored
        )
        return self.run(Header(self.opset).model(graph), self.samples(live))

    def run(self, model: onnx.ModelProto, samples: Sequence[Feeds]) -> Sequence[Sequence[Array]]:
        """Raises Unfit."""
        try:
            return results(load(read(model)), samples)
        except (InvalidModelError, ExecutionError) as error:
            raise Unfit from error

    def samples(self, inputs: Sequence[Tensor]) -> list[Feeds]:
        return [{each.name: each.arrays[sample] for each in inputs} for sample in (0, 1)]

    def ends(self) -> list[Tensor]:
        """The results that nothing reads."""
        used = {name for node in self.nodes for name in node.input}
        return [each for each in self.tensors if each.name not in used and each not in self.inputs]

    def probe(self, outputs: Sequence[Tensor]) -> Probe:
        """With a second sample only where it has other sizes."""
        model, samples = self.finish(outputs)
        count = 1 if all(isinstance(size, int) for each in self.inputs for size in each.shape) else 2
        return Probe(model, samples[:count], [[each.arrays[at] for each in outputs] for at in range(count)])

    def finish(self, outputs: Sequence[Tensor]) -> tuple[onnx.ModelProto, list[Feeds]]:
        """The model that computes these tensors, and its samples."""
        needed, nodes = {each.name for each in outputs}, list[onnx.NodeProto]()
        for node in reversed(self.nodes):
            if needed & set(node.output):
                nodes.insert(0, node)
                needed.update(node.input)
        inputs = [each for each in self.inputs if each.name in needed]
        symbols = {pair: name for name, pair in self.symbols.items()}
        declared = [
            helper.make_tensor_value_info(
                each.name, code_of(each.dtype), [symbols.get(size, size) for size in each.shape]
            )
            for each in inputs
        ]
        is_static = all(isinstance(size, int) for each in inputs for size in each.shape)
        returned = [
            helper.make_tensor_value_info(
                each.name, code_of(each.dtype), each.arrays[0].shape if is_static else [None] * each.rank
            )
            for each in outputs
        ]
        stored = [from_array(each.arrays[0], each.name) for each in self.constants if each.name in needed]
        if self._count % 4 == 0:
            nodes = [*(helper.make_node("Constant", [], [each.name], value=each) for each in stored), *nodes]
            stored = []
        graph = helper.make_graph(nodes, "g", declared, returned, stored)
        return Header(self.opset).model(graph), self.samples(inputs)


def _is_tame(array: Array, largest: int) -> bool:
    """Neither empty nor huge, and finite: rounding decides too much beyond that."""
    return bool(
        0 < array.size <= largest and array.ndim <= 6 and (np.abs(array.astype(float)) < _LARGEST_VALUE).all()
    )
