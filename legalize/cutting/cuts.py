"""What the user allows to change in a model's interface or meaning."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from legalize._errors import LegalizeError
from legalize.ir.declarations import InputShapes

REST_FILE = "rest.onnx"
"""The name that advice gives to the second part."""


@dataclass(frozen=True)
class Cuts:
    """Each field is the keyword of that name in `legalize.legalize`."""

    input_shapes: InputShapes = field(default_factory=dict)
    input_values: Mapping[str, Any] = field(default_factory=dict)
    end_at: Sequence[str] = ()
    lift_scalars: bool = False
    random_as_input: bool = False
    assume_finite: bool = False
    split: bool = False

    @classmethod
    def checked(
        cls,
        input_shapes: InputShapes | None,
        input_values: Mapping[str, Any] | None = None,
        end_at: Iterable[str] | str | None = None,
        **switches: bool,
    ) -> Cuts:
        """From the user's arguments. Raises LegalizeError."""
        if not isinstance(input_shapes, Mapping | None):
            raise LegalizeError(f"input_shapes must map names to shapes, not {input_shapes!r}")
        if not isinstance(input_values, Mapping | None):
            raise LegalizeError(f"input_values must map names to values, not {input_values!r}")
        end_at = () if end_at is None else end_at
        names = list(end_at) if isinstance(end_at, Iterable) and not isinstance(end_at, str) else [end_at]
        if not all(isinstance(name, str) for name in names):
            raise LegalizeError(f"end_at must list the names of tensors, not {end_at!r}")
        for name, switch in switches.items():
            if switch not in (True, False):
                raise LegalizeError(f"{name} must be True or False, not {switch!r}")
        return cls(input_shapes or {}, input_values or {}, list(dict.fromkeys(names)), **switches)

    def beyond(self, earlier: Cuts) -> dict[str, Any]:
        """The keywords in which these differ from earlier ones, which they extend."""
        own = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: content for name, content in own.items() if content is not getattr(earlier, name)}

    def flags_beyond(self, earlier: Cuts) -> list[str]:
        """The same, as words to add to a command line."""
        words = []
        for name, shape in self.input_shapes.items():
            if shape is not earlier.input_shapes.get(name):
                words += ["--input-shape", f"{name}:{','.join(map(str, shape))}"]
        for name, value in self.input_values.items():
            if name not in earlier.input_values:
                words += [
                    "--input-value",
                    f"{name}={json.dumps(np.asarray(value).tolist(), separators=(',', ':'))}",
                ]
        words += [f"--{name.replace('_', '-')}" for name, on in self.beyond(earlier).items() if on is True]
        return words + [REST_FILE] * (self.split and not earlier.split)
