"""ONNX Runtime's layer normalizations."""

import pytest

from tests.contrib.checks import BACKENDS, assert_rewritten, model_of
from tests.support import assert_legalizes


@pytest.mark.parametrize("target", [*BACKENDS, "opset@11", "opset@23", "no-broadcast"])
def test_simplified_norm_is_rewritten_on_every_target(target):
    text = "g (float[2,3,4] x, float[4] w) => (float[2,3,4] y) { y = SimplifiedLayerNormalization(x, w) }"
    result = assert_legalizes(model_of(text, 14), target, rule="simplified-as-rms-norm")
    assert "repaired: opset 14 has no SimplifiedLayerNormalization" in result.report.caveats[0]


def test_simplified_norm_over_two_axes():
    text = """g (float[N,3,4] x, float[3,4] w) => (float[N,3,4] y, float[N,1,1] inverse) {
        y, inverse = SimplifiedLayerNormalization<axis = 1, epsilon = 0.1>(x, w) }"""
    assert_rewritten(text, "simplified-as-rms-norm")


@pytest.mark.parametrize(
    ("call", "skip"),
    [
        ("SkipLayerNormalization(x, skip, w)", "2,3,4"),
        ("SkipLayerNormalization<epsilon = 0.1>(x, skip, w, w_beta, w_bias)", "3,4"),
        ('SkipLayerNormalization(x, skip, w, "", w_bias)', "1,3,4"),
        ("SkipSimplifiedLayerNormalization(x, skip, w)", "2,3,4"),
        ("SkipSimplifiedLayerNormalization<epsilon = 0.1>(x, skip, w, w_bias)", "2,3,4"),
    ],
)
def test_skip_norm(call, skip):
    text = f"""g (float[2,3,4] x, float[{skip}] skip, float[4] w, float[4] w_beta, float[4] w_bias)
        => (float[2,3,4] y, float[2,3,1] mean, float[2,3,1] inverse, float[2,3,4] total) {{
        y, mean, inverse, total = com.microsoft.{call} }}"""
    assert_rewritten(text, "unfuse-skip-norm")


def test_half_precision_skip_norm():
    text = """g (float16[2,3,8] x, float16[2,3,8] skip, float16[8] w) => (float16[2,3,8] y, float16[2,3,8] total) {
        y, "", "", total = com.microsoft.SkipSimplifiedLayerNormalization(x, skip, w) }"""
    assert_rewritten(text, "unfuse-skip-norm", ["mxnet@1.9"])


@pytest.mark.parametrize(
    "inputs",
    [
        'ids, "", w_words, w_places, "", w, w_beta',
        "ids, kinds, w_words, w_places, w_kinds, w, w_beta, attended",
        "ids, kinds, w_words, w_places, w_kinds, w, w_beta, attended, places",
    ],
)
def test_embedding(inputs):
    text = f"""g (int32[N,S] ids, int32[N,S] kinds, int32[N,S] attended, int32[1,S] places, float[9,4] w_words,
        float[16,4] w_places, float[2,4] w_kinds, float[4] w, float[4] w_beta)
        => (float[N,S,4] y, int32[N] lengths, float[N,S,4] total) {{
        y, lengths, total = com.microsoft.EmbedLayerNormalization({inputs}) }}"""
    assert_rewritten(text, "unfuse-embedding")
