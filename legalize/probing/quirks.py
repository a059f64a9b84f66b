"""The named limits, each of which carries a model that runs into it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache

from onnx.parser import ParseError

from legalize._errors import InvalidModelError
from legalize.ir.graph import Model, Node
from legalize.probing.families import FAMILIES
from legalize.probing.parsing import parse, with_weights
from legalize.probing.probes import Probe, sampled
from legalize.repairing.hypotheses import Quirks
from legalize.targets.limit import Limit, ModelLimit, NodeLimit, all_limits

UNTYPED_CONSTANTS = ("constant-result", "constant-indices", "constant-table", "constant-data")
"""The way around these is to add a zero that the backend computes."""
ON_ANY_OP = (
    *("omitted-input", "omitted-parameter", "denormal-attribute", "half-precision", "run-time-parameter"),
    *(
        "empty-computation",
        "empty-tensor",
        "no-elements",
        "scalar-initializer",
        "scalar-operand",
        "vector-operand",
    ),
    *(*UNTYPED_CONSTANTS, "constant-node"),
    *("mixed-with-true-dtype", "mixed-with-shape", "true-dtype-operand", "integer-division"),
    *("large-integer-constant", "integer-beyond-float32", "large-double-constant"),
    *("size-needed-at-load", "size-checked-at-load", "several-symbolic-inputs", "input-without-axes"),
    *(
        "scaled-power",
        "merged-extreme-constants",
        "scale-merged-into-channels",
        "scale-merged-into-transposed",
    ),
    *(
        "activation-after-matmul",
        "channels-after-merging",
        "output-merged-away",
        "sum-merged-into-convolution",
    ),
    *("mistaken-formula", "mistaken-layer", "output-inside-formula", "bias-merged-into-matmul"),
    "constant-taken-for-bias",
)
"""Of two that explain the same failure, the narrower comes first. The families name those for certain ops."""
ON_SOME_INPUTS = ("index-from-back", "input-read-as-picture", "slice-of-short-axis")
"""Caveats that only their own probes show."""
CAVEATS = (
    "scalar-output",
    "vector-output",
    "returned-as-float32",
    "fed-as-float32",
    "held-in-32-bits",
    "unequal-first-axes",
    "computed-in-float16",
    *ON_SOME_INPUTS,
)
"""No rewrite helps against these."""


_COMPUTED_ZERO = """g (float[2,3] x) => (float[2,3] y) <float[3] c = {1, 2, 3}> {
    zero = RandomUniform<shape = [1], low = 0.0, high = 0.0>() typed = Add(c, zero) y = Mul(x, typed) }"""


def computed_zero() -> Probe | None:
    return sampled(parse(_COMPUTED_ZERO))


def ops_of(name: str) -> list[str]:
    """Empty for a limit that holds everywhere."""
    return [] if name in ON_ANY_OP else [op for op, family in FAMILIES.items() if name in family.quirks]


def candidates() -> list[Limit]:
    limits = all_limits()
    of_models = [
        name for name, each in limits.items() if isinstance(each, ModelLimit) and name not in CAVEATS
    ]
    return [limits[name] for name in (*of_models, *ON_ANY_OP, *filter(ops_of, limits))]


def hits(limit: Limit, model: Model) -> bool:
    if isinstance(limit, ModelLimit):
        return any(True for _ in limit.offenders(model))
    ops = ops_of(limit.name)
    return any(hit(limit, node) for node in model.graph.walk() if not ops or node.op in ops)


def hit(limit: NodeLimit, node: Node) -> bool:
    return any(True for _ in limit.faults(node))


def explaining(op: str, passes: Sequence[Node], failures: Iterable[Node]) -> dict[str, Node]:
    """The op's quirks that some failing form runs into, and no passing one, each with that form."""
    found: dict[str, Node] = {}
    narrow = [limit for limit in by_op()[op] if not any(hit(limit, node) for node in passes)]
    for node in failures:
        if (own := [limit.name for limit in narrow if hit(limit, node)]) and found.keys().isdisjoint(own):
            found[own[0]] = node
    return found


@cache
def by_op() -> Quirks:
    names = {op: family.quirks for op, family in FAMILIES.items()} | {"": ON_ANY_OP}
    limits = {name: each for name, each in all_limits().items() if isinstance(each, NodeLimit)}
    return {op: [limits[name] for name in own] for op, own in names.items()}


@cache
def probe_of(limit: Limit) -> Probe | None:
    try:
        return sampled(with_weights(parse(limit.probe, raw_data=not limit.name.startswith("typed-field"))))
    except (ParseError, InvalidModelError):  # an old onnx lacks some syntax and some opsets
        return None
