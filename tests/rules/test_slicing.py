"""Slice and Split."""

import numpy as np
import pytest

from tests import harness
from tests.support import as_model, assert_legalizes, assert_refused

END = 2**63 - 1
BOTH = pytest.mark.parametrize("target", ["mxnet", "caffe2"])


def sliced(shape, starts, ends, axes, steps=None, first=""):
    bounds = {"starts": starts, "ends": ends, "axes": axes, "steps": steps or [1] * len(axes)}
    stored = ", ".join(f"int64[{len(each)}] {name} = {{{str(each)[1:-1]}}}" for name, each in bounds.items())
    unknown = ",".join("?" for _ in shape.split(","))
    return as_model(
        f"g ({first}float[{shape}] x) => (float[{unknown}] y) <{stored}> {{ y = Slice(x, {', '.join(bounds)}) }}",
        13,
    )


@BOTH
def test_several_axes_with_bounds_out_of_range(target):
    model = sliced("N,5,6", [-9, 1, 0], [3, END, END], [1, -1, 0])
    assert_legalizes(model, target, rule="slice-axis-by-axis")


@pytest.mark.parametrize("target", ["opset@9", "opset@10"])
def test_lowering_keeps_one_slice(target):
    result = assert_legalizes(sliced("N,5,6", [1, 1], [3, END], [1, -1]), target, rule="lower-slice")
    assert [node.op_type for node in result.model.graph.node] == ["Slice"]


@BOTH
def test_steps(target):
    assert_legalizes(sliced("N,7,6", [-1, 1], [-END, END], [1, 2], [-2, 3]), target, rule="slice-by-gather")


@BOTH
def test_steps_along_a_symbolic_axis(target):
    assert_legalizes(sliced("2,N", [0], [END], [1], [2]), target, rule="slice-by-gather")
    assert_legalizes(sliced("N,2", [-1], [-END], [0], [-1]), target, rule="slice-by-gather")


def test_the_whole_of_a_symbolic_axis():
    assert_legalizes(sliced("N,2", [0], [END], [0]), "mxnet@1.3", rule="skip-idle-slice")


def test_an_end_that_the_first_input_would_cancel():
    assert_legalizes(sliced("2,8", [1], [5], [1], first="float[2,3] other, "), "mxnet", rule="clamp-slice")


def test_an_axis_that_the_first_input_lacks():
    model = sliced("2,3,8", [1], [5], [2], first="float[2] other, ")
    assert_legalizes(model, "mxnet", rule="slice-leading-axis")


def test_all_but_the_first_of_a_symbolic_axis():
    assert_legalizes(sliced("2,S,3", [1], [END], [1]), "mxnet", rule="slice-by-negative-pad")


@BOTH
@pytest.mark.parametrize(("start", "end"), [(0, 1), (-1, END), (0, -1)])
def test_the_ends_of_a_symbolic_axis(target, start, end):
    assert_legalizes(sliced("B,S,3", [start], [end], [1]), target)


def test_a_window_longer_than_the_symbolic_axis():
    model = sliced("2,S", [-4], [END], [1])
    samples = harness.sample_inputs(model, sizes=[{"S": 2}, {"S": 7}])
    assert_legalizes(model, "caffe2", samples=samples, rule="slice-by-gather")
    assert_refused(model, "mxnet", "--input-shape")


POSITIONS = """g (float[B,S,4] x, float[1,40,4] w) => (float[B,S,4] y) <int64[1] zero = {0}, int64[1] one = {1}> {
    length = Shape<start=1, end=2>(x) table = Slice(w, zero, length, one) y = Add(x, table)
}"""


@pytest.mark.parametrize(
    ("target", "rule"), [("caffe2", "slice-by-gather"), ("mxnet", "slice-table-to-length")]
)
def test_a_table_cut_to_the_sequence(target, rule):
    assert_legalizes(POSITIONS, target, opset=15, rule=rule)


