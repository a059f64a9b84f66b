"""What goes wrong because RKNN computes a float32 model in float16."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from legalize.analysis.facts import is_masked
from legalize.analysis.shape_rules import REDUCING_OPS
from legalize.ir.graph import Model, Node
from legalize.targets.common._copies import source
from legalize.targets.common._operands import is_number
from legalize.targets.limit import limit, model_limit

_HALF, _SINGLE = np.finfo(np.float16), np.finfo(np.float32)


@limit("""
    g (float[2,3] x) => (float[2,3] y) <float[1] c = {1e6}> { large = Mul(x, c) y = Mul(large, x) }
""")
def number_beyond_float16(node: Node) -> bool:
    """the target computes in float16, which cannot hold this constant.

    A large negative number is a mask, which the toolkit replaces with -10000, and the largest one is an open
    bound. A tiny term is an epsilon that may as well be lost, but a tiny exponent is not.
    """
    numbers = (each.array().item() for each in node.inputs if is_number(each) and each.dtype == np.float32)
    is_bound = node.op in ("Clip", "Min")
    return any(
        (number > float(_HALF.max) and not (is_bound and number >= float(_SINGLE.max)))
        or (node.op == "Pow" and 0 < number < float(_HALF.smallest_subnormal))
        for number in numbers
    )


@model_limit("g (float[2,3] x) => (float[2,3] y) <float[3] mask = {0, -inf, 0}> { y = Add(x, mask) }")
def returned_mask(model: Model) -> Iterator[str]:
    """the target replaces an infinite constant with 10000, which shows in these outputs."""
    passing = ("Clip", *REDUCING_OPS)
    yield from (value.name for value in model.graph.outputs if is_masked(source(value, passing)))


@model_limit("g (float[2,3] x) => (float[2,3] y) { y = Exp(x) }")
def computed_in_float16(model: Model) -> Iterator[str]:
    """the target computes in float16, and its converter has faults that no limit foresees: add --repair."""
    yield ""
