"""A refusal leads with flags that work."""

import onnx
import pytest

import legalize
from tests import harness, scoring
from tests.support import as_model, assert_refused

WANTED = {
    "advice/detector_nms_tail": ["--split", "rest.onnx"],
    "advice/input_without_shape": ["--input-shape", "x:1,2,224,224"],
    "advice/random_of_computed_size": ["--split", "rest.onnx"],
}
RECURRENT = """g (float[T,1,2] x, float[1,3,2] w, float[1,3,3] r) => (float[T,1,1,3] y) {
    y = RNN<hidden_size = 3>(x, w, r) }"""


def advised(model, target, **options):
    """The refusal, and the result of doing as it says."""
    call = {"model": model, "target": target, **options}
    with pytest.raises(legalize.UnsupportedError) as refusal:
        legalize.legalize(**call)
    assert refusal.value.options
    return refusal.value, legalize.legalize(**call | refusal.value.options)


@pytest.mark.parametrize(
    ("name", "target"),
    [(name, target) for name in WANTED for target in scoring.targets_of(harness.CASES / f"{name}.onnxtxt")],
)
def test_case_gets_the_advice_that_it_wants(name, target):
    model = onnx.parser.parse_model((harness.CASES / f"{name}.onnxtxt").read_text())
    refusal, result = advised(model, target)
    assert refusal.flags == WANTED[name]
    assert name.endswith("computed_size") or result.report.verdict == "matched"


def test_sizes_come_from_the_given_inputs():
    model = as_model(RECURRENT)
    refusal, _ = advised(model, "mxnet@1.9", inputs=harness.sample_inputs(model, 1, sizes=[{"T": 7}])[0])
    assert refusal.flags == ["--input-shape", "x:7,1,2"]


def test_a_guessed_length_leaves_room_for_the_windows(tmp_path):
    (tmp_path / "fixed.toml").write_text('format = 2\nextends = "opset@11"\nstatic_shapes = true')
    text = "g (float[1,1,L] x, float[1,1,100] w) => (float[1,1,M] y) { y = Conv(x, w) }"
    refusal, result = advised(as_model(text, 11), tmp_path / "fixed.toml")
    assert refusal.flags == ["--input-shape", "x:1,1,512"]
    assert result.report.verdict == "matched"


def test_flags_combine_and_none_is_idle():
    text = """g (float[N,3] x, int64 mode) => (float[N,3] y) <int64 wide = {4}> {
        c = Equal(mode, wide)  n = RandomNormalLike(x)  a = Add(x, n)
        y = If(c) <then_branch = t () => (float[N,3] b) { b = Tanh(a) },
                   else_branch = e () => (float[K,3] d) { f = NonZero(a)  d = Cast<to = 1>(f) }> }"""
    model = as_model(text, 13)
    refusal, _ = advised(model, "opencv@4.5")
    assert refusal.options["input_values"] == {"mode": 4}
    assert refusal.options["random_as_input"]
    for left_out in refusal.options:
        with pytest.raises(legalize.UnsupportedError):
            legalize.legalize(
                model, "opencv@4.5", **{k: v for k, v in refusal.options.items() if k != left_out}
            )


def test_a_version_that_only_passes_under_an_unmet_condition_is_not_advised():
    model = onnx.parser.parse_model((harness.CASES / "caffe2/constant_double_range.onnxtxt").read_text())
    assert not assert_refused(model, "opencv@4.5", "float64").flags


def test_a_pin_that_cannot_help_is_not_advised():
    text = """<ir_version: 8, opset_import: ["" : 9, "acme" : 1]>
    g (float[T,1,2] raw, float[1,3,2] w, float[1,3,3] r) => (float[T,1,1,3] y) <float[T,1,2] x> {
        x = acme.Magic(raw)  y = RNN<hidden_size = 3>(x, w, r) }"""
    refusal = assert_refused(text, "mxnet@1.9", "no Magic")
    assert not refusal.flags
    assert "--input-shape" not in str(refusal)
    assert not any("--input-shape" in each.advice for each in legalize.check(as_model(text), "mxnet@1.9"))


def test_what_follows_from_a_hidden_shape_is_left_out():
    text = """g (float[6] x) => (float[K] y) <int64 axis = {0}> {
        u = Unique(x)  y = CumSum(u, axis) }"""
    assert [each.op for each in assert_refused(text, "mxnet@1.9", "Unique", opset=11).violations] == [
        "Unique"
    ]


def test_a_node_that_the_model_lacks_is_not_named():
    text = """<ir_version: 8, opset_import: ["" : 11, "local" : 1]>
    g (float[6] x) => (float[K] y) { y = local.Distinct(x) }
    <domain: "local", opset_import: ["" : 11]>
    Distinct (a) => (b) { inner = Unique(a)  b = Neg(inner) }"""
    assert "inner" not in str(assert_refused(text, "mxnet@1.9", "the target has no Unique"))


def test_check_gives_the_same_advice():
    stuck = [each for each in legalize.check(as_model(RECURRENT), "mxnet@1.9") if not each.fixable]
    assert stuck
    assert all(each.advice.endswith("Add --input-shape x:1,1,2") for each in stuck)


def test_a_large_model_is_given_up_at_the_first_node_that_needs_a_pin():
    chain = " ".join(f"v{n + 1} = Tanh(v{n})" for n in range(100))
    text = f"""g (float[T,1,2] x, float[1,2,2] w) => (float[T,1,1,2] v100, float[T,1,1,2] late) {{
        v0 = RNN<hidden_size = 2>(x, w, w)  {chain}  late = RNN<hidden_size = 2>(x, w, w) }}"""
    refusal = assert_refused(text, "mxnet@1.9", "--input-shape x:1,1,2")
    assert {each.node for each in refusal.violations} == {"v0"}
    assert {each.node for each in legalize.check(as_model(text), "mxnet@1.9") if not each.fixable} == {
        "v0",
        "late",
    }
