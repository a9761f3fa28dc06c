"""From texts or a Corpus to segments.

Documents are read in batches, each of which fits in a segment and in the memory budget. A counting
sort turns a batch's token ids into postings. The batches become segments once they have names.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, groupby, pairwise, starmap
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse

from vsm import _core
from vsm._native import intern, postings
from vsm._native.postings import Postings
from vsm._support import budget as _budget
from vsm._support import labels, parallel, tuning
from vsm._support import metadata as _metadata
from vsm._support.arrays import offsets_of, take_runs
from vsm._support.budget import UNLIMITED, Budget
from vsm._support.labels import Labels
from vsm._support.metadata import Metadata
from vsm._support.parallel import Context
from vsm._support.types import Array, Ids, Integers, Packed, Sequences, Splitter
from vsm.search import fields
from vsm.search.segments import Arrays, Segment
from vsm.text import reading
from vsm.text.corpus import Corpus, reporting
from vsm.text.parts import sorted_words
from vsm.text.rules import HAN, KATAKANA, SINGLE_LETTERS, UNSPACED
from vsm.text.scanning import intern_tokens

LONGEST = 2**32 - 1  # a document's length is held in 32 bits
_NO_ENTRY = 2**32 - 1
_FIRST_UNSPACED_BYTE = 0xE0  # in UTF-8, the scripts without spaces start with this byte or a higher

# The peak bytes for each character of a batch, in text so varied that most of its words are new,
# and for each token of a Corpus. A document costs as much as four more.
_PER_CHARACTER, _PER_TOKEN, _PER_DOCUMENT = 20, 12, 4
_FIELD_COST = 2  # a character of a field costs this many, since its postings are made twice

# Consecutive documents: the arrays of their postings, of their packed texts and of their sequences.
# What the index does not keep has no arrays.
Batch: TypeAlias = Sequence[Sequence[Array]]
_Span: TypeAlias = tuple[str, int, int]  # a term, with its start and its stop in a text


class Kept(NamedTuple):
    """What an index keeps of its documents, besides the counts of their words."""

    bigrams: bool
    texts: bool
    sequences: bool


def from_texts(
    source: Any, weights: fields.Weights, tokenizer: Splitter | None, kept: Kept, context: Context
) -> list[Batch]:
    """Read texts, fields of texts or, if there is no tokenizer, lists of tokens."""
    texts, factors = fields.weighted(source, weights)
    n_fields = len(factors) or 1

    def read(texts: Iterator[Any], context: Context) -> Iterator[Batch]:
        if kept.texts:
            texts = iter(listed := list(texts))
            listed = ["\n".join(filter(None, row)) for row in listed] if factors else listed
        if factors:  # each field is read as a document, so no phrase or bigram spans two
            texts = chain.from_iterable(texts)
        if tokenizer is None:
            lists = reading.token_lists(texts, "this Index takes tokens, and got", "")
            (part,) = intern_tokens(lists, context)
        else:
            (part,) = reading.read_texts(texts, tokenizer, context)
        words, new_ids = sorted_words(part.words.words, part.words.counts > 0)
        ids, offsets = part.renumber(new_ids, context)
        del part  # frees the table of words before the postings are allocated
        for span in _spans(offsets[::n_fields], tuning.MAX_SEGMENT, n_fields):
            starts = offsets[span.start * n_fields : span.stop * n_fields + 1]
            arrays, sequences = _indexed(ids, starts, words, kept, context)
            if factors:
                arrays = _sum_fields(arrays, np.array(factors))
                sequences = sequences and _join_fields(sequences, np.array(factors))
            yield arrays, intern.pack(listed[span]) if kept.texts else (), sequences or ()

    texts = reporting(texts, context)
    if not context.budget.limited:
        return list(read(texts, context))
    _budget.require_with_thread(context.budget, _PER_CHARACTER * tuning.GRAIN, "an Index")
    size = _budget.room_for_tokens(context.budget, context.threads, 0, 0) / _PER_CHARACTER
    n_characters, quiet = 0, replace(context, budget=UNLIMITED, progress=False)

    def group_number(text: Any) -> float:
        nonlocal n_characters
        length = _FIELD_COST * sum(map(len, text)) if factors else len(text)
        start, n_characters = n_characters, n_characters + length + n_fields * _PER_DOCUMENT
        return start // size

    checked = texts if factors else starmap(reading.checked_text, enumerate(texts))
    groups = groupby(checked, group_number)
    return _spilled(chain.from_iterable(read(group, quiet) for _, group in groups), context.budget)


def from_corpus(corpus: Corpus, kept: Kept, context: Context) -> list[Batch]:
    """Take the documents of a Corpus whose vocabulary is of strings."""
    vocabulary, budget = corpus.vocabulary._packed, context.budget
    assert vocabulary is not None
    context = context.for_vocabulary(*labels.sizes(corpus.vocabulary))
    room = _budget.room_for_tokens(budget, context.threads, *labels.sizes(corpus.vocabulary))
    words, new_ids = sorted_words(vocabulary, np.ones(len(corpus.vocabulary), bool))

    def batch(span: slice) -> Batch:
        offsets = corpus.offsets[parallel.with_end(span)]
        ids = np.empty(offsets[-1] - offsets[0], np.int32)

        def copy(tokens: slice) -> None:
            ids[tokens] = corpus.ids[offsets[0] :][tokens]
            _core.renumber(ids[tokens], new_ids)

        context.run(copy, parallel.spans(len(ids)))
        arrays, sequences = _indexed(ids, offsets - offsets[0], words, kept, context)
        return arrays, (), sequences or ()

    batches = map(batch, _spans(corpus.offsets, int(min(room / _PER_TOKEN, tuning.MAX_SEGMENT))))
    return _spilled(batches, budget) if budget.limited else list(batches)


def _spans(offsets: Integers, n_tokens: int, n_fields: int = 1) -> Iterator[slice]:
    """Cut documents into ranges of about this many tokens, each of which fits in a segment."""
    size = max(min(tuning.SEGMENT_DOCUMENTS, n_tokens // _PER_DOCUMENT) // n_fields, 1)
    for span in parallel.ranges(offsets, n_tokens):
        for start in range(span.start, span.stop, size):
            yield slice(start, min(start + size, span.stop))


def _spilled(batches: Iterable[Batch], budget: Budget) -> list[Batch]:
    """Move each batch to a scratch file before the next is made. They all share one file."""
    file, written = budget.spill(np.uint8), []

    def put(array: Array) -> Callable[[], Array]:
        file.append(np.zeros(-file.size % 8, np.uint8))
        start, shape, dtype = file.size, array.shape, array.dtype
        file.append(array.reshape(-1).view(np.uint8))
        return lambda: np.ndarray(shape, dtype, contents, start)

    for batch in batches:
        written.append([list(map(put, arrays)) for arrays in batch])
        del batch
    contents = file.finish()
    return [[[get() for get in arrays] for arrays in batch] for batch in written]


def n_documents(batches: list[Batch]) -> int:
    """Return the number of documents in some batches."""
    return sum(len(Arrays(*arrays).lengths) for arrays, *_ in batches)


def segments(batches: list[Batch], names: Labels, metadata: Metadata) -> Iterator[Segment]:
    """Give the documents of some batches their names and metadata."""
    start, part_names, columns = 0, names, metadata
    for arrays, texts, sequences in batches:
        inverted = Postings(*arrays)
        if len(batches) > 1:
            span = slice(start, start := start + inverted.n_documents)
            part_names = labels.sliced(names, span)
            columns = _metadata.take(metadata, np.arange(span.start, span.stop))
        yield Segment(inverted, part_names, _pair(texts), columns, _pair(sequences))


def _pair(arrays: Sequence[Array]) -> tuple[Array, Array] | None:
    return (arrays[0], arrays[1]) if arrays else None


# ---- The counting sort


def _indexed(
    ids: Ids, offsets: Integers, words: Packed, kept: Kept, context: Context
) -> tuple[Arrays, Sequences | None]:
    """Return the postings and the sequences of documents whose ids refer to sorted words."""
    if kept.bigrams and (terms := _document_terms(ids, offsets, words)):
        ids, offsets, words = terms
        words, new_ids = sorted_words(words, np.ones(len(words[1]) - 1, bool))
        _core.renumber(ids, new_ids)
    arrays = _invert(ids, offsets, words, context)
    if not kept.sequences:
        return arrays, None
    ids = ids[offsets[0] : offsets[-1]].copy()
    _core.renumber(ids, Postings(*arrays).find(*words))
    return arrays, (ids, offsets - offsets[0])


def _invert(ids: Ids, offsets: Integers, words: Packed, context: Context) -> Arrays:
    """Return the postings of documents that fit in one segment, without the unused words."""
    n_tokens = int(offsets[-1] - offsets[0])
    if n_tokens > LONGEST:
        check_lengths(np.diff(offsets))
    # Each range keeps a cursor for every word, so a few long ranges are best. The upper limit lets
    # Ctrl-C work between them.
    n_words, share = len(words[1]) - 1, -(-n_tokens // context.threads)
    ranges = parallel.ranges(offsets, max(min(share, 64 * tuning.GRAIN), tuning.GRAIN, 8 * n_words))
    lengths = np.empty(len(offsets) - 1, np.uint32)
    tasks = [(span, np.zeros((n_words, 2), np.uint32)) for span in ranges]

    def count(task: tuple[slice, Array]) -> None:
        span, cursors = task
        postings.count_documents(ids, offsets[parallel.with_end(span)], cursors, lengths[span])

    def write(task: tuple[slice, Array]) -> Integers:
        span, cursors = task
        documents = offsets[parallel.with_end(span)]
        return postings.write_entries(ids, documents, span.start, cursors, entries)

    context.run(count, tasks)
    sizes = sum((cursors[:, 1] for _, cursors in tasks[1:]), tasks[0][1][:, 1])
    starts, has_unused = offsets_of(sizes), not sizes.all()
    # A cursor stands on the last entry that was written, so at first just before its range's first.
    before = (starts[:-1] - 1).astype(np.uint32)
    for _, cursors in tasks:
        cursors[:, 1], before = before, before + cursors[:, 1]
        cursors[:, 0] = _NO_ENTRY
    entries = np.empty(starts[-1], np.uint32)
    large = np.concatenate(list(context.map(write, tasks, "indexing")))
    if has_unused:
        used = np.flatnonzero(np.diff(starts)).astype(np.int32)
        words, starts = intern.take(*words, used), np.append(starts[used], starts[-1])
    return Arrays(*words, starts, entries, large[large[:, 0].argsort()], lengths)


def _sum_fields(arrays: Arrays, factors: Integers) -> Arrays:
    """Turn the postings of fields into those of their documents, by weighted sums."""
    lengths = arrays.lengths.reshape(-1, len(factors)) @ factors
    check_lengths(lengths)
    counts = arrays.counts()
    documents, field = np.divmod(counts.indices, len(factors))
    cells = counts.data * factors[field], documents, counts.indptr.copy()
    counts = scipy.sparse.csr_array(cells, (counts.shape[0], len(lengths)))
    counts.sum_duplicates()
    return Arrays.of((arrays.text, arrays.bounds), counts, lengths)


def _join_fields(sequences: Sequences, factors: Integers) -> Sequences:
    """Turn the sequences of fields into those of their documents, the heaviest field first."""
    runs = np.arange(len(sequences[1]) - 1, dtype=np.int32).reshape(-1, len(factors))
    ids, offsets = take_runs(*sequences, runs[:, np.argsort(-factors, kind="stable")].ravel())
    return ids, offsets[:: len(factors)].copy()


def check_lengths(lengths: Array) -> None:
    """Refuse a document whose length a segment cannot hold."""
    if lengths.max(initial=0) > LONGEST:
        raise ValueError(
            f"document {lengths.argmax():,} has {lengths.max():,} tokens, "
            f"and an Index takes at most {LONGEST:,}; split it"
        )


# ---- Character bigrams, by which an Index searches the scripts that have no spaces between words.
#
# In Chinese, Japanese, Thai, Lao, Khmer and Myanmar, a document's terms are its characters and each
# pair of neighbouring ones (McNamee and Mayfield, 2004). A character includes its combining marks.
# So a word is found wherever it stands in a run of letters, without a dictionary.


@cache
def _word_pattern() -> re.Pattern[str]:
    """Match the words of these scripts, but not their digits, or a phrase that was joined."""
    return re.compile(rf"(?=[^\W\d])[{HAN}{SINGLE_LETTERS}{KATAKANA}{UNSPACED}][^_]*")


def _starts_character(code_point: str) -> bool:
    return unicodedata.category(code_point)[0] not in "MC"


def _character_spans(text: str, offset: int) -> list[_Span]:
    """Return the characters of a text that starts at `offset`."""
    starts = [i for i, code_point in enumerate(text) if _starts_character(code_point)]
    return [(text[a:b], offset + a, offset + b) for a, b in pairwise([*starts, len(text)])]


def term_spans(tokens: list[_Span]) -> Iterator[_Span]:
    """Yield the terms of a text with their places, given its tokens with theirs."""
    for is_unspaced, run in groupby(tokens, lambda span: bool(_word_pattern().fullmatch(span[0]))):
        if not is_unspaced:
            yield from run
            continue
        characters = [
            # If normalising has changed a token's length, only the place of the whole is known.
            span if len(token) == stop - start else (span[0], start, stop)
            for token, start, stop in run
            for span in _character_spans(token, start)
        ]
        yield from characters
        yield from ((a + b, start, stop) for (a, start, _), (b, _, stop) in pairwise(characters))


def query_terms(tokens: list[str]) -> list[str]:
    """Return the terms of a query.

    A single letter is in nearly every document, so it counts only if it has no neighbour. A Han
    character has a meaning of its own, and always counts.
    """
    if all(map(str.isascii, tokens)):
        return tokens
    terms: list[str] = []
    for is_unspaced, run in groupby(tokens, lambda token: bool(_word_pattern().fullmatch(token))):
        if not is_unspaced:
            terms += run
            continue
        characters = [character for character, _, _ in _character_spans("".join(run), 0)]
        terms += [c for c in characters if len(characters) == 1 or re.match(f"[{HAN}]", c)]
        terms += map("".join, pairwise(characters))
    return terms


def _document_terms(
    ids: Ids, offsets: Integers, words: Packed
) -> tuple[Ids, Integers, Packed] | None:
    """Return documents as their terms, or None if those are their words, which must be sorted.

    Each pair stands between its two characters. Some of the new words may be unused.
    """
    text, bounds = words
    first = int(text[bounds[:-1]].searchsorted(_FIRST_UNSPACED_BYTE))
    is_unspaced = np.zeros(len(bounds) - 1, bool)
    candidates = intern.unpack(text, bounds[first:])
    is_unspaced[first:] = [bool(_word_pattern().fullmatch(word)) for word in candidates]
    if not is_unspaced.any():
        return None

    table, pieces, lengths = intern.WordTable(), [], np.diff(offsets)
    table.look_up(text, bounds, add=True)
    for span in parallel.ranges(offsets):
        starts = offsets[parallel.with_end(span)] - offsets[span.start]
        tokens = ids[offsets[span.start] : offsets[span.stop]]
        places = np.flatnonzero(tokens >= first)
        places = places[is_unspaced[tokens[places]]]
        if len(places):
            characters, owners = _characters(intern.take(text, bounds, tokens[places]), table)
            tokens, sizes = _replaced(tokens, starts, places[owners], characters, table)
            lengths[span] = sizes
        pieces.append(tokens)
    return np.concatenate(pieces), offsets_of(lengths), table.packed()


def _characters(words: Packed, table: intern.WordTable) -> tuple[Ids, Array]:
    """Return the id of each character of some words, and the position of the word that has it."""
    text, bounds = words
    used = text[: bounds[-1]]
    codes = np.frombuffer(used.tobytes().decode().encode("utf-32-le"), "<u4")
    starts_character = np.bincount(codes).astype(bool)
    (seen,) = starts_character.nonzero()
    starts_character[seen] = [_starts_character(chr(code)) for code in seen.tolist()]
    starts = np.flatnonzero(used & 0xC0 != 0x80)[starts_character[codes]]
    characters = table.look_up(text, np.append(starts, len(used)).astype(np.int64), add=True)
    return characters, bounds.searchsorted(starts, "right") - 1


def _replaced(
    tokens: Ids, starts: Integers, places: Array, characters: Ids, table: intern.WordTable
) -> tuple[Ids, Integers]:
    """Replace the token at places[i] by characters[i], and add the pairs of neighbours.

    Return the new tokens, and the new length of each of the documents that begin at `starts`.
    """
    documents = starts.searchsorted(places, "right") - 1
    lefts = np.flatnonzero((np.diff(places) <= 1) & (np.diff(documents) == 0))
    sides = np.column_stack([characters[lefts], characters[lefts + 1]]).ravel()
    text, bounds = intern.take(*table.packed(), sides)
    pairs = table.look_up(text, bounds[::2].copy(), add=True)

    n_terms = np.bincount(np.concatenate([places, places[lefts]]), minlength=len(tokens))
    is_replaced = n_terms > 0
    n_terms[~is_replaced] = 1
    terms = tokens.repeat(n_terms)
    terms[is_replaced.repeat(n_terms)] = np.insert(characters, lefts + 1, pairs)
    return terms, np.diff(offsets_of(n_terms)[starts])
