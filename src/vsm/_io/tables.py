"""Reads CSV, TSV and JSON Lines, and works out a table's separator and where its header is."""

import csv
import json
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple, TypeAlias

# The number of the line on which a row starts, and its fields.
Row: TypeAlias = tuple[int, list[str]]

DEFAULT_COLUMN = "text"
_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"  # the csv module needs a separator even for a table of one column
_SAMPLE = 200  # the header must be within this many lines of the start
_LONGEST_FIELD = 2**31 - 1
_UNQUOTED = "if quotes are plain text in this file, set quoted=False (--unquoted)"


class Dialect(NamedTuple):
    """How a CSV file is written. A separator of None is detected."""

    separator: str | None = None
    quoted: bool = True


def _key(name: str) -> str:
    return re.sub(r"[\s_-]", " ", name.strip().casefold())


def _place(name: str, header: Sequence[str]) -> list[int]:
    """Return the columns with this name. If there are none, ignore case, spaces and dashes."""
    exact = [i for i, field in enumerate(header) if field == name]
    return exact or [i for i, field in enumerate(header) if _key(field) == _key(name)]


def _column_error(where: str, name: str, header: Sequence[str], advice: str = "") -> ValueError:
    if _place(name, header):
        return ValueError(f"{where} has two columns named {name!r}; rename one")
    listed = ", ".join(f"{field!r:.40}" for field in header[:20])
    lead = "set column to one of" if name == DEFAULT_COLUMN else "it has"
    return ValueError(f"{where} has no column {name!r}; {lead} {listed}{advice}")


