import numpy as np
import onnx
import pytest

import legalize
from tests import harness
from tests.support import as_model, assert_legalizes

ADDED = {"Unsqueeze", "Expand", "Shape", "Slice", "Concat", "Squeeze"}


def assert_explicit(text, opset=13, **options):
    """The ops are all still there, and in a real run each meets operands of one shape."""
    original = as_model(text, opset)
    samples = options.setdefault("samples", None) or harness.sample_inputs(original)
    model = assert_legalizes(original, "no-broadcast", **options).model
    kept, before = (
        [node for node in each.graph.node if node.op_type not in ADDED] for each in (model, original)
    )
    assert [node.op_type for node in kept] == [node.op_type for node in before]
    for node in kept:
        probe = onnx.ModelProto.FromString(model.SerializeToString())
        del probe.graph.output[:]
        probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in dict.fromkeys(node.input))
        for operands in harness.run_in_onnxruntime(probe, samples):
            assert (
                len({each.shape[:-2] if node.op_type == "MatMul" else each.shape for each in operands}) == 1
            )
    return model


@pytest.mark.parametrize(
    "op", ["Add", "Sub", "Mul", "Div", "Pow", "Min", "Max", "Sum", "Mean", "Mod<fmod=1>", "PRelu"]
)
def test_arithmetic(op):
    text = f"g (float[N,3,S] posx, float[3,1] w) => (float[N,3,S] y) {{ y = {op}(posx, w) }}"
    assert_explicit(text, rule="expand-operands")


@pytest.mark.parametrize(
    ("a", "b", "y"),
    [
        ("[2,1,4]", "[3,1]", "[2,3,4]"),
        ("[3]", "[1,3]", "[1,3]"),
        ("", "[N,3]", "[N,3]"),
        ("[N,1]", "[1,M]", "[N,M]"),
        ("[N,1,4]", "[S,1]", "[N,S,4]"),
        ("[N,1]", "[N,5]", "[N,5]"),
    ],
)
def test_shapes(a, b, y):
    assert_explicit(f"g (float{a} a, float{b} b) => (float{y} y) {{ y = Sub(a, b) }}")


def test_sizes_that_may_be_1():
    samples = [
        {"a": np.ones((n, 2), np.float32), "b": np.ones((m, 2), np.float32)}
        for n, m in ((1, 3), (3, 1), (2, 2))
    ]
    assert_explicit("g (float[N,2] a, float[M,2] b) => (float[K,2] y) { y = Add(a, b) }", samples=samples)


def test_comparisons_logic_and_where():
    assert_explicit("""g (float[N,1,1] a, float[1,S,1] b, bool[4] c) => (float[N,S,4] y) {
        less = Less(a, b)
        both = And(less, c)
        y = Where(both, a, b)
    }""")


def test_unknown_rank():
    text = """g (float[12] x, int64[R] shape, float[2] b, float[3,1,1] c) => (float[A,B,C] y) {
        r = Reshape(x, shape)
        y = Sum(b, r, c)
    }"""
    x, b, c = np.arange(12, dtype=np.float32), np.ones(2, np.float32), np.ones((3, 1, 1), np.float32)
    samples = [{"x": x, "shape": np.array(shape), "b": b, "c": c} for shape in ([6, 2], [3, 2, 2])]
    model = legalize.legalize(as_model(text, 13), "no-broadcast", inputs=samples[0]).model
    assert legalize.check(model, "no-broadcast") == []
    expected = harness.run_in_onnxruntime(as_model(text, 13), samples)
    assert harness.difference(expected, harness.run_in_onnxruntime(model, samples)) == ""


@pytest.mark.parametrize(
    ("a", "b", "y"),
    [
        ("[2,3,4]", "[4,5]", "[2,3,5]"),
        ("[N,S,4]", "[4,5]", "[N,S,5]"),
        ("[N,1,3,4]", "[H,4,5]", "[N,H,3,5]"),
        ("[N,1,3,4]", "[2,4,S]", "[N,2,3,S]"),
        ("[4]", "[N,4,5]", "[N,5]"),
        ("[N,3,4]", "[4]", "[N,3]"),
    ],
)
@pytest.mark.parametrize("opset", [9, 18])
def test_matmul(a, b, y, opset):
    text = f"g (float{a} a, float{b} b) => (float{y} y) {{ y = MatMul(a, b) }}"
    assert_explicit(text, opset, rule="expand-batches")


def test_matmul_of_unknown_rank():
    text = """g (float[24] x, int64[R] shape, float[2,4,5] b) => (float[A,B,C] y) {
        r = Reshape(x, shape)
        y = MatMul(r, b)
    }"""
    x, b = np.arange(24, dtype=np.float32), np.ones((2, 4, 5), np.float32)
    samples = [{"x": x, "shape": np.array(shape), "b": b} for shape in ([6, 4], [2, 3, 4])]
    model = legalize.legalize(as_model(text, 13), "no-broadcast", inputs=samples[0]).model
    assert legalize.check(model, "no-broadcast") == []
    expected = harness.run_in_onnxruntime(as_model(text, 13), samples)
    assert harness.difference(expected, harness.run_in_onnxruntime(model, samples)) == ""


def test_equal_shapes_are_left_alone():
    model = as_model(
        "g (float[N,3] a, float[N,3] b, float[3,2] w) => (float[N,2] y) { s = Add(a, b) y = MatMul(s, w) }"
    )
    assert legalize.legalize(model, "no-broadcast").model == model


@pytest.mark.parametrize("target", ["no-broadcast", "mxnet", "caffe2", "opset@13"])
@pytest.mark.parametrize(
    ("attributes", "aligned"), [("broadcast = 1, axis = 1", (3, 1)), ("broadcast = 1", (3,))]
)
def test_attributes_before_opset_7(attributes, aligned, target):
    model = as_model(
        f"g (float[3,3,3] a, float[3] b) => (float[3,3,3] y) {{ y = Sub<{attributes}>(a, b) }}", 6
    )
    samples = harness.sample_inputs(model)
    expected = [[feeds["a"] - feeds["b"].reshape(aligned)] for feeds in samples]
    assert_legalizes(model, target, rule="align-at-axis", samples=samples, expected=expected)


@pytest.mark.parametrize("op", ["Add", "Max"])
def test_many_alternating_axes(op):
    text = (
        f"g (float[2,1,2,1,2,1,2] a, float[2,3,1,2,1,2,1] b) => (float[2,3,2,2,2,2,2] y) {{ y = {op}(a, b) }}"
    )
    assert_legalizes(text, "mxnet", rule="expand-one-axis" if op == "Add" else None)
