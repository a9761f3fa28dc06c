"""Works out, from its first lines, how a CSV file is written and where its header is."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, pairwise
from typing import NamedTuple

from vsm._io.columns import NO_HEADER, Columns, no_column, places

SEPARATORS = ",;\t|"

_NO_SEPARATOR = "\x1f"  # the csv module needs a separator even for a table of one column
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 1 << 20  # the header must be within both of these
_QUOTED_NAMES = re.compile(r'"[^"]*"( "[^"]*")+')  # the header that R writes by default


class Dialect(NamedTuple):
    """How a CSV file is written. A separator of None is detected."""

    separator: str | None = None
    quoted: bool = True
    header: bool = True


class Layout(NamedTuple):
    """A table's dialect and columns, and the position of its first line of data."""

    dialect: Dialect
    header: list[str]
    start: int
    row_names: bool = False  # as R writes them, in a first column that the header leaves out

    @property
    def width(self) -> int:
        """The number of fields in a row."""
        return len(self.header) + self.row_names

    def unescaped(self, lines: Iterable[str]) -> Iterable[str]:
        """Double the quotes that R's write.table escapes with a backslash."""
        if not (self.row_names and self.dialect.quoted):
            return lines
        # In a file that doubles its quotes, a backslash may stand before such a pair.
        escape = re.compile(rf'\\"(?!"[^{re.escape(str(self.dialect.separator))}])')
        return (escape.sub('""', line) for line in lines)


def reader(lines: Iterable[str], dialect: Dialect) -> Iterator[list[str]]:
    """Return the csv module's reader of lines that have no line breaks."""
    return csv.reader(
        (line + "\n" for line in lines),
        delimiter=dialect.separator or _NO_SEPARATOR,
        quoting=csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )


def split(line: str, dialect: Dialect) -> list[str]:
    """Return the fields of one line without empty ones at its end, or none if a quote is open."""
    try:
        fields = next(reader([line], dialect))
    except csv.Error:
        return []
    while fields and not fields[-1].strip():
        fields.pop()
    return fields


def sample_of(lines: Iterator[str]) -> Iterator[str]:
    """Take the first lines of a file."""
    size = 0
    for line in islice(lines, _SAMPLE_LINES):
        yield line
        if (size := size + len(line)) > _SAMPLE_CHARACTERS:
            return


def find(path: str, sample: list[str], columns: Columns, dialect: Dialect) -> Layout:
    """Return the layout of a table that has these columns."""
    if not any(map(str.strip, sample)):
        raise ValueError(f"there are no documents: {path} is empty")
    if not dialect.header:
        return _without_header(path, sample, columns, dialect)
    layout = _Search(path, [line[:_SAMPLE_CHARACTERS] for line in sample], dialect).header(columns)
    return _with_row_names(sample, layout, dialect) or layout


def _rows(lines: Iterable[str], dialect: Dialect) -> list[list[str]]:
    """Return the rows that are not empty, up to the first that is malformed or cut short."""
    rows = []
    with suppress(csv.Error):
        for fields in reader(lines, dialect):
            if any(map(str.strip, fields)):
                rows.append(fields)
    return rows


def _is_prose(lines: Iterable[str], separator: str) -> bool:
    """Say whether a space follows each separator, as it does a comma in a sentence."""
    return all(line.count(separator) == line.count(separator + " ") for line in lines)