def json_rows(path: str, lines: Iterable[str], names: Sequence[str]) -> Iterator[Row]:
    """Yield the named fields of JSON Lines. A number keeps its spelling, and null becomes empty."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            record = decoder.decode(line)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "it nests too deeply")
            raise ValueError(
                f"{path}, line {number} is not one JSON object ({cause}); put one on each line"
            ) from None
        if not isinstance(record, dict):
            raise ValueError(f"{path}, line {number} is not a JSON object; put one on each line")
        fields = []
        for name in names:
            if name not in record:
                keys = list(record)
                if len(places := _place(name, keys)) != 1:
                    raise _column_error(f"{path}, line {number}", name, keys)
                name = keys[places[0]]
            if not isinstance(record[name], str | None):
                raise ValueError(f"{path}, line {number}: {name} is {record[name]!r:.40}, not text")
            fields.append(record[name] or "")
        yield number, fields


def csv_rows(
    path: str, lines: Iterator[str], names: Sequence[str], dialect: Dialect
) -> Iterator[Row]:
    """Yield the named fields of CSV. Titles above the header and empty rows are skipped."""
    # This limit is global to the process. It is not restored, as other readers may be running.
    csv.field_size_limit(_LONGEST_FIELD)
    sample = list(islice(lines, _SAMPLE))
    start, header, dialect = _find_header(path, sample, names, dialect)
    places = [_place(name, header) for name in names]
    for name, found in zip(names, places, strict=True):
        if len(found) != 1:
            raise _column_error(path, name, header)
    rows = _parse(path, chain(sample[start:], lines), dialect, start)
    # TSV is often written without quoting. A stray quote then joins several rows into one field.
    check_quotes = dialect.separator == "\t"
    for number, fields in islice(rows, 1, None):
        if len(fields) > len(header) and any(map(str.strip, fields[len(header) :])):
            raise ValueError(
                f"{path}, line {number} has {len(fields)} fields, but the header has "
                f"{len(header)}; put quotes around a text that holds {dialect.separator!r}, "
                "or set separator"
            )
        if check_quotes and any("\t" in field.partition("\n")[2] for field in fields):
            check_quotes = False  # one warning is enough
            warnings.warn(
                f"{path}, line {number}: a quoted field contains lines that look like rows; "
                + _UNQUOTED,
                stacklevel=2,
            )
        yield number, [fields[i] if i < len(fields) else "" for (i,) in places]


def _parse(path: str, lines: Iterable[str], dialect: Dialect, skipped: int) -> Iterator[Row]:
    reader = csv.reader(
        (line + "\n" for line in lines),
        delimiter=dialect.separator or _NO_SEPARATOR,
        quoting=csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    number = skipped + 1
    try:
        for fields in reader:
            if any(map(str.strip, fields)):
                yield number, fields
            number = skipped + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"{path}, line {number}: a quote is not closed where its field ends ({error}); "
            + _UNQUOTED
        ) from None


def _split(line: str, dialect: Dialect) -> list[str]:
    """Return the fields of one line, without empty ones at its end."""
    try:
        _, fields = next(_parse("", [line], dialect, 0), (0, []))
    except ValueError:
        return []
    while fields and not fields[-1].strip():
        fields.pop()
    return fields


def positional_rows(lines: list[str], is_record: Callable[[list[str]], bool]) -> list[Row]:
    """Return the non-empty fields of each line of a table that need not have a header.

    The separator, which may also be a space, is the one that turns the most lines into records.
    """

    def rows(separator: str) -> Iterator[Row]:
        for number, line in enumerate(lines, 1):
            # A line with an unclosed quote is kept, with that quote as plain text.
            fields = _split(line, Dialect(separator)) or line.split(separator)
            if fields := list(filter(None, map(str.strip, fields))):
                yield number, fields

    tables = (list(rows(separator)) for separator in _SEPARATORS + " ")
    return max(tables, key=lambda table: sum(is_record(fields) for _, fields in table))


def _find_header(
    path: str, sample: list[str], names: Sequence[str], dialect: Dialect
) -> tuple[int, list[str], Dialect]:
    """Return the position of the header's line, its fields, and the dialect that splits it."""
    dialects = [dialect._replace(separator=s) for s in dialect.separator or _SEPARATORS]
    splits = {option: [_split(line, option) for line in sample] for option in dialects}

    def is_table(start: int, option: Dialect) -> bool:
        """Say whether a line has several fields, and most lines below it have no more."""
        width, below = len(splits[option][start]), splits[option][start + 1 :]
        sizes = [len(fields) for fields in below if len(fields) > 1]
        return width > 1 and 2 * sum(size <= width for size in sizes) >= len(sizes)

    def heads(start: int, option: Dialect, row: int) -> bool:
        """Say whether a line is the header of a table that includes the later line `row`."""
        fields, separator = splits[option][start], str(option.separator)
        is_title = any(re.fullmatch(r"\d.*|.*:", field.strip()) for field in fields) or (
            f"{separator} " in sample[start] and f"{separator} " not in sample[row]
        )
        continues = all(
            splits[option][i] and sample[i].count(separator) >= len(fields) - 1
            for i in (start + 1, row)
        )
        as_wide = len(fields) >= max(len(splits[option][row]), 2)
        return not is_title and continues and as_wide and bool(splits[option][row - 1])

    named = [
        (start, option)
        for start in range(len(sample))
        for option in dialects
        if all(_place(name, splits[option][start]) for name in names)
    ]
    # A data row may have a cell that says "text". If a header lies above it, it is not the header.
    if named and any(heads(i, o, named[0][0]) for i in range(named[0][0]) for o in dialects):
        named = []
    if named:
        start, option = named[0]
        # A name alone on its line is the header of a table of one column, unless a wider header
        # follows it. Then it is a title.
        wider = [
            (i, o) for i, o in named if len(splits[o][i]) > 1 and not any(sample[start + 1 : i - 1])
        ]
        start, option = next((found for found in wider if is_table(*found)), named[0])
        header = splits[option][start]
        alone = len(header) == 1 and str(option.separator) not in sample[start]
        return start, header, option._replace(separator=None) if alone else option

    filled = [start for start, line in enumerate(sample) if line.strip()]
    if not filled:
        raise ValueError(f"there are no documents: {path} is empty")
    tables = [
        (start, option) for start in filled[:10] for option in dialects if is_table(start, option)
    ]
    start, option = tables[0] if tables else (filled[0], dialects[0])
    header = splits[option][start]
    missing = next((name for name in names if not _place(name, header)), names[0])
    raise _column_error(path, missing, header, f" (line {start + 1} was read as the header)")
