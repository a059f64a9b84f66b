"""Ways around the quirks of the ops that move data."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from legalize.analysis.constants import is_random
from legalize.analysis.shape_rules import REDUCING_OPS
from legalize.ir.builder import Builder
from legalize.ir.decline import require
from legalize.ir.faults import OPERATOR
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import padded, product
from legalize.passes.dtypes._typed_zeros import anchored
from legalize.passes.tensor._indices import from_front
from legalize.passes.tensor.pad import pad_every_axis
from legalize.passes.tensor.selection import slice_plainly
from legalize.rewrite.rules import Pass
from legalize.targets.caffe2.indexing import gather_from_nothing
from legalize.targets.common.indexing import negative_axis
from legalize.targets.limit import quirk
from legalize.targets.mxnet.importer import repeated_axis
from legalize.targets.mxnet.reshaping import PASSING_ON, copied_copy, unsorted_axes
from legalize.targets.opencv.expansion import expand_to_columns
from legalize.targets.opencv.wiring import omitted_parameter

PASS = Pass(
    "movement-quirks", "Spell axes, copies, gathers and expansions so that the target reads them right"
)

_MAX_STORED_COPIES = 2**14


@PASS.rule(
    "Flatten",
    "Squeeze",
    "Unsqueeze",
    "Slice",
    "Gather",
    "Scatter",
    "TopK",
    *REDUCING_OPS,
    fixes=(quirk(negative_axis), quirk(unsorted_axes), quirk(repeated_axis)),
)
def count_axes_from_front(b: Builder, node: Node) -> list[Value]:
    """Write axes as numbers from 0 up, each once, in ascending order where their order means nothing."""
    require(node.inputs[0].rank >= 0)  # declines if it is unknown
    return b.like(node)


@PASS.rule("Slice", "Pad", fixes=quirk(omitted_parameter))
def close_gap_in_parameters(b: Builder, node: Node) -> Value | Sequence[Value | None]:
    """Write the axes of a Slice, and do without those of a Pad, so that no input is omitted before another."""
    return (slice_plainly if node.op == "Slice" else pad_every_axis)(b, node)


@PASS.rule(*PASSING_ON, fixes=quirk(copied_copy))
def copy_from_source(b: Builder, node: Node) -> list[Value]:
    """Read what the copies before it read."""
    x = node.inputs[0]
    while (earlier := x.producer) is not None and earlier.op in PASSING_ON:
        require(x is earlier.output and not is_random(earlier))
        x = earlier.inputs[0]
    return b.like(node, x)


@PASS.rule("Gather", fixes=quirk(gather_from_nothing))
def gather_with_spare_row(b: Builder, node: Node) -> Value:
    """Append a row that no index refers to, so that there always is one."""
    x, indices = node.inputs
    spare = b.Expand(b.constant(0, x.dtype), b.sizes([1, *x.shape[1:]]))
    return b.Gather(b.Concat(x, spare, axis=0), from_front(b, indices, x.shape[0]))


@PASS.rule("Expand", fixes=quirk(expand_to_columns))
def expand_without_last_axis(b: Builder, node: Node) -> Value:
    """Leave out a last axis of size 1, and put it back afterwards."""
    x, shape = node.inputs[0], node.output.shape
    require(len(shape) > 2)
    return b.reshape(
        b.Expand(b.reshape(x, padded(x.shape, len(shape))[:-1]), shape=b.sizes(shape[:-1])), shape
    )


@PASS.rule("Expand")
def expand_at_run_time(b: Builder, node: Node) -> Value:
    """Add a computed zero to a constant first, so that its many copies need not be stored."""
    (x, sizes), result = node.inputs, node.output
    require(OPERATOR in b.faults and result.is_constant and result.dtype == np.float32)
    require(product(result.static_shape) > _MAX_STORED_COPIES)
    require(
        not any(user.op in ("Conv", "ConvTranspose") and user.inputs[1] is result for user in result.users)
    )
    return b.Expand(anchored(b, x), sizes)
