"""The promise as a property: a random valid graph is right on the real backend, or refused. Most are right."""

import itertools
from random import Random

import pytest

from legalize.probing.networks.stacks import FEWEST_NODES, MOST_NODES, SYMBOLIC
from tests import scoring
from tests.random_graphs.generator import grow, model_of
from tests.random_graphs.networks import network
from tests.support import outcomes_of

GRAPHS, NETWORKS = 60, 15
FLOORS = {
    "mxnet": (0.8, 0.8),
    "mxnet@1.9": (0.9, 0.9),
    "caffe2": (0.9, 0.9),
    "caffe2@1.10": (0.9, 0.9),
    "opencv": (0.45, 0.3),
    "opset@11": (0.9, 0.9),
    "no-broadcast": (0.9, 0.9),
}
"""The least share that must be right, of the small graphs and of the networks. Refusing all is no success."""


def small_graphs(target):
    for number in itertools.count():
        graph = grow(Random(f"{target} {number}"))
        if found := model_of(graph, graph.ends()):
            yield scoring.Case(f"graph {number}", *found)


def networks(target):
    for number, symbolic in enumerate(itertools.cycle(SYMBOLIC)):
        yield scoring.Case(f"network {number}", *network(Random(f"{target} {number}"), symbolic))


def share_that_is_right(cases, count, target):
    right = 0
    for case in itertools.islice(cases, count):
        outcomes = outcomes_of(case, target)
        for backend, (outcome, remark) in outcomes.items():
            assert outcome in (scoring.RIGHT, scoring.REFUSED), f"{case.name} on {backend}: {remark}"
        right += all(outcome == scoring.RIGHT for outcome, _ in outcomes.values())
    return right / count


@pytest.mark.parametrize("target", FLOORS)
def test_small_graphs(target):
    assert share_that_is_right(small_graphs(target), GRAPHS, target) >= FLOORS[target][0]


@pytest.mark.parametrize("target", FLOORS)
def test_networks(target):
    assert share_that_is_right(networks(target), NETWORKS, target) >= FLOORS[target][1]


@pytest.mark.parametrize("symbolic", SYMBOLIC)
def test_a_network_has_the_size_and_the_symbols_asked_for(symbolic):
    model, samples, _ = network(Random(0), symbolic)
    assert FEWEST_NODES <= sum(node.op_type != "Constant" for node in model.graph.node) <= MOST_NODES
    first, second = ([array.shape for array in feeds.values()] for feeds in samples)
    assert (first == second) == (symbolic == "none")
    names = [dim.dim_param for dim in model.graph.input[0].type.tensor_type.shape.dim]
    assert any("*" in name for name in names) == (symbolic == "named-image")
