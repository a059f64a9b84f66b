"""Shapes of the contrib ops and of ai.onnx.ml. Where a rule declines, the model's own declaration counts."""

from __future__ import annotations

from legalize.analysis import fusions
from legalize.analysis.shape_rules.arithmetic import product_shape
from legalize.analysis.shape_rules.table import checked_axis, shape_rule
from legalize.ir.decline import require
from legalize.ir.graph import Node
from legalize.ir.sizes import Shape, product


@shape_rule("com.microsoft::Gelu", "com.microsoft::BiasGelu", "com.microsoft::FastGelu")
@shape_rule("com.microsoft::QuickGelu", "com.microsoft::RotaryEmbedding", "com.microsoft::Trilu")
@shape_rule("Affine", "ImageScaler", "ParametricSoftplus", "Scale", "ScaledTanh")
@shape_rule("ai.onnx.ml::Scaler", "ai.onnx.ml::Normalizer", "ai.onnx.ml::Imputer")
def _unchanged(node: Node) -> list[Shape]:
    return [node.inputs[0].shape]


@shape_rule("Crop")
def _crop(node: Node) -> list[Shape]:
    (batch, channels, height, width), (left, top, right, bottom) = node.inputs[0].shape, node.attr("border")
    rows, columns = node.attr("scale") or (height - top - bottom, width - left - right)
    return [(batch, channels, rows, columns)]


@shape_rule("com.microsoft::FusedGemm")
def _fused_gemm(node: Node) -> list[Shape]:
    a, b = (node.inputs[at].shape[:: -1 if node.attr(f"trans{name}") else 1] for at, name in enumerate("AB"))
    require(len(a) == len(b) == 2)
    return [product_shape(a, b)]


@shape_rule("com.microsoft::FusedMatMul", "com.microsoft::TransposeMatMul")
def _fused_matmul(node: Node) -> list[Shape]:
    operands = zip(node.inputs, fusions.operand_orders(node), strict=True)
    return [product_shape(*(tuple(value.shape[axis] for axis in order) for value, order in operands))]


@shape_rule("SimplifiedLayerNormalization")
def _simplified_layer_norm(node: Node) -> list[Shape]:
    shape = node.inputs[0].shape
    axis = checked_axis(node.attr("axis"), len(shape))
    return [shape, (*shape[:axis], *[1] * (len(shape) - axis))]


@shape_rule("com.microsoft::SkipLayerNormalization", "com.microsoft::SkipSimplifiedLayerNormalization")
def _skip_layer_norm(node: Node) -> list[Shape]:
    shape = node.inputs[0].shape
    return [shape, (*shape[:-1], 1), (*shape[:-1], 1), shape]


@shape_rule("com.microsoft::EmbedLayerNormalization")
def _embed_layer_norm(node: Node) -> list[Shape]:
    (batch, length), width = node.inputs[0].shape, node.inputs[2].shape[1]
    return [(batch, length, width), (batch,), (batch, length, width)]


@shape_rule("com.microsoft::Attention", "com.microsoft::QAttention")
def _attention(node: Node) -> list[Shape]:
    (batch, length, _), (_, key, value) = node.inputs[0].shape, fusions.projection_widths(node)
    heads = node.attr("num_heads")
    return [(batch, length, value), (2, batch, heads, fusions.key_count(node), key // heads)]


@shape_rule("com.microsoft::MultiHeadAttention")
def _multi_head_attention(node: Node) -> list[Shape]:
    require(node.input("key") and node.input("value"))
    (batch, length, _), heads = node.inputs[0].shape, node.attr("num_heads")
    key, value = (each.shape[3] if each.rank == 4 else each.shape[2] // heads for each in node.inputs[1:3])
    cache = batch, heads, fusions.key_count(node)
    return [(batch, length, heads * value), (*cache, key), (*cache, value)]


@shape_rule("com.microsoft::GroupQueryAttention")
def _group_query_attention(node: Node) -> list[Shape]:
    (batch, length, width), heads, groups = (
        node.inputs[0].shape,
        node.attr("num_heads"),
        node.attr("kv_num_heads"),
    )
    size = width // (heads if node.input("key") else heads + 2 * groups)
    caches = (
        [(batch, groups, fusions.cache_length(node), size)] * 2 if fusions.knows_total_length(node) else []
    )
    return [(batch, length, heads * size), *caches]


@shape_rule("ai.onnx.ml::LinearRegressor")
def _linear_regressor(node: Node) -> list[Shape]:
    return [(product(node.inputs[0].shape[:-1]), node.attr("targets"))]


@shape_rule("ai.onnx.ml::ArrayFeatureExtractor")
def _array_feature_extractor(node: Node) -> list[Shape]:
    x, indices = (value.shape for value in node.inputs)
    return [(*(x[:-1] or [1]), product(indices))]


@shape_rule("ai.onnx.ml::FeatureVectorizer")
def _feature_vectorizer(node: Node) -> list[Shape]:
    first = node.inputs[0].shape
    return [(first[0] if len(first) > 1 else 1, sum(node.attr("inputdimensions", ())))]
