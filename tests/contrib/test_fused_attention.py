"""ONNX Runtime's attention ops and its rotary embedding."""

import pytest

from tests.contrib.checks import BACKENDS, assert_rewritten, model_of
from tests.support import assert_legalizes, assert_refused


@pytest.mark.parametrize(
    "flags", ["", ", unidirectional = 1, scale = 0.3, mask_filter_value = -3.4028235e38"]
)
@pytest.mark.parametrize("mask", ["2", "4", "2,3", "2,3,3", "2,1"])
def test_attention_masks(mask, flags):
    text = f"""g (float[2,3,5] x, float[5,12] w, float[12] w_b, int32[{mask}] m) => (float[2,3,4] y) {{
        y = com.microsoft.Attention<num_heads = 2{flags}>(x, w, w_b, m) }}"""
    assert_rewritten(text, "unfuse-attention", BACKENDS if mask in ("2", "2,3") else ["caffe2@1.10"])


def test_attention_with_wider_values_and_a_bias():
    text = """g (float[N,S,5] x, float[5,14] w, float[14] w_b, float[1,2,S,S] offsets) => (float[N,S,6] y) {
        y = com.microsoft.Attention<num_heads = 2, qkv_hidden_sizes = [4,4,6]>(x, w, w_b, "", "", offsets) }"""
    assert_rewritten(text, "unfuse-attention")


def test_attention_with_a_past():
    text = """g (float[N,S,5] x, float[5,12] w, float[12] w_b, int32[N,T] mask, float[2,N,2,P,2] past)
        => (float[N,S,4] y, float[2,N,2,T,2] present) {
        y, present = com.microsoft.Attention<num_heads = 2, unidirectional = 1>(x, w, w_b, mask, past) }"""
    assert_rewritten(text, "unfuse-attention")


@pytest.mark.parametrize(
    ("key", "value", "rest"),
    [
        ("2,5,6", "2,5,6", ""),
        ("2,5,6", "2,5,6", ", w_b, lengths"),
        ("2,5,6", "2,5,6", ', "", mask, offsets'),
        ("2,2,5,3", "2,2,5,3", ", w_b, mask"),
    ],
)
def test_cross_attention(key, value, rest):
    text = f"""g (float[2,3,6] q, float[{key}] k, float[{value}] v, float[18] w_b, int32[2] lengths, int32[2,5] mask,
        float[2,1,3,5] offsets) => (float[2,3,6] y) {{
        y = com.microsoft.MultiHeadAttention<num_heads = 2>(q, k, v{rest}) }}"""
    assert_rewritten(text, "unfuse-multi-head-attention")


@pytest.mark.parametrize("length", [1, 3])
def test_multi_head_attention_with_a_past(length):
    new, total = f"float[2,{length},8]", 4 + length
    text = f"""g ({new} q, {new} k, {new} v, float[24] w_b, int32[2,{total}] mask, float[2,2,4,4] pk, float[2,2,4,4] pv)
        => ({new} y, float[2,2,{total},4] keys, float[2,2,{total},4] values) {{
        y, keys, values = com.microsoft.MultiHeadAttention<num_heads = 2, unidirectional = 1>
            (q, k, v, w_b, mask, "", pk, pv) }}"""
    assert_rewritten(text, "unfuse-multi-head-attention", BACKENDS)


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        ("Attention<num_heads = 2, do_rotary = 1>(x, w)", "it uses do_rotary"),
        ('Attention<num_heads = 2>(x, w, "", mask)', "mask of shape [2, 1, 8, 8]"),
        (
            'MultiHeadAttention<num_heads = 2>(x, x, x, "", "", "", k, k)',
            "it has past_key but no present_key",
        ),
        ("MultiHeadAttention<num_heads = 2>(packed)", "Packed queries"),
        ("MultiHeadAttention<num_heads = 2, unidirectional = 1>(x, k, k)", "more or fewer new keys"),
    ],
)
def test_form_is_refused_by_name(call, reason):
    text = f"""g (float[2,3,4] x, float[4,12] w, int32[2,1,8,8] mask, float[2,3,2,3,2] packed, float[2,5,4] k)
        => (float[2,3,4] y) {{ y = com.microsoft.{call} }}"""
    assert_refused(model_of(text), "caffe2@1.10", reason)


@pytest.mark.parametrize("positions", ["1", "2,3"])
@pytest.mark.parametrize(
    ("x", "half", "attributes"),
    [
        ("2,3,8", 2, "interleaved = 0"),
        ("2,2,3,4", 2, "interleaved = 1"),
        ("2,3,12", 2, "num_heads = 2, rotary_embedding_dim = 4"),
    ],
)
def test_rotary_embedding(x, half, attributes, positions):
    text = f"""g (float[{x}] x, int64[{positions}] places, float[9,{half}] w_cos, float[9,{half}] w_sin)
        => (float[{x}] y) {{ y = com.microsoft.RotaryEmbedding<{attributes}>(x, places, w_cos, w_sin) }}"""
    assert_rewritten(text, "rotary-as-standard")


def test_an_encoder_that_passes_through_is_verified_whole():
    text = """g (int32[N,S] ids, int32[N,S] mask, float[9,4] w_words, float[16,4] w_places, float[4] w_g,
        float[4,12] w, float[12] w_b) => (float[N,S,4] y) {
        x, lengths = com.microsoft.EmbedLayerNormalization(ids, "", w_words, w_places, "", w_g, w_g, mask)
        a = com.microsoft.Attention<num_heads = 2>(x, w, w_b, lengths)
        y = HardSwish(a) }"""
    assert assert_legalizes(model_of(text, 14), "opset@11").report.changed
