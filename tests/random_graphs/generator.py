"""Random valid models over ops, ranks, dtypes, attributes, opsets, symbolic sizes, shared constants and names."""

import numpy as np
import onnx

from legalize.probing.networks.growing import SYMBOLS, GrowingGraph
from legalize.probing.probes import Unfit
from tests import harness, tolerance
from tests.random_graphs.proposals import PROPOSALS

_OPSETS = (7, 8, 9, 9, 10, 11, 11, 12, 13, 13, 14, 15, 16, 17, 17, 18, 18, 19, 20, 20, 21, 22, 23)
_COMMON_OPS = (
    "Add",
    "Mul",
    "Sub",
    "MatMul",
    "Conv",
    "Reshape",
    "Transpose",
    "Gather",
    "Slice",
    "Concat",
    "Where",
    "Cast",
)
_PROPOSALS_PER_GRAPH = 30


class CheckedGraph(GrowingGraph):
    """It only keeps what ONNX Runtime accepts."""

    def run(self, model, samples):
        try:
            return harness.run_in_onnxruntime(model, samples)
        except Exception as error:
            raise Unfit from error


def grow(random, ops=None, most_nodes=7):
    """A graph of random nodes. Every other one is of `ops`, if they are given."""
    graph = CheckedGraph(random, random.choice(_OPSETS))
    shape = [
        random.choice([1, 2, 3, 4, 4, 5, 6])
        for _ in range(random.choice([0, 1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 5]))
    ]
    if shape and random.random() < 0.45:
        shape[0] = SYMBOLS["batch"]
        for symbol in ("length", "width"):
            if len(shape) > 1 and random.random() < 0.25:
                shape[random.randrange(1, len(shape))] = SYMBOLS[symbol]
    graph.input(shape, random.choice(["float32"] * 12 + ["int64", "int64", "int32", "bool"]))
    wanted = random.randint(2, most_nodes)
    for _ in range(_PROPOSALS_PER_GRAPH):
        if len(graph.nodes) >= wanted:
            break
        op = random.choice(ops if ops and random.random() < 0.6 else [*PROPOSALS, *_COMMON_OPS * 3])
        graph.attempt(PROPOSALS[op], op)
    return graph


def model_of(graph, outputs):
    """The model, its samples and ONNX Runtime's results. None if it is no fair test."""
    if not outputs:
        return None
    model, samples = graph.finish(outputs)
    try:
        onnx.checker.check_model(model, full_check=True)
        expected = harness.run_in_onnxruntime(model, samples)
    except Exception:
        return None  # ONNX's inference and ONNX Runtime disagree about it
    return (
        (model, samples, expected)
        if samples[0] and _is_well_conditioned(graph, model, samples, expected)
        else None
    )


def _is_well_conditioned(graph, model, samples, expected):
    """Whether rounding cannot decide the outcome, as it does for `Floor(ReduceSum(Softmax(x)))`.

    Each float result is scaled by a factor that is 1 within a few parts in a million.
    """
    floats = {each.name: each for each in graph.tensors if each.dtype == np.float32}
    for node in model.graph.node:
        # Over one element, ONNX Runtime's result is the bias plus its own rounding error over sqrt(epsilon).
        x = floats.get(node.input[0]) if node.op_type == "InstanceNormalization" else None
        if x and any(array[0, 0].size == 1 for array in x.arrays):
            return False
    for sign in (1, -1):
        shaken = onnx.ModelProto()
        shaken.CopyFrom(model)
        del shaken.graph.node[:]
        for number, node in enumerate(model.graph.node):
            copy = shaken.graph.node.add()
            copy.CopyFrom(node)
            if (name := node.output[0]) in floats and node.op_type not in tolerance.EXACT_OPS:
                copy.output[0] = f"{name} unshaken"
                shape = [size if isinstance(size, int) else 1 for size in floats[name].shape]
                factor = 1 + sign * 3e-6 * np.random.default_rng(number).uniform(0.3, 1, shape)
                shaken.graph.initializer.append(
                    onnx.numpy_helper.from_array(np.asarray(factor, "float32"), f"{name} factor")
                )
                shaken.graph.node.append(
                    onnx.helper.make_node("Mul", [copy.output[0], f"{name} factor"], [name])
                )
        try:
            actual = harness.run_in_onnxruntime(shaken, samples)
        except Exception:
            return False
        if not all(all(map(_is_near, *pair)) for pair in zip(expected, actual, strict=True)):
            return False
    return True


def _is_near(want, got):
    if want.shape != got.shape or not tolerance.is_float(want):
        return np.array_equal(want, got)
    return (np.abs(got.astype(np.float64) - want) <= tolerance.ceiling(want)).all()
