"""The arithmetic ops of ai.onnx.ml: preprocessing, and linear models."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from legalize.ir.builder import Builder
from legalize.ir.decline import require
from legalize.ir.graph import Node, Value
from legalize.ir.sizes import product
from legalize.rewrite.rules import Pass

PASS = Pass("classical-ml", "Write the preprocessing and linear models of ai.onnx.ml as arithmetic")


@PASS.rule("ai.onnx.ml::Scaler")
def expand_scaler(b: Builder, node: Node) -> Value:
    """(x - offset) * scale."""
    x = node.inputs[0]
    x = x if x.dtype == np.float64 else b.cast(x, np.float32)
    offset, scale = _by_feature(b, x, node.attr("offset", [0])), _by_feature(b, x, node.attr("scale", [1]))
    return b.cast(b.Mul(b.Sub(x, offset), scale), np.float32)


@PASS.rule("ai.onnx.ml::Normalizer")
def expand_normalizer(b: Builder, node: Node) -> Value:
    """Divide each row by its norm or its maximum, unless that is 0."""
    x, norm = _features(b, node.inputs[0]), node.attr("norm")
    require(norm in ("MAX", "L1", "L2"), f"its norm {norm} is unknown")
    if norm != "MAX":
        return b.LpNormalization(x, axis=-1, p=1 if norm == "L1" else 2)
    peak = b.ReduceMax(x, axes=[-1], keepdims=1)
    return b.Div(x, b.Add(peak, b.Sub(1.0, b.Abs(b.Sign(peak)))))


@PASS.rule("ai.onnx.ml::Binarizer")
def expand_binarizer(b: Builder, node: Node) -> Value:
    """1 above the threshold, and 0 elsewhere."""
    x, threshold = node.inputs[0], node.attr("threshold")
    return b.cast(b.Greater(x, threshold if x.dtype.kind == "f" else math.floor(threshold)), x.dtype)


@PASS.rule("ai.onnx.ml::Imputer")
def expand_imputer(b: Builder, node: Node) -> Value:
    """Choose the imputed value where the input has the one that marks a gap."""
    x = node.inputs[0]
    kind = "float" if x.dtype.kind == "f" else "int64"
    marker, values = node.attr(f"replaced_value_{kind}"), node.attr(f"imputed_value_{kind}s")
    require(values, f"it has no imputed values for {x.dtype}")
    return b.Where(b.IsNaN(x) if math.isnan(marker) else b.Equal(x, marker), _by_feature(b, x, values), x)


@PASS.rule("ai.onnx.ml::OneHotEncoder")
def expand_one_hot_encoder(b: Builder, node: Node) -> Value:
    """Compare each element with every category."""
    x, categories = node.inputs[0], node.attr("cats_int64s")
    require(categories, "its categories are strings")
    return b.cast(b.Equal(b.unsqueeze(b.cast(x, np.int64), [x.rank]), categories), np.float32)


@PASS.rule("ai.onnx.ml::ArrayFeatureExtractor")
def extract_features(b: Builder, node: Node) -> Value:
    """Gather along the last axis."""
    x, indices = node.inputs
    return _as_rows(b, b.Gather(x, b.reshape(indices, [product(indices.shape)]), axis=-1))


@PASS.rule("ai.onnx.ml::FeatureVectorizer")
def concatenate_features(b: Builder, node: Node) -> Value:
    """Join the inputs' columns."""
    parts = [_as_rows(b, _features(b, each)) for each in node.inputs]
    require([each.shape[1] for each in parts] == node.attr("inputdimensions"), "it cuts or pads its inputs")
    return b.concat(parts, 1)


@PASS.rule("ai.onnx.ml::LinearRegressor")
def expand_linear_regressor(b: Builder, node: Node) -> Value:
    """A Gemm, then the transform."""
    return _transformed(b, node, _scores(b, node, node.attr("targets")))


@PASS.rule("ai.onnx.ml::LinearClassifier")
def expand_linear_classifier(b: Builder, node: Node) -> list[Value | None]:
    """A Gemm gives the scores, and the highest picks the label. One score stands for the second of two classes."""
    labels, transform = node.attr("classlabels_ints"), node.attr("post_transform")
    require(labels or not node.output.uses, "its labels are strings")
    scores = _scores(b, node, len(node.attr("intercepts", ())))
    if scores.shape[1] != 1:
        best, shown = b.ArgMax(scores, axis=1, keepdims=0), _transformed(b, node, scores)
    else:
        require(
            len(labels or node.attr("classlabels_strings", ())) == 2, "it has one score, but not two classes"
        )
        best = b.cast(b.Greater(b.squeeze(scores, [1]), 0.0), np.int64)
        require(
            transform in ("NONE", "LOGISTIC"),
            f"its post_transform {transform} is not supported for one score",
        )
        other = b.Sub(1.0, scores) if transform == "NONE" else b.Neg(scores)
        shown = _transformed(b, node, b.Concat(other, scores, axis=1))
    if labels and labels != list(range(len(labels))):
        best = b.Gather(b.constant(labels, np.int64), best)
    return [best if labels else None, shown]


def _scores(b: Builder, node: Node, count: int) -> Value:
    x, coefficients = _as_rows(b, _features(b, node.inputs[0])), node.attr("coefficients", ())
    intercepts = node.attr("intercepts") or [0] * count
    fits = count > 0 and len(intercepts) == count and coefficients and len(coefficients) % count == 0
    require(fits, f"its coefficients and intercepts do not make {count} scores")
    weights = np.reshape(coefficients, (count, -1))
    require(not x.is_static or x.shape[1] == weights.shape[1], "its coefficients do not fit its input")
    return b.Gemm(x, weights, intercepts, transB=1)


def _transformed(b: Builder, node: Node, scores: Value) -> Value:
    if (transform := node.attr("post_transform")) == "NONE":
        return scores
    require(transform in ("LOGISTIC", "SOFTMAX"), f"its post_transform {transform} is not supported")
    require(scores.shape[1] != 1, f"ONNX Runtime and the specification disagree on {transform} of one score")
    return b.Sigmoid(scores) if transform == "LOGISTIC" else b.Softmax(scores, axis=1)


def _features(b: Builder, x: Value) -> Value:
    require(x.rank in (1, 2), f"features of rank {x.rank} are not supported")
    return b.cast(x, np.float32)


def _as_rows(b: Builder, x: Value) -> Value:
    return b.unsqueeze(x, [0]) if x.rank == 1 else x


def _by_feature(b: Builder, x: Value, numbers: Sequence[float]) -> Value:
    if len(numbers) == 1:
        return b.constant(numbers[0], x.dtype)
    fits = x.rank in (1, 2) and (not isinstance(x.shape[-1], int) or x.shape[-1] == len(numbers))
    require(fits, f"its {len(numbers)} numbers do not fit an input of shape {list(x.shape)}")
    return b.constant(numbers, x.dtype)