def _without_header(path: str, sample: list[str], columns: Columns, dialect: Dialect) -> Layout:
    """Choose the separator that gives the most rows the same number of fields."""
    needed = max(map(int, columns.all), default=1)
    ranks: dict[tuple[str | None, int], tuple[bool, bool, float, bool]] = {}
    for separator in dialect.separator or SEPARATORS:
        option = dialect._replace(separator=separator)
        rows = _rows(sample, option)
        if separator == "\t" or not rows:  # stray quotes may have ended the reading early
            rows = max(rows, _rows(sample, option._replace(quoted=False)), key=_n_split)
        widths = Counter(map(len, rows))
        width = max(widths, key=lambda n: (n >= max(needed, 2), widths[n], -n), default=0)
        share, is_prose = widths[width] / max(len(rows), 1), _is_prose(sample, separator)
        is_certain = separator == "\t" or (share == 1 and not is_prose)
        if dialect.separator or (width > 1 and (needed > 1 or is_certain)):
            is_tsv = separator == "\t" and share > 0.5
            ranks[separator, max(width, 1)] = width >= needed, is_tsv, share, not is_prose
    best = [key for key, rank in ranks.items() if rank == max(ranks.values())] or [(None, 1)]
    if len(best) > 1:
        raise ValueError(
            f"{path} has no header, and its separator could be {best[0][0]!r} or {best[1][0]!r}; "
            "set separator"
        )
    chosen, width = best[0]
    if needed > width or (width > 1 and not columns.text):
        raise ValueError(
            f"{path} has {width} column{'s' * (width > 1)}; "
            + (
                f"there is no column {needed}"
                if needed > width
                else "set column to a number from 1"
            )
        )
    return Layout(dialect._replace(separator=chosen), [str(i + 1) for i in range(width)], 0)


def _n_split(rows: list[list[str]]) -> int:
    return sum(len(fields) > 1 for fields in rows)


def _with_row_names(sample: list[str], layout: Layout, given: Dialect) -> Layout | None:
    """Return the layout of R's write.table, if every row has a name before the header's columns."""
    lines, alone = sample[layout.start :], layout.dialect.separator is None
    is_quoted = sample[layout.start - 1].startswith('"') and "".join(lines[:1]).startswith('"')
    options = layout.dialect.separator or given.separator or SEPARATORS + " " * is_quoted
    for separator in options:
        found = layout._replace(dialect=given._replace(separator=separator), row_names=True)
        rows = _rows(found.unescaped(lines), found.dialect)
        names = {fields[0].strip() for fields in rows}
        if {len(fields) for fields in rows} != {found.width} or len(names - {""}) < len(rows):
            continue
        # Rule out a separator at the end of each line, and one in each text that lacks its quotes.
        is_trailing = not any(fields[-1].strip() for fields in rows)
        is_certain = is_quoted or not (
            (len(rows) < 2 and separator != "\t")
            or any(separator + " " in line for line in lines if '"' not in line)
            or (alone and any(" " in name for name in names))
        )
        if is_certain and not is_trailing and not sample[layout.start - 1].endswith(separator):
            return found
    return None


def _shape(field: str) -> str:
    return re.sub(r"\d+", "0", field.strip()[:100])


def _has_digit(field: str) -> bool:
    return any(map(str.isdigit, field[:100]))


