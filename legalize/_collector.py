"""Keeping Python's cycle collector out of the way."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS_PER_COLLECTION = 200_000


@contextmanager
def rare_collections() -> Iterator[None]:
    """A graph is many small objects that live to the end. By default, scanning them takes half of the time."""
    usual = gc.get_threshold()
    if not 0 < usual[0] < _ALLOCATIONS_PER_COLLECTION:
        yield
        return
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
