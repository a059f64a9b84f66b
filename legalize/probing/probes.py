"""A probe: a small model, its inputs, and the results that the executor gives."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx
from onnx import helper

from legalize._schemas import code_of, ir_version_of
from legalize.backends.trials import is_serializable
from legalize.executor.interpreter import ExecutionError, Interpreter
from legalize.executor.registry import Array
from legalize.io.reading import read
from legalize.ir.graph import Model
from legalize.ir.loading import load
from legalize.ir.programs import freeze, load_constant
from legalize.verification.samples import Sampler

Feeds = Mapping[str, Array]


class Unfit(Exception):
    """A node cannot be written so: not with these operands, or not in this opset."""


@dataclass(frozen=True)
class Header:
    """What a file says of itself, apart from its graph."""

    opset: int
    newest_ir: int = onnx.IR_VERSION
    lists_initializers: bool = False

    def model(self, graph: onnx.GraphProto) -> onnx.ModelProto:
        ir_version = min(max(ir_version_of(self.opset), 4), self.newest_ir)
        model = helper.make_model(
            graph,
            opset_imports=[helper.make_opsetid("", self.opset)],
            ir_version=3 if self.lists_initializers else ir_version,
        )
        if self.lists_initializers:
            stored = graph.initializer
            model.graph.input.extend(
                helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in stored
            )
        return model


@dataclass(frozen=True, eq=False)
class Probe:
    model: onnx.ModelProto
    samples: Sequence[Feeds]
    expected: Sequence[Sequence[Array]]
    """For each sample, the outputs in order."""

    @cached_property
    def digest(self) -> str:
        arrays = (array.tobytes() for feeds in self.samples for array in feeds.values())
        return hashlib.sha256(b"".join([self.model.SerializeToString(), *arrays])).hexdigest()

    def pinned(self) -> Probe:
        """With the sizes of the first sample."""
        model = deepcopy(self.model)
        arrays = {
            **self.samples[0],
            **{v.name: a for v, a in zip(model.graph.output, self.expected[0], strict=True)},
        }
        for declared in (each for each in (*model.graph.input, *model.graph.output) if each.name in arrays):
            array = arrays[declared.name]
            declared.type.CopyFrom(helper.make_tensor_type_proto(code_of(array.dtype), array.shape))
        del model.graph.value_info[:]
        return Probe(model, self.samples[:1], self.expected[:1])

    @property
    def kind(self) -> tuple[int, int, int]:
        """Probes of one kind can share a model."""
        return self.model.ir_version, self.model.opset_import[0].version, len(self.samples)


def results(model: Model, samples: Sequence[Feeds]) -> list[list[Array]]:
    """Raises ExecutionError."""
    program, inputs = freeze(model.graph), model.graph.inputs
    with np.errstate(all="ignore"):
        return [
            Interpreter(load_constant).run(program, {value: feeds[value.name] for value in inputs})
            for feeds in samples
        ]


def sampled(model: onnx.ModelProto) -> Probe | None:
    """With the verifier's inputs, made positive where they are named `pos*`. None if the executor cannot run it."""
    loaded = load(read(model))
    sampler, count = Sampler(loaded, 0), 1 if all(value.is_static for value in loaded.graph.inputs) else 2
    if not all(map(is_serializable, (*loaded.graph.inputs, *loaded.graph.outputs))):
        return None
    try:
        drawn = [sampler.draw(next(sampler.recipes(number))) for number in range(count)]
        samples = [
            {value.name: _signed(value.name, array) for value, array in feeds.items()} for feeds in drawn
        ]
        return Probe(model, samples, results(loaded, samples))
    except ExecutionError:
        return None


def _signed(name: str, array: Array) -> Array:
    return (
        np.asarray(np.abs(array) + 0.1, array.dtype)
        if name.startswith("pos") and array.dtype.kind == "f"
        else array
    )


def side_by_side(probes: Sequence[Probe]) -> Probe:
    """One model with the inputs and outputs of them all, in their order."""
    if len(probes) == 1:
        return probes[0]
    model, graph = deepcopy(probes[0].model), onnx.GraphProto()
    for number, probe in enumerate(probes):
        graph.MergeFrom(onnx.compose.add_prefix_graph(probe.model.graph, f"p{number}_"))
    model.graph.CopyFrom(graph)
    rounds = range(len(probes[0].samples))
    samples = [
        {f"p{n}_{name}": array for n, probe in enumerate(probes) for name, array in probe.samples[at].items()}
        for at in rounds
    ]
    return Probe(model, samples, [[each for probe in probes for each in probe.expected[at]] for at in rounds])
