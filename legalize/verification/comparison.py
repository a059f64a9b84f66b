"""Comparing results, and what a comparison may claim."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from legalize._backports import StrEnum
from legalize._errors import LegalizeError
from legalize._schemas import DType, is_float
from legalize.executor.registry import Array

DEFAULT_RTOL = 1e-4
_MASK_MAGNITUDES = (1e4, 1e9, 1e30)
_SCALE_SAMPLE = 4096
_ULPS = 8
_BLOCK = 2**18


class Verdict(StrEnum):
    """From best to worst."""

    MATCHED = "matched"
    INCONCLUSIVE = "inconclusive"
    NOT_RUN = "not run"
    MISMATCHED = "mismatched"


_SEVERITY = {verdict: rank for rank, verdict in enumerate(Verdict)}


@dataclass(frozen=True)
class Comparison:
    """The outcome of comparing two computations on sample inputs. It is true only if they matched."""

    verdict: Verdict
    largest_error: float = 0.0
    """The largest absolute difference."""
    detail: str = ""

    def __bool__(self) -> bool:
        return self.verdict is Verdict.MATCHED


MATCHED = Comparison(Verdict.MATCHED)


def worst(comparisons: Iterable[Comparison]) -> Comparison:
    """The verdict on several things that must all be right."""
    comparisons = list(comparisons) or [MATCHED]
    if len(comparisons) == 1:
        return comparisons[0]
    chosen = max(comparisons, key=lambda each: _SEVERITY[each.verdict])
    return Comparison(chosen.verdict, max(each.largest_error for each in comparisons), chosen.detail)


def over_samples(comparisons: Iterable[Comparison]) -> Comparison:
    """The verdict on one thing tried several times: a sample that showed nothing takes nothing away."""
    comparisons = list(comparisons)
    return worst(
        [each for each in comparisons if each.verdict in (Verdict.MATCHED, Verdict.MISMATCHED)] or comparisons
    )


@dataclass(frozen=True)
class Tolerance:
    """An element may be off by `atol + rtol * (|expected| + scale)`, the scale being the tensor's typical size."""

    rtol: float = DEFAULT_RTOL
    atol: float = 0.0
    symmetric: bool = False
    """Whether a NaN must be met by a NaN. Otherwise the result need only match where the original is defined."""

    def for_precision_of(self, dtypes: Iterable[DType | None]) -> Tolerance:
        """A result is no more precise than the narrowest float that it was computed through."""
        coarsest = max(
            (_epsilon(dtype) for dtype in set(dtypes) if dtype is not None and is_float(dtype)), default=0
        )
        return replace(self, rtol=_ULPS * coarsest) if _ULPS * coarsest > self.rtol else self

    def compare(self, expected: Any, actual: Any, name: str, slack: Array | float = 0.0) -> Comparison:
        if isinstance(expected, np.ndarray) and isinstance(actual, np.ndarray):
            return self._compare_arrays(expected, actual, name, slack)
        if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
            return worst(self.compare(a, b, name) for a, b in zip(expected, actual, strict=True))
        return (
            MATCHED
            if expected is None and actual is None
            else _mismatch(f"'{name}' is of another kind or length")
        )

    def _compare_arrays(self, expected: Array, actual: Array, name: str, slack: Array | float) -> Comparison:
        if expected.shape != actual.shape or expected.dtype != actual.dtype:
            found, wanted = (f"{each.dtype}{list(each.shape)}" for each in (actual, expected))
            return _mismatch(f"'{name}' is {found}, not {wanted}")
        if is_identical(expected, actual):
            return MATCHED
        expected, actual = expected.reshape(-1), actual.reshape(-1)
        inexact = is_float(expected.dtype)
        rtol = max(self.rtol, _ULPS * _epsilon(expected.dtype)) if inexact else 0.0
        floor = self.atol + rtol * typical_size(expected) + _underflow(expected.dtype) if inexact else 0.0
        slacks = np.broadcast_to(np.ravel(slack).astype(np.float64), expected.shape)
        largest, defined = 0.0, False
        for start in range(0, expected.size, _BLOCK):
            want, got, extra = (each[start : start + _BLOCK] for each in (expected, actual, slacks))
            if inexact:
                error, wrong, any_defined = self._compare_floats(want, got, rtol, floor + extra)
            else:
                wrong, any_defined = want != got, True
                error = _integer_error(want[wrong], got[wrong])
            largest, defined = max(largest, error), defined or any_defined
            if wrong.any():
                first = int(wrong.argmax())
                detail = f"'{name}' has {got[first]} in place of {want[first]} at flat index {start + first}"
                return Comparison(Verdict.MISMATCHED, largest, detail)
        return (
            Comparison(Verdict.MATCHED, largest)
            if defined
            else Comparison(Verdict.INCONCLUSIVE, 0, f"'{name}' is all NaN")
        )

    def _compare_floats(
        self, want: Array, got: Array, rtol: float, floor: Array
    ) -> tuple[float, Array, bool]:
        if want.dtype.itemsize < 4:
            want, got = want.astype(np.float32), got.astype(np.float32)
        with np.errstate(all="ignore"):
            error, magnitude = np.abs(want - got), np.abs(want)
            close = (error <= rtol * magnitude + floor) & (magnitude < np.inf)
        undefined = np.isnan(want)
        excused = undefined & np.isnan(got) if self.symmetric else undefined
        wrong = ~(close | excused | (want == got))
        counted = wrong | (close & (magnitude < _MASK_MAGNITUDES[-1]))
        largest = float(np.max(error, where=counted, initial=0))
        return math.inf if math.isnan(largest) else largest, wrong, not undefined.all()


