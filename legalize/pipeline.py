"""The passes, in order. This is the one module outside passes/ that imports it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from legalize._errors import LegalizeError
from legalize.passes import (
    activations,
    anchors,
    attention,
    attributes,
    bitwise,
    branches,
    broadcast,
    casts,
    comparisons,
    convolution,
    cumulative,
    dense,
    dequantization,
    determinant,
    dtypes,
    einsum,
    elementary,
    empty,
    expansion,
    extremes,
    folding,
    functions,
    gather,
    image_layers,
    integer_casts,
    loops,
    losses,
    low_rank,
    matmul,
    normalization,
    opset,
    pad,
    padding,
    pixel_shuffle,
    pooling,
    pow,
    powers,
    prelu,
    quantization,
    random,
    ranges,
    ranking,
    recurrent,
    recurrent_cells,
    reductions,
    reshaping,
    resize,
    resize_versions,
    rounding,
    sampling,
    scalars,
    scaling,
    scatter,
    separation,
    sequences,
    signal,
    slicing,
    softmax,
    splitting,
    storage,
    suppression,
    thresholds,
    transposed_convolution,
    transposes,
    where,
)
from legalize.rewrite.rules import Pass, Rule
from legalize.targets.files import nearest

PASSES = [
    # What is known ahead of the run. It reveals shapes, and makes other work needless.
    folding.PASS,
    empty.PASS,
    sequences.PASS,
    branches.PASS,
    loops.PASS,
    # Indexing and data movement.
    gather.PASS,  # before ranges are rewritten, while it is still plain that their elements are not negative
    scatter.PASS,
    pad.PASS,
    reshaping.PASS,
    slicing.PASS,
    splitting.PASS,
    ranges.PASS,
    expansion.PASS,
    # Large ops that come apart into many small ones.
    dequantization.PASS,
    quantization.PASS,
    attention.PASS,
    cumulative.PASS,
    determinant.PASS,
    einsum.PASS,
    losses.PASS,
    random.PASS,
    recurrent.PASS,
    signal.PASS,
    suppression.PASS,
    recurrent_cells.PASS,
    # Ops with arithmetic of their own.
    casts.PASS,
    low_rank.PASS,
    scaling.PASS,  # before the general rules for Min, Max and Clip, which are written in terms of each other
    powers.PASS,  # before the forms that need Sign and Floor, which a target without Sqrt lacks too
    padding.PASS,
    resize_versions.PASS,
    where.PASS,  # before the ops that make its condition are taken apart
    transposed_convolution.PASS,
    activations.PASS,
    bitwise.PASS,
    convolution.PASS,
    elementary.PASS,
    extremes.PASS,
    matmul.PASS,
    normalization.PASS,
    pixel_shuffle.PASS,
    pooling.PASS,
    pow.PASS,
    prelu.PASS,
    ranking.PASS,
    reductions.PASS,
    resize.PASS,
    rounding.PASS,
    sampling.PASS,
    softmax.PASS,
    dense.PASS,
    image_layers.PASS,
    # Faults that any op can have.
    broadcast.PASS,  # after the families, which know cheaper ways for their own ops
    dtypes.PASS,
    comparisons.PASS,  # after the dtypes, whose rules read a comparison best while it is whole
    thresholds.PASS,  # after the comparisons, whose forms are exact for NaN
    scalars.PASS,
    opset.PASS,
    attributes.PASS,
    # What depends on a node's neighbours, once those are final.
    integer_casts.PASS,
    anchors.PASS,
    transposes.PASS,  # other rewrites put transposes next to each other
    separation.PASS,  # last, since every other rewrite changes who neighbours whom
    # The last resort, and the form of the file.
    functions.PASS,
    storage.PASS,
]


def select_passes(skip: Iterable[str] = (), extra_rules: Sequence[Rule] = ()) -> list[Pass]:
    """The pipeline without the skipped rules or passes, and with the user's own rules ahead of it."""
    if not isinstance(extra_rules, Sequence) or not all(isinstance(each, Rule) for each in extra_rules):
        raise LegalizeError("extra_rules must be a list of functions decorated with @legalize.rule(...)")
    selected = (
        [Pass(extra_rules[0].pass_name, "Your own rules", list(extra_rules)), *PASSES]
        if extra_rules
        else PASSES
    )
    skipped = {skip} if isinstance(skip, str) else set(skip)
    known = [name for each in selected for name in each.names]
    for name in sorted(skipped - set(known)):
        raise LegalizeError(f"there is no rule or pass named '{name}'. {nearest(name, known)}")
    return [each.without(skipped) for each in selected if each.name not in skipped]
