"""What `legalize` returns."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path

import onnx

from legalize._report import Report
from legalize.graph import saving
from legalize.graph.document import Document
from legalize.graph.reading import read


class Result:
    """A legal model. Weights are read from the input file when needed, so do not edit that file meanwhile."""

    def __init__(self, document: Document, report: Report) -> None:
        self._document = document
        self.report = report

    @cached_property
    def model(self) -> onnx.ModelProto:
        """A new proto with all weights in it. `save` does without, and so needs far less memory."""
        return self._document.to_proto()

    def save(self, path: str | os.PathLike[str], *, external_data: bool = False) -> None:
        """Write the model, with any changes made to `model`. If that fails, an existing file stays whole.

        Weights go into a data file beside it on request, and above 2 GB.
        """
        document = self._document
        if "model" in self.__dict__:
            edited = read(self.model)
            document = Document(edited.skeleton, edited.weights, document.model_file, document.data_files)
        saving.save(document, Path(path), external_data)
