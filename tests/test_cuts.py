"""The flags that change a model's interface, against ONNX Runtime on the original."""

import numpy as np
import onnx
import pytest

import legalize
from legalize.cutting import interface
from tests import harness
from tests.support import as_model, assert_same, installed

CHAIN = """g (float[N,3] x, float[N,3] z, float gain) => (float[N,3] y) {
    [first] a = Relu(x)  b = HardSwish(a)  c = Mul(b, gain)  y = Add(c, z) }"""
GUARDED = """g (float[2,3] x) => (float[2,3] y) <float zero = {{0}}> {{
    p = Sqrt(x)  {test}  y = {choice} }}"""
IS_NAN = GUARDED.format(test="t = IsNaN(p)", choice="Where(t, zero, p)")
DETECTOR = """g (float[1,6,4] x, float[1,1,6] raw) => (float[K,4] y, float[1,1,6] scores)
    <int64[1] most = {3}, float[1] iou = {0.5}, int64 two = {2}, int64[1] zero = {0}> {
    boxes = HardSwish(x)  scores = Sigmoid(raw)
    kept = NonMaxSuppression<center_point_box = 1>(boxes, scores, most, iou)
    rows = Gather<axis = 1>(kept, two)  flat = Squeeze(boxes, zero)  y = Gather(flat, rows) }"""


def cut(text, target="opset@11", opset=14, **options):
    result = legalize.legalize(as_model(text, opset), target, strict=True, **options)
    onnx.checker.check_model(result.model, full_check=True)
    assert legalize.check(result.model, target) == []
    return result


def run(model, feeds):
    """In ONNX Runtime, on those of the feeds that the model takes."""
    taken = {each.name: feeds[each.name] for each in harness.live_inputs(model)}
    return list(harness.run_in_onnxruntime(model, [taken])[0])


def sample(text, opset=14):
    return harness.sample_inputs(as_model(text, opset))[0]


def ops(model):
    return {node.op_type for node in model.graph.node}


def test_end_at_keeps_only_what_the_tensors_need():
    result = cut(CHAIN, end_at=["b", "a"], inputs=sample(CHAIN))
    outputs = {"b": "float32[N,3]", "a": "float32[N,3]"}
    assert result.report.interface_after == {"inputs": {"x": "float32[N,3]"}, "outputs": outputs}
    x = np.array([[-1, 1, 4]], np.float32)
    assert_same([[np.array([[0, 2 / 3, 4]], np.float32), np.maximum(x, 0)]], [run(result.model, {"x": x})])


def test_end_at_leaves_out_what_no_target_has():
    result = cut(DETECTOR, "mxnet@1.9", end_at=["boxes", "scores"])
    assert "NonMaxSuppression" not in ops(result.model)
    assert legalize.check(as_model(DETECTOR, 14), "opset@14", end_at=["boxes"]) == []


def test_a_value_replaces_the_input_and_what_the_given_inputs_hold():
    feeds = sample(CHAIN)
    result = cut(CHAIN, input_values={"gain": 3}, inputs=feeds)
    assert list(result.report.interface_after["inputs"]) == ["x", "z"]
    assert_same(
        [run(as_model(CHAIN, 14), feeds | {"gain": np.array(3, np.float32)})], [run(result.model, feeds)]
    )


def test_a_value_pins_its_sizes_everywhere(tmp_path):
    np.save(tmp_path / "z.npy", np.ones((4, 3), np.float32))
    after = cut(CHAIN, input_values={"z": tmp_path / "z.npy"}).report.interface_after
    assert after == {"inputs": {"x": "float32[4,3]", "gain": "float32[]"}, "outputs": {"y": "float32[4,3]"}}


def test_scalars_are_lifted_at_both_ends():
    text = """g (float[2,3] x, float gain) => (float total, float gain, float two) <float two = {2}> {
        scaled = Mul(x, gain)  total = ReduceSum<keepdims = 0>(scaled) }"""
    feeds = sample(text)
    result = cut(text, lift_scalars=True, inputs=feeds)
    expected = [each.reshape(1) for each in run(as_model(text, 14), feeds)]
    assert_same([expected], [run(result.model, feeds | {"gain": feeds["gain"].reshape(1)})])


