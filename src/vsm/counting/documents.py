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


def count(ids: Ids, offsets: Integers, n_words: int, context: Context) -> Blocks:
    """Return a line for each document, which has its words and their counts."""
    dtype = sum_type(len(ids))
    accumulator = accumulators(n_words, dtype)

    def count_range(documents: slice) -> Block:
        bounds = offsets[parallel.with_end(documents)]
        room = np.minimum(np.diff(bounds), n_words).sum() + _core.SLACK
        block = Block.empty(room, dtype, len(bounds) - 1)
        _core.count_documents(ids, bounds, *accumulator.get(), block, tuning.VECTOR_LEVEL)
        return block

    return Blocks(count_range, parallel.ranges(offsets), context, "counting")


def count_groups(
    ids: Ids, offsets: Integers, groups: Ids, n_words: int, context: Context
) -> Blocks:
    """Return a line for each group, given the group of each document. The ids are read in place."""
    dtype = sum_type(len(ids))
    accumulator = accumulators(n_words, dtype)
    members, starts, sizes = _by_group(offsets, groups, context.budget)

    def count_range(part: slice) -> Block:
        room = np.minimum(sizes[part], n_words).sum() + _core.SLACK
        block, bounds = Block.empty(room, dtype, len(sizes[part])), starts[parallel.with_end(part)]
        cells, touched = accumulator.get()
        _core.count_groups(
            ids, offsets, members, bounds, cells, touched, block, tuning.VECTOR_LEVEL
        )
        return block

    return Blocks(count_range, parallel.ranges(offsets_of(sizes)), context, "counting")


def _by_group(
    offsets: Integers, groups: Ids, budget: Budget
) -> tuple[Integers, Integers, Integers]:
    """Return the documents in the order of their groups, and each group's start and token count.

    This is a counting sort, which holds only a span of the documents in memory at a time.
    """
    n_groups = int(groups.max(initial=-1)) + 1
    step = max(tuning.GRAIN // 4, n_groups, 1)
    spans = [slice(start, start + step) for start in range(0, len(groups), step)]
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
    return members, starts, sizes
