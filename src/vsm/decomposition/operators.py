"""Matrices as the solvers see them: by their products with dense blocks."""

import math
from collections.abc import Callable
from functools import partial, reduce
from itertools import pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from vsm._native import products
from vsm._support import parallel, sparse, tuning
from vsm._support.arrays import aligned_zeros, is_mapped, offsets_of
from vsm._support.parallel import Context, lazy
from vsm._support.types import Array, Floats, Integers, Sparse
from vsm.matrix import cells, float_type

# ---- Work on tall dense arrays, shared among threads by ranges of rows.
#
# The ranges depend only on an array's shape, and their results are added in order. So the number of
# threads changes no result.

_MIN_ROWS = 64  # BLAS is slow on fewer


def row_ranges(array: Array, min_rows: int = _MIN_ROWS) -> list[slice]:
    """Cut an array's rows into ranges that fit in cache."""
    return parallel.spans(len(array), max(tuning.GRAIN // math.prod(array.shape[1:]), min_rows))


def for_row_ranges(array: Array, work: Callable[[slice], object], context: Context) -> None:
    """Call a function on each range of an array's rows."""
    context.run(work, row_ranges(array))


def sum_over_ranges(
    array: Array, work: Callable[[slice], Array], context: Context, min_rows: int = _MIN_ROWS
) -> Floats:
    """Return the sum, in float64, of a function's results for each range of an array's rows."""
    parts = context.map(
        lambda rows: work(rows).astype(np.float64, copy=False), row_ranges(array, min_rows)
    )
    return reduce(lambda sums, part: np.add(sums, part, out=sums), parts)


def largest_magnitude(array: Array, context: Context) -> float:
    """Return the largest magnitude of an entry, or 0 if there is none."""
    parts = (array[rows] for rows in row_ranges(array))
    return max(context.map(lambda x: max(float(x.max()), -float(x.min())), parts), default=0.0)


def _copy(source: Array, target: Array, context: Context) -> None:
    """Copy one array into another of the same shape."""
    for_row_ranges(source, lambda rows: np.copyto(target[rows], source[rows], "same_kind"), context)


def by_panels(
    multiply: Callable[[Array, Array], None], block: Array, out: Array, context: Context
) -> None:
    """Multiply a block of any width, with a function that takes only panels."""
    if _is_panel(block) and _is_panel(out):
        multiply(block, out)
        return
    width = panel_width(block.dtype)
    source, target = (aligned_zeros((len(side), width), block.dtype) for side in (block, out))
    for strip in parallel.spans(block.shape[1], width):
        used = slice(strip.stop - strip.start)
        _copy(block[:, strip], source[:, used], context)
        multiply(source, target)
        _copy(target[:, used], out[:, strip], context)


def _is_panel(block: Array) -> bool:
    row = products.PANEL_BYTES
    is_packed = block.flags.c_contiguous and block.shape[1] * block.itemsize == row
    return is_packed and block.ctypes.data % row == 0


def transform(block: Array, matrix: Floats, context: Context) -> None:
    """Replace a block by block @ matrix, where the matrix is square."""
    for_row_ranges(block, lambda rows: np.copyto(block[rows], block[rows] @ matrix), context)


def scale_columns(block: Array, factors: Array, context: Context) -> None:
    """Multiply each column of a block by its factor, in place."""
    factors = factors.astype(block.dtype)

    def scale(rows: slice) -> None:
        block[rows] *= factors
        block[rows] += 0  # turns −0 into 0

    for_row_ranges(block, scale, context)


def factorise(block: Array, context: Context) -> tuple[Array, Floats, Floats]:
    """Return B, X and R such that B X has orthonormal columns, and the block equals B X R.

    If the columns are nearly orthogonal already, B is the block itself, and R comes from the
    Cholesky factor of their inner products. Otherwise B comes from the slower Householder QR.
    """
    gram = sum_over_ranges(block, lambda rows: block[rows].T @ block[rows], context)
    norms = np.sqrt(np.diag(gram))
    if norms.all():
        cosines = gram / norms / norms[:, None]
        # By Gershgorin's theorem, all eigenvalues of the cosines then lie between 0.1 and 1.9.
        if np.abs(cosines).sum(axis=0).max() < 1.9:
            factor = np.linalg.cholesky(cosines).T
            return block, np.linalg.inv(factor) / norms[:, None], factor * norms
    q, r = parallel.interruptible(lambda: np.linalg.qr(block))
    return q, np.eye(len(r)), r


# ---- What the solvers need from a matrix: its shape, and its products with dense blocks.


class Operator:
    """A matrix times `scale`, known through its products with blocks.

    A block is a float32 or float64 array with vectors as its columns. A product has the type of
    its block, and is written to `out`.

    The Krylov solver forms fourth powers of singular values, which must fit in float32. So a
    matrix with very large or very small entries is scaled by a power of two, which is exact.
    """

    def __init__(self, shape: tuple[int, int], dtype: DTypeLike, peak: float = 1) -> None:
        """Describe a matrix. `peak` is the largest magnitude of an entry."""
        self.shape, self.dtype, self.peak = shape, np.dtype(dtype), peak
        is_moderate = 2**-8 < peak < 2**12
        self.scale = 1.0 if is_moderate else 2.0 ** -max(math.frexp(peak)[1], -1000)

    def multiply(self, block: Array, out: Array, transposed: bool = False) -> None:
        """Set `out` to the scaled matrix, or its transpose, @ block."""
        raise NotImplementedError

    def gram(self) -> Floats:
        """Return the Gram matrix of the shorter side, in float64."""
        size, length = sorted(self.shape)
        operator, gram = wide(self), np.empty((size, size))
        width = panel_width(np.float64) * max(tuning.GRAIN // 16 // length, 1)
        for strip in parallel.spans(size, width):
            identity = np.eye(size, strip.stop - strip.start, -strip.start)
            operator.multiply(times(Transposed(operator), identity), gram[:, strip])
        return gram


class Transposed(Operator):
    """The transpose of an operator."""

    def __init__(self, operator: Operator) -> None:
        super().__init__(operator.shape[::-1], operator.dtype)
        self._operator = operator

    def multiply(self, block: Array, out: Array, transposed: bool = False) -> None:
        self._operator.multiply(block, out, not transposed)

    def gram(self) -> Floats:
        """Return the Gram matrix of the shorter side, which transposing does not change."""
        return self._operator.gram()


class Deflated(Operator):
    """(I − U Uᵀ) A (I − V Vᵀ): an operator without the components that are already known."""

    def __init__(self, operator: Operator, u: Array, v: Array) -> None:
        super().__init__(operator.shape, np.float64)
        self._sides = (operator, u, v), (Transposed(operator), v, u)

    def multiply(self, block: Array, out: Array, transposed: bool = False) -> None:
        operator, left, right = self._sides[transposed]
        operator.multiply(block - right @ (right.T @ block), out)
        out -= left @ (left.T @ out)


def wide(operator: Operator) -> Operator:
    """Return the operator, or its transpose if it has more rows than columns."""
    return operator if operator.shape[0] <= operator.shape[1] else Transposed(operator)


def times(operator: Operator, block: Array) -> Array:
    """Return A @ block as a new array."""
    out = np.empty((operator.shape[0], block.shape[1]), block.dtype)
    operator.multiply(block, out)
    return out


def empty_rows(operator: Operator) -> Array:
    """Return a mask of the rows that are all zero, as only those give 0 with random vectors."""
    shape = operator.shape[1], panel_width(operator.dtype)
    block = np.random.default_rng(0).random(shape).astype(operator.dtype)
    return np.asarray(~times(operator, block).any(axis=1))


def panel_width(dtype: DTypeLike) -> int:
    """Return how many columns the kernels multiply at once."""
    return products.PANEL_BYTES // np.dtype(dtype).itemsize


# ---- The operator of a sparse matrix that is copied into tiles, for faster products.
#
# Each cell of a product reads or writes one row of a panel, and a large panel does not fit in the
# CPU's cache. So the columns are cut into *bands* whose part of the panel does, and the rows into
# ranges. A *tile* holds the cells of one band in one range. Within a band a column number takes 16
# bits, so the copy of long rows is up to a quarter smaller than a CSR array.
#
# One copy serves both products. A range is one task of A @ X, and a band is one task of Aᵀ @ X. No
# two threads then write to the same row, and the terms of each sum are added in the order of their
# indices. So no bit of a result depends on where the cuts are.

_SAMPLE = 1 << 14  # the cells from which the spread of the columns is estimated
_CELLS_PER_COLUMN = 32  # in one task of A @ X
_TASKS_PER_THREAD = 4
_STORAGE_TYPES = np.uint64, np.uint16, np.float32
_LEAST_RUN = 10  # the mean number of cells in a row of a tile from which tiles are faster


class ScaledRows(NamedTuple):
    """Some rows of a float32 CSR array, and a float32 factor for each."""

    indptr: Array
    indices: Array
    values: Array
    factors: Array

    @classmethod
    def of(cls, array: Sparse, factors: Array) -> "ScaledRows":
        """Return all the rows of an array."""
        return cls(array.indptr, array.indices, array.data, factors)

    def take(self, rows: slice) -> "ScaledRows":
        """Return a range of the rows, without copying them."""
        return self._replace(
            indptr=self.indptr[parallel.with_end(rows)], factors=self.factors[rows]
        )


class _Storage(NamedTuple):
    """The cells of all tiles, in the form that _native/products.h describes."""

    runs: Array
    columns: Array
    values: Array


def is_worth_tiling(array: Sparse, threads: int) -> bool:
    """Say whether the rows of a CSR array have enough cells in each band."""
    n_bands = len(band_limits(array, _share(array.nnz, threads))) - 1
    return bool(array.nnz >= _LEAST_RUN * np.minimum(np.diff(array.indptr), n_bands).sum())


class TiledMatrix(Operator):
    """The operator of some arrays side by side. Under a budget, its tiles are in scratch files."""

    def __init__(
        self,
        rows_of: Callable[[slice], list[ScaledRows]],
        ranges: list[slice],
        limits: list[Integers],
        context: Context,
    ) -> None:
        """Copy consecutive ranges of rows, which need exist only while they are copied.

        `rows_of` gives a range of each array, and `limits` gives each array's band limits.
        """
        self._context, first = context, ranges[0].start
        arrays = [context.budget.growing(dtype) for dtype in _STORAGE_TYPES]
        sizes = []
        tiled = context.map(lambda r: _tiles(rows_of(r), r.start - first, limits), ranges, "tiling")
        for storage, tile_sizes in tiled:
            sizes.append(tile_sizes)
            for array, part in zip(arrays, storage, strict=True):
                array.append(part)
        arrays[0].append(np.zeros(products.RUNS_AHEAD, np.uint64))
        self._storage = _Storage(*(array.finish() for array in arrays))

        n_runs, self._sizes = np.moveaxis(np.array(sizes), 2, 0)  # by range and band
        columns = offsets_of(np.concatenate([np.diff(edges) for edges in limits]))
        starts = (offsets_of(n.ravel())[:-1].reshape(n.shape) for n in (n_runs, self._sizes))
        self._tiles = np.dstack([*starts, n_runs, np.tile(columns[:-1], (len(ranges), 1))])
        self._rows = [*(rows.start - first for rows in ranges), ranges[-1].stop - first]
        values, shape = self._storage.values, (self._rows[-1], int(columns[-1]))
        super().__init__(shape, np.float32, largest_magnitude(values, context))
        if self.scale != 1:
            factor = np.float64(self.scale)  # it may be too large for float32
            for_row_ranges(values, lambda s: np.multiply(values[s], factor, out=values[s]), context)

    @classmethod
    def of(cls, blocks: list[tuple[Sparse, Array]], context: Context) -> "TiledMatrix":
        """Copy whole float32 CSR arrays, each with the factors of its rows."""
        indptr = np.array([array.indptr for array, _ in blocks], np.int64).sum(axis=0)
        limits = [band_limits(array, _share(indptr[-1], context.threads)) for array, _ in blocks]
        arrays, ranges = list(starmap(ScaledRows.of, blocks)), parallel.ranges(indptr)
        return cls(lambda rows: [array.take(rows) for array in arrays], ranges, limits, context)

    def multiply(self, block: Array, out: Array, transposed: bool = False) -> None:
        by_panels(self._scatter if transposed else self._gather, block, out, self._context)

    def _gather(self, panel: Array, out: Array) -> None:
        def gather(ranges: slice) -> None:
            out[self._rows[ranges.start] : self._rows[ranges.stop]] = 0
            band_by_band = self._tiles[ranges].swapaxes(0, 1).reshape(-1, 4)
            self._add_products(band_by_band, self._sizes[ranges], False, panel, out)

        cells = offsets_of(self._sizes.sum(axis=1))
        # Each task reads the whole panel anew, so it takes several ranges if there are enough.
        size = min(_CELLS_PER_COLUMN * len(panel), _share(cells[-1], self._context.threads))
        # Rare words' rows come last and are the slowest. Running them first balances the threads.
        self._context.run(gather, parallel.ranges(cells, max(size, tuning.GRAIN))[::-1])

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


def _share(n_cells: int, threads: int) -> int:
    """Return about how many cells one task should have, so that all threads stay busy."""
    return max(int(n_cells) // (_TASKS_PER_THREAD * threads), tuning.GRAIN)


def band_limits(array: Sparse, share: int) -> Integers:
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


def zipf_band_limits(n_columns: int) -> Integers:
    """Return band limits for rows yet to be computed, whose first columns are the fullest."""
    width = max(tuning.BAND_COLUMNS // 4, 1)
    limits = [min(width // 2, n_columns), *range(0, n_columns, width), n_columns]
    return np.unique(limits).astype(np.int64)


def _tiles(
    blocks: list[ScaledRows], first_row: int, limits: list[Integers]
) -> tuple[_Storage, Integers]:
    """Return the tiles of one range of rows, and each tile's numbers of runs and of cells."""
    first_bands = offsets_of(np.array([len(edges) - 1 for edges in limits]))

    def fill(cursors: Integers, storage: _Storage | None) -> None:
        for rows, edges, first in zip(blocks, limits, first_bands, strict=False):
            products.fill_tiles(*rows, first_row, edges, cursors[first:], storage)

    sizes = np.zeros((first_bands[-1], 2), np.int64)
    fill(sizes, None)
    n_runs, n_cells = sizes.sum(axis=0)
    storage = _Storage(*map(np.empty, (n_runs, n_cells, n_cells), _STORAGE_TYPES))
    fill(sizes.cumsum(axis=0) - sizes, storage)
    return storage, sizes


# ---- The operators of matrices that are stored as NumPy or SciPy arrays.

_LOOKAHEAD = 64  # the cells past the end of a range that the kernel reads in order to prefetch


def as_operator(values: Any, context: Context) -> "StoredMatrix":
    """Return the operator of a NumPy array, or of a checked CSR or CSC array."""
    if not min(values.shape):
        raise ValueError(f"the matrix is empty: its shape is {values.shape}")
    return (DenseMatrix if isinstance(values, np.ndarray) else SparseMatrix)(values, context)


class StoredMatrix(Operator):
    """The operator of an array times `scale`."""

    def __init__(self, values: Any, context: Context) -> None:
        self.values, self._context = values, context
        # A memory-mapped array may be larger than memory, so it is read in place, which is slower.
        self._may_copy = not (context.budget.limited or is_mapped(cells(values)))
        super().__init__(
            values.shape, float_type(values), largest_magnitude(self._entries, context)
        )

    @lazy
    def energy(self) -> float:
        """The sum of the squares of the scaled entries."""

        def squares(rows: slice) -> float:
            return float(np.square(self.scaled(self._entries[rows], np.float64)).sum())

        return math.fsum(self._context.map(squares, row_ranges(self._entries)))

    def scaled(self, part: Array, dtype: DTypeLike) -> Array:
        """Return some entries, scaled and as `dtype`. They are copied only if they change."""
        if self.scale == 1:
            return part.astype(dtype, copy=False)
        out = np.empty_like(part, dtype)
        return np.multiply(part, self.scale, out=out, dtype=np.float64, casting="same_kind")

    def _converted(self, entries: Array, dtype: DTypeLike) -> Array:
        """Return what `scaled` does, computed on all threads."""
        if self.scale == 1 and entries.dtype == dtype:
            return entries
        out, context = np.empty_like(entries, dtype), self._context
        for_row_ranges(out, lambda i: np.copyto(out[i], self.scaled(entries[i], dtype)), context)
        return out

    @property
    def _entries(self) -> Array:
        """The stored entries, with rows that are contiguous if the columns were."""
        entries = cells(self.values)
        return entries.T if entries.flags.f_contiguous else entries


class DenseMatrix(StoredMatrix):
    """The operator of a NumPy array."""

    _copy: Array | None = None

    def multiply(self, block: Array, out: Array, transposed: bool = False) -> None:
        if self._may_copy and (self._copy is None or self._copy.dtype != block.dtype):
            self._copy = None  # frees the old copy before the new one is made
            self._copy = self._converted(self.values, block.dtype)
        matrix = self.values if self._copy is None else self._copy
        matrix = matrix.T if transposed else matrix

        def part(rows: slice, columns: slice) -> Array:
            entries = matrix[rows, columns]
            entries = self.scaled(entries, block.dtype) if self._copy is None else entries
            return entries @ block[columns]

        # The longer side is the one that is cut up, so that there is work for every thread.
        if len(out) >= len(block):
            for_row_ranges(
                matrix, lambda rows: np.copyto(out[rows], part(rows, slice(None))), self._context
            )
        else:
            out[:] = sum_over_ranges(matrix.T, partial(part, slice(None)), self._context)

    def gram(self) -> Floats:
        """Return the Gram matrix of the shorter side in float64, faster than products would."""
        tall = self.values.T if self.shape[0] <= self.shape[1] else self.values

        def part(rows: slice) -> Array:
            entries = self.scaled(tall[rows], np.float64)
            return entries.T @ entries

        return sum_over_ranges(tall, part, self._context, min_rows=2 * tall.shape[1])


class SparseMatrix(StoredMatrix):
    """The operator of a CSR or CSC array, whose rows or columns, respectively, are its lines."""

    _copies: dict[bool, Sparse] | None = None  # the lines and their transpose, in the type in use

    @lazy
    def _lines(self) -> Sparse:
        return self.values if self.values.format == "csr" else sparse.transposed(self.values)

    def multiply(self, block: Array, out: Array, transposed: bool = False) -> None:
        across = transposed != (self.values.format == "csc")
        if np.float32 not in (block.dtype, self.dtype):
            self._tiled = None  # The solver never returns to float32, and needs the memory.
        if self._tiled:
            self._tiled.multiply(block, out, across)
            return
        across = across and not self._is_symmetric
        multiply = self._scatter if across else partial(self._gather, self._lines)
        if self._may_copy:
            multiply = partial(self._gather, self._copy(across, block.dtype))
        by_panels(multiply, block, out, self._context)

    @lazy
    def _tiled(self) -> TiledMatrix | None:
        """The scaled lines in float32 tiles, if a copy is needed and allowed, and tiles suit it."""
        needs_copy = self._may_copy and not self._is_symmetric
        if not (needs_copy and is_worth_tiling(self._lines, self._context.threads)):
            return None
        values = self._converted(self._lines.data, np.float32)
        ones = np.ones(self._lines.shape[0], np.float32)
        return TiledMatrix.of([(sparse.with_values(self._lines, values), ones)], self._context)

    def _copy(self, across: bool, dtype: DTypeLike) -> Sparse:
        """Return the scaled lines as `dtype`, or with `across` their transpose.

        Gathering from a transposed copy is faster than scattering, and is easier to parallelise.
        """
        if not self._copies or self._copies[False].dtype != dtype:
            self._copies = {}  # frees the old copies before the new one is made
            values = self._converted(self._lines.data, dtype)
            self._copies[False] = sparse.with_values(self._lines, values)
        if across not in self._copies:
            self._copies[True] = sparse.in_layout(self._copies[False], "csc", self._context)
        return self._copies[across]

    def _cells(self, array: Sparse, lines: slice, dtype: DTypeLike) -> tuple[int, Array, Array]:
        """Return the position of the first cell of some lines, their indices and scaled values."""
        span = slice(int(array.indptr[lines.start]), int(array.indptr[lines.stop]) + _LOOKAHEAD)
        values = array.data[span] if self._may_copy else self.scaled(array.data[span], dtype)
        return span.start, array.indices[span], values

    def _gather(self, array: Sparse, panel: Array, out: Array) -> None:
        """Multiply so that each line gives one row of `out`."""
        level = tuning.VECTOR_LEVEL

        def gather(lines: slice) -> None:
            first, indices, values = self._cells(array, lines, panel.dtype)
            bounds = array.indptr[lines], array.indptr[1:][lines], first
            products.multiply(bounds, indices, values, False, level, panel, out[lines])

        # Rare words' rows come last and are the slowest. Running them first balances the threads.
        self._context.run(gather, parallel.ranges(array.indptr, 2 * tuning.GRAIN)[::-1])

    def _scatter(self, panel: Array, out: Array) -> None:
        """Multiply so that each index gives one row of `out`, by adding each line into it."""

        def scatter(lines: slice, first: int, indices: Array, values: Array, band: Any) -> None:
            bounds = band[0][lines], band[1][lines], first
            products.multiply(bounds, indices, values, True, tuning.VECTOR_LEVEL, panel[lines], out)

        out[:] = 0
        # Ctrl-C takes effect between ranges. Ranges are shorter if the values must be converted,
        # because the conversion copies a whole range.
        is_converted = self.scale != 1 or self._lines.dtype != panel.dtype
        grain = (4 if is_converted else 128) * tuning.GRAIN
        for lines in parallel.ranges(self._lines.indptr, grain):
            entries = self._cells(self._lines, lines, panel.dtype)
            self._context.run(partial(scatter, lines, *entries), self._bands)

    @lazy
    def _bands(self) -> list[tuple[Array, Array]]:
        """For each band of indices, where its part of every line starts and stops.

        A band is one task. No two threads then write to the same row, and the terms of a row are
        added in the same order for any number of bands.
        """
        array = self._lines
        n_bands = min(self._context.threads, array.nnz // tuning.GRAIN + 1)
        sample = np.sort(array.indices[:: array.nnz // _SAMPLE + 1])
        limits = [int(sample[len(sample) * band // n_bands]) for band in range(1, n_bands)]
        starts, stops = array.indptr[:-1], array.indptr[1:]
        cuts = self._context.map(partial(products.cut_lines, starts, stops, array.indices), limits)
        return list(pairwise([starts, *cuts, stops]))

    @lazy
    def _is_symmetric(self) -> bool:
        """Whether the array equals its transpose, judged by a 64-bit checksum."""
        array = self._lines
        bits = array.data.view(f"u{array.data.itemsize}")

        def checksum(lines: slice) -> int:
            indptr = array.indptr[parallel.with_end(lines)]
            return products.asymmetry(indptr, array.indices, bits, lines.start)

        if self.shape[0] != self.shape[1] or bits.itemsize < 4:
            return False
        return sum(self._context.map(checksum, parallel.ranges(array.indptr))) % 2**64 == 0
