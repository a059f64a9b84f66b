"""The arithmetic ops of ai.onnx.ml: preprocessing, and linear models."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from legalize.executor.kernels.activations import sigmoid
from legalize.executor.registry import Array, kernel


def _features(x: Array) -> Array:
    if x.ndim not in (1, 2):
        raise NotImplementedError(f"features of rank {x.ndim} are not covered")
    return x.astype(np.float32)


@kernel("ai.onnx.ml::Scaler")
def scaler(x: Array, *, offset: Sequence[float] = (0,), scale: Sequence[float] = (1,)) -> Array:
    x = x if x.dtype == np.float64 else x.astype(np.float32)
    _require_columns(x, offset, scale)
    return np.asarray((x - np.array(offset, x.dtype)) * np.array(scale, x.dtype), np.float32).reshape(x.shape)


def _require_columns(x: Array, *lists: Sequence[float]) -> None:
    if x.ndim > 2 and max(map(len, lists)) > 1:
        raise NotImplementedError(f"a number for each feature is not covered at rank {x.ndim}")


@kernel("ai.onnx.ml::Normalizer")
def normalizer(x: Array, *, norm: str) -> Array:
    x = _features(x)
    size = (
        x.max(-1, keepdims=True) if norm == "MAX" else np.linalg.norm(x, {"L1": 1, "L2": 2}[norm], -1, True)
    )
    return np.where(size == 0, x, x / size)


@kernel("ai.onnx.ml::Binarizer")
def binarizer(x: Array, *, threshold: float) -> Array:
    return np.asarray(x > threshold, x.dtype)


@kernel("ai.onnx.ml::Imputer")
def imputer(
    x: Array,
    *,
    replaced_value_float: float,
    replaced_value_int64: int,
    imputed_value_floats: Sequence[float] = (),
    imputed_value_int64s: Sequence[int] = (),
) -> Array:
    replaced = replaced_value_float if imputed_value_floats else replaced_value_int64
    values = imputed_value_floats or imputed_value_int64s
    _require_columns(x, values)
    return np.where(np.isnan(x) if np.isnan(replaced) else x == replaced, np.array(values, x.dtype), x)


@kernel("ai.onnx.ml::OneHotEncoder")
def one_hot_encoder(
    x: Array, *, zeros: int, cats_int64s: Sequence[int] = (), cats_strings: Sequence[str] = ()
) -> Array:
    """Without `zeros`, a value of no category is the caller's error, so any result will do."""
    categories = np.array(cats_strings, object) if cats_strings else np.array(cats_int64s, np.int64)
    return np.asarray(x.astype(categories.dtype)[..., None] == categories, np.float32)


@kernel("ai.onnx.ml::ArrayFeatureExtractor")
def array_feature_extractor(x: Array, indices: Array) -> Array:
    return np.atleast_2d(x[..., indices.ravel()])


@kernel("ai.onnx.ml::FeatureVectorizer")
def feature_vectorizer(*parts: Array, inputdimensions: Sequence[int]) -> Array:
    rows = [
        np.atleast_2d(_features(part))[:, :width] for part, width in zip(parts, inputdimensions, strict=True)
    ]
    return np.hstack(
        [np.pad(x, [(0, 0), (0, width - x.shape[1])]) for x, width in zip(rows, inputdimensions, strict=True)]
    )


@kernel("ai.onnx.ml::LinearRegressor")
def linear_regressor(
    x: Array,
    *,
    coefficients: Sequence[float],
    targets: int,
    post_transform: str,
    intercepts: Sequence[float] = (),
) -> Array:
    return _transformed(_scores(x, coefficients, intercepts or [0] * targets), post_transform)


@kernel("ai.onnx.ml::LinearClassifier")
def linear_classifier(
    x: Array,
    *,
    coefficients: Sequence[float],
    intercepts: Sequence[float],
    post_transform: str,
    multi_class: int,
    classlabels_ints: Sequence[int] = (),
    classlabels_strings: Sequence[str] = (),
) -> tuple[Array, Array]:
    labels = (
        np.array(classlabels_strings, object) if classlabels_strings else np.array(classlabels_ints, np.int64)
    )
    scores = _scores(x, coefficients, intercepts)
    if len(intercepts) > 1:
        return labels[scores.argmax(1)], _transformed(scores, post_transform)
    if len(labels) != 2 or post_transform not in ("NONE", "LOGISTIC"):
        raise NotImplementedError("one score is only covered for two classes, as it is or by LOGISTIC")
    both = (
        sigmoid(np.hstack([-scores, scores]))
        if post_transform == "LOGISTIC"
        else np.hstack([1 - scores, scores])
    )
    return labels[(scores[:, 0] > 0).astype(int)], both


def _scores(x: Array, coefficients: Sequence[float], intercepts: Sequence[float]) -> Array:
    weights = np.array(coefficients, np.float32).reshape(len(intercepts), -1)
    return np.asarray(np.atleast_2d(_features(x)) @ weights.T + np.array(intercepts, np.float32))


def _transformed(scores: Array, transform: str) -> Array:
    if transform == "NONE":
        return scores
    if transform not in ("LOGISTIC", "SOFTMAX") or scores.shape[1] == 1:
        raise NotImplementedError(f"{transform} is not covered for {scores.shape[1]} scores")
    if transform == "LOGISTIC":
        return sigmoid(scores)
    weights = np.exp(scores - scores.max(1, keepdims=True))
    return np.asarray(weights / weights.sum(1, keepdims=True))
