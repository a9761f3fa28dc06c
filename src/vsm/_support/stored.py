"""Objects that can be saved, and their parts: arrays, labels, metadata and strings.

Each function that reads a part checks all that it returns, because the kernels will trust it.
"""

import codecs
import re
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from vsm._native import intern
from vsm._support import archive, checks, parallel, sparse
from vsm._support import labels as _labels
from vsm._support.archive import Reader, Writer
from vsm._support.labels import Labels
from vsm._support.metadata import Metadata, factorize
from vsm._support.types import Array, FilePath, Json, Packed, Sparse, Splitter

_LABEL_TYPES = ("strings", "integers", "positions", "none")
_COLUMN_TYPES = re.compile(r"strings|bool|int64|float64|(datetime|timedelta)64(\[\w+\])?")


class Stored:
    """An object that can be saved. A subclass sets `_kind`, and defines `_write` and `_read`."""

    _kind: ClassVar[str]  # its name in a file's manifest

    def save(self, path: FilePath) -> None:
        """Write this object to one file, which `vsm.load` reads.

        An existing file is replaced only after the new one has been written completely.

        Examples
        --------
        >>> vsm.Corpus.from_texts(["a b"]).save("corpus.vsm")
        >>> vsm.load("corpus.vsm")
        <Corpus: 1 document, 2 tokens, 2 words>
        """
        with archive.writing(path) as file:
            file.manifest(self._kind, self._write(file))

    def _write(self, file: Writer) -> Json:
        """Write the arrays, and return the fields of the manifest."""
        raise NotImplementedError

    def _read(self, file: Reader, fields: Json, tokenizer: Splitter | None) -> None:
        """Check what `_write` wrote, and set the attributes of this new object from it."""
        raise NotImplementedError

    def _settings(self) -> Json:
        """Return the options that the object was made with."""
        return {}


def read_floats(file: Reader, name: str, shape: Sequence[int | None]) -> Array:
    """Read a dense array of finite numbers."""
    return _finite(file.array(name, ["float32", "float64"], shape), name)


def read_totals(file: Reader, name: str) -> Array:
    """Read the sums along an axis."""
    return _finite(file.array(name, ["int64", "float64"], [None]), name)


def _finite(array: Array, name: str) -> Array:
    if not np.isfinite([array.min(initial=0), array.max(initial=0)]).all():
        raise ValueError(f"{name} is not finite")
    return array


def write_sparse(file: Writer, name: str, array: Sparse) -> Json:
    """Write a canonical array, and return its entry in the manifest."""
    for part in ("data", "indices", "indptr"):
        file.array(f"{name}.{part}", getattr(array, part))
    return {"layout": array.format, "shape": [int(size) for size in array.shape]}


def read_sparse(file: Reader, name: str, record: Json, *layouts: str) -> Sparse:
    """Read a canonical array in one of these layouts."""
    layout = checks.choice(f"the layout of {name}", record["layout"], layouts)
    shape = tuple(checks.integer("a size", n, 0, 2**62) for n in record["shape"])
    n_lines, n_indices = shape if layout == "csr" else shape[::-1]
    values = _finite(file.array(f"{name}.data", sparse.VALUE_TYPES, [None]), name)
    indices = file.array(f"{name}.indices", ["int32", "int64"], [len(values)])
    indptr = file.array(f"{name}.indptr", [indices.dtype.name], [n_lines + 1])
    sparse.check_structure(indptr, indices, len(values), n_lines, n_indices)
    array = sparse.CLASSES[layout]((values, indices, indptr), shape)
    if indptr[-1] != len(values) or not array.has_canonical_format:
        raise ValueError(f"the indices of {name} are out of order")
    return sparse.canonical_in_place(array)


def write_labels(file: Writer, name: str, labels: Labels | None) -> Json | None:
    """Write labels, and return their entry in the manifest."""
    if labels is None:
        return None
    kind = labels._kind
    if strings := _labels.storable(labels)._packed:
        write_strings(file, name, strings)
    elif kind == "integers":
        try:
            file.array(f"{name}.integers", np.array(list(labels), np.int64))
        except OverflowError:
            raise ValueError(f"the {name} do not fit in 64 bits; make them strings") from None
    counts = _labels.counts_of(labels)
    if counts is not None:
        file.array(f"{name}.counts", counts)
    return {"type": kind, "size": len(labels), "counts": counts is not None, "fixed": labels._fixed}


