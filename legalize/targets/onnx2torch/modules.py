"""How onnx2torch names the PyTorch module that it makes of each node."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from legalize.ir.graph import Model, Node
from legalize.targets.limit import model_limit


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
