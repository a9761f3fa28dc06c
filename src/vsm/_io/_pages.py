"""Finds the size of a Parquet file's pages, which pyarrow decompresses whole and does not report.

The file's footer and each page's header are structures in Thrift's compact protocol, whose fields
are numbered in the format's parquet.thrift. The footer is read here too, because pyarrow aborts the
process when it is asked about a column chunk that is damaged.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

_LONGEST_HEADER = 1 << 15
_ROW_GROUPS, _CHUNKS, _ABOUT_CHUNK = 4, 1, 3
_PATH, _CHUNK_DECOMPRESSED, _CHUNK_STORED, _FIRST_PAGE, _DICTIONARY_PAGE = 3, 6, 7, 9, 11
_PAGE_DECOMPRESSED, _PAGE_STORED = 2, 3
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST = range(1, 10)
_STRUCT = 12
# What cannot be understood ends the search. If it is damaged, pyarrow will say so when it reads it.
_UNEXPECTED = (StopIteration, LookupError, TypeError, AttributeError, RecursionError)


def largest(source: Any, columns: Collection[str], ignored: float) -> int:
    """Return the most bytes that a page of each column can take together, once decompressed.

    Row groups that take at most `ignored` bytes in all are not looked at.
    """
    end, paths, size = source.size() - 8, [[name.encode()] for name in columns], 0
    length = int.from_bytes(source.read_at(4, end), "little")
    with suppress(*_UNEXPECTED):
        for group in _value(iter(source.read_at(length, end - length)), _STRUCT)[_ROW_GROUPS]:
            chunks = [c[_ABOUT_CHUNK] for c in group[_CHUNKS] if c[_ABOUT_CHUNK][_PATH] in paths]
            if sum(chunk[_CHUNK_DECOMPRESSED] for chunk in chunks) > ignored:
                size = max(size, sum(_largest_in(source, chunk) for chunk in chunks))
    return size


def _largest_in(source: Any, chunk: dict[int, Any]) -> int:
    at = min(chunk[_FIRST_PAGE], chunk.get(_DICTIONARY_PAGE) or chunk[_FIRST_PAGE])
    end, size = min(at + chunk[_CHUNK_STORED], source.size()), 0
    with suppress(*_UNEXPECTED):
        while at < end:
            data = source.read_at(_LONGEST_HEADER, at)
            header = _value(rest := iter(data), _STRUCT)
            size = max(size, header[_PAGE_DECOMPRESSED])
            at += len(data) - len(bytes(rest)) + header[_PAGE_STORED]
    return size


def _value(data: Iterator[int], kind: int) -> Any:
    """Read one value. A structure becomes a dict by field number, and no integer is negative."""
    if kind in (_I16, _I32, _I64):
        return _varint(data) // 2  # the lowest bit is the sign
    if kind in (_TRUE, _FALSE, _BYTE):
        return next(data)
    if kind in (_BINARY, _DOUBLE):
        return bytes([next(data) for _ in range(_varint(data) if kind == _BINARY else 8)])
    if kind == _LIST:
        size, kind = divmod(next(data), 16)
        return [_value(data, kind) for _ in range(size if size < 15 else _varint(data))]
    if kind != _STRUCT:
        raise KeyError(kind)
    fields, field = {}, 0
    while byte := next(data):
        step, kind = divmod(byte, 16)
        field = field + step if step else _varint(data) // 2
        if kind not in (_TRUE, _FALSE):  # such a field has no bytes of its own
            fields[field] = _value(data, kind)
    return fields


def _varint(data: Iterator[int]) -> int:
    value = 0
    for shift in range(0, 70, 7):
        value |= ((byte := next(data)) & 0x7F) << shift
        if byte < 0x80:
            break
    return value
