"""ONNX Runtime on the CPU, with its optimizer on, as users run it."""

from typing import Any, Callable, Dict, List

import onnxruntime

FORK = True
EXACT_TYPES = True
VERSION = onnxruntime.__version__


def load(path: str, outputs: List[str]) -> Callable[[Dict[str, Any]], List[Any]]:
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return lambda feeds: list(session.run(outputs, feeds))
