"""Random network-like models, with ONNX Runtime's results."""

from legalize.probing.networks import stacks
from tests.random_graphs.generator import CheckedGraph, model_of


def network(random, symbolic=None):
    """A model, two samples, and ONNX Runtime's outputs for each. `symbolic` is one of SYMBOLIC, by default any."""
    return grow_network(random, symbolic)[1]


def grow_network(random, symbolic=None):
    """The graph, and what `network` returns."""
    symbolic = symbolic or random.choice(("none", "batch", *stacks.SYMBOLIC))
    assert symbolic in stacks.SYMBOLIC
    while True:
        graph, outputs = stacks.grow(random, symbolic, CheckedGraph)
        if found := model_of(graph, outputs):
            return graph, found
