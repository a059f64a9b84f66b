"""Random ops whose draws become inputs of the model."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from legalize._errors import UnsupportedError, Violation
from legalize.cutting.surgery import needed_for, substitute
from legalize.ir.builder import Builder
from legalize.ir.decline import Decline, require
from legalize.ir.graph import Model, Node, Value
from legalize.ir.sizes import leaves
from legalize.verification.running import is_unpredictable

BY_THRESHOLD = ("Bernoulli", "Multinomial")
"""Their distribution depends on the data, so the input is the uniform number that decides the outcome."""


@dataclass(frozen=True)
class Draw:
    output: str
    """The name of the random op's output."""
    input: str
    """That of the new input."""
    has_size_known_ahead: bool
    caveat: str


def random_nodes(model: Model) -> list[Node]:
    return [node for node in model.graph.walk() if is_unpredictable(node)]


def has_size_known_ahead(node: Node) -> bool:
    """Whether the shapes of the model's inputs tell the user how many numbers to draw."""
    shape = node.output.known_shape
    return shape is not None and all(atom.kind == "input" for dim in shape for atom in leaves(dim))


def feed_draws(model: Model) -> list[Draw]:
    """Raises UnsupportedError for a draw that no input can stand for."""
    graph = model.graph
    graph.nodes, _ = needed_for(graph.outputs, graph.nodes)
    draws = []
    for node in random_nodes(model):
        try:
            draws.append(_feed(model, node))
        except Decline as decline:
            violation = Violation(code="operator", reason=decline.reason, node=node.label, op=node.op)
            raise UnsupportedError("a random draw cannot become an input", [violation]) from None
    graph.nodes, _ = needed_for(graph.outputs, graph.nodes)
    return draws


def _feed(model: Model, node: Node) -> Draw:
    require(node in model.graph.nodes, "it lies inside a subgraph, which may run any number of times")
    require(node.op != "Dropout", "it drops elements in training mode. Export the model for inference")
    b, old = Builder(model), node.output
    keeps_name = node.op not in BY_THRESHOLD and old.output_of is None
    draw = Value(old.name if keeps_name else model.fresh_name(f"{old.name}_draw"))
    draw.known_dtype, draw.known_shape = (node.inputs[0] if node.op in BY_THRESHOLD else old).dtype, old.shape
    caveat = f"the new input '{draw.name}' is the draw of {node}: feed it {_distribution(node)}"
    if not has_size_known_ahead(node):
        caveat += ". How many it takes depends on the data"
    result = _outcome(b, node, draw)
    require(all(each.version <= model.opset for each in b.nodes), "that needs a newer opset than the model's")
    model.graph.inputs.append(draw)
    substitute(model.graph, node, b, result)
    return Draw(old.name, draw.name, has_size_known_ahead(node), caveat)


def _outcome(b: Builder, node: Node, draw: Value) -> Value:
    if node.op == "Bernoulli":
        return b.cast(b.Less(draw, node.inputs[0]), node.output.dtype)
    if node.op == "Multinomial":
        # The last class takes all that rounding leaves of the total.
        bounds = b.Slice(b.CumSum(b.Softmax(node.inputs[0], axis=1), axis=1), starts=[0], ends=[-1], axes=[1])
        passed = b.Less(b.unsqueeze(bounds, [1]), b.unsqueeze(draw, [2]))
        return b.cast(b.ReduceSum(b.cast(passed, np.float32), axes=[2], keepdims=0), node.output.dtype)
    return draw


def _distribution(node: Node) -> str:
    if node.op.startswith("RandomNormal"):
        return f"normal numbers of mean {node.attr('mean'):g} and deviation {node.attr('scale'):g}"
    return f"uniform numbers from {node.attr('low', 0):g} to {node.attr('high', 1):g}"