def test_a_lifted_scalar_is_right_on_the_backend():
    result = cut(CHAIN, "opencv@4.14", lift_scalars=True, input_shapes={"x": (2, 3)})
    feeds = {"x": np.full((2, 3), 4, "f"), "z": np.ones((2, 3), "f"), "gain": np.array([2], "f")}
    for backend in installed("opencv@4.14"):
        assert not harness.backend_fault(backend, result.model, [feeds], [[np.full((2, 3), 9, "f")]])


@pytest.mark.parametrize(
    ("body", "draw", "expected"),
    [
        ("n = RandomNormalLike<scale = 2.0>(x)  y = Add(x, n)", [[1, 2, 3]], [[1.25, 2.5, 3.75]]),
        ("y = RandomUniform<shape = [1, 3]>()", [[0.1, 0.2, 0.3]], [[0.1, 0.2, 0.3]]),
        ("y = Bernoulli(x)", [[0.3, 0.3, 0.9]], [[0, 1, 0]]),
        (
            "l = Log(x)  i = Multinomial<sample_size = 3>(l)  y = Cast<to = 1>(i)",
            [[0.1, 0.6, 0.4]],
            [[0, 2, 1]],
        ),
    ],
    ids=["normal", "output", "bernoulli", "multinomial"],
)
def test_a_draw_becomes_an_input(body, draw, expected):
    feeds = {"x": np.array([[0.25, 0.5, 0.75]], np.float32)}
    result = cut(
        f"g (float[1,3] x) => (float[1,3] y) {{ {body} }}", opset=15, random_as_input=True, inputs=feeds
    )
    _, name = result.report.interface_after["inputs"]
    assert any(f"the new input '{name}'" in each for each in result.report.caveats)
    actual = run(result.model, feeds | {name: np.array(draw, np.float32)})
    assert_same([[np.array(expected, np.float32)]], [actual])


def test_a_draw_in_a_subgraph_is_refused():
    text = """g (bool c) => (float[2] y) { y = If(c) <
        then_branch = t () => (float[2] a) { a = RandomNormal<shape = [2]>() },
        else_branch = e () => (float[2] b) { b = RandomUniform<shape = [2]>() }> }"""
    with pytest.raises(legalize.UnsupportedError, match="inside a subgraph"):
        cut(text, random_as_input=True)


@pytest.mark.parametrize(
    ("test", "choice"),
    [
        ("t = IsNaN(p)", "Where(t, zero, p)"),
        ("t = Equal(p, p)", "Where(t, p, zero)"),
        ("n = IsNaN(p)  t = Not(n)", "Where(t, p, zero)"),
    ],
)
def test_a_guard_goes_where_the_target_objects_to_it(test, choice):
    text = GUARDED.format(test=test, choice=choice)
    result = cut(text, "mxnet@1.9", assume_finite=True)
    assert not ops(result.model) - {"Sqrt", "Identity", "Reshape", "Pow"}
    assert any("--assume-finite" in each for each in result.report.caveats)
    feeds = {"x": np.full((2, 3), 4, np.float32)}
    assert_same([run(as_model(text, 14), feeds)], [run(result.model, feeds)])
    assert not cut(text, "opset@14", assume_finite=True).report.changed


def test_a_test_for_nan_by_itself_becomes_a_constant():
    text = "g (float[2,3] x) => (float[2,3] y) { t = IsNaN(x)  f = Cast<to = 1>(t)  y = Add(x, f) }"
    result, feeds = cut(text, "mxnet@1.9", assume_finite=True), sample(text)
    assert ops(result.model) == {"Add"}
    assert_same([[feeds["x"]]], [run(result.model, feeds)])


def test_given_inputs_that_bring_nan_to_a_guard_are_an_error():
    with pytest.raises(legalize.LegalizeError, match="give NaN in 'p'"):
        cut(IS_NAN, "mxnet@1.9", assume_finite=True, inputs={"x": -np.ones((2, 3), np.float32)})


