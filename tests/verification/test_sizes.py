"""Symbolic sizes that are long, 1, or tied to each other, and activations that are too large to run."""

import pytest

import legalize
from legalize.io.reading import read
from legalize.ir.loading import load
from legalize.verification.samples import Sampler
from tests import harness
from tests.support import as_model

MEAN = "g (float[N,T,3] x) => (float[N,3] y) { y = ReduceMean<axes = [1], keepdims = 0>(x) }"


def mean_of_the_first(count):
    @legalize.rule("ReduceMean")
    def truncates(b, node):
        x = b.Slice(node.inputs[0], starts=[0], ends=[count], axes=[1])
        return b.Div(b.ReduceSum(x, axes=[1], keepdims=0), b.size(node.inputs[0].shape[1], "float32"))

    return truncates


@pytest.mark.parametrize("count", [64, 512, 4096, 30_000])
def test_a_rule_that_is_wrong_beyond_some_length_is_caught(count, lacking):
    with pytest.raises(legalize.VerificationError, match=r"truncates .* on a size of \d+ for T"):
        legalize.legalize(as_model(MEAN, 13), lacking("ReduceMean"), extra_rules=[mean_of_the_first(count)])


def test_compare_tries_long_axes(lacking):
    model, rules = as_model(MEAN, 13), [mean_of_the_first(64)]
    wrong = legalize.legalize(model, lacking("ReduceMean"), extra_rules=rules, verify="off").model
    assert legalize.compare(model, wrong).verdict == "mismatched"


def test_no_length_is_tried_that_the_model_rules_out(lacking):
    model = """g (float[N,T,3] x, float[1,64,3] w) => (float[N,3] y) <int64[1] zero = {0}, int64[1] one = {1}> {
        shape = Shape(x) length = Gather(shape, one)
        positions = Slice(w, zero, length, one) placed = Add(x, positions)
        y = ReduceMean<axes = [1], keepdims = 0>(placed)
    }"""
    rules = [mean_of_the_first(64)]
    assert legalize.legalize(as_model(model, 13), lacking("ReduceMean"), extra_rules=rules, strict=True)


def test_a_rule_that_is_wrong_at_a_size_of_one_is_caught(lacking):
    @legalize.rule("Softmax")
    def squeezes_everything(b, node):
        x = node.inputs[0]
        return b.Exp(b.Sub(x, b.Unsqueeze(b.Squeeze(b.ReduceLogSumExp(x, axes=[2])), axes=[2])))

    model = as_model("g (float[N,2,3] x) => (float[N,2,3] y) { y = Softmax(x) }", 13)
    with pytest.raises(legalize.VerificationError, match="a size of 1 for N"):
        legalize.legalize(model, lacking("Softmax"), extra_rules=[squeezes_everything])


def halvings(count):
    pools = "".join(f"d{i + 1} = MaxPool<kernel_shape = [2,2], strides = [2,2]>(d{i}) " for i in range(count))
    return f"""g (float[N,1,H,W] x) => (float[N,2,H,W] y) <float[4] s = {{1, 1, {2**count}, {2**count}}}> {{
        d0 = HardSwish(x) {pools} up = Resize(d{count}, , s) y = Concat<axis = 1>(d0, up) }}"""


TIED = {
    "a mask over past and sequence": """
        g (float[B,past,4] cache, float[B,seq,4] x, float[B,total,1] keep) => (float[B,total,4] y) {
            h = HardSwish(x) joined = Concat<axis = 1>(cache, h) y = Mul(joined, keep) }""",
    "a multiple of 32": halvings(5),
    "a multiple of 128": halvings(7),
    "odd sizes": """g (float[1,1,H,W] x, float[1,1,3,3] w) => (float[1,2,H,W] y) {
        h = HardSwish(x) down = Conv<strides = [4,6]>(h, w) up = ConvTranspose<strides = [4,6]>(down, w)
        y = Concat<axis = 1>(h, up) }""",
    "a fixed number of features": """g (float[N,2,H,W] x, float[2914,3] w) => (float[N,3] y) {
        h = HardSwish(x) flat = Flatten(h) y = MatMul(flat, w) }""",
    "whole frames": """g (float[1,L] x) => (float[?,441] y) <int64[2] frames = {-1, 441}> {
        h = HardSwish(x) y = Reshape(h, frames) }""",
    "a chain of equal sizes": """g (float[A,2] a, float[B,2] b, float[C,2] c, float[D,2] d) => (float[?,8] y) {
        h = HardSwish(a) left = Concat<axis = 1>(h, b) right = Concat<axis = 1>(c, d)
        y = Concat<axis = 1>(left, right) }""",
}


