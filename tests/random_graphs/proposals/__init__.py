"""Ways to add an op to a growing graph, with random operands and attributes. One family a module."""

from tests.random_graphs.proposals import elementwise, indexing, mathematics, movement, spatial  # noqa: F401
from tests.random_graphs.proposals.common import PROPOSALS

__all__ = ["PROPOSALS"]
