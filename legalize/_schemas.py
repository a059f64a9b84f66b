"""ONNX's operator schemas, digested into plain Python that is cheap to consult."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
import onnx
from onnx import AttributeProto, TensorProto

from legalize._contrib_ops import CONTRIB_OPS
from legalize._contrib_schemas import schema_of

DType = np.dtype[Any]

NEWEST_OPSET = onnx.defs.onnx_opset_version()
UNKNOWN_VERSION = 0
"""That of a node which does not fit the definition of its contrib op, and so has no signature."""
INSTALLED_ONNX = f"the installed onnx {onnx.__version__}"
"""For messages about what a newer one might know."""
EXPERIMENTAL_OPS = {"ATen", "ConstantFill", *(op for op, each in CONTRIB_OPS.items() if each.last_opset)}
"""Old exporters wrote these into the default domain, and the checker still lets them pass."""
_Option = onnx.defs.OpSchema.FormalParameterOption


_ML_NAMES = {
    16: "bfloat16",
    17: "float8_e4m3fn",
    18: "float8_e4m3fnuz",
    19: "float8_e5m2",
    20: "float8_e5m2fnuz",
    21: "uint4",
    22: "int4",
    23: "float4_e2m1fn",
}
ML_DTYPES = {
    code: np.dtype(getattr(ml_dtypes, name)) for code, name in _ML_NAMES.items() if hasattr(ml_dtypes, name)
}
"""The element types that NumPy lacks, and for which an onnx before 1.19 names a stand-in such as float32."""
DTYPES_BY_CODE = {
    code: ML_DTYPES[code] if code in _ML_NAMES else np.dtype(onnx.helper.tensor_dtype_to_np_dtype(code))
    for code in TensorProto.DataType.values()
    if code != TensorProto.UNDEFINED and (code in ML_DTYPES or code not in _ML_NAMES)
}
"""All that the installed onnx and ml_dtypes know."""
_CODES = {dtype: code for code, dtype in DTYPES_BY_CODE.items()}


def dtype_of(code: int) -> DType:
    return DTYPES_BY_CODE[code]


def code_of(dtype: DType) -> int:
    return _CODES.get(dtype) or int(onnx.helper.np_dtype_to_tensor_dtype(dtype))


@cache
def is_float(dtype: DType | None) -> bool:
    """True for bfloat16 and the 8-bit floats too, which NumPy does not count as floating."""
    return dtype is not None and "float" in dtype.name


_TENSOR_TYPES = {
    f"tensor({TensorProto.DataType.Name(code).lower()})": dtype for code, dtype in DTYPES_BY_CODE.items()
}
DTYPES_BY_NAME = {("string" if each.kind == "O" else each.name): each for each in _TENSOR_TYPES.values()}


@dataclass(frozen=True)
class Parameter:
    name: str
    type_variable: str
    """Parameters with the same variable have the same dtype. Empty where each operand may differ."""
    dtypes: frozenset[DType]
    optional: bool


@dataclass(frozen=True, eq=False)
class Signature:
    op: str
    version: int
    inputs: Sequence[Parameter]
    outputs: Sequence[Parameter]
    attribute_types: Mapping[str, int]
    defaults: Mapping[str, Any]
    required: frozenset[str]
    positions: Mapping[str, int]
    """Where each named input goes."""
    schema: onnx.defs.OpSchema
    is_deprecated: bool
    input_counts: range
    output_counts: range
    is_contrib: bool
    """Whether the schema is ours. ONNX then neither checks the op nor infers its shapes."""
    unsupported: Sequence[str]
    """The operands and attributes of a contrib op that we only know by name."""

    def input(self, position: int) -> Parameter:
        """The last parameter stands for all the rest of a variadic list."""
        return self.inputs[position if position < len(self.inputs) else -1]

    def output(self, position: int) -> Parameter:
        return self.outputs[position if position < len(self.outputs) else -1]


def qualified(op: str, domain: str) -> str:
    return f"{domain}::{op}" if domain else op


def is_withdrawn(op: str, opset: int) -> bool:
    """Whether it is a contrib op of the default domain, which a valid model of this opset cannot hold."""
    return "::" not in op and op in CONTRIB_OPS and opset > CONTRIB_OPS[op].last_opset


@cache
def signature(op: str, opset: int, domain: str = "") -> Signature | None:
    """The op as an opset defines it, or None if it does not exist there yet."""
    if qualified(op, domain) in CONTRIB_OPS:
        return None if opset == UNKNOWN_VERSION else _digest(op, 1, domain)
    try:
        version = onnx.defs.get_schema(op, opset, domain).since_version
    except (onnx.defs.SchemaError, TypeError):
        return None
    return _digest(op, version, domain)


@cache
def signatures_from(op: str, opset: int) -> Sequence[Signature]:
    """The op's form in an opset, then its later forms, then its earlier ones."""
    opsets = [*range(opset, NEWEST_OPSET + 1), *range(opset - 1, 0, -1)]
    found = dict.fromkeys(signature(op, each) for each in opsets)
    return [each for each in found if each is not None and not each.schema.deprecated]


@cache
def all_ops() -> Sequence[str]:
    return sorted({schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain})


def ir_version_of(opset: int) -> int:
    """The IR version of the first ONNX release that had the opset."""
    return next(int(release[1]) for release in onnx.helper.VERSION_TABLE if release[2] >= opset)


def plain_attribute(attribute: AttributeProto) -> Any:
    """Numbers, text and lists of them as Python values. Tensors and graphs stay protos."""
    value = onnx.helper.get_attribute_value(attribute)
    if attribute.type == AttributeProto.STRING:
        return value.decode(errors="surrogateescape")
    if attribute.type == AttributeProto.STRINGS:
        return [each.decode(errors="surrogateescape") for each in value]
    return value


@cache
def _digest(op: str, version: int, domain: str) -> Signature:
    definition = CONTRIB_OPS.get(qualified(op, domain))
    schema = schema_of(op, domain, definition) if definition else onnx.defs.get_schema(op, version, domain)

    def parameter(formal: onnx.defs.OpSchema.FormalParameter) -> Parameter:
        return Parameter(
            formal.name,
            formal.type_str if formal.is_homogeneous else "",
            frozenset(_TENSOR_TYPES[each] for each in formal.types if each in _TENSOR_TYPES),
            formal.option == _Option.Optional,
        )

    attributes = schema.attributes.items()
    return Signature(
        op=op,
        version=version,
        inputs=[parameter(formal) for formal in schema.inputs],
        outputs=[parameter(formal) for formal in schema.outputs],
        attribute_types={name: int(each.type) for name, each in attributes},  # type: ignore[call-overload]
        defaults={
            name: plain_attribute(each.default_value) for name, each in attributes if each.default_value.type
        },
        required=frozenset(name for name, each in attributes if each.required),
        positions={formal.name: position for position, formal in enumerate(schema.inputs)},
        schema=schema,
        is_deprecated=schema.deprecated,
        input_counts=range(schema.min_input, schema.max_input + 1),
        output_counts=range(schema.min_output, schema.max_output + 1),
        is_contrib=definition is not None,
        unsupported=definition.unsupported if definition else (),
    )
