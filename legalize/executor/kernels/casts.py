"""Constants and conversions between dtypes."""

from __future__ import annotations

import numpy as np

from legalize._schemas import dtype_of
from legalize.executor.registry import Array, kernel


@kernel("Constant")
def constant(**attribute: object) -> Array:
    ((name, content),) = attribute.items()
    dtype = (
        np.float32 if "float" in name else np.int64 if "int" in name else object if "string" in name else None
    )
    return np.asarray(content, dtype)


@kernel("Cast", since=6)
def cast(x: Array, *, to: int, saturate: int = 1, round_mode: str = "up") -> Array:
    return x.astype(dtype_of(to), copy=False)
