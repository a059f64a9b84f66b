"""The contrib ops: those that models hold and ONNX has no schema for. They mean what ONNX Runtime computes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

FLOATS = ("float16", "bfloat16", "float", "double")
_INDICES = ("int32", "int64")
_NUMBERS = (*FLOATS, *_INDICES, "int8", "int16", "uint8", "uint16", "uint32", "uint64")
_LAST_EXPERIMENTAL_OPSET = 9


@dataclass(frozen=True)
class Definition:
    operands: str
    """As in `X, bias?, mask?: int32 -> Y`. `?` marks an optional operand, and `...` a list of any types.

    The type is a variable or a dtype, and T unless it is given."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    """The default of each, or its type where it has none."""
    required: Sequence[str] = ()
    types: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The dtypes of each variable, by ONNX's names. One that is not listed stands for floats."""
    unsupported: Sequence[str] = ()
    """Operands that must be absent, and attributes that must have their default."""
    last_opset: int = 0
    """For an op of the default domain, the last opset in which a valid model may hold it."""


def _experimental(operands: str, *required: str, **attributes: Any) -> Definition:
    return Definition(operands, attributes, required, last_opset=_LAST_EXPERIMENTAL_OPSET)


_WINDOW = {"auto_pad": "NOTSET", **dict.fromkeys(("kernel_shape", "pads", "strides", "dilations"), list[int])}
_PRODUCT = {"alpha": 1.0, "transA": 0, "transB": 0}
_HEADS = {"num_heads": int, "scale": 0.0}
_SKIP_OUTPUTS = "output, mean?: float, inv_std_var?: float, input_skip_bias_sum?"

CONTRIB_OPS = {
    "Affine": _experimental("X -> Y", alpha=1.0, beta=0.0),
    "Crop": _experimental("input -> output", "border", border=list[int], scale=list[int]),
    "DynamicSlice": Definition(
        "data, starts: I, ends: I, axes?: I -> output",
        types={"T": (*_NUMBERS, "bool", "string"), "I": _INDICES},
        last_opset=_LAST_EXPERIMENTAL_OPSET,
    ),
    "ImageScaler": _experimental("input -> output", scale=1.0, bias=list[float]),
    "ParametricSoftplus": _experimental("X -> Y", "alpha", "beta", alpha=float, beta=float),
    "Scale": _experimental("input -> output", scale=1.0),
    "ScaledTanh": _experimental("input -> output", "alpha", "beta", alpha=float, beta=float),
    "SimplifiedLayerNormalization": Definition(
        "X, scale: V -> Y: V, inv_std_var?: float", {"axis": -1, "epsilon": 1e-5, "stash_type": 1}
    ),
    "com.microsoft::GridSample": Definition(
        "X, Grid -> Y", {"mode": "bilinear", "padding_mode": "zeros", "align_corners": 0}
    ),
    "com.microsoft::Trilu": Definition("X, k?: int64 -> Y", {"upper": 1}, types={"T": (*_NUMBERS, "bool")}),
    "com.microsoft::Gelu": Definition("X -> Y"),
    "com.microsoft::BiasGelu": Definition("A, B -> C"),
    "com.microsoft::FastGelu": Definition("X, bias? -> Y"),
    "com.microsoft::QuickGelu": Definition("X -> Y", {"alpha": 1.702}),
    "com.microsoft::FusedConv": Definition(
        "X, W, B?, Z? -> Y", {**_WINDOW, "group": 1, "activation": "", "activation_params": list[float]}
    ),
    "com.microsoft::FusedGemm": Definition(
        "A, B, C? -> Y",
        {**_PRODUCT, "beta": 1.0, "activation": ""}
        | dict.fromkeys(("activation_alpha", "activation_beta", "activation_gamma"), float),
        types={"T": _NUMBERS},
    ),
    "com.microsoft::FusedMatMul": Definition("A, B -> Y", {**_PRODUCT, "transBatchA": 0, "transBatchB": 0}),
    "com.microsoft::TransposeMatMul": Definition("A, B -> Y", _PRODUCT),
    "com.microsoft::SkipLayerNormalization": Definition(
        f"input, skip, gamma, beta?, bias? -> {_SKIP_OUTPUTS}", {"epsilon": 1e-12}
    ),
    "com.microsoft::SkipSimplifiedLayerNormalization": Definition(
        f"input, skip, gamma, bias? -> {_SKIP_OUTPUTS}", {"epsilon": 1e-12}
    ),
    "com.microsoft::EmbedLayerNormalization": Definition(
        "input_ids: int32, segment_ids?: int32, word_embedding, position_embedding, segment_embedding?, gamma, "
        "beta, mask?: int32, position_ids?: int32 -> output, mask_index?: int32, embedding_sum?",
        {"epsilon": 1e-12, "mask_index_type": 1},
    ),
    "com.microsoft::RotaryEmbedding": Definition(
        "input, position_ids: int64, cos_cache, sin_cache -> output",
        {"interleaved": 0, "num_heads": 0, "rotary_embedding_dim": 0, "is_packed_batching": 0, "scale": 1.0},
    ),
    "com.microsoft::Attention": Definition(
        "input, weights, bias?, mask_index?: int32, past?, attention_bias?, past_sequence_length?: int32 "
        "-> output, present?",
        {**_HEADS, "unidirectional": 0, "mask_filter_value": -10000.0, "qkv_hidden_sizes": list[int]}
        | {"do_rotary": 0, "rotary_embedding_dim": 0, "past_present_share_buffer": 0},
        required=["num_heads"],
        unsupported=["do_rotary", "past_present_share_buffer", "past_sequence_length"],
    ),
    "com.microsoft::MultiHeadAttention": Definition(
        "query, key?, value?, bias?, key_padding_mask?: int32, attention_bias?, past_key?, past_value?, "
        "past_sequence_length?: int32, cache_indirection?: int32 -> output, present_key?, present_value?, qk?",
        {**_HEADS, "unidirectional": 0, "mask_filter_value": -10000.0},
        required=["num_heads"],
        unsupported=["past_sequence_length", "cache_indirection", "qk"],
    ),
    "com.microsoft::GroupQueryAttention": Definition(
        "query, key?, value?, past_key?, past_value?, seqlens_k: int32, total_sequence_length: int32, "
        "cos_cache?, sin_cache?, position_ids?: int64, attention_bias?, head_sink?, k_scale?: float, "
        "v_scale?: float, q_norm_weight?, k_norm_weight?, query_seqlens?: int32 "
        "-> output, present_key?, present_value?, output_qk?",
        {**_HEADS, "kv_num_heads": int, "local_window_size": -1, "softcap": 0.0, "smooth_softmax": -1}
        | {"do_rotary": 0, "rotary_interleaved": 0, "qk_norm_epsilon": 1e-6, "qk_output": 0, "causal": 1}
        | {"sliding_window_cache": 0, "k_quant_type": "NONE", "v_quant_type": "NONE"},
        required=["num_heads", "kv_num_heads"],
        unsupported=[
            *("k_scale", "v_scale", "k_quant_type", "v_quant_type", "q_norm_weight", "k_norm_weight"),
            *("query_seqlens", "output_qk", "causal", "sliding_window_cache"),
        ],
    ),
}
"""By name, or by `domain::name`. A node that goes beyond its definition counts as an unknown op."""
