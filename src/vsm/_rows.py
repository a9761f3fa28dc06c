"""The rows of a dense or sparse array, scaled to length 1."""

from typing import Any

import numpy as np

from vsm import _sparse
from vsm._types import Floats


def unit(values: Any) -> Any:
    """Return the rows at length 1, in float64; a zero row stays zero. Sparse rows come as CSR.

    Each row is first scaled by a power of two, which is exact, so that no square can overflow.
    """
    if isinstance(values, np.ndarray):
        rows = values.astype(np.float64, order="C")
        rows = np.ldexp(rows, -np.frexp(np.abs(rows).max(axis=1, initial=0))[1][:, None])
        rows /= _nonzero(np.sqrt(np.square(rows).sum(axis=1)))[:, None]
        return rows
    rows = _sparse.in_layout(values, "csr")
    sizes = np.diff(rows.indptr)
    starts, sizes, cells = (
        rows.indptr[:-1][sizes > 0],
        sizes[sizes > 0],
        rows.data.astype(np.float64),
    )
    cells = np.ldexp(
        cells, np.repeat(-np.frexp(np.maximum.reduceat(np.abs(cells), starts))[1], sizes)
    )
    cells /= np.repeat(_nonzero(np.sqrt(np.add.reduceat(np.square(cells), starts))), sizes)
    return _sparse.with_values(rows, cells)


def _nonzero(lengths: Floats) -> Floats:
    return np.where(lengths > 0, lengths, 1)
