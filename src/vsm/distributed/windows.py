"""Window counts on a cluster, as blocks of rows that stay on the workers.

Writing out a sparse matrix, sending it and adding it to another costs more than counting its
windows. So there are as few partial matrices as memory allows: each thread counts a whole group of
the partitions that its worker holds.
"""

import copy
from collections.abc import Iterable
from dataclasses import dataclass, replace
from operator import getitem
from typing import NamedTuple

import numpy as np

from vsm import _core
from vsm._support import parallel, tuning
from vsm._support.arrays import offsets_of
from vsm._support.labels import Labels, Vocabulary
from vsm._support.parallel import SERIAL
from vsm._support.sparse import Block
from vsm._support.types import Array, Floats, Ids, Integers, Label
from vsm.counting import WindowCounter, WordWord, counts_of, subsampled
from vsm.distributed.cluster import (
    Task,
    Worker,
    add_arrays,
    groups,
    reusing_memory,
    shared,
    sum_of,
    task,
    tree,
)
from vsm.distributed.corpus import Partition, Spread
from vsm.matrix import Matrix, Provenance, margins_of

# A group's tokens take about a quarter of this many bytes each, with their positions and counts.
# The rest of a thread's memory is left for the partitions and the sums.
_BYTES_PER_TOKEN = 64
_BLOCKS_PER_THREAD = 4  # at least, so that blocks of unequal size can be shared out evenly


class RowBlock(NamedTuple):
    """Consecutive rows of a matrix, as the task that gives their `Block`."""

    span: slice
    home: Worker
    block: Task


@dataclass(frozen=True)
class _Request:
    """What each group counts, and the ranges of rows into which it cuts the result."""

    job: WordWord
    words: Vocabulary
    targets: Labels | None
    contexts: Labels | None
    spans: list[slice]


class WindowGraph:
    """The graph of one count. Its sums are multiplied by the job's `scale`."""

    def __init__(
        self,
        corpus: Spread,
        job: WordWord,
        targets: Iterable[Label] | None = None,
        contexts: Iterable[Label] | None = None,
    ) -> None:
        self._corpus, cluster, threads = corpus, corpus.cluster, corpus.cluster.threads()
        self._counter = counter = WindowCounter(job, corpus.words, targets, contexts)
        # Sums of fractions depend on their order, so they must not depend on where partitions are.
        homes = cluster.holders(corpus.partitions if job.has_whole_weights else [])
        homes = homes or [None] * len(corpus.partitions)
        grouped = groups(corpus.n_tokens, homes, threads, cluster.memory() / _BYTES_PER_TOKEN)

        cells = offsets_of(counter.max_cells(len(grouped)) + 1)
        share = int(cells[-1]) // (_BLOCKS_PER_THREAD * len(threads))
        size = min(max(share, tuning.BLOCK_CELLS // 64), tuning.BLOCK_CELLS)
        spans = parallel.ranges(cells, size)
        rows = None if targets is None else counter.rows
        columns = None if contexts is None else counter.columns
        request = shared(_Request(job, corpus.words, rows, columns, spans))

        partials = []
        for worker, members in grouped:
            firsts = tuple(corpus.firsts[i] for i in members)
            partitions = (corpus.partitions[i] for i in members)
            partials.append((task(_count_group, request, firsts, *partitions, on=worker), worker))

        def of_each_group(position: int) -> list[Task]:
            return [task(getitem, counts, position, on=worker) for counts, worker in partials]

        self.rows: list[RowBlock] = []
        for i, span in enumerate(spans):
            home = threads[i % len(threads)]
            block = sum_of(of_each_group(i), len(counter.columns), counter.sum_type, home)
            self.rows.append(RowBlock(span, home, block))
        is_slice = rows is not None or columns is not None
        self._totals = [tree(add_arrays, of_each_group(-1))] if is_slice else []

    def collect(self) -> Matrix:
        """Count, and bring the whole matrix to this process."""
        corpus, n_blocks = self._corpus, len(self.rows)
        blocks = corpus.cluster.persist([rows.block for rows in self.rows] + self._totals)
        totals = corpus.cluster.compute([blocks.pop()])[0] if len(blocks) > n_blocks else None
        return self._counter.matrix(corpus.fetch(blocks), totals, corpus.source, corpus.context)


@reusing_memory()
def _count_group(
    request: _Request, firsts: tuple[int, ...], *partitions: Partition
) -> list[Block | Floats]:
    """Return a block for each range of rows and then, for a slice, the full matrix's totals."""
    job, words, targets, contexts = request.job, request.words, request.targets, request.contexts
    ids, offsets = _tokens(partitions, firsts, job, words)
    # The group is now counted like a corpus of its own. Its word counts decide whether 32-bit sums
    # are enough, and whether symmetry saves time.
    counts = np.zeros(len(words) + 1, np.int64)
    _core.count_ids(ids, counts, 1)
    plain = copy.copy(job)
    plain.options, plain.scale = replace(job.options, subsample=None, close_gaps=False), 1
    counter = WindowCounter(plain, Vocabulary(words, counts[1:]), targets, contexts)
    plain.dtype = np.dtype(counter.sum_type)
    matrix = counter.count_tokens(ids, offsets, Provenance(), SERIAL)
    values = matrix.values

    def cut(span: slice) -> Block:
        bounds = values.indptr[parallel.with_end(span)].astype(np.int64)
        cells = slice(bounds[0], bounds[-1])
        return Block(values.indices[cells], values.data[cells], bounds[1:] - bounds[0])

    result: list[Block | Floats] = [cut(span) for span in request.spans]
    if targets is not None or contexts is not None:
        result.append(np.array([side.sums for side in margins_of(matrix, SERIAL)], np.float64))
    return result


def _tokens(
    partitions: tuple[Partition, ...], firsts: tuple[int, ...], job: WordWord, words: Vocabulary
) -> tuple[Ids, Integers]:
    """Return the ids and offsets of partitions one after another, subsampled as the job says."""
    ids = np.empty(sum(len(partition.part.ids) for partition in partitions), np.int32)
    offsets: list[Array] = [np.zeros(1, np.int64)]
    size = 0
    for partition, first in zip(partitions, firsts, strict=True):
        encoded = partition.encoded(words, ids[size:])
        kept, bounds = subsampled(*encoded, first, counts_of(words), job.options, SERIAL)
        ids[size : size + len(kept)] = kept  # NumPy skips this if they are the same memory
        offsets.append(bounds[1:] + size)
        size += len(kept)
    return ids[:size], np.concatenate(offsets)
