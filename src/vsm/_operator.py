"""A matrix that multiplies dense blocks, on our threads."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from vsm import _cpu, _parallel, _products, _sparse
from vsm._arrays import aligned_zeros, is_mapped
from vsm._parallel import Workers
from vsm._types import Array, Sparse

_Product: TypeAlias = Callable[[Array, Array], None]  # from one side's panel into the other's
_SAMPLE = 1 << 14


def panel_width(dtype: DTypeLike) -> int:
    """Return how many columns the sparse kernel multiplies at once."""
    return _products.PANEL_BYTES // np.dtype(dtype).itemsize


class Operator:
    """Products with a dense or a canonical sparse matrix."""

    def __init__(self, values: Any, dtype: DTypeLike, factor: float, workers: Workers) -> None:
        """Stand for values × factor."""
        self.shape: tuple[int, int] = values.shape
        self.dtype, self.workers = np.dtype(dtype), workers
        self._dense = None
        if isinstance(values, np.ndarray):
            self._dense = np.asarray(values if factor == 1 else values * np.float64(factor), dtype)
            return
        self._panels = [aligned_zeros((size, panel_width(dtype)), dtype) for size in self.shape]
        array = _sparse.with_values(values, workers.budget.converted(values.data, dtype, factor))
        # Gathering on a transposed copy is three times as fast as scattering. But a mapped
        # matrix may be larger than memory, so that is read in place.
        if is_mapped(array.indices) or workers.budget.limited:
            across = _scattering(array, workers)
        else:
            other = "csc" if array.format == "csr" else "csr"
            across = _gathering(_sparse.in_layout(array, other, workers), workers)
        self._products = _sparse.oriented(array, _gathering(array, workers), across)

    def times(self, block: Array, transposed: bool = False) -> Array:
        """Return A @ block, or Aᵀ @ block."""
        if self._dense is None:
            return self._through([transposed], block)
        matrix = self._dense.T if transposed else self._dense
        out = np.empty((len(matrix), block.shape[1]), self.dtype)
        rows = _parallel.spans(len(out), max(64, 8 * _parallel.GRAIN // len(block)))
        self.workers.run(lambda span: np.matmul(matrix[span], block, out=out[span]), rows)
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
        for strip in _parallel.spans(block.shape[1], first.shape[1]):
            width = strip.stop - strip.start
            first[:, :width], first[:, width:] = block[:, strip], 0
            for transposed in steps:
                self._products[transposed](self._panels[not transposed], self._panels[transposed])
            out[:, strip] = last[:, :width]
        return out


def _gathering(array: Sparse, workers: Workers) -> _Product:
    """Return the product that gives a row for each line."""
    starts, stops, cells = array.indptr[:-1], array.indptr[1:], (array.indices, array.data)
    ranges = _parallel.ranges(array.indptr, 2 * _parallel.GRAIN)

    def product(panel: Array, out: Array) -> None:
        def gather(lines: slice) -> None:
            _products.multiply(
                starts[lines], stops[lines], *cells, False, _cpu.level, panel, out[lines]
            )

        workers.run(gather, ranges)

    return product


def _scattering(array: Sparse, workers: Workers) -> _Product:
    """Return the product that gives a row for each index.

    Each thread takes a band of indices with an equal share of the cells. No two then write to one
    row, and a row's additions come in the same order at any thread count.
    """
    n_bands = min(workers.threads, array.nnz // _parallel.GRAIN + 1)
    sample = np.sort(array.indices[:: array.nnz // _SAMPLE + 1])
    bounds = [int(sample[len(sample) * band // n_bands]) for band in range(1, n_bands)]
    starts, stops, cells = array.indptr[:-1], array.indptr[1:], (array.indices, array.data)
    cuts = list(
        workers.map(lambda bound: _products.cut_lines(starts, stops, array.indices, bound), bounds)
    )

    def product(panel: Array, out: Array) -> None:
        def scatter(band: tuple[Array, Array]) -> None:
            _products.multiply(*band, *cells, True, _cpu.level, panel, out)

        out[:] = 0
        workers.run(scatter, pairwise([starts, *cuts, stops]))

    return product
