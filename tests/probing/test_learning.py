"""`legalize probe` on real backends, some behind a driver that brings on a fault."""

import signal

import pytest

import legalize
from legalize._backports import tomllib
from tests import harness
from tests.backends.interpreters import python_of
from tests.command import assert_bad_input, run, write
from tests.support import as_model, need_backend

DRIVER = """
import os
import numpy as np, onnx, onnxruntime
FORK = False
options = onnxruntime.SessionOptions()
options.intra_op_num_threads, options.log_severity_level = 1, 4
def run(path, feeds):
    with open(__file__ + ".calls", "a") as log:
        log.write(".")
    nodes = onnx.load(path).graph.node
    outputs = onnxruntime.InferenceSession(path, options).run(None, feeds)
    {}
    return outputs
"""


def driver_with(folder, statement="pass"):
    """The real ONNX Runtime, after which the statement has its way with `nodes`, `feeds` and `outputs`."""
    (path := folder / "driver.py").write_text(DRIVER.format(statement))
    return path


def calls(driver):
    return len(driver.with_suffix(".py.calls").read_text())


def assert_right_on(backend, source, target):
    model = as_model(source, 13)
    samples = harness.sample_inputs(model)
    expected = harness.run_in_onnxruntime(model, samples)
    assert harness.backend_fault(backend, model, samples, expected)
    result = legalize.legalize(model, target)
    assert not harness.backend_fault(backend, result.model, samples, expected, result=result)
    return result


def test_a_form_is_ruled_out_and_not_its_op(tmp_path):
    need_backend("mnn@3.6")
    ran = run("probe", "--driver", "mnn@3.6", "-o", path := tmp_path / "mnn.toml", "--ops", "Relu,MaxPool")
    assert ran.status == 0
    assert "2 ops learned" in ran.out.splitlines()[-1]
    assert "# no strides: crashed with SIGFPE\n" in path.read_text()
    pool = "g (float[1,2,4,4] x) => (float[1,2,3,3] y) { y = MaxPool<kernel_shape = [2, 2]>(x) }"
    assert [node.op_type for node in assert_right_on("mnn@3.6", pool, path).model.graph.node] == ["MaxPool"]
    assert legalize.check(as_model("g (float[2] x) => (float[2] y) { y = Exp(x) }"), path)
    assert [each.name for each in tmp_path.iterdir()] == ["mnn.toml"]


def test_a_model_gets_its_own_ops_and_those_of_its_rewrites(tmp_path):
    source = "g (float[1,3,4,4] x) => (float[1,3,4,4] y) { y = Softsign(x) }"
    driver = driver_with(tmp_path, "assert all(node.op_type != 'Softsign' for node in nodes)")
    learned = legalize.probe(driver, path := tmp_path / "t.toml", for_model=as_model(source, 13))
    assert set(tomllib.loads(learned.text)["ops"]) == {"Abs", "Add", "Div"}
    assert (learned.right, learned.refused, learned.wrong) == (1, 0, 0)
    assert learned.runs == calls(driver) < 200
    assert legalize.legalize(as_model(source, 13), path, driver=driver).report.confirmed_on


def test_an_old_backend_gets_its_opset_layout_and_caveats(tmp_path):
    source = "g (float[2,3] x, float[3] w) => (float y) { s = Add(x, w) y = ReduceSum<keepdims = 0>(s) }"
    path, model = tmp_path / "t.toml", write(tmp_path / "m.onnx", source, 13)
    ran = run(
        "probe", "--driver", "mxnet", "--backend-python", python_of("mxnet@1.9"), "--for", model, "-o", path
    )
    assert ran.status == 0
    table = tomllib.loads(path.read_text())
    assert table["opset"] < 13
    assert "unlisted-initializer" in table["limits"]
    assert "scalar-output" in table["caveats"]
    assert_right_on("mxnet@1.9", source, path)


def test_a_cast_that_does_nothing_is_kept_for_the_values_that_it_gets_right(tmp_path):
    need_backend("opencv@4.6")
    learned = legalize.probe("opencv@4.6", path := tmp_path / "t.toml", ops=["Cast", "Relu"])
    assert tomllib.loads(learned.text)["ops"]["Cast"]["limits"] == ["ignored-cast"]
    assert not legalize.check(as_model("g (bool[2,3] x) => (float[2,3] y) { y = Cast<to = 1>(x) }", 9), path)
    assert legalize.check(as_model("g (float[2,3] x) => (int64[2,3] y) { y = Cast<to = 7>(x) }", 9), path)


