"""Fourier transforms, windows and mel filters. Complex numbers are a last axis of size 2."""

from __future__ import annotations

import numpy as np

from legalize._schemas import dtype_of
from legalize.executor.registry import Array, kernel


def _as_complex(x: Array) -> Array:
    x = x.astype(np.float64)
    return x[..., 0] + 1j * x[..., 1] if x.shape[-1] == 2 else x[..., 0]


@kernel("DFT")
def dft(
    x: Array, length: Array | None = None, axis: Array | int | None = None, *, inverse: int, onesided: int
) -> Array:
    along = range(x.ndim)[-2 if axis is None else np.asarray(axis).item()]
    size = None if length is None else length.item()
    if inverse and onesided:
        return np.fft.irfft(_as_complex(x), size, along)[..., None].astype(x.dtype)
    y = (np.fft.ifft if inverse else np.fft.fft)(_as_complex(x), size, along)
    if onesided:
        y = y.take(range(y.shape[along] // 2 + 1), along)
    return np.stack([y.real, y.imag], -1).astype(x.dtype)


@kernel("STFT")
def stft(
    signal: Array, step: Array, window: Array | None = None, length: Array | None = None, *, onesided: int
) -> Array:
    size = len(window) if window is not None else signal.shape[1] if length is None else length.item()
    signal = signal[..., None] if signal.ndim == 2 else signal  # as PyTorch writes a real one
    frames = np.lib.stride_tricks.sliding_window_view(signal, size, 1)[:, :: step.item()].swapaxes(2, 3)
    return dft(frames if window is None else frames * window[:, None], inverse=0, onesided=onesided)


def _cosine_sum(size: Array, periodic: int, output_datatype: int, *coefficients: float) -> Array:
    angles = 2 * np.pi * np.arange(size.item()) / (size.item() - (not periodic))
    window = sum(each * np.cos(order * angles) for order, each in enumerate(coefficients))
    return np.asarray(window).astype(dtype_of(output_datatype))


@kernel("HannWindow")
def hann(size: Array, *, periodic: int, output_datatype: int) -> Array:
    return _cosine_sum(size, periodic, output_datatype, 0.5, -0.5)


@kernel("HammingWindow")
def hamming(
    size: Array, *, periodic: int, output_datatype: int, alpha: float = 25 / 46, beta: float = 21 / 46
) -> Array:
    return _cosine_sum(size, periodic, output_datatype, alpha, -beta)


@kernel("BlackmanWindow")
def blackman(size: Array, *, periodic: int, output_datatype: int) -> Array:
    return _cosine_sum(size, periodic, output_datatype, 0.42, -0.5, 0.08)


@kernel("MelWeightMatrix")
def mel_weights(
    bands: Array, dft_length: Array, rate: Array, lowest: Array, highest: Array, *, output_datatype: int
) -> Array:
    """Triangles whose corners are equally spaced in mels, and rounded down to whole bins."""
    low, high = (np.log1p(edge.item() / 700) for edge in (lowest, highest))
    hertz = 700 * np.expm1(np.linspace(low, high, bands.item() + 2, endpoint=False))
    corners = (dft_length.item() + 1) * hertz // rate.item()
    left, peak, right = corners[:-2], corners[1:-1], corners[2:]
    bins = np.arange(dft_length.item() // 2 + 1)[:, None]
    slopes = np.where(bins < peak, (bins - left) / (peak - left), (right - bins) / (right - peak))
    return np.where(bins == peak, 1, np.maximum(slopes, 0)).astype(dtype_of(output_datatype))
