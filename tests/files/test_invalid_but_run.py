"""Files that ONNX's checker rejects and ONNX Runtime runs. They are repaired, with a caveat."""

import numpy as np
import pytest

import legalize
from tests import harness, scoring
from tests.support import as_model, assert_legalizes

REPAIRS = {
    "initializer_listed_twice": "listed twice",
    "layernorm_below_opset_17": "opset 12 has no LayerNormalization",
    "stft_rank_2_signal": "has rank 2",
}


@pytest.mark.parametrize(("name", "saying"), REPAIRS.items())
def test_the_result_is_valid_and_right(name, saying):
    case = scoring.load_case(path := harness.CASES / "published" / f"{name}.onnxtxt")
    for target in (*scoring.targets_of(path), "opset@17", "no-broadcast"):
        result = assert_legalizes(case.model, target)
        assert any(each.startswith("repaired") and saying in each for each in result.report.caveats)
        violations = legalize.check(case.model, target)
        assert saying in violations[0].reason
        assert all(each.fixable for each in violations)


def test_two_initializers_of_one_name_that_differ_are_rejected():
    model = as_model(
        "g (float[2] x) => (float[2] y) <float[2] b = {1, 2}, float[2] b = {1, 3}> { y = Add(x, b) }"
    )
    with pytest.raises(legalize.InvalidModelError, match="'b' is defined twice"):
        legalize.legalize(model, "opset@11")


@pytest.mark.parametrize("opset", [9, 11, 16])
def test_an_early_layer_normalization_with_its_statistics(opset):
    text = """g (float[N,3,4] x, float[3,4] w) => (float[N,3,4] y, float[N,1,1] mean, float[N,1,1] inverse) {
        y, mean, inverse = LayerNormalization<axis = 1>(x, w)
    }"""
    assert_legalizes(text, "opset@16", opset=opset)


def test_a_signal_of_rank_2_whose_step_is_an_input():
    text = "g (float[N,T] x, int64 step, float[4] w) => (float[N,?,3,2] y) { y = STFT<onesided = 1>(x, step, w) }"
    samples = [{"x": np.linspace(-1, 1, 40, dtype=np.float32).reshape(2, 20), "step": np.array(3)}]
    result = assert_legalizes(text, "opset@17", opset=17, samples=samples, inputs=samples[0])
    assert [node.op_type for node in result.model.graph.node] == ["Unsqueeze", "STFT"]
