"""Reads what users pass, whether texts, tokens, ids or files, into the parts of a corpus."""

import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from functools import lru_cache
from itertools import chain, compress, count, groupby, islice
from typing import Any

import numpy as np

from vsm._native import intern, strings
from vsm._support import budget as _budget
from vsm._support import checks, labels, metadata, parallel, tuning
from vsm._support.arrays import offsets_of
from vsm._support.budget import Budget
from vsm._support.labels import Labels
from vsm._support.metadata import Metadata
from vsm._support.parallel import SERIAL, Context
from vsm._support.types import Array, Ids, Integers, Splitter
from vsm.text import conllu
from vsm.text.files import Document, Files
from vsm.text.parquet import RowBatch
from vsm.text.parts import MAX_ID, Part
from vsm.text.scanning import intern_tokens, scan_text
from vsm.text.streams import Piece, where
from vsm.text.tokenizer import Tokenizer

_ARROW_TEXTS_AT_ONCE = 256
_NAMES_AT_ONCE = 4096  # names are packed in groups, since a Python string is several times larger


def iterate(collection: Any, what: str, example: str) -> Iterator[Any]:
    """Return an iterator over documents. Refuse an iterable of something else, such as a str."""
    kind = type(collection).__name__
    if isinstance(collection, str | bytes | os.PathLike):
        raise TypeError(
            f"{what} must be a collection, not one {kind}; pass {example}, "
            "or read a file with Corpus.from_files(path)"
        )
    if hasattr(collection, "columns"):
        raise TypeError(f"{what} must be one column, not a {kind}; pass table['text']")
    if isinstance(collection, Mapping):
        raise TypeError(f"{what} must not be a {kind}; pass its .values(), with names=list(it)")
    if isinstance(collection, Set):
        raise TypeError(f"{what} must have an order, and a {kind} has none; pass a list")
    if hasattr(collection, "to_pylist"):  # Arrow's iterator would yield wrapper objects
        spans = parallel.spans(len(collection), _ARROW_TEXTS_AT_ONCE)
        return chain.from_iterable(collection[span].to_pylist() for span in spans)
    try:
        documents: Iterator[Any] = iter(collection)
    except TypeError:
        raise TypeError(f"{what} must be a collection such as {example}, not {kind}") from None
    return documents


def checked_text(position: int, text: object) -> str:
    """Return a text. If the item is not a str, raise an error that gives its position."""
    if isinstance(text, str):
        return text
    advice = "drop it, or replace it by ''"
    if isinstance(text, bytes):
        advice = "decode it first"
    elif isinstance(text, list | tuple):
        advice = "for lists of tokens, use Corpus.from_tokens"
    raise TypeError(f"the text at position {position} is {text!r:.40}, not a str; {advice}")


def utf8(texts: Iterator[Any]) -> Iterator[bytes]:
    """Yield texts as pieces of UTF-8 of bounded size, with DOCUMENT_END after each text."""
    n_read = count(1)  # `compress` advances this for each text, without running Python code

    def check(text: object) -> str:
        return text if isinstance(text, str) else checked_text(next(n_read) - 2, text)

    return strings.utf8(compress(texts, n_read), tuning.GRAIN, check, "")


def token_lists(documents: Iterator[Any], what: str, advice: str) -> Iterator[list[str]]:
    """Yield each document as a list."""
    for position, tokens in enumerate(documents):
        if isinstance(tokens, str | bytes) or not isinstance(tokens, Iterable):
            raise TypeError(
                f"{what} {tokens!r:.40} at position {position}, not a list of tokens{advice}"
            )
        yield tokens if type(tokens) is list else list(tokens)


def split(texts: Iterator[Any], tokenizer: Callable[[str], Iterable[str]]) -> Iterator[list[str]]:
    """Yield the tokens of each text, by a tokenizer that runs in Python."""
    tokens = (tokenizer(checked_text(*item)) for item in enumerate(texts))
    return token_lists(tokens, "the tokenizer returned", "")


