"""Arrays that are views of a mapped file. They take memory only for the pages that have been read."""

from __future__ import annotations

import mmap
from typing import Any

import numpy as np

from legalize.executor.registry import Array

BLOCK_BYTES = 64 * 2**20


def mapping_of(array: Any) -> mmap.mmap | None:
    while isinstance(array, np.ndarray | memoryview):
        array = array.base if isinstance(array, np.ndarray) else array.obj
    return array if isinstance(array, mmap.mmap) else None


def product(rows: Array, matrix: Array) -> Array:
    """`rows @ matrix`. A huge mapped matrix is read block by block, and each block's pages are given back."""
    mapping = mapping_of(matrix) if matrix.nbytes > 2 * BLOCK_BYTES else None
    if mapping is None or not hasattr(mmap, "MADV_DONTNEED") or rows.shape[1] != len(matrix):
        return np.asarray(np.matmul(rows, matrix))
    result = np.zeros((len(rows), matrix.shape[1]), np.result_type(rows, matrix))
    axis = int(matrix.strides[1] > matrix.strides[0])  # the one along which blocks are contiguous
    step = max(matrix.shape[axis] * BLOCK_BYTES // matrix.nbytes, 1)
    for start in range(0, matrix.shape[axis], step):
        block = slice(start, start + step)
        if axis:
            result[:, block] = rows @ matrix[:, block]
        else:
            result += rows[:, block] @ matrix[block]
        mapping.madvise(mmap.MADV_DONTNEED)
    return result
