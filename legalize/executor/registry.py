"""Finding the kernel for an op version, and calling it with that version's defaults."""

from __future__ import annotations

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from legalize._schemas import signature
from legalize.executor import kernels

Array = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])

_registered: dict[str, dict[int, Callable[..., Any]]] = {}


def kernel(*ops: str, since: int = 1) -> Callable[[_Function], _Function]:
    """Register the function for each op (`name` or `domain::name`), from version `since` until the next registration.

    Inputs arrive by position (None if omitted) and attributes by keyword, so one parameter serves an
    argument that moved from an attribute to an input. A keyword parameter `outputs` receives the node's
    output count. Return an array, a list (an ONNX sequence) or a tuple of outputs. Never write to an input.
    Raise NotImplementedError for what is valid but not covered, and ValueError for what is invalid.
    """

    def register(function: _Function) -> _Function:
        for op in ops:
            _registered.setdefault(op, {})[since] = function
        return function

    return register


@dataclass(frozen=True)
class Kernel:
    function: Callable[..., Any]
    defaults: Mapping[str, Any]
    counts_outputs: bool

    def __call__(self, inputs: Sequence[Any], attributes: Mapping[str, Any], outputs: int) -> list[Any]:
        arguments = {**self.defaults, **attributes}
        if self.counts_outputs:
            arguments["outputs"] = outputs
        with np.errstate(all="ignore"):
            result = self.function(*inputs, **arguments)
        if type(result) is np.ndarray and outputs:
            return [result]
        results = result if isinstance(result, tuple) else (result,)
        # Arithmetic on rank 0 gives NumPy scalars.
        return [np.asarray(each) if isinstance(each, np.generic) else each for each in results[:outputs]]


@cache
def registered() -> Mapping[str, Mapping[int, Callable[..., Any]]]:
    for module in pkgutil.iter_modules(kernels.__path__):
        importlib.import_module(f"{kernels.__name__}.{module.name}")
    return _registered


@cache
def find_kernel(op: str, version: int, domain: str = "") -> Kernel | None:
    versions = registered().get(f"{domain}::{op}" if domain else op, {})
    since = max((each for each in versions if each <= version), default=None)
    schema = signature(op, version, domain)
    if since is None or schema is None:
        return None
    function = versions[since]
    return Kernel(function, schema.defaults, "outputs" in inspect.signature(function).parameters)
