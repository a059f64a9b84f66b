"""`--repair`, on backends that the target knows nothing about."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest

import legalize
from legalize.repairing import laboratory
from tests import harness, repairs, scoring
from tests.backends.test_drivers import driver
from tests.command import LEGAL, run, write
from tests.support import as_model, need_backend

MNN, TORCH, OPENVINO = "mnn@3.6", "onnx2torch@1.5", "openvino@2022.1"
POOL = "g (float[1,2,6,6] x) => (float[1,2,5,5] y) { r = Relu(x) y = MaxPool<kernel_shape = [2, 2]>(r) }"


def mended(source, backend, target="opset@17", opset=17):
    """The report, once the result is right on other inputs."""
    need_backend(backend)
    outcome, remark, report = repairs.score(as_model(source, opset), target, backend)
    assert (outcome, remark) == (scoring.RIGHT, "")
    return report


def remedies(report):
    return [each.remedy.removeprefix("ruled out ") for each in report.faults]


def case(name):
    return onnx.parser.parse_model((harness.CASES / f"{name}.onnxtxt").read_text())


def test_a_model_that_is_right_stays_as_it_is():
    need_backend(MNN)
    model = as_model(LEGAL, 17)
    result = legalize.legalize(model, "opset@17", driver="mnn", repair=True)
    assert result.model == model
    assert (result.report.confirmed_on, result.report.repair.faults) == ([MNN], [])


@pytest.mark.parametrize(
    ("source", "backend", "remedy"),
    [
        (POOL, MNN, 'MaxPool with omitted = ["strides"]'),
        (case("caffe2/conv_auto_pad_same"), TORCH, 'Conv with attributes = { auto_pad = "SAME_UPPER" }'),
        (case("mxnet/greaterorequal"), TORCH, "GreaterOrEqual with versions = 16"),
        (case("opencv/isnan_guard"), OPENVINO, "IsNaN"),
    ],
    ids=["omitted", "argument", "version", "op"],
)
def test_the_least_that_explains_a_fault_is_ruled_out(source, backend, remedy):
    assert remedies(mended(source, backend)) == [remedy]


def test_one_search_mends_all_twins():
    def pools(count):
        nodes = " ".join(f"x{at + 1} = MaxPool<kernel_shape = [2, 2]>(x{at})" for at in range(count))
        return f"g (float[1,1,40,40] x0) => (float[1,1,{40 - count},{40 - count}] x{count}) {{ {nodes} }}"

    one, many = mended(pools(1), MNN), mended(pools(32), MNN)
    assert remedies(one) == remedies(many)
    assert many.runs <= one.runs + 8  # the bisection


def test_a_fault_that_random_inputs_miss_is_found():
    source = "g (float[2,3] x) => (float[2,3] y) { y = Round(x) }"
    report = mended(source, MNN)
    assert [each.op for each in report.faults][:1] == ["Round"]
    halves = [{"x": np.array([[0.5, 1.5, 2.5], [-0.5, -1.5, -2.5]], np.float32)}]
    result = repairs.repaired(as_model(source, 17), "opset@17", MNN)
    assert harness.run_on(MNN, result.model, halves).outputs[0][0].tolist() == [[0, 2, 2], [0, -2, -2]]


def test_a_wrong_fusion_gets_a_barrier(tmp_path):
    target = repairs.without_quirks("mxnet@1.9", tmp_path)
    report = mended(case("false-successes/conv_output_feeds_batchnorm"), "mxnet@1.9", target)
    assert "BatchNormalization right after Conv, whose result is used elsewhere too" in remedies(report)


@pytest.mark.parametrize(
    "body",
    [
        "s = SplitToSequence(x) i = Constant<value = int64 {1}>() a = SequenceAt(s, i) y = Where(c, a, x)",
        """y = If(c) <then_branch = t () => (float[2,3] a) { n = IsNaN(x) m = Neg(x) a = Where(n, x, m) },
                      else_branch = e () => (float[2,3] b) { b = Relu(x) }>""",
    ],
    ids=["sequence", "subgraph"],
)
def test_a_fault_where_no_cut_reaches_is_mended(body):
    assert len(mended(f"g (float[2,3] x, bool c) => (float[2,3] y) {{ {body} }}", OPENVINO).faults) == 1


def test_a_tie_that_is_rounded_wrongly_is_not_taken_for_noise():
    assert remedies(mended(case("false-successes/qlinearconv_int8"), MNN))[-1].startswith("Round")


def test_a_result_that_is_right_by_lucky_zeros_is_not_confirmed():
    need_backend(MNN)
    result = legalize.legalize(case("caffe2/constantofshape"), "opset@17", driver="mnn", repair=True)
    assert [each.op for each in result.report.repair.faults] == ["ConstantOfShape"]


def test_an_op_of_another_domain_that_is_only_approximated_is_ruled_out():
    assert remedies(mended(case("published/reshape_behind_foreign_op"), MNN))[0] == "com.microsoft::Gelu"


def test_a_header_that_the_backend_rejects_is_lowered():
    report = mended("g (float[2,3] x) => (float[2,3] y) { y = Tanh(x) }", "onnxruntime@1.10")
    assert remedies(report) == ["set opset = 15, ir_version = 8"]


@pytest.mark.parametrize(
    "own", ["", "format = 2\n", "format = 1\n"], ids=["built in", "format 2", "format 1"]
)
def test_a_file_with_the_printed_lines_needs_no_search(tmp_path, own):
    need_backend(MNN)
    model, learned, target = write(tmp_path / "m.onnx", POOL, 17), tmp_path / "learned.toml", "opset@17"
    if own:
        (target := tmp_path / "own.toml").write_text(own := f'{own}extends = "opset@17"\n')
    first = run(model, "-o", tmp_path / "a.onnx", "-t", target, "--driver", "mnn", "--repair")
    assert "MaxPool 'y' on mnn@3.6: crashed with SIGFPE" in first.out
    lines = re.search(r"search for them:\n\n(.*?)\n\n\S", first.out, re.DOTALL)[1]
    learned.write_text(own * ("format = 2" in own) + lines)
    report = tmp_path / "r.json"
    run(model, "-o", tmp_path / "b.onnx", "-t", learned, "--driver", "mnn", "--repair", "--report", report)
    assert json.loads(report.read_text())["repair"] == {"faults": [], "target_lines": [], "runs": 2}
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "b.onnx").read_bytes()


HOPELESS = "g (float[2,3] x) => (float[?] y) { r = Relu(x) u = Unique(r) y = Neg(u) }"


def test_a_refusal_leaves_the_minimal_reproducer(tmp_path, monkeypatch):
    need_backend(OPENVINO)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    model, page = write(tmp_path / "m.onnx", HOPELESS, 17), tmp_path / "r.html"
    ran = run(
        model,
        "-o",
        tmp_path / "out.onnx",
        "-t",
        "opset@17",
        "--driver",
        "openvino",
        "--repair",
        "--report",
        page,
    )
    assert (ran.status, (tmp_path / "out.onnx").exists()) == (1, False)
    folder = Path(re.search(r"A reproducer is in (.*)", ran.err)[1])
    minimal, feeds = onnx.load(folder / "minimal.onnx"), dict(np.load(folder / "inputs.npz"))
    assert [node.op_type for node in minimal.graph.node] == ["Unique"]
    assert harness.run_on(OPENVINO, minimal, [feeds]).failure
    assert np.array_equal(np.load(folder / "expected.npz")["u"], np.unique(feeds["r"]))
    assert "op = &quot;Unique&quot;" in page.read_text()


def test_what_the_backend_cannot_run_is_split_off():
    need_backend(OPENVINO)
    result = legalize.legalize(as_model(HOPELESS, 17), "opset@17", driver="openvino", repair=True, split=True)
    assert [node.op_type for node in result.rest.graph.node] == ["Unique", "Neg"]
    assert result.report.confirmed_on == [OPENVINO]


def test_the_runs_are_bounded(monkeypatch):
    need_backend(MNN)
    monkeypatch.setattr(laboratory, "MAX_RUNS", 5)
    with pytest.raises(legalize.UnsupportedError, match="runs of the backend") as refusal:
        repairs.repaired(as_model(POOL, 17), "opset@17", MNN)
    assert (refusal.value.repair.runs, "minimal.onnx" in refusal.value.reproducer) == (5, True)


def test_a_rule_whose_condition_the_model_breaks_is_no_way_around():
    need_backend(MNN)
    with pytest.raises(legalize.UnsupportedError, match="inf in place of 1e") as refusal:
        repairs.repaired(case("caffe2/constant_double_range"), "opset@17", MNN)
    assert refusal.value.repair.runs < 100


def test_what_cannot_be_compared_is_refused():
    need_backend(MNN)
    model = as_model("g (float[2,3] x) => (float[2,3] y) { r = RandomUniformLike(x) y = Add(r, x) }", 17)
    with pytest.raises(legalize.UnsupportedError, match="cannot be confirmed"):
        repairs.repaired(model, "opset@17", MNN)


COLUMN = "g (float[2,3] x) => (float[2,1] y) { e = Exp(x) y = ReduceMax<axes = [1]>(e) }"


@pytest.mark.parametrize(
    ("result", "caveat"),
    [
        ("[each.squeeze() for each in results]", "as float32[2], not float32[2, 1]"),
        ("[each.astype('float64') for each in results]", "as float64[2, 1], not float32[2, 1]"),
        ("[each.astype('float16').astype('float32') for each in results]", "a tolerance of 0.03"),
    ],
    ids=["axes", "dtype", "float16"],
)
def test_how_a_driver_returns_every_tensor_is_a_caveat(tmp_path, result, caveat):
    report = legalize.legalize(
        as_model(COLUMN, 17), "opset@17", driver=driver(tmp_path, result=result), repair=True
    ).report
    assert (report.changed, bool(report.confirmed_on)) == (False, True)
    assert any(caveat in each for each in report.caveats)


def test_a_driver_that_is_always_wrong_is_refused(tmp_path):
    path = driver(tmp_path, top="FORK = True", result="[each + 1 for each in results]")
    with pytest.raises(legalize.UnsupportedError, match="cannot be repaired"):
        legalize.legalize(as_model(LEGAL, 17), "opset@17", driver=path, repair=True)
