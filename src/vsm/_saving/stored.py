"""What every object that can be saved shares: `save`, and reading on first use."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias, TypeVar

from vsm._base.arrays import HoldsArrays
from vsm._base.types import FilePath, Json
from vsm._io import archive as _archive
from vsm._io.archive import Reader, Writer
from vsm.text.tokenizer import _Splitter

# For each attribute, a function that reads and checks it.
Parts: TypeAlias = dict[str, Callable[[], object]]

_S = TypeVar("_S", bound="Stored")


class Stored(HoldsArrays):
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
