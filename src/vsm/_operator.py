"""A matrix that multiplies dense blocks, on our threads."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vsm import _cpu, _parallel, _products, _sparse
from vsm._arrays import aligned_zeros
from vsm._parallel import Workers
from vsm._types import Array, Sparse

_SAMPLE = 1 << 14


def panel_width(dtype: DTypeLike) -> int:
    """Return how many columns the sparse kernel multiplies at once."""
    return _products.PANEL_BYTES // np.dtype(dtype).itemsize


class Operator:
    """Products with a dense or a canonical sparse matrix, which is read in place."""

    def __init__(self, values: Any, dtype: DTypeLike, factor: float, workers: Workers) -> None:
        """Stand for values × factor."""
        self.shape: tuple[int, int] = values.shape
        self.dtype, self.workers = np.dtype(dtype), workers
        dense = isinstance(values, np.ndarray)
        cells = values if dense else values.data
        cells = np.asarray(cells if factor == 1 else cells * np.float64(factor), dtype)
        self._dense = cells if dense else None
        self._lines = None if dense else _Lines(values, cells, workers)

    def times(self, block: Array, transposed: bool = False) -> Array:
        """Return A @ block, or Aᵀ @ block."""
        out = np.empty((self.shape[transposed], block.shape[1]), self.dtype)
        if self._lines is not None:
            for strip in _parallel.spans(block.shape[1], panel_width(self.dtype)):
                product = self._lines.times(
                    self._lines.panel(block[:, strip], transposed), transposed
                )
                out[:, strip] = product[:, : strip.stop - strip.start]
        elif self._dense is not None:
            matrix = self._dense.T if transposed else self._dense
            rows = _parallel.spans(len(out), max(64, 8 * _parallel.GRAIN // len(block)))
            self.workers.run(lambda span: np.matmul(matrix[span], block, out=out[span]), rows)
        return out

    def gram_times(self, block: Array, transposed: bool) -> Array:
        """Return A Aᵀ @ block, or Aᵀ A @ block."""
        if self._lines is None:
            return self.times(self.times(block, not transposed), transposed)
        out = np.empty(block.shape, self.dtype)
        for strip in _parallel.spans(block.shape[1], panel_width(self.dtype)):
            half = self._lines.times(
                self._lines.panel(block[:, strip], not transposed), not transposed
            )
            out[:, strip] = self._lines.times(half, transposed)[:, : strip.stop - strip.start]
        return out


class _Lines:
    """The sparse kernel's view: one panel for each side of the matrix, used again and again."""

    def __init__(self, array: Sparse, values: Array, workers: Workers) -> None:
        self._array, self._values, self._workers = array, values, workers
        width = panel_width(values.dtype)
        self._panels = [aligned_zeros((size, width), values.dtype) for size in array.shape]
        self._ranges = _parallel.ranges(array.indptr, 2 * _parallel.GRAIN)

        # To scatter, each thread takes a band of indices with an equal share of the cells. No two
        # then write to one row, and a row's additions come in one order at any thread count.
        n_indices = _sparse.oriented(array, *array.shape)[1]
        n_bands = min(workers.threads, len(self._ranges))
        sample = np.sort(array.indices[:: array.nnz // _SAMPLE + 1])
        bounds = [int(sample[len(sample) * band // n_bands]) for band in range(1, n_bands)]
        self._bounds = [0, *bounds, n_indices]
        starts, stops = array.indptr[:-1], array.indptr[1:]
        self._cuts = [starts, *(np.empty_like(starts) for _ in bounds), stops]
        workers.run(
            lambda band: _products.cut_lines(
                starts, stops, array.indices, self._bounds[band], self._cuts[band]
            ),
            range(1, n_bands),
        )

    def panel(self, strip: Array, transposed: bool) -> Array:
        """Copy up to a panel's width of columns to where the next product reads them."""
        panel = self._panels[not transposed]
        panel[:, : strip.shape[1]] = strip
        panel[:, strip.shape[1] :] = 0
        return panel

    def times(self, panel: Array, transposed: bool) -> Array:
        """Multiply one side's panel into the other's, and return that."""
        out, cells = self._panels[transposed], (self._array.indices, self._values)
        starts, stops = self._cuts[0], self._cuts[-1]

        def gather(lines: slice) -> None:
            _products.multiply(
                starts[lines], stops[lines], *cells, False, _cpu.level, panel, out[lines]
            )

        def scatter(band: int) -> None:
            out[self._bounds[band] : self._bounds[band + 1]] = 0
            cuts = self._cuts[band], self._cuts[band + 1]
            _products.multiply(*cuts, *cells, True, _cpu.level, panel, out)

        if transposed == (self._array.format == "csc"):
            self._workers.run(gather, self._ranges)
        else:
            self._workers.run(scatter, range(len(self._cuts) - 1))
        return out
