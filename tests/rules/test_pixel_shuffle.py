"""DepthToSpace and SpaceToDepth."""

import pytest

from tests.support import assert_legalizes

NODES = [
    'DepthToSpace<blocksize = 2, mode = "DCR">',
    'DepthToSpace<blocksize = 2, mode = "CRD">',
    "SpaceToDepth<blocksize = 2>",
]


def shuffle(node, image):
    return f"g (float[{image}] x) => (float[?,?,?,?] y) {{ y = {node}(x) }}"


@pytest.mark.parametrize("target", ["mxnet", "caffe2"])
@pytest.mark.parametrize("node", NODES)
def test_by_transposing(target, node):
    assert_legalizes(shuffle(node, "N,8,4,6"), target, opset=13, rule="shuffle-by-transpose")


@pytest.mark.parametrize("target", ["mxnet@1.9", "opset@9"])
def test_the_other_order_of_channels(target):
    assert_legalizes(shuffle(NODES[1], "N,8,H,W"), target, opset=13, rule="reorder-channels")


@pytest.mark.parametrize("node", NODES[:2])
def test_by_convolution(node):
    options = {"opset": 13, "skip": ["shuffle-by-transpose"], "rule": "shuffle-by-convolution"}
    assert_legalizes(shuffle(node, "N,8,H,W"), "mxnet@1.3", **options)
