"""The arithmetic ops of ai.onnx.ml."""

import numpy as np
import pytest

from tests.contrib.checks import BACKENDS, assert_rewritten, model_of
from tests.support import assert_refused

ROWS = np.array([[1, -4, 2], [0, 0, 0], [-1, -2, -0.5], [0, -3, 0.5]], np.float32)
WEIGHTS = "coefficients = [0.5, -1.0, 2.0, 1.0, 0.25, -3.0], intercepts = [0.5, -0.25]"
ONE_SCORE = "coefficients = [0.5, -1.0, 2.0], intercepts = [0.5]"


@pytest.mark.parametrize(
    ("call", "columns", "rule"),
    [
        ("Scaler<offset = [1.0, 2.0, 3.0], scale = [0.5, 2.0, -1.0]>(x)", "3", "expand-scaler"),
        ("Scaler<offset = [1.0], scale = [0.5]>(x)", "3", "expand-scaler"),
        *((f'Normalizer<norm = "{norm}">(x)', "3", "expand-normalizer") for norm in ("MAX", "L1", "L2")),
        ("Binarizer<threshold = 0.5>(x)", "3", "expand-binarizer"),
        ("Imputer<imputed_value_floats = [7.0, 8.0, 9.0]>(x)", "3", "expand-imputer"),
        ("OneHotEncoder<cats_int64s = [0, 2]>(x)", "3,2", "expand-one-hot-encoder"),
        ("ArrayFeatureExtractor(x, i)", "2", "extract-features"),
        ("FeatureVectorizer<inputdimensions = [3, 3]>(x, x)", "6", "concatenate-features"),
        (f"LinearRegressor<{ONE_SCORE}>(x)", "1", "expand-linear-regressor"),
        (
            f'LinearRegressor<{WEIGHTS}, targets = 2, post_transform = "SOFTMAX">(x)',
            "2",
            "expand-linear-regressor",
        ),
    ],
)
def test_op(call, columns, rule):
    text = f"g (float[4,3] x) => (float[4,{columns}] y) <int64[2] i = {{2, 0}}> {{ y = ai.onnx.ml.{call} }}"
    assert_rewritten(text, rule, BACKENDS, samples=[{"x": ROWS}])


def test_imputer_of_nan():
    text = """g (float[N,3] x) => (float[N,3] y) {
        y = ai.onnx.ml.Imputer<imputed_value_floats = [7.0], replaced_value_float = nan>(x) }"""
    assert_rewritten(text, "expand-imputer", samples=[{"x": np.where(ROWS < 0, np.nan, ROWS)}])


def classifier(attributes, labels="int64"):
    return f"""g (float[4,3] x) => ({labels}[4] label, float[4,2] scores) {{
        label, scores = ai.onnx.ml.LinearClassifier<{attributes}>(x) }}"""


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC"])
@pytest.mark.parametrize("weights", [WEIGHTS, ONE_SCORE], ids=["two scores", "one score"])
def test_classifier(weights, transform):
    text = classifier(f'{weights}, classlabels_ints = [7, 5], post_transform = "{transform}"')
    assert_rewritten(text, "expand-linear-classifier", BACKENDS)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (classifier(f'{WEIGHTS}, classlabels_strings = ["a", "b"]', "string"), "labels are strings"),
        (classifier(f'{WEIGHTS}, classlabels_ints = [0, 1], post_transform = "PROBIT"'), "PROBIT"),
    ],
)
def test_form_is_refused_by_name(text, reason):
    assert_refused(model_of(text), "caffe2@1.10", reason)
