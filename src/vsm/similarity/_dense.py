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
        zero = np.zeros((1, self._values.shape[1]))  # only the lengths are wanted
        return self._built.get(
            "rows", lambda: _scored(self._values, self._cosine, zero, context)[0]
        )

    def search(
        self, queries: Any, request: Any, context: Context, title: str
    ) -> Generator[topk.Heaps, None, None]:
        """Yield the filled heaps of each batch of queries."""
        n_queries, width = queries.shape
        is_few = n_queries <= tuning.FEW_QUERIES
        if is_few and next(self._searches) < tuning.PLAIN_SEARCHES:
            rows, scores = _scored(self._values, self._cosine, _as_floats(queries), context)
            self._built.get("rows", lambda: rows)
            yield topk.Heaps(request, slice(0, n_queries), self._cosine).offer_all(scores)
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
        return _scored(self._values, self._cosine, _as_floats(query[None]), SERIAL)[1][:, 0]


def _scored(values: Array, cosine: bool, queries: Floats, context: Context) -> tuple[_Rows, Floats]:
    """Measure the rows, and return them with scores[row, query]. This reads them only once."""
    lengths, products = np.empty(len(values)), np.empty((len(values), len(queries)))

    def measure(span: slice) -> None:
        topk.measure(values[span], queries, products[span], lengths[span], tuning.VECTOR_LEVEL)

    context.run(measure, _row_ranges(values))
    if not cosine:
        return _Rows(values, np.ones(len(values)), longest(lengths)), products
    short = np.flatnonzero(lengths < 1e-100)
    if lengths.max() > 1e100 or values[short].any():
        return _scored(unit(values), cosine, queries, context)  # squares overflowed or underflowed
    lengths[short] = 1
    products /= lengths[:, None]
    return _Rows(values, lengths, 1.0), products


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


def _row_ranges(values: Array) -> list[slice]:
    return parallel.spans(len(values), 1 + 4 * tuning.GRAIN // values.shape[1])


def _as_floats(queries: Any) -> Floats:
    values = queries if isinstance(queries, np.ndarray) else queries.toarray()
    return np.ascontiguousarray(values, np.float64)