def read_labels(file: Reader, name: str, record: Json, size: int) -> Labels:
    """Read exactly `size` labels."""
    if checks.integer(f"the number of {name}", record["size"], 0, 2**62) != size:
        raise ValueError(f"the number of {name} is wrong")
    kind = checks.choice(f"the type of {name}", record["type"], _LABEL_TYPES)
    if kind == "strings":
        text, bounds = read_strings(file, name, size)
        labels = _labels.from_packed((np.pad(text, (0, intern.SLACK)), bounds))
        _labels.check_distinct(labels, name)
    elif kind == "integers":
        labels = Labels(file.array(f"{name}.integers", ["int64"], [size]).tolist(), name)
    else:
        labels = _labels.unlabelled(size) if kind == "none" else Labels(range(size))
    if not record["counts"]:
        return labels
    counts = file.array(f"{name}.counts", ["int64"], [size])
    return _labels.with_counts(labels, counts, bool(record.get("fixed")))


def write_axes(file: Writer, rows: Labels, columns: Labels) -> Json:
    """Write the labels of rows and columns. If they are the same object, write them once."""
    return {
        "rows": write_labels(file, "rows", rows),
        "columns": "rows" if columns is rows else write_labels(file, "columns", columns),
    }


def read_axes(file: Reader, fields: Json, n_rows: int, n_columns: int) -> tuple[Labels, Labels]:
    """Read the labels of rows and columns."""
    rows = read_labels(file, "rows", fields["rows"], n_rows)
    if fields["columns"] == "rows" and n_rows == n_columns:
        return rows, rows
    return rows, read_labels(file, "columns", fields["columns"], n_columns)


def write_metadata(file: Writer, name: str, metadata: Metadata) -> list[Json]:
    """Write each column, and return their entries in the manifest.

    A column of strings is written as its distinct values and a code for each document.
    """
    records = []
    for place, (title, column) in enumerate(metadata.items()):
        member, record = f"{name}.{place}", {"name": title, "type": column.dtype.name}
        if column.dtype == object:
            codes, values = factorize(column)
            file.array(member, codes)
            write_strings(file, member, intern.pack(values.tolist()))
            record["type"] = "strings"
        else:
            file.array(member, column.view(_stored_type(column.dtype)))
        records.append(record)
    return records


def read_metadata(file: Reader, name: str, records: list[Json], n_documents: int) -> Metadata:
    """Read the metadata of exactly this many documents."""
    titles = [checks.instance("the name of a column", record["name"], str) for record in records]
    columns = {
        title: _read_column(file, f"{name}.{place}", records[place]["type"], n_documents)
        for place, title in enumerate(Labels(titles, f"the names in {name}"))
    }
    return Metadata(columns, n_documents)


def _read_column(file: Reader, name: str, kind: str, size: int) -> Array:
    if not _COLUMN_TYPES.fullmatch(kind):
        raise ValueError(f"{name} has the unknown type {kind!r}")
    if kind != "strings":
        numbers = file.array(name, [_stored_type(np.dtype(kind))], [size])
        return np.asarray(numbers != 0 if kind == "bool" else numbers.view(kind))
    codes, (n_bounds,) = file.array(name, ["int32"], [size]), file.shape(f"{name}.bounds")
    values = intern.unpack(*read_strings(file, name, n_bounds - 1))
    if codes.min(initial=-1) < -1 or codes.max(initial=-1) >= len(values):
        raise ValueError(f"a code of {name} is out of range")
    return np.array([*values, None], object)[codes]


def _stored_type(dtype: np.dtype[Any]) -> str:
    """Return the type in which a column is written, since an archive holds only numbers."""
    return {"b": "uint8", "f": "float64"}.get(dtype.kind, "int64")


def write_strings(file: Writer, name: str, strings: Packed) -> None:
    """Write packed strings."""
    text, bounds = strings
    file.array(f"{name}.text", text[: bounds[-1]])
    file.array(f"{name}.bounds", bounds)


def read_strings(file: Reader, name: str, size: int) -> Packed:
    """Read strings, and check that each is UTF-8."""
    text = file.array(f"{name}.text", ["uint8"], [None])
    bounds = file.array(f"{name}.bounds", ["int64"], [size + 1])
    if bounds[0] != 0 or bounds[-1] != len(text) or (bounds[1:] < bounds[:-1]).any():
        raise ValueError(f"the bounds of the {name} are out of order")
    decoder = codecs.getincrementaldecoder("utf-8")("surrogatepass")
    for span in parallel.spans(len(text)):
        decoder.decode(text[span].tobytes(), final=span.stop == len(text))
    if (text[bounds[bounds < len(text)]] & 0xC0 == 0x80).any():
        raise ValueError(f"a bound of the {name} lies inside a character")
    return text, bounds
