"""Sparse items, and the inverted index with which a search skips most of them."""

from collections.abc import Generator
from typing import Any

import numpy as np
import scipy.sparse

from vsm._base.types import Floats, Sparse
from vsm._native import topk
from vsm._runtime import parallel, tuning
from vsm._runtime.context import Context
from vsm._sparse import arrays as _sparse
from vsm.similarity.unit import in_columns, longest, unit, used_columns

_BATCH = 64  # the queries in one task
_LARGEST = 2**31 - 1  # the index holds the positions of items and terms as int32


class SparseItems:
    """Sparse rows to search. The kernel reads the public attributes.

    They hold the items as rows, to score them, and as postings for each term, to find them.
    """

    def __init__(self, values: Sparse, cosine: bool, context: Context) -> None:
        if max(values.shape) > _LARGEST:
            raise ValueError(f"sparse items can have at most {_LARGEST:,} rows and columns")
        rows = unit(values, context) if cosine else _sparse.in_layout(values, "csr", context)
        self._used, self._cosine = used_columns(rows), cosine
        rows = in_columns(rows, self._used)
        self._rows = rows = _sparse.with_values(rows, np.asarray(rows.data, np.float64))
        self.scale = 1.0 if cosine else _longest_row(rows, context)  # no row is longer than this
        self._invert(rows, context)
        self._fill_columns(context)
        self.row_starts, self.row_values = rows.indptr.astype(np.int64), rows.data
        self.row_terms = np.asarray(rows.indices, np.int32)
        # A search needs buffers as long as the items, so finished ones are kept for reuse.
        self._idle: list[topk.SparseSearch] = []

    def _invert(self, rows: Sparse, context: Context) -> None:
        """List each term's items and weights, which are the values / the scale, as float32."""
        scaled = np.empty(rows.nnz, np.float32)
        context.run(
            lambda cells: np.divide(rows.data[cells], self.scale, out=scaled[cells]),
            parallel.spans(rows.nnz),
        )
        lists = _sparse.in_layout(_sparse.with_values(rows, scaled), "csc", context)
        self.starts, is_used = lists.indptr.astype(np.int64), np.diff(lists.indptr) > 0
        self.items, self.weights = np.asarray(lists.indices, np.int32), lists.data
        self.highest, self.lowest = np.zeros((2, rows.shape[1]), np.float32)
        self.highest[is_used] = np.maximum.reduceat(self.weights, self.starts[:-1][is_used])
        self.lowest[is_used] = np.minimum.reduceat(self.weights, self.starts[:-1][is_used])

    def _fill_columns(self, context: Context) -> None:
        """Give each common term a column of its weights, in 255ths of its highest, rounded up."""
        n_items, n_terms = self._rows.shape
        is_common = np.diff(self.starts) > max(n_items // tuning.COMMON_TERM, 2)
        common = np.flatnonzero(is_common & (self.lowest > 0))
        self.column_of = np.full(n_terms, -1, np.int32)
        self.column_of[common] = np.arange(len(common))
        self.columns = np.zeros((len(common), n_items), np.uint8)

        def fill(part: slice) -> None:
            for term, column in zip(common[part], self.columns[part], strict=True):
                cells = slice(self.starts[term], self.starts[term + 1])
                steps = np.ceil(self.weights[cells] / self.highest[term] * 255)
                column[self.items[cells]] = np.maximum(steps, 1).astype(np.uint8)

        context.run(fill, parallel.spans(len(common), 1 + tuning.GRAIN // max(n_items, 1)))

    def search(
        self, queries: Any, request: Any, context: Context, title: str
    ) -> Generator[topk.Heaps, None, None]:
        """Yield the filled heaps of each batch of queries."""
        if not isinstance(queries, np.ndarray):
            queries = _sparse.in_layout(queries, "csr", context)
        queries = in_columns(queries, self._used)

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
                search = topk.SparseSearch(self, tuning.VECTOR_LEVEL)
            starts, terms = indptr.astype(np.int64) - indptr[0], part.indices[cells]
            search.search(starts, terms.astype(np.int64), part.data[cells].astype(float), heaps)
            self._idle.append(search)
            return heaps

        # If many items tie, a query reads every cell, and a batch must still end quickly.
        size = min(4 * tuning.GRAIN // request.k, 4 * tuning.LONGEST_CALL // (self._rows.nnz + 1))
        batches = parallel.spans(queries.shape[0], min(_BATCH, 1 + size))
        return context.map(search_batch, batches, title)

    def scores(self, query: Any) -> Floats:
        """Return every item's score for one query."""
        query = in_columns(query, self._used)
        return np.asarray(self._rows @ (query if query.ndim == 1 else query.toarray()[0]))


def _longest_row(rows: Sparse, context: Context) -> float:
    def longest_in(part: slice) -> float:
        bounds = rows.indptr[parallel.with_end(part)]
        firsts = bounds[:-1][np.diff(bounds) > 0] - bounds[0]
        squares = np.square(rows.data[bounds[0] : bounds[-1]])
        return longest(np.sqrt(np.add.reduceat(squares, firsts)))

    return max(context.map(longest_in, parallel.ranges(rows.indptr)))
