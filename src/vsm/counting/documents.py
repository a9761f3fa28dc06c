"""Counts the words of each document, or of each group of documents."""

import numpy as np

from vsm import _core
from vsm._base.arrays import offsets_of
from vsm._base.types import Ids, Integers
from vsm._runtime import parallel, tuning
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
    members = np.argsort(groups, kind="stable").astype(np.int64, copy=False)
    starts = offsets_of(np.bincount(groups))
    sizes = np.bincount(groups, np.diff(offsets)).astype(np.int64)

    def count_range(part: slice) -> Block:
        room = np.minimum(sizes[part], n_words).sum() + _core.SLACK
        block, bounds = Block.empty(room, dtype, len(sizes[part])), starts[parallel.with_end(part)]
        cells, touched = accumulator.get()
        _core.count_groups(
            ids, offsets, members, bounds, cells, touched, block, tuning.VECTOR_LEVEL
        )
        return block

    return Blocks(count_range, parallel.ranges(offsets_of(sizes)), context, "counting")
