"""The scatters."""

import numpy as np
import pytest

from tests.support import assert_legalizes

BOTH = pytest.mark.parametrize("target", ["mxnet", "caffe2"])


def normal(*shape):
    return np.random.default_rng(len(shape) + sum(shape)).standard_normal(shape).astype(np.float32)


@pytest.mark.parametrize(
    ("opset", "op", "target"), [(13, "ScatterElements", "caffe2@1.10"), (9, "Scatter", "opset@9")]
)
def test_scatter_under_its_other_name(opset, op, target):
    text = f"g (float[2,4] x, int64[2,1] i, float[2,1] u) => (float[2,4] y) {{ y = {op}<axis=-1>(x, i, u) }}"
    samples = [{"x": normal(2, 4), "i": np.array([[-1], [2]]), "u": normal(2, 1)}]
    assert_legalizes(text, target, opset=opset, samples=samples, rule="rename-scatter" if opset > 9 else None)


@BOTH
@pytest.mark.parametrize(
    ("rows", "rule"), [("1, 2", "scatter-by-joining"), ("-1, 1", "scatter-by-stored-sources")]
)
def test_scatter_at_constant_indices(target, rows, rule):
    text = f"g (float[5,N] x, float[2,N] u) => (float[5,N] y) <int64[2,1] i = {{{rows}}}> {{ y = ScatterND(x, i, u) }}"
    assert_legalizes(text, target, opset=13, rule=rule)


@BOTH
@pytest.mark.parametrize("reduction", ["add", "mul", "max"])
def test_reductions_at_constant_indices(target, reduction):
    text = f"""g (float[4,2] x, float[3,2] u) => (float[4,2] y) <int64[3,2] i = {{1, 0, 1, 3, -3, 0}}> {{
        y = ScatterElements<reduction="{reduction}">(x, i, u)
    }}"""
    assert_legalizes(text, target, opset=18, rule="scatter-by-stored-sources")


@pytest.mark.parametrize(
    ("target", "reduction", "rule"),
    [
        ("caffe2@1.10", "none", "scatter-rows-as-elements"),
        ("caffe2", "none", "scatter-by-search"),
        ("mxnet", "none", "scatter-by-search"),
        ("mxnet", "add", "scatter-by-masked-reduction"),
        ("caffe2", "mul", "scatter-by-masked-reduction"),
        ("opset@16", "min", "scatter-by-masked-reduction"),
    ],
)
def test_scatter_at_live_indices(target, reduction, rule):
    text = f"""g (float[N,3,2] x, int64[3,2] i, float[3,2] u) => (float[N,3,2] y) {{
        y = ScatterND<reduction="{reduction}">(x, i, u)
    }}"""
    indices = np.array([[0, 1], [-1, 2], [1, 0] if reduction == "none" else [0, -2]])
    samples = [{"x": normal(batch, 3, 2), "i": indices, "u": normal(3, 2)} for batch in (2, 4)]
    assert_legalizes(text, target, opset=18, samples=samples, rule=rule)


@BOTH
@pytest.mark.parametrize(("mode", "starts"), [("linear", [0, 3]), ("circular", [4, 6])])
def test_a_cache_update(target, mode, starts):
    text = f"""g (float[2,2,5,3] cache, float[2,2,2,3] update, int64[2] starts) => (float[2,2,5,3] y) {{
        y = TensorScatter<mode="{mode}">(cache, update, starts)
    }}"""
    samples = [{"cache": normal(2, 2, 5, 3), "update": normal(2, 2, 2, 3), "starts": np.array(starts)}]
    assert_legalizes(text, target, opset=24, samples=samples, rule="tensor-scatter-by-gather")


@BOTH
@pytest.mark.parametrize("is_live", [False, True])
def test_the_mean_of_integers_is_rounded_down(target, is_live):
    places = ", int64[3] i) => (int64[3] y)" if is_live else ") => (int64[3] y) <int64[3] i = {0, 1, 1}>"
    text = f'g (int64[3] x, int64[3] u{places} {{ y = ScatterElements<reduction="mean">(x, i, u) }}'
    feeds = {"x": np.array([-1, 2, -9]), "u": np.array([-4, 7, 8])} | (
        {"i": np.array([0, 1, 1])} if is_live else {}
    )
    assert_legalizes(text, target, opset=29, samples=[feeds], expected=[[np.array([-3, 5, -9])]])


@BOTH
def test_the_update_may_reach_the_end_of_a_symbolic_axis(target):
    text = "g (float[N,2] x, float[1,2] u) => (float[N,2] y) <int64[1,1] i = {1}> { y = ScatterND(x, i, u) }"
    samples = [{"x": normal(rows, 2), "u": normal(1, 2)} for rows in (2, 4)]
    assert_legalizes(text, target, opset=13, samples=samples, rule="scatter-by-joining")


def test_indices_that_cover_a_part_of_the_data():
    text = """g (float[N,3,4] x, float[1,3,1] u) => (float[N,3,4] y) <int64[1,3,1] i = {0, -1, 0}> {
        y = ScatterElements(x, i, u)
    }"""
    assert_legalizes(text, "caffe2@1.10", opset=13, rule="scatter-rows-as-elements")


def assignment(batch, length):
    """`x[:, 1:, 2:4] = update`, with the indices computed as PyTorch's exporter does."""
    return f"""g (float[{batch},{length},6] x) => (float[{batch},{length},6] y)
        <int64 zero = {{0}}, int64 one = {{1}}, int64[1] second = {{1}}, int64[1] end = {{9223372036854775807}},
         int64[1] last = {{-1}}, int64[2] columns = {{2, 3}}, int64[3] tall = {{-1, 1, 1}},
         int64[2] starts = {{0, 0}}, int64[2] ends = {{-1, 2}}, int64[2] axes = {{1, 2}}> {{
        update = Slice(x, starts, ends, axes)
        grid = Shape(update)
        shape = Shape(x)
        batch = Gather(shape, zero)
        length = Gather(shape, one)
        images = Range(zero, batch, one)
        steps = Range(zero, length, one)
        later = Slice(steps, second, end)
        a = Reshape(images, tall)
        b = Unsqueeze(later, last)
        wide_a = Expand(a, grid)
        wide_b = Expand(b, grid)
        wide_c = Expand(columns, grid)
        i = Unsqueeze(wide_a, last)
        j = Unsqueeze(wide_b, last)
        k = Unsqueeze(wide_c, last)
        indices = Concat<axis=-1>(i, j, k)
        y = ScatterND(x, indices, update)
    }}"""


@BOTH
@pytest.mark.parametrize("sizes", [("N", "L"), (4, 2000)])
def test_an_assignment_to_slices_needs_no_indices(target, sizes):
    result = assert_legalizes(assignment(*sizes), target, opset=13, rule="scatter-by-joining")
    assert result.model.ByteSize() < 5000
