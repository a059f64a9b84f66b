"""What a backend asks of a model as a whole: its opset, IR version and layout, and the precision of its arithmetic."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cache

from legalize._errors import LegalizeError
from legalize._schemas import Signature, ir_version_of
from legalize.probing.bench import HALF_PRECISION, WRONG_NUMBERS, Bench
from legalize.probing.climbing import Evidence
from legalize.probing.draft import Draft
from legalize.probing.forms import base_of, form_of, ladders_of, schema_of
from legalize.probing.probes import Header, Probe, side_by_side
from legalize.probing.sketch import PLAIN

OPSETS = range(7, 22)
"""Later ones add ops and dtypes for which there are rules, and no probes."""
HALF_TOLERANCE = 0.03

_LIKELIEST_OPSETS = (13, 11, 9, 17, 21, 7)
_STARTERS = ("Relu", "Conv", "Add", "MatMul", "Sigmoid", "Gemm", "Mul")
_WEIGHTED = ("Conv", "MatMul", "Gemm", "BatchNormalization")
_TELLING = (
    *(
        "Add",
        "Relu",
        "Reshape",
        "Transpose",
        "Concat",
        "Slice",
        "Split",
        "Pad",
        "Squeeze",
        "Unsqueeze",
        "Gather",
    ),
    *(
        "Cast",
        "Softmax",
        "ReduceMean",
        "ReduceSum",
        "ReduceMax",
        "MaxPool",
        "AveragePool",
        "Resize",
        "Upsample",
    ),
    *("Clip", "Where", "Equal", "Shape", "Identity", "Expand", "Erf", "Gemm", "BatchNormalization"),
)
"""The ops that most models and rewrites need, of those that have changed between opsets."""


class Survey:
    def __init__(self, bench: Bench, draft: Draft) -> None:
        self._bench, self._draft = bench, draft

    def header(self, ops: Collection[str]) -> Header:
        """That in which the ops are best probed. What is found on the way goes into the draft."""
        starter, header = self._first_success()
        header = self._with_layout(header)
        self._note_precision(header)
        pair = side_by_side([_plain(starter, header)] * 2)
        self._bench.takes_groups = not self._bench.failure(pair)
        header = replace(header, newest_ir=self._newest_ir(starter, header))
        readable = [each for each in OPSETS if self._reads(starter, replace(header, opset=each))]
        header = replace(header, opset=self._best_opset(header, readable, ops))
        lowest = next(each for each in readable if set(range(each, header.opset)) <= set(readable))
        self._draft.set(
            "opset", header.opset, "The newest opset in which the most of the common ops are right"
        )
        self._draft.set("min_opset", lowest)
        self._draft.set("rewrite_opset", header.opset)
        self._draft.set("ir_version", header.newest_ir)
        return header

    def _first_success(self) -> tuple[str, Header]:
        complaint = None
        for op in _STARTERS:
            for opset in _LIKELIEST_OPSETS:
                for header in (Header(opset), Header(opset, 3, lists_initializers=True)):
                    if not (failure := self._bench.failure(_plain(op, header), HALF_PRECISION)):
                        return op, header
                    if complaint is None:
                        error = LegalizeError(
                            f"{self._bench.backend.name} is right on no probe. On {op}: {failure}"
                        )
                        complaint = error._with_driver_traceback(self._bench.traceback)
        assert complaint is not None
        raise complaint

    def _with_layout(self, header: Header) -> Header:
        for op in _WEIGHTED:
            if not (failure := self._bench.failure(_plain(op, header), HALF_PRECISION)):
                break
            listing = replace(header, lists_initializers=True)
            if not self._bench.failure(_plain(op, listing), HALF_PRECISION):
                self._draft.add_limit("unlisted-initializer", (), failure)
                return listing
        if header.lists_initializers:
            self._draft.add_limit("unlisted-initializer", (), "it only reads IR version 3")
        return header

    def _note_precision(self, header: Header) -> None:
        for op in ("Add", "Mul", "Conv", "MatMul"):
            probe = _plain(op, header)
            if self._bench.failure(probe) == WRONG_NUMBERS and not self._bench.failure(probe, HALF_PRECISION):
                self._bench.tolerance = HALF_PRECISION
                self._draft.set("tolerance", HALF_TOLERANCE, f"{op} is only as precise as float16")
                return

    def _newest_ir(self, starter: str, header: Header) -> int:
        for version in range(ir_version_of(OPSETS[-1]), 3, -1):
            probe = _plain(starter, header)
            model = deepcopy(probe.model)
            model.ir_version = version
            if not self._bench.failure(replace(probe, model=model)):
                return version
        return 3

    def _reads(self, op: str, header: Header) -> bool:
        return not self._bench.failure(_plain(op, header), HALF_PRECISION)

    def _best_opset(self, header: Header, readable: Sequence[int], ops: Collection[str]) -> int:
        """Each version of an op is tried once, in the oldest opset that has it."""
        by_version: dict[Signature, Probe] = {}
        for opset in readable:
            for op in _TELLING:
                if op in ops and (schema := schema_of(op, opset)) and schema not in by_version:
                    by_version[schema] = _plain(op, replace(header, opset=opset))
        failures = self._bench.failures(list(by_version.values()))
        right = {schema for schema, failure in zip(by_version, failures, strict=True) if not failure}

        def merit(opset: int) -> tuple[int, int]:
            return len(
                {op.replace("Upsample", "Resize") for op in _TELLING if schema_of(op, opset) in right}
            ), opset

        return max(readable, key=merit)


@cache
def _plain(op: str, header: Header) -> Probe:
    """The op's base, at its easiest."""
    ladders = ladders_of(op, header.opset)
    easiest: dict[str, str | None] = {"values": PLAIN.name, "sizes": "batch of 1"}
    if op == "Resize" and header.opset < 11:
        easiest |= dict.fromkeys(("coordinate_transformation_mode", "nearest_mode"))
    form = form_of(op, header, base_of(ladders) | easiest)
    assert form is not None, op
    return form.probe


def oldest_version(
    bench: Bench, header: Header, evidence: Evidence, lowest_opset: int
) -> tuple[int, str] | None:
    """The oldest version of the op that is as good as the one that was climbed, and what fails in the one before.

    None if all are. A version that only differs in its dtypes is tried in the base form alone.
    """
    newer = schema_of(evidence.op, header.opset)
    assert newer is not None
    while newer.version > lowest_opset and (older := schema_of(evidence.op, newer.version - 1)):
        is_alike = (older.defaults, older.positions) == (newer.defaults, newer.positions)
        trials = (
            evidence.passes[:1]
            if is_alike
            else [each for each in evidence.passes if _is_structural(each.changes)]
        )
        in_older = replace(header, opset=max(older.version, lowest_opset))
        forms = [form for each in trials if (form := form_of(evidence.op, in_older, each.form.rungs))]
        failure = bench.failure(forms[0].probe) if forms else "not tried"
        if failure := failure or next(filter(None, bench.failures([each.probe for each in forms])), ""):
            return newer.version, f"version {older.version}: {failure}"
        newer = older
    return None


def _is_structural(changes: Collection[str]) -> bool:
    return len(changes) < 2 and not {"dtype", "values", "symbolic", "sizes"} & {*changes}
