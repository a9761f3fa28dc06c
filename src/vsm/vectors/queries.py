"""Cosines, and exact nearest neighbours."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse

from vsm._native import topk
from vsm._support import checks, parallel, sparse, tuning
from vsm._support import labels as _labels
from vsm._support.arrays import check_fits, frozen
from vsm._support.labels import Labels
from vsm._support.parallel import Context
from vsm._support.types import Array, Floats, Integers, Sparse
from vsm.matrix import as_table
from vsm.vectors.items import Found, Items, Request, check_range, in_columns, unit, used_columns


def cosine(a: Any, b: Any, *, n_jobs: int | None = None, progress: bool = False) -> Any:
    """Return the cosine of two vectors, or those of every row of `a` with every row of `b`.

    cos(a, b) = a · b / (|a| |b|), in float64 and never outside [−1, 1]. It is 0 if either vector
    is zero. If both sides have labelled columns, those are aligned by label.

    Parameters
    ----------
    a, b : vector, Matrix, Vectors, or a SciPy sparse or NumPy array
        Each row of a matrix is one vector.
    n_jobs, progress
        As in `nearest`.

    Returns
    -------
    float or ndarray
        A float for two vectors. Otherwise an array with one axis for each matrix.

    Examples
    --------
    >>> round(cosine([5, 1683, 1670], [5, 3982, 3325]), 3)
    0.996
    """
    first, second = as_table(a, "a", vector=True), as_table(b, "b", vector=True)
    shape = len(first.rows), len(second.rows)
    check_fits("the result", shape, np.float64, "compare fewer rows at a time")
    # Rows are scaled before they are aligned, so that a column which the other side lacks still
    # counts towards their length.
    left = unit(first.values)
    right = second._replace(values=unit(second.values)).aligned(first.columns, "b")
    columns = used_columns(right)
    left, right = in_columns(left, columns), in_columns(right, columns)
    right = right.T if isinstance(right, np.ndarray) else right.T.tocsr()
    cosines = np.empty(shape)
    # Ctrl-C takes effect between blocks of rows. Dense blocks can be larger, because BLAS is about
    # 100 times as fast as a sparse product.
    speed = 100 if isinstance(left, np.ndarray) and isinstance(right, np.ndarray) else 1
    blocks = parallel.spans(shape[0], 1 + speed * 20 * tuning.GRAIN // (right.size + 1))

    def fill(rows: slice) -> None:
        product, block = left[rows] @ right, cosines[rows]
        block[:] = product if isinstance(product, np.ndarray) else product.toarray()
        block[block > topk.NEARLY_ONE] = 1  # rounding would keep parallel vectors from ±1
        block[block < -topk.NEARLY_ONE] = -1

    context = Context.of(n_jobs, progress)
    with parallel.blas_threads(1 if len(blocks) > 1 else context.threads):
        context.run(fill, blocks, "comparing")
    if first.is_vector and second.is_vector:
        return float(cosines[0, 0])
    return cosines[0] if first.is_vector else cosines[:, 0] if second.is_vector else cosines


class Neighbours(Sequence[tuple[Integers, Floats]]):
    """What `nearest` found: for each query, the items' positions and their scores, best first.

    Examples
    --------
    >>> indices, scores = nearest([[1, 0]], [[0, 1], [3, 4]], k=1)[0]
    >>> indices.tolist(), scores.tolist()
    ([1], [0.6])
    """

    def __init__(self, found: Found, axes: tuple[Labels, Labels] | None = None) -> None:
        self._indices, self._scores, self._offsets = map(frozen, found)
        self._axes = axes  # the labels of the queries and of the items

    def _labels(self) -> tuple[Labels, Labels]:
        n_items = self._indices.max(initial=-1) + 1
        return self._axes or (Labels(range(len(self))), Labels(range(n_items)))

    def to_sparse(self) -> Sparse:
        """Return the scores as a SciPy ``csr_array``, with a row per query and a column per item.

        Every pair that was found is stored, even if its score is 0.

        Examples
        --------
        >>> nearest([[1, 0]], [[0, 1], [3, 4]], k=1).to_sparse().toarray().tolist()
        [[0.0, 0.6]]
        """
        shape = len(self), len(self._labels()[1])
        parts = sparse.narrowed(self._scores, self._indices, self._offsets, shape[1])
        return scipy.sparse.csr_array(parts, shape=shape).sorted_indices()

    def to_pandas(self) -> Any:
        """Return a DataFrame with a row for each pair that was found, each query's best first.

        The columns "query" and "item" hold labels, or positions where the rows have no labels.

        Examples
        --------
        >>> items = vsm.Vectors([[0, 1], [3, 4]], ["north", "north-east"])
        >>> nearest([[1, 0]], items, k=2).to_pandas()
           query        item  score
        0      0  north-east    0.6
        1      0       north    0.0
        """
        import pandas as pd

        queries, items = (pd.Index(list(labels)) for labels in self._labels())
        pairs = {"query": queries.repeat(np.diff(self._offsets)), "item": items[self._indices]}
        return pd.DataFrame({**pairs, "score": self._scores})

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, query: Any) -> Any:
        place = range(len(self))[query]
        if isinstance(place, range):
            return [self[i] for i in place]
        span = slice(self._offsets[place], self._offsets[place + 1])
        return self._indices[span], self._scores[span]

    def __repr__(self) -> str:
        return f"<Neighbours: {len(self._indices):,} for {len(self):,} queries>"


def nearest(
    queries: Any,
    items: Any = None,
    k: int | None = 10,
    *,
    metric: str = "cosine",
    threshold: float | None = None,
    mask: Any = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Neighbours:
    """Return each query's k nearest items, exactly, without building the matrix of all scores.

    Parameters
    ----------
    queries, items : Matrix, Vectors, or a SciPy sparse or NumPy array
        Each row is a query or an item. Labelled columns are aligned by label. Without `items`,
        the queries are compared with each other, and each is left out of its own result.
        A `Vectors` given as `items` keeps its search structures, so later calls are much faster.
    k : int or None
        The most items to return for each query. None returns all that reach `threshold`.
    metric : {"cosine", "dot"}
        a · b / (|a| |b|), or a · b. Scores are float64, and of equal scores the earlier item wins.
    threshold : float, optional
        The lowest score to return. By default, even items that score 0 or less are returned.
    mask : array of bool, optional
        For each item, whether it may be returned. A pandas Series is aligned by label.
    n_jobs : int, optional
        The number of threads; by default, all cores. It never changes the result.
    progress : bool
        Show a progress bar on standard error.

    Examples
    --------
    >>> [indices.tolist() for indices, scores in nearest([[1, 0], [9, 1], [0, 1]], k=1)]
    [[1], [0], [1]]
    """
    by_cosine = checks.choice("metric", metric, ("cosine", "dot")) == "cosine"
    if k is None and threshold is None:
        raise ValueError("k=None needs a threshold; for all scores, use cosine")
    context, asked = Context.of(n_jobs, progress), as_table(queries, "queries", vector=True)
    among = asked if items is None else as_table(items, "items")
    request = Request(
        None if k is None else checks.integer("k", k, 0),
        -math.inf if threshold is None else checks.real("threshold", threshold),
        as_mask(mask, among.rows),
        np.arange(len(asked.rows)) if items is None else None,
    )
    values = sparse.in_layout(asked.values, "csr", context) if asked.is_sparse else asked.values
    if by_cosine:
        values = unit(values, context)
    else:
        check_range(values)
    values = asked._replace(values=values).aligned(among.columns, "each query")
    if hasattr(items, "_searchable"):  # a Vectors, whose module imports this one
        prepared = items._searchable(by_cosine, context)
    else:
        prepared = Items(among.values, by_cosine, context)
    found = prepared.search(values, request, context, "searching")
    return Neighbours(found, (asked.rows, among.rows))


def as_mask(mask: Any, labels: Labels) -> Array | None:
    """Check a mask over labelled items, and return it as one byte for each item."""
    if mask is None:
        return None
    array, size = np.asarray(mask), len(labels)
    if array.dtype != bool and array.size:
        raise TypeError(f"mask must hold True or False for each item, not {array.dtype}")
    if array.shape != (size,):
        raise ValueError(f"mask has the shape {array.shape}, but there are {size:,} items")
    is_labelled = hasattr(mask, "iloc") and not labels._is_positional
    if is_labelled and list(mask.index) != list(range(size)):
        places = np.fromiter((_labels.place(labels, name) for name in mask.index), np.int64, size)
        if np.array_equal(np.sort(places), np.arange(size)):  # its index holds exactly the labels
            array = array[np.argsort(places)]
    return array.astype(np.uint8)
