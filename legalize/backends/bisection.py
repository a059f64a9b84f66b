"""Finding the first node that a backend gets wrong, in a logarithmic number of runs.

One binary search finds the shortest beginning of the model that goes wrong. A second drops nodes from its
front, with the executor's results in their place, for as long as it still does.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

from legalize._errors import InvalidModelError, Violation
from legalize.backends.pieces import Cutter, Piece, results_of
from legalize.backends.trials import Backend, Symptom, is_serializable
from legalize.executor.interpreter import ExecutionError, NotRunnableError
from legalize.io.document import Document
from legalize.ir.faults import OPSET, Fault, Feature
from legalize.ir.graph import Model, Node, Value
from legalize.ir.loading import load
from legalize.ir.programs import freeze
from legalize.rewrite.refusal import violation
from legalize.targets.legality import IR_VERSION, all_faults, header_faults
from legalize.targets.target import Target
from legalize.verification.comparison import Tolerance
from legalize.verification.running import BoundedInterpreter, is_unpredictable
from legalize.verification.samples import Recipe

Trial = Callable[[Piece], Symptom | None]


class Suspect(NamedTuple):
    node: Node
    piece: Piece
    symptom: Symptom


@dataclass(frozen=True)
class Finding:
    backend: str
    op: str
    """Empty if the fault lies in the file, and no node has it."""
    node: str
    symptom: Symptom
    together_with: Sequence[str]
    """The other nodes without which it does not go wrong."""
    limits: Sequence[Violation]
    runs: int
    piece: Piece
    """The smallest model that was seen to go wrong."""


class Search:
    def __init__(self, document: Document, backend: Backend, target: Target, tolerance: Tolerance) -> None:
        """The document has no local functions, so that its nodes are those of the loaded model."""
        self._document, self._model = document, load(document)
        self._backend, self._target, self._tolerance = backend, target, tolerance

    def locate(self, symptom: Symptom) -> Finding:
        """Where the symptom of the whole model comes from."""
        arrays, last = trace(self._model, symptom.case.feeds)
        cutter = Cutter(self._document, self._model, arrays)
        if not symptom.output and (refusal := self._try(header := cutter.header_alone())):
            return self._finding(None, header, refusal)
        if suspect := first_wrong_piece(cutter, last, self._try):
            return self._finding(*suspect)
        if last is not None:
            symptom = replace(symptom, detail=f"{symptom.detail} (the executor cannot follow past {last})")
        return self._finding(None, Piece(self._document, symptom.case, ()), symptom)

    def _try(self, piece: Piece) -> Symptom | None:
        outcome = self._backend.trial(piece.document, [piece.case], self._tolerance)
        return outcome if isinstance(outcome, Symptom) else None

    def _finding(self, node: Node | None, piece: Piece, symptom: Symptom) -> Finding:
        return Finding(
            backend=self._backend.name,
            op=node.op if node else "",
            node=node.label if node else "",
            symptom=symptom,
            together_with=[str(each) for each in piece.nodes if each is not node],
            limits=self._known_limits(piece),
            runs=self._backend.runs,
            piece=piece,
        )

    def _known_limits(self, piece: Piece) -> list[Violation]:
        """Those of the piece's nodes, or else those of the file that holds them."""
        faults = [
            f
            for f in all_faults(self._model, self._target)
            if f.node in piece.nodes and (f.limit or not f.concerns(OPSET))
        ]
        if not faults:
            with suppress(InvalidModelError):
                model = load(piece.document)
                faults = [*header_faults(model, self._target), *all_faults(model, self._target)]
                faults += [
                    Fault(Feature("invalid"), f"the file needs a repair: {each}") for each in model.repairs
                ]
        if piece.nodes:  # the backend has read this header
            faults = [each for each in faults if not each.concerns(IR_VERSION)]
        return list({(each.code, each.reason): violation(each) for each in faults}.values())


def first_wrong_piece(cutter: Cutter, stuck: Node | None, trial: Trial) -> Suspect | None:
    """`stuck` is the node past which the executor cannot follow."""
    reach = cutter.nodes.index(stuck) + 1 if stuck in cutter.nodes else len(cutter.nodes)
    return _bisect(cutter, reach, cutter.all_results, trial) or _bisect(
        cutter, reach, cutter.open_results, trial
    )


def _bisect(
    cutter: Cutter, reach: int, results: Callable[[int], list[Value]], trial: Trial
) -> Suspect | None:
    ends = [end for end in range(1, reach + 1) if results_of(cutter.nodes[end - 1])]

    @cache
    def beginning(end: int) -> Symptom | None:
        return trial(cutter.cut(0, end, results(end)))

    first = bisect_left(ends, True, key=lambda end: beginning(end) is not None)
    if first == len(ends):
        return None
    end = ends[first]

    @cache
    def from_node(start: int) -> Symptom | None:
        piece = cutter.cut(start, end, results_of(cutter.nodes[end - 1]))
        return trial(piece) if piece.can_be_fed else None

    culprit = cutter.nodes[end - 1]
    ancestors = set(cutter.cut(0, end, results_of(culprit)).nodes)
    starts = [start for start in reversed(range(end)) if cutter.nodes[start] in ancestors]
    # Most nodes go wrong on their own.
    kept = 0 if from_node(starts[0]) else bisect_left(starts, True, key=lambda s: from_node(s) is not None)
    if kept == len(starts):  # it takes a node on another branch, such as one of the same name
        piece, symptom = cutter.cut(0, end, results(end)), beginning(end)
    else:
        piece, symptom = cutter.cut(starts[kept], end, results_of(culprit)), from_node(starts[kept])
        if not results_of(earliest := piece.nodes[0]):  # its own outputs were never looked at
            culprit = earliest
    assert symptom is not None
    return Suspect(culprit, piece, symptom)


def trace(model: Model, feeds: Mapping[str, Any]) -> tuple[dict[str, Any], Node | None]:
    """The executor's results by name, and the node at which it had to stop, if any."""
    values = {value: feeds[value.name] for value in model.graph.inputs}
    interpreter, stuck = BoundedInterpreter(Recipe({})), None
    for instruction in freeze(model.graph).instructions:
        try:
            if is_unpredictable(instruction.source):
                raise NotRunnableError("no two runs agree")
            results = interpreter.execute(instruction, values)
        except ExecutionError:
            stuck = instruction.source
            break
        values |= {value: result for value, result in zip(instruction.outputs, results, strict=True) if value}
    return {value.name: array for value, array in values.items() if is_serializable(value)}, stuck
