"""Turns documents of token ids into postings, by a counting sort."""

import numpy as np

from vsm._base.arrays import offsets_of
from vsm._base.types import Array, Ids, Integers, Packed
from vsm._native import intern, postings
from vsm._native.postings import Postings
from vsm._runtime import parallel, tuning
from vsm._runtime.context import Context

LONGEST = 2**32 - 1  # a document's length is held in 32 bits
_NO_ENTRY = 2**32 - 1


def sorted_words(words: Packed, used: Array) -> tuple[Packed, Ids]:
    """Return the words that a mask marks, in sorted order, and the new id of each word or -1."""
    order = np.flatnonzero(used).astype(np.int32)
    intern.sort(*words, order)
    new_ids = np.full(len(used), -1, np.int32)
    new_ids[order] = np.arange(len(order), dtype=np.int32)
    return intern.take(*words, order), new_ids


def invert(ids: Ids, offsets: Integers, words: Packed, context: Context) -> Postings:
    """Return the postings of documents whose ids refer to sorted words.

    The documents must fit in one segment. Words that none of them has are left out.
    """
    (text, bounds), n_tokens = words, int(offsets[-1] - offsets[0])
    if n_tokens > LONGEST:
        check_lengths(np.diff(offsets))
    # Each range keeps a cursor for every word, so a few long ranges are best. The upper limit lets
    # Ctrl-C work between them.
    n_words, share = len(bounds) - 1, -(-n_tokens // context.threads)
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
    starts = offsets_of(sizes)
    if not sizes.all():
        used = np.flatnonzero(sizes).astype(np.int32)
        text, bounds = intern.take(text, bounds, used)
    # A cursor stands on the last entry that was written, so at first just before its range's own.
    before = (starts[:-1] - 1).astype(np.uint32)
    for _, cursors in tasks:
        cursors[:, 1], before = before, before + cursors[:, 1]
        cursors[:, 0] = _NO_ENTRY
    entries = np.empty(starts[-1], np.uint32)
    large = np.concatenate(list(context.map(write, tasks, "indexing")))
    if len(bounds) < len(starts):
        starts = np.append(starts[used], starts[-1])
    return Postings(text, bounds, starts, entries, large[large[:, 0].argsort()], lengths)


def check_lengths(lengths: Array) -> None:
    """Refuse a document whose length a segment cannot hold."""
    if lengths.max(initial=0) > LONGEST:
        raise ValueError(
            f"document {lengths.argmax():,} has {lengths.max():,} tokens, "
            f"and an Index takes at most {LONGEST:,}; split it"
        )
