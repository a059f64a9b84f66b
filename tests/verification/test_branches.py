"""Branches that random inputs do not take, and --strict."""

import pytest

import legalize
from tests.command import run, write
from tests.support import as_model

CONDITIONS = {
    "a sample rate": "c = Equal(rate, k)",
    "a shifted one": "one = Constant<value = int64 {7}>() moved = Sub(rate, one) c = Equal(moved, k)",
    "a cast one": "f = Cast<to = 1>(rate) c = Greater(f, far)",
    "two at once": "a = Equal(rate, k) top = ReduceMax<keepdims = 0>(x) b = Greater(top, far) c = And(a, b)",
    "a sum": "total = ReduceSum<keepdims = 0>(x) limit = Constant<value = float {-100}>() c = Less(total, limit)",
    "a size": "n = Size(x) enough = Constant<value = int64 {404}>() c = Equal(n, enough)",
}
NEVER = "square = Mul(rate, rate) odd = Constant<value = int64 {2}>() c = Equal(square, odd)"


def branching(condition, then="Relu(x)", condition_name="c"):
    text = f"""g (float[N,4] x, int64 rate) => (float[N,4] y) <int64 k = {{16000}}, float far = {{5000}}> {{
        {condition}
        y = If(c) <
            then_branch = t () => (float[N,4] p) {{ p = {then} }},
            else_branch = e () => (float[N,4] q) {{ q = Tanh(x) }}
        >
    }}"""
    return as_model(text.replace("c =", f"{condition_name} =").replace("If(c)", f"If({condition_name})"), 16)


@pytest.mark.parametrize("name", CONDITIONS)
def test_compare_steers_into_a_branch(name):
    model, other = branching(CONDITIONS[name]), branching(CONDITIONS[name], "Neg(x)")
    assert legalize.compare(model, model)
    assert legalize.compare(model, other).verdict == "mismatched"


def test_compare_steers_by_the_second_model_too():
    plain = as_model("g (float[N,4] x, int64 rate) => (float[N,4] y) { y = Tanh(x) }", 16)
    assert legalize.compare(plain, branching(CONDITIONS["a sample rate"])).verdict == "mismatched"


def test_compare_tries_hard_values_inside_a_branch():
    models = (branching(CONDITIONS["a sample rate"], then) for then in ("Min(x, far)", "Identity(x)"))
    assert legalize.compare(*models).verdict == "mismatched"


@pytest.mark.parametrize("condition_name", ["c", "renamed"])
def test_a_branch_that_nothing_enters_is_taken_by_force(condition_name):
    assert legalize.compare(branching(NEVER), branching(NEVER, condition_name=condition_name))
    outcome = legalize.compare(branching(NEVER), branching(NEVER, "Neg(x)", condition_name))
    assert outcome.verdict == "inconclusive"
    assert "no sample enters the then branch of If 'y', and taken by force it differs" in outcome.detail


@pytest.mark.parametrize("condition", [CONDITIONS["a sample rate"], NEVER])
def test_a_rewrite_in_a_rare_branch_is_fully_verified(condition):
    assert (
        legalize.legalize(branching(condition, "HardSwish(x)"), "opset@13", strict=True).report.caveats == []
    )


def test_a_branch_that_cannot_even_be_forced_is_a_caveat():
    model = branching(f"wrong = Constant<value = int64[2] {{-1, 7777}}>() {NEVER}", "HardSwish(x)")
    branch = model.graph.node[-1].attribute[0].g
    branch.node.add(op_type="Gather", input=["p", "wrong"], output=["z"])
    branch.output[0].name = "z"
    report = legalize.legalize(model, "opset@13").report
    assert report.caveats == ["no sample enters the then branch of If 'y'"]
    with pytest.raises(legalize.UnsupportedError, match="no sample enters"):
        legalize.legalize(model, "opset@13", strict=True)


SWISH = "g (float[4] x) => (float[4] y) { y = HardSwish(x) }"
RANDOM = "g (float[4] x) => (float[4] y) { h = HardSwish(x) r = RandomNormalLike(h) y = Add(h, r) }"


@pytest.mark.parametrize(
    ("text", "target", "flags", "status"),
    [
        (SWISH, "opset@13", (), 0),
        (SWISH, "opset@13", ("--verify", "off"), 1),
        (RANDOM, "opset@13", (), 0),
        (RANDOM.replace("RandomNormalLike(h)", "Bernoulli(h)"), "opset@13", (), 1),
        (RANDOM, "opset@14", (), 0),
        (RANDOM, "opset@14", ("--verify", "off"), 0),
    ],
)
def test_strict(text, target, flags, status, tmp_path):
    out = tmp_path / "out.onnx"
    ran = run(
        write(tmp_path / "m.onnx", text, 15 if "Bern" in text else 14),
        "-o",
        out,
        "-t",
        target,
        "--strict",
        *flags,
    )
    assert (ran.status, out.exists()) == (status, not status)
    assert not status or ("gives random numbers" if "Bern" in text else "verification is off") in ran.err


def test_what_only_a_foreign_op_tells_the_size_of_is_made_up():
    text = """<ir_version: 7, opset_import: ["" : 13, "acme" : 1]>
    g (float[N,2,3] x) => (float[?,?,?] y) <float[?,?,?] a, int64[3] to = {0,1,-1}> {
        a = acme.Gelu(x) t = Transpose<perm = [1,0,2]>(a) r = Reshape(t, to) y = Relu(r) }"""
    report = legalize.legalize(as_model(text), "opset@11").report
    assert report.verdict == "not run"
    assert "Gelu 'a'" in report.caveats[-1]
