"""Prepares rows for comparing: scales them to length 1, and drops their empty columns."""

from typing import Any

import numpy as np

from vsm._base.types import Array, Floats
from vsm._runtime import parallel
from vsm._runtime.context import SERIAL, Context
from vsm._sparse import arrays as _sparse

LARGEST_FOR_DOT = 1e150  # sums of products of such numbers still fit in float64


def unit(values: Any, context: Context = SERIAL) -> Any:
    """Return the rows at length 1, in float64. A zero row stays zero, and sparse rows become CSR.

    Each row is first scaled by a power of two so that no square can overflow. That step is exact.
    """
    if isinstance(values, np.ndarray):
        rows = values.astype(np.float64, order="C")
        exponents = np.frexp(np.maximum.reduce(np.abs(rows), 1, keepdims=True, initial=0))[1]
        np.ldexp(rows, -exponents, out=rows)
        rows /= _nonzero(np.sqrt(np.add.reduce(np.square(rows), 1, keepdims=True)))
        return rows
    rows = _sparse.in_layout(values, "csr", context)
    scaled = np.empty(rows.nnz)

    def scale(part: slice) -> None:
        bounds = rows.indptr[parallel.with_end(part)]
        span, sizes = slice(bounds[0], bounds[-1]), np.diff(bounds)
        starts, sizes = bounds[:-1][sizes > 0] - bounds[0], sizes[sizes > 0]
        cells = np.asarray(rows.data[span], np.float64)
        exponents = np.frexp(np.maximum.reduceat(np.abs(cells), starts))[1]
        cells = np.ldexp(cells, np.repeat(-exponents, sizes))
        lengths = _nonzero(np.sqrt(np.add.reduceat(np.square(cells), starts)))
        np.divide(cells, np.repeat(lengths, sizes), out=scaled[span])

    context.run(scale, parallel.ranges(rows.indptr))
    return _sparse.with_values(rows, scaled)


def used_columns(rows: Any) -> Array | None:
    """Return the columns in use, if CSR rows have more columns than numbers, or else None.

    Hashed features have millions of columns, and an array of that length would dwarf the rows.
    """
    if isinstance(rows, np.ndarray) or rows.shape[1] <= rows.nnz:
        return None
    return np.union1d(rows.indices, [0])  # There is always one column.


def in_columns(rows: Any, columns: Array | None) -> Any:
    """Return only these columns of the rows. SciPy's indexing takes memory for all the others."""
    if columns is None:
        return rows
    if isinstance(rows, np.ndarray):
        return rows[..., columns]
    places = np.searchsorted(columns, rows.indices)
    kept = np.flatnonzero(columns.take(places, mode="clip") == rows.indices)
    parts = rows.data[kept], places[kept], np.searchsorted(kept, rows.indptr)
    return _sparse.assemble(*parts, (rows.shape[0], len(columns)), "csr")


def longest(lengths: Floats) -> float:
    """Return the greatest length, but at least 1e-150, so that it is safe to divide by."""
    return max(float(lengths.max(initial=0)), 1 / LARGEST_FOR_DOT)


def _nonzero(lengths: Floats) -> Floats:
    return np.maximum(lengths, 0.5)  # a scaled row is either zero or at least this long
