"""Reads regular CSV and JSON Lines for the scanner, a block of rows at a time.

`tables` and `records` define what a file holds, by checking each row in Python. Here NumPy and
msgspec parse a whole block in one call. A block on which they might disagree with that definition
raises one of `IRREGULAR`, and the caller then reads the rest row by row. So no error that is raised
here reaches a user.
"""

import codecs
import io
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import chain, filterfalse, repeat
from operator import contains, itemgetter
from typing import Any, BinaryIO

import numpy as np

from vsm._native import intern
from vsm._support import tuning
from vsm.text import records, tables
from vsm.text.parquet import RowBatch
from vsm.text.tables import RawTable, WantedColumns

IRREGULAR = (ValueError, LookupError, TypeError, ArithmeticError, RecursionError)


def blocks(file: BinaryIO, advance: Callable[[int], object]) -> Iterator[bytes]:
    """Yield a UTF-8 file in blocks of whole lines, each of which ends in a plain newline."""
    start = file.read(3).removeprefix(codecs.BOM_UTF8)
    while block := b"".join([start, file.read(tuning.GRAIN), end := file.readline(tuning.GRAIN)]):
        if len(end) == tuning.GRAIN:
            raise ValueError("a line this long has to be checked against the memory budget")
        advance(len(block))
        block, start = block if block.endswith(b"\n") else block + b"\n", b""
        yield _plain_newlines(block) if b"\r" in block else block


def _plain_newlines(block: bytes) -> bytes:
    codes = np.frombuffer(block, np.uint8)
    if np.all(codes[np.flatnonzero(codes == ord("\r")) + 1] == ord("\n")):
        return block.replace(b"\r", b"")  # several times as quick as a search for two bytes
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def json_batches(blocks: Iterator[bytes], columns: WantedColumns) -> Iterator[RowBatch]:
    """Yield batches, while each line is blank or an object that has all the wanted fields."""
    import msgspec

    def column(name: str, convert: Callable[..., Any], plain: set[type]) -> list[Any]:
        """Convert a field of each object. For the `plain` types, `str` does that more quickly."""
        values = list(map(itemgetter(name), objects))
        is_plain = plain.issuperset(map(type, values))
        return list(map(str, values) if is_plain else (convert(v, name, "") for v in values))

    decode = msgspec.json.Decoder(float_hook=Decimal).decode
    named_texts = columns._replace(metadata=()).all
    for block in blocks:
        try:
            objects = list(map(decode, filterfalse(bytes.isspace, io.BytesIO(block))))
        except msgspec.DecodeError as error:  # which is not a ValueError in msgspec 0.20
            raise ValueError("a line is not strict JSON") from error
        texts = {c: column(c, records.as_text, {str, int}) for c in named_texts}
        cells = {c: column(c, records.as_cell, {int}) for c in columns.metadata}
        yield _batch(columns, texts, cells)


def csv_batches(
    blocks: Iterator[bytes], table: RawTable, columns: WantedColumns, quoted: bool
) -> Iterator[RowBatch]:
    """Yield batches, while each line is empty or part of a row as wide as the header.

    A text keeps the spaces at its start, which the csv module drops and the scanner ignores.
    """
    if table.has_row_names or table.separator not in (None, *tables.SEPARATORS):
        raise ValueError("NumPy does not know this dialect")
    options: Any = {"quotechar": '"' if quoted else None, "comments": None, "encoding": "utf-8"}
    separator, places = table.separator or ",", columns.places("", table.header)
    for block in _whole_rows(blocks, table, quoted):
        rows = np.loadtxt(io.BytesIO(block), object, delimiter=separator, ndmin=2, **options)
        fields = rows.T.tolist()
        if len(fields) != len(table.header) or not _is_data(block, fields, table):
            raise ValueError("a row may have to be padded, skipped or refused")
        texts = {c: fields[i] for c, i in places.items()}
        cells = {c: [cell.strip() or None for cell in texts[c]] for c in columns.metadata}
        yield _batch(columns, texts, cells)


def _whole_rows(blocks: Iterator[bytes], table: RawTable, quoted: bool) -> Iterator[bytes]:
    """Regroup the lines below the header into whole rows, while their quotes follow RFC 4180.

    Quotes then open and close in turn, since a doubled quote closes a field and opens it again.
    """
    held, beside_quotes = b"", b'"\n' + (table.separator or "").encode()
    for block in chain([next(blocks, b"").split(b"\n", table.start)[table.start]], blocks):
        block = held + block
        codes = np.frombuffer(block, np.uint8)
        quotes = np.flatnonzero(codes == ord('"')) if quoted else np.zeros(0, int)
        # Before the first byte, the index -1 finds the newline that ends the block.
        outside = codes[np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])].tobytes()
        end = len(block)
        while (n_quotes := quotes.searchsorted(end)) % 2:  # go back to the open quote's line
            end = block.rfind(b"\n", 0, quotes[n_quotes - 1]) + 1
        block, held = block[:end], block[end:]
        if outside.strip(beside_quotes) or len(held) > tuning.GRAIN:
            raise ValueError("these quotes may be plain text")
        if block.lstrip(b"\n"):
            yield block
    if held:
        raise ValueError("a quote is not closed")


def _is_data(block: bytes, fields: list[list[str]], table: RawTable) -> bool:
    """Say whether `RawTable.rows` is sure to yield each of these rows as it stands."""
    if b"\0" in block or (table.quotes_text and "NA" in map(str.strip, chain(*fields))):
        return False
    if table.separator == "\t" and any(map(contains, chain(*fields), repeat("\n"))):
        return False  # quotes that are plain text may have joined several rows
    if len(fields) == 1:  # in which a tab may be a separator, and a row of separators is empty
        is_filled = all(map(str.strip, filter(None, fields[0]), repeat(" ;")))
        return is_filled and b"\t" not in block and b"\x1f" not in block
    # One column is enough to show that no row is empty, and that none repeats the header. The one
    # that starts with the shortest cell is likely to be the quickest to check.
    names = set(map(tables.bare, table.header))
    distinct = map(set, sorted(fields, key=lambda column: len(column[0])))
    return any(all(map(str.strip, c)) and names.isdisjoint(map(tables.bare, c)) for c in distinct)


def _batch(columns: WantedColumns, texts: dict[str, list[str]], cells: dict[str, Any]) -> RowBatch:
    """Pack the columns of text and of names, which are both in `texts`."""
    names = None if columns.name is None else list(map(str.strip, texts[columns.name]))
    if not all(names or ()):
        raise ValueError("a row has no name")
    packed = [intern.pack(texts[column]) for column in columns.text]
    return RowBatch(packed, None if names is None else intern.pack(names), cells)
