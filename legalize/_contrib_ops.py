"""The contrib ops: those that models hold and ONNX has no schema for. They mean what ONNX Runtime computes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import onnx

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


def _qlinear(operands: str, *required: str, **attributes: Any) -> Definition:
    return Definition(operands, attributes, required, dict.fromkeys("TUV", _BYTES))


def _levels(name: str, kind: str = "T") -> str:
    return f"{name}: {kind}, {name}_scale: float, {name}_zero_point?: {kind}"


_BYTES = ("int8", "uint8")
_LEVELS = (*_BYTES, "int16", "uint16", "int4", "uint4")
_RESULT = "y_scale: float, y_zero_point?"
_QUANTIZED_UNARY = f"{_levels('x')}, {_RESULT} -> y"
_QUANTIZED_BINARY = f"{_levels('a')}, {_levels('b')}, {_RESULT} -> y"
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
    "com.microsoft::QuantizeLinear": Definition(
        "x, y_scale, y_zero_point?: Q -> y: Q", {"axis": 1}, types={"Q": _LEVELS}
    ),
    "com.microsoft::DequantizeLinear": Definition(
        "x: Q, x_scale, x_zero_point?: Q -> y", {"axis": 1}, types={"Q": (*_LEVELS, "int32")}
    ),
    "com.microsoft::QLinearAdd": _qlinear(_QUANTIZED_BINARY),
    "com.microsoft::QLinearMul": _qlinear(_QUANTIZED_BINARY),
    "com.microsoft::QLinearWhere": _qlinear(f"condition: bool, {_QUANTIZED_BINARY}"),
    "com.microsoft::QLinearSigmoid": _qlinear(_QUANTIZED_UNARY),
    "com.microsoft::QLinearLeakyRelu": _qlinear(_QUANTIZED_UNARY, alpha=0.01),
    "com.microsoft::QLinearSoftmax": _qlinear(_QUANTIZED_UNARY, "opset", axis=-1, opset=int),
    "com.microsoft::QLinearReduceMean": _qlinear(
        _QUANTIZED_UNARY, "axes", "keepdims", axes=list[int], keepdims=int
    ),
    "com.microsoft::QLinearGlobalAveragePool": _qlinear(_QUANTIZED_UNARY, channels_last=0),
    "com.microsoft::QLinearAveragePool": _qlinear(
        _QUANTIZED_UNARY, "kernel_shape", **_WINDOW, ceil_mode=0, count_include_pad=0, channels_last=0
    ),
    "com.microsoft::QLinearConcat": Definition(
        "y_scale: float, y_zero_point, inputs...: V -> y",
        {"axis": int},
        ["axis"],
        {"T": _BYTES, "V": (*_BYTES, "float")},
    ),
    "com.microsoft::QLinearConv": _qlinear(
        f"{_levels('x')}, {_levels('w', 'U')}, {_RESULT}: V, B?: int32 -> y: V",
        **_WINDOW,
        group=1,
        channels_last=0,
    ),
    "com.microsoft::QGemm": Definition(
        f"{_levels('a')}, {_levels('b', 'U')}, C?: int32, y_scale?: float, y_zero_point?: V -> y: Y",
        _PRODUCT,
        types={**dict.fromkeys("TUV", _BYTES), "Y": (*_BYTES, "float")},
    ),
    "com.microsoft::MatMulIntegerToFloat": Definition(
        "A: U, B: V, a_scale, b_scale, a_zero_point?: U, b_zero_point?: V, bias? -> Y",
        types=dict.fromkeys("UV", _BYTES),
    ),
    "com.microsoft::DynamicQuantizeMatMul": _qlinear(
        "A: float, B, b_scale: float, b_zero_point?, bias?: float -> Y: float"
    ),
    "com.microsoft::DynamicQuantizeLSTM": Definition(
        "X, W: Q, R: Q, B?, sequence_lens?: int32, initial_h?, initial_c?, P?, W_scale, W_zero_point: Q, R_scale, "
        "R_zero_point: Q -> Y?, Y_h?, Y_c?",
        {
            "direction": "forward",
            "hidden_size": int,
            "clip": float,
            "input_forget": 0,
            "activations": list[str],
        }
        | dict.fromkeys(("activation_alpha", "activation_beta"), list[float]),
        types={"T": ["float"], "Q": _BYTES},
    ),
    "com.microsoft::QAttention": Definition(
        "input: U, weight: V, bias, input_scale, weight_scale, mask_index?: int32, input_zero_point?: U, "
        "weight_zero_point?: V, past? -> output, present?",
        {**_HEADS, "unidirectional": 0, "mask_filter_value": -10000.0}
        | {"do_rotary": 0, "past_present_share_buffer": 0},
        required=["num_heads"],
        types=dict.fromkeys("UV", _BYTES),
        unsupported=["do_rotary", "past_present_share_buffer"],
    ),
    "com.microsoft::MatMulNBits": Definition(
        "A, B: uint8, scales, zero_points?: Z, g_idx?: int32, bias? -> Y",
        {"K": int, "N": int, "block_size": int, "bits": 4, "accuracy_level": 0, "weight_prepacked": 0},
        required=["K", "N", "block_size"],
        types={"Z": (*FLOATS, "uint8")},
    ),
}
"""By name, or by `domain::name`. A node that goes beyond its definition counts as an unknown op."""

_RECENT_OPS = {
    "Expm1": Definition("input -> output"),
    "Log1p": Definition("input -> output"),
    "RMSNormalization": Definition("X, scale: V -> Y: V", {"axis": -1, "epsilon": 1e-5, "stash_type": 1}),
    "RotaryEmbedding": Definition(
        "X, cos_cache, sin_cache, position_ids?: int64 -> Y",
        {"interleaved": 0, "num_heads": int, "rotary_embedding_dim": 0},
    ),
    "Swish": Definition("X -> Y", {"alpha": 1.0}),
}
"""ONNX's own, which rules write as a step on the way. They need a definition where the installed onnx has none."""
CONTRIB_OPS |= {op: definition for op, definition in _RECENT_OPS.items() if not onnx.defs.has(op)}
