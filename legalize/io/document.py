"""An ONNX model as it is stored, with its large weights held apart from the proto."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import onnx

from legalize.io.opsets import hide_experimental_ops
from legalize.io.weights import Chunk, OpenFile, Weight
from legalize.io.wire import paste_weights

PROTO_LIMIT = 2**31 - 2**20
"""Protobuf cannot read a message of 2 GiB."""


@dataclass(frozen=True)
class Document:
    skeleton: onnx.ModelProto
    """The model, in which each large initializer has empty raw data."""
    weights: dict[int, Weight] = field(default_factory=dict)
    """That data, by the initializer's index."""
    model_file: OpenFile | None = None
    data_files: Sequence[OpenFile] = ()
    repairs: Sequence[str] = ()
    """What reading had to mend."""

    @property
    def nbytes(self) -> int:
        return self.skeleton.ByteSize() + sum(weight.stored_bytes for weight in self.weights.values())

    @property
    def fits_one_file(self) -> bool:
        return self.nbytes <= PROTO_LIMIT

    def chunks(self) -> Iterator[Chunk]:
        """The serialized model, with one weight in memory at a time."""
        return paste_weights(self.skeleton.SerializeToString(), self.weights)

    def copy_skeleton(self) -> onnx.ModelProto:
        copy = onnx.ModelProto()
        copy.CopyFrom(self.skeleton)
        return copy

    def to_proto(self) -> onnx.ModelProto:
        model = self.copy_skeleton()
        for index, weight in self.weights.items():
            model.graph.initializer[index].raw_data = b"".join(weight.chunks())
        return model

    def checker_complaint(self) -> str:
        """What ONNX's full checker objects to, if anything. It sees the large weights as typed inputs."""
        model = self.copy_skeleton()
        hide_experimental_ops(model)
        graph = model.graph
        listed = {each.name for each in graph.input}
        for index in sorted(self.weights, reverse=True):
            tensor = graph.initializer[index]
            if tensor.name not in listed:
                graph.input.append(
                    onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
                )
            del graph.initializer[index]
        try:
            onnx.checker.check_model(model, full_check=True)
        except (
            onnx.checker.ValidationError,
            onnx.shape_inference.InferenceError,
            ValueError,
            RuntimeError,
        ) as error:
            return " ".join(str(error).split())
        return ""
