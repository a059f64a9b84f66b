"""Reading the activation attributes of LSTM, GRU and RNN. The kernels and the rules share this."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

DEFAULT_ACTIVATIONS = {"LSTM": ["Sigmoid", "Tanh", "Tanh"], "GRU": ["Sigmoid", "Tanh"], "RNN": ["Tanh"]}

_DEFAULT_PARAMETERS: Mapping[str, Mapping[str, float]] = {
    **{name: {} for name in ("Relu", "Tanh", "Sigmoid", "Softsign", "Softplus")},
    "Affine": {"alpha": 1.0, "beta": 0.0},
    "ScaledTanh": {"alpha": 1.0, "beta": 1.0},
    "HardSigmoid": {"alpha": 0.2, "beta": 0.5},
    "LeakyRelu": {"alpha": 0.01},
    "ThresholdedRelu": {"alpha": 1.0},
    "Elu": {"alpha": 1.0},
}
_SPELLINGS = {name.lower(): name for name in _DEFAULT_PARAMETERS}


class Activation(NamedTuple):
    name: str
    parameters: Mapping[str, float]


def read_activations(op: str, attributes: Mapping[str, Any], directions: int) -> list[list[Activation]]:
    """The functions of each direction. Those that take an alpha or a beta use up the lists in order."""
    count = len(DEFAULT_ACTIVATIONS[op])
    names = attributes.get("activations") or DEFAULT_ACTIVATIONS[op] * directions
    if len(names) < count * directions or any(name.lower() not in _SPELLINGS for name in names):
        raise ValueError(f"its activations {names} are not valid")
    given = {key: iter(attributes.get(f"activation_{key}") or ()) for key in ("alpha", "beta")}
    functions = [
        Activation(name, {key: next(given[key], each) for key, each in _DEFAULT_PARAMETERS[name].items()})
        for name in (_SPELLINGS[name.lower()] for name in names)
    ]
    return [functions[direction * count :][:count] for direction in range(directions)]
