"""The operators of matrices that are stored as NumPy or SciPy arrays."""

import math
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vsm._base.arrays import is_mapped
from vsm._base.cache import lazy
from vsm._base.types import Array, Floats, Sparse
from vsm._native import products
from vsm._runtime import parallel, tuning
from vsm._runtime.context import Context
from vsm._sparse import arrays as sparse_arrays
from vsm.decomposition import _tall
from vsm.decomposition.operator import ScaledOperator
from vsm.decomposition.tiled import Scaled, TiledMatrix, is_worth_tiling
from vsm.matrix.table import cells, float_type

_SAMPLE = 1 << 14  # the cells from which the spread of a sparse matrix's indices is estimated
_LOOKAHEAD = 64  # the cells past the end of a range that the kernel reads in order to prefetch


def as_operator(values: Any, context: Context) -> "StoredMatrix":
    """Return the operator of a NumPy array, or of a checked CSR or CSC array."""
    if not min(values.shape):
        raise ValueError(f"the matrix is empty: its shape is {values.shape}")
    return (DenseMatrix if isinstance(values, np.ndarray) else SparseMatrix)(values, context, True)


class StoredMatrix(ScaledOperator):
    """The operator of an array times `scale`."""

    def __init__(
        self, values: Any, context: Context, may_copy: bool, peak: float | None = None
    ) -> None:
        """Wrap an array. If it is a part of a larger matrix, `peak` is that of the whole.

        Without `may_copy`, the products read the array in place, which saves memory and is slower.
        """
        self.values, self._context = values, context
        # A memory-mapped array may be larger than memory, so it is never copied whole.
        self._may_copy = may_copy and not (context.budget.limited or is_mapped(cells(values)))
        peak = _tall.peak(self._entries, context) if peak is None else peak
        super().__init__(values.shape, float_type(values), peak)

    @lazy
    def energy(self) -> float:
        """The sum of the squares of the scaled entries."""

        def squares(rows: slice) -> float:
            return float(np.square(self.scaled(self._entries[rows], np.float64)).sum())

        return math.fsum(self._context.map(squares, _tall.row_ranges(self._entries)))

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
        _tall.each(out, lambda i: np.copyto(out[i], self.scaled(entries[i], dtype)), context)
        return out

    @property
    def _entries(self) -> Array:
        """The stored entries, with rows that are contiguous if the columns were."""
        entries = cells(self.values)
        return entries.T if entries.flags.f_contiguous else entries


class DenseMatrix(StoredMatrix):
    """The operator of a NumPy array."""

    _copy: Array | None = None

    def _multiply(self, transposed: bool, block: Array, out: Array) -> None:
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
            _tall.each(
                matrix, lambda rows: np.copyto(out[rows], part(rows, slice(None))), self._context
            )
        else:
            out[:] = _tall.total(matrix.T, partial(part, slice(None)), self._context)

    def gram(self) -> Floats:
        """Return the Gram matrix of the shorter side in float64, faster than products would."""
        tall = self.values.T if self.shape[0] <= self.shape[1] else self.values

        def part(rows: slice) -> Array:
            entries = self.scaled(tall[rows], np.float64)
            return entries.T @ entries

        return _tall.total(tall, part, self._context, min_rows=2 * tall.shape[1])

    def empty_lines(self, axis: int) -> Array:
        """Return a mask of the rows (axis 0) or of the columns (axis 1) that are all zero."""
        return np.asarray(~self.values.any(axis=1 - axis))


class SparseMatrix(StoredMatrix):
    """The operator of a CSR or CSC array, whose rows or columns, respectively, are its lines."""

    _copies: dict[bool, Sparse] | None = None  # the lines and their transpose, in the type in use

    @lazy
    def _lines(self) -> Sparse:
        return self.values if self.values.format == "csr" else sparse_arrays.transposed(self.values)

    def _multiply(self, transposed: bool, block: Array, out: Array) -> None:
        across = transposed != (self.values.format == "csc")
        if np.float32 not in (block.dtype, self.dtype):
            self._tiled = None  # The solver never returns to float32, and needs the memory.
        if self._tiled:
            self._tiled._multiply(across, block, out)
            return
        across = across and not self._is_symmetric
        multiply = self._scatter if across else partial(self._gather, self._lines)
        if self._may_copy:
            multiply = partial(self._gather, self._copy(across, block.dtype))
        _tall.by_panels(multiply, block, out, self._context)

    @lazy
    def _tiled(self) -> TiledMatrix | None:
        """The scaled lines in float32 tiles, if a copy is needed and allowed, and tiles suit it."""
        needs_copy = self._may_copy and not self._is_symmetric
        if not (needs_copy and is_worth_tiling(self._lines, self._context.threads)):
            return None
        values = self._converted(self._lines.data, np.float32)
        ones = np.ones(self._lines.shape[0], np.float32)
        lines = Scaled(sparse_arrays.with_values(self._lines, values), ones)
        return TiledMatrix([lines], self._context, is_scaled=True)

    def _copy(self, across: bool, dtype: DTypeLike) -> Sparse:
        """Return the scaled lines as `dtype`, or with `across` their transpose.

        Gathering from a transposed copy is faster than scattering, and is easier to parallelise.
        """
        if not self._copies or self._copies[False].dtype != dtype:
            self._copies = {}  # frees the old copies before the new one is made
            values = self._converted(self._lines.data, dtype)
            self._copies[False] = sparse_arrays.with_values(self._lines, values)
        if across not in self._copies:
            self._copies[True] = sparse_arrays.in_layout(self._copies[False], "csc", self._context)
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

    def empty_lines(self, axis: int) -> Array:
        """Return a mask of the rows (axis 0) or of the columns (axis 1) that are all zero."""
        array = self._lines
        if axis == (self.values.format == "csc"):
            return np.asarray(np.diff(array.indptr) == 0)
        empty = np.ones(array.shape[1], bool)
        _tall.each(array.indices, lambda span: empty.put(array.indices[span], False), self._context)
        return empty
