"""Dense items, and the two low-precision copies with which a search skips most of them."""

from collections.abc import Generator
from functools import reduce
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from vsm._base.cache import Cache
from vsm._base.types import Array, Floats
from vsm._native import topk
from vsm._runtime import blas, parallel, tuning
from vsm._runtime.context import SERIAL, Context
from vsm.matrix.table import float_type
from vsm.similarity.unit import longest, unit

_BATCH = 256  # the queries in one matrix product
_WIDEST_CODED = 1 << 15  # the 32-bit sums in quantized.h could overflow on wider rows
_SAMPLE = 64  # the rows from which the centre of the 8-bit copy is estimated


class _Rows(NamedTuple):
    """Rows that have been measured. A score is query · row / the row's divisor."""

    values: Array
    divisors: Floats
    scale: float  # no row is longer than this, once it is divided


class DenseItems:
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

    def search(
        self, queries: Any, request: Any, context: Context, title: str
    ) -> Generator[topk.Heaps, None, None]:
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
        rows = self._rows(context)
        copy = self._built.get("float32", lambda: _shrunk(rows, context))

        def search_batch(batch: slice) -> topk.Heaps:
            part = topk.Queries(_as_floats(queries[batch]), rows.scale)
            units = np.array(part.unit, np.float32)
            heaps = topk.Heaps(request, batch, self._cosine)
            # Each tile of estimates is small enough to be in cache when the kernel reads it.
            # If many items tie, it scores them all exactly, so wide rows get smaller tiles.
            size = min(tuning.GRAIN // 2, 8 * tuning.LONGEST_CALL // width) // len(units)
            for tile in parallel.pieces(slice(0, request.stop), size):
                estimates = units @ copy[tile].T
                topk.search_estimates(
                    rows.values, rows.divisors, part, estimates, tile.start, heaps
                )
            return heaps

        batches = parallel.spans(n_queries, min(_BATCH, 1 + 4 * tuning.GRAIN // request.k))
        # A single batch runs on this thread, so BLAS may use its own threads for it.
        with blas.threads(1 if len(batches) > 1 else context.threads):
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
        return _Rows(values, np.ones(len(values)), longest(lengths))
    if lengths.max() > 1e100 or values[lengths < 1e-100].any():
        return None
    return _Rows(values, _divisors(lengths), 1.0)


def _divisors(lengths: Floats) -> Floats:
    return np.where(lengths > 0, lengths, 1)


def _encoded(rows: _Rows, context: Context) -> topk.Codes:
    # The codes hold each row's difference from a centre. Any centre gives valid bounds, but one
    # near the rows keeps them tight even if all rows point in much the same direction.
    values, factors = rows.values, 1 / (rows.divisors * rows.scale)
    step = 1 + len(values) // _SAMPLE
    sample = np.sort(values[::step] * factors[::step, None], axis=0)
    codes = topk.Codes(len(values), sample[len(sample) // 2])
    context.run(
        lambda span: codes.encode(values, factors, span, tuning.VECTOR_LEVEL), _row_ranges(values)
    )
    return codes


def _shrunk(rows: _Rows, context: Context) -> Array:
    values, factors = rows.values, 1 / (rows.divisors[:, None] * rows.scale)
    copy = np.empty(values.shape, np.float32)
    context.run(
        lambda span: np.multiply(values[span], factors[span], out=copy[span]), _row_ranges(values)
    )
    return copy


def _row_ranges(values: Array, n_queries: int = 1) -> list[slice]:
    return parallel.spans(len(values), 1 + 4 * tuning.GRAIN // (values.shape[1] * n_queries))


def _as_floats(queries: Any) -> Floats:
    values = queries if isinstance(queries, np.ndarray) else queries.toarray()
    return np.ascontiguousarray(values, np.float64)
