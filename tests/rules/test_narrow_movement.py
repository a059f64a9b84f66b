import numpy as np
import pytest

from tests.rules.narrow import narrow_target
from tests.support import assert_legalizes

MOVING = "Reshape Slice Concat"


def graph(source, result, call, **constants):
    stored = [
        f"int64[{len(each)}] {name} = {{{', '.join(map(str, each))}}}" for name, each in constants.items()
    ]
    listed = f"<{', '.join(stored)}>" if stored else ""
    shapes = [f"float{list(shape) if shape else ''}" for shape in (source, result)]
    return f"g ({shapes[0]} x) => ({shapes[1]} y) {listed} {{ {call} }}"


@pytest.mark.parametrize(
    ("text", "ops", "rule"),
    [
        (graph([2, 1, 3], [2, 3], "y = Squeeze(x, a)", a=[1]), "Reshape", "move-unit-axes-by-reshape"),
        (graph([1, 1], [], "y = Squeeze(x)"), "Reshape", "move-unit-axes-by-reshape"),
        (graph([2, 3], [2, 1, 3], "y = Unsqueeze(x, a)", a=[1]), "Reshape", "move-unit-axes-by-reshape"),
        (
            graph([2, 1, 3], [1, 2, 3], "y = Transpose<perm=[1,0,2]>(x)"),
            "Reshape",
            "move-unit-axes-by-reshape",
        ),
        (graph([2, 3, 4], [2, 12], "y = Reshape(x, s)", s=[2, -1]), "Flatten", "reshape-by-axes"),
        (
            graph([2, 3, 4], [6, 1, 4], "y = Reshape(x, s)", s=[6, 1, 4]),
            "Flatten Unsqueeze",
            "reshape-by-axes",
        ),
        (graph([2, 3], [2, 3], "t = Identity(x) y = Relu(t)"), "Relu", "remove-identity"),
        (graph([2, 3], [2, 3], "y = Identity(x)"), "Reshape", "copy-by-reshape"),
        (graph([2, 3], [2, 3], "y = Identity(x)"), "Mul", "copy-by-mul"),
        (graph([2, 3], [2, 6], "y = Concat<axis=1>(x, x)"), "Pad Add", "concat-by-padding"),
        (graph([4, 5], [2, 2], "y = Slice(x, s, e)", s=[1, 0], e=[3, 2]), "Split", "slice-by-split"),
        (graph([4, 5], [2, 2], "y = Slice(x, s, e)", s=[1, 0], e=[3, 2]), "Gather", "slice-by-gather"),
        (graph([4, 5], [3, 5], "a, y = Split(x, s)", s=[1, 3]), MOVING, "split-by-slices"),
        (graph([9, 2], [4, 2], "y = Gather(x, i)", i=[7, 0, 1, -1]), MOVING, None),
        (graph([80, 2], [40, 2], "y = Gather(x, i)", i=range(1, 80, 2)), MOVING, "gather-by-slice"),
        (graph([80, 2], [80, 2], "y = Gather(x, i)", i=range(79, -1, -1)), MOVING, "gather-by-slice"),
        (graph([3, 1], [2, 3, 77], "y = Expand(x, s)", s=[2, 1, 77]), MOVING, "repeat-by-concat"),
        (
            graph([3, 1], [2, 3, 7], "y = Expand(x, s)", s=[2, 1, 7]),
            "MatMul Reshape Transpose",
            "expand-by-matmul",
        ),
        (graph([3, 1], [3, 7], "y = Expand(x, s)", s=[1, 7]), "Tile", "expand-by-tile"),
        (graph([1, 2, 3, 2], [1, 2, 60, 4], "y = Tile(x, r)", r=[1, 1, 20, 2]), "Concat", "repeat-by-concat"),
    ],
)
def test_missing_op(tmp_path, text, ops, rule):
    assert_legalizes(text, narrow_target(tmp_path, ops), opset=13, rule=rule)


@pytest.mark.parametrize(
    ("size", "start", "end", "step"),
    [
        (8, 0, 8, 2),
        (8, 1, 99, 2),
        (7, 0, 7, 3),
        (9, 2, 4, 5),
        (8, -1, -99, -1),
        (23, -1, -99, -1),
        (9, 7, 0, -2),
    ],
)
def test_steps(tmp_path, size, start, end, step):
    length = len(np.arange(size)[start:end:step])
    call, bounds = "y = Slice(x, s, e, a, t)", {"s": [start], "e": [end], "a": [2], "t": [step]}
    text = graph([2, 3, size, 2], [2, 3, length, 2], call, **bounds)
    rule = "slice-first-column" if step > 0 else "reverse-by-blocks"
    assert_legalizes(text, narrow_target(tmp_path, MOVING), opset=13, rule=rule)


def test_bounds_from_the_front(tmp_path):
    target = narrow_target(tmp_path, "", Slice='{ attributes = { starts = { min = 0 }, axes = "*" } }')
    text = graph([5, 2], [2, 2], "y = Slice(x, s, e)", s=[-2], e=[99])
    assert_legalizes(text, target, opset=13, rule="slice-plainly")


@pytest.mark.parametrize(
    ("ops", "axis", "rule"),
    [
        ("Reshape", 1, "slice-merged-axes"),
        ("Reshape", -1, "slice-merged-axes"),
        ("Transpose", 0, "slice-leading-axis"),
    ],
)
def test_slice_of_one_axis_only(tmp_path, ops, axis, rule):
    text = graph([2, 3, 4, 5], [2, 3, 2, 5], "y = Slice(x, s, e, a)", s=[1], e=[3], a=[2])
    target = narrow_target(tmp_path, ops, Slice=f"{{ attributes = {{ axes = {axis} }} }}")
    assert_legalizes(text, target, opset=13, rule=rule)
