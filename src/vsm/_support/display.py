"""Tables for a terminal or a notebook. Users' text is escaped, so it cannot act as markup."""

import html
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    import pandas

_Row = TypeVar("_Row", bound=tuple[Any, ...])

MAX_SHOWN = 100  # a longer table of results shows only this many rows


def printable(value: object) -> str:
    """Escape the characters that could move the cursor or reorder a line of text."""
    return "".join(
        c if c.isprintable() or c in "\u200c\u200d" else c.encode("unicode_escape").decode()
        for c in str(value)
    )


def escaped(text: str) -> str:
    """Return HTML that shows a text as it is."""
    # A notebook typesets text between two dollar signs as math, unless they are in different
    # elements.
    return html.escape(printable(text)).replace("$", "<span>$</span>")


def number(value: float, digits: int = 4) -> str:
    """Return a count in full, and any other number to a few significant digits."""
    return (
        f"{value:,.0f}"
        if isinstance(value, int) or 1000 <= abs(value) < 1e15
        else f"{value:.{digits}g}"
    )


def shortened(label: object, max_length: int = 24) -> str:
    """Return a label that fits in a column."""
    text = str(label)
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def _width(text: str) -> int:
    """Return how many cells of a terminal the text takes."""
    visible = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in visible)


def text_table(rows: Sequence[Sequence[object]], align: str) -> str:
    """Lay out rows in columns. `align` has <, > or ^ (centred) for each column."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def padded(cell: str, side: str, width: int) -> str:
        space = " " * (width - _width(cell))
        before = {"<": 0, "^": len(space) // 2, ">": len(space)}[side]
        return space[:before] + cell + space[before:]

    return "\n".join("  ".join(map(padded, row, align, widths)).rstrip() for row in cells)


def html_table(rows: Sequence[Sequence[str]], caption: str, align: str = "") -> str:
    """Lay out rows as HTML. The first row and the first column are headings.

    `align` is as in `text_table`. Without it, the notebook's own style applies.
    """
    sides = {"<": "left", ">": "right", "^": "center"}
    styles = [f' style="text-align: {sides[side]}"' for side in align] or [""] * len(rows[0])

    def tagged(tag: str, text: str, style: str = "") -> str:
        return f"<{tag}{style}>{escaped(text)}</{tag}>"

    body = "".join(
        "<tr>"
        + "".join(tagged("td" if i and j else "th", c, styles[j]) for j, c in enumerate(row))
        + "</tr>"
        for i, row in enumerate(rows)
    )
    return (
        f'<table class="tex2jax_ignore mathjax_ignore">{tagged("caption", caption)}{body}</table>'
    )


class Rows(list[_Row]):
    """A list of tuples that prints as a table, in a notebook too, and has `to_pandas`.

    Examples
    --------
    >>> rows = Rows([("pie", 7.25), ("computer", -0.5)], ["word", "score"])
    >>> rows
    word      score
    pie        7.25
    computer   -0.5
    >>> rows[0]
    ('pie', 7.25)
    """

    def __init__(
        self, rows: Iterable[_Row], columns: Sequence[str], caption: str = "", align: str = ""
    ) -> None:
        """Name the columns. By default, text is aligned on the left and numbers on the right."""
        super().__init__(rows)
        self.columns, self._caption, self._align = tuple(columns), caption, align

    def to_pandas(self) -> "pandas.DataFrame":
        """Return a DataFrame with the same rows and columns."""
        import pandas

        return pandas.DataFrame(list(self), columns=list(self.columns))

    def __getitem__(self, place: Any) -> Any:
        found = super().__getitem__(place)
        return Rows(found, self.columns, align=self._align) if isinstance(place, slice) else found

    def _layout(self) -> tuple[list[list[str]], str, str]:
        """Return the cells under their headings, the caption and the alignment."""
        shown = self[:MAX_SHOWN]
        cells = [
            [number(c) if isinstance(c, float) else " ".join(str(c).split()) for c in row]
            for row in shown
        ]
        first = self[0] if self else self.columns
        align = self._align or "".join("<" if isinstance(cell, str) else ">" for cell in first)
        cut = f"the first {len(shown)} of {len(self):,} rows" * (len(shown) < len(self))
        return [list(self.columns), *cells], "; ".join(filter(None, [self._caption, cut])), align

    def __repr__(self) -> str:
        cells, caption, align = self._layout()
        return text_table(cells, align) + f"\n[{printable(caption)}]" * bool(caption)

    def _repr_html_(self) -> str:
        return html_table(*self._layout())
