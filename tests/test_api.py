"""The public surface, which must keep working."""

import numpy as np
import pytest

import legalize
from tests.command import LEGAL
from tests.support import as_model

TWO_INPUTS = "g (float[N,M] a, float[N,M] b) => (float[N,M] y) { y = Add(a, b) }"


def shape_of(declared):
    return [dim.dim_param or dim.dim_value for dim in declared.type.tensor_type.shape.dim]


def test_the_public_names():
    assert {name for name in dir(legalize) if getattr(legalize, name)} == {
        *("legalize", "check", "compare", "probe", "run", "Result", "Report", "Comparison", "Violation"),
        *("LegalizeError", "InvalidModelError", "UnsupportedError", "VerificationError"),
        *("rule", "Builder", "Node", "Value", "Decline"),
    }


@pytest.mark.parametrize(
    ("given", "expected"),
    [(np.array([2, 3]), [2, 3]), (("N", 3), ["N", 3]), ((None, 3), ["N", 3]), ([2, "?"], [2, "M"])],
)
def test_a_pinned_name_is_fixed_everywhere_and_the_others_stay(given, expected):
    graph = legalize.legalize(as_model(TWO_INPUTS), "opset@11", input_shapes={"a": given}).model.graph
    assert [shape_of(each) for each in (*graph.input, *graph.output)] == [expected] * 3


def test_sizes_that_an_exporter_called_none_are_pinned_one_by_one():
    model = as_model("g (float[None,None] x) => (float[None,None] y) { y = Relu(x) }")
    graph = legalize.legalize(model, "opset@11", input_shapes={"x": (2, 3)}).model.graph
    assert shape_of(graph.input[0]) == shape_of(graph.output[0]) == [2, 3]


@pytest.mark.parametrize(
    "options",
    [
        {"target": ["mxnet"]},
        {"skip": None},
        {"skip": [1]},
        {"verify": False},
        {"input_shapes": [1, 3]},
        {"input_shapes": {"x": 3}},
        {"inputs": [np.ones((1, 3))]},
        {"extra_rules": None},
        {"backend_python": 3},
        {"rtol": "small"},
    ],
    ids=lambda options: next(iter(options)),
)
def test_a_wrong_argument_is_an_expected_error(options):
    with pytest.raises(legalize.LegalizeError):
        legalize.legalize(as_model(LEGAL), **{"target": "opset@11"} | options)


def test_a_result_shows_its_outcome():
    assert repr(legalize.legalize(as_model(LEGAL), "opset@11")) == "<legalize.Result for opset@11: unchanged>"