def _word_tokenizer(tokenizer: Splitter) -> Callable[[Iterable[str]], list[str]]:
    """Return a function that gives the tokens of words which their file has already split.

    The tokenizer may respell or remove each word, but not split it. The word's tags are then added.
    """
    is_lower = getattr(tokenizer, "lowercase", False)

    @lru_cache(1 << 14)
    def token(tagged: str) -> str:
        word, *tags = tagged.split(conllu.TAG)
        parts = next(split(iter([word]), tokenizer))
        if not parts:
            return ""
        # The tokenizer takes the signs off a word such as C++ or #1.
        if len(parts) > 1 or any(
            unicodedata.category(end)[0] in "PS" for end in word[:1] + word[-1:]
        ):
            parts = [unicodedata.normalize("NFC", word.lower() if is_lower else word)]
        return "_".join([*parts, *(map(str.lower, tags) if is_lower else tags)])

    return lambda words: list(filter(None, map(token, words)))


def annotated(documents: Iterable[Document], tokenizer: Splitter) -> Iterator[list[str]]:
    """Yield the tokens of documents, of which some are already split into words."""
    tokens_of = _word_tokenizer(tokenizer)
    for document in documents:
        if document.words is None:
            yield from split(iter([document.text]), tokenizer)
        else:
            yield tokens_of(document.words)


def annotated_tokenizer(documents: Sequence[Document], tokenizer: Splitter) -> Splitter:
    """Return a function that splits the texts of such documents as `annotated` does.

    It splits any other text, such as a query, at its spaces.
    """
    sentences = {document.text: document.words or () for document in documents}
    words = dict.fromkeys(word for document in documents for word in document.words or ())
    known = {conllu.text_of([word]): [word] for word in words} | sentences
    tokens_of = _word_tokenizer(tokenizer)

    def tokenize(text: str) -> list[str]:
        parts = [text] if text in known else text.split()
        return tokens_of(word for part in parts for word in known.get(part, [part]))

    return tokenize


def id_arrays(
    ids: Any, offsets: Any, pad: int | None, separator: int | None, n_words: int | None
) -> tuple[Ids, Integers]:
    """Return users' ids as one new int32 array, and the offsets of the documents in it."""
    flat, bounds = _flatten(ids, offsets)

    def without(places: Array) -> tuple[Array, Integers]:
        return np.delete(flat, places), bounds - np.searchsorted(places, bounds)

    if pad is not None:
        pads = np.flatnonzero(flat == checks.integer("pad", pad))
        if pad == separator:  # keep the first pad after a word, because it is the separator
            pads = pads[(flat[pads - 1] == pad) | np.isin(pads, bounds)]
        flat, bounds = without(pads)
    if separator is not None:
        marks = np.flatnonzero(flat == checks.integer("separator", separator))
        bounds = np.sort(np.concatenate([bounds, np.setdiff1d(marks + 1, bounds)]))
        flat, bounds = without(marks)
    check_ids(flat, bounds, MAX_ID if n_words is None else n_words)
    return flat.astype(np.int32), bounds


def _flatten(ids: Any, offsets: Any) -> tuple[Array, Integers]:
    if not hasattr(ids, "__array__") or getattr(ids, "dtype", None) == np.dtype(object):
        ids = list(iterate(ids, "ids", "[[0, 1], [2]]"))
    if isinstance(ids, list) and ids and np.ndim(ids[0]) > 0:
        rows = [_integers(row, f"the ids of document {i}", (1,)) for i, row in enumerate(ids)]
        flat, bounds = np.concatenate(rows), offsets_of(np.array([len(row) for row in rows]))
    else:
        array = _integers(ids, "ids", (1, 2))
        flat = array.reshape(-1)
        if array.ndim == 1:
            whole = [0, len(flat)] if len(flat) else [0]
            bounds = _integers(whole if offsets is None else offsets, "offsets", (1,))
            check_offsets(bounds, len(flat))
            return flat, bounds.astype(np.int64)
        bounds = np.arange(len(array) + 1, dtype=np.int64) * array.shape[1]
    if offsets is not None:
        raise ValueError(
            "offsets go with one flat array of ids, but these ids are already split into documents"
        )
    return flat, bounds


