"""Makes segments from texts or from a Corpus: all at once, or under a memory budget in batches."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np

from vsm import _core, _labels
from vsm._base.types import Array, Ids, Integers, Packed, Splitter
from vsm._labels import Labels
from vsm._labels import metadata as _metadata
from vsm._labels.metadata import Metadata
from vsm._native import intern
from vsm._native.postings import Postings
from vsm._runtime import costs, parallel, tuning
from vsm._runtime.budget import UNLIMITED, Budget
from vsm._runtime.context import SERIAL, Context
from vsm.search import _bigrams
from vsm.search._inversion import invert, sorted_words
from vsm.search._segment import Segment
from vsm.text import sources
from vsm.text.corpus import Corpus
from vsm.text.reading import read_texts
from vsm.text.scanning import intern_tokens
from vsm.text.tokenizer import Tokenizer

# The peak bytes for each character of a batch, in text so varied that most of its words are new,
# and for each token of a Corpus. A document costs as much as four more.
_PER_CHARACTER, _PER_TOKEN, _PER_DOCUMENT = 20, 12, 4

_FEW_TEXTS, _SHORT_TEXT = 4, 2000


class Inverted(NamedTuple):
    """Consecutive documents that will be one segment once they have names."""

    postings: Postings
    texts: Packed | None


class Reading(NamedTuple):
    """How an Index turns texts into terms."""

    tokenizer: Splitter | None  # None if the documents are lists of tokens
    bigrams: bool  # whether scripts without spaces are cut into characters and their pairs
    store_text: bool


def from_texts(texts: Iterator[Any], reading: Reading, context: Context) -> list[Inverted]:
    """Read texts or, if there is no tokenizer, lists of tokens."""
    if context.progress:
        texts = _reporting(texts, context)
    if not context.budget.limited:
        return list(_read(texts, reading, context))
    costs.require(context.budget, _PER_CHARACTER * tuning.GRAIN, "an Index")
    size = costs.room_for_tokens(context.budget, context.threads, 0, 0) / _PER_CHARACTER
    quiet = replace(context, budget=UNLIMITED, progress=False)
    batches = (_read(group, reading, quiet) for group in _groups(texts, size))
    return _spilled(chain.from_iterable(batches), context.budget)


def from_added(texts: Any, reading: Reading) -> list[Inverted]:
    """Read the documents of a change. A few short texts are quicker to split in Python."""
    tokenizer = reading.tokenizer
    if not (
        type(tokenizer) is Tokenizer
        and type(texts) is list
        and 0 < len(texts) <= min(_FEW_TEXTS, tuning.SEGMENT_DOCUMENTS)
        and all(type(text) is str and len(text) <= _SHORT_TEXT for text in texts)
    ):
        iterator = sources.iterate(texts, "texts", "[text]")
        return from_texts(iterator, reading, Context.of())
    if tokenizer._stem_table is not None:
        tokenizer._stem_table.note(tokenizer._words("\n".join(texts)))
    documents = list(map(tokenizer, texts))
    id_of = {word: i for i, word in enumerate(sorted(set(chain(*documents))))}
    ids = np.array([id_of[token] for tokens in documents for token in tokens], np.int32)
    offsets = np.array([0, *accumulate(map(len, documents))], np.int64)
    postings = _postings(ids, offsets, intern.pack(list(id_of)), reading.bigrams, SERIAL)
    return [Inverted(postings, intern.pack(texts) if reading.store_text else None)]


def _postings(
    ids: Ids, offsets: Integers, words: Packed, bigrams: bool, context: Context
) -> Postings:
    """Return the postings of documents whose ids refer to sorted words."""
    if bigrams and (terms := _bigrams.of_documents(ids, offsets, words)):
        ids, offsets, words = terms
        words, new_ids = sorted_words(words, np.ones(len(words[1]) - 1, bool))
        _core.renumber(ids, new_ids)
    return invert(ids, offsets, words, context)


def _reporting(texts: Iterator[Any], context: Context) -> Iterator[Any]:
    with context.bar("reading", unit=" texts") as advance:
        for text in texts:
            yield text
            advance(1)


def _groups(texts: Iterator[Any], size: float) -> Iterator[Iterator[str]]:
    """Cut texts into groups of about `size` characters. Each must be read before the next."""
    numbered = enumerate(texts)

    def group(first: tuple[int, Any]) -> Iterator[str]:
        used = 0
        for position, text in chain([first], numbered):
            yield sources.checked_text(position, text)
            used += len(text) + _PER_DOCUMENT
            if used >= size:
                return

    return map(group, numbered)


def _read(texts: Iterator[Any], reading: Reading, context: Context) -> Iterator[Inverted]:
    tokenizer, bigrams, store_text = reading
    listed = list(texts) if store_text else None
    texts = texts if listed is None else iter(listed)
    if tokenizer is None:
        lists = sources.token_lists(texts, "this Index takes tokens, and got", "")
        (part,) = intern_tokens(lists, context)
    else:
        (part,) = read_texts(texts, tokenizer, context)
    words, new_ids = sorted_words(part.words.words, part.words.counts > 0)
    ids, offsets = part.renumber(new_ids, context)
    del part  # frees the table of words before the postings are allocated
    for span in _spans(offsets, tuning.MAX_SEGMENT):
        postings = _postings(ids, offsets[parallel.with_end(span)], words, bigrams, context)
        yield Inverted(postings, None if listed is None else intern.pack(listed[span]))


def from_corpus(corpus: Corpus, bigrams: bool, context: Context) -> list[Inverted]:
    """Take the documents of a Corpus whose vocabulary is of strings."""
    vocabulary, budget = corpus.vocabulary._packed, context.budget
    assert vocabulary is not None
    context = context.for_vocabulary(*_labels.sizes(corpus.vocabulary))
    room = costs.room_for_tokens(budget, context.threads, *_labels.sizes(corpus.vocabulary))
    words, new_ids = sorted_words(vocabulary, np.ones(len(corpus.vocabulary), bool))

    def batch(span: slice) -> Inverted:
        offsets = corpus.offsets[parallel.with_end(span)]
        ids = np.empty(offsets[-1] - offsets[0], np.int32)

        def copy(tokens: slice) -> None:
            ids[tokens] = corpus.ids[offsets[0] :][tokens]
            _core.renumber(ids[tokens], new_ids)

        context.run(copy, parallel.spans(len(ids)))
        return Inverted(_postings(ids, offsets - offsets[0], words, bigrams, context), None)

    batches = map(batch, _spans(corpus.offsets, int(min(room / _PER_TOKEN, tuning.MAX_SEGMENT))))
    return _spilled(batches, budget) if budget.limited else list(batches)


def _spans(offsets: Integers, n_tokens: int) -> Iterator[slice]:
    """Cut documents into ranges of about this many tokens, each of which fits in a segment."""
    size = min(tuning.SEGMENT_DOCUMENTS, max(n_tokens // _PER_DOCUMENT, 1))
    for span in parallel.ranges(offsets, n_tokens):
        for start in range(span.start, span.stop, size):
            yield slice(start, min(start + size, span.stop))


def _spilled(batches: Iterable[Inverted], budget: Budget) -> list[Inverted]:
    """Move each batch to a scratch file before the next is made. They all share one file."""
    file, layouts = budget.spill(np.uint8), []

    def put(array: Array) -> tuple[int, np.dtype[Any], tuple[int, ...]]:
        file.append(np.zeros(-file.size % 8, np.uint8))
        start = file.size
        file.append(array.reshape(-1).view(np.uint8))
        return start, array.dtype, array.shape

    for batch in batches:
        layouts.append([put(array) for array in (*batch.postings.arrays, *(batch.texts or ()))])
        del batch
    contents, mapped = file.finish(), []
    for layout in layouts:
        arrays: list[Array] = [np.ndarray(shape, kind, contents, at) for at, kind, shape in layout]
        mapped.append(
            Inverted(Postings(*arrays[:6]), (arrays[6], arrays[7]) if arrays[6:] else None)
        )
    return mapped


def size_of(batches: list[Inverted]) -> int:
    """Return the number of documents in some batches."""
    return sum(batch.postings.n_documents for batch in batches)


def segments(batches: list[Inverted], names: Labels, metadata: Metadata) -> list[Segment]:
    """Give the documents of some batches their names and metadata."""
    if len(batches) == 1:
        return [Segment(batches[0].postings, names, batches[0].texts, metadata)]
    made, start = [], 0
    for postings, texts in batches:
        span = slice(start, start := start + postings.n_documents)
        columns = _metadata.take(metadata, np.arange(span.start, span.stop))
        made.append(Segment(postings, _labels.sliced(names, span), texts, columns))
    return made
