"""Shares term-document counting out among threads, and supplies the kernel's buffers."""

from collections.abc import Iterator

import numpy as np

from vsm import _core
from vsm._base.types import Array, Ids, Integers
from vsm._runtime import parallel, tuning
from vsm._runtime.context import Context
from vsm._runtime.parallel import PerThread
from vsm._sparse.arrays import Block


class Accumulators:
    """For each thread, the dense row in which a kernel adds, and a list of the cells touched."""

    def __init__(self, size: int) -> None:
        self._narrow = PerThread(lambda: np.zeros(size, np.uint32))
        self._wide = PerThread(lambda: np.zeros(size, np.float64))
        self._touched = PerThread(lambda: np.zeros(size + _core.SLACK, np.int32))

    def get(self, additions: int, whole: bool = True) -> tuple[Array, Ids]:
        """Return the calling thread's: half the size where 32 bits are sure to be enough."""
        sums = self._narrow if whole and additions <= tuning.MAX_NARROW else self._wide
        return sums.get(), self._touched.get()


def count(ids: Ids, offsets: Integers, n_words: int, context: Context) -> Iterator[Block]:
    """Yield each document's words and counts, a range of documents at a time."""
    accumulators = Accumulators(n_words + 1)

    def count_range(documents: slice) -> Block:
        bounds = offsets[parallel.with_end(documents)]
        sums, touched = accumulators.get(bounds[-1] - bounds[0])
        room = np.minimum(np.diff(bounds), n_words).sum() + _core.SLACK
        block = Block.empty(room, sums.dtype, len(bounds) - 1)
        _core.count_documents(ids, bounds, tuning.VECTOR_LEVEL, sums, touched, *block)
        return block

    return context.map(count_range, parallel.ranges(offsets), "counting")
