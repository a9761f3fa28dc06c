"""Reads the rows of CSV, TSV and workbooks.

The header is the first row that names the wanted columns. The rows above it are a title, and must
be narrower than it. Where they could be data as well, the file is refused.
"""

import datetime
import importlib.util
import os
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from vsm._io.columns import Columns, Row, no_column, places
from vsm._runtime import costs
from vsm._runtime.budget import Budget

# The number of the line on which a row starts, and all of its fields.
Numbered = tuple[int, list[str]]

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"  # the csv module needs a separator even for a table of one column
_TOP_LINES, _TOP_CHARACTERS = 50, 1 << 20  # the header must be within both of these
_TRIAL = 1000  # the lines on which `positional_rows` tries each separator
_QUOTED_CELL = re.compile(r'"[^"]*"([,;\t| ])')
_NO_HEADER = "if there is no header, set header=False (--no-header) and give the columns by number"
_UNQUOTED = "if quotes are plain text in this file, set quoted=False (--unquoted)"

# The csv module keeps its limit on a field's length in its own state. A private instance of the
# module lets us lift that limit without changing it for the rest of the program.
_spec: Any = importlib.util.find_spec("_csv")
_csv: Any = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(_csv)
_csv.field_size_limit(2**31 - 1)


class Dialect(NamedTuple):
    """How a CSV file is written. A separator of None is taken from its first lines."""

    separator: str | None = None
    quoted: bool = True
    header: bool = True

    def reader(self, lines: Iterable[str], strict: bool = True) -> Any:
        """Return the csv module's reader of lines that have no line breaks."""
        return _csv.reader(
            (line + "\n" for line in lines),
            delimiter=self.separator or _NO_SEPARATOR,
            quoting=_csv.QUOTE_MINIMAL if self.quoted else _csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )


class Table(NamedTuple):
    """A table's column names, and its rows of data."""

    header: list[str]
    data: Iterable[Numbered]
    separator: str | None = None
    has_row_names: bool = False  # as R writes them, in a first column that the header leaves out

    def rows(self, path: str, columns: Columns) -> Iterator[Row | None]:
        """Yield the wanted cells of each row, and None for one that is empty or a header again."""
        header, shift = self.header, int(self.has_row_names)
        found = {name: i + shift for name, i in columns.places(path, header).items()}
        texts, values = ([found[name] for name in of] for of in (columns.text, columns.metadata))
        named = found[columns.name] if columns.name is not None else 0 if shift else None
        width, names = len(header) + shift, set(map(_bare, header))
        for number, fields in self.data:
            # In a table of one column, "" is an empty document, and the column's name is a text.
            if not fields or (width > 1 and not any(map(str.strip, fields))):
                yield None
                continue
            if width > 1 and _bare(fields[-1]) in names and self._is_header(fields, path, number):
                yield None
                continue
            if len(fields) > width and (extra := _trimmed(fields[width:])):
                raise ValueError(
                    f"{path}, line {number} has {width + len(extra)} fields, but the table has "
                    f"{width}, so {extra[0]!r:.40} is an extra field; name its column, "
                    "put quotes around a text that holds the separator, or set separator"
                )
            # One cell alone may be an id with no text. Anything else would be lost.
            if len(fields) == 1 and 0 not in texts and not re.fullmatch(r"\w\S*\s*", fields[0]):
                raise ValueError(
                    f"{path}, line {number}: {fields[0]!r:.40} is not a row of {width} fields; "
                    "remove it, or put quotes around a text that holds a line break"
                )
            fields += [""] * (width - len(fields))
            cells = [fields[i].strip() or None for i in values]
            yield (
                number,
                None if named is None else fields[named],
                cells,
                [fields[i] for i in texts],
            )

    def _is_header(self, fields: list[str], path: str, number: int) -> bool:
        """Say whether a row repeats the header, as in files that were joined end to end."""
        row, header = (list(map(_bare, cells)) for cells in (fields, self.header))
        if row != header and sorted(row) == sorted(header):
            raise ValueError(
                f"{path}, line {number} is a second header, with the columns in another order; "
                "read the two tables from separate files"
            )
        return row == header


def _bare(cell: str) -> str:
    """Return the start of a cell without letter case, or a byte-order mark and what it hid."""
    return cell[:100].strip('\ufeff" ').lower()


def _trimmed(fields: list[str]) -> list[str]:
    """Drop the empty cells with which a spreadsheet pads a row."""
    filled = [i for i, field in enumerate(fields) if field.strip()]
    return fields[: filled[-1] + 1] if filled else []


