"""Reads Parquet through pyarrow, in batches whose text never becomes Python strings."""

import codecs
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, repeat
from typing import Any

import numpy as np

from vsm._native import intern, strings
from vsm._support import budget as _budget
from vsm._support import tuning
from vsm._support.budget import Budget
from vsm._support.metadata import Text
from vsm._support.types import Array, Packed
from vsm.text.streams import Piece
from vsm.text.tables import Row, WantedColumns

_PER_ROW = 16  # the bytes that a row takes besides its text
_PLAIN_TYPES = (
    *("string", "large_string", "binary", "large_binary", "null", "bool"),
    *("int", "uint", "halffloat", "float", "double", "date", "time"),
)


@dataclass
class RowBatch:
    """Consecutive rows of a file, as columns."""

    texts: list[Packed]
    names: Packed | None
    metadata: dict[str, Array | list[Any]]

    def __len__(self) -> int:
        return len(self.texts[0][1]) - 1

    def pieces(self) -> Iterator[Piece]:
        """Yield the texts as UTF-8 with DOCUMENT_END after each, as `Files.utf8` does."""
        ends = sum(bounds - bounds[0] for _, bounds in self.texts) + np.arange(len(self) + 1)
        marks = np.arange(tuning.GRAIN, ends[-1] - tuning.GRAIN // 2, tuning.GRAIN)
        cuts = np.unique([0, *np.searchsorted(ends, marks), len(self)]).tolist()
        for start, stop in pairwise(cuts):
            join = partial(strings.join_rows, self.texts, start, stop)
            if ends[stop] - ends[start] <= 4 * tuning.GRAIN:
                yield join  # a thread will call it
            else:  # a very long row is streamed, to keep the scanner's buffers small
                yield from _cut(join())

    def rows(self, numbers: Iterator[int]) -> Iterator[Row]:
        """Yield the rows one by one, for a caller that needs Python strings."""
        texts = [intern.unpack(*column) for column in self.texts]
        names = repeat(None) if self.names is None else intern.unpack(*self.names)
        values = [[Text(v) if isinstance(v, str) else v for v in c] for c in self.metadata.values()]
        for i, name in zip(range(len(self)), names, strict=False):
            yield next(numbers), name, [c[i] for c in values], [c[i] for c in texts]


def batches(
    path: str, columns: WantedColumns, budget: Budget, advance: Callable[[int], object]
) -> Iterator[RowBatch]:
    """Yield a file's rows in batches of bounded size. `advance` gets their share of its bytes."""
    arrow, columns = _arrow(), columns.or_default()
    try:
        with arrow.OSFile(path) as source:
            # With a buffer, pyarrow holds one page of each column instead of a whole row group.
            # In nanoseconds, the INT96 times that Spark writes would wrap around after 2262.
            file = arrow.parquet.ParquetFile(
                source, buffer_size=tuning.GRAIN, pre_buffer=False, coerce_int96_timestamp_unit="us"
            )
            header = _flattened(arrow.Table.from_batches([], file.schema_arrow)).column_names
            keys = {name: header[i] for name, i in columns.places(path, header).items()}
            first, share = 1, source.size() / max(file.metadata.num_rows, 1)
            for rows in file.iter_batches(1, columns=[*set(keys.values())], use_threads=False):
                table = _flattened(arrow.Table.from_batches([rows]))
                batch = _batch(path, first, table, columns, keys)
                lengths = (np.diff(bounds).max() for _, bounds in batch.texts)
                if budget.limited and max(lengths) > _budget.largest_page(budget):
                    raise _budget.too_long(budget, f"a row of {path}")
                yield batch
                first += len(rows)
                advance(round(share * len(rows)))
                # The file's statistics cannot size a batch, since they count a repeated text once.
                fitting = 2 * tuning.GRAIN * len(rows) // (rows.nbytes + _PER_ROW * len(rows) + 1)
                file.reader.set_batch_size(max(1, min(fitting, 8 * len(rows))))
    except (arrow.ArrowException, OSError, UnicodeError) as error:
        if getattr(error, "errno", None):
            raise OSError(error.args[0], os.strerror(error.args[0]), path) from None
        raise ValueError(f"{path} is not a Parquet file, or is damaged: {error}") from None


def _arrow() -> Any:
    try:
        import pyarrow.compute
        import pyarrow.parquet
    except ImportError as error:
        raise ImportError("reading Parquet needs pyarrow: pip install pyarrow") from error
    return pyarrow


def _flattened(table: Any) -> Any:
    """Replace each struct by its fields, under dotted names such as "data.text"."""
    while any(map(_arrow().types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def _batch(
    path: str, first: int, table: Any, columns: WantedColumns, keys: dict[str, str]
) -> RowBatch:
    """Check and convert the wanted columns. `keys` gives their names as the file spells them."""
    texts = [_buffers(_strings(path, table, keys[name])) for name in columns.text]
    metadata = {name: _values(path, table, keys[name]) for name in columns.metadata}
    if columns.name is None:
        return RowBatch(texts, None, metadata)
    trimmed = _arrow().compute.utf8_trim_whitespace(_strings(path, table, keys[columns.name]))
    text, bounds = _buffers(trimmed)
    if len(unnamed := first + np.flatnonzero(np.diff(bounds) == 0)):
        raise ValueError(f"{path}, row {unnamed[0]} has no {columns.name}")
    names = np.pad(text[bounds[0] : bounds[-1]], (0, intern.SLACK)), bounds - bounds[0]
    return RowBatch(texts, names, metadata)


def _column(path: str, table: Any, name: str) -> Any:
    """Return a column without dictionary encoding, if it holds strings, numbers or dates."""
    array = table[name].chunk(0)
    if _arrow().types.is_dictionary(array.type):
        array.indices.validate(full=True)
        array = array.dictionary_decode()
    # An extension such as pandas' Period is stored as numbers that mean something else.
    extension = (table.field(name).metadata or {}).get(b"ARROW:extension:name", b"")
    if extension or not str(array.type).startswith(_PLAIN_TYPES):
        raise ValueError(
            f"{path}: the column {name} holds {extension.decode() or array.type}; "
            "convert it to strings, numbers or dates"
        )
    return array


def _strings(path: str, table: Any, name: str) -> Any:
    """Return a column as valid UTF-8."""
    arrow, array = _arrow(), _column(path, table, name)
    try:
        text = array if array.type == arrow.string() else array.cast(arrow.large_string())
        text.validate(full=True)  # pyarrow has not checked that they are UTF-8
    except arrow.ArrowException as error:
        raise ValueError(f"{path}: the column {name} is not UTF-8 text: {error}") from None
    return text


def _values(path: str, table: Any, name: str) -> Array | list[Any]:
    """Return a column of metadata, in the type that the file gives it."""
    array = _column(path, table, name)
    kind = str(array.type)
    if kind.endswith(("string", "binary")) or kind.startswith(("time32", "time64")):
        array = _strings(path, table, name)  # equal values will share one Python string
        coded = array.dictionary_encode(null_encoding="encode")
        distinct = np.array(coded.dictionary.to_pylist(), object)
        return np.asarray(distinct[coded.indices.to_numpy()])
    if array.null_count and kind.startswith(("int", "uint", "bool", "null")):
        return list(array.to_pylist())  # NumPy would round large integers
    return np.asarray(array.to_numpy(zero_copy_only=False))


def _buffers(array: Any) -> Packed:
    """Return the bytes of an array of strings and their bounds. A null has no bytes."""
    _, offsets, data = array.buffers()
    dtype = np.int64 if array.type == _arrow().large_string() else np.int32
    bounds = np.frombuffer(offsets, dtype)[array.offset :][: len(array) + 1]
    return np.frombuffer(data or b"", np.uint8), bounds.astype(np.int64)


def _cut(text: bytes) -> Iterator[bytes]:
    """Cut UTF-8 into pieces of whole characters."""
    slices = (text[start : start + tuning.GRAIN] for start in range(0, len(text), tuning.GRAIN))
    parts = codecs.iterdecode(slices, "utf-8", "surrogateescape")  # DOCUMENT_END is not UTF-8
    return (part.encode("utf-8", "surrogateescape") for part in parts)
