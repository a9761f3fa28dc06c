"""Cosines."""

from typing import Any

import numpy as np

from vsm import _rows, _table, _topk
from vsm._arrays import check_fits
from vsm._types import Floats

__all__ = ["cosine"]


def cosine(a: Any, b: Any) -> Any:
    """Return the cosine of two vectors, or those of every row of `a` with every row of `b`.

    cos(a, b) = a · b / (|a| |b|), in float64 and never outside [−1, 1]. It is 0 if either vector
    is zero. If both sides have labelled columns, those are aligned by label.

    Parameters
    ----------
    a, b : vector, Matrix, Vectors, or a SciPy sparse or NumPy array
        A matrix stands for its rows.

    Returns
    -------
    float or ndarray
        A float for two vectors, and else an array with an axis for each matrix.

    Examples
    --------
    >>> round(cosine([5, 1683, 1670], [5, 3982, 3325]), 3)
    0.996
    """
    first, second = _table.as_table(a, "a", vector=True), _table.as_table(b, "b", vector=True)
    shape = len(first.rows), len(second.rows)
    check_fits("the result", shape, np.float64, "compare fewer rows at a time")
    # Lengths are taken first: a column that only one side has still counts in its length.
    left = _rows.unit(first.values)
    right = second._replace(values=_rows.unit(second.values)).aligned(first.columns, "b")
    product = left @ right.T
    cosines: Floats = product if isinstance(product, np.ndarray) else product.toarray()
    cosines[cosines > _topk.NEARLY_ONE] = 1  # parallel vectors, but for rounding
    cosines[cosines < -_topk.NEARLY_ONE] = -1
    if first.is_vector and second.is_vector:
        return float(cosines[0, 0])
    return cosines[0] if first.is_vector else cosines[:, 0] if second.is_vector else cosines