@pytest.mark.parametrize("name", TIED)
def test_sizes_that_depend_on_each_other_are_solved(name):
    model = as_model(TIED[name], 14)
    assert legalize.legalize(model, "opset@13", strict=True).report.samples >= 2
    samples = harness.sample_inputs(model)
    assert len(harness.run_in_onnxruntime(model, samples)) == 2
    assert all(1 not in array.shape[2:-1] for feeds in samples for array in feeds.values())


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("past + seq", lambda past, seq: past + seq),
        ("past+1", lambda past, seq: past + 1),
        ("2*seq - 1", lambda past, seq: 2 * seq - 1),
        ("floor(seq/2) + Max(past, 9)", lambda past, seq: seq // 2 + max(past, 9)),
    ],
)
def test_a_name_that_is_a_formula_is_obeyed(name, formula):
    model = harness.parse(
        f'g (float[1,past] a, float[1,seq] b, float[1,"{name}"] c) => (float[?,?] y) {{ y = Relu(c) }}'
    )
    for number in range(3):
        sizes = next(Sampler(load(read(model)), 0).recipes(number)).sizes
        assert sizes[name] == formula(sizes["past"], sizes["seq"])


@pytest.mark.parametrize(
    "name", ["batch size", "n/a", "h/0", "__import__('os')", "9**9**9", "a" + "+a" * 500, "-"]
)
def test_any_other_name_is_only_a_name(name):
    model = as_model("g (float[N] x) => (float[?] y) { y = HardSwish(x) }", 14)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = name
    assert legalize.legalize(model, "opset@13", strict=True).report.verdict == "matched"


HUGE = "float[2,64,1080,1920]"


@pytest.mark.parametrize(
    "text",
    [
        f"g ({HUGE} x) => ({HUGE} y) {{ y = HardSwish(x) }}",
        f"g ({HUGE} x) => ({HUGE} y) {{ y = Softmax<axis = 1>(x) }}",
        f'g ({HUGE} x, float[64,64,3,3] w) => ({HUGE} y) {{ y = Conv<auto_pad = "SAME_UPPER">(x, w) }}',
        f"g (float[2,256,540,960] x) => ({HUGE} y) {{ y = DepthToSpace<blocksize = 2>(x) }}",
    ],
    ids=["HardSwish", "Softmax", "Conv", "DepthToSpace"],
)
def test_a_large_activation_is_checked_on_a_smaller_stand_in(text):
    report = legalize.legalize(as_model(text, 17), "mxnet").report
    assert {each.verdict for each in report.passes if each.nodes} == {"matched"}
    assert report.verdict == "not run"
    reason = "'x' is larger than the limit for verification"
    assert report.caveats[-2:] == [
        f"the check of 1 node was made on a smaller stand-in: {reason}",
        f"the comparison of the whole model was not run: {reason}",
    ]


@pytest.mark.parametrize(
    ("inputs", "node"),
    [
        ("float[8200,4096] x", "Gemm<transB = 1>(x, x)"),
        ("float[1,1,2048,2048] x, float[1,1,512,512] w", "Conv(x, w)"),
        ("float[1,1,2048,2048] x", "MaxPool<kernel_shape = [512, 512]>(x)"),
    ],
)
def test_arithmetic_is_bounded_and_the_caveat_names_the_node(inputs, node):
    text = (
        f"g ({inputs}) => (float y) {{ heavy = {node} s = ReduceMax<keepdims = 0>(heavy) y = HardSwish(s) }}"
    )
    report = legalize.legalize(as_model(text, 14), "opset@13").report
    assert (report.verdict, {each.verdict for each in report.passes if each.nodes}) == (
        "not run",
        {"matched"},
    )
    assert "'heavy' takes more arithmetic than the limit for verification" in report.caveats[-1]


@pytest.mark.parametrize(
    "rule", [lambda b, x: b.Relu(x), lambda b, x: b.Mul(b.Min(x, 300), b.HardSigmoid(x, alpha=1 / 6))]
)
def test_a_wrong_rule_is_caught_on_the_stand_in(rule, lacking):
    model = as_model(f"g ({HUGE} x) => ({HUGE} y) {{ t = Neg(x) y = HardSwish(t) }}", 17)
    wrong = legalize.rule("HardSwish")(lambda b, node: rule(b, node.inputs[0]))
    with pytest.raises(legalize.VerificationError, match="changed HardSwish 'y'"):
        legalize.legalize(model, lacking("HardSwish", opset=17), extra_rules=[wrong])


def test_stand_ins_leave_no_trace_in_the_result():
    model = as_model("g (float[4,64,128,128] x) => (float[?,?,?,?] y) { h = HardSwish(x) y = Mish(h) }", 18)
    results = [legalize.legalize(model, "mxnet", verify=each).model for each in ("off", "full")]
    assert results[0] == results[1]
