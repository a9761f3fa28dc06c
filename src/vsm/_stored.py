"""What every object that can be saved shares: `save`, labels, and reading on first use."""

import codecs
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias, TypeVar

import numpy as np

from vsm import _archive, _intern, _parallel
from vsm._archive import Reader, Writer
from vsm._labels import Labels
from vsm._types import Array, FilePath, Json, Packed
from vsm.text.tokenizer import _Splitter
from vsm.text.vocabulary import Vocabulary

# For each attribute, a function that reads and checks it.
Parts: TypeAlias = dict[str, Callable[[], object]]

_S = TypeVar("_S", bound="Stored")


class Stored:
    """An object that can be saved. Loaded from a mapped file, it reads each part when needed."""

    _kind: ClassVar[str]

    def save(self, path: FilePath) -> None:
        """Write this object to one file, which `vsm.load` reads.

        An existing file is replaced only once the new one is whole.

        Examples
        --------
        >>> vsm.Corpus.from_texts(["a b"]).save("corpus.vsm")
        >>> vsm.load("corpus.vsm")
        <Corpus: 1 document, 2 tokens, 2 words>
        """
        with _archive.writing(path) as file:
            file.manifest(self._kind, self._write(file))

    def _write(self, file: Writer) -> Json:
        """Write the arrays, and return the fields of the manifest."""
        raise NotImplementedError

    def _read(self, file: Reader, fields: Json, tokenizer: _Splitter | None) -> Parts:
        raise NotImplementedError

    @classmethod
    def _open(cls: type[_S], file: Reader, tokenizer: _Splitter | None) -> _S:
        self = cls.__new__(cls)
        with file.checking():
            vars(self)["_unread"] = file, self._read(file, file.fields, tokenizer)
        return self

    def _read_all(self) -> None:
        _, parts = vars(self).get("_unread", (None, {}))
        for name in parts:
            getattr(self, name)
        vars(self).pop("_unread", None)

    def __getstate__(self) -> dict[str, Any]:
        self._read_all()
        return vars(self)

    if not TYPE_CHECKING:  # which would take any attribute to exist

        def __getattr__(self, name: str) -> object:
            file, parts = vars(self).get("_unread", (None, {}))
            if name not in parts:
                return object.__getattribute__(self, name)
            with file.checking():
                return vars(self).setdefault(name, parts[name]())


def read_floats(file: Reader, name: str, shape: Sequence[int | None]) -> Array:
    """Read a dense array of finite numbers."""
    array = file.array(name, ["float32", "float64"], shape)
    if not np.isfinite([array.min(initial=0), array.max(initial=0)]).all():
        raise ValueError(f"{name} is not finite")
    return array


def write_labels(file: Writer, name: str, labels: Labels | None) -> Json | None:
    """Write labels, and return their entry in the manifest."""
    if labels is None:
        return None
    if labels._positional:
        kind = "positions"
    elif labels._packed:
        kind = "strings"
        write_strings(file, name, labels._packed)
    else:
        kind = "integers"
        try:
            file.array(f"{name}.integers", np.array(list(labels), np.int64))
        except OverflowError:
            raise ValueError(f"the {name} do not fit in 64 bits; make them strings") from None
    counts = labels.counts if isinstance(labels, Vocabulary) else None
    if counts is not None:
        file.array(f"{name}.counts", counts)
    return {"type": kind, "size": len(labels), "counts": counts is not None}


def read_labels(file: Reader, name: str, record: Json, size: int | None = None) -> Labels:
    """Read labels, of which there must be `size` if that is given."""
    if size not in (None, record["size"]) or record["size"] < 0:
        raise ValueError(f"the number of {name} is wrong")
    size = len(range(record["size"]))
    if record["type"] == "positions":
        labels = Labels(range(size))
    elif record["type"] == "integers":
        labels = Labels(file.array(f"{name}.integers", ["int64"], [size]).tolist(), name)
    else:
        text, bounds = read_strings(file, name, size)
        labels = Labels._of((np.pad(text, (0, _intern.SLACK)), bounds))
        labels._check_distinct(name)
    if record["counts"]:
        return Vocabulary(labels, file.array(f"{name}.counts", ["int64"], [size]))
    return labels


def write_axes(file: Writer, rows: Labels, columns: Labels) -> Json:
    """Write the labels of rows and columns; just once, if they are the same object."""
    return {
        "rows": write_labels(file, "rows", rows),
        "columns": "rows" if columns is rows else write_labels(file, "columns", columns),
    }


def read_axes(file: Reader, fields: Json, shape: Sequence[int], owner: Any) -> Parts:
    """Return the readers of an object's `_rows` and `_columns`."""
    n_rows, n_columns = shape

    def columns() -> object:
        if fields["columns"] == "rows" and n_rows == n_columns:
            return owner._rows
        return read_labels(file, "columns", fields["columns"], n_columns)

    return {"_rows": lambda: read_labels(file, "rows", fields["rows"], n_rows), "_columns": columns}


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
    for span in _parallel.spans(len(text)):
        decoder.decode(text[span].tobytes(), final=span.stop == len(text))
    if (text[bounds[bounds < len(text)]] & 0xC0 == 0x80).any():
        raise ValueError(f"a bound of the {name} lies inside a character")
    return text, bounds
