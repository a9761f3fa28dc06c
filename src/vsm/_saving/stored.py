"""The base class of every object that can be saved."""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, TypeAlias, TypeVar

from vsm._base.types import FilePath, Json, Splitter
from vsm._io import archive
from vsm._io.archive import Reader, Writer

# For each attribute of an object, a function that reads it from a file and checks it.
Parts: TypeAlias = dict[str, Callable[[], object]]

_S = TypeVar("_S", bound="Stored")


class Stored:
    """An object that can be saved. A subclass sets `_kind`, and defines `_write` and `_read`.

    When it is loaded from a memory-mapped file, each attribute is read and checked on first use.
    """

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

    def _read(self, file: Reader, fields: Json, tokenizer: Splitter | None) -> Parts:
        """Check the types and shapes in a file, and return a reader for each attribute."""
        raise NotImplementedError

    def _settings(self) -> Json:
        """Return the options that the object was made with."""
        return {}

    if not TYPE_CHECKING:  # with a __getattr__, mypy would accept any attribute name

        def __getattr__(self, name: str) -> object:
            file, parts = vars(self).get("_unread", (None, {}))
            if name not in parts:
                return object.__getattribute__(self, name)
            with file.checking():
                return vars(self).setdefault(name, parts[name]())


def open_lazily(cls: type[_S], file: Reader, tokenizer: Splitter | None) -> _S:
    """Return the object in a file, with none of its arrays read yet."""
    stored = cls.__new__(cls)
    with file.checking():
        vars(stored)["_unread"] = file, stored._read(file, file.fields, tokenizer)
    return stored


def read_all(stored: Stored) -> None:
    """Read and check every attribute that has not been used yet."""
    _, parts = vars(stored).get("_unread", (None, {}))
    for name in parts:
        getattr(stored, name)
    vars(stored).pop("_unread", None)
