"""What a backend demands of any model. Models of one plain node show it, whatever else is wrong with the user's."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import onnx

from legalize._schemas import DTYPES_BY_NAME, code_of, ir_version_of
from legalize.backends.bisection import Trial
from legalize.backends.pieces import Piece, symbolic_dims
from legalize.ir.graph import Model
from legalize.ir.loading import load
from legalize.repairing.hypotheses import known_limits
from legalize.repairing.laboratory import Evidence, Laboratory
from legalize.repairing.sketches import Operand, Sketch
from legalize.targets.entries import Table, dtype_names
from legalize.targets.target import Target
from legalize.verification.comparison import Tolerance

HALF_TOLERANCE = 0.03
"""What a network of ordinary depth is off by when it is computed in float16."""
_OLDEST_OPSET = 7
_SINGLE, _HALF = Tolerance(2**-17), Tolerance(2**-6)

_RANDOM = np.random.default_rng(0)
_IMAGE = Operand("x", _RANDOM.standard_normal((1, 4, 4, 4), np.float32))
_KERNEL = Operand("w", _RANDOM.standard_normal((4, 4, 1, 1), np.float32), is_stored=True)


def header_faults(model: Model, target: Target, trial: Trial) -> Iterator[tuple[Evidence, list[Table]]]:
    """Plain models under this one's header that go wrong, each with what may be the matter."""
    sketches = [_rectifier(model.proto), *[_convolution(model.proto)] * bool(model.initializers)]
    for sketch in sketches:
        if (piece := sketch.piece()) and (symptom := trial(piece)):
            yield Evidence(piece, symptom), [*known_limits(load(piece.document)), *_headers(model, target)]


def total_failure(model: Model, trial: Trial) -> Evidence | None:
    """Where not one plain model comes out right, the driver is broken, and a search could only go astray."""
    matrix = Operand("x", _IMAGE.array[0, 0])
    sketches = _rectifier(model.proto, matrix), _rectifier(model.proto), *_products(model.proto)
    found = []
    for piece in filter(None, (each.piece() for each in sketches)):
        if (symptom := trial(piece)) is None:
            return None
        found.append(Evidence(piece, symptom))
    return next(iter(found), None)


def _headers(model: Model, target: Target) -> Iterator[Table]:
    """The nearest first."""
    yield from ({"ir_version": each} for each in range(model.ir_version - 1, 2, -1))
    for opset in range(model.opset - 1, max(target.min_opset, _OLDEST_OPSET) - 1, -1):
        yield {"opset": opset, "ir_version": min(ir_version_of(opset), target.ir_version)}
    yield from ({"min_opset": each} for each in range(model.opset + 1, target.opset + 1))


def fixed_sizes(piece: Piece, model: Model, trial: Trial) -> Iterator[tuple[Evidence, Table]]:
    for value in model.graph.inputs:
        if dims := symbolic_dims(value.known_shape):
            x = Operand("x", np.ones(piece.case.feeds[value.name].shape, np.float32))
            fixed, loose = (_rectifier(model.proto, each).piece() for each in (x, replace(x, dims=dims)))
            if fixed and loose and (symptom := trial(loose)) and not trial(fixed):
                yield Evidence(loose, symptom), {"static_shapes": True}


def input_dtypes(model: Model, target: Target, trial: Trial) -> Iterator[tuple[Evidence, Table]]:
    """No rule changes an input, so this only makes a refusal plainer."""
    dtypes = (value.known_dtype for value in model.graph.inputs)
    for dtype in dict.fromkeys(
        each for each in dtypes if each is not None and each.kind in "biuf" and each != np.float32
    ):
        x = [Operand("x", np.ones(_IMAGE.array.shape, dtype))]
        readers: dict[str, Table] = {
            "Identity": {},
            "Transpose": {"perm": [0, 1, 3, 2]},
            "Cast": {"to": code_of(_IMAGE.array.dtype)},
        }
        pieces = [piece for op, own in readers.items() if (piece := Sketch(model.proto, op, x, own).piece())]
        rejections = [Evidence(piece, each) for piece in pieces if (each := trial(piece)) and not each.output]
        if pieces and len(rejections) == len(pieces):
            others = (target.input_dtypes or frozenset(DTYPES_BY_NAME.values())) - {dtype}
            yield rejections[0], dtype_names(others, "input_dtypes")


def half_precision(model: Model, laboratory: Laboratory) -> Iterator[tuple[Evidence, Table]]:
    """A product that is off by far more than float32 explains, and no more than 16 bits do."""
    for piece in filter(None, (each.piece() for each in _products(model.proto))):
        symptom = laboratory.symptom_of(piece, _SINGLE)
        if symptom and not laboratory.symptom_of(piece, _HALF):
            detail = f"it computes in 16 bits or so: in a plain {piece.nodes[0].op}, {symptom.detail}"
            yield Evidence(piece, replace(symptom, detail=detail)), {"tolerance": HALF_TOLERANCE}


def _rectifier(header: onnx.ModelProto, x: Operand = _IMAGE) -> Sketch:
    return Sketch(header, "Relu", [x], {})


def _products(header: onnx.ModelProto) -> list[Sketch]:
    return [Sketch(header, "Mul", [_IMAGE, replace(_IMAGE, name="z")], {}), _convolution(header)]


def _convolution(header: onnx.ModelProto) -> Sketch:
    spelled_out = {
        "kernel_shape": [1, 1],
        "strides": [1, 1],
        "dilations": [1, 1],
        "pads": [0] * 4,
        "group": 1,
    }
    return Sketch(header, "Conv", [_IMAGE, _KERNEL], spelled_out)
