"""Dense items, and the two low-precision copies with which a search skips most of them."""

from collections.abc import Generator
from functools import reduce
from typing import Any

import numpy as np

from vsm._base.cache import Cache
from vsm._base.types import Array, Floats
from vsm._native import topk
from vsm._runtime import blas, parallel, tuning
from vsm._runtime.context import Context
from vsm.matrix.table import float_type
from vsm.similarity.unit import longest, unit

_BATCH = 256  # the queries in one matrix product
_WIDEST_CODED = 1 << 15  # the 32-bit sums in quantized.h could overflow on wider rows
_SAMPLE = 64  # the rows from which the centre of the 8-bit copy is estimated


class DenseItems:
    """Dense rows to search.

    A few queries read an 8-bit copy of the rows, because their speed is limited by memory. Many
    queries are multiplied with a float32 copy, because BLAS then reuses each row that it loads.
    Both copies hold the rows scaled to length 1 or less, and each is built on first use.
    """

    def __init__(self, values: Array, cosine: bool, context: Context) -> None:
        self._values, self._cosine = np.ascontiguousarray(values, float_type(values)), cosine
        lengths = self._lengths(context)
        if cosine and (lengths.max() > 1e100 or self._values[lengths < 1e-100].any()):
            self._values = unit(values)  # some squares have overflowed or underflowed
            lengths = self._lengths(context)
        self._divisors = np.where(lengths > 0, lengths, 1) if cosine else np.ones(len(values))
        self._scale = 1.0 if cosine else longest(lengths)
        self._copies = Cache()

    def _row_ranges(self) -> list[slice]:
        n_rows, width = self._values.shape
        return parallel.spans(n_rows, 1 + 4 * tuning.GRAIN // width)

    def _lengths(self, context: Context) -> Floats:
        lengths = np.empty(len(self._values))
        context.run(
            lambda rows: topk.measure(self._values[rows], lengths[rows]), self._row_ranges()
        )
        return lengths

    def _encode(self, context: Context) -> topk.Codes:
        # The codes hold each row's difference from a centre. Any centre gives valid bounds, but
        # one near the rows keeps them tight even if all rows point in much the same direction.
        values, factors = self._values, 1 / (self._divisors * self._scale)
        step = 1 + len(values) // _SAMPLE
        sample = np.sort(values[::step] * factors[::step, None], axis=0)
        codes = topk.Codes(len(values), sample[len(sample) // 2])
        context.run(
            lambda rows: codes.encode(values, factors, rows, tuning.VECTOR_LEVEL),
            self._row_ranges(),
        )
        return codes

    def _shrink(self, context: Context) -> Array:
        factors = 1 / (self._divisors[:, None] * self._scale)
        copy = np.empty(self._values.shape, np.float32)
        context.run(
            lambda rows: np.multiply(self._values[rows], factors[rows], out=copy[rows]),
            self._row_ranges(),
        )
        return copy

    def _prepared(self, queries: Any) -> topk.Queries:
        values = queries if isinstance(queries, np.ndarray) else queries.toarray()
        return topk.Queries(np.ascontiguousarray(values, np.float64), self._scale)

    def search(
        self, queries: Any, request: Any, context: Context, title: str
    ) -> Generator[topk.Heaps, None, None]:
        """Yield the filled heaps of each batch of queries."""
        if queries.shape[0] <= tuning.FEW_QUERIES and queries.shape[1] <= _WIDEST_CODED:
            yield self._search_codes(queries, request, context, title)
            return
        copy = self._copies.get("float32", lambda: self._shrink(context))

        def search_batch(batch: slice) -> topk.Heaps:
            part, heaps = self._prepared(queries[batch]), topk.Heaps(request, batch, self._cosine)
            rows = np.array(part.unit, np.float32)
            # Each tile of estimates is small enough to be in cache when the kernel reads it.
            # If many items tie, it scores them all exactly, so wide rows get smaller tiles.
            size = min(tuning.GRAIN // 2, 8 * tuning.LONGEST_CALL // rows.shape[1]) // len(rows)
            for tile in parallel.pieces(slice(0, request.stop), size):
                estimates = rows @ copy[tile].T
                topk.search_estimates(
                    self._values, self._divisors, part, estimates, tile.start, heaps
                )
            return heaps

        batches = parallel.spans(queries.shape[0], min(_BATCH, 1 + 4 * tuning.GRAIN // request.k))
        # A single batch runs on this thread, so BLAS may use its own threads for it.
        with blas.threads(1 if len(batches) > 1 else context.threads):
            yield from context.map(search_batch, batches, title)

    def _search_codes(self, queries: Any, request: Any, context: Context, title: str) -> topk.Heaps:
        codes = self._copies.get("8-bit", lambda: self._encode(context))
        (n_queries, width), part = queries.shape, self._prepared(queries)

        def search_range(rows: slice) -> topk.Heaps:
            heaps = topk.Heaps(request, slice(0, n_queries), self._cosine)
            codes.search(self._values, self._divisors, part, rows, heaps, tuning.VECTOR_LEVEL)
            return heaps

        # The scan is about 64 times as fast per number as other kernels, so ranges are longer.
        ranges = parallel.spans(request.stop, 1 + 64 * tuning.GRAIN // (width * n_queries))
        return reduce(topk.Heaps.merge, context.map(search_range, ranges, title))

    def scores(self, query: Floats) -> Floats:
        """Return every item's score for one dense query."""
        scores = np.empty(len(self._values))
        topk.score_all(self._values, self._divisors, query, scores)
        return scores
