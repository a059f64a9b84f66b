"""The user's driver is ONNX Runtime behind a file, some with a fault brought on."""

import socket

import numpy as np
import pytest

import legalize
from legalize.backends.environments import environments
from legalize.backends.session import BUILT_IN_DRIVERS, Session
from tests.backends.interpreters import python_of, struck_in_each_run
from tests.command import NEEDS_REWRITING, assert_bad_input, run, write
from tests.support import as_model, need_backend

IMAGE = "g (float[1,2,4,4] x) => (float[1,2,4,4] y) { r = Relu(x) y = Sigmoid(r) }"


def driver(folder, top="", first="pass", result="results", name="my driver.py"):
    (path := folder / name).write_text(
        f"""import os, signal, sys, time
import onnxruntime
{top}

def run(path, feeds):
    {first}
    results = onnxruntime.InferenceSession(path).run(None, feeds)
    return {result}
"""
    )
    return path


def confirm(folder, path, *more):
    model = write(folder / "m.onnx", NEEDS_REWRITING)
    return run(model, "-o", folder / "out.onnx", "-t", "opset@11", "--driver", path, *more)


def test_every_environment_has_a_driver():
    assert {each.driver for each in environments().values()} == set(BUILT_IN_DRIVERS)


@pytest.mark.parametrize("name", ["mnn", "ncnn", "onnx2torch", "openvino", "rknn", "opencv@4.6"])
def test_a_built_in_driver_serves_any_target(name):
    backend = next(each.name for each in environments().values() if name in (each.name, each.driver))
    need_backend(backend)
    report = legalize.legalize(as_model(IMAGE, 13), "opset@13", driver=name, rtol=0.01).report
    assert report.confirmed_on == [backend]


@pytest.mark.parametrize("top", ["FORK = True", "FORK = False", "del os.fork"])
def test_a_driver_may_print_read_and_write(tmp_path, monkeypatch, top):
    monkeypatch.chdir(tmp_path)
    first = "os.write(1, b'ready {}\\n0\\n'); sys.stdin.read(); open('litter', 'w').close(); print('warm')"
    ran = confirm(tmp_path, driver(tmp_path, f"print('hello'); {top}", first, name="onnxruntime.py"))
    assert ran.status == 0
    assert "Confirmed on" in ran.out
    assert "the driver printed something, ending in: warm" in ran.out
    assert not (tmp_path / "litter").exists()


def test_a_driver_that_starts_threads_is_not_forked(tmp_path):
    top = (
        "from concurrent.futures import ThreadPoolExecutor as Pool\npool = Pool(1); pool.submit(int).result()"
    )
    assert confirm(tmp_path, driver(tmp_path, top, "pool.submit(int).result(5)")).status == 0


@pytest.mark.parametrize("top", ["FORK = True", "FORK = False"])
@pytest.mark.parametrize(
    ("first", "saying"),
    [
        ("raise KeyError('no board')", "KeyError: 'no board'"),
        ("os.kill(os.getpid(), signal.SIGSEGV)", "crashed with SIGSEGV"),
        ("time.sleep(600)", "no answer within 1 s"),
    ],
)
def test_a_failure_comes_with_the_drivers_traceback_and_the_session_goes_on(tmp_path, top, first, saying):
    path = driver(tmp_path, top, f"if feeds['x'].any(): {first}")
    model, zeros = as_model(IMAGE, 13).SerializeToString(), np.zeros((1, 2, 4, 4), np.float32)
    with Session(path, python_of("onnxruntime@1.10"), isolated=False) as session:
        failed = session.run(model, [{"x": zeros + 1}], ["y"], timeout=1 if "sleep" in first else 60)
        assert saying in failed.failure
        assert f'{path}", line 6' in failed.traceback
        assert "worker.py" not in failed.traceback
        assert (session.run(model, [{"x": zeros}], ["y"]).outputs[0][0] == 0.5).all()


@pytest.mark.parametrize(
    ("result", "saying"),
    [
        ("results * 2", "the driver returns 2 arrays for 1 outputs"),
        ("results[0]", "must return a list of arrays, not ndarray"),
        ("[None]", "output 0 is NoneType, not an array"),
        ("results[1]", 'my driver.py", line 8, in run\n'),
        ("sys.exit(0)", "SystemExit"),
    ],
)
def test_a_wrong_result_is_named(tmp_path, result, saying):
    ran = confirm(tmp_path, driver(tmp_path, result=result))
    assert ran.status == 1
    assert saying in ran.err
    assert not (tmp_path / "out.onnx").exists()


@pytest.mark.parametrize(
    ("top", "saying"),
    [
        ("import vendor_sdk", "No module named 'vendor_sdk'"),
        ("def (", "SyntaxError"),
        ("os.abort()", "SIGABRT"),
    ],
)
def test_a_driver_that_cannot_be_imported(tmp_path, top, saying):
    ran = confirm(tmp_path, driver(tmp_path, top))
    assert ran.status == 2
    assert saying in ran.err.splitlines()[0]
    assert 'my driver.py", line 3' in ran.err


def test_what_is_no_driver(tmp_path):
    assert_bad_input(confirm(tmp_path, tmp_path / "absent.py"), "no such file")
    assert_bad_input(confirm(tmp_path, "tensorrt"), "one of caffe2, mnn")
    (empty := tmp_path / "empty.py").touch()
    assert "defines no function run(path, feeds)" in confirm(tmp_path, empty).err


def test_another_dtype_is_a_caveat_and_another_shape_a_fault(tmp_path):
    model = as_model("g (float[2,5] x) => (int64[2] y) { y = ArgMax<axis=1, keepdims=0>(x) }", 13)
    narrowing = driver(
        tmp_path, result="[each.astype('int32') if each.dtype == int else each for each in results]"
    )
    report = legalize.legalize(model, "opset@13", driver=narrowing).report
    assert report.confirmed_on
    assert report.caveats[-1].endswith("returns 'y' as int32[2], not int64[2]")
    keeping = driver(tmp_path, result="[each[:, None] if each.dtype == int else each for each in results]")
    with pytest.raises(legalize.UnsupportedError, match=r"\[2, 1\]"):
        legalize.legalize(model, "opset@13", driver=keeping)


def test_bisect_takes_a_driver(tmp_path):
    path = driver(tmp_path, result="[each + (b'Sigmoid' in open(path, 'rb').read()) for each in results]")
    ran = run("bisect", write(tmp_path / "m.onnx", IMAGE, 13), "--driver", path)
    assert ran.status == 1
    assert "goes wrong first at Sigmoid" in ran.out


def test_only_the_users_driver_reaches_the_network(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        call = f"import socket; socket.create_connection({server.getsockname()}).close()"
        python, model = struck_in_each_run(tmp_path, call), as_model(IMAGE, 13).SerializeToString()
        for chosen, printed in (("onnxruntime", "PermissionError"), (driver(tmp_path, "FORK = True"), "")):
            with Session(chosen, python) as session:
                outcome = session.run(model, [{"x": np.zeros((1, 2, 4, 4), np.float32)}], ["y"])
            assert (outcome.failure, outcome.printed.partition(":")[0]) == ("", printed)
