"""The passes, in their phases. This is the one module outside passes/ that imports it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from legalize._errors import LegalizeError
from legalize._released_names import SUCCESSORS
from legalize._spelling import nearest
from legalize.passes.contrib import (
    classical,
    experimental,
    fused,
    fused_attention,
    fused_normalization,
    group_query_attention,
    quantized,
    quantized_products,
)
from legalize.passes.control_flow import branches, loops, recurrent, recurrent_cells, sequences
from legalize.passes.dtypes import casts, dequantization, integer_casts, quantization, widening
from legalize.passes.elementwise import (
    activations,
    arithmetic,
    bitwise,
    comparisons,
    elementary,
    exponentials,
    extremes,
    pow,
    prelu,
    random,
    rectifiers,
    rounding,
    series,
    softmax_guard,
    thresholds,
    where,
)
from legalize.passes.generic import (
    attributes,
    axes,
    barriers,
    broadcast,
    empty,
    folding,
    functions,
    opset,
    ranks,
)
from legalize.passes.linalg import attention, determinant, einsum, matmul, products, signal
from legalize.passes.quirks import (
    axis_scaling,
    control_flow,
    converters,
    dense,
    dtype_pinning,
    float_storage,
    fusion_barriers,
    low_rank,
    many_axes,
    matrix_batches,
    movement,
    overflow,
    scalars,
    statistics,
    storage,
    symbolic_sizes,
    transposes,
)
from legalize.passes.reduction import (
    cumulative,
    losses,
    normalization,
    pooled,
    ranking,
    reductions,
    softmax,
    substitutes,
    suppression,
)
from legalize.passes.spatial import (
    convolution,
    convolution_groups,
    convolution_kernels,
    global_pooling,
    large_pools,
    pooling,
    resize,
    resize_versions,
    sampling,
    transposed_convolution,
    window_geometry,
    window_ranks,
)
from legalize.passes.tensor import (
    expansion,
    gather,
    masked_assignment,
    pad,
    pixel_shuffle,
    progressions,
    reshaping,
    scatter,
    selection,
    slicing,
    splitting,
    strides,
)
from legalize.rewrite.rules import Pass, Rule

# A phase only says when a node gets its turn. Then the rules of all passes compete for it.
_KNOWN_AHEAD = [
    # What is known ahead of the run. It reveals shapes, and makes other work needless.
    folding.PASS,
    empty.PASS,
    sequences.PASS,
    branches.PASS,
    loops.PASS,
    masked_assignment.PASS,
    softmax_guard.PASS,
]
_READERS = [
    # Rules that read how an input was made, while that is still plain: indices, conditions, quantized values.
    dequantization.PASS,
    quantized.PASS,
    quantized_products.PASS,
    gather.PASS,
    scatter.PASS,
    where.PASS,
]
_FAMILIES = [
    # Data movement.
    movement.PASS,
    converters.PASS,
    pad.PASS,
    reshaping.PASS,
    strides.PASS,
    slicing.PASS,
    splitting.PASS,
    progressions.PASS,
    expansion.PASS,
    # Large ops that come apart into many small ones.
    quantization.PASS,
    classical.PASS,
    experimental.PASS,
    fused.PASS,
    fused_attention.PASS,
    fused_normalization.PASS,
    group_query_attention.PASS,
    attention.PASS,
    cumulative.PASS,
    determinant.PASS,
    einsum.PASS,
    losses.PASS,
    random.PASS,
    recurrent.PASS,
    control_flow.PASS,
    signal.PASS,
    suppression.PASS,
    recurrent_cells.PASS,
    # Ops with arithmetic of their own.
    casts.PASS,
    low_rank.PASS,
    axis_scaling.PASS,
    series.PASS,
    window_ranks.PASS,
    convolution_kernels.PASS,
    global_pooling.PASS,
    large_pools.PASS,
    window_geometry.PASS,
    resize_versions.PASS,
    transposed_convolution.PASS,
    convolution_groups.PASS,
    overflow.PASS,
    activations.PASS,
    bitwise.PASS,
    convolution.PASS,
    elementary.PASS,
    exponentials.PASS,
    arithmetic.PASS,
    extremes.PASS,
    products.PASS,
    matrix_batches.PASS,
    matmul.PASS,
    statistics.PASS,
    many_axes.PASS,
    normalization.PASS,
    pixel_shuffle.PASS,
    pooling.PASS,
    pow.PASS,
    prelu.PASS,
    rectifiers.PASS,
    ranking.PASS,
    reductions.PASS,
    resize.PASS,
    rounding.PASS,
    sampling.PASS,
    softmax.PASS,
    dense.PASS,
    pooled.PASS,
    selection.PASS,
]
_ANY_OP = [
    # Faults that any op can have.
    ranks.PASS,
    axes.PASS,
    substitutes.PASS,
    broadcast.PASS,
    widening.PASS,
]
_RESTATING = [
    # After the dtypes, whose rules read a comparison best while it is whole.
    comparisons.PASS,
    thresholds.PASS,
    float_storage.PASS,
    scalars.PASS,
    opset.PASS,
    attributes.PASS,
]
_NEIGHBOURS = [
    # What depends on a node's neighbours, once those are final.
    integer_casts.PASS,
    dtype_pinning.PASS,
    transposes.PASS,  # other rewrites put transposes next to each other
]
_BARRIERS = [
    # Every other rewrite changes who neighbours whom.
    fusion_barriers.PASS,
    symbolic_sizes.PASS,
    barriers.PASS,
]
_FILE = [
    # The last resort, and the form of the file.
    functions.PASS,
    storage.PASS,
]
_PHASES = (_KNOWN_AHEAD, _READERS, _FAMILIES, _ANY_OP, _RESTATING, _NEIGHBOURS, _BARRIERS, _FILE)

PASSES = [replace(each, phase=number) for number, phase in enumerate(_PHASES, 1) for each in phase]


def select_passes(skip: Iterable[str] = (), extra_rules: Sequence[Rule] = ()) -> list[Pass]:
    """The pipeline without the skipped rules or passes, and with the user's own rules ahead of it."""
    if not isinstance(extra_rules, Sequence) or not all(isinstance(each, Rule) for each in extra_rules):
        raise LegalizeError("extra_rules must be a list of functions decorated with @legalize.rule(...)")
    selected = (
        [Pass(extra_rules[0].pass_name, "Your own rules", list(extra_rules)), *PASSES]
        if extra_rules
        else PASSES
    )
    known = [name for each in selected for name in each.names]
    named = [skip] if isinstance(skip, str) else skip
    skipped = {now for name in named if (now := name if name in known else SUCCESSORS.get(name, name))}
    for name in sorted(skipped - set(known)):
        raise LegalizeError(f"there is no rule or pass named '{name}'. {nearest(name, known)}")
    return [each.without(skipped) for each in selected if each.name not in skipped]


def skip_caveats(skip: Iterable[str], extra_rules: Sequence[Rule] = ()) -> list[str]:
    """For the released names that stand for nothing now."""
    own = {each.name for each in extra_rules}
    gone = [name for name in skip if name not in own and SUCCESSORS.get(name, name) is None]
    return [
        f"there is no longer a rule or pass named '{name}', so skipping it has no effect" for name in gone
    ]
