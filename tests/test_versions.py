"""What the source asks of NumPy and onnx. At their lowest versions, this covers code that no other test reaches."""

import ast
import operator
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx

from legalize._schemas import signatures_from

ROOT = Path(__file__).parents[1]
MODULES = {
    "np": np,
    "ml_dtypes": ml_dtypes,
    "onnx": onnx,
    **{name: getattr(onnx, name) for name in ("helper", "numpy_helper", "AttributeProto", "TensorProto")},
}
ONLY_FOR_NEW_DTYPES = {"numpy_helper.to_float8e8m0"}


def dotted_names():
    """Each with its file. Drivers run in their backends' own environments."""
    for path in (*ROOT.glob("legalize/**/*.py"), *ROOT.glob("passes/**/*.py")):
        for node in () if "drivers" in path.parts else ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            parts = []
            while isinstance(node, ast.Attribute):
                parts, node = [node.attr, *parts], node.value
            if parts and isinstance(node, ast.Name) and node.id in MODULES:
                yield path.name, ".".join([node.id, *parts])


def exists(name):
    module, _, rest = name.partition(".")
    try:
        operator.attrgetter(rest)(MODULES[module])
    except AttributeError:
        return False
    return True


def test_every_name_exists_and_none_depends_on_the_version():
    used = set(dotted_names())
    assert {
        (file, name) for file, name in used if not exists(name) and name not in ONLY_FOR_NEW_DTYPES
    } == set()
    varying = ("numpy_helper.to_array", "numpy_helper.from_array", "tensor_dtype_to_np_dtype")
    assert {file for file, name in used if name.endswith(varying)} == {"_schemas.py", "_tensor_protos.py"}


def test_every_op_that_a_rule_writes_is_defined():
    texts = (path.read_text(encoding="utf-8") for path in ROOT.glob("passes/**/*.py"))
    written = {op for text in texts for op in re.findall(r"\bb\.([A-Z]\w+)", text)}
    assert {op for op in written if not signatures_from(op, 1)} == set()
