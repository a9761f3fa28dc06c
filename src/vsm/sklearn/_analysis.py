"""scikit-learn's analyzers, quirks and all, as rules for the core's scanner.

Its words are runs of two or more of Python's word characters, taken after `str.lower`.
"""

import re
import sys
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer as TheirTfidfVectorizer

from vsm import _core
from vsm._base.arrays import offsets_of
from vsm._base.types import Ids, Integers, Packed
from vsm._native import intern, scan
from vsm._runtime.context import Context
from vsm._sparse import arrays as _sparse
from vsm.counting import documents as _documents
from vsm.text import ngrams
from vsm.text import parts as _draft
from vsm.text import sources as _sources
from vsm.text.ngrams import Symbols, Terms

_TOKEN_PATTERN = r"(?u)\b\w\w+\b"
_SPACES = re.compile(r"\s\s+")
_ANALYSIS = re.compile("build_(analyzer|tokenizer)|.*ngrams|.*white_spaces")
# The scanner keeps codes 0 and 1 for itself. Two spaces, which no word holds, stand in for them.
_STAND_INS = {0: ord("\t"), 1: ord("\n")}
_STOOD_FOR = {stand_in: code for code, stand_in in _STAND_INS.items()}


def terms(vectorizer: Any, documents: Iterable[Any], context: Context) -> Terms:
    """Return the terms that a vectorizer's analyzer finds in documents."""
    analyze = vectorizer.build_analyzer()
    if not is_native(vectorizer):
        return _in_python(map(analyze, documents))
    texts, fold = _prepared(vectorizer, documents)
    lengths = vectorizer.ngram_range
    if vectorizer.analyzer == "word":
        stop_words = [word for word in vectorizer.get_stop_words() or () if isinstance(word, str)]
        return _words(texts, fold, stop_words, lengths, context)
    if vectorizer.analyzer == "char_wb":
        return _characters_in_words(texts, lengths, context)
    texts = (_SPACES.sub(" ", text) for text in texts)
    return ngrams.of(_characters(texts), lengths, False, False, context)


def is_native(vectorizer: Any) -> bool:
    """Say whether the analyzer is one of scikit-learn's own, with nothing in it replaced."""
    if callable(vectorizer.analyzer) or any(map(_ANALYSIS.fullmatch, _overridden(vectorizer))):
        return False
    shortest, longest = vectorizer.ngram_range
    if {type(shortest), type(longest)} != {
        int
    } or not 1 <= shortest <= longest <= ngrams.MAX_LENGTH:
        return False
    splits_as_usual = vectorizer.tokenizer is None and vectorizer.token_pattern == _TOKEN_PATTERN
    return bool(splits_as_usual or vectorizer.analyzer != "word")


def _overridden(vectorizer: Any) -> set[str]:
    """Return the names that the object, or a class that is not scikit-learn's, defines."""
    owners = [kind for kind in type(vectorizer).__mro__ if kind not in TheirTfidfVectorizer.__mro__]
    return {name for owner in (vectorizer, *owners) for name in vars(owner)}


def _prepared(vectorizer: Any, documents: Iterable[Any]) -> tuple[Iterator[str], bool]:
    """Decode and preprocess. Return the texts, and whether ASCII is still to be lower-cased."""
    overridden, accents = _overridden(vectorizer), vectorizer.strip_accents
    custom = vectorizer.preprocessor is not None or callable(accents)
    custom = custom or "build_preprocessor" in overridden
    plain = vectorizer.input == "content" and "decode" not in overridden and not custom
    fold = plain and bool(vectorizer.lowercase) and not accents and vectorizer.analyzer == "word"
    preprocess = vectorizer.build_preprocessor()
    if not custom and accents == "unicode":
        preprocess = partial(_without_accents, lowercase=vectorizer.lowercase)

    def prepare(document: Any) -> str:
        text = preprocess(vectorizer.decode(document))
        if not isinstance(text, str):
            raise TypeError(f"expected string or bytes-like object, got {type(text).__name__!r}")
        return text

    if fold:
        return (d if type(d) is str and d.isascii() else prepare(d) for d in documents), True
    return map(prepare, documents), False


def _without_accents(text: str, lowercase: bool) -> str:
    text = text.lower() if lowercase else text
    return (
        text if str.isascii(text) else unicodedata.normalize("NFKD", text).translate(_combining())
    )


@cache
def _combining() -> dict[int, None]:
    return dict.fromkeys(c for c in range(sys.maxunicode + 1) if unicodedata.combining(chr(c)))


