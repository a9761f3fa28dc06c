"""Tables: the columns that a call asks for, and the rows of CSV files and workbooks.

The header is the first row that names the wanted columns. The rows above it are a title, and must
be narrower than it. Where they could be data as well, the file is refused.
"""

import datetime
import importlib.util
import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, islice, product
from statistics import mode
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from vsm._support import budget as _budget
from vsm._support import checks
from vsm._support.budget import Budget

# A column's name or, in a table without a header, its number from 1.
Column: TypeAlias = str | int
# The line on which a row starts, the row's name, its metadata and its texts.
Row: TypeAlias = tuple[int, str | None, Sequence[Any], Sequence[str]]

DEFAULT_COLUMN = "text"
_MAX_LISTED = 20  # the columns that an error message lists

# The number of the line on which a row starts, and all of its fields.
Numbered = tuple[int, list[str]]

SEPARATORS = ",;\t|"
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


class WantedColumns(NamedTuple):
    """The columns of texts, of names and of metadata. With no `text`, a format uses its default."""

    text: tuple[str, ...] = ()
    name: str | None = None
    metadata: tuple[str, ...] = ()

    def or_default(self, text: str = DEFAULT_COLUMN) -> "WantedColumns":
        """Return these columns, with a default if none holds the text."""
        return self if self.text else self._replace(text=(text,))

    @property
    def all(self) -> list[str]:
        """Every column that is read."""
        return [*self.text, *([] if self.name is None else [self.name]), *self.metadata]

    def places(self, where: str, header: Sequence[str]) -> dict[str, int]:
        """Return the position of each column, in time linear in the width of the header."""
        alike = defaultdict(list)
        for field in header:
            alike[_key(field)].append(field)
        place = {field: i for i, field in enumerate(header)}
        return {c: place[spelling(where, c, alike[_key(c)] or header)] for c in self.all}


def column_name(column: Column, header: bool) -> str:
    """Check a column that a user asked for. A number becomes a name such as "2"."""
    is_number = isinstance(column, int | np.integer) and not isinstance(column, bool)
    if header and is_number:
        raise ValueError(f"column {column} is a number; give its name, or set header=False")
    if header:
        return checks.instance("a column's name", column, str)
    if not re.fullmatch(r"[1-9][0-9]{0,8}", str(column)):
        raise ValueError(f"with header=False, a column is a number from 1, not {column!r}")
    return str(column)


@lru_cache(1024)
def _key(name: str) -> str:
    return re.sub(r"[\s_-]", " ", name.strip().casefold())


def _matching(name: str, header: Collection[str]) -> list[str]:
    """Return the columns with this name. If there are none, ignore case, spaces and dashes."""
    if name in header:
        return [field for field in header if field == name]
    # A much longer field is a row's text, which is not worth converting or caching.
    key, longest = _key(name), len(name) + 200
    return [field for field in header if len(field) < longest and _key(field) == key]


def spelling(where: str, name: str, header: Collection[str]) -> str:
    """Return the name of the one column that matches, as the header spells it."""
    found = _matching(name, header)
    if len(found) > 1:
        raise ValueError(f"{where} has two columns named {name!r}; rename one")
    if not found:
        raise no_column(where, name, header)
    return found[0]


def no_column(where: str, name: str, header: Iterable[str], advice: str = "") -> ValueError:
    """Return the error for a column that is absent, which lists those that are present."""
    listed = ", ".join(f"{field!r:.40}" for field in list(header)[:_MAX_LISTED])
    lead = "set column to one of" if name == DEFAULT_COLUMN and listed else "it has"
    return ValueError(f"{where} has no column {name!r}; {lead} {listed or 'none'}{advice}")


def lookup(record: Mapping[str, Any], name: str, where: str, default: Any) -> Any:
    """Return a field of a record. A name such as "data.text" reaches into nested records."""
    if name in record:
        return record[name]
    if _matching(name, record):
        return record[spelling(where, name, record)]
    outer, dot, inner = name.partition(".")
    if dot and isinstance(nested := lookup(record, outer, where, None), dict):
        return lookup(nested, inner, where, default)
    return default


class Fields:
    """Looks fields up in records, where any record may lack a field but not all of them."""

    def __init__(self) -> None:
        self._found: set[str] = set()
        self._absent: dict[str, str] = {}  # for a field, the first file with a record that lacks it
        self._others: dict[str, None] = {}  # some fields of those records, for the error message

    def get(self, record: Mapping[str, Any], name: str, path: str, where: str) -> Any:
        """Return a field of a record, or None if it is absent."""
        if (value := lookup(record, name, where, self)) is not self:
            self._found.add(name)
            return value
        self._absent.setdefault(name, path)
        if len(self._others) < _MAX_LISTED:
            self._others |= dict.fromkeys(record)
        return None

    def check(self) -> None:
        """Refuse a field that no record had."""
        for name, path in self._absent.items():
            if name not in self._found:
                raise no_column(path, name, self._others)


