"""Counts the terms that a vectorizer's parameters describe."""

import logging
import math
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, filterfalse
from types import FunctionType
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from vsm import _core
from vsm._native import hashing, intern, terms
from vsm._support import parallel, tuning
from vsm._support.parallel import Context
from vsm._support.sparse import Block
from vsm._support.types import Array, Ids, Integers, Packed
from vsm.sklearn import host
from vsm.sklearn.host import CsrArrays
from vsm.text import analysis as _analysis
from vsm.text import ngrams
from vsm.text.analysis import Analysis, Batch, map_batches
from vsm.text.ngrams import Spellings
from vsm.text.parts import inverse

# ---- Counts the terms that an `Analysis` finds, with a row for each document.
#
# The columns are a vocabulary that is learned from the documents, one that is given, or the terms'
# hashes. Unlike a `Matrix`, the results are plain arrays that the caller may overwrite.

_Speller: TypeAlias = Callable[[Array], Spellings]  # from columns to their terms
_Counter: TypeAlias = Callable[[slice], Block]  # from a range of documents to their rows


class ColumnSpec(NamedTuple):
    """The columns of a result."""

    width: int
    dtype: DTypeLike
    alternating: bool = False  # whether a hashed term counts as -1 if its hash is negative


class _GrowingRows:
    """Rows that threads append block by block."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype = dtype
        self._values = parallel.OrderedArray(dtype, math.inf)
        self._indices = parallel.OrderedArray(np.int32, math.inf)
        self._ends: dict[int, Integers] = {}

    def append(self, count: _Counter, work: Integers, batch: Batch, context: Context) -> None:
        """Add the rows of a batch. Counting document i takes work[i + 1] - work[i] steps."""

        def append_range(task: tuple[int, slice]) -> None:
            number, (indices, values, ends) = task[0], count(task[1])
            self._ends[number] = ends
            self._values.put(number, values.astype(self._dtype))
            self._indices.put(number, indices)

        if batch.number is None:
            context.run(append_range, enumerate(_ranges(work)))
        else:
            append_range((batch.number, slice(0, len(work) - 1)))

    def finish(self) -> CsrArrays:
        """Return all the rows."""
        ends = [np.zeros(1, np.int64)]
        for number in sorted(self._ends):
            ends.append(self._ends[number] + ends[-1][-1])
        return _finished(self._values.finish(), self._indices.finish(), np.concatenate(ends))


def learn(
    documents: Iterable[Any], analysis: Analysis, dtype: DTypeLike, context: Context
) -> tuple[CsrArrays, int, _Speller]:
    """Count every term, with the columns in alphabetical order.

    Also return the number of columns, and a function that returns the terms of given columns. The
    terms' strings are built only on request, because the caller often drops most n-grams.
    """
    output = _GrowingRows(dtype)

    def count_batch(batch: Batch, context: Context) -> tuple[int, int, _Speller]:
        found = ngrams.of(batch.symbols, analysis.form, context, in_order=True)
        ids, offsets = batch.in_documents(found.ids, found.offsets, context)
        count = _counter(ids, offsets, found.numbers, ColumnSpec(found.n_terms, dtype))
        output.append(count, offsets, batch, context)
        return len(offsets) - 1, found.n_terms, found.spell

    batches = map_batches(count_batch, documents, analysis, context)
    if analysis.unit == "word":
        ((_, n_terms, spell),) = batches
        return output.finish(), n_terms, spell

    # Each batch has numbered its own terms. They are now given their columns among all terms.
    table, starts, places = intern.WordTable(), [0], []
    for n_documents, n_terms, spell in batches:
        starts.append(starts[-1] + n_documents)
        places.append(table.look_up(*ngrams.packed(spell(np.arange(n_terms))), add=True))
    rows, spellings = output.finish(), table.packed()
    order = ngrams.alphabetical(spellings, np.arange(table.size, dtype=np.int32), context)
    final, cells = inverse(order, table.size), rows.indptr[starts]
    # The rows stay sorted, because both numberings are alphabetical.
    context.run(
        lambda i: _core.renumber(rows.indices[cells[i] : cells[i + 1]], final[places[i]]),
        range(len(places)),
    )
    return rows, table.size, lambda columns: intern.take(*spellings, order[columns])


def learn_few(
    found: list[Any], offsets: Integers, dtype: DTypeLike
) -> tuple[CsrArrays, int, _Speller]:
    """Do what `learn` does for a short list of terms, with next to no cost for starting up."""
    distinct = sorted(dict.fromkeys(found))
    places = dict(zip(distinct, range(len(distinct)), strict=True))
    ids = np.fromiter(map(places.__getitem__, found), np.int32, len(found))
    rows = count_few(ids, offsets, ColumnSpec(len(distinct), dtype))
    return rows, len(distinct), lambda columns: [distinct[i] for i in columns.tolist()]


def count_known(
    documents: Iterable[Any],
    analysis: Analysis,
    look_up: Callable[[Spellings], Ids],
    columns: ColumnSpec,
    context: Context,
) -> CsrArrays:
    """Count the terms to which `look_up` gives a column. It gives -1 to the others."""
    output = _GrowingRows(columns.dtype)

    def count_batch(batch: Batch, context: Context) -> None:
        found = ngrams.of(batch.symbols, analysis.form, context, in_order=False)
        ids, offsets = batch.in_documents(found.ids, found.offsets, context)
        places = look_up(found.spell(np.arange(found.n_terms)))
        keys = places if found.numbers is None else np.append(places, np.int32(-1))[found.numbers]
        output.append(_counter(ids, offsets, keys, columns), offsets, batch, context)

    list(map_batches(count_batch, documents, analysis, context))
    return output.finish()


def count_hashed(
    documents: Iterable[Any], analysis: Analysis, columns: ColumnSpec, context: Context
) -> CsrArrays:
    """Count each term in the column that its hash chooses."""
    form, (width, dtype, alternating) = analysis.form, columns
    output = _GrowingRows(dtype)

    def count_batch(batch: Batch, context: Context) -> None:
        ids, offsets, spellings, kept = batch.symbols
        spellings = as_utf8(spellings) if form.longest == 1 else ngrams.packed(spellings)
        keys = np.full(len(spellings[1]) - 1, -1, np.int32)
        if form.longest == 1 and batch.words is None:  # Each distinct symbol is hashed once.
            keys[kept] = hashing.word_keys(*spellings, width, alternating)[kept]
            output.append(_counter(ids, offsets, keys, columns), offsets, batch, context)
            return
        if len(kept) < len(keys):
            keys[kept] = kept
            ngrams.renumber(ids, keys, context)

        def hashed(rows: slice) -> tuple[Ids, Integers]:
            bounds = offsets[parallel.with_end(rows)]
            return hashing.ngram_keys(ids, bounds, spellings, form, width, alternating)

        def count(rows: slice) -> Block:
            return Block(*terms.count_rows(*hashed(rows), None, width, alternating))

        if batch.words is None:
            output.append(count, offsets * (form.longest - form.shortest + 1), batch, context)
        else:
            keys, bounds = batch.in_documents(*hashed(slice(0, len(offsets) - 1)), context)
            output.append(_counter(keys, bounds, None, columns), bounds, batch, context)

    list(map_batches(count_batch, documents, analysis, context, stateless=True))
    return output.finish()


def as_utf8(spellings: Spellings) -> Packed:
    """Pack terms for hashing. A term that already is bytes is hashed as it stands."""
    if not isinstance(spellings, list):
        return spellings
    if all(isinstance(term, str) for term in spellings):
        return intern.pack(spellings)
    encoded = [t.encode("utf-8", "surrogatepass") if isinstance(t, str) else t for t in spellings]
    for term in encoded:
        if not isinstance(term, bytes):
            raise TypeError(f"only strings and bytes can be hashed, but a term is {term!r:.40}")
    text = np.frombuffer(b"".join([*encoded, bytes(intern.SLACK)]), np.uint8)
    return text, np.cumsum([0, *map(len, encoded)], dtype=np.int64)


def count_few(keys: Ids, offsets: Integers, columns: ColumnSpec) -> CsrArrays:
    """Count documents on this thread. The keys are those of `terms.count_rows`."""
    width, dtype, alternating = columns
    indices, values, ends = terms.count_rows(keys, offsets, None, width, alternating)
    indptr = np.zeros(len(offsets), np.int64)
    indptr[1:] = ends
    return _finished(values.astype(dtype), indices.copy(), indptr)


def keep_columns(rows: CsrArrays, kept: Array, width: int, context: Context) -> CsrArrays:
    """Return the cells in these columns, which must be sorted. The old rows are overwritten."""
    new_columns, ranges = inverse(kept, width), _ranges(rows.indptr)

    def select(lines: slice) -> Block:
        bounds = rows.indptr[parallel.with_end(lines)]
        cells = slice(bounds[0], bounds[-1])
        indices = new_columns.take(rows.indices[cells])
        places = np.flatnonzero(indices >= 0)
        ends = places.searchsorted(bounds[1:] - bounds[0])
        return Block(indices.take(places), rows.values[cells].take(places), ends)

    # Cells only move towards the front, so no block overwrites what a later one has yet to read.
    indptr, size = np.zeros_like(rows.indptr), 0
    for lines, block in zip(ranges, context.map(select, ranges), strict=True):
        cells = slice(size, size + block.size)
        rows.values[cells], rows.indices[cells] = block.values, block.indices
        indptr[1:][lines], size = size + block.ends, cells.stop
    return CsrArrays(rows.values[:size], rows.indices[:size], indptr)


def _ranges(offsets: Array) -> list[slice]:
    return parallel.ranges(offsets, max(tuning.GRAIN // 4, 1))


def _counter(ids: Ids, offsets: Integers, keys: Ids | None, columns: ColumnSpec) -> _Counter:
    def count(rows: slice) -> Block:
        bounds = offsets[parallel.with_end(rows)]
        return Block(*terms.count_rows(ids, bounds, keys, columns.width, columns.alternating))

    return count


def _finished(values: Array, indices: Ids, indptr: Integers) -> CsrArrays:
    """Give `indptr` 32 bits if they are enough. The indices stay as the kernels need them."""
    if indptr[-1] <= tuning.MAX_INT32:
        indptr = indptr.astype(np.int32)
    return CsrArrays(values, indices, indptr)


# ---- Translates a vectorizer's parameters into an `Analysis`.
#
# scikit-learn's analyzer is a partial function with a keyword for each of its steps: decoder,
# preprocessor, tokenizer and ngrams. A step is skipped by setting it to None. So the analyzer can
# be made to run only the steps that native code cannot do.

_WHOLE_ANALYSIS = (
    "build_analyzer",
    "_word_ngrams",
    "_char_ngrams",
    "_char_wb_ngrams",
    "_white_spaces",
)
_BETWEEN_SPACES = r"\S+"  # matches what str.split returns
_PER_DOCUMENT = 16  # Python's overhead for one document, measured in characters.


class Few(NamedTuple):
    """The terms of documents that are so short that starting the kernels would take longer."""

    terms: list[Any]
    offsets: Integers


class Many(NamedTuple):
    """Documents that are ready for native code, and what that has to do with them."""

    documents: Iterable[Any]
    analysis: Analysis


class _Steps(NamedTuple):
    """The steps that have to run in Python before native code can take over."""

    until: str  # what they give: "texts", "tokens" or "terms", or "documents" if there are none
    cause: str | None = None  # the setting that makes them call the user's code
    keep_lists: bool = False  # whether they leave a list as it is


# The steps that are already done at each stage. The other steps turn its items into terms.
_BEHIND: dict[str, dict[str, None]] = {
    "documents": {},
    "texts": {"decoder": None, "preprocessor": None},
    "tokens": {"decoder": None, "preprocessor": None, "tokenizer": None},
}


def read(vectorizer: Any, documents: Iterable[Any], hashing: bool = False) -> Few | Many:
    """Start to analyze documents. With `hashing`, refuse the input that FeatureHasher refuses."""
    analyze, steps = vectorizer.build_analyzer(), _steps(vectorizer)
    items = _run(vectorizer, analyze, steps, documents)
    head: list[Any] = []
    size, are_split = 0, steps.until in ("tokens", "terms")
    # Python handles lists of tokens so fast that the kernels pay off only on a larger input.
    limit = tuning.FEW_CHARACTERS * (4 if steps.keep_lists else 1)
    for item in items:
        suspect = hashing and are_split and not head and isinstance(item, str)
        if suspect and (steps.until == "terms" or analyze(item, **_BEHIND["tokens"]) is item):
            raise ValueError("Samples can not be a single string; expected a list of terms")
        # Tokens are copied, because a generator may hand out one list again with new contents.
        head.append(list(item) if are_split else item)
        size += _PER_DOCUMENT + (len(head[-1]) if isinstance(head[-1], (str, bytes, list)) else 0)
        if size > limit:
            return _many(vectorizer, analyze, steps, chain(head, items))

    if host.LOG.isEnabledFor(logging.INFO):
        _many(vectorizer, analyze, steps, iter(()))  # This logs what a larger call would log.
    terms: list[Any] = []
    offsets = [0]
    for item in head:
        terms.extend(item if steps.until == "terms" else analyze(item, **_BEHIND[steps.until]))
        offsets.append(len(terms))
    return Few(terms, np.array(offsets, np.int64))


def _steps(vectorizer: Any) -> _Steps:
    """Find the last step that only Python can do. The token pattern is left to `_many`."""
    analyzer, tokenizer = vectorizer.analyzer, vectorizer.tokenizer
    if name := host.overridden(vectorizer, _WHOLE_ANALYSIS):
        return _Steps("terms", f"its own {name}")
    name = host.overridden(vectorizer, ("decode", "build_preprocessor"))
    plain = vectorizer.input == "content" and not name
    if callable(analyzer):
        if _same_code(analyzer, _identity):
            return _Steps("terms", None, plain)
        is_native = plain and _is_split(analyzer)
        return _Steps("documents") if is_native else _Steps("terms", "a callable analyzer")
    shortest, longest = vectorizer.ngram_range
    whole = isinstance(shortest, (int, np.integer)) and isinstance(longest, (int, np.integer))
    if not whole or not 1 <= shortest <= longest <= ngrams.MAX_LENGTH:
        return _Steps("terms", f"ngram_range={vectorizer.ngram_range!r}")

    preprocessor, accents = vectorizer.preprocessor, vectorizer.strip_accents
    cause = name and f"its own {name}"
    if preprocessor is not None and not _same_code(preprocessor, _identity):
        cause = "a callable preprocessor"
    elif preprocessor is None and callable(accents):
        cause = "a callable strip_accents"
    if analyzer == "word" and host.overridden(vectorizer, ("build_tokenizer",)):
        return _Steps("tokens", "its own build_tokenizer")
    if analyzer == "word" and tokenizer is not None and not _is_split(tokenizer):
        if not _same_code(tokenizer, _identity):
            return _Steps("tokens", "a callable tokenizer")
        unchanged = preprocessor is not None or not (vectorizer.lowercase or accents)
        return _Steps("tokens", cause, plain and unchanged and not cause)
    is_native = plain and preprocessor is None and not accents and analyzer != "char"
    return _Steps("documents" if is_native else "texts", cause)


def _run(vectorizer: Any, analyze: Any, steps: _Steps, documents: Iterable[Any]) -> Iterator[Any]:
    """Return the results of the steps for each document."""
    if steps.until == "documents":
        return iter(documents)
    if steps.until != "terms":
        analyze = partial(analyze, ngrams=None)
    if steps.keep_lists:
        return (item if type(item) is list else analyze(item) for item in documents)
    if steps.until != "texts":
        return map(analyze, documents)

    analyze = partial(analyze, tokenizer=None)
    if steps.cause or vectorizer.preprocessor is not None:
        return map(analyze, documents)
    lowercase = vectorizer.lowercase
    if vectorizer.strip_accents == "unicode":
        analyze = partial(analyze, preprocessor=partial(_without_accents, lowercase=lowercase))
    if vectorizer.input != "content":
        return map(analyze, documents)
    fold = str.lower if lowercase else str  # ASCII needs no decoding and has no accents
    return (
        fold(item) if type(item) is str and item.isascii() else analyze(item) for item in documents
    )


def _many(vectorizer: Any, analyze: Any, steps: _Steps, items: Iterator[Any]) -> Many:
    """Describe the steps that remain, and log the setting that keeps any in Python."""
    analysis, cause = Analysis(), steps.cause
    if callable(vectorizer.analyzer) and steps.until == "documents":
        route = _analysis.route(_BETWEEN_SPACES, False)
        analysis = Analysis(route=route, convert=partial(_text, vectorizer.decode))
    elif steps.until != "terms":
        unit, (shortest, longest) = vectorizer.analyzer, map(int, vectorizer.ngram_range)
        stop_words = analyze.keywords.get("stop_words") or ()
        prepare = partial(analyze, **{"tokenizer": None, "ngrams": None, **_BEHIND[steps.until]})
        analysis = Analysis(unit, (shortest, longest), None, stop_words, partial(_text, prepare))
    if steps.until in ("documents", "texts") and vectorizer.analyzer in ("word", "char_wb"):
        splits = vectorizer.analyzer == "char_wb" or vectorizer.tokenizer is not None
        pattern = _BETWEEN_SPACES if splits else vectorizer.token_pattern
        folds = steps.until == "documents" and bool(vectorizer.lowercase)
        route = _analysis.route(pattern, folds) if isinstance(pattern, str) else None
        analysis = analysis._replace(route=route)
        if route is None:
            cause = f"token_pattern={pattern!r}"
            items = map(partial(analyze, ngrams=None, **_BEHIND[steps.until]), items)
    if cause:
        host.log_python(vectorizer, cause)
    return Many(items, analysis)


def _text(prepare: Callable[[Any], Any], document: Any) -> str:
    """Prepare a document that native code cannot read as it is."""
    text = prepare(document)
    if not isinstance(text, str):
        raise TypeError(f"expected string or bytes-like object, got {type(text).__name__!r}")
    return text


def _identity(document: Any) -> Any:
    return document


def _split(text: Any) -> Any:
    return text.split()


def _same_code(function: Any, model: Callable[[Any], Any]) -> bool:
    """Say whether a function compiles to the same instructions as a model that has no constants."""
    if type(function) is not FunctionType:
        return False
    code, wanted = function.__code__, model.__code__
    takes_one_argument = (code.co_argcount, code.co_kwonlyargcount) == (1, 0)
    return takes_one_argument and (code.co_code, code.co_names) == (wanted.co_code, wanted.co_names)


def _is_split(function: Any) -> bool:
    return function is str.split or _same_code(function, _split)


def _without_accents(text: str, lowercase: bool) -> str:
    """Do what strip_accents="unicode" does, without a Python loop over the characters."""
    text = text.lower() if lowercase else text
    if text.isascii():
        return text
    return "".join(filterfalse(unicodedata.combining, unicodedata.normalize("NFKD", text)))
