"""ONNX's node conformance suite, as cases.

It takes the cases whose inputs and outputs are float32, int32, int64 or bool tensors, without the expanded,
random and training ones. Data inputs stay live, and parameters become initializers.
"""

import pickle
import warnings

import numpy as np
import onnx

from legalize.analysis.shape_rules import BROADCASTING_OPS
from legalize.backends.environments import cache_folder
from legalize.io.saving import write_file
from tests import harness, scoring

DTYPES = {np.dtype(name) for name in ("float32", "int32", "int64", "bool")}
RANDOM_OPS = ("Bernoulli", "Multinomial", "Random")

ALL_INPUTS_ARE_DATA = {*BROADCASTING_OPS, "MatMul", "Einsum", "Concat", "Scan", "SwiGLU", "GeGLU", "Pack"} - {
    "Pow"
}
DATA_INPUTS = {
    **dict.fromkeys(("Gather", "GatherElements", "GatherND", "GridSample", "RoiAlign", "Pow"), (0, 1)),
    **dict.fromkeys(("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss", "NonMaxSuppression"), (0, 1)),
    **dict.fromkeys(("Scatter", "ScatterElements", "ScatterND"), (0, 2)),
    **dict.fromkeys(("TensorScatter", "MaxUnpool"), (0, 1)),
    **dict.fromkeys(("Attention", "LinearAttention"), (0, 1, 2, 3, 4, 5)),
    **dict.fromkeys(
        ("ConstantOfShape", "Range", "HannWindow", "HammingWindow", "BlackmanWindow", "MelWeightMatrix"), ()
    ),
    "DeformConv": (0, 2, 4),
    "Loop": (2, 3, 4),
}
"""Positions of the data inputs. For any other op it is the first input."""


def is_data(name, graph):
    uses = [(node.op_type, list(node.input).index(name)) for node in graph.node if name in node.input]
    return not uses or any(
        op in ALL_INPUTS_ARE_DATA or position in DATA_INPUTS.get(op, (0,)) for op, position in uses
    )


def is_selected(test):
    inputs, outputs = test.data_sets[0]
    return (
        all(
            isinstance(each, np.ndarray | np.generic) and each.dtype in DTYPES for each in (*inputs, *outputs)
        )
        and all(
            each.type.HasField("tensor_type") for each in (*test.model.graph.input, *test.model.graph.output)
        )
        and "_expanded" not in test.name
        and "training" not in test.name
        and not any(
            node.op_type.startswith(RANDOM_OPS) or "training" in node.domain for node in test.model.graph.node
        )
    )


def freeze_parameters(test):
    model, (inputs, outputs), feeds = test.model, test.data_sets[0], {}
    for declared, array in zip(list(model.graph.input), inputs, strict=True):
        if is_data(declared.name, model.graph):
            feeds[declared.name] = np.asarray(array)
        else:
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), declared.name))
            if model.ir_version > 3:
                model.graph.input.remove(declared)
    return test.name, model, [feeds], [[np.asarray(each) for each in outputs]]


def _plain(test):
    test.data_sets = [
        tuple(
            [
                onnx.numpy_helper.to_array(each) if isinstance(each, onnx.TensorProto) else each
                for each in side
            ]
            for side in pair
        )
        for pair in test.data_sets
    ]
    return test


def _case(name, model, samples, expected):
    """Some of the suite's expected outputs were copied from a printout with four decimals."""
    floats = [each for each in expected[0] if each.dtype == np.float32]

    def have_decimals(count):
        return all(np.allclose(each, each.astype(float).round(count), rtol=1e-7, atol=0) for each in floats)

    last_digit = 1e-4 if have_decimals(4) and not have_decimals(3) else 0.0
    return scoring.Case(name, model, samples, harness.Outputs(expected, model, samples, last_digit))


def find_cases(wanted=lambda name: True):
    """Building the suite takes many seconds, so it is kept in the cache folder."""
    kept = cache_folder() / f"conformance-{onnx.__version__}.pickle"
    if not kept.exists():
        from onnx.backend.test.case.node import collect_testcases

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            suite = [
                freeze_parameters(test) for test in map(_plain, collect_testcases()) if is_selected(test)
            ]
        kept.parent.mkdir(parents=True, exist_ok=True)
        write_file(kept, [pickle.dumps(suite)])
    return [_case(*entry) for entry in pickle.loads(kept.read_bytes()) if wanted(entry[0])]
