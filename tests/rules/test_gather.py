"""The gathers."""

import numpy as np
import pytest

from tests.support import assert_legalizes, assert_refused

BOTH = pytest.mark.parametrize("target", ["mxnet", "caffe2"])


def normal(*shape):
    return np.random.default_rng(len(shape) + sum(shape)).standard_normal(shape).astype(np.float32)


@BOTH
def test_a_constant_index_becomes_a_slice(target):
    text = "g (float[N,2,5] x) => (float[N,2] y) <int64 i = {-2}> { y = Gather<axis=2>(x, i) }"
    assert_legalizes(text, target, opset=13, rule="gather-by-slice")


@BOTH
def test_the_last_token_of_a_symbolic_sequence(target):
    text = "g (float[B,S,3] x) => (float[B,3] y) <int64 i = {-1}> { y = Gather<axis=1>(x, i) }"
    assert_legalizes(text, target, opset=13, rule="count-indices-from-front")


@pytest.mark.parametrize("target", ["mxnet", "caffe2", "opset@9"])
def test_negative_indices_do_not_copy_the_table(target):
    text = "g (int64[B,2] i, float[500,8] w) => (float[B,2,8] y) { y = Gather(w, i) }"
    samples = [{"i": np.array([[0, 499], [-1, -500]])}]
    result = assert_legalizes(text, target, opset=13, samples=samples, rule="count-indices-from-front")
    assert result.model.ByteSize() < 1.2 * 500 * 8 * 4


def test_indices_that_cannot_be_corrected_are_said_to_be_taken_as_they_are():
    text = "g (float[4,3] x, int64[2] i) => (float[2,3] y) { y = Gather(x, i) }"
    options = {"samples": [{"x": normal(4, 3), "i": np.array([3, 0])}], "skip": ["count-indices-from-front"]}
    assert_legalizes(text, "caffe2@1.10", opset=13, rule="gather-as-given", **options)


def test_an_inner_axis():
    text = "g (float[B,S,5,2] x) => (float[B,S,1,3,2] y) <int64[1,3] i = {4, 0, -2}> { y = Gather<axis=-2>(x, i) }"
    assert_legalizes(text, "caffe2", opset=13, rule="gather-merged-rows")


@BOTH
@pytest.mark.parametrize("batch", ["2", "N"])
def test_gather_elements(target, batch):
    text = f"""g (float[{batch},4,3] x, int64[{batch},2,2] i) => (float[{batch},2,2] y) {{
        y = GatherElements<axis=1>(x, i)
    }}"""
    samples = [{"x": normal(2, 4, 3), "i": np.array([[[0, 3], [-1, 2]], [[1, -4], [2, 2]]])}]
    assert_legalizes(text, target, opset=13, samples=samples, rule="gather-elements-flat")


@pytest.mark.parametrize("target", ["mxnet", "caffe2", "opset@11"])
def test_gather_nd(target):
    text = "g (float[N,4,3,2] x, int64[N,2,2] i) => (float[N,2,2] y) { y = GatherND<batch_dims=1>(x, i) }"
    samples = [{"x": normal(2, 4, 3, 2), "i": np.array([[[0, 2], [-1, 1]], [[1, -3], [3, 2]]])}]
    assert_legalizes(text, target, opset=13, samples=samples, rule="gather-nd-flat")


@BOTH
def test_reverse_sequence(target):
    text = "g (float[4,N,2] x, int64[N] lengths) => (float[4,N,2] y) { y = ReverseSequence(x, lengths) }"
    samples = [{"x": normal(4, 3, 2), "lengths": np.array([4, 1, 3])}]
    assert_legalizes(text, target, opset=10, samples=samples, rule="reverse-sequence-by-gather")


def test_compress():
    text = "g (float[N,3] x) => (float[N,2] y) <bool[3] keep = {1, 0, 1}> { y = Compress<axis=1>(x, keep) }"
    assert_legalizes(text, "mxnet", rule="compress-by-gather")
    text = "g (float[4,3] x, bool[4] keep) => (float[?,3] y) { y = Compress<axis=0>(x, keep) }"
    assert_legalizes(text, "caffe2@1.10", rule="compress-by-gather")
    assert_refused(text, "mxnet", "NonZero")


def test_an_inner_axis_of_what_may_be_empty():
    text = """g (float[3,2,4] x, bool[3] keep) => (float[?,2,2] y) <int64[2] i = {3, 0}> {
        kept = Compress<axis=0>(x, keep)
        y = Gather<axis=2>(kept, i)
    }"""
    samples = [{"x": normal(3, 2, 4), "keep": np.array(keep, bool)} for keep in ([1, 0, 1], [0, 0, 0])]
    assert_legalizes(text, "caffe2@1.10", opset=11, samples=samples, rule="gather-transposed")


def test_gathering_from_what_may_be_empty():
    text = """g (float[3,2] x, int64[3,2] i, bool[3] keep) => (float[?,2] y) {
        rows = Compress<axis=0>(x, keep)
        places = Compress<axis=0>(i, keep)
        y = GatherElements<axis=1>(rows, places)
    }"""
    feeds = {"x": normal(3, 2), "i": np.array([[1, 0], [0, 0], [-1, 1]])}
    samples = [feeds | {"keep": np.array(keep, bool)} for keep in ([1, 0, 1], [0, 0, 0])]
    assert_legalizes(text, "caffe2@1.10", opset=11, samples=samples, rule="gather-with-spare-row")