class Dialect(NamedTuple):
    """How a CSV file is written. A separator of None is taken from its first lines."""

    separator: str | None = None
    quoted: bool = True
    header: bool = True

    def reader(self, lines: Iterable[str], strict: bool = True) -> Any:
        """Return the csv module's reader of lines that have no line breaks."""
        if not strict:  # a trial must not fail, as it would at a NUL in Python 3.10
            lines = (line.replace("\0", " ") for line in lines)
        return _csv.reader(
            (line + "\n" for line in lines),
            delimiter=self.separator or _NO_SEPARATOR,
            quoting=_csv.QUOTE_MINIMAL if self.quoted else _csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )


class RawTable(NamedTuple):
    """A table's column names, and its rows of data."""

    header: list[str]
    data: Iterable[Numbered]
    separator: str | None = None
    has_row_names: bool = False  # as R writes them, in a first column that the header leaves out
    start: int = 0  # the number of lines above the data
    quotes_text: bool = False  # if so, NA without quotes is R's missing value

    def rows(self, path: str, columns: WantedColumns) -> Iterator[Row]:
        """Yield the wanted cells of each row, unless it is empty or repeats the header."""
        header = [""] * self.has_row_names + self.header
        place, width = columns.places(path, header), len(header)
        texts, values = [place[c] for c in columns.text], [place[c] for c in columns.metadata]
        named = place[columns.name] if columns.name else 0 if self.has_row_names else None
        names = list(map(bare, self.header))
        for number, fields in self.data:
            # In a table of one column, "" is an empty document, and the column's name is a text.
            if not fields or (width > 1 and not any(map(str.strip, fields))):
                continue
            if width > 1 and bare(fields[-1]) in names:  # files may have been joined end to end
                if (row := list(map(bare, fields))) == names:
                    continue
                if sorted(row) == sorted(names):
                    raise ValueError(f"{path}, line {number} is a second header, in another order")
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
            name = None if named is None else fields[named]
            cells = [fields[i].strip() or None for i in values]
            yield number, name, cells, [fields[i] for i in texts]


def bare(cell: str) -> str:
    """Return the start of a cell without letter case, or a byte-order mark and what it hid."""
    return cell[:100].strip('\ufeff" ').lower()


def _trimmed(fields: list[str]) -> list[str]:
    """Drop the empty cells with which a spreadsheet pads a row."""
    filled = [i for i, field in enumerate(fields) if field.strip()]
    return fields[: filled[-1] + 1] if filled else []


def _is_note(row: list[str]) -> bool:
    """Say whether a row is a comment, or starts with a label that a colon ends."""
    return row[0].startswith("#") or row[0].endswith(":")


def _header(path: str, rows: list[list[str]], columns: WantedColumns) -> int:
    """Return the position of the first row that names a column of text, if a title is above it."""
    text, rows = columns.or_default().text, list(map(_trimmed, rows))
    if not any(rows):
        raise ValueError(f"there are no documents: {path} is empty")
    at = next((i for i, row in enumerate(rows) if any(_matching(name, row) for name in text)), None)
    if at is not None:
        header = rows[at]
        is_single_spaced = all(rows[at + 1 : at + 2])
        # In a file without a header, an id such as 3 or d3 may stand beside the word "Text".
        is_plain_header = text[0] in header and not any(rows[:at])
        is_data = header[0][-1:].isdigit() and not columns.text and not is_plain_header
        for i, row in enumerate(rows[:at]):
            if len(row) >= len(header) and not _is_note(row):
                is_set_apart = is_single_spaced and not all(rows[i:at])
                is_data |= not (is_set_apart and (" " in row[0] or len(row) == 1))
        if not is_data:
            return at
    first = next((row for row in rows if len(row) > 1), next(filter(None, rows)))
    if _matching(text[0], first):
        raise ValueError(f"{path}: {first!r:.80} may be the header or data; {_NO_HEADER}")
    raise no_column(path, text[0], first, f" (remove that row if it is a title; {_NO_HEADER})")


