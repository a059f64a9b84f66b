"""A tiny file that asks for a great deal gets its answer in seconds, under a 4 GB memory cap."""

import resource

import onnx
import pytest
from onnx import TensorProto, helper

import legalize
from legalize import _ceilings
from tests.command import run_process, write
from tests.support import as_model

PETA = "1000000,1000000,1000"
GREEDY = {
    "filled": f"""g (float[1] x) => (float[{PETA}] y) <int64[3] s = {{{PETA}}}> {{
        c = ConstantOfShape<value = float[1] {{1}}>(s) y = Add(x, c) }}""",
    "expanded": f"""g (float[1] x) => (float[1,1,1] y) <int64[3] s = {{{PETA}}}, float[1] c = {{2}}> {{
        big = Expand(c, s) total = ReduceSum(big) y = Mul(x, total) }}""",
    "range": """g (int64[1] x) => (int64[1000000000000000] y) <int64 a = {0}, int64 b = {1000000000000000},
        int64 c = {1}> { r = Range(a, b, c) y = Add(x, r) }""",
    "input": f"g (float[{PETA}] x) => (float[{PETA}] y) {{ y = HardSwish(x) }}",
    "recurrence": """g (float[1000000,1,2] x, float[1,8,2] w, float[1,8,2] w_r) => (float[?,?,?,?] y) {
        h = HardSwish(x) y = LSTM<hidden_size = 2>(h, w, w_r) }""",
    "sized by data": """g (float[1] x) => (float[?] y) <float k = {1e15}> {
        h = HardSwish(x) a = Abs(x) m = Mul(a, k) s = Cast<to = 7>(m) y = Expand(h, s) }""",
    "loop": """g (float[2] x) => (float[2] y) <int64 n = {1000000000}> {
        y = Loop(n, "", x) <body = b (int64 i, bool c, float[2] v) => (bool d, float[2] u) {
            d = Identity(c) u = HardSwish(v) }> }""",
}


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (4 * 2**30,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


@pytest.mark.parametrize(
    ("kind", "target"), [*((kind, "opset@11") for kind in GREEDY), ("expanded", "mxnet"), ("loop", "mxnet")]
)
def test_a_greedy_model(tmp_path, kind, target):
    out = tmp_path / "out.onnx"
    ran = run_process(write(tmp_path / "m.onnx", GREEDY[kind], 14), "-o", out, "-t", target, preexec_fn=cap)
    assert ran.status in (0, 1), ran.err
    if ran.status == 0:
        assert out.stat().st_size < 2**24
        assert "with the original was not run" in ran.out


def loop(steps, start, step):
    return f"""Loop({steps}, "", {start}) <body = body (int64 i_{start}, bool c_{start}, float[?] v_{start})
        => (bool d_{start}, float[?] u_{start}) {{ d_{start} = Identity(c_{start}) u_{start} = {step} }}>"""


@pytest.mark.parametrize(
    ("nodes", "ceiling", "saying"),
    [
        ("y = " + loop("n", "h", loop("n", "v_h", "Neg(v_v_h)")), None, "more steps"),
        ("y = " + loop("n", "h", "Concat<axis=0>(v_h, v_h)"), "TENSOR", "the result of Concat"),
        ("e = Tile(h, s) y = " + loop("n", "e", "Neg(v_e)"), "LOOP", "loops compute more"),
        ("a = Tile(h, s) b = Neg(a) c = Abs(a) y = Sum(a, b, c)", "LIVE", "more is in memory"),
    ],
    ids=["nested loops", "growing", "long loop", "many at once"],
)
def test_verification_gives_up_at_a_ceiling_and_says_so(monkeypatch, nodes, ceiling, saying):
    if ceiling:
        monkeypatch.setattr(_ceilings, f"VERIFIED_{ceiling}_BYTES", 2 * 10**7)
    header = "g (float[2] x) => (float[?] y) <int64 n = {1000}, int64[1] s = {1100000}>"
    report = legalize.legalize(as_model(f"{header} {{ h = HardSwish(x) {nodes} }}", 14), "opset@11").report
    assert report.verdict == "not run"
    assert saying in report.caveats[-1]


def with_functions(count, calls):
    """Each function calls the one before it."""
    bodies = ["v = Relu(u)"] + [calls.format(f"local.F{number}") for number in range(count)]
    functions = "".join(
        f'<domain: "local", opset_import: ["" : 13, "local" : 1]> F{number}(u) => (v) {{ {body} }}'
        for number, body in enumerate(bodies)
    )
    header = '<ir_version: 8, opset_import: ["" : 13, "local" : 1]>'
    return as_model(f"{header} g (float[2] x) => (float[2] y) {{ y = local.F{count}(x) }} {functions}")


@pytest.mark.parametrize(
    ("model", "saying"),
    [
        (with_functions(30, "t = {0}(u) v = {0}(t)"), "functions expand to"),
        (with_functions(200, "v = {0}(u)"), "deep"),
        (with_functions(1, "v = local.F1(u)"), "cycle"),
    ],
    ids=["doubling", "deep", "recursive"],
)
def test_functions_that_expand_without_end(model, saying):
    with pytest.raises(legalize.InvalidModelError, match=saying):
        legalize.legalize(model, "opset@11")


def test_subgraphs_nested_too_deep():
    model = as_model("g (bool c, float[2] x) => (float[2] y) { y = Relu(x) }")
    graph = model.graph
    for _ in range(1500):
        graph = graph.node.add(op_type="If", input=["c"]).attribute.add(type=onnx.AttributeProto.GRAPH).g
    with pytest.raises(legalize.InvalidModelError, match="deep"):
        legalize.legalize(model, "opset@11")


def test_tensors_that_claim_more_than_they_hold():
    dense, sparse = (as_model("g (float[1] x) => (float[1] y) { y = Relu(x) }") for _ in range(2))
    dense.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, dims=[10**15], float_data=[1])
    values, indices = (
        helper.make_tensor("w", kind, [1], [1]) for kind in (TensorProto.FLOAT, TensorProto.INT64)
    )
    sparse.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [10**15]))
    for model in (dense, sparse):
        with pytest.raises(legalize.InvalidModelError, match="'w'"):
            legalize.legalize(model, "opset@11")
