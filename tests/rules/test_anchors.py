"""MXNet's flow of dtypes, under each of the ways in which it loads a model."""

import numpy as np
import pytest

from legalize.targets.catalog import find_target
from tests import harness
from tests.support import as_model, assert_legalizes, assert_refused, installed

GLUON = harness.CASES.with_name("backends") / "run_gluon.py"

TARGETS = ["mxnet", "mxnet@1.3", "mxnet@1.9"]
ARGMAX = "a = ArgMax<axis = 1, keepdims = 0>(x)"

FLOWS = {
    "constant indices": "(float[N,5] x) => (float[N,3] y) <int64[3] i = {4, -4, 0}> { y = Gather<axis = 1>(x, i) }",
    "int32 indices": "(float[N,5] x) => (float[N,3] y) <int32[3] i = {4, 1, 0}> { y = Gather<axis = 1>(x, i) }",
    "indices far apart": """(float[2,5000] x) => (float[2,3] y) <int64[3] i = {4999, 64, 4096}> {
        y = Gather<axis = 1>(x, i) }""",
    "table": "(int64[N,2] i, float[7,3] w) => (float[N,2,3] y) { g = Gather(w, i) y = Tanh(g) }",
    "two tables": """(int64[N] i, float[7,3] w_a, float[7,3] w_b) => (float[N,3] y) {
        a = Gather(w_a, i) b = Gather(w_b, i) y = Add(a, b) }""",
    "table into Conv": """(int64[N] i, float[7,1,3,3] w_t, float[2,1,2,2] w) => (float[N,2,2,2] y) {
        g = Gather(w_t, i) y = Conv<kernel_shape = [2, 2]>(g, w) }""",
    "integer table": f"(float[N,3] x) => (int64[N] y) <int64[3] t = {{-7, 900, 12}}> {{ {ARGMAX} y = Gather(t, a) }}",
    "bool table": f"(float[N,3] x) => (bool[N] y) <bool[3] t = {{1, 0, 1}}> {{ {ARGMAX} y = Gather(t, a) }}",
    "constant data": """(float[3] s, float[3] c, float[2,3,2,2] w) => (float[2,3,2,2] y) {
        y = InstanceNormalization<epsilon = 0.001>(w, s, c) }""",
    "index plus input": f"(float[N,3] x, int64[N] i) => (int64[N] y) {{ {ARGMAX} y = Add(a, i) }}",
    "index plus constant": f"(float[N,3] x) => (int64[N] y) <int64 c = {{-5}}> {{ {ARGMAX} y = Add(a, c) }}",
    "shape plus input": "(float[N,3] x, int64[2] i) => (int64[2] y) { s = Shape(x) y = Add(s, i) }",
    "shape times constant": "(float[N,3] x) => (int64[2] y) <int64[2] c = {3, 2}> { s = Shape(x) y = Mul(s, c) }",
    "two kinds of bools": f"""(float[N,3] x, float[N] f) => (bool[N] y) <int64 one = {{1}}, float zero = {{0}}> {{
        {ARGMAX} p = Equal(a, one) q = Less(f, zero) y = Or(p, q) }}""",
    "division": """(int64[N,3] x) => (int64[N,3] y) <int64 k = {77}, int64[3] d = {-2, 3, 4}> {
        a = Mul(x, k) y = Div(a, d) }""",
    "product of indices": """(float[2,2,3] x) => (int64[2,2] y) {
        a = ArgMax<axis = 2, keepdims = 0>(x) y = MatMul(a, a) }""",
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("flow", FLOWS)
def test_flow(flow, target):
    model = as_model(f"g {FLOWS[flow]}")
    samples = harness.sample_inputs(model)
    result = assert_legalizes(model, target, samples=samples)
    expected = harness.run_in_onnxruntime(model, samples)
    for backend in installed(*find_target(target).backends) if target == "mxnet" else ():
        assert harness.backend_fault(backend, result.model, samples, expected, driver=GLUON) == ""


@pytest.mark.parametrize(
    ("flow", "target", "rule"),
    [
        ("table", "mxnet@1.4", "anchor-by-zero"),
        ("constant indices", "mxnet@1.4", "anchor-by-cast"),
        ("index plus input", "mxnet@1.4", "cast-to-own-dtype"),
        ("division", "mxnet@1.4", "divide-as-floats"),
        ("index plus input", "mxnet", "look-up-integers"),
        ("two kinds of bools", "mxnet@1.4", "compare-as-floats"),
        ("product of indices", "mxnet@1.4", "true-dtype-through-float32"),
    ],
)
def test_rule(flow, target, rule):
    assert_legalizes(f"g {FLOWS[flow]}", target, rule=rule)


def test_table_that_meets_a_typed_tensor_needs_no_anchor():
    text = (
        "g (float[N,3] x, float[3,3] w) => (float[N,3] y) { " + ARGMAX + " g = Gather(w, a) y = Add(g, x) }"
    )
    assert len(assert_legalizes(text, "mxnet").model.graph.node) == 3


def test_large_integers_are_built_from_exact_pieces():
    text = "g (int64[2] x) => (int64[2] y) <int64[2] c = {16777217, -123456789012345}> { y = Add(x, c) }"
    assert_legalizes(text, "mxnet@1.9", samples=[{"x": np.array([3, -4])}])
    assert_refused(text, "mxnet@1.3", "2^24")


def test_large_doubles_are_refused():
    text = "g (double[2] x) => (double[2] y) <double[2] c = {1e60, 1}> { y = Mul(x, c) }"
    assert_refused(text, "mxnet@1.9", "cannot hold these doubles")


def test_shape_of_a_constant_as_an_output():
    text = "g (float[2] x, float[2,3] w) => (float[2] y, int64[2] s) { y = Relu(x) s = Shape(w) }"
    assert_legalizes(text, "mxnet", rule="fold-constant")
