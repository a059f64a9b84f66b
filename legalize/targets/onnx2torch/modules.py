"""How onnx2torch picks and names the PyTorch module that it makes of each node."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from legalize.ir.faults import SHAPE
from legalize.ir.graph import Model, Node, Value
from legalize.targets.limit import model_limit

_CHOSEN_BY_RANK = (
    *("AveragePool", "GlobalAveragePool", "MaxPool"),
    *("BatchNormalization", "InstanceNormalization", "LayerNormalization"),
)


@model_limit("""
    g (float[2,3] x) => (float[2,3] y) {
        [Neg_1] a = Exp(x)
        b = Neg(a)
        c = Tanh(b)
        y = Neg(c)
    }
""")
def clashing_module_names(model: Model) -> Iterator[Node]:
    """the target numbers the nodes that have no name of their own, and one then takes the name of another."""
    seen, numbered, names = Counter[str](), [], set[str]()
    nodes = [node for node in model.graph.nodes if node.alive]
    for node in nodes:
        stem = (node.name.replace(".", "/") or node.op).lstrip("/")
        names.add(f"{stem}_{seen[stem]}" if seen[stem] else stem)
        numbered += [node] * bool(seen[stem])
        seen[stem] += 1
    if len(names) < len(nodes):
        yield from numbered


@model_limit(
    """
    <ir_version: 6, opset_import: ["" : 11]>
    g (float[N,2,4,4] x) => (float[N,2,2,2] y) {
        sizes = Shape(x)
        same = Reshape(x, sizes)
        y = AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(same)
    }
""",
    SHAPE,
)
def undeclared_rank(model: Model) -> Iterator[str]:
    """the target picks a module by the rank in the file, which ONNX cannot infer past a computed shape."""
    yield from (value.name for value in without_declared_rank(model))


def without_declared_rank(model: Model) -> list[Value]:
    if all(node.inputs[1].is_constant for node in model.graph.walk() if node.op in ("Reshape", "Expand")):
        return []
    images = dict.fromkeys(node.inputs[0] for node in model.graph.walk() if node.op in _CHOSEN_BY_RANK)
    return [
        value
        for value in images
        if value.producer and not (value.declared and value.declared.type.tensor_type.HasField("shape"))
    ]
