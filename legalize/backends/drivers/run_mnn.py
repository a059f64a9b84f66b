"""MNN: its converter, then its Module API on the CPU."""

import os
from typing import Any, Callable, Dict, List

import _tools  # not MNN.tools.mnnconvert, whose logger installs a package and calls a cloud service
import MNN
import numpy as np

FORK = True
VERSION = MNN.version()

_WINOGRAD_MEMORY_LEVEL = 3
"""At its default, convolutions use tiles so large that they are off by 3e-4."""


def load(path: str, outputs: List[str]) -> Callable[[Dict[str, Any]], List[Any]]:
    _tools.mnnconvert(["mnnconvert", "--framework", "ONNX", "--modelFile", path, "--MNNModel", "model.mnn"])
    if not os.path.exists("model.mnn"):
        raise RuntimeError("the converter wrote no model")

    def run(feeds: Dict[str, Any]) -> List[Any]:
        runtime = MNN.nn.create_runtime_manager(({"backend": 0, "numThread": 1},))
        runtime.set_hint(_WINOGRAD_MEMORY_LEVEL, 0)
        module = MNN.nn.load_module_from_file("model.mnn", list(feeds), outputs, runtime_manager=runtime)
        results = module.forward([_variable(array) for array in feeds.values()])
        if not results:
            raise RuntimeError("forward returned nothing")
        return [_array(variable) for variable in results]

    return run


def _variable(array: Any) -> Any:
    """MNN holds every integer and bool as int32."""
    dtype, code = (np.float32, MNN.expr.float) if array.dtype.kind == "f" else (np.int32, MNN.expr.int)
    return MNN.expr.const(np.ascontiguousarray(array, dtype), list(array.shape), MNN.expr.NCHW, code)


def _array(variable: Any) -> Any:
    if variable.data_format == MNN.expr.NC4HW4:
        variable = MNN.expr.convert(variable, MNN.expr.NCHW)
    return np.array(variable.read() if variable.size else []).reshape(variable.shape)
