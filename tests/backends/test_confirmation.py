import os
import select
import signal
import subprocess
import sys

import pytest

import legalize
from legalize.backends.choosing import environments_named
from legalize.targets.catalog import find_target
from tests.backends.interpreters import python_of, script, struck_in_each_run
from tests.command import (
    COMMAND,
    ENVIRONMENT,
    LEGAL,
    NEEDS_REWRITING,
    UNFIXABLE,
    assert_bad_input,
    run,
    write,
)
from tests.support import as_model, need_backend

IMAGE = "g (float[1,2,4,4] x, float[2,2,3,3] w) => (float[1,2,2,2] y) { c = Conv(x, w) y = HardSwish(c) }"


def confirm(source, target, opset=14, **options):
    for backend in find_target(target).backends:
        need_backend(backend)
    return legalize.legalize(as_model(source, opset), target, confirm=True, **options).report


@pytest.mark.parametrize("target", ["mxnet", "caffe2@1.10", "opencv", "opset@11"])
def test_every_version_of_the_target_confirms(target):
    assert confirm(IMAGE, target).confirmed_on == list(find_target(target).backends)


def test_with_verification_off_and_for_an_unchanged_model():
    assert confirm(IMAGE, "opset@11", verify="off").confirmed_on == ["onnxruntime@1.10"]
    report = confirm(LEGAL, "opset@14")
    assert (report.changed, report.confirmed_on) == (False, ["onnxruntime@1.10"])


def test_it_catches_a_wrong_rule_that_was_not_verified():
    @legalize.rule("HardSwish")
    def as_relu(b, node):
        return b.Relu(node.inputs[0])

    with pytest.raises(legalize.UnsupportedError, match="in place of"):
        confirm(IMAGE, "opset@11", verify="off", extra_rules=[as_relu])


def test_mxnet_may_return_scalars_and_indices_in_its_own_way():
    text = """g (float[2,5] x) => (int64[2,1] index, float total) {
        index = ArgMax<axis=1>(x) total = ReduceSum<keepdims=0>(x) }"""
    assert confirm(text, "mxnet@1.9", opset=9).confirmed_on == ["mxnet@1.9"]


def test_a_difference_that_rounding_explains_is_not_held_against_the_backend():
    text = "g (float[4096] x) => (float[4096] y) { e = Exp(x) l = Log(e) d = Sub(l, x) y = Sign(d) }"
    report = confirm(text, "opset@14")
    assert not report.confirmed_on
    assert "amplifies rounding errors" in report.caveats[-1]


def test_strings_travel():
    assert confirm("g (string[3] x) => (string[3] y) { y = Transpose(x) }", "opset@11").confirmed_on


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("g (float[2] x) => (float[2] y) { y = RandomNormalLike(x) }", "results were not confirmed"),
        ("g (float[2] x) => (seq(float[2]) y) { y = SequenceConstruct(x) }", "'y' is not a tensor"),
    ],
)
def test_what_cannot_be_compared_is_not_called_confirmed(text, saying):
    report = confirm(text, "opset@14")
    assert not report.confirmed_on
    assert saying in report.caveats[-1]


def test_a_target_file_that_allows_too_much_is_refused_by_its_backend(tmp_path):
    need_backend("mxnet@1.9")
    (target := tmp_path / "mine.toml").write_text(
        'extends = "mxnet@1.9"\n[ops]\nMaxPool = { attributes = ["*"], without_limits = ["same-padding"] }'
    )
    text = """g (float[1,1,4,4] x) => (float[1,1,4,4] y) {
        r = Relu(x) pooled = MaxPool<kernel_shape=[3,3], auto_pad="SAME_UPPER">(r) y = Neg(pooled) }"""
    ran = run(write(tmp_path / "m.onnx", text), "-o", tmp_path / "out.onnx", "-t", target, "--confirm")
    assert ran.status == 1
    assert "MaxPool 'pooled'" in ran.err
    assert not (tmp_path / "out.onnx").exists()


def test_the_users_own_interpreter_is_named_with_its_version(tmp_path):
    wrapper = script(tmp_path, f'echo "Welcome"; exec "{python_of("caffe2@1.10")}" "$@"')
    ran = run(
        write(tmp_path / "m.onnx", IMAGE, 14),
        "-o",
        tmp_path / "o.onnx",
        "-t",
        "caffe2",
        "--backend-python",
        wrapper,
    )
    assert ran.status == 0
    assert f"Confirmed on caffe2 1.10.2+cu102 ({wrapper})." in ran.out


