"""Work on tall dense arrays, shared among threads by ranges of rows.

The ranges depend only on an array's shape, and their results are added in order. So the number of
threads changes no result.
"""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from vsm._base.arrays import aligned_zeros
from vsm._base.types import Array, Floats
from vsm._native import products
from vsm._runtime import parallel, tuning
from vsm._runtime.context import Context
from vsm.decomposition.operator import panel_width

_MIN_ROWS = 64  # BLAS is slow on fewer


def row_ranges(array: Array, min_rows: int = _MIN_ROWS) -> list[slice]:
    """Cut an array's rows into ranges that fit in cache."""
    return parallel.spans(len(array), max(tuning.GRAIN // math.prod(array.shape[1:]), min_rows))


def each(array: Array, work: Callable[[slice], object], context: Context) -> None:
    """Call a function on each range of an array's rows."""
    context.run(work, row_ranges(array))


def total(
    array: Array, work: Callable[[slice], Array], context: Context, min_rows: int = _MIN_ROWS
) -> Floats:
    """Return the sum, in float64, of a function's results for each range of an array's rows."""
    parts = context.map(
        lambda rows: work(rows).astype(np.float64, copy=False), row_ranges(array, min_rows)
    )
    return reduce(lambda sums, part: np.add(sums, part, out=sums), parts)


def peak(array: Array, context: Context) -> float:
    """Return the largest magnitude of an entry, or 0 if there is none."""
    parts = (array[rows] for rows in row_ranges(array))
    return max(context.map(lambda x: max(float(x.max()), -float(x.min())), parts), default=0.0)


def _copy(source: Array, target: Array, context: Context) -> None:
    """Copy one array into another of the same shape."""
    each(source, lambda rows: np.copyto(target[rows], source[rows], "same_kind"), context)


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
    each(block, lambda rows: np.copyto(block[rows], block[rows] @ matrix), context)


def scale_columns(block: Array, factors: Array, context: Context) -> None:
    """Multiply each column of a block by its factor, in place."""
    factors = factors.astype(block.dtype)

    def scale(rows: slice) -> None:
        block[rows] *= factors
        block[rows] += 0  # turns −0 into 0

    each(block, scale, context)


def factorise(block: Array, context: Context) -> tuple[Array, Floats, Floats]:
    """Return B, X and R such that B X has orthonormal columns, and the block equals B X R.

    If the columns are nearly orthogonal already, B is the block itself, and R comes from the
    Cholesky factor of their inner products. Otherwise B comes from the slower Householder QR.
    """
    gram = total(block, lambda rows: block[rows].T @ block[rows], context)
    norms = np.sqrt(np.diag(gram))
    if norms.all():
        cosines = gram / norms / norms[:, None]
        # By Gershgorin's theorem, all eigenvalues of the cosines then lie between 0.1 and 1.9.
        if np.abs(cosines).sum(axis=0).max() < 1.9:
            factor = np.linalg.cholesky(cosines).T
            return block, np.linalg.inv(factor) / norms[:, None], factor * norms
    q, r = parallel.interruptible(lambda: np.linalg.qr(block))
    return q, np.eye(len(r)), r
