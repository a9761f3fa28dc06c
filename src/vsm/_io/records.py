"""Reads JSON as a stream of records: one on each line, indented, or all in one array."""

import json
import re
from collections.abc import Iterator
from typing import Any

from vsm._io.cells import Text
from vsm._io.columns import DEFAULT_COLUMN, Columns, Fields, Row, no_column, place, places

_BLANKS = re.compile(r"[\s\ufeff]*")
_LONGEST_TOKEN = 12  # a pair of \u escapes, which is longer than -Infinity


class _Number(str):
    """A number as it was spelled, so that the name 1.50 does not become 1.5."""

    __slots__ = ()


_DECODER = json.JSONDecoder(parse_int=_Number, parse_float=_Number, parse_constant=lambda _: None)


def rows(path: str, pieces: Iterator[str], columns: Columns, fields: Fields) -> Iterator[Row]:
    """Yield a row for each object or string. A field that is absent is read like null."""
    columns = columns.or_default()
    # Other files of the call may have the fields that this one lacks, but it must have some text.
    has_text, first = False, None
    for line, record in _Stream(path, pieces).records():
        if type(record) is str:
            record = {DEFAULT_COLUMN: record}
        elif not isinstance(record, dict):
            raise ValueError(
                f"{path}, line {line}: a document is a JSON object or a string, "
                f"not {_shown(record)}"
            )
        if not has_text:
            has_text = any(places(column, list(record)) for column in columns.text)
            first = first or dict.fromkeys(record)
        texts = [_text(fields.get(record, c, path, line), c, path, line) for c in columns.text]
        values = [_cell(fields.get(record, c, path, line), c, path, line) for c in columns.metadata]
        name = None
        if columns.name is not None:
            if (name := fields.get(record, columns.name, path, line)) is None:
                place(f"{path}, line {line}", columns.name, list(record))
            name = _text(name, columns.name, path, line)
        yield line, name, values, texts
    if first is not None and not has_text:
        raise no_column(path, columns.text[0], first)


def _shown(value: object) -> str:
    """Describe a value without printing it, because it may be huge or nest deeply."""
    if isinstance(value, list | dict):
        return "an array" if isinstance(value, list) else "an object"
    return "a number" if isinstance(value, _Number) else json.dumps(value)


def _text(value: Any, column: str, path: str, line: int) -> str:
    if type(value) is str:
        return value
    if value is None or isinstance(value, _Number):
        return str(value or "")
    raise ValueError(f"{path}, line {line}: {column} is {_shown(value)}, not text")


def _cell(value: Any, column: str, path: str, line: int) -> str | None:
    """Return a value in the form that `cells.typed` takes."""
    if isinstance(value, list | dict):
        raise ValueError(f"{path}, line {line}: {column} is {_shown(value)}, not a single value")
    if isinstance(value, _Number):
        return str(float(value)) if "e" in value.lower() else str(value)
    if isinstance(value, bool):
        return json.dumps(value)
    return Text(value) if value else None


class _Stream:
    """Decodes one value at a time with the json module, and holds no more text than that needs."""

    def __init__(self, path: str, pieces: Iterator[str]) -> None:
        self._path, self._pieces = path, pieces
        self._text, self._at = "", 0
        self._line, self._counted = 1, 0  # the position `_counted` is on this line

    def records(self) -> Iterator[tuple[int, Any]]:
        """Yield each value of the file or of its one array, with the line where it starts."""
        if not self._take("["):
            while self._peek():
                yield self._value()
            return
        more = self._peek() != "]"
        while more:
            yield self._value()
            more = self._take(",")
        if not self._take("]"):
            cause = "expected ',' or ']'" if self._peek() else "the file ends inside its array"
            raise ValueError(f"{self._path}, line {self._line_now()}: {cause}")
        if self._peek():
            raise ValueError(
                f"{self._path}, line {self._line_now()}: there is more after the array; "
                "a file holds one array, or else one object on each line"
            )

    def _peek(self) -> str:
        """Skip white space, and return the next character, or "" at the end of the file."""
        while True:
            blanks = _BLANKS.match(self._text, self._at)
            assert blanks
            self._at = blanks.end()
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _take(self, character: str) -> bool:
        found = self._peek() == character
        self._at += found
        return found

    def _value(self) -> tuple[int, Any]:
        self._peek()
        line = self._line_now()
        while True:
            try:
                value, self._at = _DECODER.raw_decode(self._text, self._at)
                return line, value
            except RecursionError:
                cause = "it nests too deeply"
                break
            except json.JSONDecodeError as error:
                last = line + self._text.count("\n", self._at, error.pos)
                cause = error.msg.removesuffix(" at") + f" on line {last}" * (last > line)
                is_cut = cause.startswith("Unterminated string")
                is_cut |= error.pos + _LONGEST_TOKEN >= len(self._text)
            if not (is_cut and self._read_more()):
                break
        raise ValueError(f"{self._path}, line {line} is not one JSON object ({cause})")

    def _line_now(self) -> int:
        self._line += self._text.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def _read_more(self) -> bool:
        """Drop what is decoded and read on. Return False at the end of the file.

        The text grows by at least a quarter, so a long value is decoded in linear time.
        """
        self._line_now()
        held = [self._text[self._at :]]
        self._text, self._at, self._counted = "", 0, 0
        wanted = len(held[0]) // 4
        for piece in self._pieces:
            held.append(piece)
            if (wanted := wanted - len(piece)) < 0:
                break
        self._text = "".join(held)
        return len(held) > 1
