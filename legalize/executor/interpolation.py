"""Which input elements each output of a Resize reads along one axis, and with what weights.

Coordinates are computed in float32, as runtimes do: rounding decides which pixel is the nearest.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from legalize.executor.registry import Array


@dataclass(frozen=True)
class Taps:
    indices: Array
    """Of shape `(outputs, taps)`. Those past an edge stand for the element at that edge."""
    weights: Array
    outside: Array
    """The outputs that take the extrapolation value."""

    def clamped(self, size: int) -> Array:
        return np.clip(self.indices, 0, size - 1)

    def merged(self, size: int) -> tuple[Array, Array]:
        """The nonzero entries of `matrix`: their flat positions and their weights."""
        entries = self.clamped(size) * len(self.indices) + np.arange(len(self.indices))[:, None]
        positions, slots = np.unique(entries.ravel(), return_inverse=True)
        weights = np.bincount(slots, self.weights.ravel(), len(positions))
        return positions[weights != 0], weights[weights != 0]

    def matrix(self, size: int) -> Array:
        """Of shape `(size, outputs)`."""
        matrix = np.zeros((size, len(self.indices)))
        np.put(matrix, *self.merged(size))
        return matrix


@dataclass(frozen=True)
class Method:
    """Resize's attributes. The defaults are the behaviour of Upsample and of Resize before opset 11."""

    mode: str = "nearest"
    coordinate_transformation_mode: str = "asymmetric"
    nearest_mode: str = "legacy"
    """`legacy` is floor when enlarging and ceil when shrinking."""
    cubic_coeff_a: float = -0.75
    exclude_outside: int = 0
    antialias: int = 0

    @property
    def crops(self) -> bool:
        return self.coordinate_transformation_mode == "tf_crop_and_resize"

    @property
    def radius(self) -> int:
        return 2 if self.mode == "cubic" else 1

    def simplified(self, scale: float | None) -> Method:
        """Without the settings that make no difference at this scale, so that methods can be compared."""
        plain = Method(self.mode, self.coordinate_transformation_mode)
        if self.mode != "nearest":
            antialias = self.antialias if scale is None or scale < 1 else 0
            return replace(self, nearest_mode=plain.nearest_mode, antialias=antialias)
        if self.nearest_mode == "legacy" and scale is not None:
            return replace(plain, nearest_mode="ceil" if scale < 1 else "floor")
        return replace(plain, nearest_mode=self.nearest_mode)

    def taps(self, size: int, length: int, scale: float, roi: Sequence[float] = (0, 1)) -> Taps:
        """For an axis of `size` elements that becomes `length` long."""
        centres = self.coordinates(size, length, scale, roi)
        outside = ((centres < 0) | (centres > size - 1)) & self.crops
        if self.mode == "nearest":
            return Taps(
                self._nearest(centres, scale)[:, None].astype(np.int64), np.ones((length, 1)), outside
            )
        sharpness = min(scale, 1) if self.antialias else 1
        reach = math.ceil(self.radius / sharpness)
        indices = np.floor(centres).astype(np.int64)[:, None] + np.arange(1 - reach, reach + 1)
        distances = np.abs(indices - centres[:, None]) * sharpness
        weights = (
            cubic(distances, self.cubic_coeff_a) if self.mode == "cubic" else np.maximum(1 - distances, 0)
        )
        if self.exclude_outside:
            weights = weights * ((indices >= 0) & (indices < size))
        totals = weights.sum(1, keepdims=True)
        return Taps(indices, weights / np.where(totals, totals, 1), outside)

    def coordinates(self, size: int, length: int, scale: float, roi: Sequence[float] = (0, 1)) -> Array:
        """Where in the input each output lies."""
        x, factor = np.arange(length, dtype=np.float32), np.float32(scale)
        start, end = np.array(roi, np.float32)
        match self.coordinate_transformation_mode:
            case "pytorch_half_pixel" | "align_corners" if length == 1:
                return x
            case "half_pixel" | "pytorch_half_pixel":
                return (x + 0.5) / factor - 0.5
            case "half_pixel_symmetric":
                covered = np.float32(length) / (factor * np.float32(size))
                offset = np.float32(size / 2) * (np.float32(1) - covered)
                return np.asarray(offset + (x + 0.5) / factor - 0.5)
            case "tf_half_pixel_for_nn":
                return (x + 0.5) / factor
            case "asymmetric":
                return x / factor
            case "align_corners":
                return x * (size - 1) / (length - 1)
            case "tf_crop_and_resize" if length == 1:
                return np.asarray(x + (start + end) / 2 * (size - 1))
            case "tf_crop_and_resize":
                return np.asarray(start * (size - 1) + x * (end - start) * (size - 1) / (length - 1))
        raise ValueError(f"{self.coordinate_transformation_mode} is no coordinate transformation")

    def _nearest(self, centres: Array, scale: float) -> Array:
        match self.nearest_mode:
            case "round_prefer_floor":
                return np.ceil(centres.astype(np.float64) - 0.5)
            case "round_prefer_ceil":
                return np.floor(centres.astype(np.float64) + 0.5)
        upward = self.nearest_mode == "ceil" or (self.nearest_mode == "legacy" and scale < 1)
        return np.asarray(np.ceil(centres) if upward else np.floor(centres))


def cubic_pieces(a: float) -> tuple[list[float], list[float]]:
    """Keys' kernel as polynomials in the distance, highest power first: up to 1, and from 1 to 2."""
    return [a + 2, -a - 3, 0, 1], [a, -5 * a, 8 * a, -4 * a]


def cubic(distances: Array, a: float) -> Array:
    near, far = (np.polyval(np.array(piece, distances.dtype), distances) for piece in cubic_pieces(a))
    return np.where(distances <= 1, near, np.where(distances < 2, far, 0))


def scaled_length(size: int, scale: float) -> int:
    return math.floor(np.float32(size) * np.float32(scale))


def fit(sizes: Sequence[int], wanted: Sequence[int], policy: str) -> tuple[list[int], list[float]]:
    """The lengths and scales for a Resize that is given sizes."""
    scales = [float(np.float32(new) / np.float32(old or 1)) for old, new in zip(sizes, wanted, strict=True)]
    if policy == "stretch":
        return list(wanted), scales
    common = min(scales) if policy == "not_larger" else max(scales)
    lengths = np.floor(np.array(sizes, np.float32) * common + 0.5)
    return [int(each) for each in lengths], [common] * len(sizes)
