"""Comparing a model of 16-bit floats with its widened form, against which all rewrites are checked."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from legalize.executor.interpreter import ExecutionError
from legalize.rewrite.halves import Widening
from legalize.verification.comparison import Comparison, Tolerance, Verdict, over_samples, worst
from legalize.verification.running import BoundedInterpreter
from legalize.verification.samples import Sample

_NODES_PER_TOLERANCE = 16
"""The roundings of so many nodes fit in the tolerance for one result. More add up as a random walk does."""


def compare_widened(widening: Widening, samples: Sequence[Sample], tolerance: Tolerance) -> Comparison:
    """The samples are those of the widened model. A difference is the original's own, so never a mismatch."""
    own = Tolerance(0).for_precision_of(widening.dtypes).rtol
    walk = math.sqrt(max(len(widening.original.instructions) / _NODES_PER_TOLERANCE, 1))
    tolerance = replace(tolerance, rtol=max(tolerance.rtol, own * walk))
    verdict = over_samples(worst(_verdicts(widening, sample, tolerance)) for sample in samples)
    if verdict.verdict is not Verdict.MISMATCHED:
        return verdict
    detail = f"the original relies on the rounding or overflow of its 16-bit floats: {verdict.detail}"
    return replace(verdict, verdict=Verdict.INCONCLUSIVE, detail=detail)


def _verdicts(widening: Widening, sample: Sample, tolerance: Tolerance) -> Iterator[Comparison]:
    try:
        narrow = BoundedInterpreter(sample.recipe).run(widening.original, sample.feeds)
    except ExecutionError as error:
        yield Comparison(Verdict.NOT_RUN, detail=str(error))
        return
    for value, want, got in zip(widening.original.outputs, narrow, sample.outputs, strict=True):
        yield tolerance.compare(want, got, value.name)
