"""Caffe2, through its ONNX backend."""

import os
import runpy
from typing import Any, Callable, Dict, List

import caffe2
import onnx
from caffe2.python.onnx import backend

FORK = True
EXACT_TYPES = True

# Caffe2 goes by the version of the PyTorch that it came with, if any, which takes long to import.
_TORCH_VERSION = os.path.join(os.path.dirname(caffe2.__path__[0]), "torch", "version.py")
VERSION = runpy.run_path(_TORCH_VERSION)["__version__"] if os.path.exists(_TORCH_VERSION) else ""


def load(path: str, outputs: List[str]) -> Callable[[Dict[str, Any]], List[Any]]:
    prepared = backend.prepare(onnx.load(path))
    return lambda feeds: list(prepared.run(feeds))
