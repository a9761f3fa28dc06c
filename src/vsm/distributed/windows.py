"""Window counts on a cluster.

Writing out a sparse matrix, sending it and adding it to another costs more than counting its
windows. So there are as few partial matrices as memory allows: each thread counts a whole group of
the partitions that its worker holds.

A count of only some `targets` or `contexts` is a *slice*. It also needs the totals of the full
matrix, so each group returns its share of those after its rows.
"""

import copy
from dataclasses import replace
from operator import getitem

import numpy as np

from vsm import _core
from vsm._support import parallel, tuning
from vsm._support.arrays import offsets_of
from vsm._support.labels import Vocabulary
from vsm._support.parallel import SERIAL
from vsm._support.sparse import Block, Blocks
from vsm._support.types import Array, Floats, Ids, Integers
from vsm.counting import WindowCounter, WordWord, counts_of, subsampled
from vsm.distributed.cluster import Task, add_arrays, groups, shared, sum_of, task, tree
from vsm.distributed.corpus import ClusterCorpus, Partition
from vsm.matrix import Provenance, margins_of

# A group's tokens take about a quarter of this many bytes each, with their positions and counts.
# The rest of a thread's memory is left for the partitions and the sums.
_BYTES_PER_TOKEN = 64
_BLOCKS_PER_THREAD = 4  # at least, so that blocks of unequal size can be shared out evenly


def count_windows(corpus: ClusterCorpus, counter: WindowCounter) -> tuple[Blocks, Floats | None]:
    """Count on the workers. Return what `WindowCounter.count` does."""
    cluster, threads, job = corpus.cluster, corpus.cluster.threads(), counter.job
    # Sums of fractions depend on their order, so they must not depend on where partitions are.
    homes = cluster.holders(corpus.partitions if job.has_whole_weights else [])
    homes = homes or [None] * len(corpus.partitions)
    grouped = groups(corpus.n_tokens, homes, threads, cluster.memory() / _BYTES_PER_TOKEN)

    cells = offsets_of(counter.max_cells(len(grouped)) + 1)
    share = int(cells[-1]) // (_BLOCKS_PER_THREAD * len(threads))
    spans = parallel.ranges(cells, min(max(share, tuning.BLOCK_CELLS // 64), tuning.BLOCK_CELLS))
    request, partials = shared((counter, spans)), []
    for worker, members in grouped:
        firsts = tuple(corpus.firsts[i] for i in members)
        partitions = (corpus.partitions[i] for i in members)
        partials.append((task(_count_group, request, firsts, *partitions, on=worker), worker))

    def of_each_group(position: int) -> list[Task]:
        return [task(getitem, counts, position, on=worker) for counts, worker in partials]

    blocks = [
        sum_of(of_each_group(i), len(counter.columns), counter.sum_type, threads[i % len(threads)])
        for i in range(len(spans))
    ]
    *blocks, sums = cluster.persist([*blocks, tree(add_arrays, of_each_group(-1))])
    totals = cluster.compute([sums])[0] if counter.is_slice else None
    return corpus.fetched(blocks, spans), totals


def _count_group(
    request: tuple[WindowCounter, list[slice]], firsts: tuple[int, ...], *partitions: Partition
) -> list[Block | Floats]:
    """Return a block for each range of rows and then, for a slice, the full matrix's totals."""
    corpus_counter, spans = request
    job, words = corpus_counter.job, corpus_counter.words
    ids, offsets = _tokens(partitions, firsts, job, words)
    # The group is now counted like a corpus of its own. Its word counts decide whether 32-bit sums
    # are enough, and whether symmetry saves time.
    counts = np.zeros(len(words) + 1, np.int64)
    _core.count_ids(ids, counts, 1)
    # Its tokens are already subsampled, and the scale of the weights is divided out only once, from
    # the sum of all the groups.
    group_job = copy.copy(job)
    group_job.options, group_job.scale = replace(job.options, subsample=None, close_gaps=False), 1
    counter = WindowCounter(group_job, Vocabulary(words, counts[1:]), *corpus_counter.chosen)
    group_job.dtype = np.dtype(counter.sum_type)
    matrix = counter.count_tokens(ids, offsets, Provenance(), SERIAL)
    values = matrix.values

    def cut(span: slice) -> Block:
        bounds = values.indptr[parallel.with_end(span)].astype(np.int64)
        cells = slice(bounds[0], bounds[-1])
        return Block(values.indices[cells], values.data[cells], bounds[1:] - bounds[0])

    margins = margins_of(matrix, SERIAL) if corpus_counter.is_slice else ()
    return [*map(cut, spans), np.array([side.sums for side in margins], np.float64)]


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
