"""Opens what `save` wrote, and pickles every public object. docs/format.md specifies both.

A pickle holds a record and names one function, ``vsm._unpickle``. It names no class or module of
ours, so those can move. An object with a ``save`` method has the same record as in its file.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from vsm import _legacy
from vsm._support import archive, checks, stored
from vsm._support.arrays import restored
from vsm._support.display import Rows
from vsm._support.labels import Labels, Vocabulary
from vsm._support.metadata import Metadata
from vsm._support.types import FilePath, Json, Splitter
from vsm.decomposition.truncated import SVD
from vsm.evaluation import Score
from vsm.folding import Folding
from vsm.linguistics.changes import Change, Explanation
from vsm.linguistics.concordances import Line
from vsm.linguistics.phrase_finding import Scored
from vsm.linguistics.word_lists import Keyword, WordFrequency, WordList
from vsm.matrix import Matrix
from vsm.search.index import Index
from vsm.text import libraries
from vsm.text.corpus import Corpus, storable_tokenizer
from vsm.text.tokenizer import AbsentFunction, Tokenizer, resolve, restore
from vsm.vectors.labelled import Vectors
from vsm.vectors.queries import Neighbours
from vsm.weighting import Statistics

_SAVED = {cls._kind: cls for cls in (Corpus, Statistics, Matrix, SVD, Vectors, Index)}

# Kinds whose record is a list of these attributes. A name may change, but not its position.
_BY_ATTRIBUTES: dict[str, tuple[type, str]] = {
    "labels": (Labels, "_source _kind _withheld _fixed"),
    "vocabulary": (Vocabulary, "_source _kind _withheld _fixed _counts"),
    "neighbours": (Neighbours, "_indices _scores _offsets _axes"),
    "score": (Score, "value covered total sections"),
    "folding": (Folding, "_vectors _tokenizer _window _map _words _frequencies _least _length _n"),
    "change": (
        Change,
        "_vocabulary _tokenizer _groups _counts _min_count _words _ids _statistics _windows",
    ),
}

# Kinds whose record is the arguments of their class.
_BY_ARGUMENTS: dict[str, tuple[type, Callable[[Any], Any]]] = {
    "metadata": (Metadata, lambda table: (table._columns, table._n_documents)),
    "rows": (Rows, lambda rows: (list(rows), rows.columns, rows._caption, rows._align)),
    "explanation": (Explanation, lambda pair: (pair.word, pair.groups, list(pair.table))),
    "line": (Line, tuple),
    "phrase": (Scored, tuple),
    "word list": (WordList, lambda rows: (rows._records, rows._labels)),
    "frequency": (WordFrequency, tuple),
    "keyword": (Keyword, tuple),
}

_KIND_OF: dict[type, str] = {cls: kind for kind, cls in _SAVED.items()}
_KIND_OF |= {cls: kind for kind, (cls, _) in (_BY_ATTRIBUTES | _BY_ARGUMENTS).items()}
_KIND_OF |= {Tokenizer: "tokenizer", AbsentFunction: "tokenizer"}


def load(path: FilePath, *, mmap: bool = False, tokenizer: Splitter | None = None) -> Any:
    """Open a saved Corpus, Statistics, Matrix, SVD, Vectors or Index. Loading runs no code.

    It warns if the object depends on another release of Unicode or PyStemmer than the present one.

    Parameters
    ----------
    path : path
        A file that ``save`` wrote.
    mmap : bool
        Memory-map the file instead of copying it into memory. Everything is checked at once
        either way, except the documents of a mapped Index, which are checked as they are read.
    tokenizer : callable, optional
        The tokenizer, if it was a function or had a function as its stemmer. A file cannot
        store a function.

    Examples
    --------
    >>> vsm.Matrix([[1, 2]], ["a"], ["x", "y"]).save("counts.vsm")
    >>> load("counts.vsm", mmap=True)["a", "y"]
    2
    """
    mmap = checks.flag("mmap", mmap)
    tokenizer = None if tokenizer is None else resolve(tokenizer)
    file = archive.Reader(path, mmap)
    if file.kind not in _SAVED:
        raise ValueError(f"{file.path} holds a {file.kind!r}, which needs a newer vsm")
    return _open(_SAVED[file.kind], file, tokenizer)


def _open(cls: type[stored.Stored], file: archive.Reader, tokenizer: Splitter | None) -> Any:
    loaded = cls.__new__(cls)
    with file.checking():
        if file.version == archive.VERSION:
            loaded._read(file, file.fields, tokenizer)
        else:
            _legacy.read(loaded, file, tokenizer)
        settings = file.fields.get("settings", file.fields)
        has_stems = file.fields.get("stems") is not None
        libraries.check_versions(settings, file.path, has_stems=has_stems)
    return loaded


def _record(kind: str, value: Any) -> Any:
    """Return what a pickle holds of an object."""
    if kind in _BY_ARGUMENTS:
        return _BY_ARGUMENTS[kind][1](value)
    if kind in _BY_ATTRIBUTES:
        value = SimpleNamespace(**value._trimmed()) if kind == "change" else value
        return [getattr(value, name) for name in _BY_ATTRIBUTES[kind][1].split()]
    if kind == "tokenizer":
        return value._record()
    writer = archive.MemoryWriter()
    fields = value._write(writer)
    tokenizer = getattr(value, "_tokenizer", None)
    if kind == "corpus":
        tokenizer = storable_tokenizer(value)
    is_in_fields = isinstance(tokenizer, AbsentFunction) or (
        type(tokenizer) is Tokenizer and not callable(tokenizer.stemmer)
    )
    return fields, writer.arrays, None if is_in_fields else tokenizer


def unpickle(
    version: int, kind: str, record: Any, subclass: tuple[type, Json] | None = None
) -> Any:
    """Make an object from its record. Pickles call this as ``vsm._unpickle``, in every release."""
    if version > archive.VERSION:
        raise ValueError(f"this pickle has format version {version}, so it needs a newer vsm")
    if kind in _BY_ARGUMENTS:
        value: Any = _BY_ARGUMENTS[kind][0](*record)
    elif kind in _BY_ATTRIBUTES:
        cls, names = _BY_ATTRIBUTES[kind]
        value = object.__new__(cls)
        value.__dict__.update(zip(names.split(), map(restored, record), strict=True))
    elif kind == "tokenizer":
        value = restore(record, None)
        libraries.check_versions({"tokenizer": record}, "this pickle")
    else:
        fields, arrays, tokenizer = record
        value = _open(_SAVED[kind], archive.MemoryReader(fields, arrays), tokenizer)
    if subclass:
        object.__setattr__(value, "__class__", subclass[0])
        vars(value).update(subclass[1])
    return value


def _reduce(value: Any) -> tuple[Any, ...]:
    """Serve as each class's ``__reduce__``. A user's subclass keeps the attributes it adds."""
    cls = next(base for base in type(value).__mro__ if base in _KIND_OF)
    version, kind = archive.VERSION, _KIND_OF[cls]
    if type(value) is cls:
        return unpickle, (version, kind, _record(kind, value))
    record = _record(kind, value)
    ours = {"_built", *dir(unpickle(version, kind, record))}
    added = {name: item for name, item in vars(value).copy().items() if name not in ours}
    return unpickle, (version, kind, record, (type(value), added))


unpickle.__module__, unpickle.__qualname__, unpickle.__name__ = "vsm", "_unpickle", "_unpickle"
for _cls in _KIND_OF:
    _cls.__reduce__ = _reduce  # type: ignore[method-assign, assignment]
_legacy.register(_KIND_OF)
