"""The forms of each op. The base of each is written as exporters write it."""

from legalize.probing.families import elementwise, indexing, layers, movement, reductions, spatial
from legalize.probing.forms import FAMILIES

__all__ = ["FAMILIES", "elementwise", "indexing", "layers", "movement", "reductions", "spatial"]
