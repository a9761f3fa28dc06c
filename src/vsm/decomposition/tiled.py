"""The operator of a sparse matrix that is copied into tiles, for faster products.

Each cell of a product reads or writes one row of a panel, and a large panel does not fit in the
CPU's cache. So the columns are cut into *bands* whose part of the panel does, and the rows into
ranges. A *tile* holds the cells of one band in one range. Within a band a column number takes 16
bits, so the copy of long rows is up to a quarter smaller than a CSR array.

One copy serves both products. A range is one task of A @ X, and a band is one task of Aᵀ @ X. No
two threads then write to the same row, and the terms of each sum are added in the order of their
indices. So no bit of a result depends on where the cuts are.
"""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from vsm._base.arrays import offsets_of
from vsm._base.types import Array, Integers, Sparse
from vsm._native import products
from vsm._runtime import parallel, tuning
from vsm._runtime.context import Context
from vsm.decomposition import _tall
from vsm.decomposition.operator import ScaledOperator

_SAMPLE = 1 << 14  # the cells from which the spread of the columns is estimated
_CELLS_PER_COLUMN = 32  # in a range, if there are enough, since each range reads the panel anew
_TASKS_PER_THREAD = 4
_LEAST_RUN = 10  # the mean number of cells in a row of a tile from which tiles are faster


class Scaled(NamedTuple):
    """A float32 CSR array, and a float32 factor for each of its rows."""

    array: Sparse
    factors: Array


class _Storage(NamedTuple):
    """The cells of all tiles, in the form that _native/products.h describes."""

    runs: Array
    columns: Array
    values: Array


def is_worth_tiling(array: Sparse, threads: int) -> bool:
    """Say whether the rows of a CSR array have enough cells in each band."""
    n_bands = len(_band_limits(array, _share(array.nnz, threads))) - 1
    return bool(array.nnz >= _LEAST_RUN * np.minimum(np.diff(array.indptr), n_bands).sum())


class TiledMatrix(ScaledOperator):
    """The operator of some arrays side by side. Under a budget, its tiles are in scratch files."""

    def __init__(self, blocks: list[Scaled], context: Context, is_scaled: bool = False) -> None:
        """Copy the blocks. With `is_scaled`, their entries are known to need no scale."""
        self._context = context
        self._indptr = np.array([array.indptr for array, _ in blocks], np.int64).sum(axis=0)
        shape = len(self._indptr) - 1, sum(array.shape[1] for array, _ in blocks)
        share = _share(int(self._indptr[-1]), context.threads)
        grain = max(min(_CELLS_PER_COLUMN * shape[1], share), tuning.GRAIN)
        self._ranges = parallel.ranges(self._indptr, grain)
        limits = [_band_limits(array, share) for array, _ in blocks]
        self._storage, starts, sizes = _filled(blocks, self._ranges, limits, context)
        first_columns = offsets_of(np.concatenate([np.diff(edges) for edges in limits]))[:-1]
        self._tiles = np.dstack([starts, sizes[..., 0], np.tile(first_columns, (len(sizes), 1))])
        self._sizes = sizes[..., 1]

        values = self._storage.values
        super().__init__(shape, np.float32, 1 if is_scaled else _tall.peak(values, context))
        if self.scale != 1:
            factor = np.float64(self.scale)  # it may be too large for float32
            _tall.each(values, lambda s: np.multiply(values[s], factor, out=values[s]), context)

    def _multiply(self, transposed: bool, block: Array, out: Array) -> None:
        _tall.by_panels(self._scatter if transposed else self._gather, block, out, self._context)

    def _gather(self, panel: Array, out: Array) -> None:
        def gather(i: int) -> None:
            out[self._ranges[i]] = 0
            self._add_products(self._tiles[i], self._sizes[i], False, panel, out)

        # Rare words' rows come last and are the slowest. Running them first balances the threads.
        self._context.run(gather, reversed(range(len(self._ranges))))

    def _scatter(self, panel: Array, out: Array) -> None:
        limits = [*self._tiles[0, :, 3], len(out)]

        def scatter(band: int) -> None:
            out[limits[band] : limits[band + 1]] = 0
            self._add_products(self._tiles[:, band], self._sizes[:, band], True, panel, out)

        self._context.run(scatter, np.argsort(-self._sizes.sum(axis=0)).tolist())

    def _add_products(
        self, tiles: Integers, sizes: Integers, transposed: bool, panel: Array, out: Array
    ) -> None:
        n_tiles = tuning.LONGEST_CALL // max(int(sizes.max()), 1)
        for piece in parallel.pieces(slice(0, len(tiles)), n_tiles):
            level = tuning.VECTOR_LEVEL
            products.multiply_tiles(tiles[piece], self._storage, transposed, level, panel, out)

    def empty_lines(self, axis: int) -> Array:
        """Return a mask of the rows (axis 0) or of the columns (axis 1) that are all zero."""
        if axis == 0:
            return np.asarray(np.diff(self._indptr) == 0)
        empty = np.ones(self.shape[1], bool)
        tiles = self._tiles.reshape(-1, 4)
        for (_, cell, _, column), size in zip(tiles, self._sizes.flat, strict=True):
            empty[column:][self._storage.columns[cell : cell + size] // 8] = False
        return empty


def _share(n_cells: int, threads: int) -> int:
    """Return about how many cells one task should have, so that all threads stay busy."""
    return max(n_cells // (_TASKS_PER_THREAD * threads), tuning.GRAIN)


def _band_limits(array: Sparse, share: int) -> Integers:
    """Return where each band begins, and the number of columns.

    A band has at most about two shares of the cells. So the first columns of text, which are the
    commonest words, get narrower bands.
    """
    step = array.nnz // _SAMPLE + 1
    sample, limits = np.sort(array.indices[::step]), [0]
    while (start := limits[-1]) < array.shape[1]:
        beyond = sample[np.searchsorted(sample, start) + 2 * share // step :]
        stop = max(int(beyond[0]), start + 1) if len(beyond) else array.shape[1]
        limits.append(min(stop, start + tuning.BAND_COLUMNS))
    return np.array(limits, np.int64)


def _filled(
    blocks: list[Scaled], ranges: list[slice], limits: list[Integers], context: Context
) -> tuple[_Storage, Integers, Integers]:
    """Return the tiles, and for each range and band its first run and cell, and their numbers."""
    first_bands = offsets_of(np.array([len(edges) - 1 for edges in limits]))
    bands = [slice(*pair) for pair in pairwise(first_bands)]

    def fill(cursors: Integers, storage: _Storage | None, i: int) -> None:
        rows = ranges[i]
        for (array, factors), edges, band in zip(blocks, limits, bands, strict=True):
            cells = array.indptr[parallel.with_end(rows)], array.indices, array.data
            products.fill_tiles(*cells, factors[rows], rows.start, edges, cursors[i, band], storage)

    sizes = np.zeros((len(ranges), first_bands[-1], 2), np.int64)
    context.run(partial(fill, sizes, None), range(len(ranges)))
    starts = sizes.reshape(-1, 2).cumsum(axis=0).reshape(sizes.shape) - sizes
    n_runs, n_cells = sizes.sum(axis=(0, 1)).tolist()
    storage = _Storage(
        context.budget.empty(n_runs + products.RUNS_AHEAD, np.uint64),
        context.budget.empty(n_cells, np.uint16),
        context.budget.empty(n_cells, np.float32),
    )
    storage.runs[n_runs:] = 0
    context.run(partial(fill, starts.copy(), storage), range(len(ranges)))
    return storage, starts, sizes
