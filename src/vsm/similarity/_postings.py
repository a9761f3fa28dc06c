"""Sparse items, and the inverted index with which a search skips most of them."""

from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from vsm._base.types import Array, Floats, Ids, Integers, Sparse
from vsm._native import topk
from vsm._runtime import parallel, tuning
from vsm._runtime.context import Context
from vsm._sparse import arrays as _sparse
from vsm.similarity.unit import in_columns, longest, unit, used_columns

_BATCH = 64  # the queries in one task
_LARGEST = 2**31 - 1  # the index holds the positions of items and terms as int32


class _InvertedIndex(NamedTuple):
    """The items as rows, to score them, and as a list of postings for each term, to find them."""

    row_starts: Integers
    row_terms: Ids
    row_values: Floats
    scale: float  # no row is longer than this
    starts: Integers  # the postings of term t are those from starts[t] up to starts[t + 1]
    items: Ids
    weights: Array  # the values divided by the scale, as float32
    highest: Array  # each term's highest and lowest weight
    lowest: Array
    column_of: Ids  # for each common term its position in `columns`, and -1 for the others
    columns: Array  # uint8: every item's weight in 255ths of the term's highest, rounded up


class SparseItems:
    """Sparse rows to search."""

    def __init__(self, values: Sparse, cosine: bool, context: Context) -> None:
        if max(values.shape) > _LARGEST:
            raise ValueError(f"sparse items can have at most {_LARGEST:,} rows and columns")
        rows = unit(values, context) if cosine else _sparse.in_layout(values, "csr", context)
        self._columns = used_columns(rows)
        rows = in_columns(rows, self._columns)
        self._rows = _sparse.with_values(rows, np.asarray(rows.data, np.float64))
        scale = 1.0 if cosine else _longest_row(self._rows, context)
        self._index, self._cosine = _invert(self._rows, scale, context), cosine
        # A search needs buffers as long as the items, so finished ones are kept for reuse.
        self._idle: list[topk.SparseSearch] = []

    def search(
        self, queries: Any, request: Any, context: Context, title: str
    ) -> Generator[topk.Heaps, None, None]:
        """Yield the filled heaps of each batch of queries."""
        if not isinstance(queries, np.ndarray):
            queries = _sparse.in_layout(queries, "csr", context)
        queries = in_columns(queries, self._columns)

        def search_batch(batch: slice) -> topk.Heaps:
            if isinstance(queries, np.ndarray):
                part = scipy.sparse.csr_array(queries[batch])
                indptr = part.indptr
            else:  # slicing a SciPy array would take longer than most searches
                part, indptr = queries, queries.indptr[parallel.with_end(batch)]
            cells, heaps = slice(indptr[0], indptr[-1]), topk.Heaps(request, batch, self._cosine)
            try:
                search = self._idle.pop()
            except IndexError:
                search = topk.SparseSearch(self._index, tuning.VECTOR_LEVEL)
            starts, terms = indptr.astype(np.int64) - indptr[0], part.indices[cells]
            search.search(starts, terms.astype(np.int64), part.data[cells].astype(float), heaps)
            self._idle.append(search)
            return heaps

        # If many items tie, a query reads every cell, and a batch must still end quickly.
        most = min(4 * tuning.GRAIN // request.k, 4 * tuning.LONGEST_CALL // (self._rows.nnz + 1))
        batches = parallel.spans(queries.shape[0], min(_BATCH, 1 + most))
        return context.map(search_batch, batches, title)

    def scores(self, query: Any) -> Floats:
        """Return every item's score for one query."""
        query = in_columns(query, self._columns)
        return np.asarray(self._rows @ (query if query.ndim == 1 else query.toarray()[0]))


def _longest_row(rows: Sparse, context: Context) -> float:
    def longest_in(part: slice) -> float:
        bounds = rows.indptr[parallel.with_end(part)]
        firsts = bounds[:-1][np.diff(bounds) > 0] - bounds[0]
        squares = np.square(rows.data[bounds[0] : bounds[-1]])
        return longest(np.sqrt(np.add.reduceat(squares, firsts)))

    return max(context.map(longest_in, parallel.ranges(rows.indptr)))


def _invert(rows: Sparse, scale: float, context: Context) -> _InvertedIndex:
    (n_items, n_terms), scaled = rows.shape, np.empty(rows.nnz, np.float32)
    context.run(
        lambda cells: np.divide(rows.data[cells], scale, out=scaled[cells]),
        parallel.spans(rows.nnz),
    )
    lists = _sparse.in_layout(_sparse.with_values(rows, scaled), "csc", context)
    starts, sizes = lists.indptr.astype(np.int64), np.diff(lists.indptr)
    items, weights = np.asarray(lists.indices, np.int32), lists.data
    highest, lowest = np.zeros((2, n_terms), np.float32)
    highest[sizes > 0] = np.maximum.reduceat(weights, starts[:-1][sizes > 0])
    lowest[sizes > 0] = np.minimum.reduceat(weights, starts[:-1][sizes > 0])

    common = np.flatnonzero((sizes > max(n_items // tuning.COMMON_TERM, 2)) & (lowest > 0))
    column_of = np.full(n_terms, -1, np.int32)
    column_of[common] = np.arange(len(common))
    columns = np.zeros((len(common), n_items), np.uint8)

    def fill_columns(part: slice) -> None:
        for term in common[part]:
            cells = slice(starts[term], starts[term + 1])
            steps = np.ceil(weights[cells] / highest[term] * 255)
            columns[column_of[term], items[cells]] = np.maximum(steps, 1).astype(np.uint8)

    context.run(fill_columns, parallel.spans(len(common), 1 + tuning.GRAIN // max(n_items, 1)))
    by_row = rows.indptr.astype(np.int64), np.asarray(rows.indices, np.int32), rows.data
    return _InvertedIndex(
        *by_row, scale, starts, items, weights, highest, lowest, column_of, columns
    )
