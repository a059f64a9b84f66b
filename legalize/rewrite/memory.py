"""What the planner has learned, by situation: which rule won, and what each of the others costs at least.

A rule may go by more than a situation holds. So unless there is a precedent, the winner is built and judged
again, and a rule that declined by itself is asked again.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, field

from legalize.ir.decline import Decline
from legalize.rewrite.rules import Rule
from legalize.rewrite.templates import Template


@dataclass(slots=True)
class Setback:
    """How a rule's replacement fell short."""

    floor: float
    """The least that it can score. Infinite if it has no legal form."""
    decline: Decline | None = None
    blockers: int = 0
    """A bit for the depth of each search under way that it led back to. It holds only while those last."""


@dataclass(slots=True)
class Precedent:
    """What rules made of a node without a look at its neighbours, and so would make of any just like it."""

    template: Template | None = None
    unwilling: set[Rule] = field(default_factory=set)
    """Those that declined and gave no reason. A reason may name the node."""


@dataclass(slots=True)
class Experience:
    setbacks: dict[Rule, Setback] = field(default_factory=dict)
    winner: Rule | None = None
    score: float = math.inf
    bound: float = math.inf
    """The bound under which the winner was found."""
    precedents: dict[Hashable, Precedent] = field(default_factory=dict)
    """By the particulars of the node."""