def is_identical(expected: Any, actual: Any) -> bool:
    """Whether they are two arrays that no tolerance is needed for."""
    if not (isinstance(expected, np.ndarray) and isinstance(actual, np.ndarray)):
        return False
    is_alike = expected.shape == actual.shape and expected.dtype == actual.dtype
    return expected is actual or (is_alike and not np.count_nonzero(expected != actual))


def typical_size(array: Array) -> float:
    """The mean magnitude, leaving out mask values such as -10000 and -3.4e38 so that they excuse nothing."""
    flat = array.reshape(-1)
    with np.errstate(invalid="ignore"):
        magnitudes = np.abs(flat[:: max(flat.size // _SCALE_SAMPLE, 1) | 1].astype(np.float64))
    for ceiling in _MASK_MAGNITUDES:
        ordinary = magnitudes[magnitudes < ceiling * 0.9]
        if ordinary.size > magnitudes.size // 50:
            return float(ordinary.mean())
    return 0.0


def least_scale(results: Iterable[Sequence[Any]]) -> float:
    """The typical size of the smallest float output, over several runs. A run without results does not count."""
    outputs = zip(*filter(None, results), strict=True)
    sizes = [
        [typical_size(each) for each in runs if is_float(getattr(each, "dtype", None))] for runs in outputs
    ]
    return min((sum(each) / len(each) for each in sizes if each), default=0.0)


def _integer_error(want: Array, got: Array) -> float:
    if want.dtype.kind == "O":
        return float(want.size > 0)
    return float(np.abs(want.astype(np.float64) - got.astype(np.float64)).max(initial=0))


def _epsilon(dtype: DType) -> float:
    if dtype.itemsize >= 4:
        return 0.0
    return 2.0**-10 if dtype == np.float16 else 2.0**-7


def _underflow(dtype: DType) -> float:
    """Below the smallest normal number, a float has no relative precision."""
    if dtype == np.float16:
        return float(np.finfo(dtype).smallest_subnormal)  # its normal range ends too early to excuse it all
    return float(np.finfo(np.float64 if dtype == np.float64 else np.float32).tiny)


def _mismatch(detail: str) -> Comparison:
    return Comparison(Verdict.MISMATCHED, math.inf, detail)


def checked_tolerance(rtol: float, atol: float, seed: int, symmetric: bool = False) -> Tolerance:
    """From the user's options for sampling. Raises LegalizeError."""
    for name, number in (("rtol", rtol), ("atol", atol)):
        if not isinstance(number, Real) or not 0 <= float(number) < math.inf:
            raise LegalizeError(f"{name} must be a number from 0 up, not {number!r}")
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise LegalizeError(f"seed must be a whole number from 0 up, not {seed!r}")
    return Tolerance(rtol, atol, symmetric)
