import numpy as np
import pytest

from tests.support import assert_executes

INDICES = "int64[2,2] i = {1, -1, 0, -3}"


@pytest.mark.parametrize(
    ("opset", "node", "result"),
    [
        (9, "Gather<axis = 1>(x, i)", "3,2,2"),
        (13, "Gather<axis = -2>(x, i)", "2,2,4"),
        (11, "GatherElements(x, i)", "2,2"),
        (11, "GatherND(x, i)", "2"),
    ],
)
def test_gathers(opset, node, result):
    assert_executes(f"g (float[3,4] x) => (float[{result}] y) <{INDICES}> {{ y = {node} }}", opset=opset)


def test_gather_nd_with_a_batch():
    text = (
        "g (float[2,4,3] x) => (float[2,3] y) <int64[2,1] i = {3, -2}> { y = GatherND<batch_dims = 1>(x, i) }"
    )
    assert_executes(text, opset=12)


@pytest.mark.parametrize(("opset", "op"), [(9, "Scatter<axis = 1>"), (11, "ScatterElements")])
def test_scatter_elements(opset, op):
    assert_executes(
        f"g (float[3,4] x, float[2,2] u) => (float[3,4] y) <{INDICES}> {{ y = {op}(x, i, u) }}", opset=opset
    )


@pytest.mark.parametrize("reduction", ["add", "mul", "max", "min"])
@pytest.mark.parametrize(("op", "updates"), [("ScatterElements", "3,1"), ("ScatterND", "3,2")])
def test_repeated_indices_are_reduced(op, updates, reduction):
    text = f"""g (float[4,2] x, float[{updates}] u) => (float[4,2] y) <int64[3,1] i = {{1, 3, -3}}> {{
        y = {op}<reduction = "{reduction}">(x, i, u)
    }}"""
    assert_executes(text, opset=18)


@pytest.mark.parametrize("axis", [0, -1])
def test_one_hot_outside_the_depth(axis):
    stored = "int64 depth = {3}, float[2] values = {-1, 2}"
    text = f"g (int64[5] i) => (float[?,?] y) <{stored}> {{ y = OneHot<axis = {axis}>(i, depth, values) }}"
    assert_executes(text, opset=11, samples=[{"i": np.array([0, 2, 3, -1, -4])}])


@pytest.mark.parametrize("axes", ["batch_axis = 0, time_axis = 1", "batch_axis = 1, time_axis = 0"])
def test_reverse_sequence(axes):
    text = f"g (float[3,3,2] x) => (float[3,3,2] y) <int64[3] n = {{3, 1, 2}}> {{ y = ReverseSequence<{axes}>(x, n) }}"
    assert_executes(text, opset=10)


def test_results_whose_size_depends_on_the_data():
    text = """g (float[3,2] x, bool[2] keep) => (float[?,2] rows, float[?] flat, int64[2,?] places) {
        rows = Compress<axis = 0>(x, keep)
        flat = Compress(x, keep)
        places = NonZero(x)
    }"""
    assert_executes(
        text, opset=11, samples=[{"x": np.float32([[0, 1], [2, 0], [0, 0]]), "keep": np.array([False, True])}]
    )


@pytest.mark.parametrize(("settings", "result"), [("sorted = 0", "?"), ("sorted = 1, axis = 0", "?,2")])
def test_unique(settings, result):
    text = f"""g (float[3,2] x) => (float[{result}] y, int64[?] first, int64[?] inverse, int64[?] counts) {{
        y, first, inverse, counts = Unique<{settings}>(x)
    }}"""
    assert_executes(text, opset=11, samples=[{"x": np.float32([[3, 1], [0, 1], [3, 1]])}])
