import numpy as np
import pytest

from tests.support import assert_executes

OPSETS = [9, 13, 21]


@pytest.mark.parametrize("opset", OPSETS)
def test_if(opset):
    text = """g (float[3] x, bool c) => (float[3] y) {
        y = If(c) <
            then_branch = yes () => (float[3] a) { a = Neg(x) },
            else_branch = no () => (float[3] b) { b = Exp(x) }
        >
    }"""
    samples = [{"x": np.float32([1, -2, 3]), "c": np.array(each)} for each in (True, False)]
    assert_executes(text, opset=opset, samples=samples)


@pytest.mark.parametrize("opset", OPSETS)
def test_loop_ends_by_count_or_by_condition(opset):
    text = """g (float x) => (float y, float[?] all) <int64 n = {5}, bool go = {1}, float most = {9}> {
        y, all = Loop(n, go, x) <body = step (int64 i, bool c, float s) => (bool d, float t, float u) {
            t = Add(s, x) d = Less(t, most) u = Cast<to = 1>(i)
        }>
    }"""
    assert_executes(text, opset=opset, samples=[{"x": np.array(each, np.float32)} for each in (1, 4)])


@pytest.mark.parametrize("opset", OPSETS)
def test_scan_axes_and_directions(opset):
    text = """g (float[2] first, float[2,N] x) => (float[2] y, float[2,N] all) {
        y, all = Scan(first, x) <
            num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1], scan_output_axes = [1],
            body = step (float[2] s, float[2] e) => (float[2] t, float[2] u) { t = Sub(e, s) u = Tanh(t) }
        >
    }"""
    assert_executes(text, opset=opset)


def test_scan_with_a_batch_axis():
    text = """g (float[2,3] first, float[2,4,3] x) => (float[2,3] y, float[2,4,3] all) {
        y, all = Scan("", first, x) <
            num_scan_inputs = 1, directions = [1],
            body = step (float[3] s, float[3] e) => (float[3] t, float[3] u) { t = Sub(e, s) u = Tanh(t) }
        >
    }"""
    assert_executes(text, opset=8)


@pytest.mark.parametrize("opset", [11, 21])
def test_sequences(opset):
    text = """g (float[5,2] x) => (float[?,2] y, int64 n) <int64 two = {2}, int64 back = {-1}> {
        a = SplitToSequence(x, two) e = SequenceAt(a, back) b = SequenceInsert(a, e, two) c = SequenceErase(b)
        y = ConcatFromSequence<axis = 0>(c) n = SequenceLength(b)
    }"""
    assert_executes(text, opset=opset)
