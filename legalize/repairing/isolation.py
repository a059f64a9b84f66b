"""From a model that goes wrong to a piece of it from which nothing more can be taken."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from legalize.backends.bisection import Trial, first_wrong_piece, trace
from legalize.backends.pieces import Cutter, Piece
from legalize.backends.trials import Symptom, is_serializable
from legalize.ir.exporting import export_model
from legalize.ir.graph import Node, Value
from legalize.ir.loading import load
from legalize.repairing.laboratory import Evidence

_Item = TypeVar("_Item")
_MOST_TRIES = 32
"""Errors that add up over a long chain have no small piece, and it takes a run for each node to see that."""


def isolate(evidence: Evidence, trial: Trial, most_tries: int = _MOST_TRIES) -> Evidence:
    """If no part goes wrong, it is the model itself, as a piece that lists no nodes."""
    document = evidence.piece.document
    # Pieces are cut from the file's own nodes, so calls of functions must be written out first.
    flat = export_model(load(document)) if document.skeleton.functions else document
    model = load(flat)
    arrays, stuck = trace(model, evidence.piece.case.feeds)
    cutter = Cutter(flat, model, arrays)

    def recurrence(piece: Piece) -> Symptom | None:
        return symptom if evidence.recurs_in(symptom := trial(piece)) else None

    # A piece has inputs and outputs that the model lacks, and may go wrong for that reason alone.
    if suspect := first_wrong_piece(cutter, stuck, recurrence) or first_wrong_piece(cutter, stuck, trial):
        return _shrunk(Evidence(suspect.piece, suspect.symptom), cutter, trial, most_tries)
    return Evidence(Piece(document, evidence.piece.case, ()), evidence.symptom)


def _shrunk(evidence: Evidence, cutter: Cutter, trial: Trial, most_tries: int) -> Evidence:
    """Bisection keeps every node between the two ends of a fault, and may return more tensors than it takes."""
    smallest, tries = evidence, 0

    def goes_wrong(nodes: Sequence[Node], returned: Sequence[Value]) -> bool:
        nonlocal smallest, tries
        tries += 1
        if tries > most_tries or not (outputs := _outputs(nodes, returned)):
            return False
        # Many backends cannot run a model without inputs, whatever its nodes.
        if (piece := cutter.select(nodes, outputs)).nodes != list(nodes) or not (
            piece.can_be_fed and piece.case.feeds
        ):
            return False
        if evidence.recurs_in(symptom := trial(piece)) and symptom:
            smallest = Evidence(piece, symptom)
        return smallest.piece is piece

    names = {each.name for each in evidence.piece.document.skeleton.graph.output}
    returned = [value for node in evidence.piece.nodes for value in node.outputs if value.name in names]
    nodes = _fewest(evidence.piece.nodes, lambda kept: goes_wrong(kept, returned))
    inner = [value for value in returned if value.producer in nodes and set(value.users) & set(nodes)]
    last = [value for value in returned if value not in inner]
    _fewest(inner, lambda kept: goes_wrong(nodes, [*kept, *last]))
    return smallest


def _outputs(nodes: Sequence[Node], returned: Sequence[Value]) -> list[Value]:
    """Those that were returned, and the results of each node that has lost its readers."""
    outputs = []
    for node in nodes:
        own = [value for value in node.outputs if value in returned]
        if not own and not any(user in nodes for value in node.outputs for user in value.users):
            own = [value for value in node.outputs if value.uses and is_serializable(value)]
        outputs += own
    return outputs


def _fewest(items: Sequence[_Item], suffice: Callable[[Sequence[_Item]], bool]) -> Sequence[_Item]:
    """Delta debugging: leave out ever shorter runs, for as long as the rest suffices."""
    length = len(items)
    while length:
        length, start = (length + 1) // 2, 0
        while start < len(items):
            if suffice(rest := [*items[:start], *items[start + length :]]):
                items = rest
            else:
                start += length
        length -= length == 1
    return items
