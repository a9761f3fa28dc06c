"""Reads JSON records: one on each line, indented, in one array, or in an array inside an object."""

import json
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain, islice
from typing import Any

from vsm._support.metadata import Text
from vsm.text import streams
from vsm.text.tables import DEFAULT_COLUMN, Fields, Row, WantedColumns, lookup, no_column

# A Decimal keeps its digits, so that the name 1.50 does not become 1.5.
_DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=lambda _: None)
_ABSENT = object()


def rows(
    path: str, pieces: Iterator[bytes], columns: WantedColumns, fields: Fields
) -> Iterator[Row]:
    """Yield a row for each object or string. A field that is absent is read like null."""
    columns = columns.or_default()
    # Other files of the call may have the fields that this one lacks, but it must have some text.
    has_text, first = False, None
    for number, record in _unwrapped(path, _values(path, pieces), columns):
        at = streams.where(path, number)
        if isinstance(record, str):
            record = {DEFAULT_COLUMN: record}
        elif not isinstance(record, dict):
            raise ValueError(f"{at}: a document must be a JSON object or a string")
        if not has_text:
            has_text = any(_has(record, column, at) for column in columns.text)
            first = first or dict.fromkeys(record)
        texts = [as_text(fields.get(record, c, path, at), c, at) for c in columns.text]
        cells = [as_cell(fields.get(record, c, path, at), c, at) for c in columns.metadata]
        name = columns.name and as_text(lookup(record, columns.name, at, None), columns.name, at)
        yield number, name, cells, texts
    if first is not None and not has_text:
        raise no_column(path, columns.text[0], first)


def _has(record: object, column: str, at: str) -> bool:
    return isinstance(record, dict) and lookup(record, column, at, _ABSENT) is not _ABSENT


def _unwrapped(
    path: str, values: Iterator[tuple[int, Any]], columns: WantedColumns
) -> Iterator[tuple[int, Any]]:
    """Return the values or, for a file like {"data": [records]}, the records inside."""
    first = list(islice(values, 2))
    if len(first) == 1 and isinstance(outer := first[0][1], dict):
        lacking = [column for column in columns.text if not _has(outer, column, path)]
        arrays = {
            # A column may be given as "text" or as "data.text".
            key: [{key: item} | item if isinstance(item, dict) else item for item in items]
            for key, items in outer.items()
            if isinstance(items, list) and lacking
        }
        found = [k for k in arrays if any(_has(r, c, path) for r in arrays[k] for c in lacking)]
        if len(found) > 1:
            raise ValueError(
                f"{path} has records in {found[0]!r} and in {found[1]!r}; "
                f"set column to one of them, such as '{found[0]}.{lacking[0]}'"
            )
        if found:
            return enumerate(arrays[found[0]], 1)
    return chain(first, values)


def _values(path: str, pieces: Iterator[bytes]) -> Iterator[tuple[int, Any]]:
    """Yield each value with its number. If the first line is a whole value, so must all be."""
    head = b""
    for piece in pieces:
        head += piece
        if head.lstrip().startswith(b"[") or b"\n" in head.lstrip():
            break
    line, pieces = head.lstrip().partition(b"\n")[0], chain([head], pieces)
    if line.startswith(b"["):
        return _streamed(path, pieces, is_array=True)
    try:
        _DECODER.decode(line.decode("utf-8", "surrogatepass"))
    except (ValueError, ArithmeticError, RecursionError):
        return _streamed(path, pieces, is_array=False) if line else iter(())
    return _lines(path, pieces)


def _lines(path: str, pieces: Iterator[bytes]) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(streams.lines_of(pieces), 1):
        if line := line.lstrip("\ufeff").strip():
            try:
                yield number, _DECODER.decode(line)
            except (ValueError, ArithmeticError, RecursionError) as error:
                cause = getattr(error, "msg", error)
                raise ValueError(
                    f"{path}, line {number} is not one JSON object ({cause})"
                ) from None


def _streamed(path: str, pieces: Iterator[bytes], is_array: bool) -> Iterator[tuple[int, Any]]:
    """Yield the values of a file, or the items of its array, holding one at a time."""
    import ijson

    # ijson.items would spell out the path of each value, in memory quadratic in the nesting.
    events = ijson.basic_parse(ijson.from_iter(filter(None, pieces)), multiple_values=not is_array)
    number, depth, builder = 1, 0, ijson.ObjectBuilder()
    try:
        for event, value in events:
            depth -= event in ("end_map", "end_array")
            is_outer = is_array and not depth and event.endswith("array")
            depth += event in ("start_map", "start_array")
            if not is_outer:
                builder.event(event, value)
                if depth == is_array:
                    yield number, builder.value
                    number, builder = number + 1, ijson.ObjectBuilder()
    except (ijson.JSONError, ArithmeticError, ValueError) as error:
        cause = str(error).partition("\n")[0][:100]
        raise ValueError(f"{path}, record {number} is not valid JSON ({cause})") from None


def as_text(value: Any, column: str, at: str) -> str:
    """Return a value as a text or a name."""
    if isinstance(value, list | dict | bool):
        raise ValueError(f"{at}: {column} is an array, an object or a boolean, not text")
    return "" if value is None else str(value)


def as_cell(value: Any, column: str, at: str) -> str | None:
    """Return a value in the form that `metadata.typed_column` takes."""
    if isinstance(value, list | dict):
        raise ValueError(f"{at}: {column} is an array or an object, not a single value")
    if value is None or isinstance(value, str):
        return Text(value) if value else None
    return json.dumps(float(value) if isinstance(value, Decimal) else value)
