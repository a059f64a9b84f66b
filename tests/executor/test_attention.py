import pytest

from tests.support import assert_executes


@pytest.mark.parametrize("opset", [23, 24])
@pytest.mark.parametrize("attributes", ["is_causal = 0", "is_causal = 1", "scale = 0.2", "softcap = 1.5"])
def test_grouped_heads_with_a_float_mask(attributes, opset):
    text = f"""
        g (float[N,4,3,2] q, float[N,2,3,2] k, float[N,2,3,5] v, float[3,3] bias) => (float[N,4,3,5] y) {{
            y = Attention<{attributes}>(q, k, v, bias)
        }}"""
    assert_executes(text, opset=opset)


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding_without_positions(interleaved):
    text = f"""
        g (float[2,3,4,6] x, float[2,4,3] cos, float[2,4,3] sin) => (float[2,3,4,6] y) {{
            y = RotaryEmbedding<interleaved = {interleaved}>(x, cos, sin)
        }}"""
    assert_executes(text, opset=23)
