"""Matrix products and determinants."""

from __future__ import annotations

import math

import numpy as np

from legalize.executor import mapped
from legalize.executor.kernels._precision import like, widened
from legalize.executor.registry import Array, kernel


@kernel("MatMul")
def matmul(a: Array, b: Array) -> Array:
    return like(_product(widened(a), widened(b)), a)


def _product(a: Array, b: Array) -> Array:
    if a.ndim >= 2 and b.ndim == 2:  # one BLAS call in place of one per batch entry
        rows = a.reshape(math.prod(a.shape[:-1]), a.shape[-1])
        return mapped.product(rows, b).reshape(*a.shape[:-1], b.shape[1])
    return np.asarray(np.matmul(a, b))


@kernel("Gemm")
def gemm(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    alpha: float,
    beta: float,
    transA: int,
    transB: int,
    broadcast: int = 0,
) -> Array:
    left = a.swapaxes(-1, -2) if transA and a.ndim > 1 else a
    y = _product(widened(left), widened(b.T if transB else b))
    if alpha != 1:
        y = y * alpha
    if c is not None and beta != 0:
        y = y + np.broadcast_to(c if beta == 1 else widened(c) * beta, y.shape)
    return like(y, a)


@kernel("GroupedMatMul")
def grouped_matmul(
    x: Array, weights: Array, groups: Array, bias: Array | None = None, *, transB: int
) -> Array:
    rows, matrices = widened(x), weights.swapaxes(1, 2) if transB else weights
    y = np.zeros((*groups.shape, matrices.shape[2]), rows.dtype)
    for group in np.unique(groups):
        chosen = np.nonzero(groups == group)
        y[chosen] = rows[chosen[0]] @ widened(matrices[group])
    return like(y if bias is None else y + bias[groups], x)


@kernel("Einsum")
def einsum(*operands: Array, equation: str) -> Array:
    y = np.einsum(equation.replace(" ", ""), *map(widened, operands), optimize=len(operands) > 1)
    return like(y, operands[0])


@kernel("Det")
def det(x: Array) -> Array:
    return like(np.linalg.det(widened(x)), x)