def test_a_backend_that_cannot_type_constants_gets_a_computed_zero(tmp_path):
    need_backend("mxnet@1.9")
    legalize.probe("mxnet@1.9", path := tmp_path / "t.toml", ops=["Add", "Mul", "Relu", "Neg", "Identity"])
    source = (
        "g (float[2,3] x) => (float[2,3] y, float[3] z) <float[3] w = {1, 2, 3}> { y = Relu(x) z = Neg(w) }"
    )
    result = assert_right_on("mxnet@1.9", source, path)
    assert "RandomUniform" in [node.op_type for node in result.model.graph.node]


def test_an_interrupted_run_goes_on_to_the_same_bytes(tmp_path):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell starts background jobs with it ignored
    stop = "os.path.exists(__file__ + '.stop') and os.path.getsize(__file__ + '.calls') == 40"
    driver = driver_with(tmp_path, f"{stop} and os.kill(os.getppid(), 2)")
    whole = legalize.probe(driver, ops=["Softmax"])
    driver.with_suffix(".py.calls").unlink()
    driver.with_suffix(".py.stop").touch()
    with pytest.raises(KeyboardInterrupt):
        legalize.probe(driver, path := tmp_path / "t.toml", ops=["Softmax"])
    assert not path.exists()
    with (tmp_path / "t.toml.journal").open("a") as journal:
        journal.write('\n{"backend": "cut sh')
    assert legalize.probe(driver, path, ops=["Softmax"]) == whole
    assert path.read_text() == whole.text
    assert calls(driver) < whole.runs + 10


def test_a_message_stays_a_comment(tmp_path):
    hostile = r"'\n[ops.Exp]\r\x1b[2J\u202e at ' + path + ' ' + hex(id(nodes))"
    driver = driver_with(tmp_path, f"assert all(each.ndim != 3 for each in feeds.values()), {hostile}")
    text = legalize.probe(driver, ops=["Relu"]).text
    assert tomllib.loads(text)["ops"].keys() == {"Relu"}
    assert tomllib.loads(text)["ops"]["Relu"]["rank"] == [0, 1, 2, 4, 5, 6]
    assert "# rank 3: AssertionError: [ops.Exp]" in text
    assert all(line.isascii() and line.isprintable() for line in text.split("\n"))
    assert "legalize-" not in text
    assert "0x" not in text


def test_float16_and_a_single_rank_are_noticed(tmp_path):
    statement = (
        "assert all(each.ndim == 4 for each in outputs); "
        "outputs = [y.astype('float16').astype(y.dtype) if y.dtype.kind == 'f' else y for y in outputs]"
    )
    table = tomllib.loads(legalize.probe(driver_with(tmp_path, statement), ops=["Mul", "Sigmoid"]).text)
    assert (table["tolerance"], table["max_rank"]) == (0.03, 4)
    assert {op: entry["rank"] for op, entry in table["ops"].items()} == {"Mul": 4, "Sigmoid": 4}


def test_a_wrong_fusion_gets_a_barrier(tmp_path):
    fused = "any((a.op_type, b.op_type) == ('Mul', 'Relu') and a.output[0] in b.input for a in nodes for b in nodes)"
    driver = driver_with(tmp_path, f"outputs = [y + 1 for y in outputs] if {fused} else outputs")
    legalize.probe(driver, path := tmp_path / "t.toml", ops=["Mul", "Relu", "Identity"])
    model = as_model("g (float[2,3] x, float[3] w) => (float[2,3] y) { p = Mul(x, w) y = Relu(p) }", 13)
    result = legalize.legalize(model, path, driver=driver)
    assert [node.op_type for node in result.model.graph.node] == ["Mul", "Identity", "Relu"]


def test_a_driver_that_is_never_right_gets_its_traceback(tmp_path):
    ran = run(
        "probe", "--driver", driver_with(tmp_path, "raise OSError('no board')"), "-o", tmp_path / "t.toml"
    )
    assert ran.status == 2
    assert "is right on no probe" in ran.err
    assert 'driver.py", line' in ran.err
    assert not list(tmp_path.glob("t.toml*"))


@pytest.mark.parametrize(
    ("arguments", "saying"),
    [
        (["--ops", "Relu,Cnov"], "'Cnov' is not an ONNX operator. Did you mean 'Conv'?"),
        (["--ops", "Loop"], "there are no probes for Loop"),
        (["--for", "missing.onnx"], "cannot read missing.onnx"),
        (["-o", "target.txt"], "ends in .toml"),
        (["-o", "missing/t.toml"], "cannot write missing/t.toml"),
    ],
)
def test_bad_arguments(arguments, saying, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_bad_input(run("probe", "--driver", driver_with(tmp_path), "-o", "t.toml", *arguments), saying)