def read_csv(path: str, lines: Iterator[str], columns: WantedColumns, dialect: Dialect) -> RawTable:
    """Find the separator and the header of a CSV file."""
    top, size = [], 0
    for line in islice(lines, _TOP_LINES):
        top.append(line)
        if (size := size + len(line)) > _TOP_CHARACTERS:
            break
    if not dialect.separator:
        find = _separator_of_header if dialect.header else _separator_of_rows
        dialect = dialect._replace(separator=find(path, top, columns, dialect))
    reader = dialect.reader(top, strict=False)
    rows = [(fields, reader.line_num) for fields in reader]  # each with its last line
    if not dialect.header:
        width = mode([len(_trimmed(fields)) for fields, _ in rows if any(fields)] or [1])
        data = _parse(path, chain(top, lines), 0, dialect, width, False)
        return RawTable(_numbers(path, width, columns), data, dialect.separator)
    header, end = rows[_header(path, [fields for fields, _ in rows], columns)]
    header, last, rest = _trimmed(header), top[end - 1], chain(top[end:], lines)
    if dialect.quoted and len(header) == 1 and "".join(top[:end]).count('"') % 2:
        raise ValueError(f"{path}, line {end} is inside quotes, not a header; set column")
    # R's write.table quotes the header, and starts each row with a quoted name that it lacks.
    is_quoted = dialect.quoted and last.startswith('"') and last.endswith('"')
    below = list(filter(None, top[end:]))
    name = _QUOTED_CELL.match(below[0]) if is_quoted and below else None
    if name and dialect.separator in (None, name[1]):
        r_dialect = dialect._replace(separator=name[1])
        first_row = next(r_dialect.reader(_unescaped(below, name[1]), strict=False))
        if len(_trimmed(first_row)) == len(header) + 1:
            data = _parse(path, _unescaped(rest, name[1]), end, r_dialect, len(header) + 1, True)
            return RawTable(header, data, name[1], has_row_names=True)
    data = _parse(path, rest, end, dialect, len(header), is_quoted)
    return RawTable(header, data, dialect.separator, start=end, quotes_text=is_quoted)


def _cells(line: str, separator: str, dialect: Dialect) -> list[str]:
    """Split one line, to try a separator."""
    return next(dialect._replace(separator=separator).reader([line], strict=False), [])


def _separator_of_header(
    path: str, top: list[str], columns: WantedColumns, dialect: Dialect
) -> str | None:
    """Return what splits the first line that names a column of text. None means one column."""
    if top and re.fullmatch(r'"[^"]*"( "[^"]*")+', top[0]):  # R's default
        return " "
    text = columns.or_default().text
    for i, line in enumerate(top):
        splits = {separator: _cells(line, separator, dialect) for separator in SEPARATORS}
        fitting = [each for each in splits if any(_matching(name, splits[each]) for name in text)]
        if not fitting:
            continue
        separator = max(fitting, key=lambda each: len(splits[each]))
        # If another separator splits this line and one above it alike, both are rows.
        for above, other in product(top[:i], SEPARATORS.replace(separator, "")):
            row = _cells(above, other, dialect)
            if len(row) >= len(splits[other]) > 1 and not _is_note(row):
                raise no_column(path, text[0], row, f" (or set separator; {_NO_HEADER})")
        return separator if len(splits[separator]) > 1 else None
    return max(SEPARATORS, key="".join(top[:5]).count)  # only to list the columns in the error


def _separator_of_rows(
    path: str, top: list[str], columns: WantedColumns, dialect: Dialect
) -> str | None:
    """Return the separator in the first row of a table without a header. A tab comes first."""
    first = next(filter(str.strip, top), "")
    found = [separator for separator in SEPARATORS if len(_cells(first, separator, dialect)) > 1]
    # A separator that a space always follows may be the punctuation of a text.
    bare = [each for each in found if re.search(re.escape(each) + r"\S", "\n".join(top))]
    in_every_row = [each for each in bare if all(each in line for line in top if line)]
    if bare or set(columns.all) <= {"1"}:
        found = ["\t"] if "\t" in bare else in_every_row or bare
    if len(found) > 1:
        raise ValueError(
            f"{path}: the separator could be {found[0]!r} or {found[1]!r}; set separator"
        )
    return found[0] if found else None


def _unescaped(lines: Iterable[str], separator: str) -> Iterator[str]:
    """Double the quotes that R escapes with a backslash, unless they are doubled already."""
    return (re.sub(rf'\\"(?!"[^{separator}])', '""', line) for line in lines)


def _numbers(path: str, width: int, columns: WantedColumns) -> list[str]:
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


def read_workbook(path: str, columns: WantedColumns, has_header: bool, budget: Budget) -> RawTable:
    """Find the header of a workbook's first visible sheet."""
    import python_calamine as calamine

    size = os.path.getsize(path)
    # The releases that have this argument warn if it is left out.
    options: Any = {"load_merged_cells": False} if hasattr(calamine, "MergedCellsNotLoaded") else {}
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as packed:
                size = sum(member.file_size for member in packed.infolist())
        if budget.limited and size > _budget.longest_text(budget):
            raise _budget.too_long(budget, f"the workbook {path}")
        with open(path, "rb") as file, calamine.load_workbook(file) as book:
            sheets = (
                book.get_sheet_by_name(sheet.name, **options).to_python(skip_empty_area=False)
                for sheet in book.sheets_metadata
                if sheet.visible == calamine.SheetVisibleEnum.Visible
            )
            rows = [list(map(_spelled, row)) for row in next(sheets, [])]
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is not a workbook, or is damaged: {error}") from None
    if not has_header:
        return RawTable(_numbers(path, max(map(len, rows), default=1), columns), enumerate(rows, 1))
    start = _header(path, rows[:_TOP_LINES], columns)
    return RawTable(rows[start], enumerate(rows[start + 1 :], start + 2))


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

    return list(split(max(SEPARATORS + " ", key=n_records)))