class _Search:
    """Tries each of the first lines as the header, with each separator."""

    def __init__(self, path: str, sample: list[str], dialect: Dialect) -> None:
        self._path, self._sample = path, sample
        separators = dialect.separator or SEPARATORS + " " * bool(
            _QUOTED_NAMES.fullmatch(sample[0])
        )
        self._dialects = [dialect._replace(separator=separator) for separator in separators]
        self._splits = {d: [split(line, d) for line in sample] for d in self._dialects}

    def header(self, columns: Columns) -> Layout:
        """Return the layout of the first line that names all the columns and is not data."""
        sample, splits, names = self._sample, self._splits, columns.or_default().all
        named = [
            (start, option)
            for start in range(len(sample))
            for option in self._dialects
            if all(places(name, splits[option][start]) for name in names)
        ]
        if not named or self._is_data(named[0][0], bool(columns.text)):
            raise self._refusal(names)
        start = named[0][0]
        # A name alone on its line is the header of a table of one column, unless a wider header
        # follows it. Then it is a title.
        wider = [
            (i, o) for i, o in named if len(splits[o][i]) > 1 and not any(sample[start + 1 : i - 1])
        ]
        start, option = next((found for found in wider if self._is_table(*found)), named[0])
        header = splits[option][start]
        alone = len(header) == 1 and str(option.separator) not in sample[start]
        self._warn_of_lost_rows(start, option, alone)
        return Layout(option._replace(separator=None) if alone else option, header, start + 1)

    def _is_table(self, start: int, option: Dialect) -> bool:
        """Say whether a line has several fields, and most lines below it have no more."""
        width, below = len(self._splits[option][start]), self._splits[option][start + 1 :]
        sizes = [len(fields) for fields in below if len(fields) > 1]
        return width > 1 and 2 * sum(size <= width for size in sizes) >= len(sizes)

    def _is_data(self, row: int, is_named: bool) -> bool:
        """Say whether a line is a row of data in which a cell happens to say "text"."""
        return any(
            any(self._heads(start, option, row) for start in range(row))
            or self._continues(row, option)
            or (not is_named and self._starts_a_series(row, option))
            for option in self._dialects
        )

    def _heads(self, start: int, option: Dialect, row: int) -> bool:
        """Say whether a line is the header of a table that includes the later line `row`."""
        sample, splits, separator = self._sample, self._splits[option], str(option.separator)
        fields = splits[start]
        is_title = any(re.fullmatch(r"\d.*|.*:", field.strip()) for field in fields) or (
            f"{separator} " in sample[start] and f"{separator} " not in sample[row]
        )
        continues = all(
            splits[i] and sample[i].count(separator) >= len(fields) - 1 for i in (start + 1, row)
        )
        as_wide = len(fields) >= max(len(splits[row]), 2)
        return not is_title and continues and as_wide and bool(splits[row - 1])

    def _continues(self, row: int, option: Dialect) -> bool:
        """Say whether a line and those around it have a column of ids, numbers or labels."""
        splits = self._splits[option]
        fields = splits[row]
        above = [other for other in splits[:row] if other]
        below = next((other for other in splits[row + 1 :] if other), fields)
        if len(fields) < 2 or not above or len(above[-1]) not in (len(fields), len(fields) - 1):
            return False
        is_block = len(above) > 1 and all(len(other) == len(fields) for other in above)
        for i, cells in enumerate(zip(above[-1], fields, below, strict=False)):
            # A title has spaces, and the names in a header do not repeat a value above them.
            if all(map(_has_digit, cells)) and " " not in cells[0].strip():
                return True
            if is_block and cells[1] in (other[i] for other in above):
                return True
        return False

    def _starts_a_series(self, row: int, option: Dialect) -> bool:
        """Say whether a line's first field is an id like those below it, such as 1 or d1."""
        rows = [fields for fields in self._splits[option][row : row + 4] if len(fields) > 1]
        ids = [fields[0].strip() for fields in rows]
        if len(ids) < 2 or len(self._splits[option][row]) < 2 or not _has_digit(ids[0]):
            return False
        if all(re.fullmatch(r"\d{1,4}", each) for each in ids):  # a header may be a year, or 0
            return all(int(b) == int(a) + 1 for a, b in pairwise(ids))
        return len(set(map(_shape, ids))) == 1

    def _warn_of_lost_rows(self, start: int, option: Dialect, alone: bool) -> None:
        """Warn if the lines that run up to the header could be rows as well as titles."""
        splits = self._splits[option]
        above = splits[max(start - 2, 0) : start]
        widths = {min(len(fields), 1) if alone else len(fields) for fields in above}
        is_labelled = any(field.strip().endswith(":") for fields in above for field in fields)
        is_comment = any(line.startswith("#") for line in self._sample[:start])
        if len(above) == 2 and widths == {len(splits[start])} and not (is_labelled or is_comment):
            warnings.warn(
                f"{self._path}: line {start + 1} was read as the header, and the lines above it as "
                f"titles; if they are documents, {NO_HEADER}",
                stacklevel=2,
            )

    def _refusal(self, names: list[str]) -> ValueError:
        """Return the error for a table in which no header has these names."""
        filled = [start for start, line in enumerate(self._sample) if line.strip()]
        tables = (
            (i, option)
            for i in filled[:10]
            for option in self._dialects
            if self._is_table(i, option)
        )
        start, option = next(tables, (filled[0], self._dialects[0]))
        header, advice = self._splits[option][start], f"if there is no header, {NO_HEADER}"
        for name in names:
            if not places(name, header):
                read = f" (line {start + 1} was read as the header; {advice})"
                return no_column(self._path, name, header, read)
        return ValueError(
            f"{self._path}, line {start + 1} looks like data. If it is the header, set column; "
            + advice
        )
