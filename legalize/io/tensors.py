"""Decoding tensor protos, whatever state they are in."""

from __future__ import annotations

import math

import numpy as np
import onnx

from legalize import _ceilings
from legalize._errors import InvalidModelError
from legalize._schemas import DTYPES_BY_CODE, INSTALLED_ONNX, DType
from legalize._tensor_protos import to_array
from legalize.executor.registry import Array
from legalize.io.weights import Computed, Weight


def element_type(code: int, owner: str) -> DType:
    if code not in DTYPES_BY_CODE:
        raise InvalidModelError(
            f"'{owner}' has the unknown element type {code}. The file is damaged, or too new for "
            f"{INSTALLED_ONNX} and its ml_dtypes"
        )
    return DTYPES_BY_CODE[code]


def read_tensor(tensor: onnx.TensorProto) -> Array:
    element_type(tensor.data_type, tensor.name)
    try:
        if min(tensor.dims, default=0) < 0 or tensor.data_location == tensor.EXTERNAL:
            raise ValueError("its shape is negative or its data is elsewhere")
        if math.prod(tensor.dims) > 8 * tensor.ByteSize():
            raise ValueError(f"it has too little data for its shape {list(tensor.dims)}")
        return to_array(tensor)
    except (ValueError, TypeError, KeyError, IndexError, OverflowError) as error:
        raise InvalidModelError(f"tensor '{tensor.name}' is damaged: {error}") from error


def densify(sparse: onnx.SparseTensorProto) -> Weight:
    values, indices, shape = read_tensor(sparse.values), read_tensor(sparse.indices), tuple(sparse.dims)
    try:
        if math.prod(shape) * values.itemsize > 4 * _ceilings.FOLDED_BYTES:
            raise ValueError(f"its dense shape {list(shape)} is too large")
        where = np.unravel_index(indices, shape) if indices.ndim == 1 else tuple(indices.T)
        positions = np.ravel_multi_index(where, shape).reshape(values.shape)
    except (ValueError, TypeError) as error:
        raise InvalidModelError(f"sparse tensor '{sparse.values.name}' cannot be read: {error}") from error

    def compute() -> Array:
        dense = np.zeros(shape, values.dtype)
        dense.reshape(-1)[positions] = values
        return dense

    return Computed(values.dtype, shape, compute, depth=1)
