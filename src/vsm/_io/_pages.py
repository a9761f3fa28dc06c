"""Finds the size of a Parquet file's pages, which pyarrow decompresses whole and does not report.

Each page starts with a header in Thrift's compact protocol. Its second field is the page's size
once decompressed, and its third the size in the file.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

_LONGEST_HEADER = 1 << 15
_DECOMPRESSED, _STORED = 2, 3
_TRUE, _FALSE, _I16, _I32, _I64, _BINARY, _STRUCT = 1, 2, 4, 5, 6, 8, 12  # the types in a header


def largest(source: Any, chunk: Any) -> int:
    """Return the decompressed bytes of the largest page in a column chunk of an open file."""
    start = min(chunk.data_page_offset, chunk.dictionary_page_offset or chunk.data_page_offset)
    at, size = start, 0
    # A header that cannot be understood ends the search. If it is damaged, pyarrow will say so.
    with suppress(StopIteration, KeyError, RecursionError):
        while 0 < at < start + chunk.total_compressed_size:
            data = source.read_at(_LONGEST_HEADER, at)
            fields = _integers(rest := iter(data))
            size = max(size, fields[_DECOMPRESSED])
            at += len(data) - len(bytes(rest)) + fields[_STORED]
    return size


def _integers(data: Iterator[int]) -> dict[int, int]:
    """Read a structure, and return its integers by their fields' numbers. None is negative."""
    integers, field = {}, 0
    while byte := next(data):
        step, kind = divmod(byte, 16)
        field = field + step if step else _varint(data) // 2
        if kind in (_I16, _I32, _I64):
            integers[field] = _varint(data) // 2  # the lowest bit is the sign
        elif kind == _BINARY:
            for _ in range(_varint(data)):
                next(data)
        elif kind == _STRUCT:
            _integers(data)
        elif kind not in (_TRUE, _FALSE):
            raise KeyError(kind)
    return integers


def _varint(data: Iterator[int]) -> int:
    value = 0
    for shift in range(0, 70, 7):
        value |= ((byte := next(data)) & 0x7F) << shift
        if byte < 0x80:
            break
    return value
