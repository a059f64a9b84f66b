"""What only shows in a process of its own: imports, streams, signals and resource limits."""

import os
import pty
import resource
import select
import signal
import subprocess

import onnx
import pytest

from tests.command import (
    COMMAND,
    ENVIRONMENT,
    NEEDS_REWRITING,
    assert_bad_input,
    contents,
    run_process,
    write,
)
from tests.support import as_model


def imported_by(*arguments):
    ran = run_process(*arguments, env=ENVIRONMENT | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert ran.status == 0
    return ran.out, {line.rpartition("|")[2].strip() for line in ran.err.splitlines()}


@pytest.mark.parametrize("arguments", [["--help"], ["bisect", "--help"], ["--version"]])
def test_help_imports_no_onnx(arguments):
    out, modules = imported_by(*arguments)
    assert "legalize" in out
    assert "typer" in modules
    assert not modules & {"onnx", "numpy"}


def test_the_main_job_imports_only_what_it_needs(tmp_path):
    _, modules = imported_by(
        write(tmp_path / "m.onnx", NEEDS_REWRITING), "-o", tmp_path / "o.onnx", "-t", "opset@11"
    )
    assert not modules & {"rich", "onnxruntime", "legalize.backends.session", "legalize.reporting.page"}


def test_a_reader_that_leaves_early_changes_no_status(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    ran = run_process(
        write(tmp_path / "m.onnx", NEEDS_REWRITING),
        "-o",
        tmp_path / "o.onnx",
        "-t",
        "opset@11",
        stdout=writing,
    )
    os.close(writing)
    assert (ran.status, ran.err) == (0, "")


def test_a_terminal_that_knows_only_ascii(tmp_path):
    path = write(tmp_path / "modèle.onnx", NEEDS_REWRITING)
    ran = run_process(path, "-o", path, "-t", "opset@11", env=ENVIRONMENT | {"PYTHONIOENCODING": "ascii"})
    assert ran.status == 0
    assert r"mod\xe8le.onnx" in ran.out


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_the_old_output(tmp_path, stop):
    (tmp_path / "out.onnx").write_bytes(b"old")
    os.mkfifo(slow := tmp_path / "slow.onnx")
    arguments = [*COMMAND, slow, "-o", tmp_path / "out.onnx", "-t", "opset@11"]
    with (
        subprocess.Popen(
            arguments,
            env=ENVIRONMENT,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
        ) as process,
        slow.open("wb"),
    ):
        process.send_signal(stop)
        assert process.communicate(timeout=60)[1].strip() == b""
    assert process.returncode == 128 + stop
    assert contents(tmp_path) == {"out.onnx": b"old"}


def test_a_long_run_shows_progress_on_a_terminal(tmp_path):
    model = write(tmp_path / "m.onnx", NEEDS_REWRITING).read_bytes()
    ours, theirs = pty.openpty()
    arguments = [*COMMAND, "/dev/stdin", "-o", tmp_path / "out.onnx", "-t", "opset@11"]
    with subprocess.Popen(
        arguments,
        env=ENVIRONMENT | {"TERM": "xterm"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=theirs,
    ) as process:
        shown = b""
        while b"reading" not in shown and select.select([ours], [], [], 60)[0]:
            shown += os.read(ours, 4096)
        out = process.communicate(model, timeout=60)[0]
    os.close(ours)
    os.close(theirs)
    assert b"reading" in shown
    assert process.returncode == 0
    assert b"\x1b" not in out


def test_more_data_files_than_a_process_may_open(tmp_path):
    names = [f"w_{number}" for number in range(100)]
    declared = ", ".join(f"float[2] {name}" for name in names)
    model = as_model(f"g (float[2] x, {declared}) => (float[2] y) {{ y = Sum(x, {', '.join(names)}) }}")
    options = {"save_as_external_data": True, "all_tensors_to_one_file": False, "size_threshold": 0}
    onnx.save(model, tmp_path / "m.onnx", **options)
    ran = run_process(
        *("check", tmp_path / "m.onnx", "-t", "opset@11"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 1024)),
    )
    assert ran.status == 0, ran.err


@pytest.mark.parametrize("flags", [[], ["--external-data"]])
def test_a_full_disk_leaves_the_old_files(tmp_path, flags):
    model, out, report = (
        write(tmp_path / "m.onnx", NEEDS_REWRITING),
        tmp_path / "out.onnx",
        tmp_path / "r.json",
    )
    out.write_bytes(b"old")
    report.write_bytes(b"old")
    before = contents(tmp_path)
    ran = run_process(
        *(model, "-o", out, "-t", "opset@11", "--report", report, *flags),
        env=ENVIRONMENT | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000)),
    )
    assert_bad_input(ran, "File too large")
    assert contents(tmp_path) == before
