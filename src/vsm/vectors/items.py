"""Exact top-k search among dense or sparse rows.

`Items` answers a `Request` with a `Found`. `_Dense` or `_Sparse` does the scanning for it.
"""

import math
import sys
from collections.abc import Generator, Iterable
from contextlib import closing
from functools import reduce
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from vsm._native import topk
from vsm._support import parallel, sparse, tuning
from vsm._support.arrays import check_fits, offsets_of
from vsm._support.parallel import SERIAL, Cache, Context
from vsm._support.types import Array, Floats, Integers, Sparse
from vsm.matrix import cells, float_type

_LARGEST_FOR_DOT = 1e150  # sums of products of such numbers still fit in float64
_DENSE_BATCH = 256  # the queries in one matrix product
_WIDEST_CODED = 1 << 15  # the 32-bit sums in quantized.h could overflow on wider rows
_SAMPLED_ROWS = 64  # the rows from which the centre of the 8-bit copy is estimated
_SPARSE_BATCH = 64  # the queries in one task
_LARGEST = 2**31 - 1  # the index holds the positions of items and terms as int32
_FIRST_DEPTH = 32  # the items that a search with a threshold first asks for
_SAMPLE = 128  # the queries from which it estimates the size of its result

_Batches = Generator[topk.Heaps, None, None]


def unit(values: Any, context: Context = SERIAL) -> Any:
    """Return the rows at length 1, in float64. A zero row stays zero, and sparse rows become CSR.

    Each row is first scaled by a power of two so that no square can overflow. That step is exact.
    """
    if isinstance(values, np.ndarray):
        rows = values.astype(np.float64, order="C")
        exponents = np.frexp(np.maximum.reduce(np.abs(rows), 1, keepdims=True, initial=0))[1]
        np.ldexp(rows, -exponents, out=rows)
        rows /= _divisors(np.sqrt(np.add.reduce(np.square(rows), 1, keepdims=True)))
        return rows
    rows = sparse.in_layout(values, "csr", context)
    starts, scaled = rows.indptr.astype(np.int64), np.empty(rows.nnz)
    numbers = np.ascontiguousarray(rows.data, float_type(rows))
    context.run(
        lambda part: topk.scale_rows(starts[parallel.with_end(part)], numbers, scaled),
        parallel.ranges(starts),
    )
    return sparse.with_values(rows, scaled)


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
    return sparse.assemble(*parts, (rows.shape[0], len(columns)), "csr")


class Request(NamedTuple):
    """Which items a search may return."""

    k: int | None  # the number of items for each query, or None for all that reach the threshold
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


