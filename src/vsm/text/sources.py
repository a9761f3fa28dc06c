"""Checks the collections that users pass: texts, lists of tokens and arrays of ids."""

import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from functools import lru_cache
from itertools import chain, compress, count
from typing import Any

import numpy as np

from vsm._base import checks
from vsm._base.arrays import offsets_of
from vsm._base.types import Array, Ids, Integers, Splitter
from vsm._io import conllu
from vsm._io.documents import Document
from vsm._native import strings
from vsm._runtime import parallel, tuning

MAX_ID = 2**31 - 64  # the kernels put a few ids of their own above the vocabulary's
_BATCH = 256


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
    if hasattr(
        collection, "to_pylist"
    ):  # an Arrow array, whose iterator would yield wrapper objects
        spans = parallel.spans(len(collection), _BATCH)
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


def annotated(documents: Iterable[Document], tokenizer: Splitter) -> Iterator[list[str]]:
    """Yield the tokens of documents whose files have already split them into words.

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

    for document in documents:
        if document.words is None:
            yield from split(iter([document.text]), tokenizer)
        else:
            yield list(filter(None, map(token, document.words)))


def annotated_tokenizer(documents: Sequence[Document], tokenizer: Splitter) -> Splitter:
    """Return a function that splits the texts of such documents as `annotated` does.

    It splits any other text, such as a query, at its spaces.
    """
    words = dict.fromkeys(word for document in documents for word in document.words or ())

    def alone(words: Iterable[str]) -> list[Document]:
        return [Document(conllu.text_of([word]), "", 0, words=[word]) for word in words]

    known = [*alone(words), *documents]
    tokens = dict(zip((d.text for d in known), annotated(known, tokenizer), strict=True))

    def tokenize(text: str) -> list[str]:
        if text in tokens:
            return tokens[text]
        parts = text.split()
        untagged = annotated(alone(part for part in parts if part not in tokens), tokenizer)
        return [t for part in parts for t in (tokens[part] if part in tokens else next(untagged))]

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


def check_offsets(offsets: Array, size: int) -> None:
    """Refuse offsets that do not run from 0 to `size` without decreasing."""
    if not len(offsets) or offsets[0] != 0 or offsets[-1] != size:
        raise ValueError(f"offsets must start at 0 and end at the number of ids, {size:,}")
    falls = np.flatnonzero(offsets[1:] < offsets[:-1])
    if len(falls):
        raise ValueError(f"offsets must not fall, but they do after position {falls[0]}")


def check_ids(ids: Array, offsets: Integers, n_words: int) -> None:
    """Refuse an id that is neither in the vocabulary nor -1."""
    if len(ids) and (ids.min() < -1 or int(ids.max()) >= n_words):
        place = ids.argmin() if ids.min() < -1 else ids.argmax()
        raise ValueError(
            f"ids must be from -1 to {n_words - 1:,}, but document "
            f"{np.searchsorted(offsets, place, 'right') - 1} holds {ids[place]}"
        )