@pytest.mark.parametrize("target", ["caffe2", "opset@9"])
def test_bounds_that_depend_on_the_data(target):
    text = """g (float[3,6] x, int64[1] start, int64[1] end) => (float[3,?] y) <int64[1] axis = {1}> {
        y = Slice(x, start, end, axis)
    }"""
    x = np.arange(18, dtype=np.float32).reshape(3, 6)
    bounds = [(1, 4), (-4, END), (-9, -1), (4, 2)]
    samples = [{"x": x, "start": np.array([start]), "end": np.array([end])} for start, end in bounds]
    assert_legalizes(text, target, opset=13, samples=samples, rule="slice-at-run-time")


@BOTH
def test_unequal_split(target):
    text = """g (float[N,6] x) => (float[N,3] y) <int64[3] sizes = {1, 2, 3}> {
        a, b, c = Split<axis=-1>(x, sizes) y = Sub(c, a)
    }"""
    assert_legalizes(text, target, opset=13, rule="split-by-slices" if target == "mxnet" else None)


@pytest.mark.parametrize("target", ["mxnet@1.9", "caffe2", "opset@13"])
def test_split_by_number_of_outputs(target):
    text = "g (float[N,6] x) => (float[N,3] y) { a, b = Split<axis=1, num_outputs=2>(x) y = Sub(a, b) }"
    result = assert_legalizes(text, target, opset=18, rule="write-split-sizes")
    assert [node.op_type for node in result.model.graph.node] == ["Split", "Sub"]


@pytest.mark.parametrize(("target", "rule"), [("caffe2", "split-evenly"), ("mxnet", "split-by-new-axis")])
def test_halves_of_a_symbolic_axis(target, rule):
    text = """g (float[N,3] x) => (float[N,3] y) {
        n = Neg(x) both = Concat<axis=0>(x, n) a, b = Split<num_outputs=2>(both) y = Sub(a, b)
    }"""
    assert_legalizes(text, target, opset=18, rule=rule)


def test_uneven_parts_of_a_symbolic_axis():
    text = "g (float[N,3] x) => (float[?,3] y, float[?,3] z) { y, z = Split<num_outputs=2>(x) }"
    samples = harness.sample_inputs(as_model(text, 18), sizes=[{"N": 4}, {"N": 7}])
    assert_legalizes(text, "caffe2", opset=18, samples=samples, rule="split-by-slices")


@pytest.mark.parametrize("dtype", ["bool", "double"])
def test_a_split_of_a_dtype_that_only_slices_have(dtype):
    text = f"g ({dtype}[N,4] x) => ({dtype}[N,2] a, {dtype}[N,2] z) {{ a, z = Split<axis=1>(x) }}"
    assert_legalizes(text, "opset@13", opset=13, rule="split-by-slices")


def test_the_second_half_of_a_symbolic_axis():
    text = f"""g (float[2,L] x) => (float[2,?] y)
        <int64[1] one = {{1}}, int64[1] two = {{2}}, int64[1] end = {{{END}}}> {{
        shape = Shape(x)
        length = Gather(shape, one)
        half = Div(length, two)
        y = Slice(x, half, end, one)
    }}"""
    assert_legalizes(text, "mxnet@1.4", opset=13, rule="slice-by-gather")


def test_a_length_that_no_tensor_has():
    text = f"""g (int64[N,4] x) => (int64[?,2] y) <int64[2] s = {{1, 1}}, int64[2] e = {{{END}, 3}}> {{
        y = Slice(x, s, e)
    }}"""
    assert_legalizes(text, "mxnet", opset=13, rule="expand-by-ones")


@pytest.mark.parametrize("target", ["mxnet", "caffe2"])
@pytest.mark.parametrize("length", [30_001, 30_002])
def test_steps_along_a_long_axis_need_no_table(target, length):
    text = f"""g (float[N,{length}] x) => (float[N,?] y)
        <int64[1] one = {{1}}, int64[1] end = {{{END}}}, int64[1] step = {{3}}> {{
        y = Slice(x, one, end, one, step)
    }}"""
    assert assert_legalizes(text, target, opset=13, rule="slice-first-column").model.ByteSize() < 5000
