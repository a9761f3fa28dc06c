"""Reads Parquet through pyarrow, in batches whose text never becomes Python strings."""

import codecs
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from vsm._native import intern, strings
from vsm._support import budget as _budget
from vsm._support import tuning
from vsm._support.budget import Budget
from vsm._support.metadata import Text
from vsm._support.types import Array, Integers, Packed
from vsm.text.streams import Piece
from vsm.text.tables import Row, WantedColumns

_PER_ROW = 16  # the bytes that a row takes besides its text
_PLAIN_TYPES = (
    *("string", "large_string", "binary", "large_binary", "null", "bool"),
    *("int", "uint", "halffloat", "float", "double", "date", "time"),
)


def partitions(path: str) -> dict[str, str | None]:
    """Return the columns that Hive's folders, such as year=2020, give to all of a file's rows."""
    pairs = (unquote(folder).split("=", 1) for folder in Path(path).parent.parts if "=" in folder)
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}


def _arrow() -> Any:
    try:
        import pyarrow.compute
        import pyarrow.parquet
    except ImportError as error:
        raise ImportError("reading Parquet needs pyarrow: pip install pyarrow") from error
    return pyarrow


@contextmanager
def _naming(path: str) -> Iterator[None]:
    """Turn pyarrow's errors about a file's contents into a ValueError that names the file."""
    try:
        yield
    except (_arrow().ArrowException, OSError, UnicodeError) as error:
        if getattr(error, "errno", None):
            raise OSError(error.args[0], os.strerror(error.args[0]), path) from None
        raise ValueError(f"{path} is not a Parquet file, or is damaged: {error}") from None


def batches(
    path: str, columns: WantedColumns, budget: Budget, advance: Callable[[int], object]
) -> Iterator["RowBatch"]:
    """Yield a file's rows in batches of bounded size. `advance` gets their share of its bytes."""
    arrow, columns = _arrow(), columns.or_default()
    with _naming(path), arrow.OSFile(path) as source:
        # With a buffer, pyarrow holds one page of each column instead of a whole row group.
        # In nanoseconds, the INT96 times that Spark writes would wrap around after the year 2262.
        file = arrow.parquet.ParquetFile(
            source, buffer_size=tuning.GRAIN, pre_buffer=False, coerce_int96_timestamp_unit="us"
        )
        leaves, folders = dict(_leaves(file.schema_arrow, ())), partitions(path)
        header = [*leaves, *(key for key in folders if key not in leaves)]
        keys = {name: header[i] for name, i in columns.places(path, header).items()}
        constants = {name for name, key in keys.items() if key not in leaves}
        wanted = list(dict.fromkeys(key for key in keys.values() if key in leaves))
        first, share = 1, source.size() / max(file.metadata.num_rows, 1)
        for rows in file.iter_batches(1, columns=wanted, use_threads=False):
            arrays = {
                name: _column(path, rows, leaves[key])
                if key in leaves
                else arrow.repeat(arrow.scalar(folders[key], arrow.string()), len(rows))
                for name, key in keys.items()
            }
            batch = RowBatch(path, first, arrays, columns, constants)
            if budget.limited and batch.longest() > _budget.largest_page(budget):
                raise _budget.too_long(budget, f"a row of {path}")
            yield batch
            first += len(rows)
            advance(round(share * len(rows)))
            # The file's statistics cannot size a batch, since they count a repeated text once.
            fitting = 2 * tuning.GRAIN * len(rows) // (rows.nbytes + _PER_ROW * len(rows) + 1)
            file.reader.set_batch_size(max(1, min(fitting, 8 * len(rows))))


