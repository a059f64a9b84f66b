"""One try at making a loaded model legal, up to the last scan of what would be written."""

from __future__ import annotations

from dataclasses import dataclass

from legalize._errors import InvalidModelError, VerificationError
from legalize.analysis.inference import infer_graph
from legalize.io.document import Document
from legalize.ir.exporting import export_model
from legalize.ir.faults import SHAPE, Fault
from legalize.ir.graph import Model
from legalize.ir.loading import load
from legalize.rewrite.cleaning import clean_up
from legalize.rewrite.halves import widen_halves
from legalize.rewrite.header import choose_header
from legalize.rewrite.manager import PassManager
from legalize.rewrite.sharing import share_constants
from legalize.targets.legality import all_faults

_SCANS = 3


@dataclass(frozen=True)
class Written:
    document: Document
    model: Model
    """The document, loaded afresh."""
    complaint: str = ""
    """What ONNX's checker objects to, if it was asked."""


@dataclass(frozen=True)
class Stuck:
    faults: list[Fault]
    """Those left in the manager's model."""


def attempt(manager: PassManager, checked: bool = False) -> Written | Stuck:
    model, target = manager.model, manager.target
    widen_halves(model, target)
    choose_header(model, target)
    model.keeps_value_info = any(each.feature == SHAPE for each in target.model_limits)
    for scan in range(_SCANS):
        if faults := manager.run():
            return Stuck(faults)
        if not scan:  # or it might clear away again what a later scan called for
            clean_up(model, target)
        share_constants(model, target)
        document = export_model(model)
        # Now, while one graph less is in memory.
        complaint = document.checker_complaint() if checked else ""
        # The last scan starts from the written model alone, as a second run or `check` would.
        try:
            written = load(document)
        except InvalidModelError as error:
            raise VerificationError(f"the result is not a valid model: {error}") from error
        if not (faults := all_faults(written, target)):
            return Written(document, written, complaint)
        infer_graph(model.graph)  # the manager knew more than the new nodes show, so let it see what they do
    twins = {node.label: node for node in model.graph.walk()}
    return Stuck([each._replace(node=each.node and twins.get(each.node.label)) for each in faults])