def _header(
    path: str, readings: dict[str, dict[int, list[str]]], columns: Columns
) -> tuple[int, str]:
    """Return the header's line, counted from 0, and its separator.

    For each separator, `readings` has the first rows that are not empty, by their first lines.
    """
    rows = [(line, sep, row) for sep, reading in readings.items() for line, row in reading.items()]
    if not rows:
        raise ValueError(f"there are no documents: {path} is empty")
    rows.sort(key=lambda found: (found[0], -len(found[2])))
    text = columns.or_default().text
    for line, separator, row in rows:
        if any(places(name, row) for name in text):
            # In a file without a header, an id such as 3 or d3 may stand beside the word "Text".
            is_id = row[0][-1:].isdigit() and (line > rows[0][0] or text[0] not in row)
            if (columns.text or not is_id) and _only_title_above(line, separator, readings):
                return line, separator
            break
    line, _, row = next((found for found in rows if len(found[2]) > 1), rows[0])
    if places(text[0], row):
        raise ValueError(
            f"{path}, line {line + 1} may be the header or data; if it is the header, remove any "
            f"lines above it and set column; {_NO_HEADER}"
        )
    advice = f" (line {line + 1} was read as the header; remove it if it is a title; {_NO_HEADER})"
    raise no_column(path, text[0], row, advice)


def _only_title_above(line: int, separator: str, readings: dict[str, dict[int, list[str]]]) -> bool:
    """Say whether the rows above a line are too narrow to belong to one table with it.

    A comment, a label such as "Source:", and a phrase above an empty row may have any width.
    """
    header = readings[separator][line]
    above = [start for start in readings[separator] if start < line]
    if above and len(header) == 1 and above[-1] == line - 1:
        return False  # in one column, only an empty row can tell a title from a header
    for reading in readings.values():
        width = len(reading.get(line, header))
        for start, row in reading.items():
            is_note = row[0].startswith("#") or row[0].endswith(":")
            is_caption = " " in row[0] and start + 1 not in reading and line + 1 in reading
            is_rival = len(row) >= width > 1 or (len(header) == 1 and len(row) > 1)
            if start < line and is_rival and not (is_note or is_caption):
                return False
    return True


def read_csv(path: str, lines: Iterator[str], columns: Columns, dialect: Dialect) -> Table:
    """Find the separator and the header of a CSV file."""
    top, size = [], 0
    for line in lines:
        top.append(line)
        if len(top) == _TOP_LINES or (size := size + len(line)) > _TOP_CHARACTERS:
            break
    is_spaced = bool(top and re.fullmatch(r'"[^"]*"( "[^"]*")+', top[0]))  # R's default
    separators = dialect.separator or (" " if is_spaced else _SEPARATORS)
    readings = {sep: _first_rows(top, dialect._replace(separator=sep)) for sep in separators}
    separator: str | None
    if dialect.header:
        start, separator = _header(path, readings, columns)
        header = readings[separator][start]
        if dialect.quoted and "".join(top[:start]).count('"') % 2:
            raise ValueError(f"{path}, line {start + 1} is inside quotes, not a header; set column")
        is_quoted = dialect.quoted and top[start].startswith('"') and top[start].endswith('"')
        if len(header) == 1 and separator not in top[start]:
            separator = dialect.separator
        start += 1 + sum(name.count("\n") for name in header)
    else:
        separator, width = _separator_without_header(path, top, readings, columns, dialect)
        start, header, is_quoted = 0, _numbers(path, width, columns), False
    # R's write.table quotes the header, and starts each row with a quoted name that it lacks.
    below, has_row_names = [line for line in top[start:] if line], False
    rest: Iterator[str] = chain(top[start:], lines)
    if is_quoted and below and (cell := _QUOTED_CELL.match(below[0])):
        first = _first_rows(_unescaped(below, cell[1]), dialect._replace(separator=cell[1]))
        if separator in (None, cell[1]) and len(first.get(0, ())) == len(header) + 1:
            has_row_names, separator, rest = True, cell[1], _unescaped(rest, cell[1])
    dialect, width = dialect._replace(separator=separator), len(header) + has_row_names
    data = _parse(path, rest, start, dialect, width, is_quoted)
    return Table(header, data, separator, has_row_names)


def _first_rows(lines: Iterable[str], dialect: Dialect) -> dict[int, list[str]]:
    """Return the rows that are not empty, by the line on which they start."""
    reader, rows, start = dialect.reader(lines, strict=False), {}, 0
    try:
        for fields in reader:
            if fields := _trimmed(fields):
                rows[start] = fields
            start = reader.line_num
    except _csv.Error:  # `_parse` reports it, with its line
        pass
    return rows


def _unescaped(lines: Iterable[str], separator: str) -> Iterator[str]:
    """Double the quotes that R escapes with a backslash, unless they are doubled already."""
    return (re.sub(rf'\\"(?!"[^{separator}])', '""', line) for line in lines)


def _separator_without_header(
    path: str,
    top: list[str],
    readings: dict[str, dict[int, list[str]]],
    columns: Columns,
    dialect: Dialect,
) -> tuple[str | None, int]:
    """Return the one separator that every row has, and the number of columns. A tab comes first."""
    widths = {sep: list(map(len, reading.values())) or [1] for sep, reading in readings.items()}
    found = [sep for sep in widths if widths[sep][0] > 1]
    # A separator that a space always follows may be the punctuation of a text.
    bare = [sep for sep in found if any(re.search(re.escape(sep) + r"\S", line) for line in top)]
    if not dialect.separator and (bare or set(columns.all) <= {"1"}):
        found = ["\t"] if "\t" in bare else [sep for sep in bare if min(widths[sep]) > 1] or bare
    if len(found) > 1:
        raise ValueError(
            f"{path} has no header, and its separator could be {found[0]!r} or {found[1]!r}; "
            "set separator"
        )
    if not found:
        return dialect.separator, 1
    return found[0], max(widths[found[0]], key=widths[found[0]].count)


