"""Reads named fields from CSV, TSV and JSON Lines, as people and programs really save them."""

import csv
import json
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple, TypeAlias

# A row's first line, and the fields that were asked for.
Row: TypeAlias = tuple[int, list[str]]

DEFAULT_COLUMN = "text"
_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_SAMPLE = 200  # lines in which the header must stand
_LONGEST_FIELD = 2**31 - 1
_UNQUOTED = "if quotes are plain text in this file, set quoted=False (--unquoted)"


class Dialect(NamedTuple):
    """What users may settle about a CSV file."""

    separator: str | None = None
    quoted: bool = True


def _key(name: str) -> str:
    return re.sub(r"[\s_-]", " ", name.strip().casefold())


def _place(name: str, header: Sequence[str]) -> list[int]:
    """Return where a name stands: exactly, or else but for case, spaces and dashes."""
    exact = [i for i, field in enumerate(header) if field == name]
    return exact or [i for i, field in enumerate(header) if _key(field) == _key(name)]


def _lacking(where: str, name: str, header: Sequence[str], advice: str = "") -> ValueError:
    if _place(name, header):
        return ValueError(f"{where} has two columns named {name!r}; rename one")
    listed = ", ".join(f"{field!r:.40}" for field in header[:20])
    lead = "set column to one of" if name == DEFAULT_COLUMN else "it has"
    return ValueError(f"{where} has no column {name!r}; {lead} {listed}{advice}")


def json_rows(path: str, lines: Iterable[str], names: Sequence[str]) -> Iterator[Row]:
    """Yield fields of JSON Lines. A number stays as it was written, and null is empty."""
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
                    raise _lacking(f"{path}, line {number}", name, keys)
                name = keys[places[0]]
            if not isinstance(record[name], str | None):
                raise ValueError(f"{path}, line {number}: {name} is {record[name]!r:.40}, not text")
            fields.append(record[name] or "")
        yield number, fields


def csv_rows(
    path: str, lines: Iterator[str], names: Sequence[str], dialect: Dialect
) -> Iterator[Row]:
    """Yield fields of CSV. Titles above the header and empty rows are skipped."""
    # The limit is the whole process's. It stays raised, because other readers may be running.
    csv.field_size_limit(_LONGEST_FIELD)
    sample = list(islice(lines, _SAMPLE))
    start, header, dialect = _find_header(path, sample, names, dialect)
    places = [_place(name, header) for name in names]
    for name, found in zip(names, places, strict=True):
        if len(found) != 1:
            raise _lacking(path, name, header)
    rows = _parse(path, chain(sample[start:], lines), dialect, start)
    may_swallow = dialect.separator == "\t"  # TSV is often written with no quoting at all
    for number, fields in islice(rows, 1, None):
        if len(fields) > len(header) and any(map(str.strip, fields[len(header) :])):
            raise ValueError(
                f"{path}, line {number} has {len(fields)} fields, and the header "
                f"{len(header)}; put quotes around a text that holds {dialect.separator!r}, "
                "or set separator"
            )
        if may_swallow and any("\t" in field.partition("\n")[2] for field in fields):
            may_swallow = False  # one warning is enough
            warnings.warn(
                f"{path}, line {number}: a quoted field takes in lines that look like rows; "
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
    """Return the fields of one line, up to the last that holds something."""
    try:
        _, fields = next(_parse("", [line], dialect, 0), (0, []))
    except ValueError:
        return []
    while fields and not fields[-1].strip():
        fields.pop()
    return fields


def _find_header(
    path: str, sample: list[str], names: Sequence[str], dialect: Dialect
) -> tuple[int, list[str], Dialect]:
    """Return the header's line, its fields, and the dialect in which it names the columns."""
    dialects = [dialect._replace(separator=s) for s in dialect.separator or _SEPARATORS]
    splits = {option: [_split(line, option) for line in sample] for option in dialects}

    def is_table(start: int, option: Dialect) -> bool:
        """Say whether the line has several fields, and most lines below it about as many."""
        width, below = len(splits[option][start]), splits[option][start + 1 :]
        sizes = [len(fields) for fields in below if len(fields) > 1]
        return width > 1 and 2 * sum(size <= width for size in sizes) >= len(sizes)

    def heads(start: int, option: Dialect, row: int) -> bool:
        """Say whether a line is the header of a table that runs on to a later one."""
        fields, separator = splits[option][start], str(option.separator)
        is_title = any(re.fullmatch(r"\d.*|.*:", field.strip()) for field in fields) or (
            f"{separator} " in sample[start] and f"{separator} " not in sample[row]
        )
        runs_on = all(
            splits[option][i] and sample[i].count(separator) >= len(fields) - 1
            for i in (start + 1, row)
        )
        as_wide = len(fields) >= max(len(splits[option][row]), 2)
        return not is_title and runs_on and as_wide and bool(splits[option][row - 1])

    named = [
        (start, option)
        for start in range(len(sample))
        for option in dialects
        if all(_place(name, splits[option][start]) for name in names)
    ]
    # A cell that happens to say "text" does not make its row the header.
    if named and any(heads(i, o, named[0][0]) for i in range(named[0][0]) for o in dialects):
        named = []
    if named:
        start, option = named[0]
        # A lone name is the header of one column, unless it is a title above a wider header.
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
    raise _lacking(path, missing, header, f", if line {start + 1} is its header. It must have one")
