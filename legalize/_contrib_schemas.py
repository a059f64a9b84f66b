"""The definition of a contrib op as an ONNX schema. None is registered, so the process's onnx stays as it is."""

from __future__ import annotations

from typing import Any

from onnx import helper
from onnx.defs import OpSchema

from legalize._contrib_ops import FLOATS, Definition

_TYPES = {
    int: OpSchema.AttrType.INT,
    float: OpSchema.AttrType.FLOAT,
    str: OpSchema.AttrType.STRING,
    list[int]: OpSchema.AttrType.INTS,
    list[float]: OpSchema.AttrType.FLOATS,
    list[str]: OpSchema.AttrType.STRINGS,
}


def schema_of(op: str, domain: str, definition: Definition) -> OpSchema:
    inputs, outputs = ([*map(_operand, side.split(","))] for side in definition.operands.split("->"))
    variables = {each.type_str for each in (*inputs, *outputs) if "(" not in each.type_str}
    return OpSchema(
        op,
        domain,
        1,
        inputs=inputs,
        outputs=outputs,
        type_constraints=[
            (each, [f"tensor({name})" for name in definition.types.get(each, FLOATS)], "")
            for each in sorted(variables)
        ],
        attributes=[
            _attribute(name, content, name in definition.required)
            for name, content in definition.attributes.items()
        ],
    )


def _operand(text: str) -> OpSchema.FormalParameter:
    name, _, kind = (part.strip() for part in text.partition(":"))
    options, is_list = OpSchema.FormalParameterOption, name.endswith("...")
    return OpSchema.FormalParameter(
        name.rstrip("?."),
        f"tensor({kind})" if kind.islower() else kind or "T",
        param_option=options.Variadic if is_list else options.Optional if "?" in name else options.Single,
        is_homogeneous=not is_list,
    )


def _attribute(name: str, content: Any, required: bool) -> OpSchema.Attribute:
    if content in _TYPES:
        return OpSchema.Attribute(name, _TYPES[content], required=required)
    return OpSchema.Attribute(name, helper.make_attribute(name, content))
