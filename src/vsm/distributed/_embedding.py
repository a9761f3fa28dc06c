"""The stages of `embed` on a cluster. The sparse matrices never leave the workers.

The workers hold each matrix transposed, as blocks of rows with one row for each context. That is
the form in which `_operator` multiplies with the least traffic. It costs nothing to get, since the
transpose of the counts on the left is the counts on the right.
"""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from vsm._base.types import Array, Floats
from vsm._labels import Vocabulary
from vsm._runtime.context import SERIAL
from vsm._sparse import arrays as _sparse
from vsm._sparse.arrays import Block
from vsm.counting.jobs import WordWord
from vsm.distributed._blocks import add_arrays, as_array
from vsm.distributed._cluster import Task, groups, reusing_memory, shared, task, tree
from vsm.distributed._corpus import Spread
from vsm.distributed._operator import Share, SpreadMatrix
from vsm.distributed._windows import RowBlock, WindowGraph
from vsm.matrix.labelled import wrap
from vsm.matrix.provenance import Provenance
from vsm.matrix.sums import Margin
from vsm.weighting.mutual_information import ppmi

# A cell takes 8 bytes, and twice that while blocks are joined. One task's cells should take no more
# than half of a thread's memory.
_BYTES_PER_CELL = 32


class _Weighted(NamedTuple):
    """Finished rows, their number of cells and their largest weight."""

    rows: RowBlock
    n_cells: int
    peak: float


class OnWorkers:
    """The `Stages` of a corpus on a cluster."""

    def __init__(self, corpus: Spread) -> None:
        self._corpus, self._cluster, self._size = corpus, corpus.cluster, len(corpus.words)
        (self._words,) = self._cluster.persist([task(copy.copy, shared(corpus.words))])

    def count(self, job: WordWord) -> list[RowBlock]:
        """Return the transpose of the window counts."""
        mirrored = copy.copy(job)
        mirrored.reach = job.reach[::-1]
        return _mapped(_finish, WindowGraph(self._corpus, mirrored).rows, mirrored)

    def thin(self, counts: list[RowBlock], chances: Array) -> list[RowBlock]:
        """Multiply each cell (w, c) by chances[w] × chances[c]."""
        return _mapped(_thin, counts, self._send(chances))

    def totals(self, counts: list[RowBlock]) -> Array:
        """Return each word's total as a word, and its total as a context.

        They come to this process, so that weighting a lost block again needs no other block.
        """
        sums = [task(_totals, block, span, self._size, on=on) for span, on, block in counts]
        return np.asarray(self._cluster.compute([tree(add_arrays, sums)])[0])

    def weigh(
        self, counts: list[RowBlock], alpha: float, shift: float, factors: Array
    ) -> list[_Weighted]:
        """Return the PPMI of the counts, with each word's weights multiplied by its factor."""
        counts = self._persist(counts)
        common = self._words, self._send(self.totals(counts)), self._send(factors), alpha, shift
        weights = self._persist(_mapped(_weigh, counts, *common))
        del counts  # A block of counts is then freed as soon as it has been weighted.
        sizes = self._cluster.compute([task(_sizes, rows.block, on=rows.home) for rows in weights])
        return [_Weighted(rows, *size) for rows, size in zip(weights, sizes, strict=True)]

    def join(self, blocks: list[list[_Weighted]]) -> SpreadMatrix:
        """Return the operator of the matrices side by side, with equal shares for all threads."""
        parts = [part for matrix in blocks for part in matrix]
        columns = [
            np.arange(part.rows.span.start, part.rows.span.stop) + number * self._size
            for number, matrix in enumerate(blocks)
            for part in matrix
        ]
        sizes, homes = [part.n_cells for part in parts], [part.rows.home for part in parts]
        max_cells = self._cluster.memory() / _BYTES_PER_CELL
        grouped = groups(sizes, homes, self._cluster.threads(), max_cells)
        joined = self._cluster.persist(
            [task(_join, *(parts[i].rows.block for i in members), on=on) for on, members in grouped]
        )
        shares = [
            Share(block, np.concatenate([columns[i] for i in group.members]))
            for block, group in zip(joined, grouped, strict=True)
        ]
        shape = self._size, self._size * len(blocks)
        return SpreadMatrix(self._cluster, shares, shape, max(part.peak for part in parts))

    def _persist(self, matrix: list[RowBlock]) -> list[RowBlock]:
        blocks = self._cluster.persist([rows.block for rows in matrix])
        return [rows._replace(block=block) for rows, block in zip(matrix, blocks, strict=True)]

    def _send(self, array: Array) -> Task:
        return task(_concatenate, *self._cluster.send(array))


def _mapped(function: Callable[..., Block], rows: list[RowBlock], *common: Any) -> list[RowBlock]:
    """Call a function with each block and its span, on the worker that holds the block."""
    return [RowBlock(s, on, task(function, block, s, *common, on=on)) for s, on, block in rows]


def _concatenate(*ranges: Array) -> Array:
    return np.concatenate(ranges)


def _finish(block: Block, contexts: slice, job: WordWord) -> Block:
    return block._replace(values=job.finish(block).values.astype(job.dtype))


def _thin(block: Block, contexts: slice, chances: Array) -> Block:
    of_contexts = np.repeat(chances[contexts], np.diff(block.ends, prepend=0))
    return block._replace(values=block.values * of_contexts * chances[block.indices])


def _totals(block: Block, contexts: slice, n_words: int) -> Floats:
    """Return the block's part of each word's total as a word, and of its total as a context."""
    totals = np.zeros((n_words, 2))
    totals[contexts, 1], totals[:, 0] = _sparse.sums(as_array(block, n_words), SERIAL)
    return totals


@reusing_memory()
def _weigh(
    block: Block,
    contexts: slice,
    words: Vocabulary,
    totals: Floats,
    factors: Array,
    alpha: float,
    shift: float,
) -> Block:
    """Weight a block as a slice of columns that knows the totals of the whole matrix."""
    values = _sparse.transposed(as_array(block, len(words)))
    columns = words._take(np.arange(contexts.start, contexts.stop))
    margins = Margin(words, totals[:, 0]), Margin(words, totals[:, 1])
    counts = wrap(values, words, columns, Provenance(), margins, counted_here=True)
    weights = Block.of(ppmi(counts, alpha=alpha, shift=shift, n_jobs=1).values)
    return weights._replace(values=weights.values * factors[weights.indices])


def _sizes(block: Block) -> tuple[int, float]:
    return block.size, float(block.values.max(initial=0))


def _join(*blocks: Block) -> Block:
    indices, values, _ = map(np.concatenate, zip(*blocks, strict=True))
    return Block(
        indices, values, np.cumsum(np.hstack([np.diff(b.ends, prepend=0) for b in blocks]))
    )
