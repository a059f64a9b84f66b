"""Running models in ONNX Runtime and on the real backends. The tests and the benchmarks share this."""

import atexit
import functools
import unittest
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import legalize
from legalize.backends.environments import environments
from legalize.backends.session import Session
from legalize.executor.interpreter import ExecutionError
from legalize.io.reading import read
from legalize.ir.loading import load
from legalize.probing import parsing
from legalize.verification.samples import Recipe, Sampler
from tests import tolerance

CASES = Path(__file__).with_name("cases")
MXNET = ("mxnet@1.3", "mxnet@1.4", "mxnet@1.9")
CAFFE2 = ("caffe2@1.0", "caffe2@1.10")
OPENCV = ("opencv@4.5", "opencv@4.6", "opencv@4.14")
FIVE = MXNET + CAFFE2
PROBED = ("mnn@3.6", "ncnn", "onnx2torch@1.5", "openvino@2022.1", "rknn@2.5")
"""Their targets began with `legalize probe`, and also rule out forms that were never tried."""
LOWEST_RANK = {"mxnet": 1, "opencv": 2, "mnn": 1, "ncnn": 1, "rknn": 1, "openvino": 1}
"""These may return a smaller tensor in this rank, and any in another dtype. Both are stated caveats."""
COMPUTING_IN_HALVES = ("rknn@2.5",)

onnxruntime.set_default_logger_severity(4)


def parse(text, opset=9, raw_data=True):
    """A model from ONNX's text syntax. The header may be left out."""
    if not text.lstrip().startswith("<") and opset > onnx.defs.onnx_opset_version():
        raise unittest.SkipTest(f"onnx {onnx.__version__} lacks opset {opset}")
    return parsing.parse(text, opset, raw_data)


with_weights = parsing.with_weights


def live_inputs(model):
    stored = {tensor.name for tensor in model.graph.initializer}
    return [declared for declared in model.graph.input if declared.name not in stored]


def sample_inputs(model, count=2, seed=0, sizes=None):
    """Feeds whose symbolic sizes differ from sample to sample. Inputs named `pos*` are positive."""
    sampler = Sampler(load(read(model)), seed)
    samples = []
    for number in range(count):
        recipe = Recipe(sizes[number]) if sizes else next(sampler.recipes(number))
        try:
            feeds = {value.name: array for value, array in sampler.draw(recipe).items()}
        except ExecutionError as error:
            raise ValueError(f"no inputs can be drawn: {error}") from error
        for name, array in feeds.items():
            if name.startswith("pos") and array.dtype.kind == "f":
                feeds[name] = np.asarray(np.abs(array) + 0.1, array.dtype)
        samples.append(feeds)
    return samples


