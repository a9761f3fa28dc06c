"""Tables for a terminal or a notebook. Users' text is escaped, so it cannot act as markup."""

import html
import unicodedata
from collections.abc import Sequence


def printable(value: object) -> str:
    """Escape the characters that could move the cursor or reorder a line of text."""
    return "".join(
        c if c.isprintable() or c in "\u200c\u200d" else c.encode("unicode_escape").decode()
        for c in str(value)
    )


def number(value: float, digits: int = 4) -> str:
    """Return a count in full, and any other number to a few significant digits."""
    return (
        f"{value:,.0f}"
        if isinstance(value, int) or 1000 <= abs(value) < 1e15
        else f"{value:.{digits}g}"
    )


def shortened(label: object, most: int = 24) -> str:
    """Return a label that fits in a column."""
    text = str(label)
    return text if len(text) <= most else text[: most - 1] + "…"


def _width(text: str) -> int:
    """Return how many cells of a terminal the text takes."""
    visible = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in visible)


def text_table(rows: Sequence[Sequence[object]], align: str) -> str:
    """Lay out rows in columns. `align` has < or > for each column."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def padded(cell: str, side: str, width: int) -> str:
        space = " " * (width - _width(cell))
        return cell + space if side == "<" else space + cell

    return "\n".join("  ".join(map(padded, row, align, widths)).rstrip() for row in cells)


def html_table(rows: Sequence[Sequence[str]], caption: str) -> str:
    """Lay out rows as HTML. The first row and the first column are headings."""

    def tagged(tag: str, text: str) -> str:
        # A notebook typesets text between two dollar signs as math, unless they are in
        # different elements.
        escaped = html.escape(printable(text)).replace("$", "<span>$</span>")
        return f"<{tag}>{escaped}</{tag}>"

    body = "".join(
        "<tr>" + "".join(tagged("td" if i and j else "th", c) for j, c in enumerate(row)) + "</tr>"
        for i, row in enumerate(rows)
    )
    return (
        f'<table class="tex2jax_ignore mathjax_ignore">{tagged("caption", caption)}{body}</table>'
    )
