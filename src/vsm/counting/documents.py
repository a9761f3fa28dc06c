"""Counts the words of each document, or of each group of documents."""

import numpy as np

from vsm import _core
from vsm._base.arrays import offsets_of
from vsm._base.types import Ids, Integers
from vsm._runtime import parallel, tuning
from vsm._runtime.budget import Budget
from vsm._runtime.context import Context
from vsm._sparse.arrays import Block, Blocks
from vsm.counting.accumulator import accumulators, sum_type


def count(
    ids: Ids, offsets: Integers, groups: Ids | None, n_words: int, context: Context
) -> Blocks:
    """Return a line of word counts for each document or, given each one's group, for each group."""
    dtype = sum_type(len(ids))
    accumulator = accumulators(n_words, dtype)
    token_offsets = offsets
    if groups is not None:
        members, starts, token_offsets = _by_group(offsets, groups, context.budget)

    def count_range(lines: slice) -> Block:
        bounds = parallel.with_end(lines)
        sizes = np.diff(token_offsets[bounds])
        block = Block.empty(np.minimum(sizes, n_words).sum() + _core.SLACK, dtype, len(sizes))
        if groups is None:  # Each document is a group of its own.
            numbers = np.arange(len(sizes) + 1, dtype=np.int64)
            documents = offsets[bounds], numbers, numbers
        else:
            documents = offsets, members, starts[bounds]
        _core.count_documents(ids, *documents, *accumulator.get(), block, tuning.VECTOR_LEVEL)
        return block

    return Blocks(count_range, parallel.ranges(token_offsets), context, "counting")


def _by_group(
    offsets: Integers, groups: Ids, budget: Budget
) -> tuple[Integers, Integers, Integers]:
    """Return the documents sorted by group, and the groups' offsets in documents and tokens.

    This is a counting sort, which holds only a span of the documents in memory at a time.
    """
    n_groups = int(groups.max(initial=-1)) + 1
    spans = parallel.spans(len(groups), max(tuning.GRAIN // 4, n_groups, 1))
    counts, sizes = np.zeros((2, n_groups), np.int64)
    for span in spans:
        lengths = np.diff(offsets[parallel.with_end(span)])
        counts += np.bincount(groups[span], minlength=n_groups)
        sizes += np.bincount(groups[span], lengths, n_groups).astype(np.int64)
    members, starts = budget.empty(len(groups), np.int64), offsets_of(counts)
    free = starts[:-1].copy()  # the next place of each group
    for span in spans:
        order = np.argsort(groups[span], kind="stable")
        counts = np.bincount(groups[span], minlength=n_groups)
        shifts = np.repeat(free - offsets_of(counts)[:-1], counts)
        members[np.arange(len(order)) + shifts] = span.start + order
        free += counts
    return members, starts, offsets_of(sizes)
