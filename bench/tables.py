"""Writes Markdown tables, reads them back, and replaces them in the pages of the manual."""

import re
import textwrap
from itertools import pairwise
from pathlib import Path
from typing import Any

# A table follows a comment with its name. It may be followed by a caption, in italics.
PLACE = r"<!-- {} -->\n((?:\|.*\n)*)(?:\n\*Measured [^*]*\*\n)?"


def cell(value: Any) -> str:
    """Format a value. A float gets three significant digits, or more before the point."""
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def markdown(rows: list[dict]) -> str:
    """Return rows as a table. A first cell that repeats the one above is left blank."""
    names = list(dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row))
    body = [[cell(row.get(name, "")).replace("|", r"\|") for name in names] for row in rows]
    for above, row, cells in zip(rows, rows[1:], body[1:], strict=False):
        if above[names[0]] == row[names[0]]:
            cells[0] = ""
    are_numbers = (re.fullmatch(r"[-+\de.,%×]+", "".join(c)) for c in zip(*body, strict=True))
    lines = [names, ["--:" if numbers else "---" for numbers in are_numbers], *body]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def read(page: Path, name: str) -> list[dict]:
    """Return the rows of a page's table, with every value as text."""
    table = re.search(PLACE.format(name), page.read_text("utf-8"))[1]
    lines = [line[2:-2].replace(r"\|", "|").split(" | ") for line in table.splitlines()]
    for above, cells in pairwise(lines[2:]):
        cells[0] = cells[0] or above[0]
    return [dict(zip(lines[0], cells, strict=True)) for cells in lines[2:]]


def replace(pages: list[Path], name: str, rows: list[dict], caption: str = "") -> None:
    """Replace a whole table and its caption, so that no row of an older run remains in it."""
    new = f"<!-- {name} -->\n{markdown(rows)}"
    if caption:
        new += f"\n{textwrap.fill(f'*{caption}*', 100, break_on_hyphens=False)}\n"
    for page in pages:
        text, found = re.subn(PLACE.format(name), lambda _: new, page.read_text("utf-8"))
        if found:
            page.write_text(text, "utf-8")
            return
    raise ValueError(f"no page has the line <!-- {name} --> that marks the place of this table")
