"""Random numbers. ONNX fixes their distribution but not their values, so no two runtimes agree on them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from legalize._schemas import code_of, dtype_of
from legalize.executor.registry import Array, kernel


def _generator(seed: float | None) -> np.random.Generator:
    """Without a seed, a fixed one: the executor gives the same result in every run."""
    return np.random.default_rng(int(np.float32(seed or 0).view(np.uint32)))


@kernel("RandomUniform")
def random_uniform(
    *, shape: Sequence[int], dtype: int, low: float, high: float, seed: float | None = None
) -> Array:
    return np.asarray(low + (high - low) * _generator(seed).random(tuple(shape))).astype(dtype_of(dtype))


@kernel("RandomNormal")
def random_normal(
    *, shape: Sequence[int], dtype: int, mean: float, scale: float, seed: float | None = None
) -> Array:
    return np.asarray(_generator(seed).normal(mean, scale, tuple(shape))).astype(dtype_of(dtype))


@kernel("RandomUniformLike")
def random_uniform_like(
    x: Array, *, low: float, high: float, dtype: int | None = None, seed: float | None = None
) -> Array:
    return random_uniform(shape=x.shape, dtype=dtype or code_of(x.dtype), low=low, high=high, seed=seed)


@kernel("RandomNormalLike")
def random_normal_like(
    x: Array, *, mean: float, scale: float, dtype: int | None = None, seed: float | None = None
) -> Array:
    return random_normal(shape=x.shape, dtype=dtype or code_of(x.dtype), mean=mean, scale=scale, seed=seed)


@kernel("Bernoulli")
def bernoulli(p: Array, *, dtype: int | None = None, seed: float | None = None) -> Array:
    return np.asarray(_generator(seed).random(p.shape) < p).astype(dtype_of(dtype) if dtype else p.dtype)
