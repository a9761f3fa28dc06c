"""The stages of `embed` on a cluster."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from vsm._support import sparse
from vsm._support.arrays import aligned_zeros
from vsm._support.labels import Vocabulary
from vsm._support.parallel import SERIAL
from vsm._support.sparse import Block
from vsm._support.types import Array, Floats
from vsm.counting import WordWord
from vsm.decomposition.operators import Operator, SparseMatrix
from vsm.distributed.cluster import (
    Cluster,
    Task,
    add_arrays,
    as_array,
    groups,
    reusing_memory,
    shared,
    task,
    tree,
)
from vsm.distributed.corpus import Spread
from vsm.distributed.windows import RowBlock, WindowGraph
from vsm.matrix import Margin, Provenance, unchecked_matrix
from vsm.weighting import ppmi

# ---- The operator of a sparse matrix that is spread over a cluster. Only dense blocks travel.
#
# Each thread holds some rows of Aᵀ, which are columns of A. Call them Aᵢ. The Krylov solver needs
#
#     A Aᵀ X = Σ Aᵢ (Aᵢᵀ X),
#
# so one step sends the panel X to each worker, and gets back a sum of panels of the same size. The
# longer panel Aᵀ X is never put together, and its parts stay where they are made.


class Share(NamedTuple):
    """A persisted `Block` whose lines are these columns of the matrix."""

    block: Task
    columns: Array


class SpreadMatrix(Operator):
    """A float32 matrix of which each column is in one share."""

    def __init__(
        self, cluster: Cluster, shares: list[Share], shape: tuple[int, int], peak: float
    ) -> None:
        super().__init__(shape, np.float32, peak)
        self._cluster, self._shares = cluster, shares

    def gram_product(self, block: Array, out: Array) -> None:
        """Set `out` to A Aᵀ @ block, where A is the scaled matrix."""
        sent = self._cluster.send(block)
        self._add([self._task(_gram_product, share, *sent) for share in self._shares], out)

    def product(self, block: Array, out: Array) -> None:
        """Set `out` to the scaled matrix @ block."""
        send = self._cluster.send
        self._add([self._task(_product, s, *send(block[s.columns])) for s in self._shares], out)

    def transposed_product(self, block: Array, out: Array) -> None:
        """Set `out` to the transpose of the scaled matrix @ block."""
        sent = self._cluster.send(block)
        parts = [self._task(_transposed_product, share, *sent) for share in self._shares]
        for share, part in zip(self._shares, self._cluster.compute(parts), strict=True):
            out[share.columns] = part

    def empty_lines(self, axis: int) -> Array:
        """Return a mask of the rows (axis 0) or of the columns (axis 1) that are all zero."""
        empty = np.ones(self.shape[axis], bool)
        masks = self._cluster.compute([self._task(_empty_lines, s, axis) for s in self._shares])
        for share, mask in zip(self._shares, masks, strict=True):
            empty[share.columns if axis else slice(None)] &= mask
        return empty

    def _task(self, function: Callable[..., object], share: Share, *arguments: Task) -> Task:
        return task(function, share.block, self.shape[0], self.peak, *arguments)

    def _add(self, parts: list[Task], out: Array) -> None:
        (out[:],) = self._cluster.compute([tree(add_arrays, parts)])


def _operator(lines: Block, n_rows: int, peak: float) -> SparseMatrix:
    return SparseMatrix(sparse.transposed(as_array(lines, n_rows)), SERIAL, False, peak)


def _joined(ranges: tuple[Array, ...]) -> Array:
    """Put a block together on cache lines, where the kernels can read it without another copy."""
    shape = sum(map(len, ranges)), ranges[0].shape[1]
    return np.concatenate(ranges, out=aligned_zeros(shape, ranges[0].dtype))


def _product(lines: Block, n_rows: int, peak: float, *ranges: Array) -> Array:
    block = _joined(ranges)
    out = aligned_zeros((n_rows, block.shape[1]), block.dtype)
    _operator(lines, n_rows, peak).product(block, out)
    return out


def _transposed_product(lines: Block, n_rows: int, peak: float, *ranges: Array) -> Array:
    block = _joined(ranges)
    out = aligned_zeros((len(lines.ends), block.shape[1]), block.dtype)
    _operator(lines, n_rows, peak).transposed_product(block, out)
    return out


def _gram_product(lines: Block, n_rows: int, peak: float, *ranges: Array) -> Array:
    return _product(lines, n_rows, peak, _transposed_product(lines, n_rows, peak, *ranges))


def _empty_lines(lines: Block, n_rows: int, peak: float, axis: int) -> Array:
    return _operator(lines, n_rows, peak).empty_lines(axis)


# ---- The stages of `embed` on a cluster. The sparse matrices never leave the workers.
#
# The workers hold each matrix transposed, as blocks of rows with one row for each context. That is
# the form in which `_operator` multiplies with the least traffic. It costs nothing to get, since
# the transpose of the counts on the left is the counts on the right.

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
    totals[contexts, 1], totals[:, 0] = sparse.sums(as_array(block, n_words), SERIAL)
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
    values = sparse.transposed(as_array(block, len(words)))
    columns = words._take(np.arange(contexts.start, contexts.stop))
    margins = Margin(words, totals[:, 0]), Margin(words, totals[:, 1])
    counts = unchecked_matrix(values, words, columns, Provenance(), margins, counted_here=True)
    weights = Block.of(ppmi(counts, alpha=alpha, shift=shift, n_jobs=1).values)
    return weights._replace(values=weights.values * factors[weights.indices])


def _sizes(block: Block) -> tuple[int, float]:
    return block.size, float(block.values.max(initial=0))


def _join(*blocks: Block) -> Block:
    indices, values, _ = map(np.concatenate, zip(*blocks, strict=True))
    return Block(
        indices, values, np.cumsum(np.hstack([np.diff(b.ends, prepend=0) for b in blocks]))
    )