def _integers(values: Any, what: str, dimensions: tuple[int, ...]) -> Array:
    array = np.asarray(values)
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"{what} must be integers, not {array.dtype}")
    if array.ndim not in dimensions:
        raise ValueError(f"{what} cannot have {array.ndim} dimensions")
    if array.dtype == np.uint64 and array.size and array.max() > MAX_ID << 32:
        raise ValueError(f"{what} cannot be as large as {array.max():,}")
    # NumPy would join an empty list or uint64 to signed integers as floats.
    return array.astype(np.int64) if array.dtype == np.uint64 or not array.size else array


def check_offsets(offsets: Array, size: int, what: str = "offsets") -> None:
    """Refuse offsets that do not run from 0 to `size` without decreasing."""
    if not len(offsets) or offsets[0] != 0 or offsets[-1] != size:
        raise ValueError(f"{what} must start at 0 and end at the number of ids, {size:,}")
    falls = np.flatnonzero(offsets[1:] < offsets[:-1])
    if len(falls):
        raise ValueError(f"{what} must not fall, but they do after position {falls[0]}")


def check_ids(ids: Array, offsets: Integers, n_words: int, what: str = "ids") -> None:
    """Refuse an id that is neither in the vocabulary nor -1."""
    if len(ids) and (ids.min() < -1 or int(ids.max()) >= n_words):
        place = ids.argmin() if ids.min() < -1 else ids.argmax()
        raise ValueError(
            f"{what} must be from -1 to {n_words - 1:,}, but document "
            f"{np.searchsorted(offsets, place, 'right') - 1} holds {ids[place]}"
        )


class Details:
    """What files say about their documents besides the text."""

    def __init__(self, files: Files) -> None:
        self._files, self._has_names = files, True
        self._packed: list[Labels] = []  # `names` checks that these are distinct
        self._names: list[str] = []  # those that are not packed yet
        self._cells: list[list[Any]] = [[] for _ in files.columns.metadata]
        self._shared = lru_cache(None, typed=True)(lambda cell: cell)  # one copy of equal cells
        self._batches: list[Metadata] = []

    def noting(self, documents: Iterable[Document]) -> Iterator[Document]:
        """Yield the documents, and keep their names and metadata."""
        for document in documents:
            if document.name is None:
                self._has_names = False
            else:
                self._names.append(document.name)
                if len(self._names) == _NAMES_AT_ONCE:
                    self._pack()
            for column, cell in zip(self._cells, document.cells, strict=False):
                column.append(self._shared(cell) if isinstance(cell, str) else cell)
            yield document

    def pieces(self, rows: Iterable[Any]) -> Iterator[Piece]:
        """Yield the text of `Files.batches` as UTF-8, and keep the names and metadata."""
        for kind, run in groupby(rows, type):
            if kind is Document:
                yield from utf8(document.text for document in self.noting(run))
            else:
                yield from chain.from_iterable(map(self._of_batch, run))

    def _of_batch(self, batch: RowBatch) -> Iterator[Piece]:
        if batch.names is None:
            self._has_names = False
        else:
            self._pack()
            self._packed.append(labels.from_packed(batch.names))
        if batch.metadata and self._files.formats == {"parquet"}:  # whose columns have types
            self._batches.append(metadata.checked(batch.metadata))
        else:
            for column, cells in zip(self._cells, batch.metadata.values(), strict=True):
                column.extend(map(self._shared, cells))
        return batch.pieces()

    def _pack(self) -> None:
        self._packed.append(labels.from_packed(intern.pack(self._names)))
        self._names = []

    def names(self) -> Labels | None:
        """Return the documents' names, if they have any.

        A name that is repeated in a column of names is an error. The names that a format gives
        without being asked are used only if each document has a different one.
        """
        if self._files.document == "file":
            return Labels(self._files.paths, "the files")
        if not self._has_names or not (self._names or self._packed):
            return None
        self._pack()
        names = labels.concatenated(self._packed)
        self._packed = [names]
        repeats = np.flatnonzero(labels.find(names, names) != np.arange(len(names)))
        if not len(repeats):
            return names
        if self._files.columns.name is None:
            return None
        first = int(repeats[0])
        place = f"the document at position {first}"
        if all(map(os.path.isfile, self._files.paths)):  # a pipe cannot be read again
            document = next(islice(self._files.documents(SERIAL), first, None))
            place = where(document.path, document.line)
        raise ValueError(f"{place}: the name {names[first]!r} is there twice")

    def metadata(self, strings: Sequence[str] = ()) -> Metadata | None:
        """Return the columns of metadata, if any. Those named in `strings` keep their text."""
        try:
            if self._batches:
                return metadata.concatenate(self._batches)
            columns = {
                name: metadata.typed_column(
                    name, column, name in strings, decimal_comma=self._files.has_decimal_commas
                )
                for name, column in zip(self._files.columns.metadata, self._cells, strict=True)
            }
            return metadata.checked(columns) if self._cells else None
        except TypeError as error:  # files that disagree are a wrong value, not a wrong argument
            raise ValueError(f"the files do not agree: {error}") from None


