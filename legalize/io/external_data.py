"""Finding a model's external data, without ever reading outside its folder."""

from __future__ import annotations

import ntpath
import os
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

import onnx
from onnx import TensorProto

from legalize._errors import InvalidModelError
from legalize.io.file_kinds import LFS_POINTER
from legalize.io.tensors import element_type
from legalize.io.weights import SMALL_BYTES, OpenFile, Stored, Weight

_FILES_TO_HOLD = 16
"""Exporters write a large model as one file per tensor, which can be more than a process may hold open."""


class ExternalData:
    def __init__(self, model_path: Path | None) -> None:
        self._model_path = model_path
        self._files: dict[str, OpenFile] = {}
        self.repairs: list[str] = []

    @property
    def files(self) -> list[OpenFile]:
        return list(self._files.values())

    def detach(self, model: onnx.ModelProto) -> dict[int, Weight]:
        """Leave no external reference in the model. Large initializers are returned, the rest is read in."""
        weights: dict[int, Weight] = {}
        for index, tensor in enumerate(model.graph.initializer):
            if tensor.data_location == TensorProto.EXTERNAL:
                weights[index] = self._take(tensor)
                if weights[index].stored_bytes <= SMALL_BYTES:
                    tensor.raw_data = b"".join(weights.pop(index).chunks())
        bodies: list[onnx.GraphProto | onnx.FunctionProto] = [model.graph, *model.functions]
        for body in bodies:
            for tensor in nested_tensors(body):
                if tensor.data_location == TensorProto.EXTERNAL:
                    tensor.raw_data = b"".join(self._take(tensor).chunks())
        return weights

    def _take(self, tensor: TensorProto) -> Weight:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = entries.get("location", "")
        if location not in self._files:
            self._files[location] = self._open(location, tensor.name)
        file = self._files[location]
        try:
            offset, length = (
                int(entries.get("offset", 0)),
                int(entries["length"]) if "length" in entries else None,
            )
            if offset < 0:
                raise ValueError(offset)
        except ValueError:
            raise InvalidModelError(
                f"the external data of '{tensor.name}' has a bad offset or length"
            ) from None
        weight = checked_weight(tensor, file, offset, length)
        if offset + weight.stored_bytes > file.size:
            raise InvalidModelError(
                f"external data file {file.path} is too short: '{tensor.name}' ends at byte "
                f"{offset + weight.stored_bytes}, but the file has {file.size}"
            )
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")
        tensor.raw_data = b""
        return weight

    def _open(self, location: str, tensor_name: str) -> OpenFile:
        if self._model_path is None:
            raise InvalidModelError(f"'{tensor_name}' has external data, so pass the model's path to find it")
        # A model may be a link to one that has its data beside it. In a Hugging Face cache, the model and
        # its data are both links into one folder of blobs.
        folders = [Path(os.path.realpath(self._model_path.parent)), self._model_path.resolve().parent]
        written = PureWindowsPath(location)
        leads_out = written.root or PureWindowsPath(ntpath.normpath(location)).parts[:1] == ("..",)
        if (written.drive or ".." in written.parts) and not self.repairs:
            self.repairs.append(
                f"the external data's location '{location}' is not a plain relative path; "
                "it was found inside the model's folder"
            )
        for folder in folders:
            real = Path(os.path.realpath(folder / location))
            if leads_out or not any(map(real.is_relative_to, folders)):
                raise InvalidModelError(
                    f"the external data of '{tensor_name}' points outside the model's folder, to '{location}'. "
                    "It was not read. Put the data file beside the model"
                )
            if real.is_file():
                file = OpenFile(real, held=len(self._files) < _FILES_TO_HOLD)
                if file.view(0, min(file.size, len(LFS_POINTER))) == LFS_POINTER:
                    raise InvalidModelError(
                        f"external data file {real} is a Git LFS pointer. Run `git lfs pull`"
                    )
                return file
        path = self._model_path.parent / location
        raise InvalidModelError(f"external data file {path} is missing. It holds '{tensor_name}'")


def checked_weight(tensor: TensorProto, source: OpenFile | bytes, offset: int, length: int | None) -> Weight:
    """The tensor's raw data, once its length is seen to fit its type and shape."""
    if element_type(tensor.data_type, tensor.name).kind == "O":
        raise InvalidModelError(f"tensor '{tensor.name}' has raw data of element type {tensor.data_type}")
    weight = Stored(tensor, source, offset)
    if min(tensor.dims, default=0) < 0 or length not in (None, weight.stored_bytes):
        raise InvalidModelError(
            f"tensor '{tensor.name}' has {length} bytes of data, which do not fit its shape {list(tensor.dims)}"
        )
    return weight


def nested_tensors(body: onnx.GraphProto | onnx.FunctionProto) -> Iterator[TensorProto]:
    if isinstance(body, onnx.GraphProto):
        yield from body.initializer
        for sparse in body.sparse_initializer:
            yield from (sparse.values, sparse.indices)
    for node in body.node:
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.TENSOR:
                yield attribute.t
            elif attribute.type == onnx.AttributeProto.GRAPH:
                yield from nested_tensors(attribute.g)
