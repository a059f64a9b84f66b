"""The user's own inputs: reading them, and checking that they fit the model."""

from __future__ import annotations

import io
import os
import re
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import onnx

from legalize._errors import LegalizeError
from legalize._schemas import is_float
from legalize.executor.registry import Array
from legalize.io.tensors import read_tensor
from legalize.ir.graph import Value
from legalize.ir.sizes import Size

Inputs: TypeAlias = Mapping[str, Any] | str | os.PathLike[str]


def read_arrays(source: Inputs, inputs: Sequence[Value]) -> Mapping[str, Any]:
    """By name, as they are."""
    if not isinstance(source, Mapping | str | os.PathLike):
        raise LegalizeError(
            f"inputs must be a mapping from names to arrays, or a path, not {type(source).__name__}"
        )
    return source if isinstance(source, Mapping) else _read_files(Path(source), inputs)


def read_inputs(source: Inputs, inputs: Sequence[Value]) -> tuple[dict[Value, Any], dict[str, int]]:
    """The array for each input, and the number that each symbolic size has in them."""
    arrays = read_arrays(source, inputs)
    names = [value.name for value in inputs]
    if missing := [name for name in names if name not in arrays]:
        raise LegalizeError(
            f"the inputs lack '{missing[0]}': they have {list(arrays)}, and the model takes {names}"
        )
    if extra := [name for name in arrays if name not in names]:
        raise LegalizeError(f"the model has no input '{extra[0]}': it takes {names}")
    sizes: dict[str, int] = {}
    return {value: _fitted(arrays[value.name], value, sizes) for value in inputs}, sizes


def npz_bytes(arrays: Mapping[str, Array]) -> bytes:
    """`np.savez` takes names as keywords, and so chokes on an input called `file`."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(
                    member, array.astype(str) if array.dtype.kind == "O" else array, allow_pickle=False
                )
    return buffer.getvalue()


def _fitted(given: Any, value: Value, sizes: dict[str, int]) -> Any:
    if value.container is not None:
        return given
    try:
        array = np.asarray(given)
    except (ValueError, TypeError, RuntimeError) as error:
        raise LegalizeError(f"input '{value.name}' is not an array: {error}") from error
    if array.dtype != value.dtype:
        is_text = value.dtype.kind == "O" and array.dtype.kind in "US"
        is_lossless = array.dtype.kind in "iub" and np.array_equal(array.astype(value.dtype), array)
        if not (is_text or is_lossless or (is_float(array.dtype) and is_float(value.dtype))):
            raise LegalizeError(f"input '{value.name}' is {array.dtype}, but the model takes {value.dtype}")
        with np.errstate(over="ignore"):
            converted = array.astype(value.dtype)
        if is_float(array.dtype) and np.any(np.isfinite(array) & ~np.isfinite(converted)):
            raise LegalizeError(f"input '{value.name}' has values that {value.dtype} cannot hold")
        array = converted
    if value.known_shape is not None:
        pairs = zip(value.shape, array.shape, strict=False)
        wanted = tuple(
            sizes.setdefault(str(dim), size) if isinstance(dim, Size) else dim for dim, size in pairs
        )
        if wanted != array.shape or value.rank != array.ndim:
            raise LegalizeError(
                f"input '{value.name}' has shape {list(array.shape)}, but the model takes {list(value.shape)}"
            )
    return array


def _read_files(path: Path, inputs: Sequence[Value]) -> dict[str, Array]:
    try:
        if path.is_dir():
            return _read_test_data_set(path, inputs)
        with path.open("rb") as file:
            if file.read(2) not in (b"PK", b"\x93N"):
                hint = f". Did you mean {path.parent}?" if path.name == "input_0.pb" else ""
                raise ValueError(f"it is neither an .npz file nor a test_data_set folder{hint}")
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {value.name: loaded for value in inputs[:1]}
        with loaded:
            return dict(loaded)
    except Exception as error:  # zipfile and NumPy raise a dozen kinds for a damaged file
        raise LegalizeError(
            f"cannot read inputs from {path}: {getattr(error, 'strerror', None) or error}"
        ) from error


def _read_test_data_set(folder: Path, inputs: Sequence[Value]) -> dict[str, Array]:
    numbered = {
        int(found[1]): path
        for path in folder.iterdir()
        if (found := re.fullmatch(r"input_(\d+)\.pb", path.name))
    }
    if len(numbered) != len(inputs):
        inner = "".join(f". Did you mean {path}?" for path in sorted(folder.glob("test_data_set_*"))[:1])
        raise ValueError(f"it has {len(numbered)} input_N.pb files, and the model takes {len(inputs)}{inner}")
    tensors = [onnx.TensorProto.FromString(numbered[number].read_bytes()) for number in sorted(numbered)]
    names = [value.name for value in inputs]
    if {tensor.name for tensor in tensors} == set(names):
        names = [tensor.name for tensor in tensors]
    return dict(zip(names, map(read_tensor, tensors), strict=True))
