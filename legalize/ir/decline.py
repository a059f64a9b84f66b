"""How a rule, or anything that it calls, says no."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from legalize.ir.sizes import Dim


class Decline(Exception):
    """Raised by a rule that does not apply. The reason is shown to the user if no other rule does."""

    def __init__(self, reason: str = "", sizes: Iterable[Dim] = ()) -> None:
        """`sizes` are symbolic sizes that stand in the way; they become an `--input-shape` hint."""
        super().__init__(reason)
        self.reason = reason
        self.sizes = tuple([size for size in sizes if not isinstance(size, int)])


def require(condition: object, reason: str = "") -> None:
    """Decline unless the condition holds. Give no reason where the rule is merely a shortcut for a special case."""
    if not condition:
        raise Decline(reason)


def best_diagnostic(declines: Iterable[Decline]) -> Decline:
    """The first that the user can act on, or else the first with a reason."""
    return max(declines, key=lambda each: (bool(each.sizes), bool(each.reason)), default=None) or Decline()
