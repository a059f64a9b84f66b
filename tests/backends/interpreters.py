"""Interpreters for --backend-python: the real ones, some with a fault brought on."""

from legalize.backends.environments import environments
from tests.support import need_backend


def python_of(backend):
    need_backend(backend)
    return environments()[backend].python


def script(folder, body):
    path = folder / "my python"
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def struck_in_each_run(folder, statement):
    """The real ONNX Runtime, in which the process that runs a model executes this statement first."""
    (folder / "sitecustomize.py").write_text(
        f"import os, signal, time\ndef strike():\n    {statement}\nos.register_at_fork(after_in_child=strike)\n"
    )
    return script(folder, f'PYTHONPATH="{folder}" exec "{python_of("onnxruntime@1.10")}" "$@"')
