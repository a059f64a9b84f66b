"""MXNet, through `import_model` and `Module`."""

import os
from typing import Any, Callable, Dict, List

import numpy as np

os.environ["MXNET_ENGINE_TYPE"] = "NaiveEngine"  # the threaded engine does not survive a fork

import mxnet as mx
import onnx  # noqa: F401  (imported before the fork, to save every child the time)
from mxnet.contrib.onnx import import_model

FORK = True
VERSION = mx.__version__


def load(path: str, outputs: List[str]) -> Callable[[Dict[str, Any]], List[Any]]:
    symbol, weights, statistics = import_model(path)
    used = set(symbol.list_inputs())

    def run(feeds: Dict[str, Any]) -> List[Any]:
        # As users pass them: through `mx.nd.array`, so as float32 and never of rank 0.
        data = {name: mx.nd.array(np.atleast_1d(array)) for name, array in feeds.items() if name in used}
        if len({array.shape[0] for array in data.values()}) != 1:  # Module wants one batch size
            bound = symbol.bind(mx.cpu(), {**weights, **data}, aux_states=statistics, grad_req="null")
            return [output.asnumpy() for output in bound.forward(is_train=False)]
        module = mx.mod.Module(symbol, data_names=list(data), label_names=None, context=mx.cpu())
        module.bind([(name, array.shape) for name, array in data.items()], for_training=False)
        module.set_params(weights, statistics, allow_extra=True)
        module.forward(mx.io.DataBatch(list(data.values())), is_train=False)
        return [output.asnumpy() for output in module.get_outputs()]

    return run
