"""Reads Parquet through pyarrow, in batches whose text never becomes Python strings."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from vsm._base.arrays import LARGEST_EXACT
from vsm._base.types import Array, Integers, Packed
from vsm._io import _pages
from vsm._io.cells import Text
from vsm._io.columns import Columns, Row, place
from vsm._io.textfiles import Decoder, Piece
from vsm._native import intern, strings
from vsm._runtime import costs, tuning
from vsm._runtime.budget import Budget

# The files without rows that Spark and Dask write beside the parts of a table.
SIDE_FILES = ("_SUCCESS", "_metadata", "_common_metadata")

_NAME = re.compile(r"\.(parquet|parq|pq)(\.(gzip|gz|snappy|zstd))?$", re.IGNORECASE)
_PER_ROW = 16  # the bytes that a row takes besides its text


def is_parquet(path: str) -> bool:
    """Say whether a file's name is that of a Parquet file."""
    return bool(_NAME.search(path))


def _arrow() -> Any:
    try:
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
    path: str, columns: Columns, decoder: Decoder, budget: Budget, advance: Callable[[int], object]
) -> Iterator["Batch"]:
    """Yield a file's rows in batches of bounded size. `advance` gets their share of its bytes."""
    arrow, columns = _arrow(), columns.or_default()
    with _naming(path), arrow.OSFile(path) as source:
        # With a buffer, pyarrow holds one page of each column instead of a whole row group.
        file = arrow.parquet.ParquetFile(source, buffer_size=tuning.GRAIN, pre_buffer=False)
        header = file.schema_arrow.names
        keys = {name: header[place(path, name, header)] for name in columns.all}
        wanted = list(dict.fromkeys(keys.values()))
        most = costs.largest_page(budget)
        if budget.limited and (page := _pages.largest(source, wanted, most)) > most:
            raise costs.too_long(budget, f"a page of {page / 1e6:.0f} MB in {path}")
        first, share = 1, source.size() / max(file.metadata.num_rows, 1)
        for rows in file.iter_batches(1, columns=wanted, use_threads=False):
            arrays = {name: rows.column(key) for name, key in keys.items()}
            yield Batch(path, first, arrays, columns, decoder)
            first += len(rows)
            advance(round(share * len(rows)))
            # The file's statistics cannot size a batch, since they count a repeated text once.
            fitting = 2 * tuning.GRAIN * len(rows) // (rows.nbytes + _PER_ROW * len(rows) + 1)
            file.reader.set_batch_size(max(1, min(fitting, 8 * len(rows))))


class Batch:
    """Consecutive rows of a file, from the row numbered `first`."""

    def __init__(
        self, path: str, first: int, arrays: dict[str, Any], columns: Columns, decoder: Decoder
    ) -> None:
        self.path, self.first = path, first
        self._arrays, self._columns, self._decoder = arrays, columns, decoder

    def __len__(self) -> int:
        return len(self._arrays[self._columns.text[0]])

    def pieces(self) -> Iterator[Piece]:
        """Yield the texts as UTF-8 with DOCUMENT_END after each, as `Files.utf8` does."""
        texts = [_buffers(self._strings(name)) for name in self._columns.text]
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
        if self._columns.name is None:
            return None
        import pyarrow.compute

        text, bounds = _buffers(
            pyarrow.compute.utf8_trim_whitespace(self._strings(self._columns.name))
        )
        if len(unnamed := np.flatnonzero(np.diff(bounds) == 0)):
            raise ValueError(
                f"{self.path}, row {self.first + unnamed[0]} has no {self._columns.name}"
            )
        return np.pad(text[bounds[0] : bounds[-1]], (0, intern.SLACK)), bounds - bounds[0]

    def metadata(self) -> dict[str, Array | list[Any]]:
        """Return the values of each column of metadata, in the types that the file gives them."""
        return {name: self._values(name) for name in self._columns.metadata}

    def rows(self) -> Iterator[Row]:
        """Yield the rows one by one, for a caller that needs Python strings."""
        texts = [intern.unpack(*_buffers(self._strings(name))) for name in self._columns.text]
        packed = self.names()
        names = None if packed is None else intern.unpack(*packed)
        columns = self.metadata().values()
        values = [[Text(v) if isinstance(v, str) else v for v in column] for column in columns]
        for i in range(len(self)):
            name = None if names is None else names[i]
            yield self.first + i, name, [c[i] for c in values], [c[i] for c in texts]

    def _plain(self, name: str) -> Any:
        """Return a column without dictionary encoding, which is how pandas writes categories."""
        array, types = self._arrays[name], _arrow().types
        with _naming(self.path):
            if types.is_dictionary(array.type):
                array.indices.validate(full=True)
                array = array.dictionary_decode()
        if types.is_nested(array.type):
            raise ValueError(f"{self.path}: {name} holds {array.type}, not single values")
        return array

    def _strings(self, name: str) -> Any:
        """Return a column as valid UTF-8."""
        arrow, array = _arrow(), self._plain(name)
        is_binary = "binary" in str(array.type)
        if array.type not in (arrow.string(), arrow.large_string()):
            with _naming(self.path):
                array = array.cast(arrow.large_binary() if is_binary else arrow.large_string())
        if not is_binary:
            with suppress(arrow.ArrowInvalid):
                array.validate(full=True)  # pyarrow has not checked that the strings are UTF-8
                return array
        texts = [
            None if data is None else self._decoder.text(data, f"{self.path}, row {row}")
            for row, data in enumerate(array.cast(arrow.large_binary()).to_pylist(), self.first)
        ]
        return arrow.array(texts, arrow.large_string())

    def _values(self, name: str) -> Array | list[Any]:
        array, types = self._plain(name), _arrow().types
        if "string" in str(array.type) or "binary" in str(array.type):
            coded = self._strings(name).dictionary_encode(null_encoding="encode")
            distinct = np.array(coded.dictionary.to_pylist(), object)
            return np.asarray(distinct[coded.indices.to_numpy()])
        is_float = types.is_floating(array.type)
        if is_float or types.is_timestamp(array.type) or types.is_date(array.type):
            return np.asarray(array.to_numpy(zero_copy_only=False))
        if types.is_integer(array.type) or (types.is_boolean(array.type) and not array.null_count):
            values: Array = array.to_numpy(zero_copy_only=False)  # a null makes these floats
            if not (array.null_count and (np.abs(values) >= LARGEST_EXACT).any()):
                return values
        if types.is_time(array.type):
            array = self._strings(name)
        items: list[Any] = array.to_pylist()
        return items


def _buffers(array: Any) -> tuple[Array, Integers]:
    """Return the bytes of an array of strings and their bounds. A null has no bytes."""
    _, offsets, data = array.buffers()
    dtype = np.int64 if array.type == _arrow().large_string() else np.int32
    bounds = np.frombuffer(offsets, dtype)[array.offset :][: len(array) + 1]
    return np.frombuffer(data or b"", np.uint8), bounds.astype(np.int64)


def _cut(text: bytes) -> Iterator[bytes]:
    """Cut UTF-8 into pieces of whole characters."""
    start = 0
    while start < len(text):
        stop = start + tuning.GRAIN
        while stop < len(text) and text[stop] & 0xC0 == 0x80:
            stop += 1
        yield text[start:stop]
        start = stop
