"""What several backends get wrong about activation functions."""

from __future__ import annotations

from legalize.analysis.facts import value_range
from legalize.ir.faults import OPERATOR
from legalize.ir.graph import Node
from legalize.ir.sizes import padded
from legalize.targets.limit import limit


@limit("g (float[2,3,3] x, float[3] w) => (float[2,3,3] y) { y = PRelu(x, w) }", OPERATOR)
def prelu_slope_axis(node: Node) -> bool:
    """the target lays the slopes along axis 1, whatever their shape."""
    x, slope = node.inputs
    return x.rank < 2 or any(dim != 1 for axis, dim in enumerate(padded(slope.shape, x.rank)) if axis != 1)


@limit("g (float[2,3] x) => (float[2,3] y) <float[1] c = {100}> { large = Add(x, c) y = Softplus(large) }")
def softplus_overflow(node: Node) -> bool:
    """the target's Softplus overflows on inputs above 88."""
    never_positive = value_range(node.inputs[0])[1] <= 0
    saturated = 0 < node.output.uses == sum(user.op == "Tanh" for user in node.output.users)
    return not (never_positive or saturated)


@limit(
    "g (float[2,3] x) => (float[2,3] y) <float zero = {0}> "
    "{ p = Softmax(x) undefined = IsNaN(p) y = Where(undefined, zero, p) }"
)
def nan_guard(node: Node) -> bool:
    """the target lacks the IsNaN that this choice rests on."""
    test = node.inputs[0].producer
    return test is not None and test.op == "IsNaN"
