"""What `legalize` returns."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import onnx

from legalize._errors import LegalizeError
from legalize._report import Report
from legalize.io import saving
from legalize.io.document import Document
from legalize.io.graphsurgeon import Graph, graph_of
from legalize.io.reading import read
from legalize.targets.target import Target


class Result:
    """A legal model. Weights are read from the input file when needed, so do not edit that file meanwhile."""

    def __init__(
        self, document: Document, report: Report, target: Target, rest: Document | None = None
    ) -> None:
        self._document, self._report, self._target, self._rest = document, report, target, rest
        self.report = self._report_when_saved(external_data=False)

    @cached_property
    def model(self) -> onnx.ModelProto:
        """A new proto with all weights in it. `save` does without, and so needs far less memory."""
        return self._document.to_proto()

    @cached_property
    def graph(self) -> Graph:
        """The result as a graphsurgeon `Graph` of its own. Edits to it reach neither `model` nor `save`."""
        return graph_of(self._document.to_proto())

    @cached_property
    def rest(self) -> onnx.ModelProto | None:
        """With `split`, what follows `model`. It gives the original's outputs, on a full runtime."""
        return self._rest.to_proto() if self._rest else None

    def save(self, path: str | os.PathLike[str], *, external_data: bool = False) -> None:
        """Write the model, with any changes made to `model`. If that fails, an existing file stays whole.

        Weights go into a data file beside it on request, and above 2 GB. If the target cannot load that,
        `report` says so afterwards.
        """
        if not isinstance(path, str | os.PathLike):
            raise LegalizeError(f"expected a path to save to, not {type(path).__name__}")
        document = self._document
        if "model" in self.__dict__:
            edited = read(self.model)
            document = replace(document, skeleton=edited.skeleton, weights=edited.weights)
        saving.save(document, Path(path), external_data)
        self.report = self._report_when_saved(external_data)

    def __repr__(self) -> str:
        outcome = self.report.verdict if self.report.changed else "unchanged"
        return f"<legalize.Result for {self.report.target}: {outcome}>"

    def _report_when_saved(self, external_data: bool) -> Report:
        """Whether a backend can load the result also depends on where its weights are."""
        report, fits = self._report, self._document.fits_one_file
        if fits and not external_data:
            return report
        if not saving.separable_weights(self._document):
            caveat = "no initializer is large enough for an external data file, so none is written"
        elif not self._target.external_data:
            remedy = "save it as one file" if fits else "ONNX needs one above 2 GB"
            caveat = f"the weights are in an external data file, which {report.target} cannot load; {remedy}"
            report = replace(report, confirmed_on=())
        elif not fits:
            caveat = (
                "the weights are in an external data file, since they exceed 2 GB; "
                "a backend that copies a model into one protobuf message, as Caffe2 does, cannot load it"
            )
        else:
            return report
        return replace(report, caveats=[*report.caveats, caveat])