def _numbers(path: str, width: int, columns: Columns) -> list[str]:
    """Return the names of the columns of a table that has no header."""
    if (last := max(map(int, columns.all), default=1)) > width:
        raise ValueError(f"{path} has {width} column{'s' * (width > 1)}; there is no column {last}")
    if width > 1 and not columns.text:
        raise ValueError(f"{path} has {width} columns; set column to a number from 1")
    return [str(i + 1) for i in range(width)]


def _parse(
    path: str, lines: Iterator[str], start: int, dialect: Dialect, width: int, quotes_text: bool
) -> Iterator[Numbered]:
    """Yield each row's fields. With `quotes_text`, NA without quotes is R's missing value."""
    raw: list[str] = []  # the lines of the row that is being read

    def remembered() -> Iterator[str]:
        for line in lines:
            raw.append(line)
            yield line

    number, is_tsv = start + 1, dialect.separator == "\t" and dialect.quoted
    hidden_field = re.compile("\t" if ".tsv" in path.lower() else r"\t|,(?=\S)")
    try:
        for fields in dialect.reader(remembered()):
            if is_tsv and raw[1:] and min(raw[0].count("\t"), raw[-1].count("\t")) >= width - 1 > 0:
                raise ValueError(f"{path}, line {number}: quotes join several rows; {_UNQUOTED}")
            if dialect.separator is None and not raw[0].startswith('"'):
                fields = hidden_field.split(raw[0]) if raw[0].strip(" ,;\t") else []
            if quotes_text and "NA" in fields:
                marked = next(dialect.reader((s.replace('"NA"', '"NA "') for s in raw), False))
                fields = ["" if b == "NA" else a for a, b in zip(fields, marked, strict=False)]
            yield number, fields
            number += len(raw)
            raw.clear()
    except _csv.Error as error:
        # TSV is often written without quoting. If every line is a whole row, that must be so.
        for offset, line in enumerate(chain(raw, lines)):
            fields = line.split("\t")
            if not is_tsv or (len(fields) < width and line.strip()):
                raise ValueError(
                    f"{path}, line {number}: a quote is not closed where its field ends "
                    f"({error}); {_UNQUOTED}"
                ) from None
            yield number + offset, fields


def read_workbook(path: str, columns: Columns, has_header: bool, budget: Budget) -> Table:
    """Find the header of a workbook's first visible sheet."""
    import python_calamine as calamine

    size = os.path.getsize(path)
    # The releases that have this argument warn if it is left out.
    options: Any = {"load_merged_cells": False} if hasattr(calamine, "MergedCellsNotLoaded") else {}
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as packed:
                size = sum(member.file_size for member in packed.infolist())
        if budget.limited and size > costs.longest_text(budget):
            raise costs.too_long(budget, f"the workbook {path}")
        with (
            open(path, "rb") as file,
            calamine.load_workbook(file) as book,
        ):
            sheets = (
                book.get_sheet_by_name(sheet.name, **options).to_python(skip_empty_area=False)
                for sheet in book.sheets_metadata
                if sheet.visible == calamine.SheetVisibleEnum.Visible
            )
            rows = [list(map(_spelled, row)) for row in next(sheets, [])]
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is not a workbook, or is damaged: {error}") from None
    if not has_header:
        return Table(_numbers(path, max(map(len, rows), default=1), columns), enumerate(rows, 1))
    top = {i: row for i, row in enumerate(map(_trimmed, rows[:_TOP_LINES])) if row}
    start, _ = _header(path, {"": top}, columns)
    return Table(rows[start], enumerate(rows[start + 1 :], start + 2))


def _spelled(value: object) -> str:
    """Return a workbook's cell as CSV would hold it. A workbook stores 7 as 7.0."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return value.isoformat() if isinstance(value, datetime.date) else str(value)


def positional_rows(lines: list[str], is_record: Callable[[list[str]], bool]) -> list[Numbered]:
    """Return the non-empty fields of each line of a table that need not have a header.

    The separator, which may also be a space, is the one that turns the most lines into records.
    """

    def split(separator: str) -> Iterator[Numbered]:
        for number, line in enumerate(lines, 1):
            try:
                fields = next(Dialect(separator).reader([line]))
            except _csv.Error:  # a quote that is not closed is plain text
                fields = line.split(separator)
            if fields := list(filter(None, map(str.strip, fields))):
                yield number, fields

    def n_records(separator: str) -> int:
        return sum(is_record(fields) for _, fields in islice(split(separator), _TRIAL))

    return list(split(max(_SEPARATORS + " ", key=n_records)))