def onnxruntime_session(model):
    """The optimizer is off, so that the oracle runs the graph as written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def run_in_onnxruntime(model, samples):
    """One list of outputs per sample."""
    session = onnxruntime_session(model)
    return Outputs([session.run(None, feeds) for feeds in samples], model, samples)


class Outputs(list):
    """One list of outputs per sample. It keeps the model and the samples, on which the tolerance depends."""

    def __init__(self, outputs, model, samples, last_digit=0.0):
        """`last_digit` is what that digit is worth, for outputs that were written down with few decimals."""
        super().__init__(outputs)
        self.model, self.samples, self.last_digit = model, samples, last_digit

    @functools.cached_property
    def rounding_room(self):
        return tolerance.rounding_room(self._proto(), self.samples, _run_anywhere)

    def approximation_room(self, errors):
        return tolerance.approximation_room(self._proto(), self.samples, _run_anywhere, errors)

    def _proto(self):
        return self.model if isinstance(self.model, onnx.ModelProto) else onnx.load(self.model)


def _run_anywhere(model, samples):
    try:
        return run_in_onnxruntime(model, samples)
    except Exception:  # valid ONNX that it has no kernel for
        reseeded, outputs = onnx.ModelProto(), []
        reseeded.CopyFrom(model)
        seeds = [each for node in reseeded.graph.node for each in node.attribute if each.name == "seed"]
        for feeds in samples:
            outputs.append(legalize.run(reseeded, feeds))
            for seed in seeds:
                seed.f += 10_000
        return outputs


@functools.cache
def session(backend, driver=None):
    environment = environments()[backend]
    started = Session(driver or environment.driver, environment.python)
    atexit.register(started.close)
    return started


def run_on(backend, model, samples, driver=None, timeout=None):
    outputs = [declared.name for declared in model.graph.output]
    # MXNet's importer copies the weights once for each node.
    timeout = timeout or 120 + len(model.graph.node) * model.ByteSize() // 10**8
    return session(backend, driver).run(model.SerializeToString(), samples, outputs, timeout)


class Imprecision(str):
    """A difference that is more than rounding explains, but within `tolerance.ceiling`. Tests fail on it."""


def backend_fault(backend, model, samples, expected, driver=None, timeout=None, result=None):
    """How the backend fails or is wrong on the model. Empty if it is right."""
    outcome = run_on(backend, model, samples, driver, timeout)
    return outcome.failure or difference(expected, outcome.outputs, backend, result)


def difference(expected, actual, backend=None, result=None):
    """How two lists of outputs per sample differ. Without a backend, dtypes and shapes must be exact.

    Floats may differ by rounding, and by the stated bounds of the rules that made `result`. Where `expected`
    is a plain list, its model is unknown, and there is room for the rounding of one op only.
    """
    factor = tolerance.BACKEND_FACTOR if backend else 1
    errors = tolerance.stated_errors(result)
    approximation = functools.cache(lambda: expected.approximation_room(errors))

    def rooms(sample, position, want):
        """Ever wider, since the wider ones take many runs to find."""
        room = factor * tolerance.rounding(want.dtype) * np.abs(want.astype(np.float64))
        yield room
        if isinstance(expected, Outputs):
            room = np.maximum(room, factor * expected.rounding_room[sample][position]) + expected.last_digit
            yield room
            if errors:
                yield room + approximation()[sample][position]

    worst = ""
    for sample, (wanted, found) in enumerate(zip(expected, actual, strict=True)):
        if len(wanted) != len(found):
            return f"{len(found)} outputs in place of {len(wanted)}"
        for position, (want, got) in enumerate(zip(wanted, found, strict=True)):
            want, got = np.asarray(want), np.asarray(got)
            if fault := _array_difference(want, got, backend, rooms(sample, position, want)):
                if not isinstance(fault, Imprecision):
                    return f"output {position}: {fault}"
                worst = worst or Imprecision(f"output {position}: {fault}")
    return worst


def _array_difference(want, got, backend, rooms):
    lowest_rank = LOWEST_RANK.get((backend or "").partition("@")[0], 0)
    if want.ndim < lowest_rank and got.ndim == lowest_rank and got.size == want.size:
        got = got.reshape(want.shape)
    if want.shape != got.shape:
        return f"shape {got.shape} in place of {want.shape}"
    if want.dtype != got.dtype and not lowest_rank:
        return f"{got.dtype} in place of {want.dtype}"
    if not tolerance.is_float(want):
        return "" if np.array_equal(want, got) else f"{got.ravel()[:8]} in place of {want.ravel()[:8]}"
    ceiling = tolerance.ceiling(want)
    if backend in COMPUTING_IN_HALVES:
        rooms = [ceiling := tolerance.half_ceiling(want)]
    # Runtimes are free to flush denormal numbers to zero.
    denormal = (
        np.finfo(np.float16).smallest_subnormal if want.dtype == np.float16 else np.finfo(np.float32).tiny
    )
    want, got = want.astype(np.float64), got.astype(np.float64)
    with np.errstate(invalid="ignore"):
        distance = np.where(np.isfinite(want), np.abs(got - want), np.nan)
    same = (got == want) | (np.isnan(got) & np.isnan(want))
    for room in rooms:
        room = np.asarray(np.minimum(room, ceiling) + float(denormal))
        if not (far := ~(same | (distance <= room))).any():
            return ""
    fault = f"{got[far][:4]} in place of {want[far][:4]}, with room for {room[far][:4]} ({far.sum()} of {far.size})"
    return Imprecision(fault) if (same | (distance <= ceiling)).all() else fault


def all_nan_outputs(expected):
    """The positions of the outputs that hold nothing but NaN in every sample, and so prove nothing."""
    return [
        position
        for position, arrays in enumerate(zip(*expected, strict=True))
        if all(tolerance.is_float(each) and np.isnan(each).all() for each in arrays)
        and any(map(np.size, arrays))
    ]
