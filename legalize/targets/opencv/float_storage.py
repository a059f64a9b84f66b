"""OpenCV holds every computed tensor as float32, and its Cast does nothing.

Such a Cast is still right where the numbers are provably those that it would make.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from legalize._schemas import is_float
from legalize.analysis.facts import ROUNDING_OFFSET, is_provable, value_range
from legalize.analysis.op_facts import Facts
from legalize.analysis.traits import INTEGRAL, SELECTING
from legalize.ir.graph import Model, Node, Value
from legalize.targets.limit import limit, model_limit


@limit("g (float[2,3] x) => (float[2,3] y) { whole = Cast<to = 7>(x) y = Cast<to = 1>(whole) }")
def ignored_cast(node: Node) -> bool:
    """the target's Cast leaves the numbers as they are."""
    x, dtype = node.inputs[0], node.output.dtype
    if dtype.kind == "b":
        return not is_provable(lambda facts: facts.is_truth, x, _rounding)
    if is_float(dtype):
        return dtype.itemsize < 4 and bool(node.output.users)
    if is_float(x.dtype) and not is_provable(lambda facts: facts.is_whole, x, _rounding):
        return True
    if dtype in (np.int32, np.int64) or np.can_cast(x.dtype, dtype):
        return False
    if is_float(x.dtype) and not _is_calculated(x):
        return False  # ONNX leaves a float that does not fit undefined, so only integers in disguise can wrap
    low, high = value_range(x)
    return not np.iinfo(dtype).min <= low <= high <= np.iinfo(dtype).max


def _rounding(value: Value) -> Facts:
    return Facts(is_whole=_is_rounded_by_offset(value))


def _is_rounded_by_offset(value: Value) -> bool:
    """Whoever adds that number means to round, and answers for the other term's size."""
    node = value.producer
    if node is None or node.op != "Add" or not node.inputs[1].is_constant:
        return False
    return value_range(node.inputs[1]) == (ROUNDING_OFFSET, ROUNDING_OFFSET)


def _is_calculated(value: Value) -> bool:
    while (node := value.producer) is not None and (node.op in SELECTING or node.op == "Cast"):
        value = node.inputs[0]
    return node is not None and node.op in INTEGRAL


@limit("""
    g (float[2,2] x, float[2,2] z) => (float[2,2] y) <bool[2,2] mask = {1, 0, 0, 1}> { y = Where(mask, x, z) }
""")
def constant_of_another_dtype(node: Node) -> bool:
    """the target only computes with constants of float32."""
    return any(value.is_constant and value.dtype != np.float32 for value in node.inputs)


@model_limit("g (int64[2,3] x) => (int64[2,3] y) { y = Identity(x) }")
def returned_as_float32(model: Model) -> Iterator[str]:
    """the target returns every output as float32."""
    yield from (value.name for value in model.graph.outputs if value.known_dtype != np.float32)
