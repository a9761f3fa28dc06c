"""Reads the rows of CSV and TSV, once `layout` has worked out how the file is written."""

import csv
import warnings
from collections.abc import Callable, Iterator
from itertools import chain, islice

from vsm._io import layout as _layout
from vsm._io.columns import Columns, Row, place
from vsm._io.layout import Dialect, Layout

# The number of the line on which a row starts, and all of its fields.
Numbered = tuple[int, list[str]]

_LONGEST_FIELD = 2**31 - 1
_TRIAL = 1000  # the lines on which `positional_rows` tries each separator
_UNQUOTED = "if quotes are plain text in this file, set quoted=False (--unquoted)"


def rows(
    path: str, lines: Iterator[str], columns: Columns, dialect: Dialect
) -> Iterator[Row | None]:
    """Yield the rows below the header, and None wherever lines were read that give no row."""
    # This limit is global to the process. It is not restored, as other readers may be running.
    csv.field_size_limit(_LONGEST_FIELD)
    sample = []
    for line in _layout.sample_of(lines):
        sample.append(line)
        yield None
    layout = _layout.find(path, sample, columns, dialect)
    columns = columns.or_default() if dialect.header else columns.or_default("1")
    header, separator = layout.header, layout.dialect.separator
    texts, values = (
        [place(path, name, header) + layout.row_names for name in names]
        for names in (columns.text, columns.metadata)
    )
    named = 0 if layout.row_names else None
    if columns.name is not None:
        named = place(path, columns.name, header) + layout.row_names
    # TSV is often written without quoting. A stray quote then joins several rows into one field.
    check_quotes, width = separator == "\t", layout.width
    for number, fields in _parse(path, chain(sample[layout.start :], lines), layout):
        if not any(map(str.strip, fields)):
            yield None
            continue
        if len(fields) > width and any(map(str.strip, fields[width:])):
            raise ValueError(
                f"{path}, line {number} has {len(fields)} fields, but "
                f"{'the header has' if dialect.header else 'most rows have'} {len(header)}; "
                f"put quotes around a text that holds {separator!r}, or set separator"
            )
        if check_quotes and any("\t" in field.partition("\n")[2] for field in fields):
            check_quotes = False  # one warning is enough
            warnings.warn(
                f"{path}, line {number}: a quoted field contains lines that look like rows; "
                + _UNQUOTED,
                stacklevel=2,
            )
        fields += [""] * (width - len(fields))
        name = None if named is None else fields[named]
        yield number, name, [fields[i].strip() or None for i in values], [fields[i] for i in texts]


def _parse(path: str, lines: Iterator[str], layout: Layout) -> Iterator[Numbered]:
    """Yield the fields of each row. TSV whose quotes turn out to be plain text is read as such."""
    pending: list[str] = []  # the lines of the row that is being read

    def remembered() -> Iterator[str]:
        for line in lines:
            pending.append(line)
            yield line

    number = layout.start + 1
    source = remembered()
    try:
        for fields in _layout.reader(layout.unescaped(source), layout.dialect):
            yield number, fields
            number += len(pending)
            pending.clear()
        return
    except csv.Error as error:
        refusal = ValueError(
            f"{path}, line {number}: a quote is not closed where its field ends ({error}); "
            + _UNQUOTED
        )
    if layout.dialect.separator != "\t" or not layout.dialect.quoted:
        raise refusal
    # Only if every line from here on is a whole row can there be no field that spans lines.
    for number, line in enumerate(chain(pending, lines), number):  # noqa: B020
        fields = line.split("\t")
        if len(fields) < layout.width and line.strip():
            raise refusal
        yield number, fields


def positional_rows(lines: list[str], is_record: Callable[[list[str]], bool]) -> list[Numbered]:
    """Return the non-empty fields of each line of a table that need not have a header.

    The separator, which may also be a space, is the one that turns the most lines into records.
    """

    def split(separator: str) -> Iterator[Numbered]:
        for number, line in enumerate(lines, 1):
            # A line with an unclosed quote is kept, with that quote as plain text.
            fields = _layout.split(line, Dialect(separator)) or line.split(separator)
            if fields := list(filter(None, map(str.strip, fields))):
                yield number, fields

    def n_records(separator: str) -> int:
        return sum(is_record(fields) for _, fields in islice(split(separator), _TRIAL))

    return list(split(max(_layout.SEPARATORS + " ", key=n_records)))
