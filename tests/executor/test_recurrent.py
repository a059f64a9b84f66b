import numpy as np
import pytest

from tests.support import assert_executes

GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}


@pytest.mark.parametrize("opset", [7, 14, 22])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("op", GATES)
def test_sequences_of_different_lengths(op, direction, opset):
    ways, rows = 1 + (direction == "bidirectional"), 2 * GATES[op]
    text = f"""
        g (float[4,3,5] x, float[{ways},{rows},5] w, float[{ways},{rows},2] w_r, float[{ways},{2 * rows}] w_b,
            float[{ways},3,2] h) => (float[4,{ways},3,2] y, float[{ways},3,2] last) <int32[3] lengths = {{4, 1, 2}}> {{
            y, last = {op}<hidden_size = 2, direction = "{direction}">(x, w, w_r, w_b, lengths, h)
        }}"""
    assert_executes(text, opset=opset)


def test_saturated_gates():
    text = """
        g (float[2,1,1] x, float[1,4,1] w, float[1,4,1] w_r) => (float[2,1,1,1] y) {
            y = LSTM<hidden_size = 1>(x, w, w_r)
        }"""
    assert_executes(text, opset=14, samples=[{"x": np.float32([[[1e4]], [[-1e4]]])}])
