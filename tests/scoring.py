"""Legalizing models, running them on the real backends, and judging the outcomes."""

from dataclasses import dataclass

import onnx
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NotInOnnxRuntime

import legalize
from legalize.targets.catalog import find_target
from tests import harness

RIGHT, REFUSED, FALSE_SUCCESS, ERROR = "right", "refused", "FALSE SUCCESS", "ERROR"
IMPRECISE = "imprecise"
OUTCOMES = (RIGHT, IMPRECISE, REFUSED, FALSE_SUCCESS, ERROR)
"""From best to worst."""


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    samples: list
    expected: list

    def __post_init__(self):
        if not isinstance(self.expected, harness.Outputs):
            self.expected = harness.Outputs(self.expected, self.model, self.samples)


def score(case, target, backends=None, **options):
    """For each of the target's backends, the outcome and what there is to say about it."""
    backends = (find_target(target).backends if backends is None else backends) or ("onnxruntime",)
    try:
        result = legalize.legalize(case.model, target, **options)
    except legalize.UnsupportedError as error:
        return dict.fromkeys(backends, (REFUSED, str(error.violations[0])))
    except Exception as error:
        return dict.fromkeys(backends, (ERROR, f"{type(error).__name__}: {error}"))
    return judge(case, result, backends)


def judge(case, result, backends):
    in_runtime = _outcome(_fault_in_onnxruntime(case, result), "ONNX Runtime: ")

    def on(backend):
        if backend == "onnxruntime" or in_runtime[0] == FALSE_SUCCESS:
            return in_runtime
        own = _outcome(
            harness.backend_fault(backend, result.model, case.samples, case.expected, result=result)
        )
        return max(own, in_runtime, key=lambda each: OUTCOMES.index(each[0]))

    return {backend: on(backend) for backend in backends}


def _outcome(fault, place=""):
    if not fault:
        return RIGHT, ""
    return IMPRECISE if isinstance(fault, harness.Imprecision) else FALSE_SUCCESS, place + fault


def _fault_in_onnxruntime(case, result):
    if not result.report.changed:
        return ""
    try:
        actual = harness.run_in_onnxruntime(result.model, case.samples)
    except NotInOnnxRuntime as error:
        try:
            harness.run_in_onnxruntime(case.model, case.samples)
        except Exception:
            return ""  # it lacks a kernel for the original as well
        return str(error)
    except Exception as error:
        return str(error)
    return harness.difference(case.expected, actual, result=result)


def load_case(path):
    model = onnx.parser.parse_model(path.read_text())
    samples = harness.sample_inputs(model)
    try:
        expected = harness.run_in_onnxruntime(model, samples)
    except Exception:  # valid ONNX that ONNX Runtime rejects, such as a Clip with crossed bounds
        expected = [legalize.run(model, feeds) for feeds in samples]
    return Case(f"{path.parent.name}/{path.stem}", model, samples, expected)


def targets_of(path):
    """Those that the file's first line names."""
    return path.read_text().partition("\n")[0].removeprefix("# targets:").split()
