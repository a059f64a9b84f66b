"""GroupQueryAttention, from the first prompt to a cache of fixed length."""

import numpy as np
import pytest

from tests import harness
from tests.contrib.checks import BACKENDS, assert_rewritten, model_of
from tests.support import assert_refused

RULE = "unfuse-group-query-attention"


def graph(queries, past, total, attributes="", rest="", inputs="q, k, v", batch=2):
    cache, length = f"float[{batch},2,{past},16]", max(past, total)
    return f"""g (float[{batch},{queries},64] q, float[{batch},{queries},32] k, float[{batch},{queries},32] v,
        float[{batch},{queries},128] packed, {cache} pk, {cache} pv, int32[{batch}] last, float[9,8] w_cos,
        float[9,8] w_sin, int64[{batch},{queries}] places, float[1,4,{queries},{total}] offsets, float[4] w_sinks)
        => (float[{batch},{queries},64] y, float[{batch},2,{length},16] keys, float[{batch},2,{length},16] values)
        <int32 total = {{{total}}}> {{
        y, keys, values = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2{attributes}>
            ({inputs}, {"pk, pv" if past else '"", ""'}, last, total{rest}) }}"""


def assert_right(text, last_keys, targets=("caffe2@1.10",)):
    samples = [
        each | {"last": np.array(last_keys, np.int32)} for each in harness.sample_inputs(model_of(text))
    ]
    assert_rewritten(text, RULE, targets, samples=samples)


@pytest.mark.parametrize(
    ("attributes", "rest"),
    [
        (", scale = 0.1, softcap = 0.5", ""),
        (", local_window_size = 2", ""),
        (", smooth_softmax = 1", ""),
        (", do_rotary = 1, rotary_interleaved = 1", ", w_cos, w_sin"),
        (", do_rotary = 1", ", w_cos, w_sin, places"),
        ("", ', "", "", "", offsets, w_sinks'),
    ],
)
@pytest.mark.parametrize(
    ("sizes", "last_keys"), [((4, 0, 4), [3, 1]), ((1, 4, 5), [4, 2])], ids=["padded prompt", "next token"]
)
def test_options(sizes, last_keys, attributes, rest):
    assert_right(graph(*sizes, attributes, rest), last_keys)


@pytest.mark.parametrize(
    ("sizes", "last_keys"),
    [((3, 6, 3), [2, 1]), ((1, 6, 4), [3, 0]), ((2, 3, 5), [4])],
    ids=["prompt into a buffer", "token into a buffer", "second prompt"],
)
def test_caches(sizes, last_keys):
    text = graph(*sizes, ", do_rotary = 1", ", w_cos, w_sin", 'packed, "", ""', len(last_keys))
    assert_right(text, last_keys, BACKENDS)


def test_total_length_that_is_fed():
    text = graph(1, 4, 5).replace("<int32 total = {5}>", "").replace("g (", "g (int32[1] total, ")
    assert_rewritten(text, RULE, BACKENDS)


def test_lengths_from_a_mask_of_symbolic_size():
    """As ONNX Runtime's model builder writes it. The first step has an empty past."""
    text = """g (float[N,S,64] x, float[N,1,P,16] pk, float[N,1,P,16] pv, int64[N,T] mask, float[32,8] w_cos,
        float[32,8] w_sin) => (float[N,S,32] y, float[N,1,T,16] keys, float[N,1,T,16] values)
        <int64[1] ones = {1}, int64 one = {1}> {
        n = ReduceSum(mask, ones) l = Sub(n, ones) last = Cast<to = 6>(l)
        s = Shape(mask) t = Gather(s, one) total = Cast<to = 6>(t)
        y, keys, values = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1, do_rotary = 1>
            (x, "", "", pk, pv, last, total, w_cos, w_sin, "", "") }"""
    sizes = [{"N": 2, "S": 3, "P": 0, "T": 3}, {"N": 2, "S": 1, "P": 3, "T": 4}]
    samples = harness.sample_inputs(model_of(text), sizes=sizes)
    assert_rewritten(text, RULE, samples=[each | {"mask": np.ones_like(each["mask"])} for each in samples])


def test_form_is_refused_by_name():
    assert_refused(
        model_of(graph(1, 4, 5, ", sliding_window_cache = 1")), "caffe2@1.10", "it uses sliding_window_cache"
    )
