"""The arguments and options that several commands share."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from legalize._backports import StrEnum
from legalize._errors import LegalizeError

_NEITHER_SIZE_NOR_NAME = re.compile(r"|[-+.\d][-+.x \d]+|<.*>")
"""Nothing, a number such as -1 or 1.5, sizes without commas, or a placeholder from a refusal's hint."""


class Verify(StrEnum):
    PASSES = "passes"
    FULL = "full"
    OFF = "off"


Model = Annotated[Path, Argument(metavar="MODEL", help="An ONNX file.", readable=False)]
_TARGET = Option(
    "--target",
    "-t",
    metavar="TARGET",
    help="Such as caffe2, mxnet@1.4, opset@11 or my_npu.toml. See `legalize targets`.",
)
Targets = Annotated[list[str], _TARGET]
OptionalTargets = Annotated[list[str] | None, _TARGET]
InputShapes = Annotated[
    list[str] | None,
    Option("--input-shape", metavar="NAME:SIZES", help="Pin an input, as in x:1,3,224,224. Repeatable."),
]
InputValues = Annotated[
    list[str] | None,
    Option(
        "--input-value",
        metavar="NAME=VALUE",
        help="Make an input a constant: a number, a JSON list or an .npy file. Repeatable.",
    ),
]
EndAt = Annotated[
    list[str] | None,
    Option(metavar="TENSOR", help="Make this tensor an output, in place of the model's. Repeatable."),
]
LiftScalars = Annotated[
    bool, Option("--lift-scalars", help="Give inputs and outputs of rank 0 the shape [1].")
]
RandomAsInput = Annotated[bool, Option("--random-as-input", help="Make each random draw a new input.")]
AssumeFinite = Annotated[
    bool, Option("--assume-finite", help="Vouch that no NaN arises, so that guards against it may go.")
]
Inputs = Annotated[
    Path | None,
    Option(metavar="PATH", help="Use real inputs too: an .npz file or a test_data_set folder."),
]
Rtol = Annotated[float | None, Option(metavar="X", help="Relative tolerance.")]
Atol = Annotated[float, Option(metavar="X", help="Absolute tolerance.", show_default=False)]
Seed = Annotated[int, Option(metavar="N", help="Seed of the sampled inputs.", show_default=False)]
BackendPython = Annotated[
    str | None, Option(metavar="PATH", help="Run on the backend that this interpreter has installed.")
]
Driver = Annotated[
    str | None,
    Option(
        metavar="NAME|FILE.py", help="How to run a model: a built-in driver, or a file with run(path, feeds)."
    ),
]
Verbose = Annotated[bool, Option("--verbose", "-v", help="List every rule and node.")]


def one_target(targets: Sequence[str]) -> str:
    """Letting the last one win would pass for a model that is right on all of them."""
    if len(set(targets)) > 1:
        raise LegalizeError(
            f"give one --target, not {' and '.join(targets)}. "
            f"For a model that is right on each, give --target {','.join(targets)}"
        )
    return targets[0]


def file_to_write(text: str) -> Path:
    """Path would turn `out/` into the name of a file."""
    if text == "-":
        raise LegalizeError("cannot write to standard output: name a file")
    if text.endswith(("/", os.sep)):
        raise LegalizeError(f"cannot write {text}: name a file, not a folder")
    return Path(text)


def shapes(flags: Iterable[str] | None) -> dict[str, list[int | str]]:
    """A name may hold colons, as in `input:0`, so the sizes are what follows the last one."""
    pinned: dict[str, list[int | str]] = {}
    for flag in flags or ():
        name, _, sizes = flag.rpartition(":")
        words = [word.strip() for word in sizes.strip("[]() ").removesuffix(",").split(",")] if sizes else []
        if not name or any(not word.isdecimal() and _NEITHER_SIZE_NOR_NAME.fullmatch(word) for word in words):
            raise LegalizeError(
                f"--input-shape {flag}: write NAME:SIZES in whole numbers, as in x:1,3,224,224"
            )
        shape: list[int | str] = [int(word) if re.fullmatch(r"\d{1,19}", word) else word for word in words]
        # A refusal's flag may fill in what an earlier one left symbolic.
        earlier = pinned.get(name, shape)
        clashes = (isinstance(a, int) and a != b for a, b in zip(earlier, shape, strict=False))
        if len(earlier) != len(shape) or any(clashes):
            raise LegalizeError(f"--input-shape gives two shapes for '{name}'")
        pinned[name] = shape
    return pinned


def cuts(
    input_value: Iterable[str] | None,
    end_at: Sequence[str] | None,
    lift_scalars: bool,
    random_as_input: bool,
    assume_finite: bool,
) -> dict[str, Any]:
    """The keywords for the cuts that the main job and `check` share."""
    return {
        "input_values": _values(input_value),
        "end_at": end_at or (),
        "lift_scalars": lift_scalars,
        "random_as_input": random_as_input,
        "assume_finite": assume_finite,
    }


def _values(flags: Iterable[str] | None) -> dict[str, Any]:
    given: dict[str, Any] = {}
    for flag in flags or ():
        name, _, text = flag.partition("=")
        value = Path(text) if text.lower().endswith(".npy") else _parsed(text)
        if not name or value is None:
            raise LegalizeError(
                f"--input-value {flag}: write NAME=VALUE with a number, a JSON list or an .npy file, as in sr=16000"
            )
        if given.setdefault(name, value) is not value and given[name] != value:
            raise LegalizeError(f"--input-value gives two values for '{name}'")
    return given


def _parsed(text: str) -> Any:
    """None unless it is JSON for a number, a truth value, a string or a list. Numbers may be as loose as `.5`."""
    import json

    for parse in (json.loads, int, float):
        with suppress(ValueError, RecursionError):
            return None if isinstance(value := parse(text), dict) else value
    return None


def sampling(
    flags: Iterable[str] | None, inputs: Path | None, rtol: float | None, atol: float, seed: int
) -> dict[str, Any]:
    """The keywords that say how to draw inputs and compare outputs."""
    keywords = {"input_shapes": shapes(flags), "inputs": inputs, "atol": atol, "seed": seed}
    return keywords if rtol is None else keywords | {"rtol": rtol}
