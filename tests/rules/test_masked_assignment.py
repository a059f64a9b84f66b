"""`x[mask] = ...`, as PyTorch exports it."""

import pytest

from tests.support import assert_legalizes, assert_refused

PICKED = "n2 = NonZero(m) i2 = Transpose<perm = [1, 0]>(n2) picked = GatherND(x, i2)"
COUNT = "s = Shape(i) count = Slice(s, first, second)"


def assignment(updates, mask="m = Greater(x, zero)"):
    return f"""g (float[3,4] x, float[12] v) => (float[3,4] y)
    <float zero = {{0}}, int64[1] first = {{0}}, int64[1] second = {{1}},
     int64[1] flat = {{-1}}, float[4] row = {{1, 2, 3, 4}}> {{
        {mask} n = NonZero(m) i = Transpose<perm = [1, 0]>(n)
        {updates}
        y = ScatterND(x, i, u)
    }}"""


@pytest.mark.parametrize("target", ["mxnet@1.9", "opencv@4.14"])
@pytest.mark.parametrize(
    "text",
    [
        assignment(
            f"{PICKED} l = Log(picked) r = Reshape(l, flat) {COUNT} u = Slice(r, first, count, first)"
        ),
        assignment(f"{COUNT} u = Slice(v, first, count, first)"),
        assignment(f"{COUNT} u = Expand(zero, count)"),
        assignment(
            f"{PICKED} u = Mul(picked, row)",
            "top = ReduceMean<axes = [1], keepdims = 0>(x) m = Greater(top, zero)",
        ),
    ],
    ids=["undefined elsewhere", "from a list", "one value", "whole rows"],
)
def test_assignment(text, target):
    assert_legalizes(text, target, opset=13, rule="assign-by-where")


def test_mask_that_is_computed_twice():
    updates = "again = Greater(x, zero) " + PICKED.replace("(m)", "(again)") + " u = Neg(picked)"
    assert_legalizes(assignment(updates), "mxnet@1.9", opset=13, rule="assign-by-where")


@pytest.mark.parametrize(
    "updates",
    [
        "other = Less(x, zero) " + PICKED.replace("(m)", "(other)") + " u = Neg(picked)",
        f"{PICKED} u = Softmax(picked)",
    ],
    ids=["another mask", "across positions"],
)
def test_updates_that_need_the_positions_are_refused(updates):
    assert_refused(assignment(updates), "mxnet@1.9", "NonZero", opset=13)