def _leaves(fields: Any, outer: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield the dotted name of each column, also inside structs, with the names on its way."""
    for field in fields:
        names = (*outer, field.name)
        if _arrow().types.is_struct(field.type):
            yield from _leaves(field.type, names)
        else:
            yield ".".join(names), names


def _column(path: str, rows: Any, names: tuple[str, ...]) -> Any:
    """Return a column without dictionary encoding, if it holds strings, numbers or dates."""
    array, types = rows.column(names[0]), _arrow().types
    if names[1:]:
        array = _arrow().compute.struct_field(array, list(names[1:]))
    if types.is_dictionary(array.type):
        array.indices.validate(full=True)
        array = array.dictionary_decode()
    # An extension such as pandas' Period is stored as numbers that mean something else.
    extension = (rows.schema.field(names[0]).metadata or {}).get(b"ARROW:extension:name", b"")
    if extension or not str(array.type).startswith(_PLAIN_TYPES):
        raise ValueError(
            f"{path}: the column {'.'.join(names)} holds {extension.decode() or array.type}; "
            "convert it to strings, numbers or dates"
        )
    return array


@dataclass
class RowBatch:
    """Consecutive rows of a file, from the row numbered `first`."""

    path: str
    first: int
    arrays: dict[str, Any]
    columns: WantedColumns
    untyped: set[str]  # the columns that come from the names of folders

    def __len__(self) -> int:
        return len(self.arrays[self.columns.text[0]])

    def longest(self) -> int:
        """Return the bytes of the longest text."""
        bounds = (_buffers(self._strings(name))[1] for name in self.columns.text)
        return max(int(np.diff(each).max()) for each in bounds)

    def pieces(self) -> Iterator[Piece]:
        """Yield the texts as UTF-8 with DOCUMENT_END after each, as `Files.utf8` does."""
        texts = [_buffers(self._strings(name)) for name in self.columns.text]
        ends = sum(bounds - bounds[0] for _, bounds in texts) + np.arange(len(self) + 1)
        marks = np.arange(tuning.GRAIN, ends[-1] - tuning.GRAIN // 2, tuning.GRAIN)
        cuts = np.unique([0, *np.searchsorted(ends, marks), len(self)]).tolist()
        for start, stop in pairwise(cuts):
            join = partial(strings.join_rows, texts, start, stop)
            if ends[stop] - ends[start] <= 4 * tuning.GRAIN:
                yield join  # a thread will call it
            else:  # a very long row is streamed, to keep the scanner's buffers small
                yield from _cut(join())

    def names(self) -> Packed | None:
        """Return the rows' names, without white space around them."""
        if self.columns.name is None:
            return None
        names = _arrow().compute.utf8_trim_whitespace(self._strings(self.columns.name))
        text, bounds = _buffers(names)
        if len(unnamed := self.first + np.flatnonzero(np.diff(bounds) == 0)):
            raise ValueError(f"{self.path}, row {unnamed[0]} has no {self.columns.name}")
        return np.pad(text[bounds[0] : bounds[-1]], (0, intern.SLACK)), bounds - bounds[0]

    def metadata(self) -> dict[str, Array | list[Any]]:
        """Return the values of each column of metadata, in the types that the file gives them."""
        return {name: self._values(name) for name in self.columns.metadata}

    def rows(self) -> Iterator[Row]:
        """Yield the rows one by one, for a caller that needs Python strings."""
        texts = [intern.unpack(*_buffers(self._strings(name))) for name in self.columns.text]
        packed = self.names()
        names = None if packed is None else intern.unpack(*packed)
        values = [
            [Text(v) if isinstance(v, str) and name not in self.untyped else v for v in column]
            for name, column in self.metadata().items()
        ]
        for i in range(len(self)):
            name = None if names is None else names[i]
            yield self.first + i, name, [c[i] for c in values], [c[i] for c in texts]

    def _strings(self, name: str) -> Any:
        """Return a column as valid UTF-8."""
        arrow, array = _arrow(), self.arrays[name]
        try:
            text = array if array.type == arrow.string() else array.cast(arrow.large_string())
            text.validate(full=True)  # pyarrow has not checked that they are UTF-8
        except arrow.ArrowException as error:
            raise ValueError(f"{self.path}: the column {name} is not UTF-8 text: {error}") from None
        return text

    def _values(self, name: str) -> Array | list[Any]:
        array, kind = self.arrays[name], str(self.arrays[name].type)
        if kind.endswith(("string", "binary")) or kind.startswith(("time32", "time64")):
            coded = self._strings(name).dictionary_encode(null_encoding="encode")
            distinct = np.array(coded.dictionary.to_pylist(), object)
            return np.asarray(distinct[coded.indices.to_numpy()])
        if array.null_count and kind.startswith(("int", "uint", "bool", "null")):
            return list(array.to_pylist())  # NumPy would round large integers
        return np.asarray(array.to_numpy(zero_copy_only=False))


def _buffers(array: Any) -> tuple[Array, Integers]:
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
