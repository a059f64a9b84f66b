"""Runs models on a real backend, in that backend's own interpreter.

This script stands alone: it must work on Python 3.6 without legalize installed. It imports the backend
once, then answers one JSON request per line. Each model runs in a forked child, because backends
segfault and hang on some models.
"""

import json
import os
import runpy
import signal
import sys
import time
from typing import Any, Callable, Dict, List

import numpy as np

Feeds = Dict[str, Any]
Runner = Callable[[Feeds], List[Any]]
Loader = Callable[[str, List[str]], Runner]


def mxnet() -> Loader:
    os.environ["MXNET_ENGINE_TYPE"] = "NaiveEngine"  # the threaded engine does not survive a fork
    import mxnet as mx
    import onnx  # noqa: F401  (imported before the fork, to save every child the time)
    from mxnet.contrib.onnx import import_model

    def load(path: str, outputs: List[str]) -> Runner:
        symbol, weights, statistics = import_model(path)

        def run(feeds: Feeds) -> List[Any]:
            data = _mxnet_data(mx, symbol, feeds)
            if len({array.shape[0] for array in data.values()}) != 1:  # Module wants one batch size
                bound = symbol.bind(mx.cpu(), {**weights, **data}, aux_states=statistics, grad_req="null")
                return [output.asnumpy() for output in bound.forward(is_train=False)]
            module = mx.mod.Module(symbol, data_names=list(data), label_names=None, context=mx.cpu())
            module.bind([(name, array.shape) for name, array in data.items()], for_training=False)
            module.set_params(weights, statistics, allow_extra=True)
            module.forward(mx.io.DataBatch(list(data.values())), is_train=False)
            return [output.asnumpy() for output in module.get_outputs()]

        return run

    return load


def gluon() -> Loader:
    mxnet()
    import mxnet as mx
    from mxnet.contrib.onnx import import_to_gluon

    def load(path: str, outputs: List[str]) -> Runner:
        block = import_to_gluon(path, mx.cpu())

        def run(feeds: Feeds) -> List[Any]:
            result = block(*[mx.nd.array(np.atleast_1d(array)) for array in feeds.values()])
            return [output.asnumpy() for output in (result if isinstance(result, list) else [result])]

        return run

    return load


def _mxnet_data(mx: Any, symbol: Any, feeds: Feeds) -> Feeds:
    """Inputs as users pass them: through `mx.nd.array`, so as float32 and never of rank 0."""
    used = set(symbol.list_inputs())
    return {name: mx.nd.array(np.atleast_1d(array)) for name, array in feeds.items() if name in used}


def caffe2() -> Loader:
    import onnx
    from caffe2.python.onnx import backend

    def load(path: str, outputs: List[str]) -> Runner:
        prepared = backend.prepare(onnx.load(path))
        return lambda feeds: list(prepared.run(feeds))

    return load


def opencv() -> Loader:
    import cv2

    def load(path: str, outputs: List[str]) -> Runner:
        net = cv2.dnn.readNetFromONNX(path)

        def run(feeds: Feeds) -> List[Any]:
            for name, array in feeds.items():
                # Old bindings read a plain array of rank 3 as an image with channels.
                net.setInput(cv2.Mat(np.ascontiguousarray(array, np.float32), wrap_channels=False), name)
            return list(net.forward(outputs))

        return run

    return load


def onnxruntime() -> Loader:
    import onnxruntime

    def load(path: str, outputs: List[str]) -> Runner:
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        return lambda feeds: list(session.run(outputs, feeds))

    return load


DRIVERS = {driver.__name__: driver for driver in (mxnet, gluon, caffe2, opencv, onnxruntime)}


def serve(load: Loader, request: Dict[str, Any]) -> None:
    """Run one model on each set of inputs. Arrays travel as numbered files, since names can be anything."""
    folder = request["folder"]
    started = time.perf_counter()
    run = load(request["model"], request["outputs"])
    seconds, counts = [time.perf_counter() - started], []
    for sample, names in enumerate(request["inputs"]):
        feeds = {
            name: np.load(os.path.join(folder, f"in-{sample}-{index}.npy"))
            for index, name in enumerate(names)
        }
        started = time.perf_counter()
        results = run(feeds)
        seconds.append(time.perf_counter() - started)
        counts.append(len(results))
        for index, result in enumerate(results):
            is_text = isinstance(result, np.ndarray) and result.dtype.kind == "O"
            path = os.path.join(folder, f"out-{sample}-{index}.npy")
            np.save(path, result.astype(str) if is_text else result, allow_pickle=False)
    with open(os.path.join(folder, "done.json"), "w") as file:
        json.dump({"seconds": seconds, "counts": counts}, file)


def serve_in_child(load: Loader, request: Dict[str, Any]) -> int:
    """The child's exit status, or minus the signal that ended it."""
    child = os.fork()
    if child == 0:
        status = 1
        try:
            log = os.open(os.path.join(request["folder"], "log"), os.O_WRONLY | os.O_CREAT)
            os.dup2(log, 1)
            os.dup2(log, 2)
            signal.alarm(request["timeout"])
            serve(load, request)
            status = 0
        except BaseException as error:
            with open(os.path.join(request["folder"], "exception"), "wb") as file:
                file.write(f"{type(error).__name__}: {error}".encode(errors="replace"))
            sys.stdout.flush()
            sys.stderr.flush()
        finally:
            os._exit(status)
    status = os.waitpid(child, 0)[1]
    return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def version_of(driver: str) -> str:
    if driver != "caffe2":
        return str(sys.modules[{"gluon": "mxnet", "opencv": "cv2"}.get(driver, driver)].__version__)
    # Caffe2 goes by the version of the PyTorch that it came with, if any, which takes long to import.
    packages = os.path.dirname(sys.modules["caffe2"].__path__[0])
    path = os.path.join(packages, "torch", "version.py")
    return str(runpy.run_path(path)["__version__"]) if os.path.exists(path) else ""


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # backends print, and that must not reach the channel
    load = DRIVERS[sys.argv[1]]()
    print("ready", version_of(sys.argv[1]), file=replies, flush=True)
    for line in sys.stdin:
        print(serve_in_child(load, json.loads(line)), file=replies, flush=True)


if __name__ == "__main__":
    main()
