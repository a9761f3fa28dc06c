"""Counts the terms that a vectorizer's parameters describe, with a row for each document.

`read` runs the steps of the analysis that only Python can do. scikit-learn's analyzer is a partial
function with a keyword for each step: decoder, preprocessor, tokenizer and ngrams. A step is
skipped by setting it to None.

The other functions count what `read` returns. The columns are a vocabulary that is learned from the
documents, one that is given, or the terms' hashes. The caller may overwrite the results.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from types import FunctionType
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from vsm import _core
from vsm._native import hashing, intern, terms
from vsm._support import parallel, tuning
from vsm._support.parallel import Context
from vsm._support.types import Array, Ids, Integers, Packed, Sparse
from vsm.sklearn import analysis, host
from vsm.sklearn.analysis import Analysis, Batch, Prepared, Route, find_route, map_batches
from vsm.text import ngrams
from vsm.text.parts import inverse

Spellings: TypeAlias = Packed | list[Any]  # Terms that Python has found may be any objects.
_Speller: TypeAlias = Callable[[Array], Spellings]  # from columns to their terms
# From a range of documents to the indices, values and ends of their rows.
_Counter: TypeAlias = Callable[[slice], tuple[Array, Array, Array]]

_WHOLE_ANALYSIS = (
    "build_analyzer",
    "_word_ngrams",
    "_char_ngrams",
    "_char_wb_ngrams",
    "_white_spaces",
)
_BETWEEN_SPACES = r"\S+"  # matches what str.split returns
_PER_DOCUMENT = 16  # Python's overhead for one document, measured in characters.

# The analyzer's steps, and how many of them are done at each stage. The keywords in _BEHIND skip
# the steps that are done, and those in _AHEAD skip the others.
_KEYWORDS = "decoder", "preprocessor", "analyzer", "tokenizer", "ngrams"
_STAGES = {"documents": 0, "texts": 2, "tokens": 4, "terms": 5}
_BEHIND = {stage: dict.fromkeys(_KEYWORDS[:done]) for stage, done in _STAGES.items()}
_AHEAD = {stage: dict.fromkeys(_KEYWORDS[done:]) for stage, done in _STAGES.items()}


class Listed(NamedTuple):
    """Terms that Python has found, because they are very few or are not all strings."""

    terms: list[Any]
    offsets: Integers


class _Steps(NamedTuple):
    """The steps that have to run in Python before native code can take over."""

    until: str  # what they give: "texts", "tokens" or "terms", or "documents" if there are none
    cause: str | None = None  # the setting that makes them slow
    keep_lists: bool = False  # whether they leave a list as it is
    route: Route | None = None  # how native code then finds the words


def read(vectorizer: Any, documents: Iterable[Any], hashed: bool = False) -> Listed | Prepared:
    """Start to analyze documents. With `hashed`, refuse the input that FeatureHasher refuses."""
    if isinstance(documents, str):
        raise ValueError("Iterable over raw text documents expected, string object received.")
    analyze, steps = vectorizer.build_analyzer(), _steps(vectorizer)
    if steps.cause:
        host.log_python(vectorizer, steps.cause)
    items = iter(documents)
    if steps.until != "documents":
        run = partial(analyze, **_AHEAD[steps.until])
        items = (item if steps.keep_lists and type(item) is list else run(item) for item in items)

    head: list[Any] = []
    size, are_split = 0, steps.until in ("tokens", "terms")
    # Python handles lists of tokens so fast that the kernels pay off only on a larger input.
    limit = tuning.FEW_CHARACTERS * (4 if steps.keep_lists else 1)
    for item in items:
        suspect = hashed and are_split and not head and isinstance(item, str)
        if suspect and (steps.until == "terms" or analyze(item, **_BEHIND["tokens"]) is item):
            raise ValueError("Samples can not be a single string; expected a list of terms")
        # Tokens are copied, because a generator may hand out one list again with new contents.
        head.append(list(item) if are_split else item)
        size += _PER_DOCUMENT + (len(head[-1]) if isinstance(head[-1], (str, bytes, list)) else 0)
        if size > limit:
            source = analysis.interned(chain(head, items)) if are_split else chain(head, items)
            if not isinstance(source, list):
                return Prepared(source, _analysis(vectorizer, analyze, steps), Context.of())
            head = source
            break

    found: list[Any] = []
    offsets = [0]
    for item in head:
        found.extend(item if steps.until == "terms" else analyze(item, **_BEHIND[steps.until]))
        offsets.append(len(found))
    return Listed(found, np.array(offsets, np.int64))


def _steps(vectorizer: Any) -> _Steps:
    """Find the last step that only Python can do."""
    analyzer, tokenizer = vectorizer.analyzer, vectorizer.tokenizer
    if name := host.overridden(vectorizer, _WHOLE_ANALYSIS):
        return _Steps("terms", f"its own {name}")
    name = host.overridden(vectorizer, ("decode", "build_preprocessor"))
    plain = vectorizer.input == "content" and not name
    if callable(analyzer):
        if _same_code(analyzer, _identity):
            return _Steps("terms", None, plain)
        if plain and _is_split(analyzer):
            return _Steps("documents", route=find_route(_BETWEEN_SPACES, False))
        return _Steps("terms", "a callable analyzer")
    shortest, longest = vectorizer.ngram_range
    whole = isinstance(shortest, (int, np.integer)) and isinstance(longest, (int, np.integer))
    if not whole or not 1 <= shortest <= longest <= ngrams.MAX_LENGTH:
        return _Steps("terms", f"ngram_range={vectorizer.ngram_range!r}")

    preprocessor, accents = vectorizer.preprocessor, vectorizer.strip_accents
    cause = name and f"its own {name}"
    if preprocessor is not None or callable(accents):
        cause = "a callable strip_accents" if preprocessor is None else "a callable preprocessor"
    if analyzer == "word" and host.overridden(vectorizer, ("build_tokenizer",)):
        return _Steps("tokens", "its own build_tokenizer")
    if analyzer == "word" and tokenizer is not None and not _is_split(tokenizer):
        return _Steps("tokens", "a callable tokenizer")
    if analyzer == "char":
        return _Steps("texts", cause)
    until = "documents" if plain and preprocessor is None and not accents else "texts"
    splits = analyzer == "char_wb" or tokenizer is not None
    pattern = _BETWEEN_SPACES if splits else vectorizer.token_pattern
    folds = until == "documents" and bool(vectorizer.lowercase)
    if isinstance(pattern, str) and (route := find_route(pattern, folds)):
        return _Steps(until, cause, route=route)
    return _Steps("tokens", f"token_pattern={pattern!r}")


def _analysis(vectorizer: Any, analyze: Any, steps: _Steps) -> Analysis:
    """Describe the steps that remain for native code."""
    if steps.until == "terms":
        return Analysis()
    convert = partial(_text, partial(analyze, **_AHEAD["texts"] | _BEHIND[steps.until]))
    if callable(vectorizer.analyzer):
        return Analysis(route=steps.route, convert=convert)
    shortest, longest = map(int, vectorizer.ngram_range)
    stop_words = analyze.keywords.get("stop_words") or ()
    return Analysis(vectorizer.analyzer, (shortest, longest), steps.route, stop_words, convert)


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
            number, rows = task
            indices, values, self._ends[number] = count(rows)
            self._values.put(number, values.astype(self._dtype))
            self._indices.put(number, indices)

        if batch.number is None:
            context.run(append_range, enumerate(parallel.ranges(work, max(tuning.GRAIN // 4, 1))))
        else:
            append_range((batch.number, slice(0, len(work) - 1)))

    def finish(self) -> tuple[Array, Ids, Integers]:
        """Return the values, indices and indptr of all the rows."""
        ends = [np.zeros(1, np.int64)]
        for number in sorted(self._ends):
            ends.append(self._ends[number] + ends[-1][-1])
        return self._values.finish(), self._indices.finish(), np.concatenate(ends)


def learn(documents: Listed | Prepared, dtype: DTypeLike) -> tuple[Sparse, _Speller]:
    """Count every term, with the columns in alphabetical order.

    Also return a function that returns the terms of given columns. The terms' strings are built
    only on request, because the caller often drops most n-grams.
    """
    if isinstance(documents, Listed):
        distinct = sorted(dict.fromkeys(documents.terms))
        columns = dict(zip(distinct, range(len(distinct)), strict=True))
        keys = np.fromiter(map(columns.__getitem__, documents.terms), np.int32)
        counts = count(documents, lambda _: keys, len(distinct), dtype)
        return counts, lambda kept: [distinct[i] for i in kept.tolist()]
    output = _GrowingRows(dtype)

    def count_batch(batch: Batch, context: Context) -> tuple[int, int, Callable[[Array], Packed]]:
        found = ngrams.of(batch.symbols, documents.analysis.form, context, in_order=True)
        ids, offsets = batch.in_documents(found.ids, found.offsets, context)
        output.append(_counter(ids, offsets, found.numbers, found.n_terms), offsets, batch, context)
        return len(offsets) - 1, found.n_terms, found.spell

    batches = map_batches(count_batch, documents)
    if documents.analysis.unit == "word":
        ((_, n_terms, spell),) = batches
        return host.matrix(*output.finish(), n_terms), spell

    # Each batch has numbered its own terms. They are now given their columns among all terms.
    table, starts, places = intern.WordTable(), [0], []
    for n_documents, n_terms, spell in batches:
        starts.append(starts[-1] + n_documents)
        places.append(table.look_up(*spell(np.arange(n_terms)), add=True))
    (values, indices, indptr), spellings = output.finish(), table.packed()
    order = ngrams.alphabetical(spellings, np.arange(table.size, dtype=np.int32), documents.context)
    final, cells = inverse(order, table.size), indptr[starts]
    # The rows stay sorted, because both numberings are alphabetical.
    documents.context.run(
        lambda i: _core.renumber(indices[cells[i] : cells[i + 1]], final[places[i]]),
        range(len(places)),
    )
    counts = host.matrix(values, indices, indptr, table.size)
    return counts, lambda kept: intern.take(*spellings, order[kept])


def count(
    documents: Listed | Prepared,
    look_up: Callable[[Spellings], Ids],
    width: int,
    dtype: DTypeLike,
    alternating: bool = False,
) -> Sparse:
    """Count each term under the key that `look_up` gives it, or not at all if that is -1.

    A key is a column. With `alternating` it is twice the column, plus 1 if the term counts as -1.
    """
    if isinstance(documents, Listed):
        keys, offsets = look_up(documents.terms), documents.offsets
        indices, sums, ends = terms.count_rows(keys, offsets, None, width, alternating)
        indptr = np.zeros(len(offsets), np.int64)
        indptr[1:] = ends
        return host.matrix(sums.astype(dtype), indices.copy(), indptr, width)
    output = _GrowingRows(dtype)

    def count_batch(batch: Batch, context: Context) -> None:
        found = ngrams.of(batch.symbols, documents.analysis.form, context, in_order=False)
        ids, offsets = batch.in_documents(found.ids, found.offsets, context)
        places = look_up(found.spell(np.arange(found.n_terms)))
        keys = places if found.numbers is None else np.append(places, np.int32(-1))[found.numbers]
        output.append(_counter(ids, offsets, keys, width, alternating), offsets, batch, context)

    list(map_batches(count_batch, documents))
    return host.matrix(*output.finish(), width)


def count_hashed(
    documents: Listed | Prepared, width: int, dtype: DTypeLike, alternating: bool
) -> Sparse:
    """Count each term, which must be a string, in the column that its hash chooses."""

    def look_up(spellings: Spellings) -> Ids:
        packed = intern.pack(spellings) if isinstance(spellings, list) else spellings
        return hashing.word_keys(*packed, width, alternating)

    if isinstance(documents, Listed) or documents.analysis.unit == "char_wb":
        return count(documents, look_up, width, dtype, alternating)
    form, output = documents.analysis.form, _GrowingRows(dtype)

    def count_batch(batch: Batch, context: Context) -> None:
        ids, offsets, spellings, kept = batch.symbols
        keys = np.full(len(spellings[1]) - 1, -1, np.int32)
        if form.longest == 1:  # Each distinct symbol is hashed once.
            keys[kept] = look_up(spellings)[kept]
            output.append(_counter(ids, offsets, keys, width, alternating), offsets, batch, context)
            return
        if len(kept) < len(keys):
            keys[kept] = kept
            ngrams.renumber(ids, keys, context)

        def count_ngrams(rows: slice) -> tuple[Array, Array, Array]:
            bounds = offsets[parallel.with_end(rows)]
            hashed = hashing.ngram_keys(ids, bounds, spellings, form, width, alternating)
            return terms.count_rows(*hashed, None, width, alternating)

        output.append(count_ngrams, offsets * (form.longest - form.shortest + 1), batch, context)

    list(map_batches(count_batch, documents, stateless=True))
    return host.matrix(*output.finish(), width)


def _counter(
    ids: Ids, offsets: Integers, keys: Ids | None, width: int, signed: bool = False
) -> _Counter:
    return lambda rows: terms.count_rows(ids, offsets[parallel.with_end(rows)], keys, width, signed)