class Items:
    """The rows of a checked table, which any number of threads can search by cosine or dot."""

    def __init__(self, values: Any, cosine: bool, context: Context) -> None:
        if not cosine:
            check_range(values)
        if isinstance(values, np.ndarray) and not values.size:
            values = sparse.canonical_in_place(scipy.sparse.csr_array(values))
        self.values, is_dense = values, isinstance(values, np.ndarray)
        self._rows = _Dense(values, cosine) if is_dense else _Sparse(values, cosine, context)

    def search(self, queries: Any, request: Request, context: Context, title: str = "") -> Found:
        """Return each query's items, best first. For cosines, the queries must have length 1."""
        n_queries, stop = queries.shape[0], min(request.stop, self.values.shape[0])
        k = stop if request.k is None else min(request.k, stop)
        if not k or not n_queries:
            return Found(np.zeros(0, np.int64), np.zeros(0), np.zeros(n_queries + 1, np.int64))
        skipped = np.full(n_queries, -1 if request.skipped is None else request.skipped, np.int64)
        request = request._replace(k=k, skipped=skipped, stop=stop)
        if request.threshold > -math.inf and k > _FIRST_DEPTH:
            if n_queries > 16 * _SAMPLE:
                # Finding a result that then does not fit could take hours, so a sample goes first.
                sample = np.random.default_rng(0).choice(n_queries, _SAMPLE, replace=False)
                self._search_to_threshold(queries, np.sort(sample), request, context, "")
            return self._search_to_threshold(queries, np.arange(n_queries), request, context, title)
        _check_result(n_queries * k)
        # After an error, closing the search stops its threads and lifts its limit on BLAS.
        with closing(self._rows.search(queries, request, context, title)) as filled:
            batches = [heaps.finish() for heaps in filled]
        indices, scores, sizes = map(np.concatenate, zip(*batches, strict=True))
        return Found(indices, scores, offsets_of(sizes))

    def _search_to_threshold(
        self, queries: Any, chosen: Integers, request: Any, context: Context, title: str
    ) -> Found:
        """Answer the chosen queries. One that fills its heap is repeated with a larger heap."""
        n_queries, pending, depth = queries.shape[0], chosen, _FIRST_DEPTH
        parts, sizes, n_pairs = [], np.zeros(n_queries, np.int64), 0
        while len(pending):
            rows = queries if len(pending) == n_queries else queries[pending]
            limited, first = request._replace(k=depth, skipped=request.skipped[pending]), 0
            is_last = depth == request.k
            with closing(self._rows.search(rows, limited, context, title)) as filled:
                for indices, scores, counts in map(topk.Heaps.finish, filled):
                    batch, first = pending[first : first + len(counts)], first + len(counts)
                    sizes[batch], is_finished = counts, (counts < depth) | is_last
                    kept = np.repeat(is_finished, counts)
                    parts.append((batch[is_finished], indices[kept], scores[kept]))
                    n_pairs += int(counts[is_finished].sum())
                    _check_result(n_pairs)
            # If half of a random sample of the queries have so many items, then a quarter of all
            # the queries have too, except with a chance of about 1e-9.
            _check_result(int(np.median(sizes[chosen])) * n_queries // 4)
            pending = pending[(sizes[pending] == depth) & (not is_last)]
            depth, title = min(8 * depth, request.k), ""

        found = Found(np.empty(n_pairs, np.int64), np.empty(n_pairs), offsets_of(sizes))
        while parts:  # Each part is freed once it is copied to its queries' places.
            finished, indices, scores = parts.pop()
            shifts = found.offsets[finished] - offsets_of(sizes[finished])[:-1]
            places = np.arange(len(indices)) + np.repeat(shifts, sizes[finished])
            found.indices[places], found.scores[places] = indices, scores
        return found

    def scores(self, query: Any) -> Floats:
        """Return every item's score for one query: a dense vector, or for sparse items any row."""
        return self._rows.scores(query.ravel() if isinstance(query, np.ndarray) else query)


def check_range(values: Any) -> None:
    """Refuse numbers whose dot products could overflow."""
    numbers = cells(values)
    if numbers.size and max(float(numbers.max()), -float(numbers.min())) > _LARGEST_FOR_DOT:
        raise ValueError(f"metric='dot' takes numbers up to {_LARGEST_FOR_DOT}; scale them down")


def _check_result(n_pairs: int) -> None:
    """Refuse a result whose items and scores do not fit in memory twice, as joining them needs."""
    check_fits("the result", (n_pairs, 4), np.float64, "lower k, or raise the threshold")


def _longest(lengths: Floats) -> float:
    """Return the greatest length, but at least 1e-150, so that it is safe to divide by."""
    return max(float(lengths.max(initial=0)), 1 / _LARGEST_FOR_DOT)


def _divisors(lengths: Floats) -> Floats:
    """Return the lengths with 1 in place of 0, so that a zero row stays zero."""
    return np.where(lengths > 0, lengths, 1)


class _Rows(NamedTuple):
    """Rows that have been measured. A score is query · row / the row's divisor."""

    values: Array
    divisors: Floats
    scale: float  # no row is longer than this, once it is divided


class _Dense:
    """Dense rows to search.

    A few queries read an 8-bit copy of the rows, because their speed is limited by memory. Many
    queries are multiplied with a float32 copy, because BLAS then reuses each row that it loads.
    Both copies hold the rows scaled to length 1 or less, and each is built on first use.

    The 8-bit copy pays only if the rows are searched again. So a first search with few queries
    scores every row, in the same pass that measures the rows' lengths.
    """

    def __init__(self, values: Array, cosine: bool) -> None:
        self._values, self._cosine = np.ascontiguousarray(values, float_type(values)), cosine
        self._built, self._searches = Cache(), count()

    def _rows(self, context: Context) -> _Rows:
        return self._built.get("rows", lambda: _measured(self._values, self._cosine, context))

    def search(self, queries: Any, request: Any, context: Context, title: str) -> _Batches:
        """Yield the filled heaps of each batch of queries."""
        n_queries, width = queries.shape
        is_few = n_queries <= tuning.FEW_QUERIES
        is_plain = is_few and next(self._searches) < tuning.PLAIN_SEARCHES
        if is_plain and (found := self._search_plainly(queries, request, context, title)):
            yield found
            return
        if is_few and width <= _WIDEST_CODED:
            yield self._search_codes(queries, request, context, title)
            return
        values, divisors, scale = rows = self._rows(context)
        copy = self._built.get("float32", lambda: _shrunk(rows, context))

        def search_batch(batch: slice) -> topk.Heaps:
            part = topk.Queries(_as_floats(queries[batch]), scale)
            units = np.array(part.unit, np.float32)
            heaps = topk.Heaps(request, batch, self._cosine)
            # Each tile of estimates is small enough to be in cache when the kernel reads it.
            # If many items tie, it scores them all exactly, so wide rows get smaller tiles.
            size = min(tuning.GRAIN // 2, 8 * tuning.LONGEST_CALL // width) // len(units)
            for tile in parallel.pieces(slice(0, request.stop), size):
                estimates = units @ copy[tile].T
                topk.search_estimates(values, divisors, part, estimates, tile.start, heaps)
            return heaps

        batches = parallel.spans(n_queries, min(_DENSE_BATCH, 1 + 4 * tuning.GRAIN // request.k))
        # A single batch runs on this thread, so BLAS may use its own threads for it.
        with parallel.blas_threads(1 if len(batches) > 1 else context.threads):
            yield from context.map(search_batch, batches, title)

    def _search_plainly(
        self, queries: Any, request: Any, context: Context, title: str
    ) -> topk.Heaps | None:
        """Score every row. Return None if the rows turn out to need scaling first."""
        values, queries = self._values, _as_floats(queries)
        lengths = np.empty(len(values))

        def search_range(span: slice) -> topk.Heaps:
            scores = _products(values[span], queries, lengths[span])
            if self._cosine:
                with np.errstate(all="ignore"):  # `_with_lengths` rejects rows that overflow
                    scores /= _divisors(lengths[span])[:, None]
            heaps = topk.Heaps(request, slice(0, len(queries)), self._cosine)
            return heaps.offer_all(scores, span.start)

        ranges = _row_ranges(values, len(queries))
        heaps = reduce(topk.Heaps.merge, context.map(search_range, ranges, title))
        if (rows := _with_lengths(values, lengths, self._cosine)) is None:
            return None
        self._built.get("rows", lambda: rows)
        return heaps

    def _search_codes(self, queries: Any, request: Any, context: Context, title: str) -> topk.Heaps:
        rows = self._rows(context)
        codes = self._built.get("8-bit", lambda: _encoded(rows, context))
        (n_queries, width), part = queries.shape, topk.Queries(_as_floats(queries), rows.scale)

        def search_range(span: slice) -> topk.Heaps:
            heaps = topk.Heaps(request, slice(0, n_queries), self._cosine)
            codes.search(rows.values, rows.divisors, part, span, heaps, tuning.VECTOR_LEVEL)
            return heaps

        # The scan is about 64 times as fast per number as other kernels, so ranges are longer.
        ranges = parallel.spans(request.stop, 1 + 64 * tuning.GRAIN // (width * n_queries))
        return reduce(topk.Heaps.merge, context.map(search_range, ranges, title))

    def scores(self, query: Floats) -> Floats:
        """Return every item's score for one dense query."""
        values, divisors, _ = self._rows(SERIAL)
        return _products(values, _as_floats(query[None]), np.empty(len(values)))[:, 0] / divisors


def _products(values: Array, queries: Floats, lengths: Floats) -> Floats:
    """Return the dot product of each row with each query, and fill in the rows' lengths."""
    products = np.empty((len(values), len(queries)))
    topk.measure(values, queries, products, lengths, tuning.VECTOR_LEVEL)
    return products


def _measured(values: Array, cosine: bool, context: Context) -> _Rows:
    lengths, zero = np.empty(len(values)), np.zeros((1, values.shape[1]))
    context.run(lambda span: _products(values[span], zero, lengths[span]), _row_ranges(values))
    return _with_lengths(values, lengths, cosine) or _measured(unit(values), cosine, context)


def _with_lengths(values: Array, lengths: Floats, cosine: bool) -> _Rows | None:
    """Return the measured rows, or None if squares overflowed or underflowed for a cosine."""
    if not cosine:
        return _Rows(values, np.ones(len(values)), _longest(lengths))
    if lengths.max() > 1e100 or values[lengths < 1e-100].any():
        return None
    return _Rows(values, _divisors(lengths), 1.0)


def _encoded(rows: _Rows, context: Context) -> topk.Codes:
    # The codes hold each row's difference from a centre. Any centre gives valid bounds, but one
    # near the rows keeps them tight even if all rows point in much the same direction.
    values, factors = rows.values, 1 / (rows.divisors * rows.scale)
    step = 1 + len(values) // _SAMPLED_ROWS
    sample = np.sort(values[::step] * factors[::step, None], axis=0)
    codes = topk.Codes(len(values), sample[len(sample) // 2])
    ranges = _row_ranges(values)
    context.run(lambda span: codes.encode(values, factors, span, tuning.VECTOR_LEVEL), ranges)
    return codes


def _shrunk(rows: _Rows, context: Context) -> Array:
    values, factors = rows.values, 1 / (rows.divisors[:, None] * rows.scale)
    copy, ranges = np.empty(values.shape, np.float32), _row_ranges(values)
    context.run(lambda span: np.multiply(values[span], factors[span], out=copy[span]), ranges)
    return copy


def _row_ranges(values: Array, n_queries: int = 1) -> list[slice]:
    return parallel.spans(len(values), 1 + 4 * tuning.GRAIN // (values.shape[1] * n_queries))


def _as_floats(queries: Any) -> Floats:
    values = queries if isinstance(queries, np.ndarray) else queries.toarray()
    return np.ascontiguousarray(values, np.float64)


class _Sparse:
    """Sparse rows to search.

    An inverted index pays only for many queries. So a first search with few scores every row.
    """

    def __init__(self, values: Sparse, cosine: bool, context: Context) -> None:
        if max(values.shape) > _LARGEST:
            raise ValueError(f"sparse items can have at most {_LARGEST:,} rows and columns")
        rows = sparse.in_layout(values, "csr", context)
        self._used, self._cosine = used_columns(rows), cosine
        rows = in_columns(rows, self._used)
        self._rows = sparse.with_values(rows, np.ascontiguousarray(rows.data, float_type(rows)))
        self._built, self._searches = Cache(), count()

    def search(self, queries: Any, request: Any, context: Context, title: str) -> _Batches:
        """Yield the filled heaps of each batch of queries."""
        queries = scipy.sparse.csr_array(queries) if isinstance(queries, np.ndarray) else queries
        queries = in_columns(sparse.in_layout(queries, "csr", context), self._used)
        if queries.shape[0] <= tuning.FEW_QUERIES and next(self._searches) < tuning.PLAIN_SEARCHES:
            yield self._search_plainly(_as_floats(queries), request, context, title)
            return
        index = self._built.get("index", lambda: _InvertedIndex(self._rows, self._cosine, context))
        yield from index.search(queries, request, context, title)

    def _search_plainly(
        self, queries: Floats, request: Any, context: Context, title: str
    ) -> topk.Heaps:
        def search_range(span: slice) -> topk.Heaps:
            heaps = topk.Heaps(request, slice(0, len(queries)), self._cosine)
            return heaps.offer_all(self._scores(span, queries), span.start)

        ranges = parallel.ranges(self._rows.indptr)
        return reduce(topk.Heaps.merge, context.map(search_range, ranges, title))

    def _scores(self, span: slice, queries: Floats) -> Floats:
        starts = self._rows.indptr[parallel.with_end(span)].astype(np.int64)
        cells = slice(starts[0], starts[-1])
        terms, values = np.asarray(self._rows.indices[cells], np.int32), self._rows.data[cells]
        return topk.score_rows(starts - starts[0], terms, values, self._cosine, queries)

    def scores(self, query: Any) -> Floats:
        """Return every item's score for one query."""
        queries = np.atleast_2d(_as_floats(in_columns(query, self._used)))
        return self._scores(slice(0, self._rows.shape[0]), queries)[:, 0]


class _InvertedIndex:
    """The items as postings for each term, to find them, and as rows, to score them.

    The kernel reads the public attributes.
    """

    def __init__(self, rows: Sparse, cosine: bool, context: Context) -> None:
        values = unit(rows, context).data if cosine else np.asarray(rows.data, np.float64)
        self._rows = rows = sparse.with_values(rows, values)
        self._cosine = cosine
        # No row is longer than the scale.
        self.scale = 1.0 if cosine else _longest(np.sqrt(rows.power(2).sum(axis=1)))
        self._invert(rows, context)
        self._fill_columns(context)
        self.row_starts, self.row_values = rows.indptr.astype(np.int64), rows.data
        self.row_terms = np.asarray(rows.indices, np.int32)
        # A search needs buffers as long as the items, so finished ones are kept for reuse.
        self._idle: list[topk.SparseSearch] = []

    def _invert(self, rows: Sparse, context: Context) -> None:
        """List each term's items and weights, which are the values / the scale, as float32."""
        scaled, spans = np.empty(rows.nnz, np.float32), parallel.spans(rows.nnz)
        context.run(lambda span: np.divide(rows.data[span], self.scale, out=scaled[span]), spans)
        lists = sparse.in_layout(sparse.with_values(rows, scaled), "csc", context)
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

    def search(self, queries: Any, request: Any, context: Context, title: str) -> _Batches:
        """Yield the filled heaps of each batch of CSR queries."""

        def search_batch(batch: slice) -> topk.Heaps:
            # Slicing the SciPy array itself would take longer than most searches.
            indptr = queries.indptr[parallel.with_end(batch)]
            cells, heaps = slice(indptr[0], indptr[-1]), topk.Heaps(request, batch, self._cosine)
            try:
                search = self._idle.pop()
            except IndexError:
                search = topk.SparseSearch(self, tuning.VECTOR_LEVEL)
            starts, terms = indptr.astype(np.int64) - indptr[0], queries.indices[cells]
            search.search(starts, terms.astype(np.int64), queries.data[cells].astype(float), heaps)
            self._idle.append(search)
            return heaps

        # If many items tie, a query reads every cell, and a batch must still end quickly.
        size = min(4 * tuning.GRAIN // request.k, 4 * tuning.LONGEST_CALL // (self._rows.nnz + 1))
        batches = parallel.spans(queries.shape[0], min(_SPARSE_BATCH, 1 + size))
        return context.map(search_batch, batches, title)
