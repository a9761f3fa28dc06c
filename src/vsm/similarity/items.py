"""Rows that have been prepared for exact top-k search."""

import math
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from vsm._base.arrays import check_fits, offsets_of
from vsm._base.cache import Cache
from vsm._base.types import Array, Floats, Integers
from vsm._runtime.context import Context
from vsm._saving.stored import Stored
from vsm._sparse import arrays as _sparse
from vsm.matrix.table import as_table, cells
from vsm.similarity._dense import DenseItems
from vsm.similarity._postings import SparseItems
from vsm.similarity.unit import LARGEST_FOR_DOT

_FIRST_DEPTH = 32  # the items that a search with a threshold first asks for
_SAMPLE = 128  # the queries from which it estimates the size of its result


class Request(NamedTuple):
    """Which items a search may return."""

    k: int | None  # the most for each query, or None for all that reach the threshold
    threshold: float = -math.inf
    mask: Array | None = None  # uint8; an item whose entry is 0 is left out
    skipped: Integers | None = None  # for each query, one item to leave out
    stop: int = sys.maxsize  # the items from this position on are left out


class Found(NamedTuple):
    """The results of a search. Query q's are those from offsets[q] up to offsets[q + 1]."""

    indices: Integers
    scores: Floats
    offsets: Integers

    @classmethod
    def of(cls, results: Iterable[tuple[Integers, Floats]]) -> "Found":
        """Join the items and scores of one query or more."""
        indices, scores = zip(*results, strict=True)
        offsets = offsets_of(np.array(list(map(len, indices))))
        return cls(np.concatenate(indices), np.concatenate(scores), offsets)

    def by_query(self) -> Iterator[tuple[Integers, Floats]]:
        """Yield each query's items and scores."""
        for start, stop in pairwise(self.offsets.tolist()):
            yield self.indices[start:stop], self.scores[start:stop]


class Items:
    """The rows of a checked table, which any number of threads can search by cosine or dot."""

    def __init__(self, values: Any, cosine: bool, context: Context) -> None:
        if not cosine:
            check_range(values)
        if isinstance(values, np.ndarray) and not values.size:
            values = _sparse.adopt(scipy.sparse.csr_array(values))
        self.values, is_dense = values, isinstance(values, np.ndarray)
        self._rows = (
            DenseItems(values, cosine) if is_dense else SparseItems(values, cosine, context)
        )

    def search(self, queries: Any, request: Request, context: Context, title: str = "") -> Found:
        """Return each query's items, best first. For cosines, the queries must have length 1."""
        n_queries, stop = queries.shape[0], min(request.stop, self.values.shape[0])
        k = stop if request.k is None else min(request.k, stop)
        if not k or not n_queries:
            return Found(np.zeros(0, np.int64), np.zeros(0), np.zeros(n_queries + 1, np.int64))
        skipped = np.full(n_queries, -1 if request.skipped is None else request.skipped, np.int64)
        request = request._replace(k=k, skipped=skipped, stop=stop)
        if request.threshold > -math.inf and k > _FIRST_DEPTH:
            return self._search_deeper_and_deeper(queries, request, context, title)
        _check_result(n_queries * k)
        # After an error, closing the search stops its threads and lifts its limit on BLAS.
        with closing(self._rows.search(queries, request, context, title)) as filled:
            batches = [heaps.finish() for heaps in filled]
        indices, scores, sizes = map(np.concatenate, zip(*batches, strict=True))
        return Found(indices, scores, offsets_of(sizes))

    def _search_deeper_and_deeper(
        self, queries: Any, request: Request, context: Context, title: str
    ) -> Found:
        """Search with a threshold, where the size of the result is not known beforehand."""
        n_queries = queries.shape[0]
        if n_queries > 16 * _SAMPLE:
            # Finding a result that then does not fit could take hours. If half of a random sample
            # of the queries have so many items, then a quarter of all the queries have too, except
            # with a chance of about 1e-9.
            sample = np.random.default_rng(0).choice(n_queries, _SAMPLE, replace=False)
            sizes = np.zeros(n_queries, np.int64)
            for _ in self._deepen(queries, np.sort(sample), sizes, request, context, ""):
                _check_result(int(np.median(sizes[sample])) * n_queries // 4)

        parts, sizes, held = [], np.zeros(n_queries, np.int64), 0
        for part in self._deepen(queries, np.arange(n_queries), sizes, request, context, title):
            parts.append(part)
            held += len(part[1])
            _check_result(held)
        offsets = offsets_of(sizes)
        found = Found(np.empty(offsets[-1], np.int64), np.empty(offsets[-1]), offsets)
        while parts:
            finished, indices, scores = parts.pop()
            shifts = offsets[finished] - offsets_of(sizes[finished])[:-1]
            places = np.arange(len(indices)) + np.repeat(shifts, sizes[finished])
            found.indices[places], found.scores[places] = indices, scores
        return found

    def _deepen(
        self,
        queries: Any,
        pending: Integers,
        sizes: Integers,
        request: Request,
        context: Context,
        title: str,
    ) -> Iterator[tuple[Integers, Integers, Floats]]:
        """Yield batches of finished queries, with their items and scores.

        A query that fills its heap is repeated with a larger one. `sizes` is kept up to date with
        the number of items that each query has had so far.
        """
        assert request.k is not None
        assert request.skipped is not None
        depth = _FIRST_DEPTH
        while len(pending):
            rows = queries if len(pending) == queries.shape[0] else queries[pending]
            limited, first = request._replace(k=depth, skipped=request.skipped[pending]), 0
            is_last = depth == request.k
            for heaps in self._rows.search(rows, limited, context, title):
                indices, scores, counts = heaps.finish()
                batch, first = pending[first : first + len(counts)], first + len(counts)
                sizes[batch], is_finished = counts, (counts < depth) | is_last
                kept = np.repeat(is_finished, counts)
                yield batch[is_finished], indices[kept], scores[kept]
            pending = pending[(sizes[pending] == depth) & (not is_last)]
            depth, title = min(8 * depth, request.k), ""

    def scores(self, query: Any) -> Floats:
        """Return every item's score for one query: a dense vector, or for sparse items any row."""
        return self._rows.scores(query.ravel() if isinstance(query, np.ndarray) else query)


class KeepsItems(Stored):
    """A base class for immutable tables that keep their Items from one search to the next.

    The Items stay out of pickles and copies, which prepare their own when they need them.
    """


def kept_items(source: KeepsItems, cosine: bool, context: Context) -> Items:
    """Return the rows of a table as Items. They are built once for each metric, then cached."""
    cache: Cache = vars(source).setdefault("_kept_items", Cache())
    return cache.get(cosine, lambda: Items(as_table(source, "items").values, cosine, context))


def check_range(values: Any) -> None:
    """Refuse numbers whose dot products could overflow."""
    numbers = cells(values)
    if numbers.size and max(float(numbers.max()), -float(numbers.min())) > LARGEST_FOR_DOT:
        raise ValueError(f"metric='dot' takes numbers up to {LARGEST_FOR_DOT}; scale them down")


def _check_result(n_pairs: int) -> None:
    """Refuse a result whose items and scores do not fit in memory twice, as joining them needs."""
    check_fits("the result", (n_pairs, 4), np.float64, "lower k, or raise the threshold")
