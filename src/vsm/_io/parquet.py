"""Reads Parquet through pyarrow, in batches whose text never becomes Python strings."""

import os
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from vsm._base.arrays import LARGEST_EXACT
from vsm._base.types import Array, Integers, Packed
from vsm._io.cells import Text
from vsm._io.columns import Columns, Row
from vsm._io.textfiles import Decoder, Piece
from vsm._native import intern, strings
from vsm._runtime import costs, tuning
from vsm._runtime.budget import Budget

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
    path: str, columns: Columns, decoder: Decoder, budget: Budget, advance: Callable[[int], object]
) -> Iterator["Batch"]:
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
        constants = {name: folders[key] for name, key in keys.items() if key not in leaves}
        wanted = list(dict.fromkeys(key for key in keys.values() if key in leaves))
        first, share = 1, source.size() / max(file.metadata.num_rows, 1)
        for rows in file.iter_batches(1, columns=wanted, use_threads=False):
            arrays = {
                name: _column(path, rows, leaves[key])
                if key in leaves
                else arrow.repeat(arrow.scalar(folders[key], arrow.string()), len(rows))
                for name, key in keys.items()
            }
            batch = Batch(path, first, arrays, columns, decoder, constants)
            if (
                budget.limited
                and rows.nbytes > (most := costs.largest_page(budget))
                and batch.longest() > most
            ):
                raise costs.too_long(budget, f"a row of {path}")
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


class Batch:
    """Consecutive rows of a file, from the row numbered `first`."""

    def __init__(
        self,
        path: str,
        first: int,
        arrays: dict[str, Any],
        columns: Columns,
        decoder: Decoder,
        untyped: Container[str],
    ) -> None:
        self.path, self.first, self._untyped = path, first, untyped
        self._arrays, self._columns, self._decoder = arrays, columns, decoder

    def __len__(self) -> int:
        return len(self._arrays[self._columns.text[0]])

    def longest(self) -> int:
        """Return the bytes of the longest text."""
        bounds = (_buffers(self._strings(name))[1] for name in self._columns.text)
        return max(int(np.diff(each).max()) for each in bounds)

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
        text, bounds = _buffers(
            _arrow().compute.utf8_trim_whitespace(self._strings(self._columns.name))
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
        values = [
            [Text(v) if isinstance(v, str) and name not in self._untyped else v for v in column]
            for name, column in self.metadata().items()
        ]
        for i in range(len(self)):
            name = None if names is None else names[i]
            yield self.first + i, name, [c[i] for c in values], [c[i] for c in texts]

    def _strings(self, name: str) -> Any:
        """Return a column as valid UTF-8."""
        arrow, array = _arrow(), self._arrays[name]
        is_binary = "binary" in str(array.type)
        if array.type not in (arrow.string(), arrow.large_string()):
            with _naming(self.path):
                array = array.cast(arrow.large_binary() if is_binary else arrow.large_string())
        if not is_binary:
            with suppress(arrow.ArrowInvalid):
                array.validate(full=True)  # pyarrow has not checked that the strings are UTF-8
                return array
        texts = [
            None if data is None else self._decoder.text(data, f"{self.path}: {name} of row {row}")
            for row, data in enumerate(array.cast(arrow.large_binary()).to_pylist(), self.first)
        ]
        return arrow.array(texts, arrow.large_string())

    def _values(self, name: str) -> Array | list[Any]:
        array, types = self._arrays[name], _arrow().types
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
