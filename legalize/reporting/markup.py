"""The one way for a string to get into the page."""

from __future__ import annotations

import html

from legalize.reporting.phrases import printable


def text(content: object) -> str:
    return html.escape(printable(str(content)))


def tag(name: str, *children: str, css: str = "") -> str:
    """The children are markup already."""
    attributes = f' class="{css}"' if css else ""
    return f"<{name}{attributes}>{''.join(children)}</{name}>"
