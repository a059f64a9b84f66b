"""Fourier transforms as products with a constant matrix, and windows. Complex numbers are a last axis."""

from __future__ import annotations

import numpy as np

from legalize import _ceilings
from legalize.ir.builder import Builder
from legalize.ir.decline import require
from legalize.ir.faults import (
    OPSET,
)
from legalize.ir.graph import Node, Value
from legalize.rewrite.rules import Pass

PASS = Pass("signal", "Write Fourier transforms as matrix products and convolutions")


@PASS.rule("DFT", fixes=OPSET)
def restate_dft_axis(b: Builder, node: Node) -> Value:
    """Write out the axis, whose default changed when it became an input."""
    require(b.model.opset >= 20 or not _is_real_inverse(node))
    options = {name: node.attr(name) for name in ("inverse", "onesided")}
    return b.DFT(node.inputs[0], dft_length=node.input(1), axis=_axis(node), **options)


@PASS.rule("DFT")
def dft_as_matmul(b: Builder, node: Node) -> Value:
    """Multiply the signal by the matrix of the transform."""
    axis = _axis(node)
    x = b.move_axis(node.inputs[0], axis, -2)
    given, parts = int(x.shape[-2]), int(x.shape[-1])
    length = node.number("dft_length", 2 * (given - 1) if _is_real_inverse(node) else given)
    matrix = _fourier_matrix(b, node, given, parts, length)
    flat = b.reshape(x, [*x.shape[:-2], given * parts])
    y = b.MatMul(flat, b.reshape(matrix, [given * parts, matrix.shape[2] * matrix.shape[3]]))
    return b.move_axis(b.reshape(y, [*x.shape[:-2], *matrix.shape[2:]]), -2, axis)


@PASS.rule("STFT")
def stft_as_conv(b: Builder, node: Node) -> Value:
    """Slide the windowed rows of the Fourier matrix over the signal, as a strided convolution."""
    signal, window = b.transpose(node.inputs[0], [0, 2, 1]), node.input("window")
    length = int(window.shape[0] if window else node.number("frame_length", signal.shape[2]))
    matrix = _fourier_matrix(b, node, length, parts := int(signal.shape[1]), length)
    bins = matrix.shape[2]
    filters = b.reshape(b.transpose(matrix, [2, 3, 1, 0]), [2 * bins, parts, length])
    filters = b.Mul(filters, window) if window else filters
    y = b.Conv(signal, filters, kernel_shape=[length], strides=[node.number("frame_step")])
    return b.reshape(b.transpose(y, [0, 2, 1]), [y.shape[0], y.shape[2], bins, 2])


@PASS.rule("HannWindow", "HammingWindow", "BlackmanWindow")
def window_as_cosines(b: Builder, node: Node) -> Value:
    """Add up the window's cosines over a range of angles."""
    coefficients = {
        "HannWindow": (0.5, -0.5),
        "HammingWindow": (node.attr("alpha", 25 / 46), -node.attr("beta", 21 / 46)),
        "BlackmanWindow": (0.42, -0.5, 0.08),
    }[node.op]
    size = b.cast(b.reshape(node.inputs[0], []), np.int64)
    period = b.Sub(b.cast(size, np.float32), 0.0 if node.attr("periodic") else 1.0)
    turns = b.Div(b.cast(b.Range(0, size, 1), np.float32), period)
    y = b.constant(coefficients[0])
    for order, each in enumerate(coefficients[1:], 1):
        y = b.Add(b.Mul(b.Cos(b.Mul(turns, 2 * np.pi * order)), each), y)
    return b.cast(y, node.output.dtype)


def _axis(node: Node) -> int:
    return int(node.number("axis", -2)) % node.inputs[0].rank


def _is_real_inverse(node: Node) -> bool:
    return bool(node.attr("inverse") and node.attr("onesided"))


def _fourier_matrix(b: Builder, node: Node, given: int, parts: int, length: int) -> Value:
    """Of shape `[given, parts, results, their parts]`. Samples beyond the length get zeros."""
    dtype, inverse, real = node.inputs[0].dtype, node.attr("inverse"), _is_real_inverse(node)
    half = length // 2 + 1
    results = half if node.attr("onesided") and not inverse else length
    size = given * parts * results * 16
    require(
        size <= _ceilings.FOLDED_BYTES, f"the matrix of a transform of length {length} would be too large"
    )
    sample = np.arange(given)[:, None]
    matrix = np.exp((2j if inverse else -2j) * np.pi * (sample * np.arange(results) % length) / length)
    matrix *= (sample < (half if real else length)) / (length if inverse else 1)
    if real:  # all but the first and the middle frequency stand for their mirror image too
        matrix *= np.where(2 * sample % length, 2, 1)
    matrix = np.stack([matrix, 1j * matrix][:parts], 1)
    return b.constant(np.stack([matrix.real, matrix.imag][: 1 if real else 2], -1), dtype)