def test_the_folder_of_an_environment_stands_for_its_interpreter():
    python = python_of("onnxruntime@1.10")
    assert confirm(LEGAL, "opset@14", backend_python=python.parents[1]).confirmed_on == [
        f"onnxruntime 1.10.0 ({python})"
    ]


def test_only_the_users_own_interpreter_sees_pythonpath(tmp_path, monkeypatch):
    (tmp_path / "onnxruntime.py").write_text("raise ImportError('found through PYTHONPATH')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert confirm(LEGAL, "opset@14").confirmed_on
    with pytest.raises(legalize.LegalizeError, match="found through PYTHONPATH"):
        confirm(LEGAL, "opset@14", backend_python=python_of("onnxruntime@1.10"))


def test_a_target_without_a_backend_takes_any_onnx_runtime():
    with pytest.raises(legalize.LegalizeError, match="--backend-python"):
        confirm(LEGAL, "no-broadcast")
    assert (
        confirm(LEGAL, "no-broadcast", backend_python=sys.executable)
        .confirmed_on[0]
        .startswith("onnxruntime")
    )


@pytest.mark.parametrize(
    ("statement", "saying"),
    [
        ("os.kill(os.getpid(), signal.SIGSEGV)", "crashed with SIGSEGV"),
        ("os.kill(os.getppid(), signal.SIGKILL); os._exit(0)", "crashed with SIGKILL"),
        ("time.sleep(600)", "no answer within 2 s"),
    ],
)
def test_a_crash_or_a_hang_is_a_result(tmp_path, monkeypatch, statement, saying):
    monkeypatch.setenv("LEGALIZE_BACKEND_TIMEOUT", "2" if "sleep" in statement else "")
    python, model = struck_in_each_run(tmp_path, statement), write(tmp_path / "m.onnx", NEEDS_REWRITING)
    ran = run(model, "-o", tmp_path / "out.onnx", "-t", "opset@11", "--backend-python", python)
    assert ran.status == 1
    assert saying in ran.err
    assert not (tmp_path / "out.onnx").exists()


def test_a_missing_or_broken_environment_is_found_before_the_work(tmp_path, monkeypatch):
    monkeypatch.setenv("LEGALIZE_CACHE", str(tmp_path))
    job = [write(tmp_path / "m.onnx", UNFIXABLE), "-o", tmp_path / "out.onnx", "-t", "mxnet@1.9"]
    assert_bad_input(run(*job, "--confirm"), "legalize backends install mxnet@1.9")
    assert_bad_input(run(*job, "--backend-python", tmp_path / "nothing"), "No such file")
    assert_bad_input(run(*job, "--backend-python", sys.executable), "No module named 'mxnet'")
    monkeypatch.setenv("LEGALIZE_BACKEND_TIMEOUT", "1")
    assert_bad_input(run(*job, "--backend-python", script(tmp_path, "sleep 600")), "no answer within 1 s")


def test_the_names_that_install_understands():
    def names(*given):
        return [each.name for each in environments_named(given)]

    assert names("opset@11") == names("onnxruntime") == ["onnxruntime@1.10"]
    assert names("MXNet@1.4.1") == ["mxnet@1.4"]
    assert names("caffe2", "caffe2@1.0") == ["caffe2@1.0", "caffe2@1.10"]


def test_ctrl_c_ends_the_backends_processes(tmp_path):
    os.mkfifo(lifeline := tmp_path / "lifeline")
    python = struck_in_each_run(tmp_path, f"held = open({str(lifeline)!r}, 'w'); time.sleep(60)")
    job = [write(tmp_path / "m.onnx", LEGAL), "-o", tmp_path / "out.onnx", "-t", "opset@11"]
    with (
        subprocess.Popen(
            [*COMMAND, *job, "--backend-python", python],
            env=ENVIRONMENT,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
        ) as process,
        lifeline.open() as from_backend,
    ):
        process.send_signal(signal.SIGINT)
        assert select.select([from_backend], [], [], 30)[0], "the backend still holds the pipe"
    assert process.returncode == 130
    assert not (tmp_path / "out.onnx").exists()
