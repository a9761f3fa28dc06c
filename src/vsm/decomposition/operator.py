"""A matrix that multiplies dense blocks, on our threads."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from vsm._base.arrays import aligned_zeros, is_mapped, offsets_of
from vsm._base.types import Array, Sparse
from vsm._native import products
from vsm._runtime import parallel, tuning
from vsm._runtime.context import Context
from vsm._sparse import arrays as _sparse

_Product: TypeAlias = Callable[[Array, Array], None]  # from one side's panel into the other's
_SAMPLE = 1 << 14
_BAND_ROWS = 6000  # of a panel: they fit in a second-level cache of 1 MB
_BAND_CELLS = 16  # in a mean line


def panel_width(dtype: DTypeLike) -> int:
    """Return how many columns the sparse kernel multiplies at once."""
    return products.PANEL_BYTES // np.dtype(dtype).itemsize


class Operator:
    """Products with a dense or a canonical sparse matrix."""

    def __init__(self, values: Any, dtype: DTypeLike, factor: float, context: Context) -> None:
        """Stand for values × factor."""
        self.shape: tuple[int, int] = values.shape
        self.dtype, self.context = np.dtype(dtype), context
        self._dense = None
        if isinstance(values, np.ndarray):
            self._dense = np.asarray(values if factor == 1 else values * np.float64(factor), dtype)
            return
        self._panels = [aligned_zeros((size, panel_width(dtype)), dtype) for size in self.shape]
        array = _sparse.with_values(values, context.budget.converted(values.data, dtype, factor))
        # Gathering on a transposed copy is three times as fast as scattering.
        if _stays_in_place(array, context):
            across = _scattering(array, context)
        else:
            other = "csc" if array.format == "csr" else "csr"
            across = _gathering(_sparse.in_layout(array, other, context), context)
        self._products = _sparse.oriented(array, _gathering(array, context), across)

    def times(self, block: Array, transposed: bool = False) -> Array:
        """Return A @ block, or Aᵀ @ block."""
        if self._dense is None:
            return self._through([transposed], block)
        matrix = self._dense.T if transposed else self._dense
        out = np.empty((len(matrix), block.shape[1]), self.dtype)
        rows = parallel.spans(len(out), max(64, 8 * tuning.GRAIN // len(block)))
        self.context.run(lambda span: np.matmul(matrix[span], block, out=out[span]), rows)
        return out

    def gram_times(self, block: Array, transposed: bool) -> Array:
        """Return A Aᵀ @ block, or Aᵀ A @ block."""
        if self._dense is None:
            return self._through([not transposed, transposed], block)
        return self.times(self.times(block, not transposed), transposed)

    def _through(self, steps: list[bool], block: Array) -> Array:
        """Apply A, or for True Aᵀ, in turn: to one panel's width of columns at a time."""
        first, last = self._panels[not steps[0]], self._panels[steps[-1]]
        out = np.empty((len(last), block.shape[1]), self.dtype)
        for strip in parallel.spans(block.shape[1], first.shape[1]):
            width = strip.stop - strip.start
            first[:, :width], first[:, width:] = block[:, strip], 0
            for transposed in steps:
                self._products[transposed](self._panels[not transposed], self._panels[transposed])
            out[:, strip] = last[:, :width]
        return out


def _gathering(array: Sparse, context: Context) -> _Product:
    """Return the product that gives a row for each line.

    It takes a band of indices at a time, so that the panel's rows for those stay in cache.
    """
    bounds = [] if _stays_in_place(array, context) else _cache_bands(array)

    def arrange(lines: slice) -> tuple[slice, Array, Array, Array]:
        """Copy a range's cells band by band, with the offsets of each line in each band."""
        indptr = array.indptr[parallel.with_end(lines)]
        if not bounds:
            return lines, indptr, array.indices, array.data
        starts, stops = indptr[:-1], indptr[1:]
        cuts = [products.cut_lines(starts, stops, array.indices, bound) for bound in bounds]
        starts, stops = np.concatenate([starts, *cuts]), np.concatenate([*cuts, stops])
        offsets = offsets_of(stops - starts).astype(indptr.dtype)
        copy = partial(products.copy_lines, starts, stops)
        return lines, offsets, copy(array.indices, offsets[-1]), copy(array.data, offsets[-1])

    # Long ranges use a band more often. A line is one thread's work, so they change no result.
    grains = min(max(array.nnz // (3 * context.threads * tuning.GRAIN), 2), 8)
    parts = list(context.map(arrange, parallel.ranges(array.indptr, grains * tuning.GRAIN)))

    def product(panel: Array, out: Array) -> None:
        def gather(part: tuple[slice, Array, Array, Array]) -> None:
            lines, offsets, cells = part[0], part[1], part[2:]
            out[lines] = 0
            for band in parallel.spans(len(offsets) - 1, lines.stop - lines.start):
                starts, stops = offsets[band], offsets[1:][band]
                products.multiply(
                    starts, stops, *cells, False, tuning.VECTOR_LEVEL, panel, out[lines]
                )

        context.run(gather, parts)

    return product


def _cache_bands(array: Sparse) -> list[int]:
    """Return where to cut the indices. A band needs the cells to pay for a pass over the lines."""
    sample, bounds, start = _sample(array), [0], 0
    step = math.ceil(len(sample) * _BAND_CELLS * len(array.indptr) / max(array.nnz, 1))
    while True:
        start = max(start + step, int(sample.searchsorted(bounds[-1] + _BAND_ROWS)))
        if start + step >= len(sample):
            return bounds[1:]
        bounds.append(int(sample[start]))


def _scattering(array: Sparse, context: Context) -> _Product:
    """Return the product that gives a row for each index.

    Each thread takes a band of indices with an equal share of the cells. No two then write to one
    row, and a row's additions come in the same order at any thread count.
    """
    n_bands, sample = min(context.threads, array.nnz // tuning.GRAIN + 1), _sample(array)
    bounds = [int(sample[len(sample) * band // n_bands]) for band in range(1, n_bands)]
    starts, stops, cells = array.indptr[:-1], array.indptr[1:], (array.indices, array.data)
    cuts = context.map(partial(products.cut_lines, starts, stops, array.indices), bounds)
    bands = list(pairwise([starts, *cuts, stops]))
    ranges = parallel.ranges(array.indptr, 64 * tuning.GRAIN)  # for Ctrl-C

    def product(panel: Array, out: Array) -> None:
        def scatter(lines: slice, band: tuple[Array, Array]) -> None:
            firsts, lasts = band[0][lines], band[1][lines]
            products.multiply(firsts, lasts, *cells, True, tuning.VECTOR_LEVEL, panel[lines], out)

        out[:] = 0
        for lines in ranges:
            context.run(partial(scatter, lines), bands)

    return product


def _sample(array: Sparse) -> Array:
    """Return the indices of some evenly spread cells, in order."""
    return np.sort(array.indices[:: array.nnz // _SAMPLE + 1]).astype(np.int64)


def _stays_in_place(array: Sparse, context: Context) -> bool:
    """Say whether an array must not be copied. A mapped one may be larger than memory."""
    return is_mapped(array.indices) or context.budget.limited