@cache
def _word_scanner(fold: bool) -> scan.Scanner:
    def describe(code: int) -> int:
        character = chr(code).lower() if fold and code < 128 else chr(code)
        return scan.WORD | ord(character) if character.isalnum() or character == "_" else 0

    return scan.Scanner(describe)


@cache
def _space_scanner() -> scan.Scanner:
    return scan.Scanner(
        lambda code: 0 if chr(code).isspace() else scan.WORD | _STAND_INS.get(code, code)
    )


def _words(
    texts: Iterator[str],
    fold: bool,
    stop_words: list[str],
    lengths: tuple[int, int],
    context: Context,
) -> Terms:
    (draft,) = _draft.scan_text(_sources.utf8(texts), _word_scanner(fold), False, context)
    text, bounds = draft.table.packed()
    lead_sizes = 1 + np.searchsorted([0xC0, 0xE0, 0xF0], text[bounds[:-1]], "right")
    wanted = np.diff(bounds) > lead_sizes  # more than one character
    stopped = draft.table.look_up(*intern.pack(stop_words))
    wanted[stopped[stopped >= 0]] = False
    kept = np.flatnonzero(wanted).astype(np.int32)
    intern.sort(text, bounds, kept)
    spellings = intern.take(text, bounds, kept)

    # N-grams reach across the words that are left out. Single words need not be moved up.
    ranks = np.full(len(wanted), -1 if lengths[1] == 1 else _draft.REMOVED, np.int32)
    ranks[kept] = np.arange(len(kept))
    ids, offsets = draft.settle(ranks, context)
    if lengths[1] == 1:
        return Terms(
            ids, offsets, len(kept), lambda ids: intern.take(*spellings, ids.astype(np.int32))
        )
    symbols = Symbols(ids, offsets, np.arange(len(kept), dtype=np.int32), spellings)
    return ngrams.of(symbols, lengths, True, False, context)


def _characters(texts: Iterable[str]) -> Symbols:
    listed = list(texts)
    codes: Ids = np.frombuffer("".join(listed).encode("utf-32-le", "surrogatepass"), "<i4")
    counts = np.zeros(codes.max(initial=0) + 1, np.int64)
    _core.count_ids(codes, counts, 0)
    spellings: Packed = intern.pack(list(map(chr, np.flatnonzero(counts).tolist())))
    offsets = offsets_of(np.fromiter(map(len, listed), np.int64, len(listed)))
    return Symbols(codes, offsets, np.cumsum(counts > 0, dtype=np.int32) - 1, spellings)


def _characters_in_words(texts: Iterator[str], lengths: tuple[int, int], context: Context) -> Terms:
    """Find each distinct word's n-grams once, and count the words."""
    (draft,) = _draft.scan_text(_sources.utf8(texts), _space_scanner(), False, context)
    words = intern.unpack(*draft.table.packed())
    ids, offsets = draft.settle(np.arange(len(words), dtype=np.int32), context)
    blocks = _documents.count(ids, offsets, len(words), context)
    counts = _sparse.join(blocks, (len(offsets) - 1, len(words)), "csr", np.int32, len(ids))
    padded = (f" {word if word.isprintable() else word.translate(_STOOD_FOR)} " for word in words)
    grams = ngrams.of(_characters(padded), lengths, False, True, context)
    return grams._replace(words_in_documents=counts)


def _in_python(documents: Iterable[Iterable[Any]]) -> Terms:
    """Collect the terms of a custom analyzer, which may be any objects that can be sorted."""
    numbers: defaultdict[Any, int] = defaultdict(lambda: len(numbers))
    found, ends = array("i"), array("q", [0])
    for document in documents:
        found.extend(map(numbers.__getitem__, document))
        ends.append(len(found))
    listed = list(numbers)
    ids: Ids = np.array(found, np.int32)
    offsets: Integers = np.array(ends, np.int64)
    return Terms(ids, offsets, len(listed), lambda ids: [listed[i] for i in ids.tolist()])


def alphabetical(found: Terms) -> Terms:
    """Renumber the terms of a custom analyzer in their order."""
    listed: Any = found.spell(np.arange(found.n_terms))
    order = np.array(sorted(range(len(listed)), key=listed.__getitem__), np.int32)
    _core.renumber(found.ids, np.argsort(order).astype(np.int32))
    return found._replace(spell=lambda ids: found.spell(order[ids]))