@pytest.mark.parametrize("target", ["mxnet@1.9", "caffe2@1.10", "opencv@4.14", "opset@11"])
def test_the_parts_of_a_split_model_give_the_whole(target):
    feeds = sample(DETECTOR)
    result = cut(DETECTOR, target, split=True, inputs=feeds)
    onnx.checker.check_model(result.rest, full_check=True)
    assert not ops(result.rest) & {"HardSwish", "Sigmoid"}
    front = run(result.model, feeds)
    passed = dict(zip(result.report.interface_after["outputs"], front, strict=True))
    assert_same([run(as_model(DETECTOR, 14), feeds)], [run(result.rest, feeds | passed)])
    for backend in installed(*{target} - {"opset@11"}):
        assert not harness.backend_fault(backend, result.model, [feeds], [front])


def test_the_rest_computes_what_the_front_cannot_return():
    text = """g (float[N,3,2,2] x) => (float[K,4] y) {
        a = Relu(x)  size = Shape(a)  found = NonZero(a)
        t = Transpose(found)  r = Div(t, size)  y = Cast<to = 1>(r) }"""
    result = cut(text, "opencv@4.14", split=True)
    assert list(result.report.interface_after["outputs"]) == ["a"]
    assert "Shape" in ops(result.rest)


def test_all_cuts_combine():
    text = """g (float[N,4] x, float gain, float shift) => (float[N,4] late) <float zero = {0}> {
        n = RandomNormalLike(x)  a = Add(x, n)  t = IsNaN(a)  b = Where(t, zero, a)  c = Mul(b, gain)
        d = Sub(c, shift)  found = NonZero(d)  late = Relu(d) }"""
    options = {"input_shapes": {"x": (2, 4)}, "input_values": {"shift": 1}, "end_at": ["found"]}
    switches = dict.fromkeys(("lift_scalars", "random_as_input", "assume_finite", "split"), True)
    feeds = {"x": np.ones((2, 4), np.float32), "gain": np.float32(2)}
    report = cut(text, "mxnet@1.9", inputs=feeds, **options, **switches).report
    assert report.interface_after["inputs"] == {
        "x": "float32[2,4]",
        "gain": "float32[1]",
        "n": "float32[2,4]",
    }
    assert report.interface_of_rest == {"inputs": {"d": "float32[2,4]"}, "outputs": {"found": "int64[2,?]"}}
    assert report.verdict == "matched"


def test_a_wrong_cut_is_caught(monkeypatch):
    fix_inputs = interface.fix_inputs
    monkeypatch.setattr(
        interface,
        "fix_inputs",
        lambda model, arrays: fix_inputs(model, {k: 2 * v + np.zeros_like(v) for k, v in arrays.items()}),
    )
    with pytest.raises(legalize.VerificationError, match="once cut"):
        cut(CHAIN, input_values={"z": [[1, 2, 3]]})


@pytest.mark.parametrize(
    ("options", "saying"),
    [
        ({"end_at": ["bb"]}, "Did you mean 'b'"),
        ({"end_at": ["first"]}, "That is a node. Did you mean its output 'a'"),
        ({"end_at": [1]}, "must list the names"),
        ({"input_values": {"w": 1}}, "the inputs are x, z, gain"),
        ({"input_values": {"gain": [1, 2]}}, "has shape"),
        ({"input_values": {"gain": "loud"}}, "the model takes float32"),
        ({"input_values": {"z": [[1, 2, 3], [1]]}}, "not an array"),
        ({"input_values": {"z": "missing.npy"}}, "cannot read the value of 'z'"),
        ({"input_values": {"z": [[1, 2, 3]]}, "input_shapes": {"x": (2, 3)}}, "has shape"),
        ({"input_values": [1]}, "must map names"),
        ({"split": "rest.onnx"}, "True or False"),
        ({"lift_scalars": True, "inputs": {"x": np.ones((1, 3))}}, "the inputs lack 'z'"),
    ],
)
def test_bad_values_are_explained(options, saying):
    with pytest.raises(legalize.LegalizeError, match=saying) as error:
        cut(CHAIN, **options)
    assert type(error.value) is legalize.LegalizeError
