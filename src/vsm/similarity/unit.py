"""The rows of a dense or sparse array, scaled to length 1."""

from typing import Any

import numpy as np

from vsm._base.types import Floats
from vsm._runtime import parallel
from vsm._runtime.context import SERIAL, Context
from vsm._sparse import arrays as _sparse


def unit(values: Any, context: Context | None = None) -> Any:
    """Return the rows at length 1, in float64; a zero row stays zero. Sparse rows come as CSR.

    Each row is first scaled by a power of two, which is exact, so that no square can overflow.
    """
    if isinstance(values, np.ndarray):
        rows = values.astype(np.float64, order="C")
        rows = np.ldexp(rows, -np.frexp(np.abs(rows).max(axis=1, initial=0))[1][:, None])
        rows /= _nonzero(np.sqrt(np.square(rows).sum(axis=1)))[:, None]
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

    (context or SERIAL).run(scale, parallel.ranges(rows.indptr))
    return _sparse.with_values(rows, scaled)


def _nonzero(lengths: Floats) -> Floats:
    return np.where(lengths > 0, lengths, 1)