def read_texts(texts: Iterator[str], tokenizer: Splitter, context: Context) -> Iterator[Part]:
    """Tokenize and tally texts."""
    if type(tokenizer) is Tokenizer:  # a subclass may override __call__, so it runs in Python
        return _scan(utf8(texts), tokenizer, False, context)
    if context.budget.limited:
        texts = _short_enough(texts, context.budget)
    return intern_tokens(split(texts, tokenizer), context)


def _short_enough(texts: Iterator[str], budget: Budget) -> Iterator[str]:
    """Refuse a text whose tokens would not fit, since a function returns them all at once."""
    longest = _budget.longest_text(budget)
    for position, text in enumerate(texts):
        if isinstance(text, str) and len(text) > longest:
            raise _budget.too_long(budget, f"the text at position {position}")
        yield text


def read_files(
    files: Files, tokenizer: Splitter, details: Details, context: Context
) -> Iterator[Part]:
    """Tokenize and tally files. The documents' names and metadata go to `details`."""
    if type(tokenizer) is Tokenizer and files.document != "sentence":
        if files.formats == {"text"}:
            return _scan(files.utf8(context), tokenizer, files.document != "file", context)
        if files.formats == {"parquet"} or files.formats <= {"csv", "json"}:
            return _scan(details.pieces(files.batches(context)), tokenizer, False, context)
    documents = details.noting(files.documents(context))
    first = list(islice(documents, 1))
    documents = chain(first, documents)
    # Phrases are runs of the tokenizer's own words, so it has to split the text to find them.
    is_split = files.has_words or (first and first[0].words is not None)
    if is_split and not getattr(tokenizer, "phrases", ()):
        return intern_tokens(annotated(documents, tokenizer), context)
    return read_texts((document.text for document in documents), tokenizer, context)


def _scan(
    pieces: Iterable[Piece], tokenizer: Tokenizer, lines: bool, context: Context
) -> Iterator[Part]:
    return scan_text(pieces, tokenizer._scanner, lines, context, tokenizer._finisher(context))


def gathered(
    files: Files, documents: Iterable[Document], strings: Sequence[str] = ()
) -> tuple[list[str], Labels, Metadata | None]:
    """Return the texts, names and metadata of documents. A name is by default a file and a line.

    The columns of metadata that are named in `strings` stay text, even if they look like numbers.
    """
    details, texts, places = Details(files), [], []
    for document in details.noting(documents):
        texts.append(document.text)
        places.append(f"{document.path}:{document.line}{document.suffix}")
    files.check_not_empty(len(texts))
    names = details.names() or Labels(places, "the files' lines")
    return texts, names, details.metadata(strings)
